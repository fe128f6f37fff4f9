//! Buckets in the offline account.

use async_trait::async_trait;
use futures_util::future::try_join4;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::calls::{page, retag, unless_gone};
use super::{AccountFile, CallEffect, Captured, Deadline, Fault, Offline, Refused, Wanted, refusals};
use crate::calls::{CallResult, Page};
use crate::kinds::buckets::{self, Bucket, Configuration, Contents, LifecycleRule, Versioning, observe};
use crate::model::{Tags, Target};
use crate::rules::TagWrite;
use crate::table::kinds::Account;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BucketState {
    /// The bucket's region. It defaults to the region of the account file.
    pub region: Option<String>,
    pub tags: Tags,
    pub versioning: Versioning,
    /// True if the bucket's tags decide access.
    pub abac: Option<bool>,
    pub contents: Contents,
    pub lifecycle: Vec<LifecycleRule>,
    pub transition_minimum_size: Option<String>,
}

impl Offline {
    fn region_of<'a>(&'a self, bucket: &'a BucketState) -> &'a str {
        bucket.region.as_deref().unwrap_or(&self.place.region)
    }

    async fn bucket<T>(
        &self,
        call: &'static str,
        at: Bucket<'_>,
        effect: impl Fn(&mut BucketState) -> CallEffect<T>,
    ) -> CallResult<T> {
        let is_there = |bucket: &&mut BucketState| self.region_of(bucket) == at.region;
        self.call(call, at.name, |file| effect(file.buckets.get_mut(at.name).filter(is_there).ok_or(Refused::Gone)?))
            .await
    }
}

#[async_trait(?Send)]
impl buckets::Reads for Offline {
    async fn list_buckets(&self, cursor: Option<String>) -> CallResult<Page<String>> {
        let here =
            |name: &String, bucket: &BucketState| (self.region_of(bucket) == self.place.region).then(|| name.clone());
        self.call("s3:ListBuckets", "", |file| Ok(page(&file.buckets, cursor.as_deref(), 1000, here))).await
    }

    async fn buckets_like(&self, name: &str, _: Option<String>) -> CallResult<Page<buckets::ListedBucket>> {
        let found = |file: &AccountFile| {
            file.buckets.get(name).map(|bucket| buckets::ListedBucket {
                name: name.into(),
                region: self.region_of(bucket).into(),
                created: None,
            })
        };
        self.call("s3:ListBuckets", name, |file| Ok(Page { items: Vec::from_iter(found(file)), next: None })).await
    }

    async fn bucket_tags(&self, at: Bucket<'_>) -> CallResult<Tags> {
        self.bucket("s3control:ListTagsForResource", at, |bucket| Ok(bucket.tags.clone())).await
    }

    async fn lifecycle(&self, at: Bucket<'_>) -> CallResult<Configuration> {
        let read = |bucket: &mut BucketState| {
            Ok(Configuration { rules: bucket.lifecycle.clone(), minimum_size: bucket.transition_minimum_size.clone() })
        };
        self.bucket("s3:GetBucketLifecycleConfiguration", at, read).await
    }

    async fn versioning(&self, at: Bucket<'_>) -> CallResult<Versioning> {
        self.bucket("s3:GetBucketVersioning", at, |bucket| Ok(bucket.versioning)).await
    }

    async fn has_abac(&self, at: Bucket<'_>) -> CallResult<bool> {
        self.bucket("s3:GetBucketAbac", at, |bucket| Ok(bucket.abac == Some(true))).await
    }

    async fn contents(&self, at: Bucket<'_>) -> CallResult<Contents> {
        self.bucket("s3:ListObjectVersions", at, |bucket| Ok(bucket.contents)).await
    }
}

#[async_trait(?Send)]
impl buckets::Writes for Offline {
    async fn retag_bucket(&self, at: Bucket<'_>, write: &TagWrite) -> CallResult<()> {
        self.bucket("s3control:TagResource", at, |bucket| retag(&mut bucket.tags, write, *buckets::TAGGABLE.limits))
            .await
    }

    async fn replace_lifecycle(
        &self,
        at: Bucket<'_>,
        Configuration { rules, minimum_size }: &Configuration,
    ) -> CallResult<()> {
        let replace = |bucket: &mut BucketState| {
            refusals::lifecycle(rules)?;
            bucket.lifecycle = rules.clone();
            bucket.transition_minimum_size = minimum_size.clone();
            Ok(())
        };
        self.bucket("s3:PutBucketLifecycleConfiguration", at, replace).await
    }
}

pub fn create(file: &mut AccountFile, target: Target) {
    let new = BucketState { region: target.region, contents: Contents::Fresh, ..BucketState::default() };
    file.buckets.entry(target.id).or_insert(new);
}

pub async fn capture(account: &dyn Account, wanted: &Wanted<'_>, file: &mut AccountFile) -> Captured {
    let names = Deadline::distant().all_pages(|cursor| account.list_buckets(cursor)).await?;
    let reads = stream::iter(names.into_iter().filter(|name| wanted(&buckets::SPEC, name))).map(|name| async {
        let state = capture_one(account, Bucket { name: &name, region: &account.place().region }).await;
        unless_gone(name, state)
    });
    file.buckets = reads.buffered(buckets::SPEC.at_once).try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    Ok(())
}

async fn capture_one(account: &dyn Account, at: Bucket<'_>) -> CallResult<BucketState> {
    let deadline = Deadline::distant();
    let (tags, Configuration { rules, minimum_size }, versioning, contents) = try_join4(
        deadline.retry(|| account.bucket_tags(at)),
        deadline.retry(|| account.lifecycle(at)),
        deadline.retry(|| account.versioning(at)),
        observe::contents(deadline, account, at),
    )
    .await?;
    // Only renames need this, so a caller who may not read it can still capture the bucket.
    let abac = match deadline.retry(|| account.has_abac(at)).await {
        Err(error) if error.fault == Fault::Denied => false,
        read => read?,
    };
    Ok(BucketState {
        region: None,
        abac: abac.then_some(true),
        tags,
        versioning,
        contents,
        lifecycle: rules,
        transition_minimum_size: minimum_size,
    })
}
