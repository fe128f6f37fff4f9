//! Decides which volumes and instances a DLM policy backs up. Both the backup guard and the audit use this.

use super::{AMIS, Details};
use crate::model::{Tag, Tags};

fn has(tags: &Tags, tag: &Tag) -> bool {
    tags.get(&tag.key) == Some(&tag.value)
}

#[derive(Clone, Copy)]
pub struct Volume<'a> {
    pub tags: &'a Tags,
    /// The tags of the instance that the volume is attached to. None if the volume is not attached.
    pub instance_tags: Option<&'a Tags>,
    /// Whether this is its instance's boot volume. None if that is unknown.
    pub is_boot: Option<bool>,
}

impl Details {
    pub fn takes_volume(&self, volume: &Volume) -> bool {
        self.targets_volume(volume) && !self.excludes_volume(volume.tags, volume.is_boot)
    }

    pub fn targets_volume(&self, volume: &Volume) -> bool {
        self.tags_that_decide(volume).is_some_and(|tags| self.targets(tags))
    }

    /// Returns the tags to compare with the policy's targets. A volume policy uses the volume's tags. An instance
    /// policy uses the tags of the volume's instance, so it gets None for an unattached volume.
    pub fn tags_that_decide<'a>(&self, volume: &Volume<'a>) -> Option<&'a Tags> {
        if self.is_for_instances() { volume.instance_tags } else { Some(volume.tags) }
    }

    /// True if an instance policy skips this volume, through `exclude_boot_volume` or `exclude_data_volume_tags`. If
    /// `is_boot` is None, the volume could be of either sort, so either setting can exclude it.
    pub fn excludes_volume(&self, tags: &Tags, is_boot: Option<bool>) -> bool {
        let as_boot_volume = is_boot != Some(false) && self.excludes_boot_volume();
        let as_data_volume = is_boot != Some(true) && self.excluded_volume_tags().iter().any(|tag| has(tags, tag));
        as_boot_volume || as_data_volume
    }

    pub fn is_default_policy(&self) -> bool {
        self.resource_type.is_some()
    }

    pub fn is_for_instances(&self) -> bool {
        self.resource_types.iter().chain(&self.resource_type).any(|kind| kind == "INSTANCE")
    }

    pub fn makes_images(&self) -> bool {
        self.policy_type() == AMIS
    }

    /// Whether the policy targets a resource with these tags. Pass the instance's tags for an instance policy, and the
    /// volume's tags otherwise.
    pub fn targets(&self, tags: &Tags) -> bool {
        if self.is_default_policy() {
            !self.exclusions.iter().flat_map(|all| &all.exclude_tags).any(|tag| has(tags, tag))
        } else {
            self.target_tags.iter().any(|tag| has(tags, tag))
        }
    }

    pub fn excludes_boot_volume(&self) -> bool {
        self.parameters.as_ref().is_some_and(|parameters| parameters.exclude_boot_volume == Some(true))
    }

    pub fn excluded_volume_tags(&self) -> &[Tag] {
        self.parameters.as_ref().map_or(&[], |parameters| &parameters.exclude_data_volume_tags)
    }

    /// The keys in `tags_to_add` and `variable_tags` of each schedule that has `copy_tags`. A volume or instance must
    /// not have any of these keys: see `fails_on`.
    pub fn keys_copied_and_added(&self) -> impl Iterator<Item = &str> {
        let copying = self.schedules.iter().filter(|schedule| schedule.copy_tags == Some(true));
        copying.flat_map(|schedule| schedule.tags_to_add.iter().chain(&schedule.variable_tags)).map(|tag| &*tag.key)
    }

    /// True if backing up a volume or instance with these tags would fail, and make DLM set the whole policy's state to
    /// ERROR. That happens when a schedule copies the resource's tags to the snapshot (`copy_tags`) and also adds a tag
    /// with one of the same keys.
    pub fn fails_on(&self, tags: &Tags) -> bool {
        self.keys_copied_and_added().any(|key| tags.contains_key(key))
    }
}
