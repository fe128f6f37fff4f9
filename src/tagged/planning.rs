//! Plans the steps that write one resource's tags, either from the rules or from changes to undo. This module reads no
//! clock and makes no AWS calls.

use std::collections::BTreeSet;

use super::guards::Guards;
use super::terraform::leave_to_source;
use super::{Tagged, TaggedResource};
use crate::model::{Breach, Check, Checked, Note, Problem, Reversal, Side, Tags};
use crate::reconcile::{Plan, Stage};
use crate::rules::{self, AGE, Evaluation, Explanation, Ownership, Restoration, TagPlan, TagRules, TagWrite, Terms};

/// The planned tag changes for one resource, with the results that the rest of its plan (such as a bucket's lifecycle
/// rules) depends on.
pub struct PlannedTags<W> {
    pub plan: Plan<W>,
    /// The keys whose change is held.
    pub held: BTreeSet<String>,
    /// False if the tags cannot be written at all, as when there would be too many.
    pub can_be_written: bool,
    /// True if the resource is skipped because it has the opt-out tag, `tagwright:ignore`.
    pub is_opted_out: bool,
}

impl<W> PlannedTags<W> {
    fn opted_out(tagged: &Tagged, why: Note) -> Self {
        let failures = tagged.failures.iter().cloned().map(Note::from);
        Self {
            plan: Plan::of_notes(failures.chain([why]).collect()),
            held: BTreeSet::new(),
            can_be_written: true,
            is_opted_out: true,
        }
    }

    /// The resource's tags once the steps have been made, marker included.
    pub fn tags_after(&self, current: &Tags) -> Tags {
        let mut tags = current.clone();
        for change in self.plan.changes().filter(|change| change.is_of_tag()) {
            match &change.after {
                Side::Text(value) => tags.insert(change.key.clone(), value.clone()),
                _ => tags.remove(&change.key),
            };
        }
        tags
    }
}

/// Evaluates the rules for a resource as if its tags were `tags`.
pub fn evaluate<'a>(
    terms: &Terms,
    rules: &'a TagRules,
    resource: &impl TaggedResource,
    tags: &'a Tags,
    held: BTreeSet<String>,
) -> Evaluation<'a> {
    let ownership = Ownership::read(terms, resource.marker_name(), tags);
    Evaluation::of(terms, rules, resource, tags, ownership, held, resource.tagged().creation_event(terms))
}

/// Plans one resource's tag changes. `wrap` converts each tagging call into the write type of the resource's kind.
pub fn plan<'a, W>(
    terms: &Terms,
    rules: &'a TagRules,
    resource: &'a impl TaggedResource,
    wrap: impl Fn(TagWrite) -> W,
) -> (PlannedTags<W>, Evaluation<'a>) {
    let tagged = resource.tagged();
    let (mut planned, evaluation) = match terms.exemption(&tagged.tags) {
        Some(why) => {
            (PlannedTags::opted_out(tagged, why), evaluate(terms, rules, resource, &tagged.tags, BTreeSet::new()))
        }
        None => plan_changes(terms, rules, resource, wrap),
    };
    let after = || if terms.dry_run { tagged.tags.clone() } else { planned.tags_after(&tagged.tags) };
    let mut assessment = evaluation.assess(rules, resource, after);
    assessment.tags = terms.reports_tags.then(|| tagged.tags.clone());
    assessment.terraform = terms.other_tools.terraform.clone();
    for rename in &terms.other_tools.given_up {
        planned.plan.notes.push(Note::Warning(rename.detail.clone()));
        assessment.checks.push(Check {
            rule: rename.rule.clone(),
            subject: Checked::Rename(rename.key.as_str().into()),
            breach: Some(Breach::lasting(Problem::Conflict, &rename.detail)),
        });
    }
    planned.plan.assessment = Some(assessment.into());
    if evaluation.wants_age && !planned.is_opted_out {
        planned.plan.wants.push(AGE);
    }
    planned.plan.creation = tagged.creation.clone();
    (planned, evaluation)
}

fn plan_changes<'a, W>(
    terms: &Terms,
    rules: &'a TagRules,
    resource: &'a impl TaggedResource,
    wrap: impl Fn(TagWrite) -> W,
) -> (PlannedTags<W>, Evaluation<'a>) {
    let tagged = resource.tagged();
    let mut guards = Guards::for_resource(terms, tagged);
    guards.needed_keys = rules.removed_by_mistake.iter().map(String::as_str).collect();
    // Later rules see the tags as earlier rules leave them, and must not act on a change that will not be made. So the
    // rules are evaluated again each time that a guard holds another change.
    loop {
        let mut evaluation = evaluate(terms, rules, resource, &tagged.tags, guards.held.clone());
        let mut tags = TagPlan::from_evaluation(&evaluation);
        if tagged.stage == Stage::JustCreatedWithFollowUp {
            // The resource's creator may still be adding tags, so write only enforced tags now. The follow-up does the
            // rest.
            tags = tags.only_enforced();
        }
        if rules.changes_tags {
            tags.keep_idle_marker();
        }
        if !matches!(tagged.has_abac, Some(Ok(false))) {
            let derived = tags.edits().filter(|(key, _)| evaluation.derives_from_a_tag(key));
            guards.derived_keys = derived.map(|(key, _)| key.into()).collect();
        }
        if !guards.hold_more(&mut tags) {
            let notes = std::mem::take(&mut evaluation.notes);
            let held = guards.held.clone();
            let replan = |terms: &Terms| {
                Some(TagPlan::from_evaluation(&evaluate(terms, rules, resource, &tagged.tags, held.clone())))
            };
            let source_edits = leave_to_source(terms, &mut guards, &mut tags, replan);
            let mut planned = finish(resource, guards, tags, notes, wrap);
            planned.plan.source_edits = source_edits;
            return (planned, evaluation);
        }
    }
}

/// Plans the undo of a resource's tag changes. A tag is not restored if someone has edited it since tagwright's change.
/// Nor is it restored if `rules` would immediately change it again.
pub fn plan_undo<W>(
    terms: &Terms,
    rules: &TagRules,
    resource: &impl TaggedResource,
    reversal: &Reversal,
    wrap: impl Fn(TagWrite) -> W,
) -> PlannedTags<W> {
    let tagged = resource.tagged();
    if let Some(why) = terms.exemption_from_undo(&tagged.tags, reversal) {
        return PlannedTags::opted_out(tagged, why);
    }
    let tables_plan =
        |tags: &Tags| Some(TagPlan::from_evaluation(&evaluate(terms, rules, resource, tags, BTreeSet::new())));
    let mut notes = Vec::new();
    let mut tags =
        Restoration::new(terms, resource.marker_name(), &tagged.tags, reversal).beside(tables_plan, &mut notes);
    let mut guards = Guards::for_resource(terms, tagged);
    while guards.hold_more(&mut tags) {}
    finish(resource, guards, tags, notes, wrap)
}

pub(super) fn finish<W>(
    resource: &impl TaggedResource,
    guards: Guards,
    tags: TagPlan,
    notes: Vec<Note>,
    wrap: impl Fn(TagWrite) -> W,
) -> PlannedTags<W> {
    let failures = resource.tagged().failures.iter().cloned().map(Note::from);
    let mut plan = Plan::of_notes(failures.chain(notes).collect());
    let held = guards.held.clone();
    let can_be_written = guards.add_steps(tags, &mut plan, wrap);
    PlannedTags { plan, held, can_be_written, is_opted_out: false }
}

pub fn explain(terms: &Terms, rules: &TagRules, resource: &impl TaggedResource) -> Explanation {
    let (_, evaluation) = plan(terms, rules, resource, |write| write);
    rules::explain::explain(&terms.owner, rules, &evaluation, resource)
}
