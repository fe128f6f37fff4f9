//! Makes the planned tag writes, the same way for every kind of resource.

use super::tag_plan::TagWrites;
use crate::calls::{CallError, CallResult, Fault};
use crate::engine::Run;
use crate::model::report::{Change, Kind};
use crate::model::tags::Tags;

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
        // For some seconds, AWS may still count the tags that were just removed.
        let set = async || match set(&tags).await {
            Err(error) if error.fault == Fault::Full && !keys.is_empty() => {
                Err(CallError { fault: Fault::Throttled, ..error })
            }
            result => result,
        };
        let result = run.deadline.retry(&set).await;
        run.log_write(kind, id, &writes.additions, result.as_ref().err());
        if result.is_err() {
            return (writes.removals, result);
        }
    }
    (writes.changes(), Ok(()))
}
