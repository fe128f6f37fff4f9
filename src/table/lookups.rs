//! What an account can say of resources of any kind.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::calls::{CallResult, Deadline};
use crate::model::Tags;

/// The most ARNs that the index takes in one call.
pub const INDEX_BATCH: usize = 100;

#[async_trait(?Send)]
pub trait Lookups {
    /// What the Tagging API's index has for these ARNs. It lags, and leaves out what it does not know.
    async fn indexed_tags(&self, arns: &[String]) -> CallResult<HashMap<String, Tags>>;
    /// Those of every plan of AWS Backup. It repeats its own calls where that is worth it.
    async fn backup_selections(&self, deadline: Deadline) -> CallResult<Vec<BackupSelection>>;
    /// The Recycle Bin's rules for one of its types, such as `EBS_SNAPSHOT`. It too repeats its own calls.
    async fn recycle_bin_rules(&self, resource_type: &str, deadline: Deadline) -> CallResult<Vec<RecycleBinRule>>;
    /// A call that needs no rights. It is refused if the account has not enabled the region.
    async fn check_region(&self) -> CallResult<()>;
}

/// In the AWS CLI's shape. AWS may add fields, so unknown ones are passed over.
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

/// In the AWS CLI's shape. A rule without `resource_tags` keeps every resource of its type that it does not exclude.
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
