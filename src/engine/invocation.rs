//! The options that the caller sets for one invocation of the engine.

use std::sync::atomic::AtomicBool;

use super::Work;
use crate::calls::Deadline;
use crate::model::Outcome;
use crate::model::answers::AllAnswers;
use crate::reconcile::{Approval, Undoing};
use crate::table::Loaded;

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// A table to use for this invocation, instead of the one that the engine would load.
    pub table: Option<&'a Loaded>,
    pub deadline: Deadline,
    /// The size limit for the report's list of resources, as JSON. This also limits the memory that the list uses.
    pub max_report_bytes: Option<usize>,
    /// Called as the work progresses, for example to draw a progress bar.
    pub watch: &'a dyn Fn(Progress),
    /// Once this flag is true, for example after Ctrl-C, the engine finishes the resources in progress and starts no
    /// more.
    pub stop: Option<&'a AtomicBool>,
    /// The changes that the user confirmed. If this is set, other changes are refused.
    pub approval: Option<&'a Approval>,
    /// Set for an undo, which restores earlier values instead of applying the table.
    pub undoing: Option<&'a Undoing>,
    /// Set for `fill`, which writes people's answers instead of applying the table.
    pub answers: Option<&'a AllAnswers>,
    /// True for an audit. Global resource types are normally handled only in us-east-1, and are skipped if the table
    /// does not cover that region. An audit writes nothing, so it can read those types from another region instead.
    pub is_audit: bool,
    /// True if the run only shows a person what would happen, as `plan` and `audit` do.
    pub is_a_preview: bool,
    /// True if `watch` needs each resource's tags, in its outcome's `assessment`.
    pub reports_tags: bool,
}

/// The updates that are sent to `Invocation::watch`.
pub enum Progress<'a> {
    /// Work is about to start in this many places.
    Places(usize),
    PlaceDone,
    /// Work is about to start on this many more kinds, in one place.
    Kinds(usize),
    KindDone,
    /// This many more resources were found to work on.
    Found(usize),
    /// One more resource is done.
    Advanced,
    /// An outcome is being added to the report.
    Reported {
        outcome: &'a Outcome,
        work: Option<&'a Work>,
        dry_run: bool,
    },
}

impl Invocation<'_> {
    pub fn until(deadline: Deadline) -> Self {
        Self {
            table: None,
            deadline,
            max_report_bytes: None,
            watch: &|_| (),
            stop: None,
            approval: None,
            undoing: None,
            answers: None,
            is_audit: false,
            is_a_preview: false,
            reports_tags: false,
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_some_and(|stop| stop.load(std::sync::atomic::Ordering::Relaxed))
    }
}
