//! Keeps a spreadsheet from running users' text as a formula, and takes that guard off again.

use crate::document::printable;

/// Escapes a cell so that a spreadsheet cannot run it as a formula. In some locales a spreadsheet starts a new cell at
/// each semicolon, so the text after each semicolon is escaped too. Tabs and line breaks cannot start a new cell,
/// because `printable` escapes them.
pub fn as_text(cell: &str) -> String {
    printable(cell).split(';').map(without_formula).collect::<Vec<_>>().join(";")
}

/// Adds a leading apostrophe to text that a spreadsheet would run as a formula, such as `=1+1`. A spreadsheet may
/// ignore leading spaces and quotation marks, so this check ignores them too. Text such as `'=1` gets a second apostrophe,
/// so that `without_guards` gives it back whole.
fn without_formula(text: &str) -> String {
    if is_a_formula(text) { format!("'{text}") } else { text.into() }
}

fn is_a_formula(text: &str) -> bool {
    text.trim_start_matches([' ', '"', '\'']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Drops each apostrophe that guards a formula. Other apostrophes are part of the text.
pub fn without_guards(cell: &str) -> String {
    let parts = cell.split(';').map(|part| part.strip_prefix('\'').filter(|rest| is_a_formula(rest)).unwrap_or(part));
    Vec::from_iter(parts).join(";")
}
