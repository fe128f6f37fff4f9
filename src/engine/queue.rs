//! Jobs as versioned messages on two FIFO queues.

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Cause, Job, Lane, Listing, Origin, Trail, Turn, Work};
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::document::{Version1, quoted};
use crate::model::{Place, Target, is_region};
use crate::reconcile::Naming;
use crate::table::KindId;
use crate::table::store::pointer::sha256;

/// Unknown fields are accepted, so that messages in flight survive a rollback of the function.
#[derive(Serialize, Deserialize)]
pub struct Message {
    version: Version1,
    trigger: String,
    cause: Cause,
    /// Follow-ups count from 1. A sweep's work has 0.
    attempt: u32,
    dry_run: bool,
    rules_version: Option<i64>,
    /// Its `type` is a kind's word, a kind's listing, or `check_table`.
    work: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trail: Option<Trail>,
}

const CHECK_TABLE: &str = "check_table";

impl Message {
    /// A version 1 message is for the place whose queue it is on.
    pub fn into_job(self, place: &Rc<Place>, item: usize) -> Result<Job, String> {
        let work = self.read_work(place)?;
        let origin = Rc::new(Origin { trigger: self.trigger, cause: self.cause, dry_run: self.dry_run, item });
        let turn = if self.attempt == 0 { Turn::Sweep } else { Turn::FollowUp(self.attempt) };
        Ok(Job { origin, place: place.clone(), turn, rules_version: self.rules_version, work })
    }

    fn field<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<T, String> {
        serde_json::from_value(self.work[key].clone()).map_err(|error| format!("`{key}`: {error}"))
    }

    fn read_work(&self, place: &Place) -> Result<Work, String> {
        let word: String = self.field("type")?;
        for kind in KindId::all() {
            if word == kind.spec().listing {
                let trail = self.trail.clone().unwrap_or_default();
                return Ok(Work::Listing(kind, Listing { group: None, cursor: self.field("cursor")?, trail }));
            }
            if let Some(single) = kind.spec().single.as_ref().filter(|_| word == kind.spec().word) {
                let Some(Naming::Resource(id)) =
                    kind.recogniser().named(&self.field::<String>(single.id_field)?, place)
                else {
                    return Err(format!("`{}` must be {}", single.id_field, single.wanted));
                };
                let region = self.field::<Option<String>>("region")?.filter(|region| is_region(region));
                return Ok(Work::Resource(
                    kind,
                    Target { id, region, creation: self.field("creation")?, listed: None },
                ));
            }
        }
        if word == CHECK_TABLE { Ok(Work::CheckTable) } else { Err(format!("the type {} is unknown", quoted(&word))) }
    }
}

#[derive(Clone, Debug)]
pub struct Envelope {
    pub group: String,
    pub deduplication_id: String,
    pub body: String,
}

impl Envelope {
    pub fn of(job: &Job) -> Self {
        let Origin { trigger, cause, dry_run, .. } = (*job.origin).clone();
        // A listing's group has its sweep in it, so that one that keeps failing holds up no other.
        let listing_group = |what: &str| format!("list-{what}/{}", &sha256(&trigger)[..16]);
        let (group, work, trail) = match (&job.work, job.work.kind().and_then(|kind| kind.spec().single.as_ref())) {
            (Work::CheckTable, _) => (listing_group("table"), json!({"type": CHECK_TABLE}), None),
            (Work::Resource(kind, Target { id, region, creation, .. }), Some(single)) => {
                let work =
                    json!({"type": kind.spec().word, single.id_field: id, "region": region, "creation": creation});
                (format!("{}/{id:.120}", single.queue_group), work, None)
            }
            (Work::Listing(kind, Listing { cursor, trail, .. }), Some(single)) => {
                let work = json!({"type": kind.spec().listing, "cursor": cursor});
                (listing_group(&format!("{}s", single.queue_group)), work, Some(trail.clone()))
            }
            (Work::Resource(kind, _) | Work::Listing(kind, _), None) => {
                (kind.spec().listing.replace('_', "-"), json!({"type": kind.spec().listing}), None)
            }
        };
        let attempt = if let Turn::FollowUp(count) = job.turn { count } else { 0 };
        // SQS drops a repeated id for five minutes. That must merge a duplicated event and nothing else.
        let deduplication_id = sha256(&json!([trigger, work, trail, attempt, dry_run]).to_string());
        let message = Message {
            version: Version1,
            trigger,
            cause,
            attempt,
            dry_run,
            rules_version: job.rules_version,
            work,
            trail,
        };
        Self { group, deduplication_id, body: json!(message).to_string() }
    }
}

#[async_trait(?Send)]
pub trait Queue {
    /// Sends up to ten. Returns the place and the cause of each that was refused.
    async fn send(&self, lane: Lane, batch: &[Envelope]) -> CallResult<Vec<(usize, String)>>;
}

/// Succeeds only if every message was accepted. Repeats are harmless, since SQS deduplicates them.
pub async fn send(queue: &dyn Queue, jobs: &[(Lane, Job)], deadline: Deadline) -> CallResult<()> {
    let batches = jobs.chunk_by(|(one, _), (next, _)| one == next).flat_map(|run| run.chunks(10));
    let sends = stream::iter(batches).map(|batch| async move {
        let waiting = RefCell::new(batch.iter().map(|(_, job)| Envelope::of(job)).collect::<Vec<_>>());
        let attempt = || async {
            let envelopes = waiting.borrow().clone();
            let refused = queue.send(batch[0].0, &envelopes).await?;
            *waiting.borrow_mut() = refused.iter().filter_map(|(index, _)| envelopes.get(*index).cloned()).collect();
            match refused.first() {
                Some((_, cause)) => Err(CallError::new("sqs:SendMessageBatch", Fault::Transient, cause)),
                None => Ok(()),
            }
        };
        deadline.retry(attempt).await
    });
    sends.buffer_unordered(5).try_collect().await
}
