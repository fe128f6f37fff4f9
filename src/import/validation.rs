//! Holds each imported part to the table's own validation, and shows the findings in the source.

use serde_json::{Value, json};

use super::Import;
use super::obstacle::At;
use super::value::Val;
use crate::document::{self, Diagnostics, Limits, Node, Severity, Span};
use crate::table::Table;

/// One rule of the table, or one lifecycle rule, beside what it was made from.
pub struct Imported {
    pub section: &'static str,
    pub rule: Value,
    pub source: Val,
}

impl Import<'_> {
    pub(super) fn validate(&mut self, part: &Imported) {
        let text = json!({"version": 1, part.section: part.rule}).to_string();
        let findings = match Table::parse(&text, self.owner) {
            Ok(table) => table.warnings,
            Err(mistakes) => mistakes,
        };
        if findings.iter().next().is_none() {
            return;
        }
        let table = document::parse(&text, Limits::TYPED, &mut Diagnostics::default());
        for finding in findings.iter() {
            let at = table.as_ref().map_or(part.source.at, |table| locate(finding.span, table, &part.source));
            match finding.severity {
                Severity::Error => {
                    self.error(at, format!("the table cannot hold this: {}", finding.message), &finding.mend);
                }
                Severity::Warning => self.note(at, &finding.message, &finding.mend),
            }
        }
    }
}

/// Walks the table down to `span`, and the source beside it for as long as it has a part of that name.
fn locate(span: Span, table: &Node, source: &Val) -> At {
    match &table.value {
        document::Value::Scalar { .. } => source.at,
        document::Value::List(items) => match items.iter().rposition(|item| starts_by(item, span)) {
            Some(index) => locate(span, &items[index], source.items().get(index).unwrap_or(source)),
            None => source.at,
        },
        document::Value::Map(entries) => match entries.iter().rfind(|(key, _)| starts_by(key, span)) {
            Some((key, value)) if WRAPPERS.contains(&key.key()) => locate(span, value, source),
            Some((key, value)) => counterpart(source, key.key()).map_or(source.at, |part| locate(span, value, part)),
            None => source.at,
        },
    }
}

/// Keys of the table that no source has.
const WRAPPERS: [&str; 4] = ["buckets", "lifecycle", "managed_instances", "snapshot_policies"];

/// The table is on one line.
fn starts_by(node: &Node, span: Span) -> bool {
    node.span.column <= span.column
}

/// Sources spell a key in another case, or longer, as `TransitionInDays` for `days`, or keep it one block further in.
fn counterpart<'v>(source: &'v Val, key: &str) -> Option<&'v Val> {
    let bare = |name: &str| name.to_lowercase().replace('_', "");
    let block = if let [only] = source.items() { only } else { source };
    let wanted = bare(key);
    let alike = block.entries().iter().filter(|(name, value)| !value.is_blank() && bare(name).contains(&wanted));
    if let Some((_, value)) = alike.min_by_key(|(name, _)| name.len()) {
        return Some(value);
    }
    let mut inner =
        block.entries().iter().filter(|(name, _)| matches!(&*bare(name), "filter" | "and" | "policydetails"));
    inner.find_map(|(_, value)| counterpart(value, key))
}
