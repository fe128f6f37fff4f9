//! Records errors and warnings at their places in the sources, even those of the table's own validation.

use serde_json::{Value, json};

use super::obstacle::At;
use super::value::Val;
use super::{File, Import};
use crate::document::{self, Diagnostic, Diagnostics, Limits, Node, Severity, Span};
use crate::table::Table;

/// One rule of the table, or one lifecycle rule, beside what it was made from.
pub struct Imported {
    pub section: &'static str,
    pub rule: Value,
    pub source: Val,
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

impl Import<'_> {
    /// A file as YAML or JSON, with its findings on record.
    pub(super) fn parse_document(&mut self, file: usize, limits: Limits) -> Option<Node> {
        let File { text, findings, .. } = &mut self.files[file];
        let errors_before = findings.errors_raised();
        let root = document::parse(text, limits, findings);
        self.errors += findings.errors_raised() - errors_before;
        root
    }

    pub(super) fn error(&mut self, at: At, message: impl Into<String>, fix: impl Into<String>) {
        self.errors += 1;
        if !self.has_given_up() {
            self.record(at, Severity::Error, message.into(), fix.into());
        }
    }

    pub(super) fn note(&mut self, at: At, message: impl Into<String>, fix: impl Into<String>) {
        if !self.has_given_up() {
            self.record(at, Severity::Warning, message.into(), fix.into());
        }
    }

    /// Past a limit, further findings would only be its echoes.
    pub(super) fn has_given_up(&self) -> bool {
        self.errors > Diagnostics::KEPT || self.budget.passed().is_some()
    }

    pub(super) fn report_limit(&mut self) {
        if let Some((at, message)) = self.budget.passed().cloned() {
            self.errors += 1;
            let fix = "if this is meant, import what is deployed: `terraform show -json`, or the AWS CLI's JSON";
            self.record(at, Severity::Error, message, fix.into());
        }
    }

    fn record(&mut self, at: At, severity: Severity, message: String, fix: String) {
        // Finding a line takes a pass over the file, and a block with `count` says the same many times.
        let has_room = severity == Severity::Error || self.reported.len() < Diagnostics::KEPT;
        if !has_room || !self.reported.insert((at, message.clone())) {
            return;
        }
        let file = &mut self.files[at.file()];
        let span = match at {
            At::Line { line, column, length, .. } => Span { line, column, length },
            At::Bytes { start, end, .. } => {
                let (before, rest) = file.text.split_at(file.text.floor_char_boundary(start));
                let marked = &rest[..rest.floor_char_boundary(end.saturating_sub(start))];
                let length = marked.lines().next().unwrap_or_default().chars().count();
                Span { length: length.max(1) as u32, ..Span::after(before) }
            }
        };
        file.findings.add(Diagnostic { span, severity, message, fix });
    }

    pub(super) fn validate(&mut self, part: &Imported) {
        let text = json!({"version": 1, part.section: part.rule}).to_string();
        let findings = match Table::parse(&text, self.job.owner) {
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
                    self.error(at, format!("the table cannot hold this: {}", finding.message), &finding.fix);
                }
                Severity::Warning => self.note(at, &finding.message, &finding.fix),
            }
        }
    }
}
