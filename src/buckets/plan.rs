//! Decides what to write to one bucket. Pure: no clock, no calls.

use std::collections::BTreeMap;

use super::Contents;
use super::lifecycle::{Configuration, LifecycleRule, MAX_RULES, RuleStatus};
use super::observe::Observed;
use crate::report::{Change, Note, Subject};
use crate::table::{Lifecycle, Rules, Table};
use crate::tags::Ownership;
use crate::tags::evaluate::{Evaluation, dry_note, only_dry};
use crate::tags::plan::TagPlan;

#[derive(Debug)]
pub struct BucketPlan {
    pub tags: TagPlan,
    pub lifecycle: LifecyclePlan,
    pub notes: Vec<Note>,
}

#[derive(Debug, Default)]
pub struct LifecyclePlan {
    /// The whole document to write, if anything in it changes.
    pub document: Option<Configuration>,
    pub changes: Vec<Change>,
    pub notes: Vec<Note>,
    /// A rule is held only because the bucket has not been listed. List it and plan again.
    pub wants_contents: bool,
}

impl BucketPlan {
    /// The part that is safe while the bucket's creator may still be writing its own configuration.
    pub fn only_enforced_tags(self) -> Self {
        Self { tags: self.tags.only_enforced(), lifecycle: LifecyclePlan::default(), notes: self.notes }
    }
}

pub fn evaluate<'a>(table: &Table, rules: &'a Rules, seen: &'a Observed) -> Evaluation<'a> {
    Evaluation::of(&rules.list, seen, &seen.tags, Ownership::read(table, &seen.name, &seen.tags))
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

fn goes_on_deleting(rule: &LifecycleRule) -> Note {
    Note::Warning(format!("the lifecycle rule {} stays, and goes on deleting", rule.id()))
}

fn merge(
    table: &Table,
    rules: &Rules,
    evaluation: &Evaluation,
    existing: &Configuration,
    seen: &Observed,
) -> LifecyclePlan {
    let (ours, theirs): (Vec<_>, Vec<_>) =
        existing.rules.iter().partition(|rule| table.owner.table_id(rule.id()).is_some());
    let ours: BTreeMap<_, _> = ours.into_iter().map(|rule| (rule.id(), rule)).collect();
    let mut plan = LifecyclePlan::default();
    let mut document: Vec<_> = theirs.into_iter().cloned().collect();
    for (id, (form, rule)) in &evaluation.lifecycle {
        let before = ours.get(id).copied();
        let after = match form {
            Some(form) => plan.permitted(form, before, seen),
            None => before.cloned(),
        };
        if after.as_ref().map(LifecycleRule::canonical) != before.map(LifecycleRule::canonical) {
            let deletes_data = after.as_ref().is_some_and(|after| after.deletes_more_than(before));
            let change = Change::new(Subject::Lifecycle, id, before, after.as_ref(), Some(&rule.name));
            plan.changes.push(Change { deletes_data, ..change });
        }
        document.extend(after);
    }
    for (id, pruned) in ours.iter().filter(|(id, _)| !evaluation.lifecycle.contains_key(*id)) {
        let Some(dry) = only_dry(&rules.list, |rule| rule.lifecycle.iter().any(|form| form.rule.id() == *id)) else {
            plan.changes.push(Change::new(Subject::Lifecycle, id, Some(pruned), None, None));
            continue;
        };
        document.push((*pruned).clone());
        plan.notes.push(dry_note(dry, &format!("remove the lifecycle rule {id}")));
        plan.notes.extend(pruned.deletes().then(|| goes_on_deleting(pruned)));
    }
    for rule in &evaluation.rehearsed {
        for form in &rule.lifecycle {
            let would = plan.rehearse(form, ours.get(form.rule.id()).copied(), seen);
            plan.notes.extend(would.map(|would| dry_note(rule, &would)));
        }
    }
    if document.len() > MAX_RULES {
        plan.changes.clear();
        let count = document.len();
        plan.notes.push(Note::Failed(format!(
            "lifecycle: it would have {count} rules, and S3's limit is {MAX_RULES}; remove some"
        )));
    }
    plan.document = (!plan.changes.is_empty()).then(|| Configuration {
        rules: document.into_iter().map(LifecycleRule::with_filter).collect(),
        minimum_size: existing.minimum_size.clone(),
    });
    plan
}

impl LifecyclePlan {
    /// The form of one rule that the bucket may have.
    fn permitted(
        &mut self,
        form: &Lifecycle,
        before: Option<&LifecycleRule>,
        seen: &Observed,
    ) -> Option<LifecycleRule> {
        let Some(reason) = self.obstacle(form, before, seen) else { return Some(form.rule.clone()) };
        self.notes.push(Note::Held(format!(
            "the lifecycle rule {} would start deleting, and {reason}; to allow that, add to it \
             `expire_existing: {{buckets: \"{}\", min_days: {}}}`",
            form.rule.id(),
            seen.name,
            form.rule.soonest_deletion().unwrap_or_default(),
        )));
        // Correcting a wrong prefix must stop the wrong deletion, even while the right one is held.
        let wrong = seen.contents.is_some() && before?.deletes_more_than(Some(&form.rule));
        before.cloned().map(|kept| if wrong { LifecycleRule { status: RuleStatus::Disabled, ..kept } } else { kept })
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
        Some(format!(
            "{} the lifecycle rule {}{consequence}",
            if before.is_some() { "change" } else { "add" },
            form.rule.id()
        ))
    }

    /// Why the rule must be held, if it must.
    fn obstacle(&mut self, form: &Lifecycle, before: Option<&LifecycleRule>, seen: &Observed) -> Option<&'static str> {
        let consented = form.expire_existing.as_ref().is_some_and(|consent| {
            consent.buckets.iter().any(|glob| glob.matches(&seen.name))
                && form.rule.soonest_deletion() >= Some(consent.min_days)
        });
        if consented || !form.rule.deletes_more_than(before) {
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
