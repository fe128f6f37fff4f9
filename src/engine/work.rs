//! Does queued work: resources, and the steps of a sweep.

use futures_util::future::{join_all, join3};

use super::payloads::Cause;
use super::queue::{MAX_ATTEMPTS, Message, Work};
use super::{Engine, Run, Stage, dispatch, inline, queue};
use crate::calls::{CallError, CallResult, Deadline, Fault, Page};
use crate::kinds::buckets::BucketTarget;
use crate::kinds::nodes::{NodeFilter, observe};
use crate::kinds::{nodes, policies};
use crate::model::report::{Note, Outcome, Status};
use crate::table::store::Freshness;

impl Engine {
    /// The outcomes of each message, in order. No two messages may be of one group.
    pub(super) async fn work(&self, run: &Run<'_>, messages: &[&Message]) -> Vec<Vec<Outcome>> {
        let (mut buckets, mut nodes, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for message in messages {
            let stage = if message.cause == Cause::Creation { Stage::Settling } else { Stage::Established };
            match &message.work {
                Work::Bucket(bucket) => buckets.push((bucket.clone(), stage)),
                Work::ManagedInstance { id } => nodes.push((id.clone(), stage)),
                _ => steps.push(self.step(run, message)),
            }
        }
        let (buckets, nodes, steps) =
            join3(inline::reconcile_buckets(run, &buckets), nodes::reconcile(run, &nodes), join_all(steps)).await;
        let (mut buckets, mut nodes, mut steps) = (buckets.into_iter(), nodes.into_iter(), steps.into_iter());
        let mut outcomes: Vec<Vec<_>> = messages
            .iter()
            .map(|message| match message.work {
                Work::Bucket(_) => buckets.next().into_iter().collect(),
                Work::ManagedInstance { .. } => nodes.next().into_iter().collect(),
                _ => steps.next().unwrap_or_default(),
            })
            .collect();
        self.follow_up(run, messages, &mut outcomes).await;
        outcomes
    }

    /// Queues what is deferred, and what was written under a table that has been replaced meanwhile:
    /// the new table's sweep may have passed that resource already.
    async fn follow_up(&self, run: &Run<'_>, messages: &[&Message], outcomes: &mut [Vec<Outcome>]) {
        let wrote = |outcomes: &[Outcome]| !run.dry_run && outcomes.iter().any(|outcome| !outcome.changes.is_empty());
        let mut latest = Some(run.rules_version);
        if outcomes.iter().any(|outcomes| wrote(outcomes)) {
            latest = self.load(Freshness::Now, run.deadline).await.ok().map(|loaded| loaded.version);
        }
        let (mut next, mut affected) = (Vec::new(), Vec::new());
        for (message, outcomes) in messages.iter().copied().zip(outcomes) {
            let deferred = outcomes.iter().any(|outcome| outcome.status == Status::Deferred);
            let again = Message {
                attempt: message.attempt + 1,
                rules_version: latest.flatten().max(run.rules_version),
                ..message.clone()
            };
            if wrote(outcomes) && latest != Some(run.rules_version)
                || deferred && (1..MAX_ATTEMPTS).contains(&message.attempt)
            {
                next.push(again);
                affected.extend(outcomes);
            } else if deferred {
                outcomes.iter_mut().for_each(|outcome| outcome.add(Note::Info("the next sweep will try again".into())));
            }
        }
        if let Err(error) = self.send(&next, run.deadline).await {
            affected.into_iter().for_each(|outcome| outcome.add(Note::Failed(error.to_string())));
        }
    }

    async fn send(&self, messages: &[Message], deadline: Deadline) -> CallResult<()> {
        match &self.queue {
            Some(queue) => queue::send(&**queue, messages, deadline).await,
            None if messages.iter().all(|message| message.attempt > 0) => Ok(()),
            None => {
                Err(CallError::new("sqs:SendMessageBatch", Fault::Invalid, "a sweep's step needs TAGWRIGHT_QUEUE_URL"))
            }
        }
    }

    async fn step(&self, run: &Run<'_>, message: &Message) -> Vec<Outcome> {
        if message.work == Work::SnapshotPolicies {
            return policies::reconcile(run).await;
        }
        let (kind, id) = message.work.subject();
        self.list(run, message).await.err().map(|error| Outcome::failed(kind, id, error)).into_iter().collect()
    }

    /// Queues one page of resources, and then the step for the next page behind them. So the queue
    /// holds about a page at a time, however large the account.
    async fn list(&self, run: &Run<'_>, message: &Message) -> CallResult<()> {
        if let Some(version) = run.rules_version.filter(|version| Some(*version) > message.rules_version) {
            // The pages behind were done with an older table, so start again. Every sweep that
            // notices this version starts the same one, and deduplication makes them one.
            let fresh = Message {
                trigger: format!("table-{version}"),
                attempt: 0,
                rules_version: Some(version),
                ..message.clone()
            };
            let wanted = |work: &Work| message.work == Work::CheckTable || work.subject() == message.work.subject();
            return self
                .send(
                    &dispatch::sweep(run.table).filter(wanted).map(|work| fresh.with(work)).collect::<Vec<_>>(),
                    run.deadline,
                )
                .await;
        }
        let (found, next): (Vec<_>, _) = match &message.work {
            Work::ListBuckets { cursor } if run.table.buckets.is_some() => {
                let Page { items, next } = run.deadline.retry(|| run.account.list_buckets(cursor.clone())).await?;
                let found = items.into_iter().map(|name| Work::Bucket(BucketTarget::named(name)));
                (found.collect(), next.map(|next| Work::ListBuckets { cursor: Some(next) }))
            }
            Work::ListManagedInstances { cursor } if run.table.managed_instances.is_some() => {
                let Page { items, next } =
                    run.deadline.retry(|| observe::page(run, NodeFilter::All, cursor.clone())).await?;
                let found = items.into_iter().map(|(id, _)| Work::ManagedInstance { id });
                (found.collect(), next.map(|next| Work::ListManagedInstances { cursor: Some(next) }))
            }
            _ => return Ok(()),
        };
        // Lambda's loop detection is off for this chain, so tokens that repeat must end it.
        let next = match &next {
            Some(work @ (Work::ListBuckets { cursor } | Work::ListManagedInstances { cursor })) => {
                let trail = message.trail.clone().unwrap_or_default().follow(cursor.as_deref().unwrap_or_default())?;
                Some(Message { trail: Some(trail), ..message.with(work.clone()) })
            }
            _ => None,
        };
        let covered = found.into_iter().filter(|work| work.exemption(run.table).is_none());
        self.send(&covered.map(|work| message.with(work)).collect::<Vec<_>>(), run.deadline).await?;
        self.send(next.as_slice(), run.deadline).await
    }
}
