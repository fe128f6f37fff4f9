//! S3 buckets: their tags and their lifecycle rules.

pub mod edits;
pub mod lifecycle;
pub mod observe;
pub mod plan;
pub mod read;
pub mod read_lifecycle;
pub mod reconcile;
pub mod warnings;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use lifecycle::Configuration;
pub use reconcile::reconcile;
use serde::{Deserialize, Serialize};

use crate::calls::{CallResult, Page};
use crate::model::tags::Tags;

/// What a bucket holds counts as existing once it is older than this.
pub const FRESH_FOR: TimeDelta = TimeDelta::hours(1);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BucketTarget {
    pub name: String,
    /// Where to look first. Default: the function's own region.
    pub region: Option<String>,
    pub creation: Option<Creation>,
}

impl BucketTarget {
    pub fn named(name: String) -> Self {
        Self { name, region: None, creation: None }
    }
}

/// What only the creation event knows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Creation {
    pub creator: Option<String>,
    pub time: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Bucket<'a> {
    pub name: &'a str,
    pub region: &'a str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Versioning {
    Enabled,
    Suspended,
    #[default]
    Never,
}

/// What one page of a bucket's versions and delete markers shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    /// Nothing, or nothing older than an hour.
    Fresh,
    /// The page is fresh, and there is more than a page.
    FreshFirstPage,
    #[default]
    Old,
    /// The listing is denied.
    Unlistable,
}

#[async_trait(?Send)]
pub trait Buckets {
    /// The account's buckets in its own region.
    async fn list_buckets(&self, cursor: Option<String>) -> CallResult<Page<String>>;
    /// The account's buckets in any region whose names start so, each with its region.
    async fn buckets_like(&self, name: &str, cursor: Option<String>) -> CallResult<Page<(String, String)>>;
    async fn bucket_tags(&self, bucket: Bucket<'_>) -> CallResult<Tags>;
    async fn tag_bucket(&self, bucket: Bucket<'_>, tags: &Tags) -> CallResult<()>;
    async fn untag_bucket(&self, bucket: Bucket<'_>, keys: &[String]) -> CallResult<()>;
    async fn lifecycle(&self, bucket: Bucket<'_>) -> CallResult<Configuration>;
    /// Replaces every rule. With none, deletes the configuration.
    async fn replace_lifecycle(&self, bucket: Bucket<'_>, configuration: &Configuration) -> CallResult<()>;
    async fn versioning(&self, bucket: Bucket<'_>) -> CallResult<Versioning>;
    async fn contents(&self, bucket: Bucket<'_>) -> CallResult<Contents>;
}
