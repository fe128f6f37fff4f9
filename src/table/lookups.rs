//! The AWS reads that belong to no single kind: the Tagging API, AWS Backup and the Recycle Bin.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::calls::{CallResult, Deadline};
use crate::model::Tags;

/// The most ARNs that the Tagging API accepts in one call.
pub const INDEX_BATCH: usize = 100;

#[async_trait(?Send)]
pub trait Lookups {
    /// Reads tags from the Tagging API, keyed by ARN. The tags may be stale, and unknown ARNs are left out.
    async fn indexed_tags(&self, arns: &[String]) -> CallResult<HashMap<String, Tags>>;
    /// Reads the resource selections of every AWS Backup plan. The implementation does its own retries.
    async fn backup_selections(&self, deadline: Deadline) -> CallResult<Vec<BackupSelection>>;
    /// Reads the Recycle Bin's rules for a type such as `EBS_SNAPSHOT`. The implementation does its own retries.
    async fn recycle_bin_rules(&self, resource_type: &str, deadline: Deadline) -> CallResult<Vec<RecycleBinRule>>;
    /// Checks that the account has enabled this region. It makes a call that needs no permissions, and that AWS refuses
    /// in a disabled region.
    async fn check_region(&self) -> CallResult<()>;
}

/// An AWS Backup selection, in the AWS CLI's JSON format. Unknown fields are ignored, because AWS may add more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct BackupSelection {
    pub selection_name: String,
    pub resources: Option<Vec<String>>,
    pub not_resources: Option<Vec<String>>,
    pub list_of_tags: Option<Vec<TagCondition>>,
    pub conditions: Option<TagConditions>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TagConditions {
    pub string_equals: Option<Vec<TagCondition>>,
    pub string_not_equals: Option<Vec<TagCondition>>,
    pub string_like: Option<Vec<TagCondition>>,
    pub string_not_like: Option<Vec<TagCondition>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TagCondition {
    pub condition_key: String,
    pub condition_value: String,
}

/// A Recycle Bin rule, in the AWS CLI's JSON format. A rule without `resource_tags` keeps every resource of its type
/// that it does not exclude.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RecycleBinRule {
    pub identifier: String,
    pub resource_type: String,
    pub resource_tags: Option<Vec<RecycleBinTag>>,
    pub exclude_resource_tags: Option<Vec<RecycleBinTag>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RecycleBinTag {
    pub resource_tag_key: String,
    pub resource_tag_value: Option<String>,
}
