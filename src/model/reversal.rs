//! The changes to one resource that are to be put back.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::{Creation, JournalChange, NotRestored, Note, WriteResult};

#[derive(Default)]
pub struct Reversal {
    /// Oldest first.
    pub changes: Vec<JournalChange>,
    /// False if the stored table would not even read the resource.
    pub is_managed: bool,
    pub creation: Option<Creation>,
    /// The IDs of lifecycle rules to disable, whatever the journal says of them.
    pub rules_to_disable: Vec<String>,
}

/// The changes to one key, oldest first.
pub struct Lineage<'a>(pub Vec<&'a JournalChange>);

pub enum Return<T> {
    /// None is "absent".
    To(Option<T>),
    /// It is back already, or the change was never made.
    Needless,
    /// It stays, for this reason.
    Barred(NotRestored),
}

impl Reversal {
    pub fn lineages(&self, subject: &str) -> BTreeMap<&str, Lineage<'_>> {
        let mut all = BTreeMap::new();
        for change in self.changes.iter().filter(|change| change.subject == subject) {
            all.entry(change.key.as_str()).or_insert(Lineage(Vec::new())).0.push(change);
        }
        all
    }
}

impl Lineage<'_> {
    /// Walks back from what is there now, as long as each change left what the next one found. So a value that
    /// someone else set in between is the one that returns.
    pub fn back_from<T: DeserializeOwned>(&self, now: Option<&T>, same: impl Fn(&T, &T) -> bool) -> Return<T> {
        let is = |one: Option<&T>, other: Option<&T>| match (one, other) {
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
        // Two functions that read the resource at the same moment both make the write, and both record it.
        steps.dedup_by(|(before, after, _), (first_before, first_after, _)| {
            is(before.as_ref(), first_before.as_ref()) && is(after.as_ref(), first_after.as_ref())
        });
        let was_once_so = steps.iter().any(|(before, ..)| is(before.as_ref(), now));
        let mut reached: Option<Option<T>> = None;
        for (before, after, result) in steps.into_iter().rev() {
            if is(after.as_ref(), reached.as_ref().map_or(now, Option::as_ref)) {
                reached = Some(before);
            } else if result == WriteResult::Made {
                break;
            }
        }
        match reached {
            Some(target) if !is(target.as_ref(), now) => Return::To(target),
            _ if was_once_so => Return::Needless,
            _ => Return::Barred(NotRestored::ChangedSince),
        }
    }
}

pub fn stays(what: &str, why: NotRestored) -> Note {
    Note::NotRestored { what: what.into(), why }
}
