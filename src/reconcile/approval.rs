//! The changes that a person saw and agreed to. They bind the pass that writes.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::{Context, Plan};
use crate::model::{Change, Note, Outcome, Place};

/// It keeps a hash of each change, so that a large plan need not be kept twice.
#[derive(Default)]
pub struct Approval {
    hasher: RandomState,
    shown: HashSet<u64>,
    /// The keys that may change in any way.
    free_keys: HashSet<u64>,
}

impl Approval {
    fn hash(&self, place: &Place, subject: (&str, &str), change: &Change) -> u64 {
        self.hasher.hash_one((place, subject, change.lines(), change.deletes_data))
    }

    pub fn add(&mut self, outcome: &Outcome) {
        for change in &outcome.changes {
            self.shown.insert(self.hash(&outcome.place, (outcome.kind, &outcome.id), change));
        }
    }

    /// Allows any change to one key of one resource, though no plan showed it.
    pub fn allow_key(&mut self, place: &Place, subject: (&str, &str), key: &str) {
        self.free_keys.insert(self.hasher.hash_one((place, subject, key)));
    }

    /// A resource that now needs anything else gets nothing but its stops.
    pub fn filter<W>(&self, context: &Context, subject: (&str, &str), plan: Plan<W>) -> Plan<W> {
        let was_shown = |change: &Change| {
            context.is_marker(change)
                || self.shown.contains(&self.hash(context.place, subject, change))
                || self.free_keys.contains(&self.hasher.hash_one((context.place, subject, change.key.as_str())))
        };
        if plan.steps.iter().all(|step| step.is_stop || step.changes.iter().all(was_shown)) {
            return plan;
        }
        plan.keeping(|step| step.is_stop, Note::NotApproved)
    }
}
