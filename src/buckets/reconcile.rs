//! Observe, plan and apply, for one bucket.

use std::time::Duration;

use futures_util::future::join;
use tokio::time::Instant;

use super::BucketTarget;
use super::observe::{Observed, observe};
use super::plan::{BucketPlan, LifecyclePlan, plan};
use crate::calls::{CallResult, Fault};
use crate::engine::{Run, Stage};
use crate::report::{Change, Kind, Note, Outcome};
use crate::table::Rules;
use crate::tags::{self, MAX_TAGS};

/// S3 has no conditional write for lifecycle, so one rests only on a read that is no older than this.
const RECENT: Duration = Duration::from_secs(2);

pub async fn reconcile(run: &Run<'_>, target: &BucketTarget, stage: Stage) -> Outcome {
    let outcome = |changes, notes| run.outcome(Kind::Bucket, &target.name, changes, notes);
    let rules = match Rules::covering(&run.table.buckets, &target.name) {
        Ok(rules) => rules,
        Err(reason) => return Outcome::skipped(Kind::Bucket, &target.name, reason),
    };
    let (mut backoff, mut made, mut unconfirmed) = (run.deadline.backoff(), Vec::new(), Vec::<Change>::new());
    let mut tagged_first = false;
    loop {
        let (seen, BucketPlan { tags, mut lifecycle, mut notes }) = match recent_plan(run, rules, target, stage).await {
            Ok(planned) => planned,
            Err(notes) => return outcome(made, notes),
        };
        let writes = tags.writes(MAX_TAGS, &mut notes);
        // Rules see tags as they will be. A deletion that may rest on one starts only once it is really there.
        let waits = rules.reads_tags && lifecycle.changes.iter().any(|change| change.deletes_data);
        let tags_first = waits && !run.dry_run && !writes.is_empty() && !tagged_first;
        if tags_first || waits && writes.refused {
            lifecycle = LifecyclePlan::default();
        }
        notes.extend(lifecycle.notes.iter().cloned());
        if seen.region != run.place.region {
            notes.push(Note::Info(format!(
                "it is in {}, which sweeps of {} do not reach",
                seen.region, run.place.region
            )));
        }
        if run.dry_run {
            return outcome([writes.changes(), lifecycle.changes].concat(), notes);
        }
        let bucket = seen.bucket();
        let remove = async |keys: &[String]| run.account.untag_bucket(bucket, keys).await;
        let set = async |tags: &tags::Tags| run.account.tag_bucket(bucket, tags).await;
        let tagging = tags::write::write(run, (Kind::Bucket, bucket.name), writes, remove, set);
        let ((tagged, tagging), replacing) = join(tagging, replace_lifecycle(run, &seen, &lifecycle)).await;
        made.extend(tagged);
        if tags_first && tagging.is_ok() {
            tagged_first = true;
            continue;
        }

        // A write whose reply was lost has happened if the next read needs it no more.
        let earlier = std::mem::take(&mut unconfirmed);
        match &replacing {
            Ok(()) if lifecycle.changes.is_empty() && seen.lifecycle.is_some() => made.extend(earlier),
            Ok(()) => made.extend(lifecycle.changes),
            Err(_) => unconfirmed = lifecycle.changes,
        }
        let errors = [tagging.as_ref().err(), replacing.as_ref().err()];
        let again = match &replacing {
            _ if errors.iter().flatten().any(|error| error.fault == Fault::Gone) => backoff.until_visible().await,
            Err(error) => backoff.after(error).await,
            Ok(()) => false,
        };
        if !again {
            notes.extend(errors.into_iter().flatten().map(|error| match error.fault {
                Fault::Gone => Note::Deferred(format!("the bucket is not visible yet ({error})")),
                _ => Note::Failed(error.to_string()),
            }));
            return outcome(made, notes);
        }
    }
}

async fn recent_plan(
    run: &Run<'_>,
    rules: &Rules,
    target: &BucketTarget,
    stage: Stage,
) -> Result<(Observed, BucketPlan), Vec<Note>> {
    let started = Instant::now();
    let mut seen = observe(run, rules, target, stage.announced()).await.map_err(|note| vec![note])?;
    let mut planned = plan(run.table, rules, &seen)?;
    if stage == Stage::AnnouncedWithFollowUp {
        return Ok((seen, planned.only_enforced_tags()));
    }
    if planned.lifecycle.wants_contents {
        seen.list_contents(run).await;
        planned = plan(run.table, rules, &seen)?;
    }
    if !run.dry_run && planned.lifecycle.document.is_some() && started.elapsed() > RECENT {
        let read = run.deadline.retry(|| run.account.lifecycle(seen.bucket())).await;
        seen.keep_lifecycle(run, read);
        planned = plan(run.table, rules, &seen)?;
    }
    Ok((seen, planned))
}

/// Never repeated as it is: after a conflict the document may be out of date.
async fn replace_lifecycle(run: &Run<'_>, seen: &Observed, plan: &LifecyclePlan) -> CallResult<()> {
    let Some(document) = &plan.document else { return Ok(()) };
    let result = run.deadline.once(run.account.replace_lifecycle(seen.bucket(), document)).await;
    run.log_write(Kind::Bucket, &seen.name, &plan.changes, result.as_ref().err());
    result
}
