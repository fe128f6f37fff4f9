//! The findings as CSV.

use crate::audit::results::{Audit, Finding};
use crate::cli::terminal::Failure;
use crate::document::printable;

pub fn csv(audit: &Audit) -> Result<String, Failure> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(Finding::COLUMNS)?;
    for finding in &audit.findings {
        writer.write_record(finding.cells().map(as_text))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Escapes a cell so that a spreadsheet cannot run it as a formula. In some locales a spreadsheet starts a new cell at
/// each semicolon, so the text after each semicolon is escaped too. Tabs and line breaks cannot start a new cell,
/// because `printable` escapes them.
fn as_text(cell: &str) -> String {
    printable(cell).split(';').map(without_formula).collect::<Vec<_>>().join(";")
}

/// Adds a leading apostrophe to text that a spreadsheet would run as a formula, such as `=1+1`. A spreadsheet may
/// ignore leading spaces and quotation marks, so this check ignores them too.
fn without_formula(text: &str) -> String {
    if text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
