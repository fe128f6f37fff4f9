//! What each of the five kinds of source calls the parts of a lifecycle rule or a policy.

use Notation::{Api, CloudFormation, Inline, Module, Resource};

/// A policy is written in only two of these: `Resource`, and `Api`, which CloudFormation shares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// `aws_s3_bucket_lifecycle_configuration`.
    Resource,
    /// `lifecycle_rule` in `aws_s3_bucket`.
    Inline,
    /// terraform-aws-modules/s3-bucket.
    Module,
    CloudFormation,
    Api,
}

/// The keys for a tag's key and for its value, where a tag is written as a block.
pub type TagKeys = [&'static str; 2];

impl Notation {
    pub fn is_terraform(self) -> bool {
        matches!(self, Resource | Inline | Module)
    }

    /// The keys that this notation has for a part, which may be none. Where no row applies, it is the part's own
    /// name, after any dot.
    pub fn keys(self, part: &str) -> Vec<String> {
        let names: &[&str] = match (self, part) {
            (Api, "id") => &["ID"],
            (Inline, "status" | "newer_noncurrent_versions") | (Resource | CloudFormation | Api, "enabled") => &[],
            // The keys of the rule itself that select objects.
            (Resource | Api, "scope") => &["prefix", "filter"],
            (Inline, "scope") => &["prefix", "tags"],
            (Module, "scope") => &["prefix", "tags", "filter"],
            (CloudFormation, "scope") => {
                &["prefix", "tag_filters", "object_size_greater_than", "object_size_less_than"]
            }
            (CloudFormation, "tags") => &["tag_filters"],
            (CloudFormation | Api, "transition") => &["transitions", part],
            (CloudFormation | Api, "noncurrent_version_transition") => &["noncurrent_version_transitions", part],
            (CloudFormation, "transition.days" | "transition.noncurrent_days") => &["transition_in_days"],
            (CloudFormation, "transition.date") => &["transition_date"],
            (CloudFormation, "expiration") => {
                &["expiration_in_days", "expiration_date", "expired_object_delete_marker"]
            }
            (CloudFormation, "expiration.days") => &["expiration_in_days"],
            (CloudFormation, "expiration.date") => &["expiration_date"],
            (CloudFormation, "noncurrent_version_expiration") => &[part, "noncurrent_version_expiration_in_days"],
            (Inline, "transition.noncurrent_days" | "expiration.noncurrent_days") => &["days"],
            (Module, "transition.noncurrent_days" | "expiration.noncurrent_days") => &["days", "noncurrent_days"],
            (Inline | Module, "abort_incomplete_multipart_upload") => &["abort_incomplete_multipart_upload_days"],
            (_, "resource_type") => &["resource_types"],
            (Api, "schedule") => &["schedules"],
            (Api, "cross_region_copy_rule") => &["cross_region_copy_rules"],
            (Api, "share_rule") => &["share_rules"],
            (Api, "archive_retain_rule") => &["retain_rule"],
            _ => &[part.split_once('.').map_or(part, |(_, name)| name)],
        };
        names.iter().map(|name| self.in_own_case(name)).collect()
    }

    /// For a part that has one key.
    pub fn key(self, part: &str) -> String {
        self.keys(part).into_iter().next().unwrap_or_default()
    }

    pub fn all_keys(self, parts: &[&str]) -> Vec<String> {
        parts.iter().flat_map(|part| self.keys(part)).collect()
    }

    fn in_own_case(self, name: &str) -> String {
        if self.is_terraform() {
            return name.into();
        }
        name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
    }

    pub fn tag_keys(self) -> TagKeys {
        if self.is_terraform() { ["key", "value"] } else { ["Key", "Value"] }
    }

    /// How several tags are written: as a list of blocks with these keys, or else as a map.
    pub fn tag_list(self) -> Option<TagKeys> {
        if self.is_terraform() { None } else { Some(self.tag_keys()) }
    }
}
