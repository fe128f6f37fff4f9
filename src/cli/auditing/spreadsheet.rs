//! The findings as CSV.

use super::results::{Audit, Finding};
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

/// A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe leads it.
fn as_text(cell: &str) -> String {
    let cell = printable(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{cell}")
    } else {
        cell
    }
}
