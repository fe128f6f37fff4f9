//! The last line of a stored table while an undo is restoring values. Such a table only stops deletions.
//!
//! The line is a comment, so that a function from before this format still runs the table and does not refuse it.

const START: &str = "\n# tagwright-undo-in-progress v1: ";

/// `what` is what is being undone, such as "version 7".
pub fn add(text: &str, what: &str) -> String {
    format!("{text}{START}{what}\n")
}

/// The table's own text, exactly as it was, and what is being undone.
pub fn split(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(START) {
        Some((table, what)) if what.trim_end().lines().count() == 1 => (table, Some(what.trim_end())),
        _ => (text, None),
    }
}
