//! Offers each deleting rule's `expire_existing` as a comment. Only a person may consent.

use serde_json::{Value, json};

use super::strict::{TableFields, present};
use crate::document::emit;

const KEY: &str = "expire_existing";
const FILTER: [&str; 4] = ["prefix", "tags", "object_size_greater_than", "object_size_less_than"];

/// In days. A date counts as 0.
pub fn soonest_deletion(rule: &TableFields) -> Option<i64> {
    let current = match rule.get("expiration") {
        Some(expiration) if expiration.get("date").is_some() => Some(0),
        Some(expiration) => expiration["days"].as_i64(),
        None => None,
    };
    let noncurrent = rule.get("noncurrent_version_expiration").map(|old| old["days"].as_i64().unwrap_or(0));
    [current, noncurrent].into_iter().flatten().min()
}

/// The consent that lets this rule delete what it covers today, and no more.
fn consent(rule: &TableFields, buckets: &Value) -> Option<Value> {
    if rule.get("enabled") == Some(&json!(false)) {
        return None;
    }
    let min_days = soonest_deletion(rule)?;
    let covers = if rule.contains_key("all_objects") {
        json!({"all_objects": true})
    } else {
        present(FILTER.map(|key| (key, rule.get(key).cloned()))).into()
    };
    Some(json!({"buckets": buckets, "min_days": min_days, "covers": covers}))
}

/// The `buckets` section as YAML, or none once it is longer than `limit`: each comment repeats the buckets' names.
///
/// The emitter knows no comments, so each is first a key that holds its number. Nothing else can look like that line,
/// since the emitter puts users' text on one line, and in quotes if it could be read as a number.
pub fn buckets_section(mut rules: Vec<Value>, limit: usize) -> Option<String> {
    let mut comments = Vec::new();
    let mut length = 0;
    for rule in &mut rules {
        let buckets = rule["match"]["name"].clone();
        for fields in rule["lifecycle"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            let Some(consent) = consent(fields, &buckets) else { continue };
            let comment = format!("# {KEY}: {}", emit::flow(&consent));
            length += comment.len();
            if length > limit {
                return None;
            }
            fields.insert(KEY.into(), comments.len().into());
            comments.push(comment);
        }
    }
    let marker = format!("{KEY}: ");
    let mut section = String::new();
    for line in emit::yaml(&json!({"buckets": rules})).lines() {
        let (indent, text) = line.split_at(line.len() - line.trim_start().len());
        let number = text.strip_prefix(&marker).and_then(|number| number.parse::<usize>().ok());
        let text = number.and_then(|number| comments.get(number)).map_or(text, String::as_str);
        section += &format!("{indent}{text}\n");
    }
    Some(section)
}
