//! Whether a bucket still has the lifecycle rules that someone else wrote.
//!
//! CloudTrail gives their request as XML turned into JSON, where one item stands for a list and text for a number.
//! So rules are compared by their leaves, and not read into S3's shapes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Configuration;
use crate::log;
use crate::model::{Owner, TheirWrite};
use crate::reconcile::Event;

/// It must fit in a queue message beside nine others. A longer list of rules is cut to their IDs.
const ROOM: usize = 20_000;

pub fn their_write(event: &Event) -> Option<TheirWrite> {
    let content = match (event.call()?, event.detail().pointer("/requestParameters/LifecycleConfiguration/Rule")) {
        ("DeleteBucketLifecycle", _) => json!([]),
        ("PutBucketLifecycle" | "PutBucketLifecycleConfiguration", rules) => rules.map_or(Value::Null, fitted),
        _ => return None,
    };
    let who = event.text("/userIdentity/arn").map(|arn| format!("{arn:.300}"));
    Some(TheirWrite { time: event.creation().time?, who, content })
}

fn fitted(rules: &Value) -> Value {
    let rules = rules.as_array().map_or(std::slice::from_ref(rules), Vec::as_slice);
    let ids = || rules.iter().map(|rule| json!({"ID": rule["ID"]})).collect();
    [json!(rules), ids()].into_iter().find(|form| log::size(form) <= ROOM).unwrap_or_default()
}

pub fn lacking(owner: &Owner, now: &Configuration, written: &Value) -> Option<String> {
    let Some(written) = written.as_array() else {
        return Some(
            "CloudTrail does not say which lifecycle rules they wrote, so compare the bucket's with theirs".into(),
        );
    };
    let is_theirs = |id: &str| owner.table_id(id).is_none();
    let written: Vec<_> = written.iter().filter(|rule| is_theirs(rule["ID"].as_str().unwrap_or_default())).collect();
    let mut present: Vec<_> =
        now.rules.iter().filter(|rule| is_theirs(rule.id())).map(|rule| (rule.id(), leaves(&json!(rule)))).collect();
    let mut absent = Vec::new();
    for rule in written {
        match present.iter().position(|(_, has)| shows(has, &leaves(rule))) {
            Some(index) => drop(present.remove(index)),
            None => absent.push(rule),
        }
    }
    match (absent.is_empty(), present.is_empty()) {
        (true, true) => None,
        (true, false) => Some(format!(
            "the bucket has the lifecycle rules {}, which they left out",
            json!(Vec::from_iter(present.iter().map(|(id, _)| id)))
        )),
        (false, _) => Some(format!("the bucket lacks their lifecycle rules {}", json!(absent))),
    }
}

type Leaves = BTreeSet<(String, String)>;

/// S3 gives an ID to a rule that has none, and a rule may have been cut to its ID.
fn shows(present: &Leaves, written: &Leaves) -> bool {
    let is_id = |(path, _): &(String, String)| path == "ID";
    written.is_subset(present) && (written.iter().all(is_id) || present.difference(written).all(is_id))
}

/// Each value with its path, however the filter and the lists are spelt.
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
                found.extend((!is_a_default).then_some((path, text)));
            }
        }
    }
    found
}
