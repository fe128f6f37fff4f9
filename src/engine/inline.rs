//! Does all of a request now: finds its targets, then reconciles each.

use std::collections::HashSet;

use futures_util::future::join3;
use futures_util::{StreamExt, stream};

use super::payloads::Request;
use super::{Progress, Run, Stage};
use crate::kinds::buckets::BucketTarget;
use crate::kinds::nodes::NodeFilter;
use crate::kinds::nodes::observe::list;
use crate::kinds::{buckets, nodes, policies};
use crate::model::report::{Kind, Note, Outcome};

const BUCKETS_AT_ONCE: usize = 10;

pub async fn serve(run: &Run<'_>, request: &Request, stage: Stage) -> Vec<Outcome> {
    // A sweep passes over an unmanaged kind in silence; asking for that kind by name gets an answer.
    let wanted = request.policies && (run.table.snapshot_policies.is_some() || !request.sweep_buckets);
    let policies = async { if wanted { policies::reconcile(run).await } else { Vec::new() } };
    let (buckets, nodes, policies) =
        join3(serve_buckets(run, request, stage), serve_nodes(run, request, stage), policies).await;
    [buckets, nodes, policies].into_iter().flatten().collect()
}

/// One outcome for each bucket, in order.
pub async fn reconcile_buckets(run: &Run<'_>, targets: &[(BucketTarget, Stage)]) -> Vec<Outcome> {
    (run.progress)(Progress::Found(targets.len()));
    let each = stream::iter(targets).map(|(target, stage)| buckets::reconcile(run, target, *stage));
    each.buffered(BUCKETS_AT_ONCE).inspect(|_| (run.progress)(Progress::Finished)).collect().await
}

async fn serve_buckets(run: &Run<'_>, request: &Request, stage: Stage) -> Vec<Outcome> {
    let (mut targets, mut outcomes) = (request.buckets.clone(), Vec::new());
    if request.sweep_buckets && run.table.buckets.is_some() {
        match run.deadline.all_pages(|cursor| run.account.list_buckets(cursor)).await {
            Ok(names) => targets.extend(names.into_iter().map(BucketTarget::named)),
            Err(error) => outcomes.push(Outcome::failed(Kind::Sweep, "buckets", error)),
        }
    }
    let mut seen = HashSet::new();
    let targets: Vec<_> =
        targets.into_iter().filter(|target| seen.insert(target.name.clone())).map(|target| (target, stage)).collect();
    outcomes.extend(reconcile_buckets(run, &targets).await);
    outcomes
}

async fn serve_nodes(run: &Run<'_>, request: &Request, stage: Stage) -> Vec<Outcome> {
    let mut nodes: Vec<_> = request.nodes.iter().map(|id| (id.clone(), stage)).collect();
    let mut outcomes = Vec::new();
    let managed = run.table.managed_instances.is_some();
    let by_activation =
        request.activations.iter().map(|id| (Kind::Activation, id.as_str(), NodeFilter::Activation(id)));
    let all = (request.sweep_nodes && managed).then_some((Kind::Sweep, "managed_instances", NodeFilter::All));
    for (kind, id, filter) in by_activation.chain(all) {
        if !managed {
            outcomes.push(Outcome::skipped(kind, id, "the table has no section for this kind of resource"));
            continue;
        }
        match list(run, filter).await {
            Ok(found) if found.is_empty() && kind == Kind::Activation => {
                outcomes.push(Outcome::noted(kind, id, Note::Missing("no node here was registered with it".into())));
            }
            Ok(found) => nodes.extend(found.into_iter().map(|(id, _)| (id, Stage::Established))),
            Err(error) => outcomes.push(Outcome::failed(kind, id, error)),
        }
    }
    let mut seen = HashSet::new();
    nodes.retain(|(id, _)| seen.insert(id.clone()));
    outcomes.extend(nodes::reconcile(run, &nodes).await);
    outcomes
}
