//! Reads what the table needs to know about a batch of nodes, in as few calls as SSM allows.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::{Activation, NodeFilter, NodeId, NodeInfo};
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::engine::{Place, Run, Stage};
use crate::model::report::Note;
use crate::model::tags::Tags;
use crate::rules::facts::{Fact, Facts, Gap, Known, Section};
use crate::table::Rules;

/// SSM's rate limits are low, so few calls are in flight at once.
pub const AT_ONCE: usize = 3;

#[derive(Clone, Debug)]
pub struct Observed {
    pub id: NodeId,
    pub place: Place,
    pub tags: Tags,
    pub info: Result<NodeInfo, Gap>,
    pub activation: Result<Activation, Gap>,
    pub failure: Option<CallError>,
}

impl Facts for Observed {
    fn fact(&self, fact: Fact) -> Known<'_> {
        let described = |field: fn(&NodeInfo) -> &Option<String>, missing| match &self.info {
            Ok(info) => field(info).as_deref().map_or(missing, Known::Is),
            Err(gap) => Known::Unknown(*gap),
        };
        let activated = |field: fn(&Activation) -> &Option<String>| match &self.activation {
            Ok(activation) => field(activation).as_deref().into(),
            Err(gap) => Known::Unknown(*gap),
        };
        let unreported = Known::Unknown(Gap::NotReported);
        let heard = self.info.as_ref().is_ok_and(|info| info.platform_type.is_some() && info.computer_name.is_some());
        let early = if heard { unreported } else { Known::Unknown(Gap::NoHeartbeat) };
        match fact {
            Fact::NodeId => Known::Is(self.id.as_str()),
            Fact::Region => Known::Is(&self.place.region),
            Fact::AccountId => Known::Is(&self.place.account_id),
            Fact::NodeName => described(|info| &info.name, Known::Absent),
            Fact::ActivationId => described(|info| &info.activation_id, unreported),
            Fact::IamRole => described(|info| &info.iam_role, unreported),
            Fact::SourceType => described(|info| &info.source_type, unreported),
            Fact::ComputerName => described(|info| &info.computer_name, early),
            Fact::IpAddress => described(|info| &info.ip_address, early),
            Fact::PlatformType => described(|info| &info.platform_type, early),
            Fact::PlatformName => described(|info| &info.platform_name, early),
            Fact::PlatformVersion => described(|info| &info.platform_version, early),
            Fact::ActivationName => activated(|activation| &activation.name),
            Fact::ActivationDescription => activated(|activation| &activation.description),
            _ => Known::Absent,
        }
    }
}

/// An activation cannot be edited, so a warm function remembers each for a while.
#[derive(Default)]
pub struct ActivationCache(RefCell<HashMap<String, (Activation, Instant)>>);

impl ActivationCache {
    const KEEP: Duration = Duration::from_secs(300);

    async fn fill(&self, run: &Run<'_>, ids: BTreeSet<&String>) -> CallResult<()> {
        self.0.borrow_mut().retain(|_, (_, read)| read.elapsed() < Self::KEEP);
        let missing: Vec<String> = ids.into_iter().filter(|id| self.get(id).is_none()).cloned().collect();
        if !missing.is_empty() {
            let found = run
                .deadline
                .all_pages(|cursor| run.ssm_pace.call(run.account.describe_activations(&missing, cursor)))
                .await?;
            self.0.borrow_mut().extend(found.into_iter().map(|(id, activation)| (id, (activation, Instant::now()))));
        }
        Ok(())
    }

    fn get(&self, id: &str) -> Option<Activation> {
        self.0.borrow().get(id).map(|(activation, _)| activation.clone())
    }
}

pub async fn page(
    run: &Run<'_>,
    filter: NodeFilter<'_>,
    cursor: Option<String>,
) -> CallResult<Page<(NodeId, NodeInfo)>> {
    run.ssm_pace.call(run.account.describe_nodes(filter, cursor)).await
}

pub async fn list(run: &Run<'_>, filter: NodeFilter<'_>) -> CallResult<Vec<(NodeId, NodeInfo)>> {
    run.deadline.all_pages(|cursor| page(run, filter, cursor)).await
}

/// One result for each node, in order.
pub async fn observe(run: &Run<'_>, rules: &Rules, nodes: &[(NodeId, Stage)]) -> Vec<Result<Observed, Note>> {
    let tags = stream::iter(nodes).map(|(id, stage)| read_tags(run, id, *stage)).buffered(AT_ONCE).collect::<Vec<_>>();
    let (tags, infos) = join(tags, describe(run, rules, nodes)).await;
    let mut failure = infos.as_ref().err().cloned();
    if let Ok(infos) = &infos
        && (rules.reads(Fact::ActivationName) || rules.reads(Fact::ActivationDescription))
    {
        failure = run
            .activations
            .fill(run, infos.values().filter_map(|info| info.activation_id.as_ref()).collect())
            .await
            .err();
    }
    let observed = nodes.iter().zip(tags).map(|((id, _), tags)| {
        let info = infos
            .as_ref()
            .map_err(|_| Gap::ReadFailed)
            .and_then(|infos| infos.get(id).cloned().ok_or(Gap::NoHeartbeat));
        let unresolved = if failure.is_some() { Gap::ReadFailed } else { Gap::ActivationDeleted };
        let activation_id =
            info.as_ref().map_err(|gap| *gap).and_then(|info| info.activation_id.as_ref().ok_or(Gap::NotReported));
        let activation = activation_id.and_then(|id| run.activations.get(id).ok_or(unresolved));
        Ok(Observed {
            id: id.clone(),
            place: run.place.clone(),
            tags: tags?,
            info,
            activation,
            failure: failure.clone(),
        })
    });
    observed.collect()
}

async fn read_tags(run: &Run<'_>, id: &NodeId, stage: Stage) -> Result<Tags, Note> {
    if run.engine.is_stopped() {
        return Err(Note::interrupted());
    }
    let mut backoff = run.deadline.backoff();
    loop {
        match run.deadline.retry(|| run.ssm_pace.call(run.account.node_tags(id))).await {
            Err(error) if error.fault == Fault::Gone && stage.announced() && backoff.until_visible().await => {}
            result => return result.map_err(|error| obstacle(&error, stage)),
        }
    }
}

/// SSM may not know a new node until its first heartbeat, so that absence is worth waiting out.
pub fn obstacle(error: &CallError, stage: Stage) -> Note {
    match (error.fault, stage) {
        (Fault::Gone, Stage::Established) => Note::Missing("this account and region have no such node".into()),
        (Fault::Gone, _) => Note::Deferred(format!("the node is not visible yet ({error})")),
        _ => Note::Failed(error.to_string()),
    }
}

async fn describe(run: &Run<'_>, rules: &Rules, nodes: &[(NodeId, Stage)]) -> CallResult<HashMap<NodeId, NodeInfo>> {
    let free = [Fact::Region, Fact::AccountId, Fact::NodeId];
    if run.engine.is_stopped()
        || !Fact::of(Section::ManagedInstances).iter().any(|fact| !free.contains(fact) && rules.reads(*fact))
    {
        return Ok(HashMap::new());
    }
    let ids: Vec<_> = nodes.iter().map(|(id, _)| id.clone()).collect();
    let mut backoff = run.deadline.backoff();
    loop {
        let found = describe_known(run, &ids).await?;
        let awaited = nodes.iter().any(|(id, stage)| stage.announced() && !found.contains_key(id));
        if !awaited || !backoff.until_visible().await {
            return Ok(found);
        }
    }
}

/// One unknown id may fail the call for all, and then each is asked for alone.
async fn describe_known(run: &Run<'_>, ids: &[NodeId]) -> CallResult<HashMap<NodeId, NodeInfo>> {
    let (mut found, mut batches) = (HashMap::new(), vec![ids]);
    while let Some(batch) = batches.pop() {
        match list(run, NodeFilter::Ids(batch)).await {
            Ok(nodes) => found.extend(nodes),
            Err(error) if error.fault != Fault::Gone => return Err(error),
            Err(_) if batch.len() > 1 => batches.extend(batch.chunks(1)),
            Err(_) => {}
        }
    }
    Ok(found)
}
