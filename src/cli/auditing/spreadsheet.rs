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

/// Escapes a cell so that a spreadsheet cannot run it as a formula. Some locales split cells at semicolons, so the text
/// after each semicolon is escaped too. Tabs and line breaks cannot split a cell, because `printable` escapes them.
fn as_text(cell: &str) -> String {
    printable(cell).split(';').map(without_formula).collect::<Vec<_>>().join(";")
}

/// Adds a leading apostrophe to text that a spreadsheet would run as a formula. Spreadsheets may ignore spaces and
/// quotation marks before the formula's first character, so those are skipped.
fn without_formula(text: &str) -> String {
    if text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
