//! What all the jobs under one table share: where their outcomes go, and where the jobs that they lead to.

use std::cell::RefCell;
use std::rc::Rc;

use super::job::first_steps;
use super::shares::EVENT_PATIENCE;
use super::{Cause, Engine, Extent, Invocation, Job, Ledger, Listing, Origin, Route, Turn, Work, queue};
use crate::calls::CallResult;
use crate::model::{Note, Outcome};
use crate::reconcile::Stage;
use crate::table::Loaded;

pub struct Round<'a> {
    pub engine: &'a Engine,
    pub loaded: &'a Loaded,
    pub invocation: &'a Invocation<'a>,
    pub ledger: &'a RefCell<Ledger>,
    /// All its jobs came from a queue, so no person or event is waiting to see the latest state.
    pub is_queued_work: bool,
}

impl Round<'_> {
    pub fn is_dry(&self, origin: &Origin) -> bool {
        origin.dry_run || self.engine.settings.dry_run || self.loaded.table.terms.dry_run
    }

    pub fn is_stopped(&self) -> bool {
        self.invocation.is_stopped()
    }

    /// It is an event's first go at something, in a hub that must be ready for other accounts' events too.
    pub fn is_hurried(&self, job: &Job) -> bool {
        self.loaded.table.accounts.is_some() && job.stage(self.engine.queue.is_some()) == Stage::AnnouncedWithFollowUp
    }

    /// As `note`, where the job's follow-up has been seen to.
    pub fn note_before_follow_up(&self, job: &Job, subject: (&'static str, &str), note: Note) {
        let mut outcome = Outcome::noted(&job.place, subject, note);
        if self.is_hurried(job) {
            outcome.defer_throttling();
        }
        self.report(job, outcome);
    }

    pub fn report(&self, job: &Job, outcome: Outcome) {
        self.ledger.borrow_mut().add(self.invocation, Some(job), self.is_dry(&job.origin), outcome);
    }

    pub fn note(&self, job: &Job, note: impl Into<Note>) {
        self.report(job, Outcome::noted(&job.place, job.subject(), note));
    }

    /// Queues the jobs that belong on a queue, and returns those that are to be done here.
    pub async fn dispatch(&self, jobs: impl IntoIterator<Item = Job>) -> CallResult<Vec<Job>> {
        let (mut here, mut queued) = (Vec::new(), Vec::new());
        for job in jobs {
            match job.route(&self.loaded.table, self.engine.queue.is_some()) {
                Route::Memory => here.push(job),
                Route::Queue(lane) => {
                    queued.push((lane, Job { rules_version: job.rules_version.max(self.loaded.version), ..job }))
                }
                Route::Nowhere => {}
            }
        }
        if let Some(queue) = &self.engine.queue {
            queue::send(&**queue, &queued, self.engine.account.place(), self.invocation.deadline).await?;
        }
        Ok(here)
    }

    /// As `dispatch`, where a failure is that of the job that led to them.
    pub async fn dispatch_for(&self, job: &Job, jobs: impl IntoIterator<Item = Job>) -> Vec<Job> {
        self.dispatch(jobs).await.map_err(|error| self.note(job, error)).unwrap_or_default()
    }

    /// Queues a payload's later jobs, and says so.
    pub async fn postpone(&self, asked: Vec<Job>) {
        let is_told = |job: &Job| !matches!(job.work, Work::CheckTable) && job.origin.cause != Cause::Creation;
        let (table, mut jobs) = (&self.loaded.table, Vec::new());
        let deadline = self.invocation.deadline.patient_for(EVENT_PATIENCE);
        for job in asked {
            let is_for_its_place = job.work.kind().is_some() || matches!(job.work, Work::Account(_));
            let is_in_doubt =
                is_for_its_place && (table.accounts.is_some() || job.place != *self.engine.account.place());
            let left_out = match is_in_doubt {
                true => self.engine.select(table, &job.place, deadline).await.err(),
                false => None,
            };
            match left_out {
                Some(note @ (Note::Skipped(_) | Note::Missing(_))) if is_told(&job) => self.note(&job, note),
                Some(Note::Skipped(_) | Note::Missing(_)) => {}
                // If it cannot be told now, it will be asked again when the job's turn comes.
                _ => jobs.push(job),
            }
        }
        let sent = self.dispatch(jobs.clone()).await;
        for job in &jobs {
            match &sent {
                Err(error) => self.note(job, error.clone()),
                Ok(_) if is_told(job) => self.note(job, Note::Queued),
                Ok(_) => {}
            }
        }
    }

    /// The pages behind a queued step of a sweep may have been done with an older table, and then it starts
    /// again. Every sweep that notices the new version starts the same one, and deduplication makes them one.
    pub async fn with_the_latest_table(&self, job: Job) -> Vec<Job> {
        let is_of_a_sweep =
            matches!(job.work, Work::Listing(_, Listing { group: None, .. }) | Work::CheckTable | Work::Accounts(..));
        let is_a_step = job.turn != Turn::First && is_of_a_sweep && !job.work.is_indivisible();
        let Some(version) = self.loaded.version.filter(|version| is_a_step && Some(*version) > job.rules_version)
        else {
            return vec![job];
        };
        let origin = Rc::new(Origin { trigger: format!("table-{version}"), ..(*job.origin).clone() });
        let (fresh, table) = (Job { origin, turn: Turn::Sweep, ..job.clone() }, &self.loaded.table);
        let steps = match &job.work {
            Work::Listing(kind, _) => {
                first_steps(table, true).into_iter().filter(|step| step.kind() == Some(*kind)).collect()
            }
            Work::Accounts(extent, _) => Extent { is_new_table: true, ..extent.clone() }.start(table),
            _ => Extent::whole(true).start(table),
        };
        self.dispatch_for(&job, steps.into_iter().map(|step| fresh.with(step))).await
    }
}
