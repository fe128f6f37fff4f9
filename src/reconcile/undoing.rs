//! The changes that an undo must reverse, across all resources.

use std::collections::BTreeMap;

use super::{Plan, Step};
use crate::model::{Effect, Note, Place, Reversal};

pub struct Undoing {
    /// Names the thing that is being undone, such as "version 7".
    pub what: String,
    /// The changes to each resource, keyed by its place, its kind's `Spec::word` and its id.
    pub reversals: BTreeMap<(Place, &'static str, String), Reversal>,
}

impl Undoing {
    pub fn reversal(&self, place: &Place, (kind, id): (&'static str, &str)) -> Option<&Reversal> {
        self.reversals.get(&(place.clone(), kind, id.into()))
    }
}

impl<W> Plan<W> {
    /// Finishes an undo plan in the same way for every kind. It labels the changes as restores, and turns each
    /// `Note::Impossible` into a warning. If a change being undone may have deleted data, it also warns that the data
    /// cannot be brought back.
    pub(super) fn into_undo_of(mut self, reversal: &Reversal) -> Self {
        self.steps.iter_mut().for_each(mark_as_restore);
        for note in &mut self.notes {
            // A value that cannot be restored should not make the whole undo fail, so report it as a warning.
            if let Note::Impossible(cause) = note {
                *note = Note::Warning(format!("it cannot be restored: {cause}"));
            }
        }
        let deleting = reversal.changes.iter().filter(|change| change.deletes_data);
        self.notes.extend(deleting.map(|change| {
            Note::Warning(format!(
                "anything that {} {} has already deleted cannot be restored",
                change.subject, change.key
            ))
        }));
        self.notes.dedup();
        self
    }
}

fn mark_as_restore<W>(step: &mut Step<W>) {
    for change in step.changes.iter_mut().filter(|change| change.effect != Effect::Bookkeeping) {
        change.effect = Effect::Restores;
        change.rule = None;
    }
    if let Some(part) = &mut step.otherwise {
        mark_as_restore(part);
    }
}
