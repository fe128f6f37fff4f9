//! Keeps a team's answer in a worksheet from starting a lifecycle deletion.

use std::collections::{BTreeMap, BTreeSet};

use super::{BucketRules, LifecycleRule, SeenBucket};
use crate::model::Tags;
use crate::rules::{Standing, Terms};
use crate::tagged;

/// Says which lifecycle rule would delete more if the bucket had these tags instead of its own.
pub fn deletion_started_by(terms: &Terms, rules: &BucketRules, seen: &SeenBucket, tags: &Tags) -> Option<String> {
    let in_play = |tags| tagged::evaluate(terms, &rules.tags, seen, tags, BTreeSet::new()).in_play;
    let before = in_play(&seen.tagged.tags);
    let after = in_play(tags);
    // A rule that is undecided now may apply once its facts can be read, so it counts as if it did.
    let given = |in_play: &[(usize, Standing)]| -> BTreeMap<&str, &LifecycleRule> {
        let live = in_play.iter().filter(|(_, standing)| *standing != Standing::Dry);
        live.flat_map(|(index, _)| &rules.lifecycle[*index]).map(|form| (form.rule.id(), &*form.rule)).collect()
    };
    let newly_decided = after.iter().filter(|(index, standing)| {
        *standing == Standing::Live && before.iter().any(|(other, was)| other == index && *was != Standing::Live)
    });
    let mut old = given(&before);
    for form in newly_decided.flat_map(|(index, _)| &rules.lifecycle[*index]) {
        old.remove(form.rule.id());
    }
    let (id, _) = given(&after).into_iter().find(|(id, rule)| rule.deletes_more_than(old.get(id).copied()))?;
    Some(format!(
        "the lifecycle rule {id} would then start deleting objects; if you mean that, tag the bucket yourself"
    ))
}
