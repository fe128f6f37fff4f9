//! Observe, plan and apply, for all the snapshot policies of the region.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::model::Policy;
use super::plan::{PolicyPlan, Situation, Step, plan};
use super::read::{PolicyRule, PolicyState};
use crate::calls::{CallResult, Fault, RECENT};
use crate::engine::Run;
use crate::model::report::{Change, Kind, Note, Outcome};
use crate::model::tags::Tags;
use crate::rules::matching::Verdict;

const KIND: Kind = Kind::SnapshotPolicy;

type Listing = Vec<(String, Tags)>;

pub async fn reconcile(run: &Run<'_>) -> Vec<Outcome> {
    let Some(rules) = &run.table.snapshot_policies else {
        return vec![Outcome::skipped(KIND, "*", "the table has no section for this kind of resource")];
    };
    let listing = match run.deadline.retry(|| run.account.list_policies()).await {
        Ok(listing) => listing,
        Err(error) => return vec![Outcome::failed(KIND, "*", error)],
    };
    let key = run.table.owner.policy_key();
    let dropped = listing.iter().filter_map(|(_, tags)| tags.get(&key));
    let dropped: BTreeSet<_> = dropped.filter(|name| !rules.iter().any(|rule| rule.name == **name)).collect();
    let others = listing.iter().filter(|(_, tags)| !tags.contains_key(&key) && !rules.is_empty());
    // These only feed a warning, so one that cannot be read is no failure.
    let others: Vec<_> = read(run, others.map(|(id, _)| id.clone())).await.into_iter().flatten().collect();

    // Dropped policies go first, so that a renamed policy's targets are free for its successor.
    let mut outcomes = Vec::new();
    for (name, rule) in
        dropped.into_iter().map(|name| (name, None)).chain(rules.iter().map(|rule| (&rule.name, Some(rule))))
    {
        let mut changes = Vec::new();
        let result = settle(run, name, rule, listing.clone(), &others, &mut changes).await;
        let notes = result.unwrap_or_else(|error| vec![Note::Failed(error.to_string())]);
        outcomes.push(run.outcome(KIND, name, changes, notes));
    }
    outcomes
}

/// A policy that was deleted since the listing is left out.
async fn read(run: &Run<'_>, ids: impl Iterator<Item = String>) -> Vec<CallResult<(String, Policy)>> {
    let reads = stream::iter(ids)
        .map(|id| async move { Ok((id.clone(), run.deadline.retry(|| run.account.policy(&id)).await?)) });
    let results: Vec<CallResult<_>> = reads.buffered(4).collect().await;
    results.into_iter().filter(|result| !result.as_ref().is_err_and(|error| error.fault == Fault::Gone)).collect()
}

async fn settle(
    run: &Run<'_>,
    name: &str,
    listed_rule: Option<&PolicyRule>,
    mut listing: Listing,
    others: &[(String, Policy)],
    changes: &mut Vec<Change>,
) -> CallResult<Vec<Note>> {
    if run.engine.is_stopped() {
        return Ok(vec![Note::interrupted()]);
    }
    let key = run.table.owner.policy_key();
    let rule = listed_rule.filter(|rule| matches!(rule.matcher.verdict(run.place), Verdict::Matched));
    let (mut backoff, mut created, mut unconfirmed) = (run.deadline.backoff(), None, None);
    let mut reread = false;
    'planning: loop {
        // The listing may lag a create, so the id that was just made is read whether it is listed or not.
        let ids = listing.iter().filter(|(_, tags)| tags.get(&key).is_some_and(|value| value == name));
        let ids: BTreeSet<_> = ids.map(|(id, _)| id.clone()).chain(created.clone()).collect();
        let started = Instant::now();
        let ours = read(run, ids.into_iter()).await.into_iter().collect::<CallResult<Vec<_>>>()?;
        if ours.is_empty() && rule.is_none() {
            return Ok(vec![Note::Skipped("its `match` or `exclude` leaves out this account or region".into())]);
        }
        let situation = Situation { table: run.table, rule, ours: &ours, others, default_role: run.dlm_role };
        let PolicyPlan { steps, mut notes } = plan(&situation);
        if listed_rule.is_some_and(|rule| rule.dry_run) {
            return Ok(rehearsal(name, rule, &steps, notes));
        }
        if run.dry_run {
            changes.extend(steps.into_iter().flat_map(Step::changes));
            return Ok(notes);
        }
        let [Step::Create(definition, tags, change)] = steps.as_slice() else {
            let earlier = unconfirmed.take();
            changes.extend(earlier.filter(|_| !matches!(steps.first(), Some(Step::Update(..)))));
            for step in steps {
                let update = if let Step::Update(.., change) = &step { Some(change.clone()) } else { None };
                if step.clone().changes().iter().any(|change| change.deletes_data) {
                    if let Err(note) = run.check_table().await {
                        notes.push(note);
                        continue;
                    }
                    if started.elapsed() > RECENT && !std::mem::replace(&mut reread, true) {
                        continue 'planning;
                    }
                }
                match apply(run, name, step, changes).await {
                    Ok(()) => {}
                    // An update replaces the details whole, so after a wait it is planned again.
                    Err(error) if update.is_some() && backoff.after(&error).await => {
                        unconfirmed = update;
                        continue 'planning;
                    }
                    Err(error) => return Ok([vec![Note::Failed(error.to_string())], notes].concat()),
                }
            }
            return Ok(notes);
        };
        if created.is_some() {
            return Ok(notes);
        }
        // Create has no idempotency token. Whatever it answers, list again: the reply may have been
        // lost, or another run may have made a twin.
        let result = run.deadline.once(run.account.create_policy(definition, tags)).await;
        run.log_write(KIND, name, std::slice::from_ref(change), result.as_ref().err());
        match result {
            Ok(id) => {
                changes.push(Change { key: id.clone(), ..change.clone() });
                (created, unconfirmed) = (Some(id), None);
            }
            Err(error) if backoff.after(&error).await => unconfirmed = Some(change.clone()),
            Err(error) => return Ok([vec![Note::Failed(error.to_string())], notes].concat()),
        }
        listing = run.deadline.retry(|| run.account.list_policies()).await?;
    }
}

fn rehearsal(name: &str, rule: Option<&PolicyRule>, steps: &[Step], notes: Vec<Note>) -> Vec<Note> {
    let verbs = steps.iter().map(|step| match step {
        Step::Create(..) if rule.is_some_and(|rule| rule.state == PolicyState::Disabled) => {
            "create the policy, disabled".into()
        }
        Step::Create(..) => "create the policy".into(),
        Step::Update(id, ..) => format!("update {id}"),
        Step::Disable(id, _) => format!("disable {id}"),
        Step::Delete(id, _) => format!("delete {id}"),
        Step::Retag(id, _) => format!("change the tags of {id}"),
    });
    let would = verbs.chain(notes.iter().map(|note| format!("report: {note}")));
    would.map(|would| Note::Info(format!("policy {name} is a dry run; it would {would}"))).collect()
}

async fn apply(run: &Run<'_>, name: &str, step: Step, changes: &mut Vec<Change>) -> CallResult<()> {
    let (account, deadline) = (run.account, run.deadline);
    let (result, change) = match step {
        Step::Create(definition, tags, change) => {
            (deadline.once(account.create_policy(&definition, &tags)).await.map(drop), change)
        }
        Step::Update(id, definition, change) => (deadline.once(account.update_policy(&id, &definition)).await, change),
        Step::Disable(id, change) => (deadline.retry(|| account.disable_policy(&id)).await, change),
        Step::Delete(id, change) => {
            let result = deadline.retry(|| account.delete_policy(&id)).await;
            (result.or_else(|error| if error.fault == Fault::Gone { Ok(()) } else { Err(error) }), change)
        }
        Step::Retag(id, writes) => {
            let remove = async |keys: &[String]| account.untag_policy(&id, keys).await;
            let set = async |tags: &Tags| account.tag_policy(&id, tags).await;
            let (made, result) = crate::rules::write::write(run, (KIND, name), writes, remove, set).await;
            changes.extend(made);
            return result;
        }
    };
    run.log_write(KIND, name, std::slice::from_ref(&change), result.as_ref().err());
    result.map(|()| changes.push(change))
}
