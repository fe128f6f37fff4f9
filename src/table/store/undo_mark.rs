//! The line that an undo appends to the stored table while it restores resources. While the table ends with this line,
//! events and sweeps make only the changes that prevent harm, such as disabling a lifecycle rule that deletes objects.
//!
//! The line is a YAML comment, so that older releases of tagwright still accept the table.

const START: &str = "\n# tagwright-undo-in-progress v1: ";

/// Appends the "undo in progress" line to a table's text. `what` names the thing being undone, such as "version 7".
pub fn add(text: &str, what: &str) -> String {
    format!("{text}{START}{what}\n")
}

/// Reverses `add`. Returns the table's original text and, if the line is there, the name of what is being undone.
pub fn split(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(START) {
        Some((table, what)) if what.trim_end().lines().count() == 1 => (table, Some(what.trim_end())),
        _ => (text, None),
    }
}
