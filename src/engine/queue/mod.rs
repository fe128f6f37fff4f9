//! Sends jobs to the two FIFO queues, and reads them back.

mod message;
mod old_messages;

use std::cell::RefCell;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
pub use message::{OutgoingMessage, read_job};

use super::job::Job;
use crate::calls::{CallError, CallResult, Deadline, Fault};

/// SQS's limit for SendMessageBatch.
const BATCH: usize = 10;
const BATCHES_AT_ONCE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueName {
    /// Delays each message. That gives a resource's creator time to finish setting it up, and gives AWS's eventually
    /// consistent reads time to catch up.
    FollowUp,
    /// Has no delay. The stack's `SweepConcurrency` limits how many invocations work on this queue at once.
    Sweep,
}

#[async_trait(?Send)]
pub trait Queue {
    /// Sends up to ten messages. Returns the index of each message that SQS refused, with the reason.
    async fn send(&self, queue_name: QueueName, batch: &[OutgoingMessage]) -> CallResult<Vec<(usize, String)>>;
}

/// Succeeds only if every message was accepted. Sending one twice is harmless, since SQS deduplicates it.
pub async fn send(queue: &dyn Queue, jobs: &[(QueueName, Job)], deadline: Deadline) -> CallResult<()> {
    let batches = jobs.chunk_by(|(one, _), (next, _)| one == next).flat_map(|same_queue| same_queue.chunks(BATCH));
    let sends = stream::iter(batches).map(|batch| async move {
        let queue_name = batch[0].0;
        let unsent = RefCell::new(batch.iter().map(|(_, job)| OutgoingMessage::of(job)).collect::<Vec<_>>());
        let attempt = || async {
            let messages = unsent.borrow().clone();
            let refused = queue.send(queue_name, &messages).await?;
            *unsent.borrow_mut() = refused.iter().filter_map(|(index, _)| messages.get(*index).cloned()).collect();
            match refused.first() {
                Some((_, cause)) => Err(CallError::new("sqs:SendMessageBatch", Fault::Transient, cause)),
                None => Ok(()),
            }
        };
        deadline.retry(attempt).await
    });
    sends.buffer_unordered(BATCHES_AT_ONCE).try_collect().await
}
