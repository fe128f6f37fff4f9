//! From decisions to the exact tags to remove and set, marker included.

use std::collections::BTreeSet;

use super::evaluate::{Decision, Evaluation};
use super::marker::Ownership;
use crate::model::report::{Change, Note, Subject};
use crate::model::tags::{Tags, is_reserved};

#[derive(Clone, Debug)]
struct Edit {
    key: String,
    value: Option<String>,
    rule: Option<String>,
    enforced: bool,
}

#[derive(Clone, Debug)]
pub struct TagPlan {
    current: Tags,
    ownership: Ownership,
    edits: Vec<Edit>,
    /// Ours once the edits are made.
    claimed: BTreeSet<String>,
    /// Ours now, and no longer once the edits are made.
    released: BTreeSet<String>,
}

/// Removals go first: they make room, and the marker goes on claiming a key until the key is gone.
#[derive(Clone, Debug, Default)]
pub struct TagWrites {
    pub removals: Vec<Change>,
    pub additions: Vec<Change>,
    /// Writes are needed, but would pass the limit on tags.
    pub refused: bool,
}

impl TagPlan {
    pub fn from_evaluation(evaluation: &Evaluation) -> Self {
        let decisions = evaluation.tags.iter().map(|(key, (decision, rule))| (*key, decision, rule.name.as_str()));
        Self::new(evaluation.current, evaluation.ownership.clone(), decisions)
    }

    pub fn new<'a>(
        current: &Tags,
        ownership: Ownership,
        decisions: impl Iterator<Item = (&'a str, &'a Decision, &'a str)>,
    ) -> Self {
        let ours = current.iter().filter(|(key, value)| ownership.claims(key, value));
        let mut pruned: BTreeSet<String> = ours.map(|(key, _)| key.clone()).collect();
        let mut released = pruned.clone();
        let (mut edits, mut claimed) = (Vec::new(), BTreeSet::new());
        for (key, decision, rule) in decisions {
            let (present, was_ours) = (current.get(key), pruned.remove(key));
            let (value, claim) = match decision {
                // Putting back a value that someone edited does not make the key theirs.
                Decision::Enforce(value) => {
                    (Some(value), present.is_none() || was_ours || ownership.claims(key, value))
                }
                Decision::Offer(value) => (Some(value), false),
                Decision::Remove => (None, false),
                Decision::Leave | Decision::Undecided => (present, was_ours),
            };
            if value != present {
                let enforced = matches!(decision, Decision::Enforce(_));
                edits.push(Edit { key: key.into(), value: value.cloned(), rule: Some(rule.into()), enforced });
            }
            if claim {
                released.remove(key);
                claimed.insert(key.into());
            }
        }
        edits.extend(pruned.into_iter().map(|key| Edit { key, value: None, rule: None, enforced: false }));
        Self { current: current.clone(), ownership, edits, claimed, released }
    }

    /// Keeps only the setting of enforced tags, for a resource whose creator may still be at work.
    pub fn only_enforced(mut self) -> Self {
        self.edits.retain(|edit| edit.enforced);
        self.claimed.append(&mut self.released);
        self
    }

    /// The writes, or none and a failure if the resource would pass `limit` tags.
    pub fn writes(&self, limit: usize, notes: &mut Vec<Note>) -> TagWrites {
        let mut after = self.current.clone();
        let mut writes = TagWrites::default();
        let mut record = |after: &mut Tags, key: &str, value: Option<&String>, rule: Option<&str>| {
            let change = Change::new(Subject::Tag, key, self.current.get(key), value, rule);
            match value {
                Some(value) => (after.insert(key.into(), value.clone()), writes.additions.push(change)),
                None => (after.remove(key), writes.removals.push(change)),
            };
        };
        for edit in &self.edits {
            record(&mut after, &edit.key, edit.value.as_ref(), edit.rule.as_deref());
        }
        if let Some(key) = &self.ownership.marker_key {
            let marker = self.ownership.marker(after.iter().filter(|(key, _)| self.claimed.contains(*key)));
            if marker.as_ref() != self.current.get(key) {
                record(&mut after, key, marker.as_ref(), None);
            }
        }
        if self.ownership.from_the_future {
            notes.push(Note::Warning("a newer tagwright wrote the marker, so no tag is pruned or recorded".into()));
        }
        let count = after.keys().filter(|key| !is_reserved(key)).count();
        if count > limit && !writes.additions.is_empty() {
            notes.push(Note::Failed(format!(
                "tagging: it would have {count} tags, any marker included, and AWS's limit is {limit}; \
                 remove some, or exclude it from a rule"
            )));
            return TagWrites { refused: true, ..TagWrites::default() };
        }
        writes
    }
}

impl TagWrites {
    pub fn is_empty(&self) -> bool {
        self.removals.is_empty() && self.additions.is_empty()
    }

    pub fn keys_to_remove(&self) -> Vec<String> {
        self.removals.iter().map(|change| change.key.clone()).collect()
    }

    pub fn tags_to_set(&self) -> Tags {
        let values =
            self.additions.iter().filter_map(|change| Some((change.key.clone(), change.after.as_str()?.into())));
        values.collect()
    }

    pub fn changes(self) -> Vec<Change> {
        self.additions.into_iter().chain(self.removals).collect()
    }
}
