//! The line that holds the rows of a table's lookup files.
//!
//! The CLI appends this line to the table's text when it reads the table from a file. The rows are then stored, hashed,
//! compared and rolled back with the table, and no other code needs to know about them. The line is a YAML comment.

use super::undo_mark;
use crate::rules::AllLookupRows;

const START: &str = "\n# tagwright-lookup-rows v1: ";
/// The most bytes that the rows of all of a table's files may take, as JSON.
pub const MAX_BYTES: usize = 2 << 20;

/// Appends the rows to a table's text, in place of any that it has. An undo's mark stays the last line.
#[cfg(feature = "cli")]
pub fn add(text: &str, rows: &AllLookupRows) -> String {
    let (text, undo) = undo_mark::split(text);
    let with_rows = format!("{}{START}{}\n", split(text).0, serde_json::json!(rows));
    undo.map_or(with_rows.clone(), |what| undo_mark::add(&with_rows, what))
}

/// Splits a text that has no undo mark into the table as it was written, and the rows as JSON.
pub fn split(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(START) {
        Some((table, rows)) if !rows.trim_end().contains('\n') => (table, Some(rows.trim_end())),
        _ => (text, None),
    }
}

/// The rows in a table's text. Rows that cannot be read count as absent, which makes a table that needs them invalid.
pub fn of(text: &str) -> AllLookupRows {
    split(undo_mark::split(text).0).1.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// The table's text without its rows, for showing to a user.
#[cfg(feature = "cli")]
pub fn without(text: &str) -> String {
    let (text, undo) = undo_mark::split(text);
    let table = split(text).0;
    undo.map_or(table.into(), |what| undo_mark::add(table, what))
}
