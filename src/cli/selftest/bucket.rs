//! The selftest's bucket.

use serde_json::{Value, json};

use super::trial::{CheckResult, Miss, Trial, expect, refused, retried};
use crate::calls::{CallResult, Deadline};
use crate::cli::terminal::say;
use crate::kinds::buckets::{Bucket, Configuration, Contents, Reads, Versioning, Writes};
use crate::model::{Owner, Tags};
use crate::rules::TagWrite;
use crate::table::Account;

const KEY: &str = "Selftest";
const THEIR_RULE: &str = "someone-elses";
/// Not S3's default, so that losing it shows.
const THEIR_MINIMUM_SIZE: &str = "varies_by_storage_class";

/// `installed` is the owner whose function may be watching this account.
pub async fn try_out(trial: &Trial<'_>, installed: &Owner) {
    let bucket = Bucket { name: trial.name, region: &trial.aws.place().region };
    let test = BucketTest { trial, bucket, their_key: format!("{installed}:ignore") };
    if test.prepare().await.is_some() {
        test.tag_and_prune().await;
        test.try_assumptions().await;
    }
    // Even a creation that failed may have taken effect.
    let removed = trial.aws.delete_bucket(trial.name).await.map_err(Miss::from);
    if trial.record("nothing is left behind", removed).is_none() {
        say(&format!("If the bucket was made, remove it with `aws s3 rb s3://{}`.", trial.name));
    }
}

struct BucketTest<'a> {
    trial: &'a Trial<'a>,
    bucket: Bucket<'a>,
    /// It stands for someone else's tag, and keeps an installed tagwright away.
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
        trial.check("it is made, and listed with its region", create).await?;
        let tag = async { Ok(self.retag(TagWrite::Set(tags(&self.their_key, "true"))).await?) };
        trial.check("S3 Control tags it, without ABAC", tag).await?;
        let is_new = async {
            expect(retried(async || aws.versioning(bucket).await).await? == Versioning::Never, "it is versioned")?;
            expect(retried(async || aws.contents(bucket).await).await? == Contents::Fresh, "it has old objects")
        };
        trial.check("it reads as empty and never versioned", is_new).await;
        let give_rule = async {
            self.put(json!({"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}), Some(THEIR_MINIMUM_SIZE))
                .await?;
            trial.until("the rule does not show", async || self.has_rule(THEIR_RULE).await).await
        };
        trial.check("it takes someone else's lifecycle rule", give_rule).await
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
            trial.until("they do not show", async || Ok(self.has_ours().await? == [true; 3])).await
        };
        trial.check("a table gives it a tag, the marker and a lifecycle rule", apply).await?;
        let again = async { expect(!self.run(&rules).await?, "it wrote again") };
        trial.check("a second run writes nothing", again).await;
        let prune = async {
            self.run(&json!([])).await?;
            trial.until("they are still there", async || Ok(self.has_ours().await? == [false; 3])).await
        };
        trial.check("an empty table takes them away", prune).await?;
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
        trial.check("removing a tag that it lacks is no error", untag).await;
        let comma = async { refused(self.retag(TagWrite::Set(tags(KEY, "a,b"))).await) };
        trial.check("S3 refuses a comma in a tag", comma).await;
        let move_on = |day: u32, class: &str| json!({"Days": day, "StorageClass": class});
        let abort = json!({"DaysAfterInitiation": 7});
        for (check, rule) in [
            (
                "S3 refuses an expiry on the day of a transition",
                json!({"Transitions": [move_on(30, "GLACIER")], "Expiration": {"Days": 30}}),
            ),
            (
                "S3 refuses DEEP_ARCHIVE within 90 days of GLACIER",
                json!({"Transitions": [move_on(30, "GLACIER"), move_on(60, "DEEP_ARCHIVE")]}),
            ),
            (
                "S3 refuses to abort uploads by tag",
                json!({"Filter": {"Tag": {"Key": "a", "Value": "b"}}, "AbortIncompleteMultipartUpload": abort}),
            ),
        ] {
            trial.check(check, async { refused(self.put(rule, None).await) }).await;
        }
        let at_once = async { Ok(self.put(json!({"Transitions": [move_on(0, "STANDARD_IA")]}), None).await?) };
        trial.check("S3 takes STANDARD_IA on day 0", at_once).await;
    }

    async fn run(&self, rules: &Value) -> CheckResult<bool> {
        self.trial.run("buckets", rules.clone(), json!({"buckets": [self.bucket.name]})).await
    }

    async fn retag(&self, write: TagWrite) -> CallResult<()> {
        retried(async || self.trial.aws.retag_bucket(self.bucket, &write).await).await
    }

    /// Replaces the lifecycle with one rule of someone else's, which has these fields.
    async fn put(&self, fields: Value, minimum_size: Option<&str>) -> CallResult<()> {
        let mut rule = json!({"ID": THEIR_RULE, "Status": "Enabled", "Filter": {"Prefix": "theirs/"}});
        fields.as_object().into_iter().flatten().for_each(|(key, value)| rule[key] = value.clone());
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

    /// The tag, the marker and the rule.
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
