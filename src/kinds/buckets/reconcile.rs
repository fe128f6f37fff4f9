//! Observe, plan and apply, for one bucket.

use futures_util::future::join;
use tokio::time::Instant;

use super::BucketTarget;
use super::edits::{Edit, Edits};
use super::observe::{Observed, observe};
use super::plan::{BucketPlan, plan};
use crate::calls::{CallError, CallResult, Fault, RECENT};
use crate::engine::{Run, Stage};
use crate::kinds::policies::model::MAX_TAGS;
use crate::model::report::{Change, Kind, Note, Outcome};
use crate::model::tags;
use crate::table::Rules;

pub async fn reconcile(run: &Run<'_>, target: &BucketTarget, stage: Stage) -> Outcome {
    let outcome = |changes, notes| run.outcome(Kind::Bucket, &target.name, changes, notes);
    let rules = match Rules::covering(&run.table.buckets, &target.name) {
        Ok(rules) => rules,
        Err(reason) => return Outcome::skipped(Kind::Bucket, &target.name, reason),
    };
    if run.engine.is_stopped() {
        return outcome(Vec::new(), vec![Note::interrupted()]);
    }
    let (mut backoff, mut made, mut unconfirmed) = (run.deadline.backoff(), Vec::new(), Vec::<Change>::new());
    loop {
        let (seen, BucketPlan { tags, lifecycle, mut notes }) = match recent_plan(run, rules, target, stage).await {
            Ok(planned) => planned,
            Err(notes) => return outcome(made, notes),
        };
        let (read, writes, mut edits) = (Instant::now(), tags.writes(MAX_TAGS, &mut notes), lifecycle.edits);
        // Rules see tags as they will be. A deletion that may rest on one starts only once it is really there.
        let waits = rules.reads_tags && edits.start_deleting();
        if waits && writes.refused {
            edits = edits.holding_back(Edit::starts_deleting);
        }
        notes.extend(lifecycle.notes);
        if seen.region != run.place.region {
            notes.push(Note::Info(format!(
                "it is in {}, which sweeps of {} do not reach",
                seen.region, run.place.region
            )));
        }
        if run.dry_run {
            return outcome([writes.changes(), edits.changes()].concat(), notes);
        }
        let bucket = seen.bucket();
        let remove = async |keys: &[String]| run.account.untag_bucket(bucket, keys).await;
        let set = async |tags: &tags::Tags| run.account.tag_bucket(bucket, tags).await;
        let tagging = crate::rules::write::write(run, (Kind::Bucket, bucket.name), writes, remove, set);
        let ((tagged, tagging), mut replacing) = if waits {
            let (tagged, tagging) = tagging.await;
            if tagging.is_err() {
                edits = edits.holding_back(Edit::starts_deleting);
            }
            let replacing = match read.elapsed() > RECENT && tagging.is_ok() {
                true => Err(CallError::too_slow()),
                false => replace_lifecycle(run, &seen, &edits).await,
            };
            ((tagged, tagging), replacing)
        } else {
            join(tagging, replace_lifecycle(run, &seen, &edits)).await
        };
        made.extend(tagged);
        if let Some(refusal) = replacing.as_ref().err().filter(|error| error.fault == Fault::Invalid) {
            notes.push(Note::Failed(refusal.to_string()));
            edits = edits.only_stops();
            replacing = replace_lifecycle(run, &seen, &edits).await;
        }

        // A write whose reply was lost has happened if the next read needs it no more.
        let earlier = std::mem::take(&mut unconfirmed);
        match &replacing {
            Ok(()) if edits.is_empty() && seen.lifecycle.is_some() && !waits => made.extend(earlier),
            Ok(()) => made.extend(edits.changes()),
            Err(_) => unconfirmed = edits.changes(),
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
    if planned.lifecycle.wants_contents || planned.lifecycle.wants_versioning {
        seen.look_closer(run, planned.lifecycle.wants_contents, planned.lifecycle.wants_versioning).await;
        planned = plan(run.table, rules, &seen)?;
    }
    if run.dry_run {
        return Ok((seen, planned));
    }
    let mut table_check = None;
    if planned.lifecycle.edits.start_deleting() {
        table_check = Some(run.check_table().await);
    }
    if !planned.lifecycle.edits.is_empty() && started.elapsed() > RECENT {
        seen.refresh(run, rules).await.map_err(|error| vec![Note::Failed(error.to_string())])?;
        planned = plan(run.table, rules, &seen)?;
    }
    if planned.lifecycle.edits.start_deleting() {
        let checked = match table_check {
            Some(checked) => checked,
            None => run.check_table().await,
        };
        if let Err(note) = checked {
            planned.lifecycle.edits = planned.lifecycle.edits.holding_back(Edit::starts_deleting);
            planned.notes.push(note);
        }
    }
    Ok((seen, planned))
}

/// Never repeated as it is: after a conflict the document may be out of date.
async fn replace_lifecycle(run: &Run<'_>, seen: &Observed, edits: &Edits) -> CallResult<()> {
    if edits.is_empty() {
        return Ok(());
    }
    let result = run.deadline.once(run.account.replace_lifecycle(seen.bucket(), &edits.document())).await;
    run.log_write(Kind::Bucket, &seen.name, &edits.changes(), result.as_ref().err());
    result
}
