//! The expectations that a test file can state about one resource, and how they are compared with the result.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::audit::results::Audit;
use crate::document::emit::flow;
use crate::document::quoted;
use crate::kinds::buckets::{self, RuleStatus};
use crate::kinds::policies::{self, Policy};
use crate::model::{Outcome, Problem, Status, Tags};
use crate::offline::AccountFile;
use crate::table::Table;

#[derive(Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Expected {
    status: Option<Status>,
    tags: Tags,
    no_tags: Vec<String>,
    /// The IDs of the lifecycle rules that must be enabled afterwards, as written in the rules table. The set must
    /// match exactly. Rules that tagwright does not own are ignored.
    lifecycle: Option<BTreeSet<String>>,
    deletes_data: Option<bool>,
    /// The exact set of findings that an audit must report for the resource afterwards.
    pub findings: Option<BTreeSet<ExpectedFinding>>,
    /// The exact set of target tags that the snapshot policy must have, each as `Key=value`.
    targets: Option<BTreeSet<String>>,
    /// The retention that the snapshot policy's schedules must have, by schedule name.
    retention: BTreeMap<String, ExpectedRetention>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedFinding {
    problem: Problem,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

/// An expected retention, with the same fields as a schedule's `retain_rule`.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedRetention {
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval_unit: Option<String>,
}

pub fn compare(expected: &Expected, outcome: &Outcome, after: &AccountFile, table: &Table) -> Vec<String> {
    let bucket = after.buckets.get(&outcome.id).filter(|_| outcome.kind == buckets::SPEC.word);
    let tags =
        after.tags(outcome.kind, &outcome.id).or_else(|| Some(&after.policy(&table.terms.owner, &outcome.id)?.tags));
    let mut misses = Vec::new();
    // If the test gives no `status`, any status except `failed` is accepted.
    if expected.status.map_or(matches!(outcome.status, Status::Failed), |status| status != outcome.status) {
        let notes: String = outcome.notes.iter().map(|note| format!(" ({note})")).collect();
        misses.push(format!(
            "expected {}, but it is {}{notes}",
            expected.status.map_or("no failure", Status::word),
            outcome.status.word()
        ));
    }
    let Some(tags) = tags.or(expected.status.map(|_| const { &Tags::new() })) else {
        return vec!["the account has no such resource".into()];
    };
    let wanted = expected
        .tags
        .iter()
        .map(|(key, value)| (key, Some(value)))
        .chain(expected.no_tags.iter().map(|key| (key, None)));
    for (key, value) in wanted.filter(|(key, value)| tags.get(*key) != *value) {
        let [wanted, found] = [value, tags.get(key)].map(|value| value.map_or("absent".into(), |value| quoted(value)));
        misses.push(format!("expected the tag {key} to be {wanted}, but it is {found}"));
    }
    let enabled =
        bucket.into_iter().flat_map(|bucket| &bucket.lifecycle).filter(|rule| rule.status == RuleStatus::Enabled);
    let ids: BTreeSet<String> =
        enabled.filter_map(|rule| table.terms.owner.table_id(rule.id())).map(Into::into).collect();
    if let Some(wanted) = expected.lifecycle.as_ref().filter(|wanted| **wanted != ids) {
        misses.push(format!("expected the lifecycle rules {}, but they are {}", json!(wanted), json!(ids)));
    }
    match (expected.deletes_data, outcome.deletes_data()) {
        (Some(false), true) => misses.push("expected no change that starts deleting data, but there is one".into()),
        (Some(true), false) => misses.push("expected a change that starts deleting data, but there is none".into()),
        _ => {}
    }
    misses.extend(compare_policy(
        expected,
        after.policy(&table.terms.owner, &outcome.id).filter(|_| outcome.kind == policies::SPEC.word),
    ));
    misses
}

fn compare_policy(expected: &Expected, policy: Option<&Policy>) -> Vec<String> {
    if expected.targets.is_none() && expected.retention.is_empty() {
        return Vec::new();
    }
    let Some(policy) = policy else {
        return vec!["`targets` and `retention` are for a snapshot policy, but no policy has this name".into()];
    };
    let details = policy.definition.policy_details.meaning();
    let mut misses = Vec::new();
    let targets: BTreeSet<_> = details.target_tags.iter().map(ToString::to_string).collect();
    if let Some(wanted) = expected.targets.as_ref().filter(|wanted| **wanted != targets) {
        misses.push(format!("expected the targets {}, but they are {}", json!(wanted), json!(targets)));
    }
    for (name, wanted) in &expected.retention {
        let Some(schedule) = details.schedules.iter().find(|schedule| schedule.name == *name) else {
            misses.push(format!("expected a schedule {}, but there is none", quoted(name)));
            continue;
        };
        let rule = schedule.retain_rule.clone().unwrap_or_default();
        let kept = ExpectedRetention { count: rule.count, interval: rule.interval, interval_unit: rule.interval_unit };
        if kept
            != (ExpectedRetention { interval_unit: wanted.interval_unit.as_deref().map(str::to_uppercase), ..*wanted })
        {
            let wanted = flow(&json!(wanted));
            let kept = flow(&json!(kept));
            misses.push(format!("expected the schedule {} to keep {wanted}, but it keeps {kept}", quoted(name)));
        }
    }
    misses
}

pub fn compare_findings(expected: &Expected, outcome: &Outcome, audit: &Audit) -> Option<String> {
    let own = audit.findings.iter().filter(|each| {
        (&each.resource.place, each.resource.kind, &each.resource.id) == (&outcome.place, outcome.kind, &outcome.id)
    });
    let found =
        own.map(|each| ExpectedFinding { problem: each.breach.problem, key: each.subject.key().map(Into::into) });
    let wanted = expected.findings.as_ref()?;
    let found = found.collect::<BTreeSet<_>>();
    (*wanted != found)
        .then(|| format!("expected the findings {}, but they are {}", flow(&json!(wanted)), flow(&json!(found))))
}
