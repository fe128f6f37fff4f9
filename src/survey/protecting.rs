//! Narrows the draft's renames until none of them would be held or refused.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::{Key, MOST_EXCLUDED, Survey, Surveyed};
use crate::model::tags::{is_reserved, same_letters};
use crate::model::{Place, Tags};
use crate::rules::{Retagging, Selection};
use crate::table::KindId;
use crate::table::tag_policy::TagPolicy;

/// The backups that can select each type in each place.
pub type BackupsByType = HashMap<(Rc<Place>, KindId), Vec<Rc<Selection>>>;

impl Survey {
    /// The places and types in which the draft changes a resource that a backup could select by its tags.
    pub fn types_with_backups_at_risk(&self) -> BTreeSet<(Rc<Place>, KindId)> {
        let is_at_risk = |resource: &&Surveyed| {
            resource.taggable().is_some_and(|taggable| taggable.is_protected_by_tags())
                && !self.changing_keys(&resource.tags).is_empty()
        };
        self.resources.iter().filter(is_at_risk).map(|resource| (resource.place.clone(), resource.kind)).collect()
    }

    /// Keeps the spellings that backups select by. One restriction changes what other resources end up with, so this
    /// repeats until no resource would lose a backup.
    pub fn protect_backups(&mut self, backups: &BackupsByType) {
        let mut is_settled = false;
        while !is_settled {
            is_settled = true;
            for position in 0..self.resources.len() {
                while let Some((blamed, backup)) = self.lost_backup(&self.resources[position], backups) {
                    let index = self.by_spelling[&blamed];
                    self.keys[index].keep_for_backup(&blamed, &self.resources[position].tags, &backup);
                    is_settled = false;
                }
            }
        }
    }

    /// Returns a key whose change would take the resource out of a backup, and that backup's name.
    fn lost_backup(&self, resource: &Surveyed, backups: &BackupsByType) -> Option<(String, String)> {
        let selections = backups.get(&(resource.place.clone(), resource.kind)).filter(|all| !all.is_empty())?;
        let after = self.tags_after(&resource.tags);
        let type_name = resource.kind.type_name()?;
        let change = Retagging { type_name, arn: &resource.arn(), before: &resource.tags, after: &after };
        selections.iter().find_map(|each| Some((each.keys_to_blame(&change).pop_first()?, each.name.clone())))
    }

    /// Leaves alone the keys that have one of these spellings, in any case. `why` gives the reason for a spelling.
    pub fn leave_keys(&mut self, spellings: &[String], why: impl Fn(&str) -> String) {
        for key in self.keys.iter_mut().filter(|key| key.changes_tags()) {
            let own = || key.group.spellings.iter().map(|(spelling, _)| spelling).chain([&key.group.winner]);
            if let Some(listed) = spellings.iter().find(|listed| own().any(|own| same_letters(own, listed))) {
                key.leave_alone(why(listed));
            }
        }
    }

    /// Keeps the old spellings that the bill is split by, unless it is split by the new spelling too.
    pub fn protect_the_bill(&mut self, active: &[String]) {
        for key in self.keys.iter_mut().filter(|key| !active.contains(&key.group.winner)) {
            let olds = Vec::from_iter(key.group.losers().map(|(old, _)| old.clone()));
            for tag in active.iter().filter(|tag| olds.iter().any(|old| same_letters(old.trim(), tag.trim()))) {
                key.keep_spelling(
                    tag,
                    format!("{tag} is an active cost allocation tag, so the draft keeps the old key."),
                );
            }
        }
    }

    /// Excludes the resources on which AWS would refuse a renamed tag. If they are too many, leaves the key alone.
    pub fn protect_tag_policies<'p>(&mut self, policy_of: impl Fn(&Place) -> Option<&'p TagPolicy>) {
        let mut refused = HashMap::<String, Vec<usize>>::new();
        for (position, resource) in self.resources.iter().enumerate() {
            let Some(policy) = policy_of(&resource.place).filter(|policy| !policy.keys.is_empty()) else { continue };
            for (key, value) in self.tags_after(&resource.tags) {
                if resource.tags.get(&key) != Some(&value) && policy.refusal(resource.kind, &key, &value).is_some() {
                    refused.entry(key).or_default().push(position);
                }
            }
        }
        let too_many = refused.values().map(Vec::len).sum::<usize>() > MOST_EXCLUDED;
        for (key, positions) in refused {
            if too_many {
                self.leave_keys(&[key], |_| {
                    "The tag policy would refuse many of its values, so the draft merges nothing.".into()
                });
            } else {
                self.refused_by_policy.extend(positions);
            }
        }
    }

    /// The resources on which the draft does more than change the case of a key, which IAM ignores.
    pub fn getting_new_values(&self) -> impl Iterator<Item = (usize, &Surveyed)> {
        self.changing().filter(|(_, resource)| {
            let had = |key: &str, value: &str| {
                resource.tags.iter().any(|(old, present)| same_letters(old, key) && present == value)
            };
            self.tags_after(&resource.tags).iter().any(|(key, value)| !had(key, value))
        })
    }

    /// The resources that have no room for a renamed key. A rename adds the new key before it removes the old one.
    pub(super) fn too_full(&self) -> impl Iterator<Item = &Surveyed> {
        self.resources.iter().filter(|resource| {
            let limit = resource.taggable().map_or(usize::MAX, |taggable| taggable.limits.on_a_resource);
            let present = resource.tags.keys().filter(|key| !is_reserved(key)).count();
            let added =
                || self.tags_after(&resource.tags).keys().filter(|key| !resource.tags.contains_key(*key)).count();
            2 * present > limit && present + added() > limit
        })
    }
}

impl Key {
    /// Makes the smallest restriction that could save the backup. Each call makes the draft do less, so calling this
    /// repeatedly ends with the key left alone.
    fn keep_for_backup(&mut self, blamed: &str, tags: &Tags, backup: &str) {
        let is_winner = blamed == self.group.winner;
        let backup = format!("{}{}", backup[..1].to_uppercase(), &backup[1..]);
        match tags.get(blamed) {
            Some(value) if !is_winner && !self.keeps(blamed) => {
                self.keep_spelling(
                    blamed,
                    format!("{backup} selects by {blamed}={value}, so the draft keeps the old key."),
                );
            }
            Some(value) if is_winner && self.renamed_values.contains_key(value) => {
                // A rename ignores case and outer spaces, so it cannot spare one spelling but change its near twins.
                let is_twin = |other: &str| same_letters(other.trim(), value.trim());
                self.renamed_values.retain(|old, new| !is_twin(old) && !is_twin(new));
                self.cautions.push(format!("{backup} depends on {blamed}={value}, so the draft keeps that value."));
            }
            _ => self.leave_alone(format!("{backup} depends on {blamed}, so the draft merges nothing.")),
        }
    }
}
