//! What each of the five kinds of source calls the parts of a lifecycle rule.

use super::strict::{API_TAG, TagKeys};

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

impl Notation {
    pub fn names(self) -> &'static KeyNames {
        match self {
            Self::Resource => &RESOURCE,
            Self::Inline => &INLINE,
            Self::Module => &MODULE,
            Self::CloudFormation => &CLOUDFORMATION,
            Self::Api => &API,
        }
    }

    pub fn is_terraform(self) -> bool {
        matches!(self, Self::Resource | Self::Inline | Self::Module)
    }

    /// How several tags are written: as a list of blocks with these keys, or else as a map.
    pub fn tag_list(self) -> Option<TagKeys> {
        if self.is_terraform() { None } else { Some(API_TAG) }
    }
}

/// Keys that mean the same, of which a source may use one.
type Spellings = &'static [&'static str];

pub struct KeyNames {
    pub id: &'static str,
    /// Says Enabled or Disabled.
    pub status: Option<&'static str>,
    /// Says true or false.
    pub enabled: Option<&'static str>,
    /// The keys of the rule itself that select objects.
    pub scope: &'static [&'static str],
    pub prefix: &'static str,
    pub larger_than: &'static str,
    pub smaller_than: &'static str,
    pub filter: &'static str,
    pub and: &'static str,
    pub tag: &'static str,
    pub tag_keys: TagKeys,
    pub tags: &'static str,
    pub transitions: Spellings,
    pub transition_days: &'static str,
    pub transition_date: &'static str,
    pub storage_class: &'static str,
    /// None if the block's three keys stand in the rule itself.
    pub expiration: Option<&'static str>,
    pub expiration_days: &'static str,
    pub expiration_date: &'static str,
    pub delete_markers: &'static str,
    pub noncurrent_transitions: Spellings,
    pub noncurrent_transition_days: Spellings,
    pub noncurrent_expiration: &'static str,
    pub noncurrent_expiration_days: Spellings,
    /// A key of the rule itself that gives those days without a block.
    pub noncurrent_expiration_shorthand: Option<&'static str>,
    pub newer_versions: Option<&'static str>,
    pub abort: &'static str,
    /// None if `abort` is the number itself, and no block.
    pub abort_days: Option<&'static str>,
}

impl KeyNames {
    pub fn expiration_keys(&self) -> [&'static str; 3] {
        [self.expiration_days, self.expiration_date, self.delete_markers]
    }

    pub fn rule_keys(&self) -> Vec<&'static str> {
        let mut keys = vec![self.id, self.abort];
        keys.extend([self.status, self.enabled].into_iter().flatten());
        keys.extend(self.scope);
        keys.extend(self.transitions);
        match self.expiration {
            Some(block) => keys.push(block),
            None => keys.extend(self.expiration_keys()),
        }
        keys.extend(self.noncurrent_transitions);
        keys.push(self.noncurrent_expiration);
        if let Some(shorthand) = self.noncurrent_expiration_shorthand {
            keys.push(shorthand);
        }
        keys
    }

    /// The keys of a filter, which has `others` beside a prefix and sizes.
    pub fn filter_keys(&self, others: &[&'static str]) -> Vec<&'static str> {
        [&[self.prefix, self.larger_than, self.smaller_than], others].concat()
    }
}

const RESOURCE: KeyNames = KeyNames {
    id: "id",
    status: Some("status"),
    enabled: None,
    scope: &["prefix", "filter"],
    prefix: "prefix",
    larger_than: "object_size_greater_than",
    smaller_than: "object_size_less_than",
    filter: "filter",
    and: "and",
    tag: "tag",
    tag_keys: TagKeys { key: "key", value: "value" },
    tags: "tags",
    transitions: &["transition"],
    transition_days: "days",
    transition_date: "date",
    storage_class: "storage_class",
    expiration: Some("expiration"),
    expiration_days: "days",
    expiration_date: "date",
    delete_markers: "expired_object_delete_marker",
    noncurrent_transitions: &["noncurrent_version_transition"],
    noncurrent_transition_days: &["noncurrent_days"],
    noncurrent_expiration: "noncurrent_version_expiration",
    noncurrent_expiration_days: &["noncurrent_days"],
    noncurrent_expiration_shorthand: None,
    newer_versions: Some("newer_noncurrent_versions"),
    abort: "abort_incomplete_multipart_upload",
    abort_days: Some("days_after_initiation"),
};

const MODULE: KeyNames = KeyNames {
    enabled: Some("enabled"),
    scope: &["prefix", "tags", "filter"],
    noncurrent_transition_days: &["days", "noncurrent_days"],
    noncurrent_expiration_days: &["days", "noncurrent_days"],
    abort: "abort_incomplete_multipart_upload_days",
    abort_days: None,
    ..RESOURCE
};

const INLINE: KeyNames = KeyNames {
    status: None,
    scope: &["prefix", "tags"],
    noncurrent_transition_days: &["days"],
    noncurrent_expiration_days: &["days"],
    newer_versions: None,
    ..MODULE
};

const API: KeyNames = KeyNames {
    id: "ID",
    status: Some("Status"),
    enabled: None,
    scope: &["Prefix", "Filter"],
    prefix: "Prefix",
    larger_than: "ObjectSizeGreaterThan",
    smaller_than: "ObjectSizeLessThan",
    filter: "Filter",
    and: "And",
    tag: "Tag",
    tag_keys: API_TAG,
    tags: "Tags",
    transitions: &["Transitions", "Transition"],
    transition_days: "Days",
    transition_date: "Date",
    storage_class: "StorageClass",
    expiration: Some("Expiration"),
    expiration_days: "Days",
    expiration_date: "Date",
    delete_markers: "ExpiredObjectDeleteMarker",
    noncurrent_transitions: &["NoncurrentVersionTransitions", "NoncurrentVersionTransition"],
    noncurrent_transition_days: &["NoncurrentDays"],
    noncurrent_expiration: "NoncurrentVersionExpiration",
    noncurrent_expiration_days: &["NoncurrentDays"],
    noncurrent_expiration_shorthand: None,
    newer_versions: Some("NewerNoncurrentVersions"),
    abort: "AbortIncompleteMultipartUpload",
    abort_days: Some("DaysAfterInitiation"),
};

const CLOUDFORMATION: KeyNames = KeyNames {
    id: "Id",
    scope: &["Prefix", "TagFilters", "ObjectSizeGreaterThan", "ObjectSizeLessThan"],
    tags: "TagFilters",
    transition_days: "TransitionInDays",
    transition_date: "TransitionDate",
    expiration: None,
    expiration_days: "ExpirationInDays",
    expiration_date: "ExpirationDate",
    noncurrent_transition_days: &["TransitionInDays"],
    noncurrent_expiration_shorthand: Some("NoncurrentVersionExpirationInDays"),
    ..API
};
