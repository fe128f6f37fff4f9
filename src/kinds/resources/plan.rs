//! Decides what to write to one resource. Pure: no clock, no calls.

use super::Description;
use super::seen::{Parent, SeenResource};
use crate::model::{Note, Reversal, Tags};
use crate::reconcile::{Plan, Stage};
use crate::rules::{Decision, Evaluation, Ownership, Restoration, TagPlan, TagRules, TagWrite, Terms, names};

/// The marker hashes the ARN, since a queue and a topic may have the same name.
pub fn evaluate<'a>(terms: &Terms, rules: &'a TagRules, seen: &'a SeenResource) -> Evaluation<'a> {
    let tags = &seen.description.tags;
    Evaluation::of(rules, seen, tags, Ownership::read(terms, &seen.arn, tags))
}

pub fn plan(terms: &Terms, rules: &TagRules, seen: &SeenResource) -> Plan<TagWrite> {
    let mut evaluation = evaluate(terms, rules, seen);
    let mut plan = match terms.exemption(&seen.description.tags) {
        Some(exemption) => Plan::of_notes(vec![exemption]),
        None => plan_tags(terms, rules, seen, &mut evaluation),
    };
    plan.assess(terms, rules, &evaluation, seen);
    if let Some(need) = plan.assessment.as_mut().and_then(|assessment| assessment.backup.as_mut()) {
        let Description { since, parent, device, .. } = &seen.description;
        (need.created, need.instance, need.device) = (*since, parent.clone(), device.clone());
    }
    plan
}

fn plan_tags(terms: &Terms, rules: &TagRules, seen: &SeenResource, evaluation: &mut Evaluation) -> Plan<TagWrite> {
    let mut tags = TagPlan::from_evaluation(evaluation);
    if seen.stage == Stage::AnnouncedWithFollowUp {
        // Its creator may still be adding tags of their own.
        tags = tags.only_enforced();
    }
    let notes = seen.failure.iter().cloned().map(Note::from).chain(evaluation.notes.drain(..)).collect();
    with_guards(terms, rules, seen, tags, notes)
}

fn with_guards(
    terms: &Terms,
    rules: &TagRules,
    seen: &SeenResource,
    mut tags: TagPlan,
    notes: Vec<Note>,
) -> Plan<TagWrite> {
    let mut plan = Plan::of_notes(notes);
    if seen.description.tags_in_metadata == Some(true) {
        for key in tags
            .after()
            .keys()
            .filter(|key| !tags.current().contains_key(*key) && !fits_metadata(key))
            .cloned()
            .collect::<Vec<_>>()
        {
            let cause = "the instance shows its tags in its metadata, where a key has no space or `/`";
            plan.notes.push(Note::Warning(format!("{key} is not added: {cause}")));
            tags.hold(&key);
        }
    }
    if tags.may_stop_backups(terms, rules, &seen.subject()) {
        plan.spare_backups(&mut tags, &seen.subject(), seen.backups.as_ref());
    }
    plan.add_tags(tags, seen.kind.taggable.limits, |write| write);
    plan
}

pub fn plan_undo(terms: &Terms, rules: &TagRules, seen: &SeenResource, reversal: &Reversal) -> Plan<TagWrite> {
    if let Some(exemption) = terms.exemption_from_undo(&seen.description.tags, reversal) {
        return Plan::of_notes(vec![exemption]);
    }
    let mut notes = seen.failure.iter().cloned().map(Note::from).collect();
    let tags = Restoration::new(terms, &seen.arn, &seen.description.tags, reversal).under(rules, seen, &mut notes);
    with_guards(terms, rules, seen, tags, notes)
}

fn fits_metadata(key: &str) -> bool {
    let is_a_path = [".", "..", "_index"].contains(&key);
    !is_a_path && key.chars().all(|c| c.is_ascii_alphanumeric() || "+-=.,_:@".contains(c))
}

/// The resource as its children see it. None if the backups must be read first.
pub fn as_parent(terms: &Terms, rules: &TagRules, seen: &SeenResource) -> Option<Parent> {
    let tags = seen.description.tags.clone();
    let mut parent = Parent { id: seen.id.clone(), tags, undecided: Default::default(), failure: seen.failure.clone() };
    let is_left_alone = rules.list.is_empty()
        || seen.description.state.is_some()
        || names(&terms.ignored, &seen.id, &seen.arn)
        || terms.exemption(&seen.description.tags).is_some();
    if is_left_alone {
        return Some(parent);
    }
    let plan = plan(terms, rules, seen);
    if !plan.wants.is_empty() {
        return None;
    }
    if plan.notes.iter().any(|note| matches!(note, Note::Undecided(_) | Note::Awaited(_))) {
        let decisions = evaluate(terms, rules, seen).tags;
        let undecided = decisions.into_iter().filter(|(_, (decision, _))| *decision == Decision::Undecided);
        parent.undecided = undecided.map(|(key, _)| key.into()).collect();
    }
    carry_over(plan, &mut parent.tags);
    Some(parent)
}

/// Gives the resource the tags that its undo will leave. False if the backups must be read first.
pub fn suppose_undone(terms: &Terms, rules: &TagRules, seen: &mut SeenResource, reversal: &Reversal) -> bool {
    let plan = plan_undo(terms, rules, seen, reversal);
    let is_whole = plan.wants.is_empty();
    if is_whole {
        carry_over(plan, &mut seen.description.tags);
    }
    is_whole
}

fn carry_over(plan: Plan<TagWrite>, tags: &mut Tags) {
    for step in plan.steps {
        match step.write {
            TagWrite::Remove(gone) => tags.retain(|key, _| !gone.contains_key(key)),
            TagWrite::Set(new) => tags.extend(new),
        }
    }
}
