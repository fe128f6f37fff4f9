//! Finds the earlier version of the table that an undo goes back to.

use serde_json::Value as Json;

use super::versions::{Version, Versions};
use super::{lookup_rows, undo_mark};
use crate::document::{self, Diagnostics, Limits, Node, Value};
use crate::model::Owner;
use crate::table::{Table, TableError};

pub const EMPTY_TABLE: &str = "version: 1\n";

/// The result of searching the parameter's history for an earlier table with different rules.
pub enum Earlier {
    /// The number and text of the version that was found.
    Version(i64, String),
    /// No earlier version had different rules.
    Nothing,
    /// No version in the history has different rules, but the history is incomplete: Parameter Store has dropped the
    /// oldest versions.
    Forgotten,
}

/// Finds the newest valid version before `number` whose rules differ from those in `text`.
pub async fn with_other_rules(
    versions: &Versions<'_>,
    history: &[Version],
    (number, text): (i64, &str),
    owner: &Owner,
) -> Result<Earlier, TableError> {
    for version in history.iter().rev().filter(|version| version.number < number) {
        let other = match versions.text(&version.value).await {
            // Skip a version whose parts are missing or corrupt. tagwright cannot load it, so there is nothing to go
            // back to.
            Err(TableError::Damaged(..)) => continue,
            other => other?,
        };
        let other = undo_mark::split(&other).0.to_owned();
        if !have_the_same_rules(text, &other) && Table::parse_stored(&other, owner).is_ok() {
            return Ok(Earlier::Version(version.number, other));
        }
    }
    Ok(if history.first().is_some_and(|oldest| oldest.number == 1) { Earlier::Nothing } else { Earlier::Forgotten })
}

/// Whether two tables are the same, ignoring comments, layout and the top-level `dry_run`.
pub fn have_the_same_rules(one: &str, other: &str) -> bool {
    one == other || rules_of(one).is_some_and(|own| Some(own) == rules_of(other))
}

/// Whether `later` has the same rules as `original`, except that it may add `dry_run: true` to some of them.
pub fn is_a_copy(original: &str, later: &str) -> bool {
    original == later
        || rules_of(original).zip(rules_of(later)).is_some_and(|(one, other)| only_adds_dry_runs(&one, &other))
}

fn only_adds_dry_runs(original: &Json, later: &Json) -> bool {
    match (original, later) {
        (Json::Array(original), Json::Array(later)) => {
            original.len() == later.len()
                && original.iter().zip(later).all(|(one, other)| only_adds_dry_runs(one, other))
        }
        (Json::Object(original), Json::Object(later)) => {
            let says_true = |value: &Json| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"));
            let is_dry_rule = later.contains_key("name") && later.get("dry_run").is_some_and(says_true);
            let mut keys = original.keys().chain(later.keys()).filter(|key| !(is_dry_rule && *key == "dry_run"));
            keys.all(|key| {
                original.get(key).zip(later.get(key)).is_some_and(|(one, other)| only_adds_dry_runs(one, other))
            })
        }
        _ => original == later,
    }
}

fn rules_of(text: &str) -> Option<Json> {
    let (table, rows) = lookup_rows::split(undo_mark::split(text).0);
    let mut rules = as_typed(&document::parse(table, Limits::TYPED, &mut Diagnostics::default())?);
    rules.as_object_mut()?.remove("dry_run");
    rules["lookup rows"] = rows.into();
    Some(rules)
}

/// Converts YAML to JSON with every scalar as a string, since `true` and `True` are different tag values.
fn as_typed(node: &Node) -> Json {
    match &node.value {
        Value::Scalar { text, .. } => (**text).into(),
        Value::List(items) => items.iter().map(as_typed).collect(),
        Value::Map(entries) => entries.iter().map(|(key, value)| (key.key(), as_typed(value))).collect(),
    }
}
