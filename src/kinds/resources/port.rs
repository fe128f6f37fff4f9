//! What tagwright asks of the services in the catalogue.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::catalogue::Type;
use crate::calls::{CallResult, Page};
use crate::model::Tags;
use crate::rules::TagWrite;

/// What its own service says of a resource. The offline file holds it in this form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Description {
    pub tags: Tags,
    /// None for one that is in use, or on its way there.
    pub state: Option<Unmanageable>,
    /// None if it has no parent, or several.
    pub parent: Option<String>,
    /// When a volume was created, a snapshot started, or a network interface attached.
    pub since: Option<DateTime<Utc>>,
    pub instance_type: Option<String>,
    pub volume_type: Option<String>,
    pub vpc_id: Option<String>,
    /// True for an instance that shows its tags in its metadata, which limits their keys.
    pub tags_in_metadata: Option<bool>,
    /// The device that a volume is attached as, or an instance's root device.
    pub device: Option<String>,
    /// True for a snapshot that has not been completed.
    pub unfinished: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unmanageable {
    /// Terminated, deleted, or being deleted.
    Ended,
    OtherAccount,
    RunByService,
    /// A secret that AWS copies from its primary in another region.
    Replica,
    /// An ElastiCache cluster that belongs to a replication group.
    InReplicationGroup,
    /// An ECS service whose ARN does not name its cluster.
    OldArn,
}

impl Unmanageable {
    /// Why such a resource is skipped, as a report says it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Ended => "it is terminated or deleted",
            Self::OtherAccount => "it belongs to another account",
            Self::RunByService => "a service of AWS runs it",
            Self::Replica => "it is a replica, and AWS copies its tags from the primary",
            Self::InReplicationGroup => "it belongs to a replication group, and AWS copies its tags from the group",
            Self::OldArn => "its ARN has the old format, and ECS cannot tag such a service",
        }
    }
}

/// A resource's id, and its description if the listing shows its tags or shows that it cannot be managed. In the second
/// case the description has a `state`, and may lack the tags.
pub type Listed = (String, Option<Description>);

#[async_trait(?Send)]
pub trait Reads {
    /// One page of the account's own resources, or of the children of one parent. Those that have ended may be left
    /// out. Any other that cannot be managed is included, so that plans and audits can count it.
    async fn list_resources(
        &self,
        kind: &'static Type,
        parent: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Listed>>;
    /// For up to `kind.batch` ids. One that does not exist is left out.
    async fn describe_resources(&self, kind: &'static Type, ids: &[&str]) -> CallResult<Vec<(String, Description)>>;
    /// When the resource was created. For a type whose row has no call for that, it is None and no call is made.
    async fn created_at(&self, kind: &'static Type, id: &str) -> CallResult<Option<DateTime<Utc>>>;
}

#[async_trait(?Send)]
pub trait Writes {
    async fn retag_resource(&self, kind: &'static Type, id: &str, write: &TagWrite) -> CallResult<()>;
}
