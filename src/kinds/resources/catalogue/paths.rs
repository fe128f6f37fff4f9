//! Paths into CloudTrail's records and AWS's replies, such as `instancesSet.items.instanceId`.
//!
//! A path goes through every item of each list on its way, because a list that came from XML is an object when it
//! has one item. `a|b` is a step to both, and the empty path leads to the value itself.

use serde_json::Value;

/// Everything at the path, less nulls.
pub fn all<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut found = Vec::new();
    collect(value, path, &mut found);
    found
}

pub fn texts<'a>(value: &'a Value, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    all(value, path).into_iter().filter_map(Value::as_str)
}

/// The first text at the path that is not empty. AWS sends empty text for a fact that it lacks.
pub fn text<'a>(value: &'a Value, path: &str) -> Option<&'a str> {
    texts(value, path).find(|text| !text.is_empty())
}

/// XML has only text, where JSON has `true`.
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
