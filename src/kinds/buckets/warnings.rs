//! Warnings about a bucket's lifecycle rules. A warning never blocks a change.

use super::edits::Edit;
use super::holds::Expiries;
use super::{LifecycleRule, Note, Versioning};

/// Warns when one of tagwright's lifecycle rules deletes objects sooner than an overlapping rule would. Each of
/// tagwright's rules gets at most one warning.
pub fn undercuts(expiries: &Expiries) -> Vec<Note> {
    let warnings = expiries.ours.iter().filter_map(|short| {
        let (whose, long) = match expiries.their_longer_expiry(short) {
            Some(long) => ("someone else's", long),
            None => ("the table's", expiries.our_longer_expiry(short)?),
        };
        Some(Note::Warning(format!("the lifecycle rule {short} expires objects that {whose} rule {long} keeps longer")))
    });
    warnings.collect()
}

/// True if the edit starts expiring objects, and no rule in `rules` deletes the noncurrent versions of all those
/// objects. On a versioned bucket, an expired object becomes a noncurrent version, which is still stored and billed.
pub fn leaves_noncurrent_versions(edit: &Edit, rules: &[&LifecycleRule]) -> bool {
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
            "the bucket is versioned, so the rule {id} leaves expired objects as noncurrent versions, which are still \
             billed; add `noncurrent_version_expiration` to delete them"
        ))
    })
}

pub fn archives_everything(edit: &Edit) -> Option<Note> {
    let was_archiving = edit.before.as_ref().is_some_and(|rule| rule.archives_everything_to().is_some());
    let class = edit.after.as_ref()?.archives_everything_to().filter(|_| !was_archiving)?;
    Some(Note::Warning(format!(
        "{} moves the whole bucket's existing objects to {class}, where they must be restored before they can be read",
        edit.id
    )))
}
