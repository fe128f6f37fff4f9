//! Reads the live DLM policies for one policy name in the rules table. DLM policies have no names of their own, so
//! tagwright stores the name in the policy's `tagwright:policy` tag.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::read::PolicyRule;
use super::{Policy, Reads};
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::model::Obstacle;
use crate::model::{Note, Place, Target};
use crate::reconcile::Context;

/// A region's DLM policies. They are listed once, and the list is reused to plan each policy name in that region.
#[derive(Default)]
pub struct Inventory {
    /// The ID and name of each policy that tagwright owns.
    named: Vec<(String, String)>,
    pub others: Vec<(String, Policy)>,
    pub default_role: Option<String>,
    /// The error from looking up `default_role`, if that failed. It matters only when a policy must be created.
    pub role_failure: Option<CallError>,
}

#[derive(Clone)]
pub struct SeenPolicies {
    pub name: String,
    pub place: Rc<Place>,
    /// tagwright's live policies that have this name, each with its ID. More than one entry means that there are
    /// duplicates.
    pub ours: Vec<(String, Policy)>,
    pub inventory: Rc<Inventory>,
    /// The id of the policy that this run has created.
    pub created: Option<String>,
}

/// Lists every policy name found in the table or on a live policy. Names that are no longer in the table come first.
pub async fn list(context: &Context<'_>, port: &dyn Reads, rules: &[PolicyRule]) -> CallResult<Page<Target>> {
    let mut inventory = Inventory::default();
    let mut others = Vec::new();
    for (id, mut tags) in port.list_policies().await? {
        match tags.remove(&context.terms.owner.policy_key()) {
            Some(name) => inventory.named.push((id, name)),
            None if rules.is_empty() => {}
            None => others.push(id),
        }
    }
    // Other people's policies are needed only for a warning, so any that cannot be read are skipped.
    inventory.others = read(context, port, others).await.into_iter().flatten().collect();
    if rules.iter().any(|rule| rule.execution_role_arn.is_none()) {
        match context.deadline.retry(|| port.default_role()).await {
            Ok(role) => inventory.default_role = role,
            Err(error) => inventory.role_failure = Some(error),
        }
    }
    let inventory = Rc::new(inventory);
    let wanted = rules.iter().map(|rule| &*rule.name);
    let dropped: BTreeSet<_> = inventory.named.iter().map(|(_, name)| name.as_str()).collect();
    let dropped = dropped.into_iter().filter(|name| wanted.clone().all(|other| other != *name));
    let targets =
        dropped.chain(wanted.clone()).map(|name| Target { listed: Some(inventory.clone()), ..Target::named(name) });
    Ok(Page { items: targets.collect(), next: None })
}

pub async fn observe(context: &Context<'_>, port: &dyn Reads, target: &Target) -> Result<SeenPolicies, Note> {
    let unlisted = || {
        Note::Impossible(Obstacle::PlanFailed(
            "snapshot policies can only be handled in a sweep, not one at a time".into(),
        ))
    };
    let inventory: Rc<Inventory> =
        target.listed.clone().and_then(|listed| listed.downcast().ok()).ok_or_else(unlisted)?;
    let ids = inventory.named.iter().filter(|(_, name)| *name == target.id).map(|(id, _)| id.clone());
    let ours = read(context, port, ids).await.into_iter().collect::<CallResult<_>>()?;
    Ok(SeenPolicies { name: target.id.clone(), place: context.place.clone(), ours, inventory, created: None })
}

/// Lists the region's policies again, and rereads those with this name. CreateLifecyclePolicy has no idempotency token,
/// so a lost reply or a concurrent run may have left a duplicate.
pub async fn observe_again(context: &Context<'_>, port: &dyn Reads, seen: SeenPolicies) -> Result<SeenPolicies, Note> {
    let key = context.terms.owner.policy_key();
    let listing = context.deadline.retry(|| port.list_policies()).await?;
    let ids = listing.into_iter().filter(|(_, tags)| tags.get(&key) == Some(&seen.name)).map(|(id, _)| id);
    // A new policy may not appear in the listing yet, so always read the policy that this run created.
    let ids: BTreeSet<_> = ids.chain(seen.created.clone()).collect();
    Ok(SeenPolicies { ours: read(context, port, ids).await.into_iter().collect::<CallResult<_>>()?, ..seen })
}

/// Reads each policy by ID. A policy that was deleted since the listing is left out.
async fn read(
    context: &Context<'_>,
    port: &dyn Reads,
    ids: impl IntoIterator<Item = String>,
) -> Vec<CallResult<(String, Policy)>> {
    let reads =
        stream::iter(ids).map(|id| async move { Ok((id.clone(), context.deadline.retry(|| port.policy(&id)).await?)) });
    let results: Vec<CallResult<_>> = reads.buffered(4).collect().await;
    results.into_iter().filter(|result| !result.as_ref().is_err_and(|error| error.fault == Fault::Gone)).collect()
}
