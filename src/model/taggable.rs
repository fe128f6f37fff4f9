//! Describes a type of resource that can be tagged.

use super::tags::{MAX_KEY, MAX_VALUE};
use super::{Arn, Characters, MAX_TAGS, Place};

/// A taggable type's name, the format of its ARNs, and its limits on tags.
#[derive(Clone, Copy, Debug)]
pub struct Taggable {
    /// The name that a rule's `types` uses, such as `ec2:volume`.
    pub name: &'static str,
    /// The service in the type's ARNs, such as `ec2`.
    pub service: &'static str,
    /// The text before the id in the last part of an ARN, such as `volume/`.
    pub lead: &'static str,
    /// True if resources of this type belong to no region, as with hosted zones.
    pub is_global: bool,
    pub arn_has_region: bool,
    pub arn_has_account: bool,
    /// The first edition of the catalogue that has this type.
    pub edition: u8,
    /// True if the type's listing returns secrets. No glob selects such a type.
    pub by_name_only: bool,
    pub limits: &'static TagLimits,
    /// True if Data Lifecycle Manager or AWS Backup can select resources of this type by their tags.
    pub can_be_backed_up: bool,
    /// The Recycle Bin's name for this type, such as `EBS_SNAPSHOT`. None if the Recycle Bin does not support the type.
    pub recycle_bin_type: Option<&'static str>,
    /// True if the function may tag this type only when the stack is deployed with `TagApis=true`. That is opt-in
    /// because the IAM permission to tag an API Gateway API also allows editing the API.
    pub needs_tag_apis: bool,
}

/// The type whose tags another type can inherit, such as `ec2:instance` for a volume.
#[derive(Clone, Copy, Debug)]
pub struct ParentType {
    pub name: &'static str,
    /// The first edition of the catalogue in which rules can read this parent.
    pub since_edition: u8,
}

impl ParentType {
    pub fn in_edition(self, edition: u8) -> Option<&'static str> {
        (self.since_edition <= edition).then_some(self.name)
    }
}

/// The limits that AWS puts on the tags of one type.
#[derive(Clone, Copy, Debug)]
pub struct TagLimits {
    /// The most tags that one resource can have.
    pub on_a_resource: usize,
    /// The most tags that one call can set or remove.
    pub in_a_call: usize,
    pub characters: Characters,
    /// True if a tag's value may be empty.
    pub empty_values: bool,
    pub longest_key: usize,
    pub longest_value: usize,
    /// The characters that most services allow in a key but this one refuses. `0` stands for every digit, and `é` for
    /// every character outside ASCII.
    pub refused_in_keys: &'static str,
    pub refused_in_values: &'static str,
    /// True if the service treats `Env` and `env` as the same key.
    pub keys_ignore_case: bool,
}

impl TagLimits {
    pub const USUAL: Self = Self {
        on_a_resource: MAX_TAGS,
        in_a_call: MAX_TAGS,
        characters: Characters::Common,
        empty_values: true,
        longest_key: MAX_KEY,
        longest_value: MAX_VALUE,
        refused_in_keys: "",
        refused_in_values: "",
        keys_ignore_case: false,
    };

    /// Says why this service would refuse a tag that most services accept. A message puts "this service" before the
    /// returned text.
    pub fn refusal(&self, key: &str, value: &str) -> Option<String> {
        if value.is_empty() && !self.empty_values {
            return Some("takes no empty value".into());
        }
        let parts = [
            ("key", key, self.refused_in_keys, self.longest_key, MAX_KEY),
            ("value", value, self.refused_in_values, self.longest_value, MAX_VALUE),
        ];
        for (part, text, refused, longest, usual) in parts {
            let class = |c: char| match c {
                '0'..='9' => '0',
                _ if c.is_ascii() => c,
                _ => 'é',
            };
            if let Some(c) = text.chars().find(|c| refused.contains(class(*c))) {
                return Some(format!("does not allow `{c}` in a {part}"));
            }
            if longest < usual && text.chars().count() > longest {
                return Some(format!("allows at most {longest} characters in a {part}"));
            }
        }
        None
    }
}

impl Taggable {
    pub const fn new(name: &'static str, service: &'static str, lead: &'static str) -> Self {
        Self {
            name,
            service,
            lead,
            is_global: false,
            arn_has_region: true,
            arn_has_account: true,
            edition: 1,
            by_name_only: false,
            limits: &TagLimits::USUAL,
            can_be_backed_up: false,
            recycle_bin_type: None,
            needs_tag_apis: false,
        }
    }

    /// True if changing a resource's tags could stop its backups, or stop the Recycle Bin from keeping the resource
    /// after it is deleted.
    pub fn is_protected_by_tags(&self) -> bool {
        self.can_be_backed_up || self.recycle_bin_type.is_some()
    }

    pub fn arn(&self, place: &Place, id: &str) -> String {
        let region = if self.arn_has_region { place.region.as_str() } else { "" };
        let account = if self.arn_has_account { place.account_id.as_str() } else { "" };
        format!("arn:{}:{}:{region}:{account}:{}{id}", place.partition(), self.service, self.lead)
    }

    /// The id in the ARN, or None if the ARN is of another type. The id's format is not checked.
    pub fn id_in<'a>(&self, arn: Arn<'a>) -> Option<&'a str> {
        arn.resource.strip_prefix(self.lead).filter(|id| arn.service == self.service && !id.is_empty())
    }
}
