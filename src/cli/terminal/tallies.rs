//! `--summary`: counts a plan's changes instead of listing them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::Side;
use crate::model::Urgency;
use crate::model::answers::FROM_A_WORKSHEET;
use crate::model::{Change, Effect, Report, TagCounts};

pub const TITLE: &str = "Changes by rule and key";

/// Returns a text table of change counts, with one row for each pair of rule and key (such as a tag key). The column
/// "set by people" counts the overwritten or removed values that tagwright had not set. Rows are sorted by that column,
/// highest first.
pub fn by_rule_and_key(report: &Report) -> Vec<String> {
    let mut rows = BTreeMap::<_, (TagCounts, usize)>::new();
    for change in report.changes() {
        let key = if change.is_of_tag() { change.key.clone() } else { format!("{} {}", change.subject, change.key) };
        let (counts, displaced) = rows.entry((cause(change), key)).or_default();
        counts.add_whatever_it_sets(change);
        *displaced += usize::from(change.effect == Effect::DisplacesTheirs);
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|(_, (_, displaced))| Reverse(*displaced));
    let header = (!rows.is_empty()).then(|| "added  overwritten  removed  set by people".to_owned());
    let lines = rows.into_iter().map(|((cause, key), (TagCounts { added, overwritten, removed }, displaced))| {
        format!("{added:5}  {overwritten:11}  {removed:7}  {displaced:13}  {key}  ({cause})")
    });
    header.into_iter().chain(lines).collect()
}

pub fn skipped_by_reason(report: &Report) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    let notes = report.resources.iter().flat_map(|outcome| &outcome.notes);
    for note in notes.filter(|note| note.urgency() == Urgency::Skipped) {
        *counts.entry(note.text()).or_default() += 1;
    }
    counts.into_iter().map(|(reason, count)| format!("{count:5}  {reason}")).collect()
}

pub fn cause(change: &Change) -> String {
    match &change.rule {
        Some(rule) if **rule == *FROM_A_WORKSHEET => "from a worksheet".into(),
        Some(rule) => format!("rule {rule}"),
        None if change.effect == Effect::Restores => "as it was".into(),
        None if !change.is_of_tag() && !matches!(change.after, Side::Absent) => "disabled for safety".into(),
        None => "no rule sets it".into(),
    }
}
