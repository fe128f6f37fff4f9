//! Puts back a bucket's tags, and tagwright's lifecycle rules one by one. Pure: no clock, no calls.

use std::rc::Rc;

use serde::Deserialize;

use super::edits::{Edit, Edits};
use super::plan::{BucketWrite, Planner};
use super::read_lifecycle::Lifecycle;
use super::warnings::goes_on_deleting;
use super::{BucketRules, Given, LIFECYCLE_RULE, LifecycleRule, SeenBucket};
use crate::document::Span;
use crate::model::{Lineage, Note, Return, Reversal, WOULD_BE_REDONE, stays};
use crate::reconcile::Plan;
use crate::rules::{Evaluation, Ownership, Restoration, Terms};

pub fn plan(terms: &Terms, rules: &BucketRules, seen: &SeenBucket, reversal: &Reversal) -> Plan<BucketWrite> {
    if let Some(exemption) = terms.exemption_from_undo(&seen.tags, reversal) {
        return Plan::of_notes(vec![exemption]);
    }
    let mut planner = Planner::new(terms, rules, seen);
    planner.plan.notes.extend(seen.failures.iter().cloned().map(Note::from));
    let tags =
        Restoration::new(terms, &seen.name, &seen.tags, reversal).under(&rules.tags, seen, &mut planner.plan.notes);
    let restored = tags.after_with_marker();
    let tags_fit = planner.add_tags(tags);
    let Some(existing) = &seen.lifecycle else { return planner.plan };

    let given =
        rules.given(&Evaluation::of(&rules.tags, seen, &restored, Ownership::read(terms, &seen.name, &restored)));
    let is_managed = reversal.is_managed && rules.manages_lifecycle;
    let mut edits = Vec::new();
    for (id, lineage) in reversal.lineages(LIFECYCLE_RULE) {
        let now = planner.ours.get(id).copied();
        planner.plan.notes.extend(archived(id, &lineage));
        let form = given.get(id).and_then(|given| given.form).filter(|_| is_managed);
        let is_left_alone =
            !is_managed || matches!(given.get(id), Some(Given { form: None, .. })) || rules.dry_ids.contains_key(id);
        let reason = match lineage.back_from(now, same) {
            Return::Needless => continue,
            Return::Barred(reason) => reason,
            Return::To(old)
                if is_left_alone
                    || old.as_ref().map(LifecycleRule::canonical).as_ref() == form.map(|form| &*form.rule) =>
            {
                let edit =
                    Edit { id: id.into(), before: now.cloned().map(Rc::new), after: old.map(Rc::new), rule: None };
                edits.push(permitted(&mut planner, edit, form));
                continue;
            }
            Return::To(_) => {
                planner.plan.notes.extend(now.filter(|now| now.deletes()).map(goes_on_deleting));
                WOULD_BE_REDONE
            }
        };
        planner.plan.notes.push(stays(&format!("the lifecycle rule {id}"), reason));
    }
    let edits = planner.within_the_limit(Edits::new(existing, edits));
    planner.add_lifecycle(edits, tags_fit);
    planner.plan
}

fn archived(id: &str, lineage: &Lineage) -> Option<Note> {
    let mut written = lineage.0.iter().filter_map(|change| LifecycleRule::deserialize(&change.after).ok());
    let class = written.find_map(|rule| rule.archive_class().map(str::to_owned))?;
    Some(Note::Warning(format!("whatever the lifecycle rule {id} has moved to {class} stays there")))
}

fn same(one: &LifecycleRule, other: &LifecycleRule) -> bool {
    one.canonical() == other.canonical()
}

/// Only the stored table can consent to a deletion, so a rule that it does not give has no consent.
fn permitted(planner: &mut Planner, edit: Edit, form: Option<&Lifecycle>) -> Edit {
    match (form, edit.after.clone()) {
        (Some(form), _) => planner.permitted(edit, form),
        (None, Some(rule)) => {
            planner.permitted(edit, &Lifecycle { rule, expire_existing: None, refusal: None, span: Span::START })
        }
        (None, None) => edit,
    }
}
