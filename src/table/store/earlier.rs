//! Which table takes the place of one that is undone.

use super::undo_mark;
use super::versions::{Version, Versions};
use crate::document::{self, Diagnostics, Limits, Node, Value};
use crate::model::Owner;
use crate::table::{Table, TableError};

pub const EMPTY_TABLE: &str = "version: 1\n";

pub enum Earlier {
    Version(i64, String),
    /// No version before it had other rules.
    Nothing,
    /// Parameter Store no longer keeps the one that had.
    Forgotten,
}

/// The newest valid version before `number` whose rules are not those of `text`.
pub async fn with_other_rules(
    versions: &Versions<'_>,
    history: &[Version],
    (number, text): (i64, &str),
    owner: &Owner,
) -> Result<Earlier, TableError> {
    for version in history.iter().rev().filter(|version| version.number < number) {
        let other = match versions.text(&version.value).await {
            // Like an invalid one, it was never in force.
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

/// Apart from comments, layout and the top-level `dry_run`.
pub fn have_the_same_rules(one: &str, other: &str) -> bool {
    let rules = |text: &str| {
        let mut rules =
            as_typed(&document::parse(undo_mark::split(text).0, Limits::TYPED, &mut Diagnostics::default())?);
        rules.as_object_mut()?.remove("dry_run");
        Some(rules)
    };
    one == other || rules(one).is_some_and(|own| Some(own) == rules(other))
}

/// Every scalar as text, since `true` and `True` are different tags.
fn as_typed(node: &Node) -> serde_json::Value {
    match &node.value {
        Value::Scalar { text, .. } => (**text).into(),
        Value::List(items) => items.iter().map(as_typed).collect(),
        Value::Map(entries) => entries.iter().map(|(key, value)| (key.key(), as_typed(value))).collect(),
    }
}
