//! Maps the fields of a lifecycle rule or DLM policy to the key names that each of the five source formats uses.

use Notation::{Api, CloudFormation, Inline, Module, Resource};

/// A source format. Lifecycle rules can be in any of the five. A DLM policy has only two: `Resource` if it comes from
/// Terraform, and `Api` if it comes from the AWS CLI or CloudFormation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    /// Terraform's `aws_s3_bucket_lifecycle_configuration` resource.
    Resource,
    /// A `lifecycle_rule` block in Terraform's `aws_s3_bucket` resource.
    Inline,
    /// `lifecycle_rule` in a call to the module terraform-aws-modules/s3-bucket.
    Module,
    CloudFormation,
    Api,
}

/// The two field names of a tag block. For `{Key: team, Value: web}`, they are `["Key", "Value"]`.
pub type TagKeys = [&'static str; 2];

impl Notation {
    pub fn is_terraform(self) -> bool {
        matches!(self, Resource | Inline | Module)
    }

    /// Returns the keys under which this source format stores a field. `part` is the importer's own name for the field,
    /// such as `expiration.days`. The list is empty if the format does not have the field.
    ///
    /// The `match` lists only the exceptions. By default, the key is the text after the dot, or the whole name if there
    /// is no dot. So `expiration.days` is `days` in Terraform, and `Days` in the S3 API.
    pub fn keys(self, part: &str) -> Vec<String> {
        let names: &[&str] = match (self, part) {
            (Api, "id") => &["ID"],
            (Inline, "status" | "newer_noncurrent_versions") | (Resource | CloudFormation | Api, "enabled") => &[],
            // "scope" is not a real field. It stands for all the top-level keys that select a rule's objects.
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

    /// Returns the first key that this format uses for the field `part`, or "" if the format lacks the field.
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

    /// Returns the field names of a tag if this format writes tags as a list of blocks. Returns `None` for Terraform,
    /// which writes tags as a map.
    pub fn tag_list(self) -> Option<TagKeys> {
        if self.is_terraform() { None } else { Some(self.tag_keys()) }
    }
}
