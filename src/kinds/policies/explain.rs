//! Builds the output of the `explain` command for one snapshot policy name.

use super::State;
use super::observe::SeenPolicies;
use super::read::PolicyRule;
use crate::model::Setting;
use crate::rules::{Explanation, Row, rule_row};

pub fn explain(rules: &[PolicyRule], seen: &SeenPolicies) -> Explanation {
    let rule = rules.iter().find(|rule| *rule.name == seen.name);
    let standing = rule.map(|rule| rule_row(&rule.name, &rule.matcher, rule.dry_run, &*seen.place));
    let mut rows = Vec::new();
    for (id, policy) in &seen.ours {
        let lines = policy.definition.lines().into_iter();
        let cause = policy.status_message.clone().filter(|_| policy.definition.state == State::Error);
        rows.extend(lines.chain(cause).map(|detail| Row { name: id.clone(), state: "tagwright's", detail }));
    }
    let targets = rule.map_or(&[][..], |rule| &rule.details.target_tags);
    for (id, other) in &seen.inventory.others {
        let shared = other.definition.policy_details.target_tags.iter().filter(|target| targets.contains(target));
        rows.extend(shared.map(|target| Row {
            name: id.clone(),
            state: "someone else's",
            detail: format!("also targets {target}"),
        }));
    }
    vec![("rules", Vec::from_iter(standing)), ("policies", rows)]
}
