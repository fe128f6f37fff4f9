//! Parses HCL, and leads places in what was parsed back to the file as it was written.

use hcl_edit::Span;
use hcl_edit::parser::{self, Error};
use hcl_edit::structure::Body;

use super::scan::{SyntaxError, scan};
use crate::import::Import;
use crate::import::obstacle::At;

pub struct Parsed {
    pub file: usize,
    /// With the scan's insertions, so that the body's spans fit it.
    pub text: String,
    pub body: Body,
    shifts: Vec<Shift>,
}

/// From `offset` of the parsed text on, `inserted` bytes in all have come before.
struct Shift {
    offset: usize,
    inserted: usize,
}

impl Parsed {
    pub fn new(file: usize, written: &str) -> Result<Self, SyntaxError> {
        let mut parsed = Self { file, text: String::new(), body: Body::new(), shifts: Vec::new() };
        let mut copied = 0;
        let scan = scan(written)?;
        for insertion in scan.insertions {
            parsed.text += &written[copied..insertion.offset];
            parsed.text += &insertion.text;
            copied = insertion.offset;
            parsed.shifts.push(Shift { offset: parsed.text.len(), inserted: parsed.text.len() - copied });
        }
        parsed.text += &written[copied..];
        for term in scan.deep_terms {
            parsed.check_term(parsed.as_parsed(term.start), parsed.as_parsed(term.end))?;
        }
        parsed.body = parser::parse_body(&parsed.text).map_err(|error| parsed.fault(0, &parsed.text, &error))?;
        Ok(parsed)
    }

    fn check_term(&self, start: usize, end: usize) -> Result<(), SyntaxError> {
        // What stands in parentheses may be a call's arguments.
        let function = if self.text[start..].starts_with('(') { "f" } else { "" };
        let term = format!("{function}{}", &self.text[start..end]);
        parser::parse_expr(&term).map_err(|error| self.fault(start - function.len(), &term, &error))?;
        Ok(())
    }

    /// An error in `part`, which stands at `start` of the parsed text.
    fn fault(&self, start: usize, part: &str, error: &Error) -> SyntaxError {
        let fault = narrowed(part, error);
        SyntaxError { offset: self.as_written(start + fault.offset), ..fault }
    }

    fn as_parsed(&self, written: usize) -> usize {
        let passed = self.shifts.partition_point(|shift| shift.offset - shift.inserted <= written);
        written + self.shifts[..passed].last().map_or(0, |shift| shift.inserted)
    }

    fn as_written(&self, offset: usize) -> usize {
        let passed = self.shifts.partition_point(|shift| shift.offset <= offset);
        offset - self.shifts[..passed].last().map_or(0, |shift| shift.inserted)
    }

    pub fn place(&self, part: &impl Span) -> At {
        let span = part.span().unwrap_or(0..1);
        At::Bytes { file: self.file, start: self.as_written(span.start), end: self.as_written(span.end) }
    }
}

/// The parser gives up a faulty item of a list and blames its start, so that item is parsed again by itself.
fn narrowed(text: &str, error: &Error) -> SyntaxError {
    let mut error = error.clone();
    let mut offset = error.location().offset();
    while matches!(error.message(), "expected `]`" | "expected `)` or expression")
        && let Some(item) = text.get(offset..).filter(|rest| rest.starts_with(['{', '[']))
        && let Err(inner) = parser::parse_expr(item)
        && inner.location().offset() > 0
        && !text[..offset].trim_end().ends_with(['}', ']', ')', '"'])
    {
        offset += inner.location().offset();
        error = inner;
    }
    // It has taken the character that should have been an `=`, which may be the end of the line.
    if error.message().contains("object value assignment") {
        offset = offset.saturating_sub(1);
    }
    SyntaxError { offset, message: format!("this is not valid Terraform: {}", error.message()) }
}

impl Import<'_> {
    pub(super) fn parse_hcl(&mut self, file: usize) -> Option<Parsed> {
        let text = &self.files[file].text;
        let SyntaxError { offset, message } = match Parsed::new(file, text) {
            Ok(parsed) => return Some(parsed),
            Err(error) => error,
        };
        let line_start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |newline| newline + 1);
        let fix = if text[line_start..].lines().next().is_some_and(|line| line.contains(['“', '”'])) {
            "retype the smart quotes as straight ones"
        } else {
            "check it with `terraform validate`; if it passes, import `terraform show -json`"
        };
        self.error(At::Bytes { file, start: offset, end: offset + 1 }, message, fix);
        None
    }
}
