//! Reads the tags, lifecycle rules and other facts that the rules need for one bucket.

use std::rc::Rc;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{
    Bucket, BucketRules, Configuration, Contents, LIFECYCLE_RULE, LifecycleRule, ListedBucket, Reads, SPEC, TAGGABLE,
    Versioning,
};
use crate::calls::{CallError, CallResult, Deadline, Fault, RECENT};
use crate::clock;
use crate::model::Absence;
use crate::model::Skip;
use crate::model::TheirWrite;
use crate::model::{Note, Owner, Place, Tags};
use crate::reconcile::{Context, Task};
use crate::rules::{AGE, BACKUPS, Fact, Form, Gap, Getter, Known, Resource, fact};
use crate::tagged::{ABAC, Tagged, TaggedResource, facts};

/// The only region where CreateBucket succeeds even if the account already has the bucket. In this region, a
/// CreateBucket event does not prove that the bucket is new.
pub const CREATES_AGAIN: &str = "us-east-1";
pub const CONTENTS: &str = "contents";
const OTHER_RULES: &str = "other_lifecycle_rules";
pub const VERSIONING: &str = "versioning";

/// The state of one bucket as read from S3. `lifecycle`, `other_rules`, `versioning` and `contents` are None if they
/// were not read, or if the read failed.
pub struct SeenBucket {
    /// The lifecycle rules that someone else just wrote, if a CloudTrail event for that write triggered this run.
    pub their_write: Option<Rc<TheirWrite>>,
    pub tagged: Tagged,
    pub lifecycle: Option<Rc<Configuration>>,
    pub other_rules: Option<bool>,
    pub versioning: Option<Versioning>,
    pub contents: Option<Contents>,
    /// The names of the optional reads, such as `CONTENTS` and `VERSIONING`, that have already been requested. The
    /// planner does not ask for these again, even if the read failed.
    pub asked: Vec<&'static str>,
    /// True if a rule in the table uses the bucket's versioning status. If no rule does, only a warning needs the
    /// status, so a failed read is ignored.
    pub needs_versioning: bool,
    pub needs_lifecycle: bool,
    /// True if the bucket's tags were already fetched from the Tagging API. They are then not read from S3.
    pub has_indexed_tags: bool,
}

impl Resource for SeenBucket {
    const NAME: &'static str = "a bucket";
    const FACTS: &'static [(Fact, Getter<Self>)] = &[
        facts::region(),
        facts::account_id(),
        facts::account_name(),
        facts::ou(),
        facts::id(fact("name", Form::Name, "The bucket's name.")),
        (
            fact(VERSIONING, Form::Words(&["enabled", "suspended", "never"]), "The versioning status."),
            |seen| match seen.versioning {
                Some(Versioning::Enabled) => Known::Is("enabled"),
                Some(Versioning::Suspended) => Known::Is("suspended"),
                Some(Versioning::Never) => Known::Is("never"),
                None => Known::Unknown(Gap::READ_FAILED),
            },
        ),
        (
            fact(
                OTHER_RULES,
                Form::Words(&["true", "false"]),
                "Whether the bucket has someone else's lifecycle rules.",
            ),
            |seen| match seen.other_rules {
                Some(present) => Known::Is(if present { "true" } else { "false" }),
                None => Known::Unknown(Gap::READ_FAILED),
            },
        ),
        facts::type_name(),
        facts::id(fact("id", Form::Name, "The bucket's name.")),
        facts::arn(),
        facts::creator(),
        facts::created(),
    ];

    fn place(&self) -> &Place {
        &self.tagged.place
    }
}

impl TaggedResource for SeenBucket {
    fn tagged(&self) -> &Tagged {
        &self.tagged
    }

    fn marker_name(&self) -> &str {
        &self.tagged.id
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Once,
    /// The reads run concurrently, so a fast read's result can go stale while a slow read is still running. This
    /// repeats any read whose result is older than `RECENT`.
    UntilAllAreRecent,
}

#[derive(Clone, Copy)]
enum Question {
    Tags,
    Lifecycle,
    Versioning,
    Contents,
}

enum Answer {
    Tags(CallResult<Tags>),
    Lifecycle(CallResult<Configuration>),
    Versioning(CallResult<Versioning>),
    Contents(CallResult<Contents>),
}

impl SeenBucket {
    pub fn new(context: &Context, rules: &BucketRules, task: &Task) -> Self {
        let name = &task.target.id;
        let creation = context.creation(SPEC.word, task.target);
        let tags = task.indexed_tags().cloned().unwrap_or_default();
        let undoes_lifecycle = context.reversal(SPEC.word, name).is_some_and(|reversal| {
            !reversal.lineages(LIFECYCLE_RULE).is_empty() || !reversal.rules_to_disable.is_empty()
        });
        let needs_versioning = rules.tags.facts.contains(VERSIONING);
        let mut tagged = Tagged::new(context.place, TAGGABLE, name, tags, creation).for_task(task);
        tagged.has_abac = None;
        Self {
            tagged,
            their_write: task.target.their_write.clone(),
            lifecycle: None,
            other_rules: None,
            versioning: None,
            contents: None,
            asked: if needs_versioning { vec![VERSIONING] } else { Vec::new() },
            needs_versioning,
            needs_lifecycle: rules.manages_lifecycle || rules.tags.facts.contains(OTHER_RULES) || undoes_lifecycle,
            has_indexed_tags: task.indexed_tags().is_some(),
        }
    }

    pub fn name(&self) -> &str {
        &self.tagged.id
    }

    /// Checks that a CreateBucket event really created the bucket. In us-east-1 the call also succeeds on an existing
    /// bucket, which must not be treated as new.
    pub async fn check_age(&mut self, context: &Context<'_>, port: &dyn Reads) -> CallResult<()> {
        if self.tagged.creation.is_some() && self.tagged.region == CREATES_AGAIN {
            let listed = self.find_in_account(context, port).await?;
            self.tagged.check_creation(listed.and_then(|listed| listed.created));
        }
        Ok(())
    }

    async fn find_in_account(&self, context: &Context<'_>, port: &dyn Reads) -> CallResult<Option<ListedBucket>> {
        let alike = context.deadline.all_pages(|cursor| port.buckets_like(self.name(), cursor)).await?;
        Ok(alike.into_iter().find(|listed| listed.name == self.name()))
    }

    pub fn bucket(&self) -> Bucket<'_> {
        Bucket { name: self.name(), region: &self.tagged.region }
    }

    pub async fn read_extra_facts(&mut self, context: &Context<'_>, port: &dyn Reads, wanted: &[&'static str]) {
        self.asked.extend(wanted);
        if wanted.contains(&BACKUPS) {
            self.tagged.read_backups(context).await;
        }
        if wanted.contains(&ABAC) {
            self.tagged.has_abac = Some(context.deadline.retry(|| port.has_abac(self.bucket())).await);
        }
        if wanted.contains(&AGE) {
            let listed = self.find_in_account(context, port).await;
            // A bucket that is missing from the list is too new to be listed.
            let created = listed.map(|listed| listed.map_or(Some(clock::now()), |listed| listed.created));
            self.tagged.learn_age(context.terms, created);
        }
        let parts = wanted
            .iter()
            .filter(|name| ![BACKUPS, ABAC, AGE].contains(name))
            .map(|name| if *name == CONTENTS { Question::Contents } else { Question::Versioning });
        for (reply, _) in join_all(parts.map(|part| self.ask(context.deadline, port, part))).await {
            self.keep(&context.terms.owner, reply);
        }
    }

    /// Makes one S3 read, and returns its result with the time at which it arrived.
    async fn ask(&self, deadline: Deadline, port: &dyn Reads, part: Question) -> (Answer, Instant) {
        let bucket = self.bucket();
        let reply = match part {
            Question::Tags => Answer::Tags(deadline.retry(|| port.bucket_tags(bucket)).await),
            Question::Lifecycle => Answer::Lifecycle(deadline.retry(|| port.lifecycle(bucket)).await),
            Question::Versioning => Answer::Versioning(deadline.retry(|| port.versioning(bucket)).await),
            Question::Contents => Answer::Contents(contents(deadline, port, bucket).await),
        };
        (reply, Instant::now())
    }

    fn keep(&mut self, owner: &Owner, reply: Answer) {
        match reply {
            Answer::Tags(read) => self.tagged.tags = self.ok_or_record_failure(read).unwrap_or_default(),
            Answer::Lifecycle(read) => {
                self.lifecycle = self.ok_or_record_failure(read).map(Rc::new);
                let is_theirs = |rule: &LifecycleRule| owner.table_id(rule.id()).is_none();
                self.other_rules = self.lifecycle.as_ref().map(|all| all.rules.iter().any(is_theirs));
            }
            Answer::Versioning(read) if self.needs_versioning => self.versioning = self.ok_or_record_failure(read),
            Answer::Versioning(read) => self.versioning = read.ok(),
            Answer::Contents(read) => self.contents = self.ok_or_record_failure(read),
        }
    }

    fn ok_or_record_failure<T>(&mut self, read: CallResult<T>) -> Option<T> {
        read.map_err(|error| self.tagged.failures.push(error)).ok()
    }

    async fn read(&mut self, context: &Context<'_>, port: &dyn Reads, care: Care) -> CallResult<()> {
        self.tagged.failures.clear();
        let parts = [
            (Question::Tags, !self.has_indexed_tags),
            (Question::Lifecycle, self.needs_lifecycle),
            (Question::Versioning, self.needs_versioning),
            (Question::Contents, self.asked.contains(&CONTENTS)),
        ];
        let mut due: Vec<_> = parts.into_iter().filter(|(_, wanted)| *wanted).map(|(part, _)| part).collect();
        let mut arrived = Vec::new();
        for _ in 0..3 {
            let replies = join_all(due.iter().map(|part| self.ask(context.deadline, port, *part))).await;
            for (part, (reply, time)) in due.into_iter().zip(replies) {
                // If the tags cannot be read, write nothing: the bucket may have the `tagwright:ignore` tag.
                if let Answer::Tags(Err(error)) = reply {
                    return Err(error);
                }
                self.keep(&context.terms.owner, reply);
                arrived.push((part, time));
            }
            due = arrived.extract_if(.., |(_, time)| time.elapsed() > RECENT).map(|(part, _)| part).collect();
            if due.is_empty() || care == Care::Once {
                return Ok(());
            }
        }
        Err(CallError::too_slow())
    }
}

pub async fn contents(deadline: Deadline, port: &dyn Reads, bucket: Bucket<'_>) -> CallResult<Contents> {
    match deadline.retry(|| port.contents(bucket)).await {
        Err(error) if error.fault == Fault::Denied => Ok(Contents::Unlistable),
        read => read,
    }
}

/// Reads the bucket. If S3 denies access or does not find the bucket, this looks in the account's list of buckets to
/// learn why. The bucket may then be read again in its real region.
pub async fn observe(
    context: &Context<'_>,
    port: &dyn Reads,
    mut seen: SeenBucket,
    care: Care,
) -> Result<SeenBucket, Note> {
    let mut backoff = context.deadline.backoff();
    let mut switched_region = false;
    loop {
        let result = seen.read(context, port, care).await;
        let mut errors = result.as_ref().err().into_iter().chain(&seen.tagged.failures);
        let Some(ambiguous) = errors.find(|error| matches!(error.fault, Fault::Gone | Fault::Denied)).cloned() else {
            return Ok(result.map(|()| seen)?);
        };
        // S3 also answers "access denied" if another account now owns the name, and "no such bucket" if the bucket is
        // in another region. Only ListBuckets can tell these cases from a real denial or a deleted bucket.
        let is_denied = ambiguous.fault == Fault::Denied;
        let home = match seen.find_in_account(context, port).await {
            Ok(listed) => listed.map(|listed| listed.region),
            Err(_) if is_denied => return Ok(result.map(|()| seen)?),
            Err(error) => {
                return Err(CallError { cause: format!("{}; then {error}", ambiguous.cause), ..ambiguous }.into());
            }
        };
        let is_covered = |region: &String| context.terms.regions.is_empty() || context.terms.regions.contains(region);
        match home {
            Some(home) if !is_covered(&home) => {
                return Err(Note::Skipped(Skip::InUnlistedRegion(home)));
            }
            // If the table lists regions, each region has its own run, which checks that region's backups and writes
            // that region's journal entries. So leave this bucket to the run for the region that it is in.
            Some(home) if home != seen.tagged.region && !context.terms.regions.is_empty() => {
                return Err(Note::Missing(Absence::InOtherRegion {
                    account: seen.tagged.place.account_id.clone(),
                    region: home,
                }));
            }
            Some(home) if home != seen.tagged.region && !switched_region => {
                seen.tagged.region = home;
                switched_region = true;
            }
            Some(_) if is_denied => return Ok(result.map(|()| seen)?),
            None if !seen.tagged.stage.is_just_created() => {
                return Err(Note::Missing(Absence::NotInAccount("bucket")));
            }
            None if is_denied => return Err(Note::Skipped(Skip::Unmanageable("this name belongs to another account"))),
            _ if backoff.until_visible().await => {}
            _ => return Err(Note::NotVisible(ambiguous)),
        }
    }
}
