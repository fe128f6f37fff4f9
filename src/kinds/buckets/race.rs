//! Detects a lost update: checks that a bucket still has the lifecycle rules that someone else just wrote.
//!
//! Their rules come from the CloudTrail event, which holds the XML request converted to JSON. In that JSON, a list with
//! one item appears as just the item, and a number may be a string. It cannot be parsed into `LifecycleRule`, so each
//! rule is flattened into a set of (path, value) pairs, and the sets are compared.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Configuration;
use crate::log;
use crate::model::{Owner, TheirWrite};
use crate::reconcile::Event;

/// The most bytes of rules to keep from one event, so that ten events fit in one queue message. If the rules are
/// larger, only their IDs are kept.
const MAX_RULES_BYTES: usize = 20_000;

pub fn their_write(event: &Event) -> Option<TheirWrite> {
    let content = match (event.call()?, event.detail().pointer("/requestParameters/LifecycleConfiguration/Rule")) {
        ("DeleteBucketLifecycle", _) => json!([]),
        ("PutBucketLifecycle" | "PutBucketLifecycleConfiguration", rules) => rules.map_or(Value::Null, shrink_to_fit),
        _ => return None,
    };
    let who = event.text("/userIdentity/arn").map(|arn| format!("{arn:.300}"));
    Some(TheirWrite { time: event.creation().time?, who, content })
}

fn shrink_to_fit(rules: &Value) -> Value {
    let rules = rules.as_array().map_or(std::slice::from_ref(rules), Vec::as_slice);
    let ids = || rules.iter().map(|rule| json!({"ID": rule["ID"]})).collect();
    [json!(rules), ids()].into_iter().find(|form| log::size(form) <= MAX_RULES_BYTES).unwrap_or_default()
}

pub fn describe_lost_change(owner: &Owner, now: &Configuration, written: &Value) -> Option<String> {
    let Some(written) = written.as_array() else {
        return Some(
            "CloudTrail does not say which lifecycle rules they wrote, so ask them to check the bucket's rules".into(),
        );
    };
    let is_theirs = |id: &str| owner.table_id(id).is_none();
    let written: Vec<_> = written.iter().filter(|rule| is_theirs(rule["ID"].as_str().unwrap_or_default())).collect();
    let mut present: Vec<_> =
        now.rules.iter().filter(|rule| is_theirs(rule.id())).map(|rule| (rule.id(), leaves(&json!(rule)))).collect();
    let mut absent = Vec::new();
    for rule in written {
        match present.iter().position(|(_, has)| is_same_rule(has, &leaves(rule))) {
            Some(index) => {
                present.remove(index);
            }
            None => absent.push(rule),
        }
    }
    match (absent.is_empty(), present.is_empty()) {
        (true, true) => None,
        (true, false) => Some(format!(
            "the bucket has the lifecycle rules {}, which they left out of their write",
            json!(Vec::from_iter(present.iter().map(|(id, _)| id)))
        )),
        (false, _) => Some(format!("the bucket lacks their lifecycle rules {}", json!(absent))),
    }
}

type Leaves = BTreeSet<(String, String)>;

/// Whether a rule on the bucket matches a rule from the event. If the event's rule has no ID, the ID that S3 generated
/// is ignored. If the event's rules were too large to keep, only the IDs are compared.
fn is_same_rule(present: &Leaves, written: &Leaves) -> bool {
    let is_id = |(path, _): &(String, String)| path == "ID";
    written.is_subset(present) && (written.iter().all(is_id) || present.difference(written).all(is_id))
}

/// Flattens a rule into (path, value) pairs, such as `("ExpirationDay", "7")`. Paths leave out `Filter`, `And` and the
/// final "s" of each name. That way CloudTrail's `Transition` and S3's `Transitions` give the same path.
fn leaves(rule: &Value) -> Leaves {
    let mut found = Leaves::new();
    let mut waiting = vec![(String::new(), rule)];
    while let Some((path, value)) = waiting.pop() {
        match value {
            Value::Array(items) => waiting.extend(items.iter().map(|item| (path.clone(), item))),
            Value::Object(members) => waiting.extend(members.iter().map(|(name, member)| match name.as_str() {
                "Filter" | "And" => (path.clone(), member),
                name => (path.clone() + name.trim_end_matches('s'), member),
            })),
            Value::Null => {}
            _ => {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                let text = if path.ends_with("Date") { text.chars().take(10).collect() } else { text };
                let is_a_default = text.is_empty() || text == "false" && path.ends_with("Marker");
                if !is_a_default {
                    found.insert((path, text));
                }
            }
        }
    }
    found
}
