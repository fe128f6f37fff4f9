//! The S3 calls that tagwright makes.

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Configuration;
use crate::calls::{CallResult, Page};
use crate::model::Tags;
use crate::rules::TagWrite;

/// Objects older than this count as existing data, which a new lifecycle rule may delete only with consent.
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

/// How old a bucket's data is, judging by the first page of its object versions and delete markers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contents {
    /// The bucket is empty, or holds nothing older than an hour.
    Fresh,
    /// The first page of the listing has nothing older than an hour. There are more pages, which were not read.
    FreshFirstPage,
    #[default]
    Old,
    /// S3 denied access to the listing.
    Unlistable,
}

#[async_trait(?Send)]
pub trait Reads {
    /// Lists the account's buckets in this client's region.
    async fn list_buckets(&self, cursor: Option<String>) -> CallResult<Page<String>>;
    /// Lists the account's buckets, in any region, whose names start with `name`.
    async fn buckets_like(&self, name: &str, cursor: Option<String>) -> CallResult<Page<ListedBucket>>;
    async fn bucket_tags(&self, bucket: Bucket<'_>) -> CallResult<Tags>;
    async fn lifecycle(&self, bucket: Bucket<'_>) -> CallResult<Configuration>;
    async fn versioning(&self, bucket: Bucket<'_>) -> CallResult<Versioning>;
    /// Whether the bucket's tags decide who has access.
    async fn has_abac(&self, bucket: Bucket<'_>) -> CallResult<bool>;
    async fn contents(&self, bucket: Bucket<'_>) -> CallResult<Contents>;
}

#[async_trait(?Send)]
pub trait Writes {
    async fn retag_bucket(&self, bucket: Bucket<'_>, write: &TagWrite) -> CallResult<()>;
    /// Replaces all of the bucket's lifecycle rules. If `configuration` has no rules, deletes the configuration.
    async fn replace_lifecycle(&self, bucket: Bucket<'_>, configuration: &Configuration) -> CallResult<()>;
}
