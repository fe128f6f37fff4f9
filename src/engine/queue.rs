//! Later work, as versioned messages on two FIFO queues.

use std::cell::RefCell;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::payloads::Cause;
use crate::calls::{CallError, CallResult, Deadline, Fault, MAX_PAGES};
use crate::document::Version1;
use crate::kinds::buckets::BucketTarget;
use crate::kinds::nodes::NodeId;
use crate::table::store::pointer::sha256;

/// After this many follow-ups, a resource is left to the sweeps.
pub const MAX_ATTEMPTS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Delayed, so that a resource's creator can finish and S3's stale reads can pass.
    FollowUp,
    /// Not delayed, and served by few functions at once.
    Sweep,
}

/// Unknown fields are accepted, so that messages in flight survive a rollback of the function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub version: Version1,
    /// The event or sweep that this work comes from.
    pub trigger: String,
    pub cause: Cause,
    /// Follow-ups count from 1. A sweep's work has 0.
    pub attempt: u32,
    pub dry_run: bool,
    /// The work must not be done with an older table.
    pub rules_version: Option<i64>,
    pub work: Work,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trail: Option<Trail>,
}

/// How far a listing has come. It keeps the token of each page whose number is a power of two, so tokens that
/// go round in a circle meet the kept one before long.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trail {
    page: usize,
    kept: String,
}

impl Trail {
    pub fn follow(&self, token: &str) -> CallResult<Self> {
        let (page, hash) = (self.page + 1, sha256(token));
        if hash == self.kept || page > MAX_PAGES {
            return Err(CallError::repeated_page());
        }
        Ok(Self { page, kept: if page.is_power_of_two() { hash } else { self.kept.clone() } })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Work {
    Bucket(BucketTarget),
    ManagedInstance {
        id: NodeId,
    },
    SnapshotPolicies,
    ListBuckets {
        cursor: Option<String>,
    },
    ListManagedInstances {
        cursor: Option<String>,
    },
    /// Sweeps if the table is newer than `rules_version`: the read after a change event can be stale.
    CheckTable,
}

#[derive(Clone, Debug)]
pub struct Envelope {
    pub group: String,
    pub deduplication_id: String,
    pub body: String,
}

impl Message {
    pub fn with(&self, work: Work) -> Self {
        Self { work, trail: None, ..self.clone() }
    }

    pub fn lane(&self) -> Lane {
        if self.attempt == 0 { Lane::Sweep } else { Lane::FollowUp }
    }

    pub fn envelope(&self) -> Envelope {
        // A listing's group has its sweep in it, so that one that keeps failing holds up no other.
        let listing = |kind: &str| format!("list-{kind}/{}", &sha256(&self.trigger)[..16]);
        let (group, cursor) = match &self.work {
            Work::Bucket(bucket) => (format!("bucket/{:.120}", bucket.name), Some(&bucket.name)),
            Work::ManagedInstance { id } => (format!("node/{id}"), None),
            Work::SnapshotPolicies => ("snapshot-policies".into(), None),
            Work::ListBuckets { cursor } => (listing("buckets"), cursor.as_ref()),
            Work::ListManagedInstances { cursor } => (listing("nodes"), cursor.as_ref()),
            Work::CheckTable => (listing("table"), None),
        };
        // SQS drops a repeated id for five minutes. That must merge a duplicated event and nothing else.
        let page = self.trail.as_ref().map(|trail| trail.page);
        let identity = serde_json::json!([self.trigger, group, cursor, page, self.attempt, self.dry_run]);
        Envelope { group, deduplication_id: sha256(&identity.to_string()), body: serde_json::json!(self).to_string() }
    }
}

#[async_trait(?Send)]
pub trait Queue {
    /// Sends up to ten. Returns the place and the cause of each that was refused.
    async fn send(&self, lane: Lane, batch: &[Envelope]) -> CallResult<Vec<(usize, String)>>;
}

/// Succeeds only if every message was accepted. Repeats are harmless, since SQS deduplicates them.
pub async fn send(queue: &dyn Queue, messages: &[Message], deadline: Deadline) -> CallResult<()> {
    let batches = messages.chunk_by(|a, b| a.lane() == b.lane()).flat_map(|run| run.chunks(10));
    let sends = stream::iter(batches).map(|batch| async move {
        let waiting = RefCell::new(batch.iter().map(Message::envelope).collect::<Vec<_>>());
        let attempt = || async {
            let envelopes = waiting.borrow().clone();
            let refused = queue.send(batch[0].lane(), &envelopes).await?;
            *waiting.borrow_mut() = refused.iter().filter_map(|(index, _)| envelopes.get(*index).cloned()).collect();
            refused
                .first()
                .map_or(Ok(()), |(_, cause)| Err(CallError::new("sqs:SendMessageBatch", Fault::Transient, cause)))
        };
        deadline.retry(attempt).await
    });
    sends.buffer_unordered(5).try_collect().await
}
