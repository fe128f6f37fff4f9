//! Works out from the journal which values an undo should restore on one resource.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::{Creation, JournalChange, NotRestored, Note, WriteResult};

/// Everything that an undo needs to know about one resource.
#[derive(Default)]
pub struct Reversal {
    /// The changes to undo, oldest first.
    pub changes: Vec<JournalChange>,
    /// True if the table that is in force after the undo covers this resource.
    pub is_managed: bool,
    /// Who created the resource and when, if the journal recorded that.
    pub creation: Option<Creation>,
    /// The IDs of lifecycle rules to disable, even if `changes` does not mention them.
    pub rules_to_disable: Vec<String>,
}

/// The recorded changes to one tag key or setting, oldest first.
pub struct Lineage<'a>(pub Vec<&'a JournalChange>);

/// The decision on how to undo the changes to one tag or setting.
pub enum Return<T> {
    /// Restore this value. None means that the tag or setting must be removed.
    To(Option<T>),
    /// There is nothing to do, because the old value is already back or the change was never made.
    Needless,
    /// Leave the current value, for this reason.
    Barred(NotRestored),
}

impl Reversal {
    /// The changes that have this `subject`, such as all changes to tags, grouped by key.
    pub fn lineages(&self, subject: &str) -> BTreeMap<&str, Lineage<'_>> {
        let mut all = BTreeMap::new();
        for change in self.changes.iter().filter(|change| change.subject == subject) {
            all.entry(change.key.as_str()).or_insert(Lineage(Vec::new())).0.push(change);
        }
        all
    }
}

impl Lineage<'_> {
    /// Finds the value to restore, by walking back through the changes from the current value, `now`. The walk stops
    /// where someone else changed the value.
    ///
    /// For example, if tagwright changed A to B and then B to C, this restores A. If tagwright changed A to B, someone
    /// set X, and tagwright changed X to C, this restores X.
    pub fn back_from<T: DeserializeOwned>(&self, now: Option<&T>, same: impl Fn(&T, &T) -> bool) -> Return<T> {
        let equal = |one: Option<&T>, other: Option<&T>| match (one, other) {
            (Some(one), Some(other)) => same(one, other),
            _ => one.is_none() && other.is_none(),
        };
        let read = |change: &&JournalChange| {
            let [before, after] = [&change.before, &change.after].map(|side| serde_json::from_value(side.clone()).ok());
            Some((before?, after?, change.result))
        };
        let Some(mut steps) = self.0.iter().map(read).collect::<Option<Vec<(Option<T>, Option<T>, WriteResult)>>>()
        else {
            return Return::Barred(NotRestored::UnknownForm);
        };
        // Drop duplicates. Two invocations that read the resource at the same moment make the same change, and both
        // record it.
        steps.dedup_by(|(before, after, _), (first_before, first_after, _)| {
            equal(before.as_ref(), first_before.as_ref()) && equal(after.as_ref(), first_after.as_ref())
        });
        let is_an_earlier_value = steps.iter().any(|(before, ..)| equal(before.as_ref(), now));
        let mut reached: Option<Option<T>> = None;
        for (before, after, result) in steps.into_iter().rev() {
            if equal(after.as_ref(), reached.as_ref().map_or(now, Option::as_ref)) {
                reached = Some(before);
            } else if result == WriteResult::Made {
                break;
            }
        }
        match reached {
            Some(target) if !equal(target.as_ref(), now) => Return::To(target),
            _ if is_an_earlier_value => Return::Needless,
            _ => Return::Barred(NotRestored::ChangedSince),
        }
    }
}

/// The note that says why an undo did not restore the tag or setting that `what` names.
pub fn stays(what: &str, why: NotRestored) -> Note {
    Note::NotRestored { what: what.into(), why }
}
