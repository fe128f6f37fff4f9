//! What tagwright asks of S3.

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Configuration;
use crate::calls::{CallResult, Page};
use crate::model::Tags;
use crate::rules::TagWrite;

/// What a bucket holds counts as existing once it is older than this.
pub const FRESH_FOR: TimeDelta = TimeDelta::hours(1);

#[derive(Clone, Copy, Debug)]
pub struct Bucket<'a> {
    pub name: &'a str,
    pub region: &'a str,
}

pub struct ListedBucket {
    pub name: String,
    pub region: String,
    pub created: Option<DateTime<Utc>>,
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
pub trait Reads {
    /// The account's buckets in its own region.
    async fn list_buckets(&self, cursor: Option<String>) -> CallResult<Page<String>>;
    /// The account's buckets in any region whose names start with `name`.
    async fn buckets_like(&self, name: &str, cursor: Option<String>) -> CallResult<Page<ListedBucket>>;
    async fn bucket_tags(&self, bucket: Bucket<'_>) -> CallResult<Tags>;
    async fn lifecycle(&self, bucket: Bucket<'_>) -> CallResult<Configuration>;
    async fn versioning(&self, bucket: Bucket<'_>) -> CallResult<Versioning>;
    async fn contents(&self, bucket: Bucket<'_>) -> CallResult<Contents>;
}

#[async_trait(?Send)]
pub trait Writes {
    async fn retag_bucket(&self, bucket: Bucket<'_>, write: &TagWrite) -> CallResult<()>;
    /// Replaces every rule. With none, deletes the configuration.
    async fn replace_lifecycle(&self, bucket: Bucket<'_>, configuration: &Configuration) -> CallResult<()>;
}
