//! Reads what the table needs to know about one bucket.

use futures_util::future::{OptionFuture, join, join3, join4};
use tokio::time::Instant;

use super::lifecycle::Configuration;
use super::{Bucket, BucketTarget, Contents, FRESH_FOR, Versioning};
use crate::calls::{CallError, CallResult, Fault, RECENT};
use crate::engine::Run;
use crate::model::report::Note;
use crate::model::tags::Tags;
use crate::rules::facts::{Fact, Facts, Gap, Known};
use crate::table::Rules;

/// A field is none if it was not read, or if its read failed.
#[derive(Clone, Debug)]
pub struct Observed {
    pub name: String,
    pub region: String,
    pub account_id: String,
    pub tags: Tags,
    pub lifecycle: Option<Configuration>,
    pub other_rules: Option<bool>,
    pub versioning: Option<Versioning>,
    pub contents: Option<Contents>,
    pub creator: Option<String>,
    pub created: Option<String>,
    /// This run is for a creation event of the last hour, or its follow-up.
    pub just_created: bool,
    pub failures: Vec<CallError>,
}

impl Facts for Observed {
    fn fact(&self, fact: Fact) -> Known<'_> {
        let read = |word: Option<&'static str>| word.map_or(Known::Unknown(Gap::ReadFailed), Known::Is);
        match fact {
            Fact::BucketName => Known::Is(&self.name),
            Fact::Region => Known::Is(&self.region),
            Fact::AccountId => Known::Is(&self.account_id),
            Fact::Versioning => read(self.versioning.map(|state| fact.words()[state as usize])),
            Fact::OtherLifecycleRules => read(self.other_rules.map(|present| if present { "true" } else { "false" })),
            Fact::Creator => self.creator.as_deref().into(),
            Fact::Created => self.created.as_deref().into(),
            _ => Known::Absent,
        }
    }
}

impl Observed {
    pub fn bucket(&self) -> Bucket<'_> {
        Bucket { name: &self.name, region: &self.region }
    }

    pub fn keep_lifecycle(&mut self, run: &Run<'_>, read: CallResult<Configuration>) {
        self.lifecycle = read.map_err(|error| self.failures.push(error)).ok();
        let theirs = |all: &Configuration| all.rules.iter().any(|rule| run.table.owner.table_id(rule.id()).is_none());
        self.other_rules = self.lifecycle.as_ref().map(theirs);
    }

    fn keep_contents(&mut self, read: CallResult<Contents>) {
        self.contents = match read {
            Err(error) if error.fault == Fault::Denied => Some(Contents::Unlistable),
            read => read.map_err(|error| self.failures.push(error)).ok(),
        };
    }

    /// Reads what a first plan turned out to need. The versioning only feeds a warning, so its read may fail.
    pub async fn look_closer(&mut self, run: &Run<'_>, contents: bool, versioning: bool) {
        let (contents, versioning) = join(
            OptionFuture::from(contents.then(|| run.deadline.retry(|| run.account.contents(self.bucket())))),
            OptionFuture::from(versioning.then(|| run.deadline.retry(|| run.account.versioning(self.bucket())))),
        )
        .await;
        if let Some(read) = contents {
            self.keep_contents(read);
        }
        self.versioning = self.versioning.or(versioning.and_then(Result::ok));
    }

    /// Reads everything again, and then again whatever has grown old while another part was awaited.
    pub async fn refresh(&mut self, run: &Run<'_>, rules: &Rules) -> CallResult<()> {
        async fn timed<T>(due: bool, read: impl Future<Output = T>) -> Option<(T, Instant)> {
            if due { Some((read.await, Instant::now())) } else { None }
        }
        let mut due = [true, true, rules.reads(Fact::Versioning), self.contents.is_some()];
        let mut arrived = [None; 4];
        for _ in 0..3 {
            let bucket = self.bucket();
            let (tags, lifecycle, versioning, contents) = join4(
                timed(due[0], run.deadline.retry(|| run.account.bucket_tags(bucket))),
                timed(due[1], run.deadline.retry(|| run.account.lifecycle(bucket))),
                timed(due[2], run.deadline.retry(|| run.account.versioning(bucket))),
                timed(due[3], run.deadline.retry(|| run.account.contents(bucket))),
            )
            .await;
            if let Some((read, time)) = tags {
                (self.tags, arrived[0]) = (read?, Some(time));
            }
            if let Some((read, time)) = lifecycle {
                self.keep_lifecycle(run, read);
                arrived[1] = Some(time);
            }
            if let Some((read, time)) = versioning {
                (self.versioning, arrived[2]) = (read.map_err(|error| self.failures.push(error)).ok(), Some(time));
            }
            if let Some((read, time)) = contents {
                self.keep_contents(read);
                arrived[3] = Some(time);
            }
            due = arrived.map(|time| time.is_some_and(|time| time.elapsed() > RECENT));
            if !due.contains(&true) {
                return Ok(());
            }
        }
        Err(CallError::too_slow())
    }
}

/// `announced` means that an event has only just named the bucket, so it may not be visible yet.
pub async fn observe(run: &Run<'_>, rules: &Rules, target: &BucketTarget, announced: bool) -> Result<Observed, Note> {
    let failed = |error: CallError| Note::Failed(error.to_string());
    let mut region = target.region.clone().unwrap_or_else(|| run.place.region.clone());
    let (mut backoff, mut moved) = (run.deadline.backoff(), false);
    loop {
        let result = read(run, rules, target, &region).await;
        let errors = result.as_ref().map_or_else(std::slice::from_ref, |seen| &seen.failures);
        let Some(doubt) = errors.iter().find(|error| matches!(error.fault, Fault::Gone | Fault::Denied)).cloned()
        else {
            return result.map_err(failed);
        };
        // S3 says "denied" for a name that is now someone else's and "no such" for one in another region,
        // so only the account's own list can tell those from a real refusal or a real deletion.
        let home = match run.deadline.all_pages(|cursor| run.account.buckets_like(&target.name, cursor)).await {
            Ok(alike) => alike.into_iter().find(|(name, _)| *name == target.name).map(|(_, home)| home),
            Err(_) if doubt.fault == Fault::Denied => return result.map_err(failed),
            Err(error) => return Err(Note::Failed(format!("{doubt}; then {error}"))),
        };
        match home {
            Some(home) if home != region && !moved => (region, moved) = (home, true),
            Some(_) if doubt.fault == Fault::Denied => return result.map_err(failed),
            None if !announced => return Err(Note::Missing("this account has no such bucket".into())),
            None if doubt.fault == Fault::Denied => {
                return Err(Note::Skipped("this name belongs to another account".into()));
            }
            _ if backoff.until_visible().await => {}
            _ => return Err(Note::Deferred(format!("the bucket is not visible yet ({doubt})"))),
        }
    }
}

/// Without the tags nothing is safe to write, since one of them may say to ignore the bucket.
async fn read(run: &Run<'_>, rules: &Rules, target: &BucketTarget, region: &str) -> CallResult<Observed> {
    let bucket = Bucket { name: &target.name, region };
    let versioning = rules.reads(Fact::Versioning).then(|| run.deadline.retry(|| run.account.versioning(bucket)));
    let (tags, lifecycle, versioning) = join3(
        run.deadline.retry(|| run.account.bucket_tags(bucket)),
        run.deadline.retry(|| run.account.lifecycle(bucket)),
        OptionFuture::from(versioning),
    )
    .await;
    let mut failures = Vec::new();
    let versioning = versioning.transpose().map_err(|error| failures.push(error)).ok().flatten();
    let created = target.creation.as_ref().and_then(|creation| creation.time);
    let mut seen = Observed {
        name: target.name.clone(),
        region: region.into(),
        account_id: run.place.account_id.clone(),
        tags: tags?,
        other_rules: None,
        lifecycle: None,
        versioning,
        contents: None,
        creator: target.creation.as_ref().and_then(|creation| creation.creator.clone()),
        created: created.map(|time| time.date_naive().to_string()),
        // An event that is redriven days later says nothing about what the bucket holds by then.
        just_created: created.is_some_and(|time| chrono::Utc::now() - time < FRESH_FOR),
        failures,
    };
    seen.keep_lifecycle(run, lifecycle);
    Ok(seen)
}
