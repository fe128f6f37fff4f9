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
}

/// A resource's id, and its whole description if the listing gives that.
pub type Listed = (String, Option<Description>);

#[async_trait(?Send)]
pub trait Reads {
    /// One page of the account's own resources, or of the children of one parent. What the listing shows to be
    /// unmanageable may be left out.
    async fn list_resources(
        &self,
        kind: &'static Type,
        parent: Option<&str>,
        cursor: Option<String>,
    ) -> CallResult<Page<Listed>>;
    /// For up to `kind.batch` ids. One that does not exist is left out.
    async fn describe_resources(&self, kind: &'static Type, ids: &[&str]) -> CallResult<Vec<(String, Description)>>;
}

#[async_trait(?Send)]
pub trait Writes {
    async fn retag_resource(&self, kind: &'static Type, id: &str, write: &TagWrite) -> CallResult<()>;
}
