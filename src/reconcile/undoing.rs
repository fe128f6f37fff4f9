//! What an undo is to put back, for every resource.

use std::collections::BTreeMap;

use super::{Plan, Step};
use crate::model::{Effect, Note, Place, Reversal};

pub struct Undoing {
    /// Such as "version 7".
    pub what: String,
    /// By place, the kind's word and the id.
    pub reversals: BTreeMap<(Place, &'static str, String), Reversal>,
}

impl Undoing {
    pub fn reversal(&self, place: &Place, (kind, id): (&'static str, &str)) -> Option<&Reversal> {
        self.reversals.get(&(place.clone(), kind, id.into()))
    }
}

impl<W> Plan<W> {
    /// What holds for the undo of any kind.
    pub(super) fn into_undo_of(mut self, reversal: &Reversal) -> Self {
        self.steps.iter_mut().for_each(mark);
        for note in &mut self.notes {
            // Only a failed call fails an undo.
            if let Note::Impossible(cause) = note {
                *note = Note::Warning(format!("it cannot return: {cause}"));
            }
        }
        let deleting = reversal.changes.iter().filter(|change| change.deletes_data);
        self.notes.extend(deleting.map(|change| {
            Note::Warning(format!("whatever {} {} has deleted cannot return", change.subject, change.key))
        }));
        self.notes.dedup();
        self
    }
}

fn mark<W>(step: &mut Step<W>) {
    for change in step.changes.iter_mut().filter(|change| change.effect != Effect::Bookkeeping) {
        change.effect = Effect::Restores;
        change.rule = None;
    }
    if let Some(part) = &mut step.otherwise {
        mark(part);
    }
}
