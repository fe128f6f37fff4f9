//! Looks up values in CloudTrail records and AWS replies by dotted path, such as `instancesSet.items.instanceId`.
//!
//! When a path reaches a list, the rest of the path is looked up in every item. So one path works for both a list and a
//! single object. That is needed for XML, where a list with one item looks like a single object. A part of a path
//! written `a|b` looks under both `a` and `b`. The empty path gives the value itself.

use chrono::{DateTime, Utc};
use serde_json::Value;

/// Returns every value at the path, except nulls.
pub fn all<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = Vec::new();
    collect(value, path, &mut found);
    found
}

pub fn texts<'a>(value: &'a Value, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    all(value, path).into_iter().filter_map(Value::as_str)
}

/// Returns the first non-empty string at the path. AWS sends an empty string for a field that has no value.
pub fn text<'a>(value: &'a Value, path: &str) -> Option<&'a str> {
    texts(value, path).find(|text| !text.is_empty())
}

/// Returns the first time at the path. AWS's XML replies have times as text, and its JSON replies mostly as seconds.
pub fn time(value: &Value, path: &str) -> Option<DateTime<Utc>> {
    all(value, path).into_iter().find_map(|found| match found {
        Value::String(text) => DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc()),
        _ => DateTime::from_timestamp(found.as_f64()? as i64, 0),
    })
}

/// True if a value at the path is `true` or the string "true". XML replies have only strings.
pub fn is_true(value: &Value, path: &str) -> bool {
    all(value, path).into_iter().any(|found| found == true || found == "true")
}

fn collect<'a>(value: &'a Value, path: &str, found: &mut Vec<&'a Value>) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
        _ if path.is_empty() => found.push(value),
        _ => {
            let (step, rest) = path.split_once('.').unwrap_or((path, ""));
            step.split('|').filter_map(|name| value.get(name)).for_each(|inner| collect(inner, rest, found));
        }
    }
}
