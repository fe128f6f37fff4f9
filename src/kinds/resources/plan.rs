//! Plans the tags of catalogue resources. This wraps the shared planner in `tagged` with warnings for particular
//! services, and with the tags that children inherit. The code is pure: it reads no clock and makes no calls.

use super::Description;
use super::seen::{Parent, SeenResource};
use crate::model::{Change, Effect, Note, Reversal, Side};
use crate::reconcile::Plan;
use crate::rules::{Decision, TagRules, TagWrite, Terms, names};
use crate::tagged;

pub fn plan(terms: &Terms, rules: &TagRules, seen: &SeenResource) -> Plan<TagWrite> {
    let (planned, _) = tagged::plan(terms, rules, seen, |write| write);
    let mut plan = planned.plan;
    if let Some(need) = plan.assessment.as_mut().and_then(|assessment| assessment.backup.as_mut()) {
        let Description { since, parent, device, .. } = &seen.description;
        need.created = *since;
        need.instance = parent.clone();
        need.device = device.clone();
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
            "the AWS Load Balancer Controller manages this resource, and removes tags that it does not know; \
             list the new keys in the controller's `--external-managed-tags`"
                .into(),
        )
    })
}

/// Warns that CreateQueue and CreateTopic fail if they are repeated with tags that differ from the current ones. The
/// change is not held, because tagwright cannot see whether any program repeats the call.
fn breaks_repeated_create(seen: &SeenResource, plan: &Plan<TagWrite>) -> Option<Note> {
    let changes_peoples_tag = |change: &Change| {
        matches!(change.effect, Effect::DisplacesTheirs | Effect::Renames) && !matches!(change.before, Side::Absent)
    };
    (seen.kind.can_be_created_again() && plan.changes().any(changes_peoples_tag)).then(|| {
        Note::Warning(
            "if a program creates it again with its old tags, as some do each time they start, AWS refuses that call; \
             change the tags in the program too, or use `keep_old: true` in a rename"
                .into(),
        )
    })
}

/// Returns the resource as its children's rules see it, with its planned tags. Returns `None` if the plan depends on
/// backups that have not been read yet.
pub fn as_parent(terms: &Terms, rules: &TagRules, seen: &SeenResource) -> Option<Parent> {
    let own = &seen.tagged;
    let mut parent = Parent {
        id: own.id.clone(),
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
        return Some(parent);
    }
    let (planned, evaluation) = tagged::plan(terms, rules, seen, |write| write);
    if !planned.plan.wants.is_empty() {
        return None;
    }
    let undecided = evaluation.tags.into_iter().filter(|(_, (decision, _))| *decision == Decision::Undecided);
    parent.undecided = undecided.map(|(key, _)| key.into()).collect();
    parent.tags = planned.tags_after(&own.tags);
    parent.held = planned.held;
    Some(parent)
}

/// Sets the tags in `seen` to those that the resource will have after its undo. Returns false, and changes nothing, if
/// that depends on backups that have not been read yet.
pub fn apply_planned_undo(terms: &Terms, rules: &TagRules, seen: &mut SeenResource, reversal: &Reversal) -> bool {
    let planned = tagged::plan_undo(terms, rules, seen, reversal, |write| write);
    let is_complete = planned.plan.wants.is_empty();
    if is_complete {
        seen.tagged.tags = planned.tags_after(&seen.tagged.tags);
    }
    is_complete
}
