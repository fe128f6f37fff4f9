//! Reads the tags and other facts that the rules need for a batch of hybrid nodes, in as few SSM calls as possible.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::{AT_ONCE, Activation, BATCH, NodeFilter, NodeInfo, Reads, SPEC, TAGGABLE};
use crate::calls::{CallResult, Fault, Pace, Page};
use crate::clock;
use crate::model::Absence;
use crate::model::{Note, Place, Tags, Target};
use crate::reconcile::{Context, Stage, Task};
use crate::rules::{ACCOUNT_TAGS, Fact, Form, Gap, Getter, Known, Resource, TagRules, fact};
use crate::tagged::{Tagged, TaggedResource, facts};

const NO_HEARTBEAT: Gap = Gap::Passing("arrives with the node's first heartbeat");
const NOT_REPORTED: Gap = Gap::Lasting("is not reported by AWS");
const ACTIVATION_DELETED: Gap = Gap::Lasting("is lost, because the activation was deleted");
/// How long the details of an SSM activation are cached. Caching is safe because activations cannot be edited.
const ACTIVATION_TTL: Duration = Duration::from_secs(300);
/// How long the node details from a listing are reused before SSM is asked to describe the node again.
const LISTING_TTL: Duration = Duration::from_secs(10);

pub struct SeenNode {
    pub tagged: Tagged,
    pub info: Result<NodeInfo, Gap>,
    pub activation: Result<Activation, Gap>,
}

fn field<'a, T>(read: &'a Result<T, Gap>, field: fn(&T) -> &Option<String>, unset: Known<'a>) -> Known<'a> {
    match read {
        Ok(found) => field(found).as_deref().map_or(unset, Known::Is),
        Err(gap) => Known::Unknown(*gap),
    }
}

impl SeenNode {
    fn known_at_registration(&self, get: fn(&NodeInfo) -> &Option<String>) -> Known<'_> {
        field(&self.info, get, Known::Unknown(NOT_REPORTED))
    }

    fn known_after_heartbeat(&self, get: fn(&NodeInfo) -> &Option<String>) -> Known<'_> {
        let has_heartbeat =
            self.info.as_ref().is_ok_and(|info| info.platform_type.is_some() && info.computer_name.is_some());
        field(&self.info, get, Known::Unknown(if has_heartbeat { NOT_REPORTED } else { NO_HEARTBEAT }))
    }
}

impl Resource for SeenNode {
    const NAME: &'static str = "a managed instance";
    #[rustfmt::skip]
    const FACTS: &'static [(Fact, Getter<Self>)] = &[
        facts::region(),
        facts::account_id(),
        facts::account_name(),
        facts::ou(),
        facts::id(fact("id", Form::Name, "The node's ID, which starts with mi-.")),
        (fact("name", Form::FollowsTag("Name"), "The node's name in Systems Manager, or else its Name tag."),
            |seen| field(&seen.info, |info| &info.name, Known::Absent)),
        (fact("activation_id", Form::Text, "The activation that registered the node."),
            |seen| seen.known_at_registration(|info| &info.activation_id)),
        (fact("activation_name", Form::Text, "The activation's default instance name."),
            |seen| field(&seen.activation, |activation| &activation.name, Known::Absent)),
        (fact("activation_description", Form::Text, "The activation's description."),
            |seen| field(&seen.activation, |activation| &activation.description, Known::Absent)),
        (fact("iam_role", Form::Text, "The node's IAM role name, with its path."),
            |seen| seen.known_at_registration(|info| &info.iam_role)),
        (fact("source_type", Form::Text, "The node's source, such as AWS::SSM::ManagedInstance."),
            |seen| seen.known_at_registration(|info| &info.source_type)),
        (fact("computer_name", Form::Text, "The host name, known after the first heartbeat."),
            |seen| seen.known_after_heartbeat(|info| &info.computer_name)),
        (fact("ip_address", Form::Text, "The IP address, known after the first heartbeat."),
            |seen| seen.known_after_heartbeat(|info| &info.ip_address)),
        (fact("platform_type", Form::AwsWords(&["Linux", "Windows", "MacOS"]),
              "The OS family, known after the first heartbeat."),
            |seen| seen.known_after_heartbeat(|info| &info.platform_type)),
        (fact("platform_name", Form::Text, "The operating system, known after the first heartbeat."),
            |seen| seen.known_after_heartbeat(|info| &info.platform_name)),
        (fact("platform_version", Form::Text, "The operating system's version, known after the first heartbeat."),
            |seen| seen.known_after_heartbeat(|info| &info.platform_version)),
        facts::type_name(),
        facts::arn(),
        facts::creator(),
        facts::created(),
    ];

    fn place(&self) -> &Place {
        &self.tagged.place
    }
}

impl TaggedResource for SeenNode {
    fn tagged(&self) -> &Tagged {
        &self.tagged
    }

    fn marker_name(&self) -> &str {
        &self.tagged.id
    }
}

/// State that a warm Lambda function keeps between invocations.
#[derive(Default)]
pub struct NodeCache {
    pub pace: Pace,
    activations: RefCell<HashMap<String, (Activation, Instant)>>,
}

struct ListedNode(NodeInfo, Instant);

pub struct Ssm<'a> {
    context: &'a Context<'a>,
    port: &'a dyn Reads,
    cache: &'a NodeCache,
}

impl<'a> Ssm<'a> {
    pub fn new(context: &'a Context, port: &'a dyn Reads, cache: &'a NodeCache) -> Self {
        Self { context, port, cache }
    }

    pub async fn list(&self, filter: NodeFilter<'_>, cursor: Option<String>) -> CallResult<Page<Target>> {
        let page = self.cache.pace.call(self.port.describe_nodes(filter, cursor)).await?;
        Ok(page.map(|(id, info)| Target {
            listed: Some(Rc::new(ListedNode(info, Instant::now()))),
            ..Target::named(id.as_str())
        }))
    }

    pub async fn observe(&self, rules: &TagRules, tasks: &[Task<'_>]) -> Vec<Result<SeenNode, Note>> {
        let tags = stream::iter(tasks).map(|task| self.tags(task)).buffered(AT_ONCE).collect::<Vec<_>>();
        let (tags, infos) = join(tags, self.describe(rules, tasks)).await;
        let reads_activations =
            rules.facts.contains("activation_name") || rules.facts.contains("activation_description");
        let failure = match &infos {
            Ok(infos) if reads_activations => self.cache_activations(infos).await.err(),
            Ok(_) => None,
            Err(error) => Some(error.clone()),
        };
        let observed = tasks.iter().zip(tags).map(|(task @ Task { target, .. }, tags)| {
            let info = match &infos {
                Ok(infos) => infos.get(target.id.as_str()).cloned().ok_or(NO_HEARTBEAT),
                Err(_) => Err(Gap::READ_FAILED),
            };
            let activation =
                self.activation(&info, if failure.is_some() { Gap::READ_FAILED } else { ACTIVATION_DELETED });
            let creation = self.context.creation(SPEC.word, target);
            let mut tagged = Tagged::new(self.context.place, TAGGABLE, &target.id, tags?, creation).for_task(task);
            tagged.failures.extend(failure.clone());
            Ok(SeenNode { tagged, info, activation })
        });
        observed.collect()
    }

    pub async fn read_age(&self, seen: &mut SeenNode) {
        let id = seen.tagged.id.clone();
        let mut found = HashMap::new();
        let described = self.describe_known(&[&id], &mut found).await;
        // SSM does not describe a node before its first heartbeat, so such a node counts as new.
        let registered = found.get(&id).map_or(Some(clock::now()), |info| info.registered);
        seen.tagged.learn_age(self.context.terms, described.map(|()| registered));
    }

    /// Reads a node's tags. SSM may report a new node as missing until its first heartbeat, so the read is retried for
    /// a node that was just registered.
    async fn tags(&self, task @ Task { target, stage, .. }: &Task<'_>) -> Result<Tags, Note> {
        if let Some(tags) = task.indexed_tags() {
            return Ok(tags.clone());
        }
        let mut backoff = self.context.deadline.backoff();
        loop {
            match self.context.deadline.retry(|| self.cache.pace.call(self.port.node_tags(&target.id))).await {
                Err(error) if error.fault == Fault::Gone && *stage == Stage::Existing => {
                    return Err(Note::Missing(Absence::NotInRegion("node")));
                }
                Err(error) if error.fault == Fault::Gone => {
                    if !(stage.is_just_created() && backoff.until_visible().await) {
                        return Err(Note::NotVisible(error));
                    }
                }
                read => return Ok(read?),
            }
        }
    }

    async fn describe(&self, rules: &TagRules, tasks: &[Task<'_>]) -> CallResult<HashMap<String, NodeInfo>> {
        let mut found = HashMap::new();
        if rules.facts.iter().all(|fact| {
            ["region", "account_id", "account_name", "ou", ACCOUNT_TAGS, "id", "type", "arn", "creator", "created"]
                .contains(fact)
        }) {
            return Ok(found);
        }
        for Task { target, .. } in tasks {
            let listed = target.listed.as_ref().and_then(|listed| listed.downcast_ref());
            if let Some(ListedNode(info, _)) = listed.filter(|ListedNode(_, time)| time.elapsed() < LISTING_TTL) {
                found.insert(target.id.clone(), info.clone());
            }
        }
        let mut backoff = self.context.deadline.backoff();
        loop {
            let ids: Vec<_> = tasks.iter().map(|task| &*task.target.id).filter(|id| !found.contains_key(*id)).collect();
            self.describe_known(&ids, &mut found).await?;
            let awaited = tasks.iter().any(|task| task.stage.is_just_created() && !found.contains_key(&task.target.id));
            if !awaited || !backoff.until_visible().await {
                return Ok(found);
            }
        }
    }

    /// Describes the nodes and adds them to `found`. SSM may fail a whole batch because of one unknown ID. In that case
    /// each node of the batch is requested separately.
    async fn describe_known(&self, ids: &[&str], found: &mut HashMap<String, NodeInfo>) -> CallResult<()> {
        let mut batches = Vec::from_iter(ids.chunks(BATCH));
        while let Some(batch) = batches.pop() {
            let page = |cursor| self.cache.pace.call(self.port.describe_nodes(NodeFilter::Ids(batch), cursor));
            match self.context.deadline.all_pages(page).await {
                Ok(nodes) => found.extend(nodes.into_iter().map(|(id, info)| (id.as_str().into(), info))),
                Err(error) if error.fault != Fault::Gone => return Err(error),
                Err(_) if batch.len() > 1 => batches.extend(batch.chunks(1)),
                Err(_) => {}
            }
        }
        Ok(())
    }

    async fn cache_activations(&self, nodes: &HashMap<String, NodeInfo>) -> CallResult<()> {
        let known = &self.cache.activations;
        known.borrow_mut().retain(|_, (_, read)| read.elapsed() < ACTIVATION_TTL);
        let ids: BTreeSet<_> = nodes.values().filter_map(|info| info.activation_id.clone()).collect();
        let missing: Vec<_> = ids.into_iter().filter(|id| !known.borrow().contains_key(id)).collect();
        if !missing.is_empty() {
            let page = |cursor| self.cache.pace.call(self.port.describe_activations(&missing, cursor));
            let found = self.context.deadline.all_pages(page).await?;
            known.borrow_mut().extend(found.into_iter().map(|(id, activation)| (id, (activation, Instant::now()))));
        }
        Ok(())
    }

    fn activation(&self, info: &Result<NodeInfo, Gap>, unknown: Gap) -> Result<Activation, Gap> {
        let id = info.as_ref().map_err(|gap| *gap)?.activation_id.as_ref().ok_or(NOT_REPORTED)?;
        self.cache.activations.borrow().get(id).map(|(activation, _)| activation.clone()).ok_or(unknown)
    }
}
