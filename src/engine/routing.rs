//! Decides where and when each job runs. Everything here is pure: no clock and no calls.

use super::job::{Cause, Job, Listing, Turn, Work};
use super::queue::QueueName;
use crate::model::{Note, Outcome, Status};
use crate::table::depends_on_managed_backups;

/// After this many follow-ups, a resource is left to the sweeps.
const MAX_FOLLOW_UPS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Run it in this invocation.
    Now,
    Queue(QueueName),
    /// Move this follow-up to the sweep queue, so that other accounts' follow-ups go first.
    Yield,
    /// There is no point in running it.
    Drop,
}

/// What `route` needs to know besides the job.
#[derive(Clone, Copy, Default)]
pub struct Situation {
    pub has_queue: bool,
    /// The table ignores the job's resource, or does not manage its kind.
    pub is_exempt: bool,
    /// The job's account has had more than its share of this process's time.
    pub is_over_its_share: bool,
}

pub fn route(job: &Job, situation: Situation) -> Route {
    if job.is_delivered {
        return if job.is_on_follow_up_queue() && situation.is_over_its_share { Route::Yield } else { Route::Now };
    }
    // The listing that found this resource holds its kind's only message group, so nothing else can run it.
    if matches!(job.work, Work::Resource(..)) && job.work.runs_as_a_whole() {
        return Route::Now;
    }
    let is_delayed = matches!(job.turn, Turn::FollowUp(_)) || matches!(job.work, Work::CheckTable);
    if !situation.has_queue {
        return if is_delayed { Route::Drop } else { Route::Now };
    }
    if situation.is_exempt {
        // Running an exempt job only reports it as skipped, which is worth doing if someone asked for it.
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
        // Whoever changed the resource may be about to change it again, so wait for them.
        Cause::Drift if names_its_resources => Route::Queue(QueueName::FollowUp),
        _ if names_its_resources => Route::Now,
        Cause::Manual if job.work.runs_as_a_whole() && !origin.is_sweep => Route::Now,
        _ => Route::Queue(QueueName::Sweep),
    }
}

/// Whether the job's backup guard reads the snapshot policies. If those run in the same invocation, they go first.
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
    /// An unfinished undo has used up the follow-ups. The job must fail, or the resource's creator is lost.
    Fail,
}

/// `wrote_under_old_table` means that the job made changes, and that the table may have been replaced meanwhile.
pub fn afterwards(job: &Job, outcome: &Outcome, wrote_under_old_table: bool) -> Afterwards {
    let has_follow_ups_left = matches!(job.turn, Turn::Requested | Turn::FollowUp(..MAX_FOLLOW_UPS));
    let is_deferred = outcome.status == Status::Deferred;
    if outcome.notes.contains(&Note::UndoInProgress) {
        // A sweep follows every undo. Only a creation's job knows something that the sweep does not: the creator.
        if job.origin.cause != Cause::Creation {
            return Afterwards::Nothing;
        }
        if !has_follow_ups_left {
            return Afterwards::Fail;
        }
    }
    // The new table's sweep may have passed this resource before the write.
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
