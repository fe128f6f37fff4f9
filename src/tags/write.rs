//! Makes the planned tag writes, the same way for every kind of resource.

use super::Tags;
use super::plan::TagWrites;
use crate::calls::CallResult;
use crate::engine::Run;
use crate::report::{Change, Kind};

/// Returns the changes that were made, even if a later call failed. Both calls merge by key, so they
/// are safe to repeat.
pub async fn write(
    run: &Run<'_>,
    (kind, id): (Kind, &str),
    writes: TagWrites,
    remove: impl AsyncFn(&[String]) -> CallResult<()>,
    set: impl AsyncFn(&Tags) -> CallResult<()>,
) -> (Vec<Change>, CallResult<()>) {
    let (keys, tags) = (writes.keys_to_remove(), writes.tags_to_set());
    if !keys.is_empty() {
        let result = run.deadline.retry(|| remove(&keys)).await;
        run.log_write(kind, id, &writes.removals, result.as_ref().err());
        if result.is_err() {
            return (Vec::new(), result);
        }
    }
    if !tags.is_empty() {
        let result = run.deadline.retry(|| set(&tags)).await;
        run.log_write(kind, id, &writes.additions, result.as_ref().err());
        if result.is_err() {
            return (writes.removals, result);
        }
    }
    (writes.changes(), Ok(()))
}
