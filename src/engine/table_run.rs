//! Runs jobs with one version of the rules table. This module creates the jobs, runs or queues each one as `route`
//! decides, and records the outcomes.

use std::cell::RefCell;
use std::rc::Rc;

use super::job::{Cause, Job, Listing, Origin, SweepScope, Turn, Work};
use super::queue::{self, QueueName};
use super::results::Results;
use super::routing::{Route, Situation, route};
use super::time_shares::EVENT_PATIENCE;
use super::{Engine, Input, Invocation};
use crate::calls::{CallResult, Deadline};
use crate::model::{Note, Outcome};
use crate::reconcile::Stage;
use crate::table::Loaded;

pub struct TableRun<'a> {
    pub engine: &'a Engine,
    pub loaded: &'a Loaded,
    pub invocation: &'a Invocation<'a>,
    results: &'a RefCell<Results>,
    /// True if all the jobs came from a queue. No user is waiting for the result then, so the backup guard may use
    /// cached reads.
    pub is_queued_work: bool,
}

impl<'a> TableRun<'a> {
    pub fn new(
        engine: &'a Engine,
        loaded: &'a Loaded,
        invocation: &'a Invocation<'a>,
        results: &'a RefCell<Results>,
        is_queued_work: bool,
    ) -> Self {
        results.borrow_mut().use_table(loaded);
        Self { engine, loaded, invocation, results, is_queued_work }
    }

    pub fn make_jobs(&self, input: Input) -> Vec<Job> {
        let home = self.engine.account.place();
        let mut jobs = input.queued_jobs;
        for (item, mut request) in input.requests {
            if let Some(skipped) = request.drop_irrelevant_work(&self.loaded.table, home) {
                self.results.borrow_mut().add(self.invocation, None, false, skipped);
            }
            jobs.extend(request.into_jobs(home, item, &self.loaded.table));
        }
        jobs
    }

    pub fn route(&self, job: &Job) -> Route {
        let table = &self.loaded.table;
        let situation = Situation {
            has_queue: self.has_queue(),
            is_exempt: job.exemption(table).is_some(),
            is_over_its_share: table.accounts.is_some()
                && self.has_queue()
                && self.engine.time_shares.is_used_up(&job.place.account_id),
        };
        route(job, situation)
    }

    /// Splits `jobs` into two lists: the jobs to run now, and the jobs to queue.
    ///
    /// If an account has used up its share of time, its follow-ups are sent straight to the sweep queue, and are in
    /// neither list. If sending fails, those follow-ups join the list to run now.
    pub async fn split_by_route(&self, jobs: Vec<Job>) -> (Vec<Job>, Vec<Job>) {
        let mut now = Vec::new();
        let mut later = Vec::new();
        let mut yielding = Vec::new();
        for job in jobs {
            match self.route(&job) {
                Route::Now => now.push(job),
                Route::Queue(_) => later.push(job),
                Route::Yield => yielding.push(job),
                Route::Drop => {}
            }
        }
        let moved = yielding.iter().map(|job| (QueueName::Sweep, Job { has_yielded: true, ..job.clone() }));
        if self.send(moved.collect()).await.is_err() {
            now.append(&mut yielding);
        }
        (now, later)
    }

    /// Queues the jobs in `later`, and reports each one as queued. A job for an account or region that the table does
    /// not cover is not queued, and the report says why.
    pub async fn queue_for_later(&self, later: Vec<Job>) {
        // tagwright creates some jobs for its own purposes: table checks, and delayed work after a creation event.
        // Those jobs appear in the report only if they cannot be queued.
        let is_internal = |job: &Job| matches!(job.work, Work::CheckTable) || job.origin.cause == Cause::Creation;
        let deadline = self.invocation.deadline.patient_for(EVENT_PATIENCE);
        let mut jobs = Vec::new();
        for job in later {
            match self.why_not_covered(&job, deadline).await {
                Some(_) if is_internal(&job) => {}
                Some(note) => self.note(&job, note),
                None => jobs.push(job),
            }
        }
        let sent = self.dispatch(jobs.clone()).await;
        for job in &jobs {
            match &sent {
                Err(error) => self.note(job, error.clone()),
                Ok(_) if is_internal(job) => {}
                Ok(_) => self.note(job, Note::Queued),
            }
        }
    }

    /// Returns a note with the reason if the table does not cover the job's account and region. Returns `None` if it
    /// covers them, and also if the check fails, because the check is repeated when the job runs.
    async fn why_not_covered(&self, job: &Job, deadline: Deadline) -> Option<Note> {
        let table = &self.loaded.table;
        let has_a_place = !matches!(job.work, Work::CheckTable | Work::Accounts(..));
        if !has_a_place || table.accounts.is_none() && job.place == *self.engine.account.place() {
            return None;
        }
        let refusal = self.engine.select(table, &job.place, deadline).await.err();
        refusal.filter(|note| matches!(note, Note::Skipped(_) | Note::Missing(_)))
    }

    /// Restarts the sweep if the table has changed since the sweep began, because the earlier pages were checked
    /// against the old table. Returns the jobs to run instead of `job`. If there is no restart, returns just `job`.
    ///
    /// Several jobs may notice the change. They all queue the same new sweep, and SQS drops the duplicates.
    pub async fn restart_if_table_changed(&self, jobs: Vec<Job>) -> Vec<Job> {
        let (outdated, mut current): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| self.is_outdated(job));
        let table = &self.loaded.table;
        for from_one_message in outdated.chunk_by(|one, next| Rc::ptr_eq(&one.origin, &next.origin)) {
            let job = &from_one_message[0];
            let trigger = format!("table-{}", self.loaded.version.unwrap_or_default());
            let origin = Rc::new(Origin { trigger, ..(*job.origin).clone() });
            let restarted = Job { origin, turn: Turn::Sweep, ..job.clone() };
            let work = match &job.work {
                Work::Listing(..) => {
                    let kinds = from_one_message.iter().map(|job| job.work.kind()).collect();
                    SweepScope { kinds, ..SweepScope::everything(true) }.listings(table)
                }
                Work::Accounts(scope, _) => SweepScope { is_new_table: true, ..scope.clone() }.start(table),
                _ => SweepScope::everything(true).start(table),
            };
            current.extend(self.dispatch_for(job, work.into_iter().map(|work| restarted.with(work))).await);
        }
        current
    }

    fn is_outdated(&self, job: &Job) -> bool {
        let is_sweep_step =
            matches!(job.work, Work::Listing(_, Listing { group: None, .. }) | Work::CheckTable | Work::Accounts(..));
        let can_be_outdated = is_sweep_step && job.turn != Turn::Requested && !job.work.runs_as_a_whole();
        can_be_outdated && self.loaded.version > job.rules_version
    }

    /// Routes new jobs. Queues those that belong on a queue, and returns those to run now.
    pub async fn dispatch(&self, jobs: impl IntoIterator<Item = Job>) -> CallResult<Vec<Job>> {
        let mut now = Vec::new();
        let mut queued = Vec::new();
        for job in jobs {
            match self.route(&job) {
                Route::Now | Route::Yield => now.push(job),
                Route::Queue(queue_name) => queued.push((queue_name, job)),
                Route::Drop => {}
            }
        }
        self.send(queued).await?;
        Ok(now)
    }

    /// Like `dispatch`, but a failure to queue is reported as a failure of `parent`.
    pub async fn dispatch_for(&self, parent: &Job, jobs: impl IntoIterator<Item = Job>) -> Vec<Job> {
        self.dispatch(jobs).await.map_err(|error| self.note(parent, error)).unwrap_or_default()
    }

    async fn send(&self, mut jobs: Vec<(QueueName, Job)>) -> CallResult<()> {
        let Some(queue) = &self.engine.queue else { return Ok(()) };
        for (queue_name, job) in &mut jobs {
            job.rules_version = job.rules_version.max(self.loaded.version);
            if job.turn == Turn::Requested {
                job.turn = match queue_name {
                    QueueName::Sweep => Turn::Sweep,
                    QueueName::FollowUp => Turn::FollowUp(1),
                };
            }
        }
        queue::send(&**queue, &jobs, self.loaded.table.sections.len(), self.invocation.deadline).await
    }

    pub fn report(&self, job: &Job, outcome: Outcome) {
        self.results.borrow_mut().add(self.invocation, Some(job), self.is_dry(job), outcome);
    }

    pub fn note(&self, job: &Job, note: impl Into<Note>) {
        self.report(job, Outcome::noted(&job.place, job.subject(), note));
    }

    /// Reports that a job failed. If AWS throttled the job and `must_finish_quickly` is true for it, the job is
    /// reported as deferred instead, because its follow-up will try again.
    pub fn report_failure(&self, job: &Job, subject: (&'static str, &str), note: Note) {
        let mut outcome = Outcome::noted(&job.place, subject, note);
        if self.must_finish_quickly(job) {
            outcome.defer_throttling();
        }
        self.report(job, outcome);
    }

    pub fn has_queue(&self) -> bool {
        self.engine.queue.is_some()
    }

    pub fn is_dry(&self, job: &Job) -> bool {
        job.origin.dry_run || self.engine.settings.dry_run || self.loaded.table.terms.dry_run
    }

    /// True if the job handles a creation event, and this function is a hub (it serves many accounts). A hub must not
    /// spend long on one event, because events from other accounts may be waiting.
    pub fn must_finish_quickly(&self, job: &Job) -> bool {
        self.loaded.table.accounts.is_some() && job.stage(self.has_queue()) == Stage::JustCreatedWithFollowUp
    }
}
