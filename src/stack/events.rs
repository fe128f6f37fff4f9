//! Builds the EventBridge patterns that match the events for a set of types.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::cloudformation::{choose, packed, reference, resource};
use crate::kinds::resources::Type;
use crate::reconcile::RECORDED_CALL;

/// EventBridge allows 2,048 characters in a pattern. CloudFormation may add spaces when it turns one into text.
const LIMIT: usize = 1850;
/// The most call names in one clause. A clause of this size always fits in a pattern.
const CALLS_IN_A_CLAUSE: usize = 30;
pub const TAG_CHANGE: &str = "Tag Change on Resource";
pub const EC2_NOTIFICATIONS: [&str; 4] = [
    "EC2 Instance State-change Notification",
    "EBS Volume Notification",
    "EBS Snapshot Notification",
    "EBS Multi-Volume Snapshots Completion Status",
];
/// The types that `EC2_NOTIFICATIONS` are about.
const NOTIFIED_TYPES: [&str; 3] = ["ec2:instance", "ec2:snapshot", "ec2:volume"];

/// A rule for the default event bus.
pub struct Rule {
    /// The suffix of the rule's logical id. `tagwright doctor` recognises drift rules by the word `Drifted`.
    pub name: String,
    pub pattern: Value,
}

impl Rule {
    /// Returns the rule as a CloudFormation resource. The template must define the condition `RepairsDrift`.
    pub fn as_resource(&self, condition: Option<&str>, target: &Value) -> Value {
        let is_for_drift = self.name.starts_with("Drifted");
        let state = if is_for_drift { choose("RepairsDrift", "ENABLED", "DISABLED") } else { "ENABLED".into() };
        let properties = json!({"State": state, "EventPattern": self.pattern, "Targets": [target]});
        resource("AWS::Events::Rule", condition, properties)
    }
}

pub fn rules(types: &[&Type]) -> Vec<Rule> {
    let called = (1..).zip(calls(types)).map(|(number, pattern)| Rule { name: format!("Called{number}"), pattern });
    let mut rules: Vec<_> = called.collect();
    if types.iter().any(|kind| NOTIFIED_TYPES.contains(&kind.taggable.name)) {
        rules.push(Rule { name: "Notified".into(), pattern: ec2_notifications() });
    }
    for (number, pattern) in (1..).zip(tag_changes(types)) {
        rules.push(Rule { name: if number == 1 { "Drifted".into() } else { format!("Drifted{number}") }, pattern });
    }
    rules
}

/// The `source` of each service whose calls create one of the types.
pub fn sources(types: &[&Type]) -> BTreeSet<String> {
    let recorded = types.iter().filter(|kind| !kind.details().creations.is_empty());
    recorded.map(|kind| format!("aws.{}", kind.event_source)).collect()
}

/// Returns the patterns with which a hub accepts these services' calls from its members. They name each source, because
/// the prefix `aws.` would also match events from AWS's partners.
pub fn forwarded_calls(sources: &[&String]) -> Vec<Value> {
    packed(sources, LIMIT, |some| json!({"source": some, "detail-type": [RECORDED_CALL]}))
}

/// The patterns for the successful calls that create one of the types, or attach it to a parent.
fn calls(types: &[&Type]) -> Vec<Value> {
    let mut by_source = BTreeMap::<_, BTreeSet<_>>::new();
    for kind in types {
        for call in kind.details().creations.iter().chain(&kind.details().attachments) {
            let names = by_source.entry(format!("{}.amazonaws.com", kind.event_source)).or_default();
            names.insert((call.prefix.unwrap_or(call.name), call.prefix.is_some()));
        }
    }
    // Each clause names its service, because several services have a call of the same name, such as CreateCluster.
    let mut clauses = Vec::new();
    for (source, names) in by_source {
        let matcher = |(name, is_prefix)| if is_prefix { json!({"prefix": name}) } else { json!(name) };
        let names: Vec<_> = names.into_iter().map(matcher).collect();
        clauses.extend(names.chunks(CALLS_IN_A_CLAUSE).map(|some| json!({"eventSource": [source], "eventName": some})));
    }
    packed(&clauses, LIMIT, any_of)
}

fn any_of(clauses: &[Value]) -> Value {
    let succeeded = json!([{"exists": false}]);
    let detail = match clauses {
        // EventBridge refuses an `$or` that has only one alternative.
        [only] => json!({"errorCode": succeeded, "eventSource": only["eventSource"], "eventName": only["eventName"]}),
        _ => json!({"errorCode": succeeded, "$or": clauses}),
    };
    // A prefix is enough here: only AWS can send events whose source starts with `aws.`, and the record's `eventSource`
    // identifies the service.
    json!({"account": own_account(), "source": [{"prefix": "aws."}], "detail-type": [RECORDED_CALL], "detail": detail})
}

/// EC2 sends these events itself, so they arrive even without a CloudTrail trail.
fn ec2_notifications() -> Value {
    let events = ["createVolume", "attachVolume", "createSnapshot", "copySnapshot", "createSnapshots"];
    json!({
        "account": own_account(),
        "source": ["aws.ec2"],
        "detail-type": EC2_NOTIFICATIONS,
        "detail": {
            "result": [{"anything-but": "failed"}, {"exists": false}],
            "$or": [{"state": ["running"]}, {"event": events}],
        },
    })
}

fn tag_changes(types: &[&Type]) -> Vec<Value> {
    let services = Vec::from_iter(BTreeSet::from_iter(types.iter().map(|kind| kind.taggable.service)));
    packed(&services, LIMIT, |some| {
        let detail = json!({"service": some});
        json!({"account": own_account(), "source": ["aws.tag"], "detail-type": [TAG_CHANGE], "detail": detail})
    })
}

fn own_account() -> Value {
    json!([reference("AWS::AccountId")])
}
