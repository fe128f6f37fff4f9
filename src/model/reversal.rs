//! The changes to one resource that are to be put back.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::{Fate, JournalChange, Note};

#[derive(Default)]
pub struct Reversal {
    /// Oldest first.
    pub changes: Vec<JournalChange>,
    /// False if the stored table would not even read the resource.
    pub is_managed: bool,
}

/// The changes to one key, oldest first.
pub struct Lineage<'a>(pub Vec<&'a JournalChange>);

pub enum Return<T> {
    /// None is "absent".
    To(Option<T>),
    /// It is back already, or the change was never made.
    Needless,
    /// It stays, for this reason.
    Barred(&'static str),
}

pub const WOULD_BE_REDONE: &str = "the stored table would change it again";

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
        let Some(steps) = self.0.iter().map(read).collect::<Option<Vec<(Option<T>, Option<T>, Fate)>>>() else {
            return Return::Barred("the journal holds it in a form that this version does not know");
        };
        let was_once_so = steps.iter().any(|(before, ..)| is(before.as_ref(), now));
        let mut reached: Option<Option<T>> = None;
        for (before, after, result) in steps.into_iter().rev() {
            if is(after.as_ref(), reached.as_ref().map_or(now, Option::as_ref)) {
                reached = Some(before);
            } else if result == Fate::Made {
                break;
            }
        }
        match reached {
            Some(target) if !is(target.as_ref(), now) => Return::To(target),
            _ if was_once_so => Return::Needless,
            _ => Return::Barred("it has been changed since"),
        }
    }
}

pub fn stays(what: &str, reason: &str) -> Note {
    Note::Info(format!("{what} stays as it is, because {reason}"))
}
