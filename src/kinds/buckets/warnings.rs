//! What a person would want to know of a bucket's lifecycle, though nothing is held for it.

use std::rc::Rc;

use super::edits::Edit;
use super::{Expiry, LifecycleRule, Note, RuleStatus, Versioning};
use crate::model::Owner;

pub fn goes_on_deleting(rule: &LifecycleRule) -> Note {
    Note::Warning(format!("the lifecycle rule {} stays, and goes on deleting", rule.id()))
}

/// For each of our rules, the first longer expiry that it cuts short.
pub fn undercuts(owner: &Owner, rules: &[&LifecycleRule]) -> Vec<Note> {
    let expiries = rules.iter().copied().filter_map(Expiry::of);
    let (ours, theirs): (Vec<_>, Vec<_>) = expiries.partition(|each| owner.table_id(each.rule.id()).is_some());
    let warnings = ours.iter().filter_map(|short| {
        let (whose, long) = match theirs.iter().find(|long| short.undercuts(long)) {
            Some(long) => ("someone else's", long),
            None => ("the table's", ours.iter().find(|long| short.undercuts_by_mistake(long))?),
        };
        Some(Note::Warning(format!("the expiry of {short} undercuts the longer one of {whose} rule {long}")))
    });
    warnings.collect()
}

/// Whether the edit adds an expiry that, on a versioned bucket, would only turn data into noncurrent versions.
pub fn spares_versions(edit: &Edit, rules: &[&LifecycleRule]) -> bool {
    let Some(after) = edit.after.as_ref().filter(|after| after.expires().is_some() && edit.starts_deleting()) else {
        return false;
    };
    let scope = after.scope();
    !rules
        .iter()
        .any(|rule| rule.deletes() && rule.noncurrent_version_expiration.is_some() && rule.scope().includes(&scope))
}

pub fn versions_stay(id: &str, versioning: Option<Versioning>) -> Option<Note> {
    matches!(versioning, Some(Versioning::Enabled | Versioning::Suspended)).then(|| {
        Note::Warning(format!(
            "the bucket is versioned, so what {id} expires stays, and is billed, as noncurrent versions; \
             `noncurrent_version_expiration` deletes those"
        ))
    })
}

pub fn archives_everything(edit: &Edit) -> Option<Note> {
    fn class(rule: &Option<Rc<LifecycleRule>>) -> Option<&str> {
        let rule = rule.as_ref().filter(|rule| rule.status == RuleStatus::Enabled)?;
        rule.archive_class().filter(|_| rule.scope().is_everything())
    }
    let class = class(&edit.after).filter(|_| class(&edit.before).is_none())?;
    Some(Note::Warning(format!(
        "{} moves the whole bucket's existing objects to {class}, where reading one takes a restore",
        edit.id
    )))
}
