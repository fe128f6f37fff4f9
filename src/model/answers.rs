//! The tag values that people entered in worksheets, which `tagwright fill` writes.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::Place;

/// Stands in for the rule's name and the table's hash in a change that came from a worksheet. No table made such a
/// change, so undoing a table's version must leave it alone.
pub const FROM_A_WORKSHEET: &str = "(worksheet)";

/// The answers for each resource, by its place, kind and id.
pub type AllAnswers = HashMap<(Rc<Place>, &'static str, String), Answers>;

#[derive(Clone, Default)]
pub struct Answers {
    pub by_key: BTreeMap<String, Answer>,
    /// True if an answer may replace a value that is already valid.
    pub overwrites: bool,
}

#[derive(Clone)]
pub struct Answer {
    pub value: String,
    /// The cell as a worksheet would have written it, with its outer spaces and invisible characters. If the tag has
    /// exactly this value, nobody has edited the cell.
    pub untrimmed: String,
    /// The file and line, such as `web.csv:7`.
    pub location: String,
    /// Why the value may not be written, if the tag policy or an IAM policy stands in its way.
    pub objection: Option<String>,
}
