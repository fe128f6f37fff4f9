//! The loop that brings resources of any kind in line with the table. It reads a resource, plans its changes, drops
//! those that are not allowed now, writes the rest and reports the outcome.
//!
//! Start with `kind.rs`, which says what each kind of resource provides, and `plan.rs`.

pub mod approval;
mod disputes;
pub mod event;
pub mod journal;
pub mod kind;
pub mod other_tools;
pub mod plan;
mod recording;
pub mod records;
mod refusals;
mod settle;
pub mod undoing;
mod write;

pub use approval::Approval;
pub use event::{Event, EventMeaning, RECORDED_CALL};
pub use journal::{DEFAULT_DAYS, Journal, JournalError, JournalStore, Search, Topic};
pub use kind::{
    Context, CreatingCall, Groups, History, Individual, Kind, KindInfo, ManualGroups, ParsedName, ReadContext, Reread,
    RunHooks, Spec, Stage, Task,
};
pub use plan::{Plan, Repeat, Step};
pub use records::Records;
pub use undoing::Undoing;

use futures_util::{StreamExt, stream};
use settle::ResourceRun;
use tokio::time::Instant;

use crate::model::{Change, Note, Outcome, Side};

/// The most notes that are reported for one resource. If there are more, the most urgent are kept.
const MAX_NOTES: usize = 100;

/// Reads the resources in batches, and brings each in line with the table. Returns one outcome per task, in order.
pub async fn reconcile<K: Kind>(
    kind: &K,
    reading: &ReadContext<'_, K>,
    port: &K::Writes,
    tasks: &[Task<'_>],
) -> Vec<Outcome> {
    let Spec { batch, at_once, .. } = kind.spec();
    let batches = stream::iter(tasks.chunks(batch)).map(|tasks| async move {
        let read_at = Instant::now();
        let observed = if reading.hooks.is_stopped() {
            tasks.iter().map(|_| Err(Note::Interrupted)).collect()
        } else {
            kind.observe(reading, tasks).await
        };
        let each = stream::iter(tasks.iter().zip(observed)).map(|(task, seen)| async move {
            let mut resource = ResourceRun::new(kind, reading, port, task, read_at);
            let notes = resource.settle(seen).await.unwrap_or_else(|note| vec![note]);
            reading.hooks.advance();
            let subject = (kind.spec().word, task.target.id.as_str());
            let outcome = outcome(reading, subject, resource.writer.made, notes);
            Outcome { assessment: resource.assessment, terraform: resource.source_edits, ..outcome }
        });
        each.buffered(at_once).collect::<Vec<_>>().await
    });
    batches.buffered(at_once.div_ceil(batch)).concat().await
}

fn outcome(
    context: &Context,
    subject: (&'static str, &str),
    mut changes: Vec<Change>,
    mut notes: Vec<Note>,
) -> Outcome {
    // The marker tag is updated along with most tag changes, so report it only if it is the only change.
    if !changes.iter().all(|change| context.is_marker(change)) {
        changes.retain(|change| !context.is_marker(change));
    }
    // Tags are removed before others are set, but the report is easier to read if it lists the removals last.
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
