//! Formats a lifecycle rule as readable text for plans and reports.

use std::fmt;

use serde_json::{Value, json};

use super::lifecycle::When;
use super::{LifecycleRule, RuleStatus, Scope};
use crate::model::Setting;

impl Setting for LifecycleRule {
    fn json(&self) -> Value {
        json!(self)
    }

    fn lines(&self) -> Vec<String> {
        vec![self.canonical().to_string()]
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

impl fmt::Display for LifecycleRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.status == RuleStatus::Disabled { "(disabled) " } else { "" };
        write!(f, "{state}[{}] {}", filter(self.scope()), actions(self).join(", "))
    }
}

fn filter(scope: Scope) -> String {
    let mut parts = Vec::new();
    if !scope.prefix.is_empty() {
        parts.push(format!("prefix {}", scope.prefix));
    }
    parts.extend(scope.tags.iter().map(|tag| format!("tag {tag}")));
    parts.extend(scope.larger_than.map(|bytes| format!("over {bytes} bytes")));
    parts.extend(scope.smaller_than.map(|bytes| format!("under {bytes} bytes")));
    if parts.is_empty() { "all objects".into() } else { parts.join(", ") }
}

fn actions(rule: &LifecycleRule) -> Vec<String> {
    let after = |days: Option<i32>| when(days.map(When::Days));
    let except_newest =
        |spared: Option<i32>| spared.map(|count| format!(" except the newest {count}")).unwrap_or_default();
    let mut actions = Vec::new();
    for step in &rule.transitions {
        let time = when(step.days.map(When::Days).or(step.date.map(When::Date)));
        actions.push(format!("{} {time}", step.storage_class));
    }
    actions.extend(rule.expires().map(|expires| format!("DELETE {}", when(Some(expires)))));
    for step in &rule.noncurrent_version_transitions {
        let time = after(step.noncurrent_days);
        let spared = except_newest(step.newer_noncurrent_versions);
        actions.push(format!("old versions to {} {time}{spared}", step.storage_class));
    }
    if let Some(old) = &rule.noncurrent_version_expiration {
        actions.push(format!(
            "DELETE old versions {}{}",
            after(old.noncurrent_days),
            except_newest(old.newer_noncurrent_versions)
        ));
    }
    if rule.removes_delete_markers() {
        actions.push("remove expired delete markers".into());
    }
    if let Some(abort) = &rule.abort_incomplete_multipart_upload {
        actions.push(format!("abort unfinished uploads {}", after(abort.days_after_initiation)));
    }
    actions
}
