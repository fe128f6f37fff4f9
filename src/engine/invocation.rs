//! What the caller sets for one invocation of the engine.

use std::sync::atomic::AtomicBool;

use super::Work;
use crate::calls::Deadline;
use crate::model::Outcome;
use crate::reconcile::{Approval, Undoing};
use crate::table::Loaded;

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// A table to use in place of the engine's own.
    pub table: Option<&'a Loaded>,
    pub deadline: Deadline,
    /// The most bytes that the report's resources may take. It also bounds the memory that they hold.
    pub max_report_bytes: Option<usize>,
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
            max_report_bytes: None,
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
