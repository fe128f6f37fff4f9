//! The checks that a rollback makes before it stores an earlier table again.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{OperationError, abandoned};
use crate::engine::Engine;
use crate::kinds::buckets::{self};
use crate::model::{JournalEntry, Owner, Place};
use crate::table::Table;
use crate::table::store::earlier::{EMPTY_TABLE, have_the_same_rules};
use crate::table::store::undo_mark;

/// Checks whether `rollback` without `--to` may restore the previous version. Returns `None` if it may. Otherwise
/// returns the reason, such as "was rolled back", which the error prints after "version N". `texts` holds every stored
/// version, oldest first.
pub fn why_not_the_previous(texts: &[(i64, String)], owner: &Owner) -> Option<&'static str> {
    let [older @ .., (_, previous), (_, current)] = texts else { return None };
    if undo_mark::split(previous).1.is_some() || undo_mark::split(current).1.is_some() {
        return Some("is from just before an undo, or was stored by one");
    }
    let parse = |text| Table::parse_stored(text, owner).ok();
    if parse(previous).zip(parse(current)).is_some_and(|(previous, current)| was_made_a_dry_run(&previous, &current)) {
        return Some("was stopped with `dry_run: true`");
    }
    let restored_an_older = current == EMPTY_TABLE || older.iter().any(|(_, text)| have_the_same_rules(text, current));
    (restored_an_older && !have_the_same_rules(previous, current)).then_some("was rolled back")
}

fn was_made_a_dry_run(before: &Table, after: &Table) -> bool {
    let names = |table: &Table, dry_run: bool| -> BTreeSet<Rc<str>> {
        let rules = table.taggables().flat_map(|(_, pass)| &pass.list).map(|rule| (&rule.name, rule.dry_run));
        let policies = table.policies().iter().map(|policy| (&policy.name, policy.dry_run));
        rules.chain(policies).filter(|(_, is_dry)| *is_dry == dry_run).map(|(name, _)| name.clone()).collect()
    };
    let newly_dry = &names(after, true) - &names(before, true);
    !before.terms.dry_run && (after.terms.dry_run || !newly_dry.is_disjoint(&names(before, false)))
}

/// Returns the buckets where rolling back to `older` could delete objects because of a wrong tag.
///
/// A rollback does not restore tags. Suppose that a bad table tagged a production bucket `Env=dev`, and that `older`
/// expires objects in buckets with that tag. Unless `older` also corrects the tag, the rollback would start deleting
/// there. `entries` are the journal entries in which to look for such tag changes.
pub async fn deletions_on_changed_tags(
    engine: &Engine,
    older: &Rc<Table>,
    entries: &[JournalEntry],
) -> Result<Vec<String>, OperationError> {
    let Some(rules) = older.bucket_rules().filter(|rules| rules.deletes()) else { return Ok(Vec::new()) };
    let mut changed_keys = BTreeMap::<(Rc<Place>, String), BTreeSet<&str>>::new();
    for entry in entries.iter().filter(|entry| entry.kind == buckets::SPEC.word) {
        for change in entry.changes.iter().filter(|change| change.is_of_tag() && rules.tags.reads(&change.key)) {
            // If the older table sets this tag on every bucket, it overwrites the wrong value, which then does no harm.
            let is_enforced = rules.tags.list.iter().any(|rule| rule.always_applies() && rule.enforces(&change.key));
            if !is_enforced {
                changed_keys.entry((entry.place(), entry.id.clone())).or_default().insert(&change.key);
            }
        }
    }
    let plan = abandoned::plan_buckets(engine, older, changed_keys.keys().cloned()).await?;
    let at_risk = plan.resources.into_iter().filter(|outcome| {
        let keys = changed_keys.get(&(outcome.place.clone(), outcome.id.clone())).into_iter().flatten();
        let mut left_as_they_are = keys.filter(|key| !outcome.changes.iter().any(|change| change.key == **key));
        outcome.deletes_data() && left_as_they_are.next().is_some()
    });
    Ok(at_risk.map(|outcome| outcome.id).collect())
}
