//! Plans the tags of catalogue resources. The shared planner in `tagged` does most of the work. This module adds
//! warnings for particular services, and works out which tags a parent's children can inherit. It reads no clock and
//! makes no calls.

use super::Description;
use super::seen::{Parent, SeenResource};
use crate::model::{Change, Effect, Note, Reversal, Side};
use crate::reconcile::Plan;
use crate::rules::{Decision, TagRules, TagWrite, Terms, names};
use crate::tagged;

pub fn plan(terms: &Terms, rules: &TagRules, seen: &SeenResource) -> Plan<TagWrite> {
    let (planned, _) = tagged::plan(terms, rules, seen, |write| write);
    let mut plan = planned.plan;
    if let Some(assessment) = &mut plan.assessment {
        let Description { since, parent, device, unique_id, .. } = &seen.description;
        assessment.unique_id.clone_from(unique_id);
        if let Some(need) = &mut assessment.backup {
            need.created = *since;
            need.parent.clone_from(parent);
            need.unique_id.clone_from(unique_id);
            need.device.clone_from(device);
        }
    }
    let warnings = [stripped_by_controller(seen, &plan), breaks_repeated_create(seen, &plan)];
    plan.notes.extend(warnings.into_iter().flatten());
    plan
}

/// Warns that the AWS Load Balancer Controller will remove the new tags. The change is not held, because the controller
/// can be configured to keep them, and tagwright cannot see that setting.
fn stripped_by_controller(seen: &SeenResource, plan: &Plan<TagWrite>) -> Option<Note> {
    let adds_a_tag = plan.changes().any(|change| matches!(change.before, Side::Absent));
    (adds_a_tag && seen.tagged.tags.contains_key("elbv2.k8s.aws/cluster")).then(|| {
        Note::Warning(
            "the AWS Load Balancer Controller manages this resource, and will remove the new tags; \
             to keep them, list their keys in the controller's `--external-managed-tags`"
                .into(),
        )
    })
}

/// Warns when the plan changes a tag that someone else put on a queue or topic. Some programs call CreateQueue or
/// CreateTopic each time they start, and AWS rejects that call if its tags differ from the existing resource's. The
/// change is not held, because tagwright cannot see whether any program does this.
fn breaks_repeated_create(seen: &SeenResource, plan: &Plan<TagWrite>) -> Option<Note> {
    let changes_peoples_tag = |change: &Change| {
        matches!(change.effect, Effect::DisplacesTheirs | Effect::Renames) && !matches!(change.before, Side::Absent)
    };
    (seen.kind.can_be_created_again() && plan.changes().any(changes_peoples_tag)).then(|| {
        Note::Warning(
            "some programs call CreateQueue or CreateTopic each time they start. If a program creates it again with \
             the old tags, the call will fail, because AWS requires the tags to match the existing ones. Change the \
             tags in that program too, or, if you are renaming a key, set `keep_old: true`"
                .into(),
        )
    })
}

/// Returns the resource as a `Parent`, with the tags that it will have after its own plan is applied, and that plan's
/// changes. Returns `None` if the backup guard needs data that has not been read yet. The caller must then call
/// `read_backups` and try again.
pub fn as_parent(terms: &Terms, rules: &TagRules, seen: &SeenResource) -> Option<(Parent, Vec<Change>)> {
    let own = &seen.tagged;
    let mut parent = Parent {
        id: own.id.clone(),
        unique_id: seen.description.unique_id.clone(),
        tags: own.tags.clone(),
        undecided: Default::default(),
        held: Default::default(),
        failures: own.failures.clone(),
    };
    let is_left_alone = rules.list.is_empty()
        || seen.description.state.is_some()
        || names(&terms.ignored, &own.id, &own.arn)
        || terms.exemption(&own.tags).is_some();
    if is_left_alone {
        return Some((parent, Vec::new()));
    }
    let (planned, evaluation) = tagged::plan(terms, rules, seen, |write| write);
    if !planned.plan.wants.is_empty() {
        return None;
    }
    let undecided = evaluation.tags.into_iter().filter(|(_, (decision, _))| *decision == Decision::Undecided);
    parent.undecided = undecided.map(|(key, _)| key.into()).collect();
    parent.tags = planned.tags_after(&own.tags);
    parent.held = planned.held;
    Some((parent, planned.plan.changes().cloned().collect()))
}

/// Sets the tags in `seen` to those that the resource will have after the undo. Returns false, and changes nothing, if
/// the backup guard needs data that `read_backups` has not fetched yet.
pub fn apply_planned_undo(terms: &Terms, rules: &TagRules, seen: &mut SeenResource, reversal: &Reversal) -> bool {
    let planned = tagged::plan_undo(terms, rules, seen, reversal, |write| write);
    let is_complete = planned.plan.wants.is_empty();
    if is_complete {
        seen.tagged.tags = planned.tags_after(&seen.tagged.tags);
    }
    is_complete
}
