//! Hybrid nodes and activations in the offline account.

use std::collections::BTreeSet;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::calls::{page, retag, unless_gone};
use super::{AccountFile, CallEffect, Captured, Deadline, Offline, Refused, Wanted};
use crate::calls::{CallResult, Pace, Page};
use crate::kinds::nodes;
use crate::kinds::nodes::{AT_ONCE, Activation, BATCH, NodeFilter, NodeId, NodeInfo};
use crate::model::{Tags, Target};
use crate::rules::TagWrite;
use crate::table::kinds::Account;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct NodeState {
    pub tags: Tags,
    pub facts: NodeInfo,
}

fn node<'a>(file: &'a mut AccountFile, id: &str) -> CallEffect<&'a mut NodeState> {
    file.managed_instances.get_mut(id).ok_or(Refused::Gone)
}

#[async_trait(?Send)]
impl nodes::Reads for Offline {
    async fn describe_nodes(
        &self,
        filter: NodeFilter<'_>,
        cursor: Option<String>,
    ) -> CallResult<Page<(NodeId, NodeInfo)>> {
        let describe = |id: &NodeId, node: &NodeState| match filter {
            NodeFilter::Activation(wanted) if node.facts.activation_id.as_deref() != Some(wanted) => None,
            _ => Some((id.clone(), node.facts.clone())),
        };
        let list = |AccountFile { managed_instances: nodes, .. }: &mut AccountFile| {
            let NodeFilter::Ids(ids) = filter else { return Ok(page(nodes, cursor.as_deref(), BATCH, describe)) };
            let found = ids.iter().filter_map(|id| nodes.get_key_value(*id));
            Ok(Page { items: found.filter_map(|(id, node)| describe(id, node)).collect(), next: None })
        };
        self.call("ssm:DescribeInstanceInformation", "", list).await
    }

    async fn describe_activations(&self, ids: &[String], _: Option<String>) -> CallResult<Page<(String, Activation)>> {
        let found = |file: &AccountFile| {
            ids.iter().filter_map(|id| Some((id.clone(), file.activations.get(id)?.clone()))).collect()
        };
        self.call("ssm:DescribeActivations", "", |file| Ok(Page { items: found(file), next: None })).await
    }

    async fn node_tags(&self, id: &str) -> CallResult<Tags> {
        self.call("ssm:ListTagsForResource", id, |file| Ok(node(file, id)?.tags.clone())).await
    }
}

#[async_trait(?Send)]
impl nodes::Writes for Offline {
    async fn retag_node(&self, id: &str, write: &TagWrite) -> CallResult<()> {
        self.call("ssm:AddTagsToResource", id, |file| retag(&mut node(file, id)?.tags, write, *nodes::TAGGABLE.limits))
            .await
    }
}

pub fn create(file: &mut AccountFile, target: Target, event: &Value) {
    let Some(id) = NodeId::parse(&target.id) else { return };
    let paths = ["/detail/activation-id", "/detail/requestParameters/activationId"];
    let activation_id = paths.into_iter().find_map(|path| event.pointer(path)?.as_str()).map(String::from);
    let facts = NodeInfo { activation_id, ..NodeInfo::default() };
    file.managed_instances.entry(id).or_insert(NodeState { facts, ..NodeState::default() });
}

pub async fn capture(account: &dyn Account, wanted: &Wanted<'_>, file: &mut AccountFile) -> Captured {
    let deadline = Deadline::distant();
    let pace = &Pace::default();
    let nodes = deadline.all_pages(|cursor| pace.call(account.describe_nodes(NodeFilter::All, cursor))).await?;
    let nodes = nodes.into_iter().filter(|(id, _)| wanted(&nodes::SPEC, id.as_str()));
    let reads = stream::iter(nodes).map(|(id, facts)| async move {
        let tags = deadline.retry(|| pace.call(account.node_tags(id.as_str()))).await;
        unless_gone(id, tags.map(|tags| NodeState { tags, facts }))
    });
    file.managed_instances = reads.buffered(AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    let ids: BTreeSet<_> =
        file.managed_instances.values().filter_map(|node| node.facts.activation_id.clone()).collect();
    for batch in Vec::from_iter(ids).chunks(BATCH) {
        let found = deadline.all_pages(|cursor| pace.call(account.describe_activations(batch, cursor))).await?;
        file.activations.extend(found);
    }
    Ok(())
}
