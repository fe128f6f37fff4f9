//! Runs the jobs of one account and region, by handing each kind's resources to the loop in `reconcile`.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use futures_util::future::join;
use futures_util::{StreamExt, stream};

use super::Progress;
use super::clients::PlaceClients;
use super::job::{Cause, Job, Work, run_of};
use super::routing::{Afterwards, afterwards, waits_for_backup_jobs};
use super::table_run::TableRun;
use crate::calls::Deadline;
use crate::model::answers::FROM_A_WORKSHEET;
use crate::model::{GLOBAL_REGION, Note, Obstacle, Outcome, Place, Skip, Urgency};
use crate::reconcile::{Context, History, Stage, Task};
use crate::rules::Terms;
use crate::table::{Access, Freshness, KindId, Loaded};

/// Resources are handled in chunks of this size. After each chunk, its outcomes are reported and its follow-ups queued.
const CHUNK: usize = 200;
/// How many kinds run concurrently. Each may need its own connection, and Lambda allows only 1,024 open files.
const KINDS_AT_ONCE: usize = 60;

pub struct PlaceRun<'a> {
    pub table_run: &'a TableRun<'a>,
    pub clients: Rc<PlaceClients>,
    pub place: Rc<Place>,
    pub deadline: Deadline,
    /// The table-wide options, such as `prune`, plus those that come from the engine's settings.
    pub terms: Terms,
    history: Rc<History>,
    /// True if a dry run has planned changes to the snapshot policies. A real run would have made those changes by now,
    /// so the backup guard must judge tag changes against the planned policies, not the ones in AWS.
    pub has_planned_backups: Cell<bool>,
}

impl<'a> PlaceRun<'a> {
    pub fn new(table_run: &'a TableRun<'a>, clients: Rc<PlaceClients>, place: Rc<Place>, deadline: Deadline) -> Self {
        let engine = table_run.engine;
        let history = engine.histories.get(&place).cloned().unwrap_or_default();
        let terms = Terms {
            denied_keys: engine.settings.denied_tag_keys.clone(),
            creation_window: engine.settings.creation_window,
            reports_tags: table_run.invocation.reports_tags,
            ..table_run.loaded.table.terms.clone()
        };
        Self { table_run, clients, place, deadline, terms, history, has_planned_backups: Cell::new(false) }
    }

    /// Runs all the kinds side by side, except that volumes and instances wait for any snapshot policy jobs.
    pub async fn run_kinds(&self, given: Vec<Job>) {
        // Give each job `self.place`. It is the same account and region, but also has the account's facts, such as its
        // OU.
        let jobs = given.into_iter().map(|job| Job { place: self.place.clone(), ..job }).collect();
        let jobs = self.table_run.restart_if_table_changed(jobs).await;
        let backup_jobs: Vec<_> = jobs.iter().filter(|job| job.work.runs_as_a_whole()).collect();
        let has_backup_jobs = !backup_jobs.is_empty();
        let only_plans_backups =
            !self.table_run.is_queued_work && backup_jobs.iter().all(|job| self.table_run.is_dry(job));
        let (waiting, first) = jobs.into_iter().partition(|job| has_backup_jobs && waits_for_backup_jobs(job));

        self.run_side_by_side(first).await;
        if has_backup_jobs {
            self.clients.backups.forget();
            self.has_planned_backups.set(only_plans_backups);
            self.run_side_by_side(waiting).await;
        }
    }

    async fn run_side_by_side(&self, jobs: Vec<Job>) {
        let kinds = by_kind(jobs);
        (self.table_run.invocation.watch)(Progress::Kinds(kinds.len()));
        let run = async |(kind, jobs)| {
            self.run_kind(kind, jobs).await;
            (self.table_run.invocation.watch)(Progress::KindDone);
        };
        stream::iter(kinds).for_each_concurrent(KINDS_AT_ONCE, run).await;
    }

    /// Works through one kind's jobs in order. A listing is replaced by the jobs that it finds.
    async fn run_kind(&self, kind: KindId, mut jobs: VecDeque<Job>) {
        let context = self.context();
        let is_resource = |job: &&Job| matches!(job.work, Work::Resource(..));
        (self.table_run.invocation.watch)(Progress::Found(jobs.iter().filter(is_resource).count()));
        let mut done = HashSet::new();
        while !jobs.is_empty() {
            let resources = jobs.iter().take(CHUNK).take_while(is_resource).count();
            if resources > 0 {
                let is_first_time = |job: &Job| done.insert((job.origin.item, job.work.subject().1.to_owned()));
                self.run_resources(&context, kind, jobs.drain(..resources).filter(is_first_time).collect()).await;
            } else if let Some(listing) = jobs.pop_front() {
                let mut found = Vec::new();
                if let Err(note) = self.list(&context, &listing, &mut found).await {
                    self.report_failed_listing(&listing, note).await;
                }
                for job in found.into_iter().rev() {
                    jobs.push_front(job);
                }
            }
        }
    }

    /// A listing that shares its message is queued again by itself. Failing that message would repeat all its other
    /// listings, and finally put them among the dead letters too.
    async fn report_failed_listing(&self, job: &Job, note: Note) {
        let table_run = self.table_run;
        let is_shared_failure = job.shares_its_message && note.urgency() == Urgency::Failed;
        if !is_shared_failure || table_run.dispatch([job.with(job.work.clone())]).await.is_err() {
            table_run.report_failure(job, job.subject_of_failure(), note);
        }
    }

    /// Runs `reconcile` on resources of one kind, queues their follow-ups, and reports their outcomes.
    async fn run_resources(&self, context: &Context<'_>, kind: KindId, jobs: Vec<Job>) {
        let table_run = self.table_run;
        let is_new = |job: &Job| {
            job.stage(table_run.has_queue()) == Stage::JustCreatedWithFollowUp && self.exemption(job).is_none()
        };
        let covered = jobs.iter().filter(|job| self.exemption(job).is_none());
        let covered: Vec<_> = covered.map(|job| (job, run_of(&job.origin.trigger))).collect();
        let tasks: Vec<_> = covered.iter().filter_map(|(job, run)| self.task(job, run)).collect();
        let reconciling = async {
            match table_run.loaded.table.covering(kind) {
                Ok(section) => section.reconcile(context, self.access(), &tasks).await,
                Err(_) => Vec::new(),
            }
        };
        // Queue each new resource's follow-up now, even if `reconciling` then fails. Only the creation event says who
        // created the resource. The follow-up's message keeps that name, but a later sweep would not know it.
        let queueing = table_run.dispatch(jobs.iter().filter(|job| is_new(job)).map(Job::follow_up));
        let (queued, outcomes) = join(queueing, reconciling).await;

        let mut outcomes = outcomes.into_iter();
        let with_outcomes = jobs.iter().filter_map(|job| match self.exemption(job) {
            Some(note) => Some((job, Outcome::noted(&job.place, job.work.subject(), note))),
            None => Some((job, outcomes.next()?)),
        });
        let mut done: Vec<_> = with_outcomes.collect();
        for (job, outcome) in done.iter_mut().filter(|(job, _)| is_new(job)) {
            if table_run.must_finish_quickly(job) {
                outcome.defer_throttling();
            }
            match &queued {
                Ok(_) => outcome.add(Note::Info("a follow-up is queued for any remaining work".into())),
                Err(error) => outcome.add(error.clone()),
            }
        }
        if table_run.has_queue() {
            self.queue_follow_ups(done.iter_mut().filter(|(job, _)| !is_new(job)).collect()).await;
        }
        for (job, outcome) in done {
            table_run.report(job, outcome);
        }
    }

    fn task<'t>(&'t self, job: &'t Job, run: &'t str) -> Option<Task<'t>> {
        let table_run = self.table_run;
        let stage = job.stage(table_run.has_queue());
        let mut task = Task::new(job.work.target()?, stage, table_run.is_dry(job), table_run.invocation.approval);
        task.follows_a_change = job.origin.cause == Cause::Drift;
        Some(task.in_run(run))
    }

    async fn queue_follow_ups(&self, done: Vec<&mut (&Job, Outcome)>) {
        let table_run = self.table_run;
        let wrote = |job: &Job, outcome: &Outcome| !table_run.is_dry(job) && !outcome.changes.is_empty();
        let mut table_may_have_changed = false;
        let mut rules_version = None;
        if done.iter().any(|(job, outcome)| wrote(job, outcome)) {
            let stored = table_run.engine.load(Freshness::Now, table_run.invocation.deadline).await;
            table_may_have_changed = !stored.as_ref().is_ok_and(|stored| stored.version == table_run.loaded.version);
            rules_version = stored.ok().and_then(|stored| stored.version);
        }
        let mut follow_ups = Vec::new();
        let mut their_outcomes = Vec::new();
        for (job, outcome) in done {
            match afterwards(job, outcome, table_may_have_changed && wrote(job, outcome)) {
                Afterwards::Nothing => {}
                Afterwards::LeaveToNextSweep => outcome.add(Note::Info("the next sweep will try again".into())),
                Afterwards::Fail => outcome.add(Note::Impossible(Obstacle::UndoUnfinished)),
                Afterwards::FollowUp => {
                    follow_ups.push(Job { rules_version, ..job.follow_up() });
                    their_outcomes.push(outcome);
                }
            }
        }
        if let Err(error) = table_run.dispatch(follow_ups).await {
            for outcome in their_outcomes {
                outcome.add(error.clone());
            }
        }
    }

    pub fn access(&self) -> Access<'_> {
        Access { account: &*self.clients.account, caches: &self.clients.kind_caches }
    }

    pub fn context(&self) -> Context<'_> {
        let Loaded { table, version } = self.table_run.loaded;
        let answers = self.table_run.invocation.answers;
        Context {
            place: &self.place,
            terms: &self.terms,
            rules_version: version.filter(|_| answers.is_none()),
            rules_hash: if answers.is_some() { FROM_A_WORKSHEET } else { &table.hash },
            answers,
            journal: self.table_run.engine.journal.as_ref(),
            records: &self.table_run.engine.records,
            is_a_preview: self.table_run.invocation.is_a_preview,
            is_screening: false,
            is_audit: self.table_run.invocation.is_audit,
            undoing: self.table_run.invocation.undoing,
            covers_global_types: self.place.region == self.region_for_global_types(),
            deadline: self.deadline,
            history: &self.history,
            hooks: self,
        }
    }

    fn region_for_global_types(&self) -> String {
        if self.table_run.invocation.is_audit {
            self.table_run.loaded.table.region_for_global_types(&self.place)
        } else {
            GLOBAL_REGION.into()
        }
    }

    fn exemption(&self, job: &Job) -> Option<Note> {
        job.exemption(&self.table_run.loaded.table).or_else(|| self.out_of_reach(job.work.kind()?))
    }

    /// Returns the reason to skip a whole kind in this account and region, even though the table names the kind.
    pub fn out_of_reach(&self, kind: KindId) -> Option<Note> {
        let taggable = kind.spec().taggable?;
        if taggable.needs_tag_apis && !self.table_run.engine.settings.may_tag_apis {
            return Some(Note::Skipped(Skip::NeedsTagApis));
        }
        if !taggable.is_global {
            return None;
        }
        // Global types are handled only in us-east-1. If the table does not cover that region, report them as skipped,
        // but from just one of the account's regions, so that the note is not repeated.
        let reporting_region = self.table_run.loaded.table.region_for_global_types(&self.place);
        let is_unhandled = reporting_region != self.region_for_global_types();
        (is_unhandled && reporting_region == self.place.region).then_some(Note::Skipped(Skip::GlobalType))
    }
}

fn by_kind(jobs: Vec<Job>) -> BTreeMap<KindId, VecDeque<Job>> {
    let mut kinds = BTreeMap::<_, VecDeque<_>>::new();
    for job in jobs {
        if let Some(kind) = job.work.kind() {
            kinds.entry(kind).or_default().push_back(job);
        }
    }
    kinds
}
