//! The one loop, for any kind: observe, plan, filter, write, report.

pub mod approval;
mod disputes;
pub mod event;
pub mod journal;
pub mod kind;
pub mod plan;
mod recording;
mod refusals;
pub mod undoing;
mod write;

#[rustfmt::skip]
pub use {approval::*, event::*, journal::*, kind::*, plan::*, undoing::*};

use std::borrow::Cow;

use futures_util::{StreamExt, stream};
use refusals::KeySearch;
use tokio::time::Instant;
use write::{Next, Writer};

use crate::model::{Assessment, Change, Note, Outcome, Side};

/// For one resource. The most urgent are kept.
const MAX_NOTES: usize = 100;

/// One outcome for each task, in order.
pub async fn reconcile<K: Kind>(
    kind: &K,
    survey: &Survey<'_, K>,
    port: &K::Writes,
    tasks: &[Task<'_>],
) -> Vec<Outcome> {
    let Spec { batch, at_once, .. } = kind.spec();
    let batches = stream::iter(tasks.chunks(batch)).map(|tasks| async move {
        let read_at = Instant::now();
        let observed = match survey.supervisor.is_stopped() {
            true => tasks.iter().map(|_| Err(Note::Interrupted)).collect(),
            false => kind.observe(survey, tasks).await,
        };
        let each = stream::iter(tasks.iter().zip(observed)).map(|(task, seen)| async move {
            let mut writer = Writer::new(kind, survey.context, port, task, read_at);
            let mut assessment = None;
            let settled = settle(kind, survey, task, seen, &mut writer, &mut assessment).await;
            survey.supervisor.advance();
            let notes = settled.unwrap_or_else(|note| vec![note]);
            Outcome { assessment, ..outcome(survey, (kind.spec().word, &task.target.id), writer.made, notes) }
        });
        each.buffered(at_once).collect::<Vec<_>>().await
    });
    batches.buffered(at_once.div_ceil(batch)).concat().await
}

async fn settle<K: Kind>(
    kind: &K,
    survey: &Survey<'_, K>,
    task: &Task<'_>,
    seen: Result<K::Seen, Note>,
    writer: &mut Writer<'_, K>,
    assessment: &mut Option<Box<Assessment>>,
) -> Result<Vec<Note>, Note> {
    let mut seen = if survey.supervisor.is_stopped() { Err(Note::Interrupted) } else { seen }?;
    let (subject, mut terms) = ((kind.spec().word, task.target.id.as_str()), Cow::Borrowed(survey.terms));
    let mut contested = Vec::new();
    let mut refusals = KeySearch::default();
    let mut notes = loop {
        let mut plan = match (survey.undoing, survey.reversal(subject.0, subject.1)) {
            (None, _) => kind.plan(&terms, survey.rules, &seen),
            (_, Some(reversal)) => kind.plan_undo(&terms, survey.rules, &seen, reversal).into_undo_of(reversal),
            (_, None) => Plan::of_notes(Vec::new()),
        };
        if !plan.wants.is_empty() {
            seen = kind.observe_again(survey, task, seen, Look::Closer(plan.wants)).await?;
            continue;
        }
        *assessment = plan.assessment.take();
        if let Some(approval) = task.approval {
            plan = approval.filter(survey.context, subject, plan);
        }
        if let Some(why) = survey.supervisor.only_stops(subject) {
            plan = plan.only_stops(why);
        }
        if task.dry_run {
            return Ok(writer.rehearse(plan));
        }
        let plan = writer.unless_the_table_changed(plan).await;
        let plan = writer.without_unsafe_starts(plan).await;
        let made_before = writer.made.len();
        let look = match writer.carry_out(plan, &seen).await {
            Next::Done(notes) if !refusals.has_untried_keys() => break notes,
            Next::Again(look) => Some(look),
            Next::Without(keys) => {
                terms.to_mut().kept_keys.extend_from_slice(&keys);
                contested.extend(keys);
                None
            }
            next => {
                if let Next::Refused(call) = next {
                    refusals.learn(call);
                }
                terms.to_mut().kept_keys = [contested.clone(), refusals.keys_to_keep()].concat();
                (writer.made.len() > made_before).then_some(Look::Afresh)
            }
        };
        if let Some(look) = look {
            seen = kind.observe_again(survey, task, seen, look).await?;
            writer.read_at = Instant::now();
        }
    };
    notes.extend(refusals.failures(writer.made.iter().any(|change| survey.is_marker(change))));
    notes.extend(contested.into_iter().map(Note::Contested));
    // Last, since the write that replaced theirs may be this one.
    if let Some(theirs) = &task.target.their_write
        && let Some(lacking) = kind.lacks(&terms, &seen, theirs)
    {
        notes.extend(disputes::lost_race(survey, subject, theirs, &lacking).await);
    }
    Ok(notes)
}

fn outcome(
    context: &Context,
    subject: (&'static str, &str),
    mut changes: Vec<Change>,
    mut notes: Vec<Note>,
) -> Outcome {
    // The marker changes with nearly every tag, so it is reported only when nothing else explains a write.
    if !changes.iter().all(|change| context.is_marker(change)) {
        changes.retain(|change| !context.is_marker(change));
    }
    // Tags are removed before others are set, but read better the other way round.
    for tags in changes.chunk_by_mut(|one, next| one.is_of_tag() && next.is_of_tag()) {
        tags.sort_by_key(|change| matches!(change.after, Side::Absent));
    }
    changes.shrink_to_fit();
    if notes.len() > MAX_NOTES {
        notes.sort_by_key(Note::urgency);
        let more = notes.drain(MAX_NOTES..).count();
        notes.push(Note::Info(format!("and {more} more notes")));
    }
    notes.shrink_to_fit();
    Outcome::new(context.place, subject, changes, notes)
}
