//! The calls that tagwright needs for the catalogue's resource types. Both real AWS and the offline account implement
//! them.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::catalogue::Type;
use crate::calls::{CallResult, Page};
use crate::model::Tags;
use crate::rules::TagWrite;

/// A resource as its own service describes it. The offline account file stores resources in this form too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Description {
    pub tags: Tags,
    /// Why the resource cannot be managed. It is `None` for a normal resource, including one that is still being
    /// created.
    pub state: Option<Unmanageable>,
    /// The id of the resource's parent. It is `None` if the resource has no parent, or has several.
    pub parent: Option<String>,
    /// For a database, its permanent id. A new database can reuse the name of a deleted one, but never this id.
    pub unique_id: Option<String>,
    /// For a database snapshot, the `unique_id` of the database that it was taken from.
    pub parents_unique_id: Option<String>,
    /// The time when a volume was created, a snapshot was started, or a network interface was attached.
    pub since: Option<DateTime<Utc>>,
    /// When the resource was created, if the call that gives its tags also shows that.
    pub created: Option<DateTime<Utc>>,
    pub instance_type: Option<String>,
    pub volume_type: Option<String>,
    pub vpc_id: Option<String>,
    /// True for an instance that exposes its tags in instance metadata. EC2 then restricts the characters in tag keys.
    pub tags_in_metadata: Option<bool>,
    /// A device name such as `/dev/xvda`. For a volume, it is where the volume is attached. For an instance, it is the
    /// root device.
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
    /// The resource belongs to another region. For example, a multi-region trail is listed in every region.
    OtherRegion,
    RunByService,
    /// A secret that AWS copies from its primary in another region.
    Replica,
    /// An ElastiCache cluster that belongs to a replication group.
    InReplicationGroup,
    /// An ECS service whose ARN does not name its cluster.
    OldArn,
    /// Its ARN differs from the form in the catalogue, so tagwright cannot be sure to call AWS about the right resource.
    UnknownArn,
}

impl Unmanageable {
    /// The text that the report shows as the reason for skipping the resource.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Ended => "it is terminated or deleted",
            Self::OtherAccount => "it belongs to another account",
            Self::OtherRegion => "it belongs to another region",
            Self::UnknownArn => "its ARN does not have the form that AWS documents for its type",
            Self::RunByService => "an AWS service manages it",
            Self::Replica => "it is a replica, and AWS copies its tags from the primary",
            Self::InReplicationGroup => "it belongs to a replication group, and AWS copies its tags from the group",
            Self::OldArn => "its ARN has the old format, and ECS cannot tag such a service",
        }
    }
}

/// One item of a listing: `(id, description)`. The description is `None` if the resource must still be described with
/// another call. If the listing shows that the resource cannot be managed, the description has `state` set, and its
/// tags may be missing.
pub type Listed = (String, Option<Description>);

#[async_trait(?Send)]
pub trait Reads {
    /// Lists one page of the account's resources of a type, or only the children of `parent`. Deleted resources may be
    /// left out. Other unmanageable resources are included, so that plans and audits can count them.
    async fn list_resources(
        &self,
        kind: &'static Type,
        parent: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Listed>>;
    /// Describes up to `kind.batch()` resources. Ids that do not exist are left out of the result.
    async fn describe_resources(&self, kind: &'static Type, ids: &[&str]) -> CallResult<Vec<(String, Description)>>;
    /// Returns the resource's creation time. Returns `None`, without calling AWS, if the type's catalogue row has no
    /// `creation_time` call.
    async fn created_at(&self, kind: &'static Type, id: &str) -> CallResult<Option<DateTime<Utc>>>;
}

#[async_trait(?Send)]
pub trait Writes {
    async fn retag_resource(&self, kind: &'static Type, id: &str, write: &TagWrite) -> CallResult<()>;
}
