//! Decides which tags an undo restores. Also decides which restored tags the marker should list as added by tagwright.

use std::collections::{BTreeMap, BTreeSet};

use super::{Ownership, TagPlan, Terms};
use crate::model::{Lineage, NotRestored, Note, Return, Reversal, TAG, Tags, stays};

pub struct Restoration<'a> {
    current: &'a Tags,
    is_managed: bool,
    lineages: BTreeMap<&'a str, Lineage<'a>>,
    ownership: Ownership,
    /// Two versions of the marker tag: from before the first of the changes being undone, and from after the last of
    /// them. This is `None` if those changes did not touch the marker.
    markers: Option<[Ownership; 2]>,
    values: BTreeMap<&'a str, Option<String>>,
    /// The keys that cannot be restored, each with the reason.
    barred: BTreeMap<String, NotRestored>,
}

impl<'a> Restoration<'a> {
    /// `name` is the resource name that is hashed into the marker.
    pub fn new(terms: &Terms, name: &str, current: &'a Tags, reversal: &'a Reversal) -> Self {
        let marker_key = terms.owner.marker_key();
        let mut lineages = reversal.lineages(TAG);
        let markers = lineages.remove(marker_key.as_str()).and_then(|Lineage(changes)| {
            let sides = [&changes.first()?.before, &changes.last()?.after];
            Some(sides.map(|marker| Ownership::of_marker(terms, name, marker.as_str())))
        });
        let ownership = Ownership::of_marker(terms, name, current.get(&marker_key).map(String::as_str));
        let ownership = if markers.is_some() { ownership } else { ownership.set_aside() };
        let mut values = BTreeMap::new();
        let mut barred = BTreeMap::new();
        for (key, lineage) in &lineages {
            match lineage.back_from(current.get(*key), String::eq) {
                Return::To(value) => {
                    values.insert(*key, value);
                }
                Return::Barred(reason) => {
                    barred.insert(key.to_string(), reason);
                }
                Return::Needless => {}
            }
        }
        Self { current, is_managed: reversal.is_managed, lineages, ownership, markers, values, barred }
    }

    /// Returns the plan for the undo. A tag is not restored if the stored rules table would immediately change it
    /// again. `by_the_table` takes the restored tags, and returns the changes that the table would make to them.
    pub fn beside(mut self, by_the_table: impl Fn(&Tags) -> Option<TagPlan>, notes: &mut Vec<Note>) -> TagPlan {
        loop {
            self.keep_moved_values();
            let plan = self.plan();
            let after = plan.after_with_marker();
            let table_plan = if self.is_managed { by_the_table(&after) } else { None };
            let is_restored = |key: &&str| {
                self.values.contains_key(key) || after.get(*key).is_some_and(|value| self.reclaims(key, value))
            };
            let redone: Vec<_> = table_plan.iter().flat_map(TagPlan::touched).filter(is_restored).collect();
            if redone.is_empty() {
                notes.extend(self.barred.iter().map(|(key, reason)| stays(key, *reason)));
                return plan;
            }
            for key in redone {
                match table_plan.as_ref().and_then(|table_plan| table_plan.default_for(key)) {
                    Some(default) => self.use_default(key, default),
                    None => self.skip_key(key, NotRestored::TableWouldChangeIt),
                }
            }
        }
    }

    /// Handles a tag that the undo would remove, but that `tags_if_missing` would then add again. The undo sets the tag
    /// to the `tags_if_missing` value instead, because both alternatives are worse:
    ///
    /// - Leaving the tag alone would keep the wrong value for good, because `tags_if_missing` never overwrites.
    /// - Removing the tag could lose it, because a later run cannot fill in a value such as `${creator}`.
    fn use_default(&mut self, key: &str, default: &str) {
        if self.current.get(key).is_some_and(|now| now == default) {
            self.values.remove(key);
        } else if let Some(value) = self.values.get_mut(key) {
            *value = Some(default.into());
        }
    }

    fn skip_key(&mut self, key: &str, reason: NotRestored) {
        self.values.remove(key);
        self.barred.insert(key.into(), reason);
    }

    /// The keys that a rename added and that the undo would remove.
    fn moved_to(&self) -> Vec<&'a str> {
        let was_renamed_to = |key: &str| self.lineages[key].0.iter().any(|change| change.renames);
        self.values.iter().filter(|(key, value)| value.is_none() && was_renamed_to(key)).map(|(key, _)| *key).collect()
    }

    /// Keeps the new key of a rename if the old key cannot be restored, because the new key may hold the only copy of
    /// the value.
    fn keep_moved_values(&mut self) {
        for key in self.moved_to() {
            let Some(from) = self.lineages[key].0.iter().rev().find_map(|change| change.from.as_deref()) else {
                continue;
            };
            let is_gone = match self.values.get(from) {
                Some(restored) => restored.is_none(),
                None => !self.current.contains_key(from),
            };
            if self.barred.contains_key(from) {
                self.skip_key(key, NotRestored::OldKeyCannotReturn);
            } else if is_gone {
                self.skip_key(key, NotRestored::SourceKeyIsGone);
            }
        }
    }

    /// True if the changes being undone took this tag out of the marker, so that the undo should record it there again.
    fn reclaims(&self, key: &str, value: &str) -> bool {
        let was_given_up = |[first, last]: &[Ownership; 2]| first.claims(key, value) && !last.claims(key, value);
        !self.barred.contains_key(key)
            && !self.ownership.claims(key, value)
            && self.markers.as_ref().is_some_and(was_given_up)
    }

    fn plan(&self) -> TagPlan {
        let restoring = |claimed| TagPlan::restoring(self.current, self.ownership.clone(), &self.values, claimed);
        let is_ours = |(key, value): &(String, String)| self.ownership.claims(key, value) || self.reclaims(key, value);
        let restored_tags = restoring(BTreeSet::new()).after();
        let claimed = restored_tags.into_iter().filter(is_ours).map(|(key, _)| key).collect();
        let mut plan = restoring(claimed);
        for key in self.moved_to() {
            plan.remove_late(key);
        }
        plan
    }
}
