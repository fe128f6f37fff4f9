//! The changes that a user saw in a plan and confirmed. The run that follows may make only those changes.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::{Context, Plan};
use crate::model::{Change, Note, Outcome, Place};

/// The set of approved changes. It stores only their hashes, so that a large plan is not held in memory twice.
#[derive(Default)]
pub struct Approval {
    hasher: RandomState,
    shown: HashSet<u64>,
    /// Hashes of the `(resource, key)` pairs that were passed to `allow_key`. Any change to them counts as approved.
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

    /// Allows any change to one key of one resource, even if the plan did not show that change.
    pub fn allow_key(&mut self, place: &Place, subject: (&str, &str), key: &str) {
        self.free_keys.insert(self.hasher.hash_one((place, subject, key)));
    }

    /// Returns the plan unchanged if the user approved all its changes. Otherwise keeps only the steps that prevent
    /// harm and so need no approval (see `Step::is_stop`).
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
