//! Decides where and when each job runs. Everything here is pure: no clock and no calls.

use super::job::{Cause, Job, Listing, Turn, Work};
use super::queue::QueueName;
use crate::model::{Note, Outcome, Status};
use crate::table::depends_on_managed_backups;

/// After this many follow-ups for one resource, no more are queued to retry it. The next sweep tries again instead.
const MAX_FOLLOW_UPS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Run the job in this invocation.
    Now,
    Queue(QueueName),
    /// Move this follow-up to the sweep queue, so that other accounts' follow-ups go first.
    Yield,
    /// Discard the job without running or reporting it.
    Drop,
}

/// What `route` needs to know besides the job.
#[derive(Clone, Copy, Default)]
pub struct Situation {
    pub has_queue: bool,
    /// True if the table ignores the job's resource, or does not manage its kind.
    pub is_exempt: bool,
    /// True if this Lambda instance has recently spent too much time on follow-ups for the job's account. See
    /// `time_shares.rs`.
    pub is_over_its_share: bool,
}

pub fn route(job: &Job, situation: Situation) -> Route {
    if job.is_delivered {
        return if job.is_on_follow_up_queue() && situation.is_over_its_share { Route::Yield } else { Route::Now };
    }
    // Snapshot policies have no queued jobs of their own, so each runs in the invocation that listed it. All the
    // listings of a place's policies share one message group, so SQS never runs two of them at once.
    if matches!(job.work, Work::Resource(..)) && job.work.runs_as_a_whole() {
        return Route::Now;
    }
    let is_delayed = matches!(job.turn, Turn::FollowUp(_)) || matches!(job.work, Work::CheckTable);
    if !situation.has_queue {
        return if is_delayed { Route::Drop } else { Route::Now };
    }
    if situation.is_exempt {
        // The table ignores this resource or its kind, so the job would do nothing but report "skipped". That report is
        // useful if a payload asked for the job directly. In every other case, drop the job.
        return if job.turn == Turn::Requested { Route::Now } else { Route::Drop };
    }
    if is_delayed {
        return Route::Queue(QueueName::FollowUp);
    }
    if job.turn == Turn::Sweep {
        return Route::Queue(QueueName::Sweep);
    }
    let origin = &job.origin;
    let names_its_resources = matches!(job.work, Work::Resource(..) | Work::Listing(_, Listing { group: Some(_), .. }));
    match origin.cause {
        // Whoever changed the resource may have more changes to make. The follow-up queue's delay lets them finish.
        Cause::Drift if names_its_resources => Route::Queue(QueueName::FollowUp),
        _ if names_its_resources => Route::Now,
        Cause::Manual if job.work.runs_as_a_whole() && !origin.is_sweep => Route::Now,
        _ => Route::Queue(QueueName::Sweep),
    }
}

/// True if the job is for volumes or instances. Their tag changes are checked against the snapshot policies, so they
/// must wait for any policy jobs in the same invocation.
pub fn waits_for_backup_jobs(job: &Job) -> bool {
    let taggable = job.work.kind().and_then(|kind| kind.spec().taggable);
    taggable.is_some_and(|taggable| depends_on_managed_backups(&taggable))
}

/// What happens to a resource after its job has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Afterwards {
    Nothing,
    FollowUp,
    LeaveToNextSweep,
    /// Fail the job, so that SQS keeps its message. This happens if an undo still blocks a new resource after the last
    /// follow-up. The message must be kept because no later job would know who created the resource.
    Fail,
}

/// Decides whether a finished job needs a follow-up. `wrote_under_old_table` is true if the job made changes and the
/// table may have been replaced while it ran.
pub fn afterwards(job: &Job, outcome: &Outcome, wrote_under_old_table: bool) -> Afterwards {
    let has_follow_ups_left = matches!(job.turn, Turn::Requested | Turn::FollowUp(..MAX_FOLLOW_UPS));
    let is_deferred = outcome.status == Status::Deferred;
    if outcome.notes.contains(&Note::UndoInProgress) {
        // An undo in progress blocked this job. Every undo ends with a sweep, which will do the work. Only a new
        // resource needs a follow-up, because a sweep would not know who created it.
        if job.origin.cause != Cause::Creation {
            return Afterwards::Nothing;
        }
        if !has_follow_ups_left {
            return Afterwards::Fail;
        }
    }
    // A write under the old table needs a follow-up, because the new table's sweep may have checked this resource
    // before that write, and will not come back to it.
    if wrote_under_old_table || is_deferred && has_follow_ups_left {
        Afterwards::FollowUp
    } else if is_deferred {
        Afterwards::LeaveToNextSweep
    } else {
        Afterwards::Nothing
    }
}

#[cfg(test)]
mod tests;
