//! Decides what to write to one bucket. Pure: no clock, no calls.

use std::collections::BTreeMap;

use super::Contents;
use super::edits::{Edit, Edits};
use super::lifecycle::{Configuration, LifecycleRule, MAX_RULES};
use super::observe::Observed;
use super::warnings::{self, goes_on_deleting};
use crate::model::report::Note;
use crate::rules::evaluate::{Evaluation, dry_note};
use crate::rules::marker::Ownership;
use crate::rules::tag_plan::TagPlan;
use crate::table::{Lifecycle, Rules, Table};

#[derive(Debug)]
pub struct BucketPlan {
    pub tags: TagPlan,
    pub lifecycle: LifecyclePlan,
    pub notes: Vec<Note>,
}

#[derive(Debug, Default)]
pub struct LifecyclePlan {
    pub edits: Edits,
    pub notes: Vec<Note>,
    /// A rule is held only because the bucket has not been listed. List it and plan again.
    pub wants_contents: bool,
    /// A warning depends on it.
    pub wants_versioning: bool,
}

impl BucketPlan {
    /// The part that is safe while the bucket's creator may still be writing its own configuration.
    pub fn only_enforced_tags(self) -> Self {
        Self { tags: self.tags.only_enforced(), lifecycle: LifecyclePlan::default(), notes: self.notes }
    }
}

pub fn evaluate<'a>(table: &Table, rules: &'a Rules, seen: &'a Observed) -> Evaluation<'a> {
    Evaluation::of(rules, seen, &seen.tags, Ownership::read(table, &seen.name, &seen.tags))
}

/// The plan, or the notes that say why the bucket is left alone.
pub fn plan(table: &Table, rules: &Rules, seen: &Observed) -> Result<BucketPlan, Vec<Note>> {
    if let Some(exemption) = table.exemption(&seen.tags) {
        let existing = seen.lifecycle.iter().flat_map(|configuration| &configuration.rules);
        let deleting = existing.filter(|rule| rule.deletes() && table.owner.table_id(rule.id()).is_some());
        return Err([exemption].into_iter().chain(deleting.map(goes_on_deleting)).collect());
    }
    let evaluation = evaluate(table, rules, seen);
    let lifecycle =
        seen.lifecycle.as_ref().map(|existing| merge(table, rules, &evaluation, existing, seen)).unwrap_or_default();
    let failures = seen.failures.iter().map(|error| Note::Failed(error.to_string()));
    Ok(BucketPlan {
        tags: TagPlan::from_evaluation(&evaluation),
        lifecycle,
        notes: failures.chain(evaluation.notes).collect(),
    })
}

fn merge(
    table: &Table,
    rules: &Rules,
    evaluation: &Evaluation,
    existing: &Configuration,
    seen: &Observed,
) -> LifecyclePlan {
    let ours = existing.rules.iter().filter(|rule| table.owner.table_id(rule.id()).is_some());
    let ours: BTreeMap<_, _> = ours.map(|rule| (rule.id(), rule)).collect();
    let (mut plan, mut wanted) = (LifecyclePlan::default(), Vec::new());
    for (id, (form, rule)) in &evaluation.lifecycle {
        let before = ours.get(id).copied();
        match form {
            Some(form) if before.is_some_and(|before| before.canonical() == form.rule) => {}
            Some(form) => {
                let (after, rule) = (Some(form.rule.clone()), Some(rule.name.clone()));
                wanted.push((Edit { id: id.to_string(), before: before.cloned(), after, rule }, *form));
            }
            None => plan.notes.extend(before.filter(|kept| kept.deletes() && rule.dry_run).map(goes_on_deleting)),
        }
    }
    let mut pruned = Vec::new();
    for (id, stale) in ours.iter().filter(|(id, _)| !evaluation.lifecycle.contains_key(*id)) {
        let Some(dry) = rules.dry_ids.get(*id) else {
            pruned.push(Edit { id: id.to_string(), before: Some((*stale).clone()), after: None, rule: None });
            continue;
        };
        plan.notes.push(dry_note(&rules.list[*dry], &format!("remove the lifecycle rule {id}")));
        plan.notes.extend(stale.deletes().then(|| goes_on_deleting(stale)));
    }
    for rule in &evaluation.rehearsed {
        for form in &rule.lifecycle {
            let would = plan.rehearse(form, ours.get(form.rule.id()).copied(), seen);
            plan.notes.extend(would.map(|would| dry_note(rule, &would)));
        }
    }
    if table.dry_run {
        plan.notes.extend(ours.values().filter(|rule| rule.deletes()).map(|rule| goes_on_deleting(rule)));
    }
    // Warnings are about the bucket as the table would have it, so that they come before consent is given.
    let edits: Vec<_> = wanted.iter().map(|(edit, _)| edit).chain(&pruned).collect();
    plan.warn(table, existing, &edits, seen);
    let permitted = wanted.into_iter().map(|(edit, form)| plan.permitted(edit, form, seen));
    plan.edits = Edits::new(existing, permitted.chain(pruned).collect());
    let count = plan.edits.document().rules.len();
    if count > MAX_RULES {
        plan.edits = plan.edits.holding_back(|edit| edit.before.is_none());
        plan.notes.push(Note::Failed(format!(
            "lifecycle: it would have {count} rules, and S3's limit is {MAX_RULES}; remove some"
        )));
    }
    plan
}

impl LifecyclePlan {
    fn warn(&mut self, table: &Table, existing: &Configuration, edits: &[&Edit], seen: &Observed) {
        let edited: BTreeMap<_, _> = edits.iter().map(|edit| (edit.id.as_str(), &edit.after)).collect();
        let kept = existing.rules.iter().filter(|rule| !edited.contains_key(rule.id()));
        let rules: Vec<_> = kept.chain(edited.values().copied().flatten()).collect();
        self.notes.extend(warnings::undercuts(&table.owner, rules.iter().copied()));
        for edit in edits {
            if warnings::spares_versions(edit, rules.iter().copied()) {
                self.wants_versioning |= seen.versioning.is_none();
                self.notes.extend(warnings::versions_stay(&edit.id, seen.versioning));
            }
            if !seen.just_created {
                self.notes.extend(warnings::archives_everything(edit));
            }
        }
    }

    /// As much of the edit as the bucket may have.
    fn permitted(&mut self, edit: Edit, form: &Lifecycle, seen: &Observed) -> Edit {
        if let Some(refusal) = &form.refusal {
            self.notes.push(Note::Failed(format!("S3 would refuse the lifecycle rule {}: {refusal}", edit.id)));
            return edit.held_back();
        }
        let Some(reason) = self.obstacle(form, edit.before.as_ref(), seen) else { return edit };
        let (action, mend) = match &form.expire_existing {
            Some(consent) if consent.names(&seen.name) => ("would delete more than its consent names", "give it"),
            _ => ("would start deleting", "add to it"),
        };
        self.notes.push(Note::Held(format!(
            "the lifecycle rule {} {action}, and {reason}; to allow that, {mend} \
             `expire_existing: {{buckets: \"{}\", min_days: {}, covers: {}}}`",
            edit.id,
            seen.name,
            form.rule.soonest_deletion().unwrap_or_default(),
            form.rule.scope().in_table(),
        )));
        edit.held_back()
    }

    fn rehearse(&mut self, form: &Lifecycle, before: Option<&LifecycleRule>, seen: &Observed) -> Option<String> {
        if before.is_some_and(|before| before.canonical() == form.rule) {
            return None;
        }
        let consequence = match self.obstacle(form, before, seen) {
            Some(reason) => format!(", but be held: it deletes, and {reason}"),
            None if form.rule.deletes_more_than(before) => ", which deletes data".into(),
            None => String::new(),
        };
        let verb = if before.is_some() { "change" } else { "add" };
        Some(format!("{verb} the lifecycle rule {}{consequence}", form.rule.id()))
    }

    /// Why the rule must be held, if it must.
    fn obstacle(&mut self, form: &Lifecycle, before: Option<&LifecycleRule>, seen: &Observed) -> Option<&'static str> {
        if !form.rule.deletes_more_than(before) || is_consented(form, before, &seen.name) {
            return None;
        }
        self.wants_contents |= seen.contents.is_none();
        match seen.contents {
            Some(Contents::Fresh) => None,
            // In us-east-1, creating a bucket that one already owns succeeds, so the event proves nothing.
            Some(Contents::FreshFirstPage) if seen.just_created && seen.region != "us-east-1" => None,
            Some(Contents::FreshFirstPage) => Some("the bucket holds more objects than one listing shows"),
            Some(Contents::Old) => Some("the bucket holds objects older than an hour"),
            Some(Contents::Unlistable) => Some("listing the bucket is denied"),
            None => Some("the bucket could not be listed"),
        }
    }
}

fn is_consented(form: &Lifecycle, before: Option<&LifecycleRule>, bucket: &str) -> bool {
    let Some(consent) = &form.expire_existing else { return false };
    let scope = form.rule.scope();
    let filter_is_named = match &consent.covers {
        Some(covers) => covers.includes(&scope),
        // Consent that names no filter was given for the one that the bucket has, if it has one.
        None => before.is_none_or(|before| before.scope().contains(&scope)),
    };
    filter_is_named && consent.names(bucket) && form.rule.soonest_deletion() >= Some(consent.min_days)
}
