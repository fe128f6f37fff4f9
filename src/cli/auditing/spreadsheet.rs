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

/// In some locales a spreadsheet splits cells at semicolons, so each part after one is guarded like a cell of its own.
/// Tabs and line breaks split nothing, because they are escaped.
fn as_text(cell: &str) -> String {
    printable(cell).split(';').map(without_formula).collect::<Vec<_>>().join(";")
}

/// A spreadsheet runs text that starts with one of these signs, unless an apostrophe comes first. It may drop the
/// spaces and quotation marks before the sign.
fn without_formula(text: &str) -> String {
    if text.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
