//! Turns the rules' decisions into the exact tags to remove and set, including the marker.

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
    /// The edit comes from `tags_if_missing`.
    Default,
    Other,
}

#[derive(Clone, Debug)]
pub struct TagPlan {
    current: Tags,
    ownership: Ownership,
    edits: Vec<TagEdit>,
    /// The keys that the marker will record as tagwright's after the edits.
    claimed: BTreeSet<String>,
    /// The keys that the marker records as tagwright's now, but will not after the edits.
    released: BTreeSet<String>,
    /// Keys to remove only after the other tags are set. Removing them first could lose a renamed tag's value, or
    /// briefly take the resource out of a backup.
    late: BTreeSet<String>,
    /// The new key of each rename, with the old keys that it replaces.
    moves: Vec<(String, Vec<String>)>,
    /// The keys that change only because a key or value is renamed. No information is lost by these edits.
    renamed: BTreeSet<String>,
    /// True if the marker tag stays on the resource even when it has no keys to record. See `keep_idle_marker`.
    keeps_marker: bool,
}

/// One call that removes or sets tags. It affects only the keys that it names, so it is safe to repeat.
#[derive(Clone, Debug)]
pub enum TagWrite {
    /// The tags to remove. There is at least one. Each has the value that was last read, because some services can
    /// delete a tag only if its value still matches. That protects a tag that someone has just changed.
    Remove(Tags),
    Set(Tags),
}

/// The tagging calls in order, each with the changes that it makes. Removals normally go first, for two reasons. They
/// make room under the tag limit, and a key must be gone before the updated marker stops recording it.
pub type TagWrites = Vec<(TagWrite, Vec<Change>)>;

impl TagPlan {
    pub fn from_evaluation(evaluation: &Evaluation) -> Self {
        let decisions = evaluation.tags.iter().map(|(key, (decision, rule))| (*key, decision, &rule.name));
        let mut plan = Self::new(evaluation.current, evaluation.ownership.clone(), decisions);
        for (key, movement) in &evaluation.moves {
            let Move::Made { olds, is_carried } = movement else { continue };
            let olds: Vec<_> = olds.iter().map(|old| old.to_string()).collect();
            // The marker never records the new key of a rename, even if a rule enforces that key. Otherwise tagwright
            // would remove the tag once the rule was deleted, and lose a value that someone else had set.
            if plan.claimed.remove(*key) && evaluation.ours.contains(key) {
                plan.released.insert(key.to_string());
            }
            plan.late.extend(olds.iter().filter(|old| evaluation.coming(old).is_none()).cloned());
            if *is_carried {
                plan.renamed.extend(olds.iter().cloned());
                if !evaluation.current.contains_key(*key) {
                    plan.renamed.insert(key.to_string());
                }
            }
            plan.moves.push((key.to_string(), olds));
        }
        plan
    }

    /// A plan for an undo. It sets the keys in `values` (or removes them, for `None`) and leaves other tags alone.
    /// Afterwards the marker records exactly the keys in `claimed`.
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
        Self {
            current: current.clone(),
            ownership,
            edits: values.iter().map(edit).collect(),
            claimed,
            released: BTreeSet::new(),
            late: BTreeSet::new(),
            moves: Vec::new(),
            renamed: BTreeSet::new(),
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
                // The tag is tagwright's in three cases:
                // - It is being added now.
                // - It was tagwright's already.
                // - tagwright set this value, someone edited it, and it is now being set back. `claims` detects this,
                //   because the marker still has the hash of the original value.
                Decision::Enforce(value) => {
                    (Some(value), present.is_none() || was_ours || ownership.claims(key, value))
                }
                Decision::IfMissing(value) => (Some(value), false),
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
                    Decision::IfMissing(_) => EditReason::Default,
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

    /// Drops every edit except those that set a tag from a rule's `tags`. Use this for a new resource, whose creator
    /// may still be adding tags.
    pub fn only_enforced(mut self) -> Self {
        self.edits.retain(|edit| edit.cause == EditReason::Enforced);
        self.claimed.append(&mut self.released);
        self
    }

    pub fn current(&self) -> &Tags {
        &self.current
    }

    /// Keeps a marker that records none of this resource's tags, instead of removing it. AWS repeatedly copies tags
    /// from some resources to others, and the marker is copied with them. Such a copy is harmless. If tagwright removed
    /// it, AWS would only copy it again.
    pub fn keep_idle_marker(&mut self) {
        self.keeps_marker = !self.current.iter().any(|(key, value)| self.ownership.claims(key, value));
    }

    /// Each key that would change, with its new value. A value of `None` means that the key is removed.
    pub fn edits(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.edits.iter().map(|edit| (edit.key.as_str(), edit.value.as_deref()))
    }

    /// The value that `tags_if_missing` would add under this key.
    pub fn default_for(&self, key: &str) -> Option<&str> {
        self.edits.iter().find(|edit| edit.key == key && edit.cause == EditReason::Default)?.value.as_deref()
    }

    /// True if a rename moves this key's value to another key.
    pub fn moves_away(&self, key: &str) -> bool {
        self.moves.iter().any(|(_, olds)| olds.iter().any(|old| old == key))
    }

    /// The keys whose value would change, or that the marker would stop recording as tagwright's.
    pub fn touched(&self) -> impl Iterator<Item = &str> {
        self.edits.iter().map(|edit| &edit.key).chain(&self.released).map(String::as_str)
    }

    /// Cancels the change to this key. The marker goes on recording the key if it does so now. If the key is part of a
    /// rename, the whole rename is cancelled.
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

    /// Cancels the changes to the keys that Terraform manages, and returns them. If only a rename's old key is
    /// Terraform's, the new key is still written.
    pub fn leave_to_terraform(&mut self, is_managed: impl Fn(&str) -> bool) -> Vec<Change> {
        let edits = Vec::from_iter(self.edits.iter().filter(|edit| is_managed(&edit.key)).cloned());
        let changes = edits.iter().map(|edit| self.change(&self.current, edit)).collect();
        for edit in edits {
            if edit.value.is_some() { self.hold(&edit.key) } else { self.hold_alone(&edit.key) }
        }
        if self.ownership.marker_key.as_deref().is_some_and(is_managed) {
            self.ownership = self.ownership.clone().set_aside();
        }
        changes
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

    /// The resource's tags after the edits, but with the marker not yet updated.
    pub fn after(&self) -> Tags {
        edited(&self.current, &self.edits)
    }

    /// The resource's tags after the edits, with the marker updated to match.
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

    /// Turns the plan into tagging calls. Returns an error if the resource would end up with too many tags.
    pub fn writes(self, limits: TagLimits, notes: &mut Vec<Note>) -> Result<TagWrites, Note> {
        if self.ownership.has_newer_format {
            notes.push(Note::Warning(
                "a newer tagwright wrote the marker, so this version prunes no tags and leaves the marker alone".into(),
            ));
        }
        let is_late = |edit: &TagEdit| edit.value.is_none() && self.late.contains(&edit.key);
        let (late, early): (Vec<_>, Vec<_>) = self.edits.iter().cloned().partition(is_late);
        let mut writes = TagWrites::new();
        let between = self.add_writes(&self.current, early, limits, &mut writes)?;
        if !late.is_empty() {
            self.add_writes(&between, late, limits, &mut writes)?;
        }
        Ok(writes)
    }

    /// Appends the calls that make these edits and update the marker to match. Returns the tags after those calls.
    fn add_writes(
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
        let change = |edit: &&TagEdit| self.change(before, edit);
        let values_in = |tags: &Tags, edits: &[&TagEdit]| -> Tags {
            edits.iter().filter_map(|edit| Some((edit.key.clone(), tags.get(&edit.key)?.clone()))).collect()
        };
        // The marker must record every tag that tagwright added, even if one of these calls fails. So a marker is
        // removed in the last removal call, but set in the first call that sets tags. The marker is the last edit in
        // the list, so `chunks` puts it in the last call and `rchunks` puts it in the first.
        for edits in removals.chunks(limits.in_a_call) {
            writes.push((TagWrite::Remove(values_in(before, edits)), edits.iter().map(change).collect()));
        }
        for edits in additions.rchunks(limits.in_a_call) {
            writes.push((TagWrite::Set(values_in(&after, edits)), edits.iter().map(change).collect()));
        }
        Ok(after)
    }

    fn change(&self, before: &Tags, edit: &TagEdit) -> Change {
        Change {
            effect: self.effect(&edit.key),
            source: self.source_of(&edit.key),
            ..Change::of_tag(&edit.key, [before.get(&edit.key), edit.value.as_ref()], edit.rule.as_ref())
        }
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
