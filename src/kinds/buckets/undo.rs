//! Plans an undo for one bucket: restores its tags and each of tagwright's lifecycle rules. Makes no AWS calls and does
//! not read the clock.

use std::rc::Rc;

use serde::Deserialize;

use super::edits::{Edit, Edits};
use super::holds::Expiries;
use super::plan::{BucketWrite, Planner};
use super::read_lifecycle::Lifecycle;
use super::{BucketRules, Given, LIFECYCLE_RULE, LifecycleRule, SeenBucket};
use crate::document::Span;
use crate::model::{Lineage, NotRestored, Note, Return, Reversal, stays};
use crate::reconcile::Plan;
use crate::rules::Terms;
use crate::tagged;

pub fn plan(terms: &Terms, rules: &BucketRules, seen: &SeenBucket, reversal: &Reversal) -> Plan<BucketWrite> {
    let tags = tagged::plan_undo(terms, &rules.tags, seen, reversal, BucketWrite::Tags);
    let restored = tags.tags_after(&seen.tagged.tags);
    let given = rules.given(&tagged::evaluate(terms, &rules.tags, seen, &restored, tags.held.clone()));
    let is_opted_out = tags.is_opted_out;
    let mut planner = Planner::after_tags(terms, rules, seen, tags);
    let Some(existing) = &seen.lifecycle else { return planner.plan };
    if is_opted_out {
        planner.disable_deleting_rules(existing);
        return planner.plan;
    }

    let is_managed = reversal.is_managed && rules.manages_lifecycle;
    let form_of = |id: &str| given.get(id).and_then(|given| given.form).filter(|_| is_managed);
    let to_disable = reversal.rules_to_disable.iter().filter_map(|id| planner.ours.get(id.as_str()));
    let mut edits: Vec<_> = to_disable.map(|rule| Edit::disabling(rule)).collect();
    for (id, lineage) in reversal.lineages(LIFECYCLE_RULE) {
        let now = planner.ours.get(id).copied();
        planner.plan.notes.extend(archive_warning(id, &lineage));
        let is_left_alone =
            !is_managed || matches!(given.get(id), Some(Given { form: None, .. })) || rules.dry_ids.contains_key(id);
        let is_wanted = |old: &Option<LifecycleRule>| {
            old.as_ref().map(LifecycleRule::canonical).as_ref() == form_of(id).map(|form| &*form.rule)
        };
        let why = match lineage.back_from(now, same) {
            Return::Needless => continue,
            Return::Barred(why) => why,
            Return::To(old) if is_left_alone || is_wanted(&old) => {
                edits.push(Edit {
                    id: id.into(),
                    before: now.cloned().map(Rc::new),
                    after: old.map(Rc::new),
                    rule: None,
                });
                continue;
            }
            Return::To(_) => {
                if now.is_some_and(LifecycleRule::deletes) {
                    planner.plan.notes.push(Note::LeftRunning(id.into()));
                }
                NotRestored::TableWouldChangeIt
            }
        };
        planner.plan.notes.push(stays(&format!("the lifecycle rule {id}"), why));
    }
    let wanted = Edits::new(existing, edits);
    let wanted_rules = wanted.rules();
    let expiries = Expiries::of(&terms.owner, &wanted_rules);
    let permitted = wanted.list.iter().map(|edit| permitted(&mut planner, edit.clone(), form_of(&edit.id), &expiries));
    let edits = Edits::new(existing, permitted);
    let edits = planner.within_the_limit(edits);
    planner.add_lifecycle(edits);
    planner.plan
}

fn archive_warning(id: &str, lineage: &Lineage) -> Option<Note> {
    let mut written = lineage.0.iter().filter_map(|change| LifecycleRule::deserialize(&change.after).ok());
    let class = written.find_map(|rule| rule.archive_class().map(str::to_owned))?;
    Some(Note::Warning(format!("any object that the lifecycle rule {id} has already moved to {class} stays there")))
}

fn same(one: &LifecycleRule, other: &LifecycleRule) -> bool {
    one.canonical() == other.canonical()
}

/// Checks an edit that restores an old lifecycle rule. The usual holds apply. The table's `expire_existing` was written
/// for the table's version of the rule, so it counts as consent only if the undo restores that same version.
fn permitted(planner: &mut Planner, edit: Edit, form: Option<&Lifecycle>, expiries: &Expiries) -> Edit {
    let Some(rule) = edit.after.clone() else { return edit };
    match form.filter(|form| same(&form.rule, &rule)) {
        Some(form) => planner.permitted(edit, form, expiries),
        None => {
            let form = Lifecycle { rule, expire_existing: None, all_objects: false, refusal: None, span: Span::START };
            planner.permitted(edit, &form, expiries)
        }
    }
}
