//! Finds out whether a change of tags would take a resource out of something that protects it.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::calls::CallResult;
use crate::model::Tags;

/// Something that protects the resources which have the right tags: a snapshot policy, a selection of AWS Backup or
/// a rule of the Recycle Bin.
pub struct Selection {
    /// For people, such as "the snapshot policy daily".
    pub name: String,
    pub harm: Harm,
    /// None if it can choose any type.
    pub only_type: Option<&'static str>,
    pub protects: Protects,
    /// What replaces it once the table's pending update to it has been made. None if there is no such update.
    pub after_update: Option<Vec<Selection>>,
}

/// Takes a resource's ARN and tags.
pub type Protects = Box<dyn Fn(&str, &Tags) -> bool>;

/// What happens when a resource is no longer protected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    BackupsStop,
    /// The whole policy goes into ERROR, so every resource's backups stop.
    AllBackupsStop,
    NoLongerRecoverable,
}

/// The selections that can choose one type of resource in one place, or why they could not be read.
pub type Backups = CallResult<Vec<Rc<Selection>>>;

/// What a plan `wants` when it needs them.
pub const BACKUPS: &str = "backups";

/// One resource's tags before and after a change.
pub struct Retagging<'a> {
    pub type_name: &'a str,
    pub arn: &'a str,
    pub before: &'a Tags,
    pub after: &'a Tags,
}

impl Selection {
    pub fn new(
        name: String,
        only_type: Option<&'static str>,
        protects: impl Fn(&str, &Tags) -> bool + 'static,
    ) -> Self {
        Self { name, harm: Harm::BackupsStop, only_type, protects: Box::new(protects), after_update: None }
    }

    pub fn covers(&self, change: &Retagging, tags: &Tags) -> bool {
        self.only_type.is_none_or(|name| name == change.type_name) && (self.protects)(change.arn, tags)
    }

    pub fn loses(&self, change: &Retagging) -> bool {
        self.covers(change, change.before) && !self.covers(change, change.after)
    }

    /// The keys whose change causes the loss, as few as can be told. Empty if the resource is not lost.
    pub fn keys_to_blame(&self, change: &Retagging) -> BTreeSet<String> {
        if !self.loses(change) {
            return BTreeSet::new();
        }
        let Retagging { before, after, .. } = change;
        let mut changed: BTreeSet<String> = before.keys().chain(after.keys()).cloned().collect();
        changed.retain(|key| before.get(key) != after.get(key));

        let saves_it_alone = |key: &&String| self.covers(change, &with_value(after, key, before));
        let loses_it_alone = |key: &&String| !self.covers(change, &with_value(before, key, after));
        let mut blamed: BTreeSet<String> = changed.iter().filter(saves_it_alone).cloned().collect();
        if blamed.is_empty() {
            blamed = changed.iter().filter(loses_it_alone).cloned().collect();
        }
        if blamed.is_empty() { changed } else { blamed }
    }
}

/// `tags`, with `key` as it is in `source`.
fn with_value(tags: &Tags, key: &str, source: &Tags) -> Tags {
    let mut mixed = tags.clone();
    match source.get(key) {
        Some(value) => mixed.insert(key.into(), value.clone()),
        None => mixed.remove(key),
    };
    mixed
}
