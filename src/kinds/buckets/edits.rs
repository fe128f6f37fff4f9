//! The changes to one bucket's lifecycle, and the parts of them that can go ahead alone.

use std::collections::BTreeMap;

use super::lifecycle::{Configuration, LifecycleRule, RuleStatus};
use crate::model::report::{Change, Subject};

/// To one of tagwright's rules. None is "absent".
#[derive(Clone, Debug)]
pub struct Edit {
    pub id: String,
    pub before: Option<LifecycleRule>,
    pub after: Option<LifecycleRule>,
    /// The table's rule behind it.
    pub rule: Option<String>,
}

impl Edit {
    fn is_idle(&self) -> bool {
        self.after.as_ref().map(LifecycleRule::canonical) == self.before.as_ref().map(LifecycleRule::canonical)
    }

    pub fn starts_deleting(&self) -> bool {
        self.after.as_ref().is_some_and(|after| after.deletes_more_than(self.before.as_ref()))
    }

    /// The bucket keeps the form that it has. Correcting a wrong prefix must stop the wrong deletion even
    /// while the right one waits, so that form is disabled if it deletes anything that the new one would not.
    pub fn held_back(self) -> Self {
        let Some(wanted) = &self.after else { return self };
        let after = self.before.clone().map(|kept| match kept.deletes_more_than(Some(wanted)) {
            true => LifecycleRule { status: RuleStatus::Disabled, ..kept },
            false => kept,
        });
        Self { after, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Edits {
    existing: Configuration,
    list: Vec<Edit>,
}

impl Edits {
    pub fn new(existing: &Configuration, mut list: Vec<Edit>) -> Self {
        list.retain(|edit| !edit.is_idle());
        Self { existing: if list.is_empty() { Configuration::default() } else { existing.clone() }, list }
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn start_deleting(&self) -> bool {
        self.list.iter().any(Edit::starts_deleting)
    }

    pub fn holding_back(&self, waits: impl Fn(&Edit) -> bool) -> Self {
        let edits = self.list.iter().cloned().map(|edit| if waits(&edit) { edit.held_back() } else { edit });
        Self::new(&self.existing, edits.collect())
    }

    /// Only the removing and disabling of rules that delete, for when S3 refuses the whole.
    pub fn only_stops(&self) -> Self {
        let deleting = self.list.iter().filter(|edit| edit.before.as_ref().is_some_and(LifecycleRule::deletes));
        Self::new(&self.existing, deleting.cloned().map(Edit::held_back).collect())
    }

    pub fn changes(&self) -> Vec<Change> {
        let changes = self.list.iter().map(|edit| Change {
            deletes_data: edit.starts_deleting(),
            ..Change::new(Subject::Lifecycle, &edit.id, edit.before.as_ref(), edit.after.as_ref(), edit.rule.as_deref())
        });
        changes.collect()
    }

    /// All that S3 is to have afterwards.
    pub fn document(&self) -> Configuration {
        let edited: BTreeMap<_, _> = self.list.iter().map(|edit| (edit.id.as_str(), &edit.after)).collect();
        let kept = self.existing.rules.iter().filter(|rule| !edited.contains_key(rule.id()));
        let rules = kept.chain(edited.values().copied().flatten()).cloned().map(LifecycleRule::with_filter);
        Configuration { rules: rules.collect(), minimum_size: self.existing.minimum_size.clone() }
    }
}
