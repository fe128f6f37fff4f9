//! Records errors and warnings with their positions in the source files. If validation finds a problem in the generated
//! rules table, it is reported at the source line that produced that part of the table.

use serde_json::{Value, json};

use super::obstacle::At;
use super::value::Val;
use super::{File, Import};
use crate::document::{self, Diagnostic, Diagnostics, Limits, Node, Severity, Span};
use crate::table::Table;

/// A generated table rule or lifecycle rule, with the source value that it came from, so that validation errors can
/// point at the source.
pub struct Imported {
    pub section: &'static str,
    pub rule: Value,
    pub source: Val,
}

/// Maps `span`, a position in the generated table, back to a position in the source file. Walks down `table` towards
/// `span`, and takes the same path down `source`. If `source` lacks a key on that path, the walk stops there.
fn locate(span: Span, table: &Node, source: &Val) -> At {
    match &table.value {
        document::Value::Scalar { .. } => source.at,
        document::Value::List(items) => match items.iter().rposition(|item| starts_at_or_before(item, span)) {
            Some(index) => locate(span, &items[index], source.items().get(index).unwrap_or(source)),
            None => source.at,
        },
        document::Value::Map(entries) => match entries.iter().rfind(|(key, _)| starts_at_or_before(key, span)) {
            Some((key, value)) if WRAPPERS.contains(&key.key()) => locate(span, value, source),
            Some((key, value)) => counterpart(source, key.key()).map_or(source.at, |part| locate(span, value, part)),
            None => source.at,
        },
    }
}

/// Keys that the rules table has but the source files do not. At such a key, `locate` goes one level down in the table
/// and stays where it is in the source.
const WRAPPERS: [&str; 4] = ["buckets", "lifecycle", "managed_instances", "snapshot_policies"];

/// True if `node` starts at or before `span`. Only columns are compared, because the generated table is validated as a
/// single line of JSON.
fn starts_at_or_before(node: &Node, span: Span) -> bool {
    node.span.column <= span.column
}

/// Finds the source value for a key of the rules table. The source may use another case or a longer name, such as
/// `TransitionInDays` for `days`, or may nest the key inside a block such as `filter`.
fn counterpart<'v>(source: &'v Val, key: &str) -> Option<&'v Val> {
    let normalize = |name: &str| name.to_lowercase().replace('_', "");
    let block = if let [only] = source.items() { only } else { source };
    let wanted = normalize(key);
    let similar = block.entries().iter().filter(|(name, value)| !value.is_blank() && normalize(name).contains(&wanted));
    if let Some((_, value)) = similar.min_by_key(|(name, _)| name.len()) {
        return Some(value);
    }
    let mut inner =
        block.entries().iter().filter(|(name, _)| matches!(&*normalize(name), "filter" | "and" | "policydetails"));
    inner.find_map(|(_, value)| counterpart(value, key))
}

impl Import<'_> {
    /// Parses a file as YAML or JSON, and records any errors and warnings against that file.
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

    /// True if the import has found too many errors, or has exceeded its work budget. No more errors are reported after
    /// that. Once the budget is exceeded every expression fails, so those errors would be misleading.
    pub(super) fn has_given_up(&self) -> bool {
        self.errors > Diagnostics::KEPT || self.budget.exceeded().is_some()
    }

    pub(super) fn report_limit(&mut self) {
        if let Some((at, message)) = self.budget.exceeded().cloned() {
            self.errors += 1;
            let fix =
                "if the files are correct, import the output of `terraform show -json` or the AWS CLI's JSON instead";
            self.record(at, Severity::Error, message, fix.into());
        }
    }

    fn record(&mut self, at: At, severity: Severity, message: String, fix: String) {
        // Drop duplicates and excess warnings first, because finding a line number means scanning the file. Duplicates
        // are common: a block with `count` raises the same message for each instance.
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
                    self.error(at, format!("this is not valid in a rules table: {}", finding.message), &finding.fix);
                }
                Severity::Warning => self.note(at, &finding.message, &finding.fix),
            }
        }
    }
}
