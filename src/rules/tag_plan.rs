//! From decisions to the exact tags to remove and set, marker included.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Decision, Evaluation, Move, Ownership};
use crate::model::Obstacle;
use crate::model::tags::is_reserved;
use crate::model::{Change, Effect, Note, TagLimits, Tags};

#[derive(Clone, Debug)]
struct TagEdit {
    key: String,
    value: Option<String>,
    rule: Option<Rc<str>>,
    cause: EditReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EditReason {
    Enforced,
    /// `tags_if_missing`.
    Default,
    Other,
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
    /// Keys to remove only once the others are set, because something rests on them until then.
    late: BTreeSet<String>,
    /// Each key that is renamed to, with its old spellings.
    moves: Vec<(String, Vec<String>)>,
    /// The keys whose edits only spell a value anew.
    renamed: BTreeSet<String>,
    /// The marker is not worth a write just to remove it.
    keeps_marker: bool,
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
        let mut plan = Self::new(evaluation.current, evaluation.ownership.clone(), decisions);
        for (key, movement) in &evaluation.moves {
            let Move::Made { olds, is_carried } = movement else { continue };
            let olds: Vec<_> = olds.iter().map(|old| old.to_string()).collect();
            // Even if a rule enforces it: pruning it would lose the value that people gave the old key.
            if plan.claimed.remove(*key) && evaluation.ours.contains(key) {
                plan.released.insert(key.to_string());
            }
            plan.late.extend(olds.iter().filter(|old| evaluation.coming(old).is_none()).cloned());
            plan.renamed.extend(olds.iter().filter(|_| *is_carried).cloned());
            plan.renamed.extend((*is_carried && !evaluation.current.contains_key(*key)).then(|| key.to_string()));
            plan.moves.push((key.to_string(), olds));
        }
        plan
    }

    /// Gives these keys these values, and leaves the rest. Afterwards the marker claims exactly `claimed`.
    pub fn restoring(
        current: &Tags,
        ownership: Ownership,
        values: &BTreeMap<&str, Option<String>>,
        claimed: BTreeSet<String>,
    ) -> Self {
        let edit = |(key, value): (&&str, &Option<String>)| TagEdit {
            key: key.to_string(),
            value: value.clone(),
            rule: None,
            cause: EditReason::Other,
        };
        let (released, late, moves, renamed) = Default::default();
        Self {
            current: current.clone(),
            ownership,
            edits: values.iter().map(edit).collect(),
            claimed,
            released,
            late,
            moves,
            renamed,
            keeps_marker: false,
        }
    }

    pub fn new<'a>(
        current: &Tags,
        ownership: Ownership,
        decisions: impl Iterator<Item = (&'a str, &'a Decision, &'a Rc<str>)>,
    ) -> Self {
        let ours = current.iter().filter(|(key, value)| ownership.claims(key, value));
        let mut pruned: BTreeSet<String> = ours.map(|(key, _)| key.clone()).collect();
        let mut released = pruned.clone();
        let mut edits = Vec::new();
        let mut claimed = BTreeSet::new();
        let mut renamed = BTreeSet::new();
        for (key, decision, rule) in decisions {
            let present = current.get(key);
            let was_ours = pruned.remove(key);
            let (value, claim) = match decision {
                // Putting back a value that someone edited does not make the key theirs.
                Decision::Enforce(value) => {
                    (Some(value), present.is_none() || was_ours || ownership.claims(key, value))
                }
                Decision::Offer(value) => (Some(value), false),
                Decision::Renamed(value) => {
                    renamed.insert(key.into());
                    (Some(value), false)
                }
                Decision::Remove => (None, false),
                Decision::Leave | Decision::Undecided => (present, was_ours),
            };
            if value != present {
                let cause = match decision {
                    Decision::Enforce(_) => EditReason::Enforced,
                    Decision::Offer(_) => EditReason::Default,
                    _ => EditReason::Other,
                };
                edits.push(TagEdit { key: key.into(), value: value.cloned(), rule: Some(rule.clone()), cause });
            }
            if claim {
                released.remove(key);
                claimed.insert(key.into());
            }
        }
        edits.extend(pruned.into_iter().map(|key| TagEdit { key, value: None, rule: None, cause: EditReason::Other }));
        Self {
            current: current.clone(),
            ownership,
            edits,
            claimed,
            released,
            late: BTreeSet::new(),
            moves: Vec::new(),
            renamed,
            keeps_marker: false,
        }
    }

    /// Keeps only the setting of enforced tags, for a resource whose creator may still be at work.
    pub fn only_enforced(mut self) -> Self {
        self.edits.retain(|edit| edit.cause == EditReason::Enforced);
        self.claimed.append(&mut self.released);
        self
    }

    pub fn current(&self) -> &Tags {
        &self.current
    }

    /// AWS copies tags between some resources again and again, and the marker with them. A copied marker claims
    /// nothing here, and removing it would only cause the same write after the next copy.
    pub fn keep_idle_marker(&mut self) {
        self.keeps_marker = !self.current.iter().any(|(key, value)| self.ownership.claims(key, value));
    }

    /// Each key that would change, with its new value. None is a removal.
    pub fn edits(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.edits.iter().map(|edit| (edit.key.as_str(), edit.value.as_deref()))
    }

    /// The value that `tags_if_missing` would add under this key.
    pub fn default_for(&self, key: &str) -> Option<&str> {
        self.edits.iter().find(|edit| edit.key == key && edit.cause == EditReason::Default)?.value.as_deref()
    }

    /// Whether the key would be removed because a rename moves its value to another key.
    pub fn moves_away(&self, key: &str) -> bool {
        self.moves.iter().any(|(_, olds)| olds.iter().any(|old| old == key))
    }

    /// The keys whose value would change, or that would no longer be ours.
    pub fn touched(&self) -> impl Iterator<Item = &str> {
        self.edits.iter().map(|edit| &edit.key).chain(&self.released).map(String::as_str)
    }

    /// Leaves this key as it is, and whose it is. A rename is held whole.
    pub fn hold(&mut self, key: &str) {
        self.hold_alone(key);
        let is_part = |(new, olds): &mut (String, Vec<String>)| new == key || olds.iter().any(|old| old == key);
        for (new, olds) in self.moves.extract_if(.., is_part).collect::<Vec<_>>() {
            olds.iter().for_each(|old| self.hold_alone(old));
            if !self.edits.iter().any(|edit| edit.key == new && edit.cause == EditReason::Enforced) {
                self.hold_alone(&new);
            } else if self.released.contains(&new) {
                self.claimed.insert(new);
            }
        }
    }

    fn hold_alone(&mut self, key: &str) {
        self.edits.retain(|edit| edit.key != key);
        if self.current.get(key).is_some_and(|value| self.ownership.claims(key, value)) {
            self.claimed.insert(key.into());
        } else {
            self.claimed.remove(key);
        }
    }

    pub fn remove_late(&mut self, key: &str) {
        self.late.insert(key.into());
    }

    /// The tags once the edits are made. The marker is as it is now.
    pub fn after(&self) -> Tags {
        edited(&self.current, &self.edits)
    }

    /// As `after`, with the marker that goes with them.
    pub fn after_with_marker(&self) -> Tags {
        let mut after = self.after();
        if let Some(key) = &self.ownership.marker_key {
            match self.ownership.marker(after.iter().filter(|(key, _)| self.claimed.contains(*key))) {
                Some(marker) => after.insert(key.clone(), marker),
                None => after.remove(key),
            };
        }
        after
    }

    /// The failure is that the resource would have too many tags.
    pub fn writes(self, limits: TagLimits, notes: &mut Vec<Note>) -> Result<TagWrites, Note> {
        if self.ownership.from_the_future {
            notes.push(Note::Warning("a newer tagwright wrote the marker, so no tag is pruned or recorded".into()));
        }
        let is_late = |edit: &TagEdit| edit.value.is_none() && self.late.contains(&edit.key);
        let (late, early): (Vec<_>, Vec<_>) = self.edits.iter().cloned().partition(is_late);
        let mut writes = TagWrites::new();
        let between = self.round(&self.current, early, limits, &mut writes)?;
        if !late.is_empty() {
            self.round(&between, late, limits, &mut writes)?;
        }
        Ok(writes)
    }

    /// Adds the calls for these edits and for the marker that goes with them. Returns the tags after them.
    fn round(
        &self,
        before: &Tags,
        mut edits: Vec<TagEdit>,
        limits: TagLimits,
        writes: &mut TagWrites,
    ) -> Result<Tags, Note> {
        let mut after = edited(before, &edits);
        if let Some(key) = self.ownership.marker_key.clone() {
            let is_ours = |(key, value): &(&String, &String)| {
                self.claimed.contains(*key) || self.late.contains(*key) && self.ownership.claims(key, value)
            };
            let value = self.ownership.marker(after.iter().filter(is_ours));
            let stays = self.keeps_marker && value.is_none();
            if value.as_ref() != before.get(&key) && !stays {
                edits.push(TagEdit { key, value, rule: None, cause: EditReason::Other });
                after = edited(before, &edits);
            }
        }
        let (removals, additions): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit.value.is_none());
        let count = after.keys().filter(|key| !is_reserved(key)).count();
        let limit = limits.on_a_resource;
        if count > limit && !additions.is_empty() {
            return Err(Note::Impossible(Obstacle::TooManyTags { count, limit }));
        }
        let change = |edit: &&TagEdit| Change {
            effect: self.effect(&edit.key),
            source: self.source_of(&edit.key),
            ..Change::of_tag(&edit.key, [before.get(&edit.key), edit.value.as_ref()], edit.rule.as_ref())
        };
        let values_in = |tags: &Tags, edits: &[&TagEdit]| -> Tags {
            edits.iter().filter_map(|edit| Some((edit.key.clone(), tags.get(&edit.key)?.clone()))).collect()
        };
        // The marker is the last edit. It goes last of the removals and first of the additions, so that whichever
        // call fails, no key of ours is there without its claim.
        for edits in removals.chunks(limits.in_a_call) {
            writes.push((TagWrite::Remove(values_in(before, edits)), edits.iter().map(change).collect()));
        }
        for edits in additions.rchunks(limits.in_a_call) {
            writes.push((TagWrite::Set(values_in(&after, edits)), edits.iter().map(change).collect()));
        }
        Ok(after)
    }

    fn source_of(&self, key: &str) -> Option<Rc<str>> {
        let (_, olds) = self.moves.iter().find(|(new, _)| new == key && self.renamed.contains(key))?;
        Some(olds.first()?.as_str().into())
    }

    fn effect(&self, key: &str) -> Effect {
        if self.ownership.marker_key.as_deref() == Some(key) {
            Effect::Bookkeeping
        } else if self.renamed.contains(key) {
            Effect::Renames
        } else if self.current.get(key).is_some_and(|value| !self.ownership.claims(key, value)) {
            Effect::DisplacesTheirs
        } else {
            Effect::Plain
        }
    }
}

fn edited(tags: &Tags, edits: &[TagEdit]) -> Tags {
    let mut after = tags.clone();
    for edit in edits {
        match &edit.value {
            Some(value) => after.insert(edit.key.clone(), value.clone()),
            None => after.remove(&edit.key),
        };
    }
    after
}
