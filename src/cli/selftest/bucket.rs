//! The selftest's S3 checks, which run on a throwaway bucket.

use serde_json::{Value, json};

use super::trial::{CheckFailure, CheckResult, Trial, expect, refused, retried};
use crate::calls::{CallResult, Deadline};
use crate::cli::terminal::say;
use crate::kinds::buckets::{Bucket, Configuration, Contents, Reads, Versioning, Writes};
use crate::model::{Owner, Tags};
use crate::rules::TagWrite;
use crate::table::Account;

const KEY: &str = "Selftest";
const THEIR_RULE: &str = "someone-elses";
/// A value for the lifecycle setting `TransitionDefaultMinimumObjectSize`. It is not S3's default, so the test notices
/// if a write resets the setting.
const THEIR_MINIMUM_SIZE: &str = "varies_by_storage_class";

/// Creates a bucket, runs the checks on it and deletes it.
///
/// A tagwright stack may already be running in this account, with the owner name `installed`. The bucket gets the tag
/// `<installed>:ignore`, so that the stack leaves the bucket alone.
pub async fn try_out(trial: &Trial<'_>, installed: &Owner) {
    let bucket = Bucket { name: trial.name, region: &trial.aws.place().region };
    let test = BucketTest { trial, bucket, their_key: format!("{installed}:ignore") };
    if test.prepare().await.is_some() {
        test.tag_and_prune().await;
        test.try_assumptions().await;
    }
    // Always delete, because CreateBucket may have taken effect even if it returned an error.
    let removed = trial.aws.delete_bucket(trial.name).await.map_err(CheckFailure::from);
    if trial.record("nothing is left behind", removed).is_none() {
        say(&format!("If the bucket was created, delete it with `aws s3 rb s3://{}`.", trial.name));
    }
}

struct BucketTest<'a> {
    trial: &'a Trial<'a>,
    bucket: Bucket<'a>,
    /// The `OWNER:ignore` tag key, which makes a deployed function skip the bucket. The checks also use it as an
    /// example of someone else's tag, which must not be removed.
    their_key: String,
}

fn tags(key: &str, value: &str) -> Tags {
    Tags::from([(key.into(), value.into())])
}

impl BucketTest<'_> {
    async fn prepare(&self) -> Option<()> {
        let Self { trial, bucket, .. } = *self;
        let aws = trial.aws;
        let create = async {
            aws.create_bucket(bucket.name).await?;
            let is_listed = async || {
                let all = Deadline::distant().all_pages(|cursor| aws.buckets_like(bucket.name, cursor)).await?;
                Ok(all.iter().any(|listed| listed.name == bucket.name && listed.region == bucket.region))
            };
            trial.until("it is not in the account's list", is_listed).await
        };
        trial.check("it is created, and listed with its region", create).await?;
        let tag = async { Ok(self.retag(TagWrite::Set(tags(&self.their_key, "true"))).await?) };
        trial.check("S3 Control tags it, without ABAC", tag).await?;
        let is_new = async {
            expect(retried(async || aws.versioning(bucket).await).await? == Versioning::Never, "it is versioned")?;
            expect(retried(async || aws.contents(bucket).await).await? == Contents::Fresh, "it has old objects")
        };
        trial.check("it reads as empty and never versioned", is_new).await;
        let add_rule = async {
            self.put(json!({"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}), Some(THEIR_MINIMUM_SIZE))
                .await?;
            trial.until("the rule did not become visible", async || self.has_rule(THEIR_RULE).await).await
        };
        trial.check("it accepts a lifecycle rule that is not tagwright's", add_rule).await
    }

    async fn tag_and_prune(&self) -> Option<()> {
        let trial = self.trial;
        let lifecycle = json!({
            "id": "old", "prefix": "old/", "tags": {"Kind": "log", "Age": "old"},
            "transition": [{"days": 30, "storage_class": "STANDARD_IA"}, {"days": 60, "storage_class": "GLACIER"}],
            "expiration": {"days": 365},
        });
        let rules = json!([{"name": "selftest", "tags": {KEY: "a b/c=d+e@f"}, "lifecycle": lifecycle}]);
        let apply = async {
            self.run(&rules).await?;
            trial.until("they did not become visible", async || Ok(self.has_ours().await? == [true; 3])).await
        };
        trial.check("a table adds a tag, the marker and a lifecycle rule", apply).await?;
        let again = async { expect(!self.run(&rules).await?, "it wrote again") };
        trial.check("a second run writes nothing", again).await;
        let prune = async {
            self.run(&json!([])).await?;
            trial.until("they are still there", async || Ok(self.has_ours().await? == [false; 3])).await
        };
        trial.check("an empty table removes the tag, the marker and the rule", prune).await?;
        let theirs_stay = async {
            let tags = self.tags().await?;
            let lifecycle = self.lifecycle().await?;
            expect(tags.contains_key(&self.their_key), "the tag is gone")?;
            expect(self.has_rule(THEIR_RULE).await?, "the rule is gone")?;
            expect(lifecycle.minimum_size.as_deref() == Some(THEIR_MINIMUM_SIZE), "the minimum size has changed")
        };
        trial.check("someone else's tag, rule and minimum transition size stay", theirs_stay).await
    }

    async fn try_assumptions(&self) {
        let trial = self.trial;
        let untag = async { Ok(self.retag(TagWrite::Remove(tags("Absent", ""))).await?) };
        trial.check("removing a tag that does not exist succeeds", untag).await;
        let comma = async { refused(self.retag(TagWrite::Set(tags(KEY, "a,b"))).await) };
        trial.check("S3 refuses a comma in a tag", comma).await;
        let transition = |day: u32, class: &str| json!({"Days": day, "StorageClass": class});
        let abort = json!({"DaysAfterInitiation": 7});
        for (check, rule) in [
            (
                "S3 refuses an expiry on the day of a transition",
                json!({"Transitions": [transition(30, "GLACIER")], "Expiration": {"Days": 30}}),
            ),
            (
                "S3 refuses DEEP_ARCHIVE within 90 days of GLACIER",
                json!({"Transitions": [transition(30, "GLACIER"), transition(60, "DEEP_ARCHIVE")]}),
            ),
            (
                "S3 refuses a tag filter on a rule that aborts uploads",
                json!({"Filter": {"Tag": {"Key": "a", "Value": "b"}}, "AbortIncompleteMultipartUpload": abort}),
            ),
        ] {
            trial.check(check, async { refused(self.put(rule, None).await) }).await;
        }
        let on_day_zero = async { Ok(self.put(json!({"Transitions": [transition(0, "STANDARD_IA")]}), None).await?) };
        trial.check("S3 accepts STANDARD_IA on day 0", on_day_zero).await;
    }

    async fn run(&self, rules: &Value) -> CheckResult<bool> {
        self.trial.run("buckets", rules.clone(), json!({"buckets": [self.bucket.name]})).await
    }

    async fn retag(&self, write: TagWrite) -> CallResult<()> {
        retried(async || self.trial.aws.retag_bucket(self.bucket, &write).await).await
    }

    /// Replaces the bucket's lifecycle configuration with one rule that tagwright does not own. The members of `fields`
    /// are added to that rule.
    async fn put(&self, fields: Value, minimum_size: Option<&str>) -> CallResult<()> {
        let mut rule = json!({"ID": THEIR_RULE, "Status": "Enabled", "Filter": {"Prefix": "theirs/"}});
        for (key, value) in fields.as_object().into_iter().flatten() {
            rule[key] = value.clone();
        }
        let rules = vec![serde_json::from_value(rule).expect("the selftest's own rules are well formed")];
        let configuration = Configuration { rules, minimum_size: minimum_size.map(Into::into) };
        retried(async || self.trial.aws.replace_lifecycle(self.bucket, &configuration).await).await
    }

    async fn tags(&self) -> CallResult<Tags> {
        retried(async || self.trial.aws.bucket_tags(self.bucket).await).await
    }

    async fn lifecycle(&self) -> CallResult<Configuration> {
        retried(async || self.trial.aws.lifecycle(self.bucket).await).await
    }

    async fn has_rule(&self, id: &str) -> CallResult<bool> {
        Ok(self.lifecycle().await?.rules.iter().any(|rule| rule.id.as_deref() == Some(id)))
    }

    /// Returns whether the bucket has the test's tag, the marker tag and the test's lifecycle rule, in that order.
    async fn has_ours(&self) -> CallResult<[bool; 3]> {
        let owner = &self.trial.settings.owner;
        let tags = self.tags().await?;
        Ok([
            tags.contains_key(KEY),
            tags.contains_key(&owner.marker_key()),
            self.has_rule(&owner.rule_id("old")).await?,
        ])
    }
}
