//! Does jobs under one table. Doing a job gives outcomes and more jobs, and `Job::route` says where those go.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::{OptionFuture, join, join_all};
use tokio::time::Instant;

use super::job::{first_steps, run_of, sweep};
use super::{
    Cause, Engine, Invocation, Job, Ledger, Listing, MAX_FOLLOW_UPS, Origin, Progress, Route, Turn, Work, queue,
};
use crate::calls::{CallResult, RECENT};
use crate::model::{Note, Outcome, Place, Status};
use crate::reconcile::{Context, Stage, Supervisor, Task};
use crate::rules::Backups;
use crate::table::{BackupQuery, Freshness, KindId, Loaded};

/// How many resources are done before their outcomes are reported and followed up.
const CHUNK: usize = 200;

pub struct Run<'a> {
    pub engine: &'a Engine,
    pub loaded: &'a Loaded,
    pub invocation: &'a Invocation<'a>,
    pub ledger: &'a RefCell<Ledger>,
    /// All its jobs came from a queue, so no person or event is waiting to see the latest state.
    pub is_queued_work: bool,
    /// A dry run has planned the indivisible kinds, and what follows must suppose that done.
    pub has_rehearsed: Cell<bool>,
}

impl<'a> Run<'a> {
    pub fn new(
        engine: &'a Engine,
        loaded: &'a Loaded,
        invocation: &'a Invocation,
        ledger: &'a RefCell<Ledger>,
    ) -> Self {
        Self { engine, loaded, invocation, ledger, is_queued_work: false, has_rehearsed: Cell::new(false) }
    }
}

impl Run<'_> {
    pub fn context<'a>(&'a self, place: &'a Rc<Place>) -> Context<'a> {
        let (Loaded { table, version }, deadline) = (self.loaded, self.invocation.deadline);
        Context {
            place,
            terms: &table.terms,
            rules_version: *version,
            rules_hash: &table.hash,
            journal: self.engine.journal.as_ref(),
            undoing: self.invocation.undoing,
            deadline,
            warm: &self.engine.warm,
            history: &self.engine.history,
            supervisor: self,
        }
    }

    pub fn is_dry(&self, origin: &Origin) -> bool {
        origin.dry_run || self.engine.settings.dry_run || self.loaded.table.terms.dry_run
    }

    pub(super) fn report(&self, job: &Job, outcome: Outcome) {
        self.ledger.borrow_mut().add(self.invocation, Some(job), self.is_dry(&job.origin), outcome);
    }

    fn note(&self, job: &Job, note: impl Into<Note>) {
        self.report(job, Outcome::noted(&job.place, job.work.subject(), note));
    }

    /// Queues the jobs that belong on a queue, and returns those that are to be done here.
    pub(super) async fn dispatch(&self, jobs: impl IntoIterator<Item = Job>) -> CallResult<Vec<Job>> {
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
            queue::send(&**queue, &queued, self.invocation.deadline).await?;
        }
        Ok(here)
    }

    /// Queues a payload's later jobs, and says so.
    pub async fn postpone(&self, jobs: Vec<Job>) {
        let sent = self.dispatch(jobs.clone()).await;
        for job in &jobs {
            match &sent {
                Err(error) => self.note(job, error.clone()),
                Ok(_) if matches!(job.work, Work::CheckTable) || job.origin.cause == Cause::Creation => {}
                Ok(_) => self.note(job, Note::Queued),
            }
        }
    }

    /// Each kind in each place goes at its own pace, but some wait for the indivisible ones.
    pub async fn work(&self, asked: Vec<Job>) {
        let mut jobs = Vec::new();
        for job in asked {
            jobs.extend(self.with_the_latest_table(job).await);
        }
        let (table, first) = (&self.loaded.table, jobs.iter().filter(|job| job.work.is_indivisible()));
        let first: Vec<_> = first.cloned().collect();
        let mut second: Vec<_> = jobs.extract_if(.., |job| !first.is_empty() && job.work.comes_second(table)).collect();
        self.serve_lines(jobs).await;
        if first.is_empty() {
            return;
        }
        self.engine.backups.forget().await;
        self.has_rehearsed.set(!self.is_queued_work && first.iter().all(|job| self.is_dry(&job.origin)));
        for job in &first {
            second.extend(self.led_by(job).await);
        }
        self.serve_lines(second).await;
    }

    /// Whatever became of the leader: one that keeps failing must not stop the rest of the sweep.
    async fn led_by(&self, job: &Job) -> Vec<Job> {
        let Work::Listing(_, Listing { leads: true, doubts_index_until, .. }) = &job.work else { return Vec::new() };
        let table = &self.loaded.table;
        let steps =
            first_steps(table, doubts_index_until.is_some()).into_iter().filter(|work| work.comes_second(table));
        let jobs = steps.map(|work| Job { rules_version: self.loaded.version, ..job.with(work) });
        self.dispatch(jobs).await.map_err(|error| self.note(job, error)).unwrap_or_default()
    }

    async fn serve_lines(&self, jobs: Vec<Job>) {
        let mut lines = BTreeMap::<_, VecDeque<_>>::new();
        for job in jobs {
            if let Some(kind) = job.work.kind() {
                lines.entry((job.place.clone(), kind)).or_default().push_back(job);
            }
        }
        let each = lines
            .into_iter()
            .map(|((place, kind), line)| async move { self.serve(&self.context(&place), kind, line).await });
        join_all(each).await;
    }

    /// The pages behind a queued step of a sweep may have been done with an older table, and then it starts
    /// again. Every sweep that notices the new version starts the same one, and deduplication makes them one.
    async fn with_the_latest_table(&self, job: Job) -> Vec<Job> {
        let is_of_a_sweep = matches!(job.work, Work::Listing(_, Listing { group: None, .. }) | Work::CheckTable);
        let is_a_step = job.turn != Turn::First && is_of_a_sweep && !job.work.is_indivisible();
        let Some(version) = self.loaded.version.filter(|version| is_a_step && Some(*version) > job.rules_version)
        else {
            return vec![job];
        };
        let origin = Rc::new(Origin { trigger: format!("table-{version}"), ..(*job.origin).clone() });
        let fresh = Job { origin, turn: Turn::Sweep, ..job.clone() };
        let steps = match job.work.kind() {
            Some(kind) => {
                first_steps(&self.loaded.table, true).into_iter().filter(|step| step.kind() == Some(kind)).collect()
            }
            None => sweep(&self.loaded.table, true),
        };
        self.dispatch(steps.into_iter().map(|step| fresh.with(step)))
            .await
            .map_err(|error| self.note(&job, error))
            .unwrap_or_default()
    }

    async fn serve(&self, context: &Context<'_>, kind: KindId, mut line: VecDeque<Job>) {
        let mut done = HashSet::new();
        let is_resource = |job: &Job| matches!(job.work, Work::Resource(..));
        (self.invocation.watch)(Progress::Found(line.iter().filter(|job| is_resource(job)).count()));
        while !line.is_empty() {
            let resources = line.iter().take(CHUNK).take_while(|job| is_resource(job)).count();
            if resources > 0 {
                let chunk = line
                    .drain(..resources)
                    .filter(|job| done.insert((job.origin.item, job.work.subject().1.to_owned())));
                self.reconcile(context, kind, chunk.collect()).await;
            } else if let Some(job) = line.pop_front() {
                let mut found = Vec::new();
                if let Err(note) = self.list(context, &job, &mut found).await {
                    // A kind that is done all together has no sweep of its own to blame.
                    let subject = if job.work.is_indivisible() { (kind.spec().word, "*") } else { job.work.subject() };
                    self.report(&job, Outcome::noted(&job.place, subject, note));
                }
                found.into_iter().rev().for_each(|job| line.push_front(job));
            }
        }
    }

    async fn reconcile(&self, context: &Context<'_>, kind: KindId, jobs: Vec<Job>) {
        let (table, has_queue) = (&self.loaded.table, self.engine.queue.is_some());
        let covered = jobs.iter().filter(|job| job.exemption(table).is_none());
        let covered: Vec<_> = covered.map(|job| (job, run_of(&job.origin.trigger))).collect();
        let tasks = covered.iter().filter_map(|(job, run)| {
            let (stage, dry_run) = (job.stage(has_queue), self.is_dry(&job.origin));
            Some(Task::new(job.work.target()?, stage, dry_run, self.invocation.approval).in_run(run))
        });
        let tasks: Vec<_> = tasks.collect();
        // Sent whatever becomes of the work done now, since only this event knows the creator.
        let is_new = |job: &Job| job.stage(has_queue) == Stage::AnnouncedWithFollowUp && job.exemption(table).is_none();
        let promised = self.dispatch(jobs.iter().filter(|job| is_new(job)).map(Job::follow_up));
        let reconciled =
            table.covering(kind).ok().map(|section| section.reconcile(context, &*self.engine.account, &tasks));
        let (promised, outcomes) = join(promised, OptionFuture::from(reconciled)).await;

        let mut outcomes = outcomes.into_iter().flatten();
        let in_order = jobs.iter().filter_map(|job| match job.exemption(table) {
            Some(note) => Some((job, Outcome::noted(&job.place, job.work.subject(), note))),
            None => Some((job, outcomes.next()?)),
        });
        let mut done: Vec<_> = in_order.collect();
        for (_, outcome) in done.iter_mut().filter(|(job, _)| is_new(job)) {
            outcome.add(
                promised.clone().map_or_else(Note::from, |_| Note::Info("a follow-up is queued for the rest".into())),
            );
        }
        if has_queue {
            self.follow_up(done.iter_mut().filter(|(job, _)| !is_new(job)).collect()).await;
        }
        done.into_iter().for_each(|(job, outcome)| self.report(job, outcome));
    }

    /// Queues what is deferred, and what was written under a table that has been replaced meanwhile:
    /// the new table's sweep may have passed that resource already.
    async fn follow_up(&self, mut done: Vec<&mut (&Job, Outcome)>) {
        let wrote = |job: &Job, outcome: &Outcome| !self.is_dry(&job.origin) && !outcome.changes.is_empty();
        let (mut may_be_replaced, mut rules_version) = (false, None);
        if done.iter().any(|(job, outcome)| wrote(job, outcome)) {
            let stored = self.engine.load(Freshness::Now, self.invocation.deadline).await;
            may_be_replaced = !stored.as_ref().is_ok_and(|stored| stored.version == self.loaded.version);
            rules_version = stored.ok().and_then(|stored| stored.version);
        }
        done.retain_mut(|(job, outcome)| {
            let has_turns_left = matches!(job.turn, Turn::First | Turn::FollowUp(..MAX_FOLLOW_UPS));
            let is_deferred = outcome.status == Status::Deferred;
            let again = is_deferred && has_turns_left || may_be_replaced && wrote(job, outcome);
            if is_deferred && !again {
                outcome.add(Note::Info("the next sweep will try again".into()));
            }
            again
        });
        if let Err(error) = self.dispatch(done.iter().map(|(job, _)| Job { rules_version, ..job.follow_up() })).await {
            done.into_iter().for_each(|(_, outcome)| outcome.add(error.clone()));
        }
    }
}

#[async_trait(?Send)]
impl Supervisor for Run<'_> {
    async fn check_table(&self) -> Result<(), Note> {
        if self.loaded.version.is_none() {
            return Ok(());
        }
        let deadline = self.invocation.deadline;
        let since = Instant::now().checked_sub(RECENT).map_or(deadline.began(), |recent| recent.max(deadline.began()));
        match self.engine.load_stored(Freshness::Since(since), deadline).await {
            Ok(stored) if stored.version == self.loaded.version => Ok(()),
            Ok(_) => Err(Note::TableChanged),
            Err(error) => Err(Note::Impossible(format!("no deletion starts, because {error}"))),
        }
    }

    async fn backups(&self) -> Backups {
        let query = BackupQuery {
            loaded: self.loaded,
            deadline: self.invocation.deadline,
            takes_earlier: self.is_queued_work,
            is_rehearsal: self.has_rehearsed.get(),
        };
        self.engine.backups.read(&*self.engine.account, query).await
    }

    fn is_stopped(&self) -> bool {
        self.invocation.stop.is_some_and(|stop| stop.load(std::sync::atomic::Ordering::Relaxed))
    }

    fn advance(&self) {
        (self.invocation.watch)(Progress::Advanced);
    }
}
