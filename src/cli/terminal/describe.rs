//! One change in words, as lines of a diff.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::document::emit::flow;
use crate::kinds::buckets::lifecycle::{LifecycleRule, RuleStatus, When};
use crate::kinds::policies::model::{AMIS, Definition, Retention, Schedule};
use crate::model::report::{Change, Subject};

/// `+`, `-`, `~` or a space, and the text.
pub type Line = (char, String);

pub fn lines(change: &Change) -> Vec<Line> {
    let Change { key, before, after, .. } = change;
    let sides = |describe: &dyn Fn(&Value) -> Option<String>| {
        [('-', before), ('+', after)].into_iter().filter_map(|(sign, side)| Some((sign, describe(side)?))).collect()
    };
    match (change.kind, before.as_str(), after.as_str()) {
        (Subject::Tag, Some(before), Some(after)) => vec![('~', format!("{key}={before} -> {after}"))],
        (Subject::Tag, ..) => sides(&|side| Some(format!("{key}={}", side.as_str()?))),
        (Subject::Lifecycle, ..) => {
            sides(&|side| Some(format!("lifecycle {key}: {}", lifecycle(&LifecycleRule::deserialize(side).ok()?))))
        }
        (Subject::Policy, ..) => {
            let [old, new] =
                [before, after].map(|side| Definition::deserialize(side).map(|side| policy(&side)).unwrap_or_default());
            let sign = if before.is_null() {
                '+'
            } else if after.is_null() {
                '-'
            } else {
                '~'
            };
            let only = |sign, these: &[String], those: &[String]| -> Vec<Line> {
                these.iter().filter(|line| !those.contains(line)).map(|line| (sign, format!("  {line}"))).collect()
            };
            [vec![(sign, format!("policy {key}"))], only('-', &old, &new), only('+', &new, &old)].concat()
        }
    }
}

fn when(when: Option<When>) -> String {
    match when {
        Some(When::Days(1)) => "after 1 day".into(),
        Some(When::Days(days)) => format!("after {days} days"),
        Some(When::Date(date)) => format!("from {}", date.date_naive()),
        None => "at once".into(),
    }
}

pub fn lifecycle(rule: &LifecycleRule) -> String {
    let scope = rule.scope();
    let mut filter: Vec<_> =
        (!scope.prefix.is_empty()).then(|| format!("prefix {}", scope.prefix)).into_iter().collect();
    filter.extend(scope.tags.iter().map(|tag| format!("tag {tag}")));
    filter.extend(scope.larger_than.map(|bytes| format!("over {bytes} bytes")));
    filter.extend(scope.smaller_than.map(|bytes| format!("under {bytes} bytes")));
    let old = |days: Option<i32>, spared: Option<i32>| {
        when(days.map(When::Days)) + &spared.map(|count| format!(" but the newest {count}")).unwrap_or_default()
    };
    let mut actions = Vec::new();
    for step in &rule.transitions {
        actions.push(format!(
            "{} {}",
            step.storage_class,
            when(step.days.map(When::Days).or(step.date.map(When::Date)))
        ));
    }
    actions.extend(rule.expires().map(|expires| format!("DELETE {}", when(Some(expires)))));
    for step in &rule.noncurrent_version_transitions {
        actions.push(format!(
            "old versions to {} {}",
            step.storage_class,
            old(step.noncurrent_days, step.newer_noncurrent_versions)
        ));
    }
    if let Some(expiration) = &rule.noncurrent_version_expiration {
        actions.push(format!(
            "DELETE old versions {}",
            old(expiration.noncurrent_days, expiration.newer_noncurrent_versions)
        ));
    }
    actions.extend(rule.removes_delete_markers().then(|| "remove expired delete markers".into()));
    if let Some(abort) = &rule.abort_incomplete_multipart_upload {
        actions.push(format!("abort unfinished uploads {}", when(abort.days_after_initiation.map(When::Days))));
    }
    let state = if rule.status == RuleStatus::Disabled { "(disabled) " } else { "" };
    format!(
        "{state}[{}] {}",
        if filter.is_empty() { "all objects".into() } else { filter.join(", ") },
        actions.join(", ")
    )
}

fn policy(definition: &Definition) -> Vec<String> {
    let details = definition.policy_details.meaning();
    let product = if details.policy_type() == AMIS { "AMIs" } else { "snapshots" };
    let place = details.resource_locations.iter().map(|place| format!(" in {place}")).collect::<String>();
    let mut lines = vec![
        format!(
            "{}: {product} of each {}{place}",
            flow(&json!(definition.state)).to_lowercase(),
            details.resource_types.concat().to_lowercase()
        ),
        format!("description {}", definition.description),
        format!("role {}", definition.execution_role_arn),
    ];
    lines.extend(details.target_tags.iter().map(|tag| format!("target {tag}")));
    lines.extend(details.parameters.map(|parameters| format!("parameters {}", flow(&json!(parameters)))));
    lines.extend(details.schedules.into_iter().flat_map(schedule));
    lines
}

fn schedule(mut schedule: Schedule) -> Vec<String> {
    let mut create = schedule.create_rule.take().unwrap_or_default();
    let every = format!("every {} hours", create.interval.take().unwrap_or_default());
    let times: String = create.times.drain(..).map(|time| format!(" from {time} UTC")).collect();
    let frequency = create.cron_expression.take().unwrap_or(every + &times);
    let keep = match schedule.retain_rule.take().unwrap_or_default() {
        Retention { interval: Some(interval), interval_unit: Some(unit), .. } => {
            format!("for {interval} {}", unit.to_lowercase())
        }
        Retention { count, .. } => count.unwrap_or_default().to_string(),
    };
    let name = std::mem::take(&mut schedule.name);
    let mut lines = vec![format!("schedule {name}: {frequency}, keep {keep}")];
    lines.extend(schedule.tags_to_add.drain(..).map(|tag| format!("schedule {name}: add the tag {tag}")));
    // Whatever has no words of its own is shown in DLM's, so that no change is invisible.
    for rest in [json!(create), json!(schedule)] {
        let fields =
            rest.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "Name" | "IntervalUnit"));
        lines.extend(fields.map(|(key, value)| format!("schedule {name}: {key} {}", flow(value))));
    }
    lines
}
