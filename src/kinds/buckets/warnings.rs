//! What a person would want to know of a bucket's lifecycle, though nothing is held for it.

use super::edits::Edit;
use super::holds::Expiries;
use super::{LifecycleRule, Note, Versioning};

/// For each of our rules that is in place or consented to, the first longer expiry that it cuts short.
pub fn undercuts(expiries: &Expiries) -> Vec<Note> {
    let warnings = expiries.ours.iter().filter_map(|short| {
        let (whose, long) = match expiries.cut_short_of_theirs(short) {
            Some(long) => ("someone else's", long),
            None => ("the table's", expiries.cut_short_of_ours(short)?),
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
    let was_archiving = edit.before.as_ref().is_some_and(|rule| rule.archives_everything_to().is_some());
    let class = edit.after.as_ref()?.archives_everything_to().filter(|_| !was_archiving)?;
    Some(Note::Warning(format!(
        "{} moves the whole bucket's existing objects to {class}, where reading one takes a restore",
        edit.id
    )))
}
