//! Changes to one bucket's lifecycle rules. If some changes are held or must wait, the methods here select the ones
//! that are still safe to write.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Configuration, LIFECYCLE_RULE, LifecycleRule};
use crate::model::Change;

/// A change to one of tagwright's lifecycle rules. `before` is None for a new rule, and `after` is None for a removal.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub id: String,
    pub before: Option<Rc<LifecycleRule>>,
    pub after: Option<Rc<LifecycleRule>>,
    /// The name of the table rule that asks for this change.
    pub rule: Option<Rc<str>>,
}

impl Edit {
    pub fn disabling(rule: &LifecycleRule) -> Self {
        Self {
            id: rule.id().into(),
            before: Some(rule.clone().into()),
            after: Some(rule.disabled().into()),
            rule: None,
        }
    }

    /// True if this edit makes the rule delete later or delete fewer objects. False if the edit stops all deletion,
    /// starts any new deletion, or changes a transition.
    fn only_deletes_less(&self) -> bool {
        let Some((before, after)) = self.before.as_deref().zip(self.after.as_deref()) else { return false };
        let before = before.canonical();
        let after = after.canonical();
        after.deletes()
            && !self.starts_deleting()
            && before.deletes_more_than(Some(&after))
            && before.transitions == after.transitions
            && before.noncurrent_version_transitions == after.noncurrent_version_transitions
    }

    fn changes_nothing(&self) -> bool {
        self.after.as_deref().map(LifecycleRule::canonical) == self.before.as_deref().map(LifecycleRule::canonical)
    }

    pub fn starts_deleting(&self) -> bool {
        self.after.as_ref().is_some_and(|after| after.deletes_more_than(self.before.as_deref()))
    }

    /// Returns a safe substitute for a held edit. The bucket keeps the old rule. If the old rule deletes anything that
    /// the new rule would keep, the old rule is also disabled. An edit that removes a rule is returned unchanged.
    ///
    /// For example, a user corrects the prefix `logs/` to `tmp/`. Deleting from `tmp/` is held, but S3 stops deleting
    /// from `logs/` at once.
    pub fn held_back(self) -> Self {
        let Some(wanted) = &self.after else { return self };
        let after = self
            .before
            .clone()
            .map(|kept| if kept.deletes_more_than(Some(wanted)) { kept.disabled().into() } else { kept });
        Self { after, ..self }
    }
}

pub struct Edits {
    existing: Rc<Configuration>,
    pub list: Vec<Edit>,
}

impl Edits {
    pub fn new(existing: &Rc<Configuration>, list: impl IntoIterator<Item = Edit>) -> Self {
        Self { existing: existing.clone(), list: list.into_iter().filter(|edit| !edit.changes_nothing()).collect() }
    }

    pub fn holding_back(&self, waits: impl Fn(&Edit) -> bool) -> Self {
        Self::new(
            &self.existing,
            self.list.iter().cloned().map(|edit| if waits(&edit) { edit.held_back() } else { edit }),
        )
    }

    /// Returns only the changes that stop a rule from deleting objects:
    /// - An edit that removes a deleting rule is kept.
    /// - An edit that would spare some objects, such as a longer expiry, disables the old rule instead.
    pub fn only_stops(&self) -> Self {
        let deleting = self.list.iter().filter(|edit| edit.before.as_deref().is_some_and(LifecycleRule::deletes));
        Self::new(&self.existing, deleting.cloned().map(Edit::held_back))
    }

    /// Like `only_stops`, but also keeps the edits that pass `only_deletes_less`. For example, raising an expiry from 7
    /// to 30 days updates the rule instead of disabling it.
    pub fn only_deleting_less(&self) -> Self {
        let deleting = self.list.iter().filter(|edit| edit.before.as_deref().is_some_and(LifecycleRule::deletes));
        Self::new(
            &self.existing,
            deleting.cloned().map(|edit| if edit.only_deletes_less() { edit } else { edit.held_back() }),
        )
    }

    pub fn changes(&self) -> Vec<Change> {
        let changes = self.list.iter().map(|edit| Change {
            deletes_data: edit.starts_deleting(),
            ..Change::of(LIFECYCLE_RULE, &edit.id, [edit.before.clone(), edit.after.clone()], edit.rule.as_ref())
        });
        changes.collect()
    }

    /// Returns all the rules that the bucket will have after these edits, including other people's.
    pub fn rules(&self) -> Vec<&LifecycleRule> {
        let edited: BTreeMap<_, _> = self.list.iter().map(|edit| (edit.id.as_str(), edit.after.as_deref())).collect();
        let kept = self.existing.rules.iter().filter(|rule| !edited.contains_key(rule.id()));
        kept.chain(edited.values().copied().flatten()).collect()
    }

    pub fn document(&self) -> Configuration {
        let rules = self.rules().into_iter().cloned().map(LifecycleRule::with_filter).collect();
        Configuration { rules, minimum_size: self.existing.minimum_size.clone() }
    }
}
