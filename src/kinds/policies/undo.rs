//! Plans an undo for the DLM policies that share one name in the rules table. Makes no AWS calls and does not read the
//! clock.

use super::observe::SeenPolicies;
use super::plan::{PolicyPlanner, PolicyWrite, rule_for};
use super::read::{PolicyRule, PolicyState};
use super::{AMIS, DEFINITION, Definition, LIMITS, Policy, State};
use crate::model::{Lineage, NotRestored, Note, Return, Reversal, stays};
use crate::reconcile::Plan;
use crate::rules::{Restoration, Terms};
use crate::tagged::add_guarded_tags;

pub fn plan(terms: &Terms, rules: &[PolicyRule], seen: &SeenPolicies, reversal: &Reversal) -> Plan<PolicyWrite> {
    let mut planner = PolicyPlanner { terms, seen, plan: Plan::of_notes(Vec::new()) };
    let lineages = reversal.lineages(DEFINITION);
    let rule = rule_for(rules, seen);
    for (id, live) in &seen.ours {
        if let Some(exemption) = terms.exemption_from_undo(&live.tags, reversal) {
            planner.plan.notes.push(exemption);
            continue;
        }
        // Look up the journal's changes by name as well as by ID. If the reply to a create call was lost, tagwright
        // never learned the ID, and recorded the creation under the policy's name.
        let changes = [&seen.name, id].into_iter().filter_map(|key| lineages.get(key.as_str()));
        let lineage = Lineage(changes.flat_map(|lineage| lineage.0.clone()).collect());
        let is_redone = |old: &Definition| reversal.is_managed && would_redo(terms, rules, seen, id, old);
        if let Err(reason) = restore(&mut planner, (id, live), &lineage, rule, is_redone) {
            planner.plan.notes.push(stays(id, reason));
        }
    }
    for id in lineages.keys().filter(|id| **id != seen.name && seen.ours.iter().all(|(live, _)| live != *id)) {
        planner.plan.notes.push(Note::Warning(format!(
            "{id} was deleted, and cannot be restored; add the policy to the table to create a new one"
        )));
    }
    let oldest = seen.ours.iter().min_by_key(|(id, policy)| (policy.created.is_none(), policy.created, id));
    if let Some((id, live)) = oldest.filter(|(_, live)| terms.exemption_from_undo(&live.tags, reversal).is_none()) {
        let mut notes = Vec::new();
        let rule = rule.filter(|rule| !rule.dry_run);
        let restoration = Restoration::new(terms, &seen.name, &live.tags, reversal);
        let tags = restoration.beside(|tags| Some(planner.tag_plan(rule?, tags)), &mut notes);
        planner.plan.notes.append(&mut notes);
        add_guarded_tags(terms, LIMITS, tags, &mut planner.plan, |write| PolicyWrite::Retag(id.into(), write));
    }
    planner.plan.steps.iter_mut().for_each(|step| step.waits = true);
    planner.plan
}

/// Plans the steps that restore one policy's definition. An error gives the reason that it cannot be restored.
fn restore(
    planner: &mut PolicyPlanner,
    (id, live): (&str, &Policy),
    lineage: &Lineage,
    rule: Option<&PolicyRule>,
    is_redone: impl Fn(&Definition) -> bool,
) -> Result<(), NotRestored> {
    let Some(first) = lineage.0.first() else { return Ok(()) };
    let old = match lineage.back_from(Some(&live.definition), same) {
        Return::Needless => return Ok(()),
        Return::Barred(_) if first.before.is_null() && live.definition.state == State::Disabled => return Ok(()),
        Return::Barred(reason) => return Err(reason),
        Return::To(old) => old,
    };
    let disabled = Definition { state: State::Disabled, ..live.definition.clone() };
    if is_redone(old.as_ref().unwrap_or(&disabled)) {
        return Err(NotRestored::TableWouldChangeIt);
    }
    match old {
        None if rule.is_some_and(|rule| rule.state != PolicyState::Enabled) => planner.stop(id, live, None),
        None => planner.hold_until_disabled(id, live, "was created by a change that is being undone"),
        Some(old) => {
            planner.redefine(&consents_only(rule, &planner.seen.name), id, live, sendable(old, &live.definition))
        }
    }
    Ok(())
}

/// True if two definitions are equivalent, ignoring the defaults that DLM fills in. The state ERROR counts as ENABLED,
/// because DLM moves an enabled policy to ERROR without anyone editing the policy.
fn same(recorded: &Definition, other: &Definition) -> bool {
    let plain = |one: &Definition, other: &Definition| sendable(one.clone(), other).meaning();
    plain(recorded, other) == plain(other, recorded)
}

fn sendable(mut old: Definition, live: &Definition) -> Definition {
    let amis = old.policy_details.policy_type() == AMIS;
    old.policy_details.schedules.iter_mut().for_each(|schedule| *schedule = schedule.sendable(amis));
    old.policy_details.keep_what_dlm_chose(&live.policy_details);
    Definition { state: if old.state == State::Error { State::Enabled } else { old.state }, ..old }
}

fn would_redo(terms: &Terms, rules: &[PolicyRule], seen: &SeenPolicies, id: &str, old: &Definition) -> bool {
    let mut restored = seen.clone();
    restored.ours.iter_mut().filter(|(own, _)| own == id).for_each(|(_, policy)| policy.definition = old.clone());
    super::plan::plan(terms, rules, &restored).changes().any(|change| change.subject == DEFINITION && change.key == id)
}

/// Copies only the settings that give consent from the table's policy: `state`, `reduce_count_to` and `min_hours`. An
/// undo needs the same consent as any other change before it disables a policy or deletes snapshots sooner. If the
/// policy is not in the table, the result consents to nothing.
fn consents_only(rule: Option<&PolicyRule>, name: &str) -> PolicyRule {
    let mut consents = PolicyRule { name: name.into(), ..PolicyRule::default() };
    if let Some(rule) = rule {
        consents.state = rule.state;
        consents.reduce_count_to = rule.reduce_count_to.clone();
        consents.min_hours = rule.min_hours;
    }
    consents
}
