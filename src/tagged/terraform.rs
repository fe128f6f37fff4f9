//! Splits a resource's tag changes into those that tagwright makes, and those that are left to Terraform's source.

use super::guards::Guards;
use crate::model::Note;
use crate::model::terraform::SourceEdits;
use crate::rules::{TagPlan, Terms};

/// Takes the keys that Terraform manages out of `tags`, and returns their changes. `tags` must have passed the guards,
/// so that no harmful edit is ever suggested. `replan` plans the rules under other terms, or returns `None` if the
/// changes do not come from rules.
pub(super) fn leave_to_source(
    terms: &Terms,
    guards: &mut Guards,
    tags: &mut TagPlan,
    replan: impl Fn(&Terms) -> Option<TagPlan>,
) -> Option<Box<SourceEdits>> {
    let managed = &terms.other_tools.terraform;
    if managed.is_empty() {
        return None;
    }
    let whole = tags.clone();
    let mut source_edits = None;
    for change in tags.leave_to_terraform(|key| terms.terraforms_record(managed, key).is_some()) {
        SourceEdits::add(&mut source_edits, change.clone(), terms.terraforms_record(managed, &change.key)?);
    }
    if let Some(edits) = source_edits.as_ref().filter(|_| tags.edits().next().is_some()) {
        let mut terms = terms.clone();
        terms.other_tools.pinned_keys = edits.changes.iter().map(|edit| edit.change.key.clone()).collect();
        // The edits may never be made. So a key is written only if the rules give it the same value without them.
        while let Some(key) = replan(&terms).and_then(|without| first_disagreement(tags, &without)) {
            guards.hold(&key, Note::Info(format!("{key} waits, because it depends on an edit to Terraform's source")));
            tags.hold(&key);
            terms.other_tools.pinned_keys.insert(key);
        }
    }
    // The remaining changes may be harmful without the others.
    while guards.hold_more(tags) {}
    guards.note_effects_of_source_edits(&whole, tags);
    source_edits
}

fn first_disagreement(tags: &TagPlan, other: &TagPlan) -> Option<String> {
    tags.edits().find(|edit| other.edits().all(|others| others != *edit)).map(|(key, _)| key.into())
}
