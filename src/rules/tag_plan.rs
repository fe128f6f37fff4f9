//! From decisions to the exact tags to remove and set, marker included.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Decision, Evaluation, Ownership};
use crate::model::tags::is_reserved;
use crate::model::{Change, Note, Tags};

#[derive(Clone, Debug)]
struct TagEdit {
    key: String,
    value: Option<String>,
    rule: Option<Rc<str>>,
    enforced: bool,
}

#[derive(Clone, Debug)]
pub struct TagPlan {
    current: Tags,
    ownership: Ownership,
    edits: Vec<TagEdit>,
    /// Ours once the edits are made.
    claimed: BTreeSet<String>,
    /// Ours now, and no longer once the edits are made.
    released: BTreeSet<String>,
}

/// One call. Both merge by key, so they are safe to repeat.
#[derive(Clone, Debug)]
pub enum TagWrite {
    /// Never empty. With the values that were read, so that a service which can will spare one that has changed.
    Remove(Tags),
    Set(Tags),
}

/// The calls in order, each with its changes. Removals go first: they make room, and the marker goes on
/// claiming a key until the key is gone.
pub type TagWrites = Vec<(TagWrite, Vec<Change>)>;

impl TagPlan {
    pub fn from_evaluation(evaluation: &Evaluation) -> Self {
        let decisions = evaluation.tags.iter().map(|(key, (decision, rule))| (*key, decision, &rule.name));
        Self::new(evaluation.current, evaluation.ownership.clone(), decisions)
    }

    pub fn new<'a>(
        current: &Tags,
        ownership: Ownership,
        decisions: impl Iterator<Item = (&'a str, &'a Decision, &'a Rc<str>)>,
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
                edits.push(TagEdit { key: key.into(), value: value.cloned(), rule: Some(rule.clone()), enforced });
            }
            if claim {
                released.remove(key);
                claimed.insert(key.into());
            }
        }
        edits.extend(pruned.into_iter().map(|key| TagEdit { key, value: None, rule: None, enforced: false }));
        Self { current: current.clone(), ownership, edits, claimed, released }
    }

    /// Keeps only the setting of enforced tags, for a resource whose creator may still be at work.
    pub fn only_enforced(mut self) -> Self {
        self.edits.retain(|edit| edit.enforced);
        self.claimed.append(&mut self.released);
        self
    }

    /// The failure is that the resource would pass `limit` tags.
    pub fn writes(mut self, limit: usize, notes: &mut Vec<Note>) -> Result<TagWrites, Note> {
        if self.ownership.from_the_future {
            notes.push(Note::Warning("a newer tagwright wrote the marker, so no tag is pruned or recorded".into()));
        }
        if let Some(key) = self.ownership.marker_key.clone() {
            let value = self.ownership.marker(self.after().into_iter().filter(|(key, _)| self.claimed.contains(*key)));
            if value.as_ref() != self.current.get(&key) {
                self.edits.push(TagEdit { key, value, rule: None, enforced: false });
            }
        }
        let (removals, additions): (Vec<_>, Vec<_>) = self.edits.iter().partition(|edit| edit.value.is_none());
        let count = self.after().keys().filter(|key| !is_reserved(key)).count();
        if count > limit && !additions.is_empty() {
            return Err(Note::Impossible(format!(
                "tagging: it would have {count} tags, any marker included, and AWS's limit is {limit}; \
                 remove some, or exclude it from a rule"
            )));
        }
        let change = |edit: &TagEdit| {
            Change::of_tag(&edit.key, [self.current.get(&edit.key), edit.value.as_ref()], edit.rule.as_ref())
        };
        let remove = TagWrite::Remove(
            removals.iter().filter_map(|edit| Some((edit.key.clone(), self.current.get(&edit.key)?.clone()))).collect(),
        );
        let set =
            TagWrite::Set(additions.iter().filter_map(|edit| Some((edit.key.clone(), edit.value.clone()?))).collect());
        let calls = [(remove, removals), (set, additions)].into_iter().filter(|(_, edits)| !edits.is_empty());
        Ok(calls.map(|(call, edits)| (call, edits.into_iter().map(change).collect())).collect())
    }

    fn after(&self) -> BTreeMap<&String, &String> {
        let mut after: BTreeMap<_, _> = self.current.iter().collect();
        for edit in &self.edits {
            match &edit.value {
                Some(value) => after.insert(&edit.key, value),
                None => after.remove(&edit.key),
            };
        }
        after
    }
}
