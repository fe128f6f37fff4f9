//! Finds the tag keys by which IAM policies grant or deny access.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::tags::folded;
use crate::reconcile::event::strings;
use crate::table::inspection::AccessPolicy;

/// The names of the policies that read each key. IAM ignores case in keys, so the keys are in lower case.
#[derive(Default)]
pub struct AccessKeys(BTreeMap<String, BTreeSet<String>>);

impl AccessKeys {
    pub fn of(policies: &[AccessPolicy]) -> Self {
        let mut found = Self::default();
        for AccessPolicy { name, document } in policies {
            let variables = strings(document).flat_map(variables);
            for key in condition_keys(document).chain(variables).filter_map(tag_key) {
                found.0.entry(key).or_default().insert(name.clone());
            }
        }
        found
    }

    /// Names the policies that read this key, as the subject of a sentence. `None` if there is none.
    pub fn readers(&self, key: &str) -> Option<String> {
        const MOST_NAMED: usize = 3;
        let names = self.0.get(&folded(key))?;
        let named = Vec::from_iter(names.iter().take(MOST_NAMED).map(String::as_str)).join(", ");
        Some(match names.len() {
            1 => format!("the IAM policy {named} decides"),
            count if count > MOST_NAMED => format!("the IAM policies {named} and {} more decide", count - MOST_NAMED),
            _ => format!("the IAM policies {named} decide"),
        })
    }
}

fn condition_keys(document: &Value) -> impl Iterator<Item = &str> {
    let statements = &document["Statement"];
    let statements = statements.as_array().map_or(std::slice::from_ref(statements), Vec::as_slice);
    let operators =
        statements.iter().filter_map(|statement| statement["Condition"].as_object()).flat_map(|all| all.values());
    operators.filter_map(Value::as_object).flat_map(|tests| tests.keys()).map(String::as_str)
}

/// The names in `${name}` and `${name, 'default'}`.
fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| rest.split(['}', ',']).next()).map(str::trim)
}

/// Returns `env` for `aws:ResourceTag/Env`, and for a service's own form such as `rds:db-tag/Env`. The tags of a request,
/// a caller or an S3 object are not a resource's tags.
fn tag_key(condition_key: &str) -> Option<String> {
    let lower = folded(condition_key);
    let (name, key) = lower.split_once(':')?.1.split_once('/')?;
    let is_of_a_resource =
        ["resourcetag", "buckettag", "accesspointtag"].contains(&name) || name.ends_with("-tag") && name != "req-tag";
    is_of_a_resource.then(|| key.into())
}
