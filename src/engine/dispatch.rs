//! Splits a request into what is done now and what is queued.

use futures_util::future::join;

use super::payloads::{Cause, Request};
use super::queue::{Message, Queue, Work};
use super::{Run, Stage, inline, queue};
use crate::document::Version1;
use crate::kinds::buckets::BucketTarget;
use crate::kinds::nodes::NodeId;
use crate::model::report::{Kind, Note, Outcome, Status};
use crate::table::{Rules, Table};

/// The first step of a sweep, for each kind that the table manages.
pub fn sweep(table: &Table) -> impl Iterator<Item = Work> {
    let buckets = table.buckets.as_ref().map(|_| Work::ListBuckets { cursor: None });
    let nodes = table.managed_instances.as_ref().map(|_| Work::ListManagedInstances { cursor: None });
    [table.snapshot_policies.as_ref().map(|_| Work::SnapshotPolicies), buckets, nodes].into_iter().flatten()
}

impl Work {
    /// What the report calls it.
    pub fn subject(&self) -> (Kind, &str) {
        match self {
            Self::Bucket(bucket) => (Kind::Bucket, &bucket.name),
            Self::ManagedInstance { id } => (Kind::ManagedInstance, id.as_str()),
            Self::SnapshotPolicies => (Kind::Sweep, "snapshot_policies"),
            Self::ListBuckets { .. } => (Kind::Sweep, "buckets"),
            Self::ListManagedInstances { .. } => (Kind::Sweep, "managed_instances"),
            Self::CheckTable => (Kind::Sweep, "table"),
        }
    }

    /// Why the table leaves this resource unread, if it does.
    pub fn exemption(&self, table: &Table) -> Option<&'static str> {
        match self {
            Self::Bucket(bucket) => Rules::covering(&table.buckets, &bucket.name).err(),
            Self::ManagedInstance { id } => Rules::covering(&table.managed_instances, id.as_str()).err(),
            _ => None,
        }
    }
}

pub async fn serve(run: &Run<'_>, queue: &dyn Queue, request: &Request) -> Vec<Outcome> {
    let follow_up = Message {
        version: Version1,
        trigger: request.trigger.clone().unwrap_or_else(|| format!("manual-{:032x}", fastrand::u128(..))),
        cause: request.cause,
        attempt: 1,
        dry_run: request.dry_run,
        rules_version: run.rules_version,
        work: Work::CheckTable,
        trail: None,
    };
    let named = request.buckets.iter().cloned().map(Work::Bucket);
    let named = named.chain(request.nodes.iter().map(|id| Work::ManagedInstance { id: id.clone() }));
    let named = named.filter(|work| request.cause != Cause::Manual && work.exemption(run.table).is_none());
    let mut later: Vec<_> = named.map(|work| follow_up.with(work)).collect();

    let policies_later = request.policies && (request.sweep_buckets || request.cause != Cause::Manual);
    let swept = sweep(run.table).filter(|work| match work {
        Work::ListBuckets { .. } => request.sweep_buckets,
        Work::ListManagedInstances { .. } => request.sweep_nodes,
        _ => policies_later,
    });
    later.extend(swept.map(|work| Message { attempt: 0, ..follow_up.with(work) }));
    later.extend((request.cause == Cause::TableChange).then(|| follow_up.clone()));

    let mut now = Request {
        sweep_buckets: false,
        sweep_nodes: false,
        policies: request.policies && !policies_later,
        ..request.clone()
    };
    if request.cause == Cause::Drift {
        // Whoever made the change may have more to make. Only resources that the table exempts are answered now.
        now.buckets.retain(|bucket| Rules::covering(&run.table.buckets, &bucket.name).is_err());
        now.nodes.retain(|id| Rules::covering(&run.table.managed_instances, id.as_str()).is_err());
    }
    let stage = if request.cause == Cause::Creation { Stage::AnnouncedWithFollowUp } else { Stage::Established };
    // Sent whatever becomes of the work done now, since only this event knows the creator.
    let (sent, mut outcomes) = join(queue::send(queue, &later, run.deadline), inline::serve(run, &now, stage)).await;
    for message in later.iter().filter(|message| message.work != Work::CheckTable || sent.is_err()) {
        let (kind, id) = message.work.subject();
        let done_now = outcomes.iter_mut().find(|outcome| outcome.kind == kind && outcome.id == id);
        let failure = sent.as_ref().err().map(|error| Note::Failed(error.to_string()));
        match done_now {
            Some(outcome) => outcome.add(failure.unwrap_or(Note::Info("a follow-up is queued for the rest".into()))),
            None => outcomes.push(Outcome::noted(kind, id, failure.unwrap_or(Note::Deferred("it is queued".into())))),
        }
    }
    if request.cause == Cause::Manual {
        defer(run, queue, &follow_up, &mut outcomes).await;
    }
    outcomes
}

/// What a manual payload could not finish gets a follow-up.
async fn defer(run: &Run<'_>, queue: &dyn Queue, follow_up: &Message, outcomes: &mut [Outcome]) {
    let deferred = outcomes.iter_mut().filter(|outcome| outcome.status == Status::Deferred);
    let (messages, deferred): (Vec<_>, Vec<_>) = deferred
        .filter_map(|outcome| {
            let work = match outcome.kind {
                Kind::Bucket => Work::Bucket(BucketTarget::named(outcome.id.clone())),
                _ => Work::ManagedInstance { id: NodeId::parse(&outcome.id)? },
            };
            Some((follow_up.with(work), outcome))
        })
        .unzip();
    if let Err(error) = queue::send(queue, &messages, run.deadline).await {
        deferred.into_iter().for_each(|outcome| outcome.add(Note::Failed(error.to_string())));
    }
}
