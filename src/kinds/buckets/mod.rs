//! S3 buckets: their tags and their lifecycle rules.

pub mod consent;
mod edits;
mod fill;
pub mod grammar;
mod holds;
pub mod lifecycle;
pub mod names;
pub mod observe;
mod plan;
pub mod port;
mod race;
pub mod read;
mod read_lifecycle;
mod terraform;
mod undo;
mod warnings;
mod wording;

pub use lifecycle::{
    AbortUploads, And, Configuration, Expiration, Expiry, Filter, LIFECYCLE_RULE, LifecycleRule, MAX_RULES,
    NoncurrentExpiration, NoncurrentTransition, RuleStatus, Scope, Transition, is_archive_class,
};
pub use observe::{CONTENTS, CREATES_AGAIN, Care, SeenBucket, VERSIONING, observe};
pub use port::{Bucket, Contents, FRESH_FOR, ListedBucket, Reads, Versioning, Writes};
pub use read::{BucketRules, Given};

use futures_util::future::join_all;
use plan::BucketWrite;

use crate::calls::{CallResult, Page};
use crate::model::answers::Answers;
use crate::model::{Group, Note, Place, Reversal, Taggable, Target};
use crate::reconcile::{
    CreatingCall, Event, EventMeaning, Individual, Kind, KindInfo, ParsedName, Plan, ReadContext, Reread, Spec, Task,
};
use crate::rules::{Explanation, Reader, Resource, Row, Sections, Shape, TagRules, Terms, Vocabulary, may};
use crate::tagged;

pub struct Buckets;

pub static KINDS: &[Buckets] = &[Buckets];

pub const TAGGABLE: Taggable = Taggable {
    arn_has_region: false,
    arn_has_account: false,
    can_be_backed_up: true,
    ..Taggable::new("s3:bucket", "s3", "")
};

pub static SPEC: Spec = Spec {
    word: "bucket",
    section: Some(may(
        "buckets",
        Shape::List(&Shape::Block(&grammar::BUCKET_RULE)),
        "Rules for S3 buckets. If omitted, buckets are not managed. An empty list removes the tags and lifecycle rules \
         that tagwright added.",
    )),
    taggable: Some(TAGGABLE),
    parent: None,
    dialects: grammar::DIALECTS,
    individual: Some(Individual {
        wanted: "a bucket's name or ARN",
        id_is_distinct: false,
        ignore: "Glob patterns for the names of buckets to ignore.",
    }),
    groups: None,
    batch: 1,
    at_once: 10,
};

pub type Rules = BucketRules;
pub type Cache = ();

impl KindInfo for Buckets {
    fn spec(&self) -> Spec {
        SPEC
    }

    fn vocabulary(&self) -> Vocabulary {
        SeenBucket::vocabulary()
    }

    fn meanings(&self, event: &Event) -> Vec<EventMeaning> {
        Vec::from_iter(names::meaning(event))
    }

    fn named(&self, text: &str, _: &Place) -> Option<ParsedName> {
        names::named(text)
    }

    fn creating_calls(&self, region: &str) -> Vec<CreatingCall> {
        vec![CreatingCall { name: "CreateBucket", is_repeatable: region == CREATES_AGAIN }]
    }
}

impl Kind for Buckets {
    type Reads = dyn Reads;
    type Writes = dyn Writes;
    type Rules = Rules;
    type Cache = Cache;
    type Seen = SeenBucket;
    type Write = BucketWrite;

    fn read(&self, reader: &mut Reader, sections: &Sections) -> BucketRules {
        read::rules(reader, sections)
    }

    fn tag_rules(rules: &BucketRules) -> Option<&TagRules> {
        Some(&rules.tags)
    }

    async fn list(
        &self,
        reading: &ReadContext<'_, Self>,
        _: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>> {
        Ok(reading.port.list_buckets(cursor).await?.map(Target::named))
    }

    async fn observe(&self, reading: &ReadContext<'_, Self>, tasks: &[Task<'_>]) -> Vec<Result<SeenBucket, Note>> {
        let each = tasks.iter().map(async |task| {
            let unread = SeenBucket::new(reading.context, reading.rules, task);
            let mut seen = observe::observe(reading.context, reading.port, unread, Care::Once).await?;
            if reading.rules.tags.changes_tags {
                seen.check_age(reading.context, reading.port).await?;
            }
            Ok(seen)
        });
        join_all(each).await
    }

    async fn observe_again(
        &self,
        reading: &ReadContext<'_, Self>,
        _: &Task<'_>,
        mut seen: SeenBucket,
        reread: Reread,
    ) -> Result<SeenBucket, Note> {
        if let Reread::ExtraFacts(wanted) = reread {
            seen.read_extra_facts(reading.context, reading.port, &wanted).await;
            return Ok(seen);
        }
        observe::observe(reading.context, reading.port, seen, Care::UntilAllAreRecent).await
    }

    fn plan(&self, terms: &Terms, rules: &BucketRules, seen: &SeenBucket) -> Plan<BucketWrite> {
        plan::plan(terms, rules, seen)
    }

    fn plan_fill(&self, terms: &Terms, rules: &BucketRules, seen: &SeenBucket, answers: &Answers) -> Plan<BucketWrite> {
        let harm = |tags: &_| fill::deletion_started_by(terms, rules, seen, tags);
        tagged::plan_fill(terms, &rules.tags, seen, (answers, &harm), BucketWrite::Tags)
    }

    fn plan_undo(
        &self,
        terms: &Terms,
        rules: &BucketRules,
        seen: &SeenBucket,
        reversal: &Reversal,
    ) -> Plan<BucketWrite> {
        undo::plan(terms, rules, seen, reversal)
    }

    async fn write(
        &self,
        _: &ReadContext<'_, Self>,
        port: &Self::Writes,
        seen: &SeenBucket,
        write: &BucketWrite,
    ) -> CallResult<Option<String>> {
        match write {
            BucketWrite::Tags(write) => port.retag_bucket(seen.bucket(), write).await?,
            BucketWrite::Lifecycle(edits) => port.replace_lifecycle(seen.bucket(), &edits.document()).await?,
        }
        Ok(None)
    }

    fn explain(&self, terms: &Terms, rules: &BucketRules, seen: &SeenBucket) -> Explanation {
        let (_, evaluation) = tagged::plan(terms, &rules.tags, seen, BucketWrite::Tags);
        let given = rules.given(&evaluation);
        let rows = seen.lifecycle.iter().flat_map(|configuration| &configuration.rules).map(|existing| {
            let state = if terms.owner.table_id(existing.id()).is_some() { "tagwright's" } else { "someone else's" };
            let source = given.get(existing.id()).map(|given| format!(" (rule {})", given.rule.name));
            Row { name: existing.id().into(), state, detail: format!("{existing}{}", source.unwrap_or_default()) }
        });
        let mut explanation = tagged::explain(terms, &rules.tags, seen);
        explanation.push(("lifecycle", rows.collect()));
        explanation
    }
}

#[cfg(test)]
mod tests;
