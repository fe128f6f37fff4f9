//! A type of resource that takes tags: its name, its ARNs and its limits.

use super::{Arn, Characters, MAX_TAGS, Place};

#[derive(Clone, Copy, Debug)]
pub struct Taggable {
    /// As `types` names it, such as `ec2:volume`.
    pub name: &'static str,
    /// The service in its ARNs, and what stands before the id in their last part, such as `volume/`.
    pub service: &'static str,
    pub lead: &'static str,
    pub is_global: bool,
    pub arn_has_region: bool,
    pub arn_has_account: bool,
    pub limits: TagLimits,
    /// Data Lifecycle Manager or AWS Backup can choose it by its tags.
    pub can_be_backed_up: bool,
    /// The Recycle Bin's name for this type, if its rules can keep deleted resources of the type.
    pub recycle_bin_type: Option<&'static str>,
    /// The permission to tag one also allows editing it, so a stack's role has it only with `TagApis=true`.
    pub needs_tag_apis: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct TagLimits {
    pub on_a_resource: usize,
    pub in_a_call: usize,
    pub characters: Characters,
    pub empty_values: bool,
}

impl TagLimits {
    pub const USUAL: Self =
        Self { on_a_resource: MAX_TAGS, in_a_call: MAX_TAGS, characters: Characters::Common, empty_values: true };
}

impl Taggable {
    pub const fn new(name: &'static str, service: &'static str, lead: &'static str) -> Self {
        let limits = TagLimits::USUAL;
        Self {
            name,
            service,
            lead,
            is_global: false,
            arn_has_region: true,
            arn_has_account: true,
            limits,
            can_be_backed_up: false,
            recycle_bin_type: None,
            needs_tag_apis: false,
        }
    }

    /// Whether a change to its tags can take a resource out of a backup or out of the Recycle Bin.
    pub fn is_protected_by_tags(&self) -> bool {
        self.can_be_backed_up || self.recycle_bin_type.is_some()
    }

    pub fn arn(&self, place: &Place, id: &str) -> String {
        let region = if self.arn_has_region { place.region.as_str() } else { "" };
        let account = if self.arn_has_account { place.account_id.as_str() } else { "" };
        format!("arn:{}:{}:{region}:{account}:{}{id}", place.partition(), self.service, self.lead)
    }

    /// What follows the type, if the ARN is of this type. It may still be no id that AWS would give.
    pub fn id_in<'a>(&self, arn: Arn<'a>) -> Option<&'a str> {
        arn.resource.strip_prefix(self.lead).filter(|id| arn.service == self.service && !id.is_empty())
    }
}
