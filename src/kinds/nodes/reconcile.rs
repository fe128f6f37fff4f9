//! Observe, plan and apply, for nodes.

use futures_util::{StreamExt, stream};

use super::observe::{AT_ONCE, Observed, observe, obstacle};
use super::{BATCH, NodeId};
use crate::calls::{CallError, Fault};
use crate::engine::{Progress, Run, Stage};
use crate::kinds::policies::model::MAX_TAGS;
use crate::model::report::{Kind, Note, Outcome};
use crate::model::tags::Tags;
use crate::rules::evaluate::Evaluation;
use crate::rules::marker::Ownership;
use crate::rules::tag_plan::{TagPlan, TagWrites};
use crate::table::{Rules, Table};

const KIND: Kind = Kind::ManagedInstance;

pub fn evaluate<'a>(table: &Table, rules: &'a Rules, seen: &'a Observed) -> Evaluation<'a> {
    Evaluation::of(rules, seen, &seen.tags, Ownership::read(table, seen.id.as_str(), &seen.tags))
}

/// Pure: no clock, no calls.
fn plan(table: &Table, rules: &Rules, seen: &Observed) -> (TagWrites, Vec<Note>) {
    if let Some(exemption) = table.exemption(&seen.tags) {
        return (TagWrites::default(), vec![exemption]);
    }
    let evaluation = evaluate(table, rules, seen);
    let plan = TagPlan::from_evaluation(&evaluation);
    let mut notes: Vec<_> =
        seen.failure.iter().map(|error| Note::Failed(error.to_string())).chain(evaluation.notes).collect();
    (plan.writes(MAX_TAGS, &mut notes), notes)
}

/// One outcome for each node, in order.
pub async fn reconcile(run: &Run<'_>, nodes: &[(NodeId, Stage)]) -> Vec<Outcome> {
    let covering = |id: &NodeId| Rules::covering(&run.table.managed_instances, id.as_str());
    let covered: Vec<_> = nodes.iter().filter(|(id, _)| covering(id).is_ok()).cloned().collect();
    (run.progress)(Progress::Found(covered.len()));
    let mut outcomes = Vec::with_capacity(covered.len());
    if let Some(rules) = &run.table.managed_instances {
        for batch in covered.chunks(BATCH) {
            let observed = batch.iter().zip(observe(run, rules, batch).await);
            let applied = stream::iter(observed).map(|((id, stage), seen)| async move {
                match seen {
                    Ok(_) if run.engine.is_stopped() => Outcome::noted(KIND, id.as_str(), Note::interrupted()),
                    Ok(seen) => apply(run, rules, &seen, *stage).await,
                    Err(note) => Outcome::noted(KIND, id.as_str(), note),
                }
            });
            outcomes.extend(
                applied.buffered(AT_ONCE).inspect(|_| (run.progress)(Progress::Finished)).collect::<Vec<_>>().await,
            );
        }
    }
    let mut outcomes = outcomes.into_iter();
    let in_order = nodes.iter().filter_map(|(id, _)| match covering(id) {
        Ok(_) => outcomes.next(),
        Err(reason) => Some(Outcome::skipped(KIND, id.as_str(), reason)),
    });
    in_order.collect()
}

async fn apply(run: &Run<'_>, rules: &Rules, seen: &Observed, stage: Stage) -> Outcome {
    let (id, (writes, mut notes)) = (&seen.id, plan(run.table, rules, seen));
    if run.dry_run {
        return run.outcome(KIND, id.as_str(), writes.changes(), notes);
    }
    let remove = async |keys: &[String]| run.ssm_pace.call(run.account.untag_node(id, keys)).await;
    let set = async |tags: &Tags| {
        let mut backoff = run.deadline.backoff();
        loop {
            match run.ssm_pace.call(run.account.tag_node(id, tags)).await {
                Err(CallError { fault: Fault::Gone, .. }) if stage.announced() && backoff.until_visible().await => {}
                result => return result,
            }
        }
    };
    let (changes, result) = crate::rules::write::write(run, (KIND, id.as_str()), writes, remove, set).await;
    notes.extend(result.err().map(|error| obstacle(&error, stage)));
    run.outcome(KIND, id.as_str(), changes, notes)
}
