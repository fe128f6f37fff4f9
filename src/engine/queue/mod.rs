//! Sends jobs to the two FIFO queues, and reads them back.

mod message;
mod old_messages;

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
pub use message::{OutgoingMessage, read_jobs};

use super::job::Job;
use crate::calls::{CallError, CallResult, Deadline, Fault};

/// SQS's limit for SendMessageBatch.
const BATCH: usize = 10;
const BATCHES_AT_ONCE: usize = 5;
/// A table with more kinds than this puts several listings in each message. Most of its types have no resources in most
/// places, and a message for each would cost more than the listing does.
const MANY_KINDS: usize = 60;
const FIRST_PAGES_IN_A_MESSAGE: usize = 25;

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

/// Queues the jobs, and fails unless SQS accepts every message. Sending a message twice is harmless, since SQS drops
/// the duplicate.
pub async fn send(
    queue: &dyn Queue,
    jobs: &[(QueueName, Job)],
    kinds_in_table: usize,
    deadline: Deadline,
) -> CallResult<()> {
    let can_share = |(_, one): &(QueueName, Job), (_, next): &(QueueName, Job)| {
        kinds_in_table > MANY_KINDS
            && one.is_first_page()
            && next.is_first_page()
            && one.place == next.place
            && Rc::ptr_eq(&one.origin, &next.origin)
    };
    let messages: Vec<_> = jobs.chunk_by(can_share).flat_map(|alike| alike.chunks(FIRST_PAGES_IN_A_MESSAGE)).collect();
    let batches = messages.chunk_by(|one, next| one[0].0 == next[0].0).flat_map(|same_queue| same_queue.chunks(BATCH));
    let sends = stream::iter(batches).map(|batch| async move {
        let (queue_name, _) = batch[0][0];
        let unsent = RefCell::new(batch.iter().map(|jobs| OutgoingMessage::of(jobs)).collect::<Vec<_>>());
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
