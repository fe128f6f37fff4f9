//! Does jobs under one table. Doing a job gives outcomes and more jobs, and `Job::route` says where those go.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::{OptionFuture, join, join_all};
use tokio::time::Instant;

use super::job::sweep;
use super::{Engine, Invocation, Job, Ledger, Listing, MAX_FOLLOW_UPS, Origin, Progress, Route, Turn, Work, queue};
use crate::calls::{CallResult, RECENT};
use crate::model::{Note, Outcome, Place, Status};
use crate::reconcile::{Context, Stage, Supervisor, Task};
use crate::table::{Freshness, KindId, Loaded};

/// How many resources are done before their outcomes are reported and followed up.
const CHUNK: usize = 200;

pub struct Run<'a> {
    pub engine: &'a Engine,
    pub loaded: &'a Loaded,
    pub invocation: &'a Invocation<'a>,
    pub ledger: &'a RefCell<Ledger>,
}

impl Run<'_> {
    pub fn context<'a>(&'a self, place: &'a Rc<Place>) -> Context<'a> {
        let (Loaded { table, version }, deadline) = (self.loaded, self.invocation.deadline);
        Context {
            place,
            terms: &table.terms,
            rules_version: *version,
            deadline,
            warm: &self.engine.warm,
            supervisor: self,
        }
    }

    pub fn is_dry(&self, origin: &Origin) -> bool {
        origin.dry_run || self.engine.settings.dry_run || self.loaded.table.terms.dry_run
    }

    fn report(&self, job: &Job, outcome: Outcome) {
        self.ledger.borrow_mut().add(self.invocation, Some(job), self.is_dry(&job.origin), outcome);
    }

    fn note(&self, job: &Job, note: impl Into<Note>) {
        self.report(job, Outcome::noted(&job.place, job.work.subject(), note));
    }

    /// Queues the jobs that belong on a queue, and returns those that are to be done here.
    async fn dispatch(&self, jobs: impl IntoIterator<Item = Job>) -> CallResult<Vec<Job>> {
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
                Ok(_) if matches!(job.work, Work::CheckTable) => {}
                Ok(_) => self.note(job, Note::Queued),
            }
        }
    }

    /// Each kind in each place goes at its own pace.
    pub async fn work(&self, jobs: Vec<Job>) {
        let mut lines = BTreeMap::<_, VecDeque<_>>::new();
        for job in jobs {
            for job in self.with_the_latest_table(job).await {
                if let Some(kind) = job.work.kind() {
                    lines.entry((job.place.clone(), kind)).or_default().push_back(job);
                }
            }
        }
        join_all(
            lines
                .into_iter()
                .map(|((place, kind), line)| async move { self.serve(&self.context(&place), kind, line).await }),
        )
        .await;
    }

    /// The pages behind a queued step of a sweep may have been done with an older table, and then it starts
    /// again. Every sweep that notices the new version starts the same one, and deduplication makes them one.
    async fn with_the_latest_table(&self, job: Job) -> Vec<Job> {
        let is_a_step =
            job.turn != Turn::First && !job.work.is_indivisible() && !matches!(job.work, Work::Resource(..));
        let Some(version) = self.loaded.version.filter(|version| is_a_step && Some(*version) > job.rules_version)
        else {
            return vec![job];
        };
        let origin = Rc::new(Origin { trigger: format!("table-{version}"), ..(*job.origin).clone() });
        let fresh = Job { origin, turn: Turn::Sweep, ..job.clone() };
        let steps = sweep(&self.loaded.table)
            .into_iter()
            .filter(|step| job.work.kind().is_none_or(|kind| step.kind() == Some(kind)));
        self.dispatch(steps.map(|step| fresh.with(step)))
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
                if let Err(note) = self.list(context, job.clone(), &mut found).await {
                    // A kind that is done all together has no sweep of its own to blame.
                    let subject = if job.work.is_indivisible() { (kind.spec().word, "*") } else { job.work.subject() };
                    self.report(&job, Outcome::noted(&job.place, subject, note));
                }
                found.into_iter().rev().for_each(|job| line.push_front(job));
            }
        }
    }

    /// On a queue, one page of resources goes before the step for the next page. So the queue holds about a
    /// page at a time, however large the account.
    async fn list(&self, context: &Context<'_>, first: Job, found: &mut Vec<Job>) -> Result<(), Note> {
        let mut steps = vec![first];
        while let Some(job @ Job { work: Work::Listing(kind, Listing { group, cursor, trail }), .. }) = &steps.pop() {
            let section = self.loaded.table.covering(*kind, None)?;
            let page = section.list(context, &*self.engine.account, group.as_deref(), cursor.clone()).await?;
            let here =
                self.dispatch(page.items.into_iter().map(|target| job.with(Work::Resource(*kind, target)))).await?;
            (self.invocation.watch)(Progress::Found(here.len()));
            found.extend(here);
            match (page.next, &kind.spec().groups) {
                _ if self.is_stopped() => return Err(Note::Interrupted),
                (Some(token), _) => {
                    let next = Listing { group: group.clone(), trail: trail.follow(&token)?, cursor: Some(token) };
                    steps = self.dispatch([job.with(Work::Listing(*kind, next))]).await?;
                }
                (None, Some(groups)) if group.is_some() && found.is_empty() => {
                    return Err(Note::Missing(groups.empty.into()));
                }
                (None, _) => {}
            }
        }
        Ok(())
    }

    async fn reconcile(&self, context: &Context<'_>, kind: KindId, jobs: Vec<Job>) {
        let (table, has_queue) = (&self.loaded.table, self.engine.queue.is_some());
        let covered = jobs.iter().filter(|job| job.work.exemption(table).is_none());
        let tasks = covered.filter_map(|job| {
            let Work::Resource(_, target) = &job.work else { return None };
            Some(Task {
                target,
                stage: job.stage(has_queue),
                dry_run: self.is_dry(&job.origin),
                approval: self.invocation.approval,
            })
        });
        let tasks: Vec<_> = tasks.collect();
        // Sent whatever becomes of the work done now, since only this event knows the creator.
        let is_new =
            |job: &Job| job.stage(has_queue) == Stage::AnnouncedWithFollowUp && job.work.exemption(table).is_none();
        let promised = self.dispatch(jobs.iter().filter(|job| is_new(job)).map(Job::follow_up));
        let reconciled =
            table.covering(kind, None).ok().map(|section| section.reconcile(context, &*self.engine.account, &tasks));
        let (promised, outcomes) = join(promised, OptionFuture::from(reconciled)).await;

        let mut outcomes = outcomes.into_iter().flatten();
        let in_order = jobs.iter().filter_map(|job| match job.work.exemption(table) {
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

    fn is_stopped(&self) -> bool {
        self.invocation.stop.is_some_and(|stop| stop.load(std::sync::atomic::Ordering::Relaxed))
    }

    fn advance(&self) {
        (self.invocation.watch)(Progress::Advanced);
    }
}
