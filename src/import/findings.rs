//! Records errors and warnings at their places in the files.

use super::Import;
use super::obstacle::At;
use crate::document::{Diagnostic, Diagnostics, Severity, Span};

impl Import<'_> {
    pub(super) fn adopt(&mut self, file: usize, found: &Diagnostics) {
        self.errors += found.errors_raised();
        for finding in found.iter() {
            self.files[file].findings.add(finding.clone());
        }
    }

    pub(super) fn error(&mut self, at: At, message: impl Into<String>, mend: impl Into<String>) {
        self.errors += 1;
        if !self.has_given_up() {
            self.record(at, Severity::Error, message.into(), mend.into());
        }
    }

    pub(super) fn note(&mut self, at: At, message: impl Into<String>, mend: impl Into<String>) {
        if !self.has_given_up() {
            self.record(at, Severity::Warning, message.into(), mend.into());
        }
    }

    /// Past a limit, further findings would only be its echoes.
    pub(super) fn has_given_up(&self) -> bool {
        self.errors > Diagnostics::KEPT || self.budget.passed().is_some()
    }

    pub(super) fn report_limit(&mut self) {
        if let Some((at, message)) = self.budget.passed().cloned() {
            self.errors += 1;
            let mend = "if this is meant, import what is deployed: `terraform show -json`, or the AWS CLI's JSON";
            self.record(at, Severity::Error, message, mend.into());
        }
    }

    fn record(&mut self, at: At, severity: Severity, message: String, mend: String) {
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
        file.findings.add(Diagnostic { span, severity, message, mend });
    }
}
