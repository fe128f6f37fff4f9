//! Parses HCL. `scan` first inserts text to work around the parser's quirks, so this module also maps positions in the
//! patched text back to the original file.

use hcl_edit::Span;
use hcl_edit::parser::{self, Error};
use hcl_edit::structure::Body;

use super::scan::{SyntaxError, scan};
use crate::import::Import;
use crate::import::obstacle::At;

pub struct Parsed {
    pub file: usize,
    /// The file's text after `scan` has patched it. The spans in `body` refer to this text.
    pub text: String,
    pub body: Body,
    shifts: Vec<Shift>,
}

/// Records one insertion. `offset` is where the insertion ends in the patched text. `inserted` is the total number of
/// bytes added so far, including this insertion.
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
            parsed.check_term(parsed.patched_offset(term.start), parsed.patched_offset(term.end))?;
        }
        parsed.body = parser::parse_body(&parsed.text).map_err(|error| parsed.syntax_error(0, &parsed.text, &error))?;
        Ok(parsed)
    }

    fn check_term(&self, start: usize, end: usize) -> Result<(), SyntaxError> {
        // Text in parentheses may be an argument list such as `(a, b)`, which parses only after a function name.
        let function = if self.text[start..].starts_with('(') { "f" } else { "" };
        let term = format!("{function}{}", &self.text[start..end]);
        parser::parse_expr(&term).map_err(|error| self.syntax_error(start - function.len(), &term, &error))?;
        Ok(())
    }

    /// Converts a parser error in `part`, which begins at offset `start` of the patched text, into an error at the
    /// right offset of the original file.
    fn syntax_error(&self, start: usize, part: &str, error: &Error) -> SyntaxError {
        let syntax_error = pinpoint(part, error);
        SyntaxError { offset: self.original_offset(start + syntax_error.offset), ..syntax_error }
    }

    fn patched_offset(&self, written: usize) -> usize {
        let passed = self.shifts.partition_point(|shift| shift.offset - shift.inserted <= written);
        written + self.shifts[..passed].last().map_or(0, |shift| shift.inserted)
    }

    fn original_offset(&self, offset: usize) -> usize {
        let passed = self.shifts.partition_point(|shift| shift.offset <= offset);
        offset - self.shifts[..passed].last().map_or(0, |shift| shift.inserted)
    }

    pub fn locate(&self, part: &impl Span) -> At {
        let span = part.span().unwrap_or(0..1);
        At::Bytes { file: self.file, start: self.original_offset(span.start), end: self.original_offset(span.end) }
    }
}

/// Finds the exact position of a syntax error. For an error inside a list item, the parser reports only the start of
/// the item, so this function parses the item again by itself.
fn pinpoint(text: &str, error: &Error) -> SyntaxError {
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
    // When `=` is missing, the parser points just past the unexpected character. Step back by one, so that an
    // unexpected newline does not move the error to the next line.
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
            "replace the curly quotes on this line with straight quotes"
        } else {
            "check the file with `terraform validate`; if it is valid, import the output of `terraform show -json`"
        };
        self.error(At::Bytes { file, start: offset, end: offset + 1 }, message, fix);
        None
    }
}
