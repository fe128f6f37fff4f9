//! The offline account's side of each call, with the habits of AWS that the engine must cope with.

use std::collections::BTreeMap;
use std::ops::Bound;

use async_trait::async_trait;

use super::ports::model::MAX_TAGS;
use super::{BucketState, NodeState, Offline, refusals};
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::kinds::buckets::lifecycle::Configuration;
use crate::kinds::buckets::{Bucket, Buckets, Contents, Versioning};
use crate::kinds::nodes::{Activation, BATCH, ManagedInstances, NodeFilter, NodeId, NodeInfo};
use crate::kinds::policies::SnapshotPolicies;
use crate::kinds::policies::model::{self, Definition, Policy, State};
use crate::model::tags::Tags;
use crate::table::store::{Parameter, Parameters};

/// What a call does to one resource, or why AWS would refuse it.
type Effect<T> = Result<T, &'static str>;

fn act<R, T>(call: &'static str, resource: Option<&mut R>, effect: impl FnOnce(&mut R) -> Effect<T>) -> CallResult<T> {
    let resource = resource.ok_or_else(|| CallError::new(call, Fault::Gone, "not in the offline account"))?;
    effect(resource).map_err(|reason| CallError::new(call, Fault::Invalid, reason))
}

fn merge(tags: &mut Tags, added: &Tags, limit: usize) -> Effect<()> {
    refusals::tags(tags, added, limit).map(|()| tags.extend(added.clone()))
}

fn remove(tags: &mut Tags, keys: &[String]) -> Effect<()> {
    if keys.iter().any(|key| key.starts_with("aws:")) {
        return Err("aws: keys are reserved");
    }
    tags.retain(|key, _| !keys.contains(key));
    Ok(())
}

fn page<K: Ord + Clone + ToString, V, T>(
    all: &BTreeMap<K, V>,
    after: Option<K>,
    size: usize,
    pick: impl Fn(&K, &V) -> Option<T>,
) -> Page<T> {
    let rest = all.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
    let picked: Vec<_> = rest.filter_map(|(key, value)| Some((key, pick(key, value)?))).take(size).collect();
    let next = picked.get(size - 1).map(|(key, _)| key.to_string());
    Page { items: picked.into_iter().map(|(_, item)| item).collect(), next }
}

impl Offline {
    fn region_of<'a>(&'a self, bucket: &'a BucketState) -> &'a str {
        bucket.region.as_deref().unwrap_or(&self.place.region)
    }

    fn bucket<T>(
        &self,
        call: &'static str,
        at: Bucket,
        effect: impl FnOnce(&mut BucketState) -> Effect<T>,
    ) -> CallResult<T> {
        act(
            call,
            self.state.borrow_mut().buckets.get_mut(at.name).filter(|bucket| self.region_of(bucket) == at.region),
            effect,
        )
    }

    fn node<T>(
        &self,
        call: &'static str,
        id: &NodeId,
        effect: impl FnOnce(&mut NodeState) -> Effect<T>,
    ) -> CallResult<T> {
        act(call, self.state.borrow_mut().managed_instances.get_mut(id), effect)
    }

    fn with_policy<T>(
        &self,
        call: &'static str,
        id: &str,
        effect: impl FnOnce(&mut Policy) -> Effect<T>,
    ) -> CallResult<T> {
        act(call, self.state.borrow_mut().snapshot_policies.get_mut(id), effect)
    }
}

#[async_trait(?Send)]
impl Buckets for Offline {
    async fn list_buckets(&self, cursor: Option<String>) -> CallResult<Page<String>> {
        let here =
            |name: &String, bucket: &BucketState| (self.region_of(bucket) == self.place.region).then(|| name.clone());
        Ok(page(&self.state.borrow().buckets, cursor, 1000, here))
    }

    async fn buckets_like(&self, name: &str, _: Option<String>) -> CallResult<Page<(String, String)>> {
        let found = self.state.borrow().buckets.get(name).map(|bucket| (name.into(), self.region_of(bucket).into()));
        Ok(Page { items: found.into_iter().collect(), next: None })
    }

    async fn bucket_tags(&self, at: Bucket<'_>) -> CallResult<Tags> {
        self.bucket("s3control:ListTagsForResource", at, |bucket| Ok(bucket.tags.clone()))
    }

    async fn tag_bucket(&self, at: Bucket<'_>, tags: &Tags) -> CallResult<()> {
        self.bucket("s3control:TagResource", at, |bucket| merge(&mut bucket.tags, tags, MAX_TAGS))
    }

    async fn untag_bucket(&self, at: Bucket<'_>, keys: &[String]) -> CallResult<()> {
        self.bucket("s3control:UntagResource", at, |bucket| remove(&mut bucket.tags, keys))
    }

    async fn lifecycle(&self, at: Bucket<'_>) -> CallResult<Configuration> {
        self.bucket("s3:GetBucketLifecycleConfiguration", at, |bucket| {
            Ok(Configuration { rules: bucket.lifecycle.clone(), minimum_size: bucket.transition_minimum_size.clone() })
        })
    }

    async fn replace_lifecycle(&self, at: Bucket<'_>, configuration: &Configuration) -> CallResult<()> {
        self.bucket("s3:PutBucketLifecycleConfiguration", at, |bucket| {
            refusals::lifecycle(&configuration.rules)?;
            bucket.lifecycle.clone_from(&configuration.rules);
            bucket.transition_minimum_size.clone_from(&configuration.minimum_size);
            Ok(())
        })
    }

    async fn versioning(&self, at: Bucket<'_>) -> CallResult<Versioning> {
        self.bucket("s3:GetBucketVersioning", at, |bucket| Ok(bucket.versioning))
    }

    async fn contents(&self, at: Bucket<'_>) -> CallResult<Contents> {
        self.bucket("s3:ListObjectVersions", at, |bucket| Ok(bucket.contents))
    }
}

#[async_trait(?Send)]
impl ManagedInstances for Offline {
    async fn describe_nodes(
        &self,
        filter: NodeFilter<'_>,
        cursor: Option<String>,
    ) -> CallResult<Page<(NodeId, NodeInfo)>> {
        let nodes = &self.state.borrow().managed_instances;
        let wanted = match filter {
            NodeFilter::All => None,
            NodeFilter::Activation(id) => Some(id),
            NodeFilter::Ids(ids) => {
                let items = ids.iter().filter_map(|id| Some((id.clone(), nodes.get(id)?.facts.clone()))).collect();
                return Ok(Page { items, next: None });
            }
        };
        Ok(page(nodes, cursor.as_deref().and_then(NodeId::parse), BATCH, |id, node| {
            (wanted.is_none() || node.facts.activation_id.as_deref() == wanted)
                .then(|| (id.clone(), node.facts.clone()))
        }))
    }

    async fn describe_activations(&self, ids: &[String], _: Option<String>) -> CallResult<Page<(String, Activation)>> {
        let activations = &self.state.borrow().activations;
        Ok(Page {
            items: ids.iter().filter_map(|id| Some((id.clone(), activations.get(id)?.clone()))).collect(),
            next: None,
        })
    }

    async fn node_tags(&self, id: &NodeId) -> CallResult<Tags> {
        self.node("ssm:ListTagsForResource", id, |node| Ok(node.tags.clone()))
    }

    async fn tag_node(&self, id: &NodeId, tags: &Tags) -> CallResult<()> {
        self.node("ssm:AddTagsToResource", id, |node| merge(&mut node.tags, tags, MAX_TAGS))
    }

    async fn untag_node(&self, id: &NodeId, keys: &[String]) -> CallResult<()> {
        self.node("ssm:RemoveTagsFromResource", id, |node| remove(&mut node.tags, keys))
    }
}

/// A policy as DLM gives it back: with its defaults filled in, and a start time of its own choosing.
fn settled(definition: &Definition) -> Effect<Definition> {
    refusals::policy(definition)?;
    let mut definition = definition.clone();
    for schedule in &mut definition.policy_details.schedules {
        schedule.copy_tags.get_or_insert(false);
        let (create, retain) =
            (schedule.create_rule.get_or_insert_default(), schedule.retain_rule.get_or_insert_default());
        create.location.get_or_insert_with(|| "CLOUD".into());
        if create.interval.is_some() && create.times.is_empty() {
            create.times.push("14:22".into());
        }
        retain.count.get_or_insert(0);
        retain.interval.get_or_insert(0);
    }
    Ok(definition)
}

#[async_trait(?Send)]
impl SnapshotPolicies for Offline {
    async fn list_policies(&self) -> CallResult<Vec<(String, Tags)>> {
        Ok(self.state.borrow().snapshot_policies.iter().map(|(id, policy)| (id.clone(), policy.tags.clone())).collect())
    }

    async fn policy(&self, id: &str) -> CallResult<Policy> {
        self.with_policy("dlm:GetLifecyclePolicy", id, |policy| Ok(policy.clone()))
    }

    async fn create_policy(&self, definition: &Definition, tags: &Tags) -> CallResult<String> {
        act("dlm:CreateLifecyclePolicy", Some(&mut self.state.borrow_mut().snapshot_policies), |policies| {
            refusals::tags(&Tags::new(), tags, model::MAX_TAGS)?;
            let id = (1..)
                .map(|number| format!("policy-{number:017x}"))
                .find(|id| !policies.contains_key(id))
                .unwrap_or_default();
            let latest = policies.values().filter_map(|policy| policy.created).max().unwrap_or_default();
            let created = latest.checked_add_signed(chrono::TimeDelta::seconds(1));
            policies.insert(
                id.clone(),
                Policy { created, status_message: None, tags: tags.clone(), definition: settled(definition)? },
            );
            Ok(id)
        })
    }

    async fn update_policy(&self, id: &str, definition: &Definition) -> CallResult<()> {
        self.with_policy("dlm:UpdateLifecyclePolicy", id, |policy| {
            refusals::policy_update(&policy.definition.policy_details, &definition.policy_details)?;
            settled(definition).map(|definition| policy.definition = definition)
        })
    }

    async fn disable_policy(&self, id: &str) -> CallResult<()> {
        self.with_policy("dlm:UpdateLifecyclePolicy", id, |policy| {
            policy.definition.state = State::Disabled;
            Ok(())
        })
    }

    async fn delete_policy(&self, id: &str) -> CallResult<()> {
        act("dlm:DeleteLifecyclePolicy", self.state.borrow_mut().snapshot_policies.remove(id).as_mut(), |_| Ok(()))
    }

    async fn tag_policy(&self, id: &str, tags: &Tags) -> CallResult<()> {
        self.with_policy("dlm:TagResource", id, |policy| merge(&mut policy.tags, tags, model::MAX_TAGS))
    }

    async fn untag_policy(&self, id: &str, keys: &[String]) -> CallResult<()> {
        self.with_policy("dlm:UntagResource", id, |policy| remove(&mut policy.tags, keys))
    }
}

#[async_trait(?Send)]
impl Parameters for Offline {
    async fn parameter(&self, name: &str) -> CallResult<Parameter> {
        let mut state = self.state.borrow_mut();
        act("ssm:GetParameter", state.parameters.get_mut(name), |values| {
            Ok(Parameter {
                value: values.last().ok_or("it has no value")?.clone(),
                version: values.len() as i64,
                is_secret: false,
            })
        })
    }

    async fn parameter_values(&self, names: &[String]) -> CallResult<Vec<Option<String>>> {
        Ok(names.iter().map(|name| self.state.borrow().parameters.get(name)?.last().cloned()).collect())
    }
}
