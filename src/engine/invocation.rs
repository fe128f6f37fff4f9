//! What a caller sets for one invocation, and the account of it that the engine keeps.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;

use super::{Job, Turn, Work};
use crate::calls::Deadline;
use crate::log;
use crate::model::{Note, Outcome, Report, Status};
use crate::reconcile::{Approval, Undoing};
use crate::table::Loaded;

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// A table to use in place of the engine's own.
    pub table: Option<&'a Loaded>,
    pub deadline: Deadline,
    /// The most bytes that the report's resources may take. It also bounds the memory that they hold.
    pub room: Option<usize>,
    pub watch: &'a dyn Fn(Progress),
    /// Once set, no further resource is begun.
    pub stop: Option<&'a AtomicBool>,
    pub approval: Option<&'a Approval>,
    pub undoing: Option<&'a Undoing>,
    /// An audit only reads, so it also covers global types when the table has no us-east-1.
    pub is_audit: bool,
}

pub enum Progress<'a> {
    Places(usize),
    PlaceDone,
    Found(usize),
    Advanced,
    Reported { outcome: &'a Outcome, work: Option<&'a Work>, dry_run: bool },
}

impl Invocation<'_> {
    pub fn until(deadline: Deadline) -> Self {
        Self {
            table: None,
            deadline,
            room: None,
            watch: &|_| (),
            stop: None,
            approval: None,
            undoing: None,
            is_audit: false,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_some_and(|stop| stop.load(std::sync::atomic::Ordering::Relaxed))
    }
}

#[derive(Default)]
pub struct Ledger {
    pub report: Report,
    /// The indexes of the items of a batch that have had a failure.
    pub failed: BTreeSet<usize>,
    bytes: usize,
}

impl Ledger {
    pub fn add(&mut self, invocation: &Invocation, job: Option<&Job>, dry_run: bool, mut outcome: Outcome) {
        (invocation.watch)(Progress::Reported { outcome: &outcome, work: job.map(|job| &job.work), dry_run });
        let assessment = outcome.assessment.take();
        if let Some(Job { origin, turn, .. }) = job {
            let is_applied = !dry_run && outcome.status != Status::Failed;
            if (origin.is_sweep || *turn == Turn::Sweep) && assessment.is_some_and(|each| each.breaks_tags(is_applied))
            {
                self.report.signals.noncompliant += 1;
            }
            if outcome.status == Status::Failed {
                self.failed.insert(origin.item);
            }
            if origin.cause.finds_drift() && !dry_run && !outcome.changes.is_empty() {
                self.report.signals.drift_repaired += 1;
            }
        }
        let has = |is_it: fn(&Note) -> bool| usize::from(outcome.notes.iter().any(is_it));
        self.report.signals.contested += has(|note| matches!(note, Note::Contested(_)));
        self.report.signals.lost_races += has(|note| matches!(note, Note::LostRace(_)));
        self.bytes += invocation.room.map_or(0, |_| log::size(&outcome) + 1);
        self.report.resources.push(outcome);
        // Shortening is dear, so the report may grow to twice its room in between.
        if let Some(room) = invocation.room.filter(|room| self.bytes > 2 * room) {
            self.report.shorten(room);
            self.bytes = room;
        }
    }

    pub fn close(mut self, invocation: &Invocation) -> Report {
        // Places and kinds finish side by side, in no fixed order.
        self.report.resources.sort_by(|one, other| (&one.place, one.kind).cmp(&(&other.place, other.kind)));
        if let Some(room) = invocation.room.filter(|room| self.bytes > *room) {
            self.report.shorten(room);
        }
        self.report
    }
}
