//! Works out whether a tag change would take a resource out of a backup policy or a Recycle Bin rule.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::calls::CallResult;
use crate::model::Tags;

/// Something that selects resources by tag and protects them: a DLM snapshot policy, an AWS Backup selection or a
/// Recycle Bin rule.
pub struct Selection {
    /// The name to show in messages, such as "the snapshot policy daily".
    pub name: String,
    pub harm: Harm,
    /// The only resource type that this selection can protect, or `None` if it can protect any type.
    pub only_type: Option<&'static str>,
    pub protects: Protects,
    /// Set if tagwright still has to update this snapshot policy to match the table. It holds the selections that the
    /// policy will have after that update.
    pub after_update: Option<Vec<Selection>>,
}

/// Tests whether the resource with this ARN and these tags is protected.
pub type Protects = Box<dyn Fn(&str, &Tags) -> bool>;

/// What happens when a resource is no longer protected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    BackupsStop,
    /// DLM puts the whole snapshot policy into its ERROR state, so backups stop for all the policy's resources. The
    /// cause is a duplicate tag key. For example, a schedule adds `Team` to each snapshot, and also copies the tags of
    /// a volume that has its own `Team` tag.
    AllBackupsStop,
    NoLongerRecoverable,
}

/// Everything that can protect one resource type in one account and region. An error if the list could not be read.
pub type Backups = CallResult<Vec<Rc<Selection>>>;

/// A plan adds this to `Plan::wants` to ask for the backup selections to be read.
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

    /// Finds which of the changed tag keys take the resource out of this selection. Returns all the changed keys if no
    /// single key can be blamed. Returns an empty set if the resource loses no protection.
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

/// A copy of `tags` in which `key` has its value from `source`, or is removed if `source` lacks it.
fn with_value(tags: &Tags, key: &str, source: &Tags) -> Tags {
    let mut mixed = tags.clone();
    match source.get(key) {
        Some(value) => mixed.insert(key.into(), value.clone()),
        None => mixed.remove(key),
    };
    mixed
}
