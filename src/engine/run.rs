//! Does the jobs of one place. Doing a job gives outcomes and more jobs, and `Job::route` says where those go.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::rc::Rc;

use async_trait::async_trait;
use futures_util::future::{OptionFuture, join, join_all};
use tokio::time::Instant;

use super::job::{first_steps, run_of};
use super::round::Round;
use super::sites::Site;
use super::{Cause, Job, Listing, MAX_FOLLOW_UPS, Progress, Turn, Work};
use crate::calls::{Deadline, RECENT};
use crate::model::{GLOBAL_REGION, Note, Outcome, Place, Status, Taggable};
use crate::reconcile::{Context, History, Stage, Supervisor, Task};
use crate::rules::{Backups, Terms};
use crate::table::{BackupQuery, Freshness, KindId, Loaded};

/// How many resources are done before their outcomes are reported and followed up.
const CHUNK: usize = 200;

pub struct Run<'a> {
    pub round: &'a Round<'a>,
    pub site: Rc<Site>,
    pub place: Rc<Place>,
    deadline: Deadline,
    /// The table's, with what the settings add.
    terms: Cow<'a, Terms>,
    history: Rc<History>,
    /// A dry run has planned the indivisible kinds, and what follows must suppose that done.
    has_rehearsed: Cell<bool>,
}

impl<'a> Run<'a> {
    pub fn new(round: &'a Round<'a>, site: Rc<Site>, place: Rc<Place>, deadline: Deadline) -> Self {
        let history = round.engine.histories.get(&place).cloned().unwrap_or_default();
        let mut terms = Cow::Borrowed(&round.loaded.table.terms);
        if !round.engine.settings.denied_tag_keys.is_empty() {
            terms.to_mut().denied_keys.clone_from(&round.engine.settings.denied_tag_keys);
        }
        Self { round, site, place, deadline, terms, history, has_rehearsed: Cell::new(false) }
    }

    pub fn context(&self) -> Context<'_> {
        let (Loaded { table, version }, deadline) = (self.round.loaded, self.deadline);
        Context {
            place: &self.place,
            terms: &self.terms,
            rules_version: *version,
            rules_hash: &table.hash,
            journal: self.round.engine.journal.as_ref(),
            undoing: self.round.invocation.undoing,
            covers_global_types: self.place.region == self.region_for_global_types(),
            deadline,
            warm: &self.site.warm,
            history: &self.history,
            supervisor: self,
        }
    }

    fn region_for_global_types(&self) -> String {
        if self.round.invocation.is_audit {
            self.round.loaded.table.region_for_global_types(&self.place)
        } else {
            GLOBAL_REGION.into()
        }
    }

    /// Why a whole kind is neither read nor changed here, though the table names it.
    pub(super) fn out_of_reach(&self, kind: KindId) -> Option<Note> {
        let taggable = kind.spec().taggable?;
        if taggable.needs_tag_apis && !self.round.engine.settings.may_tag_apis {
            return Some(Note::Skipped(
                "the right to tag an API also allows editing it, so the function does not have it; \
                 deploy with TagApis=true, or use `tagwright apply`"
                    .into(),
            ));
        }
        // If the table covers the global region, that region's jobs do the type and the others have nothing to say.
        let stand_in = self.round.loaded.table.region_for_global_types(&self.place);
        let is_unreached = stand_in == self.place.region && stand_in != self.region_for_global_types();
        (taggable.is_global && is_unreached)
            .then(|| Note::Skipped(format!("its type is global, and is managed from {GLOBAL_REGION}")))
    }

    fn exemption(&self, job: &Job) -> Option<Note> {
        job.exemption(&self.round.loaded.table).or_else(|| self.out_of_reach(job.work.kind()?))
    }

    /// Each kind goes at its own pace, but some wait for the indivisible ones.
    pub async fn work(&self, asked: Vec<Job>) {
        let mut jobs = Vec::new();
        for job in asked {
            jobs.extend(self.round.with_the_latest_table(job).await);
        }
        let first: Vec<_> = jobs.iter().filter(|job| job.work.is_indivisible()).cloned().collect();
        let mut second: Vec<_> = jobs.extract_if(.., |job| !first.is_empty() && job.work.comes_second()).collect();
        self.serve_lines(jobs).await;
        if first.is_empty() {
            return;
        }
        self.site.backups.forget();
        self.has_rehearsed.set(!self.round.is_queued_work && first.iter().all(|job| self.round.is_dry(&job.origin)));
        for job in &first {
            second.extend(self.led_by(job).await);
        }
        self.serve_lines(second).await;
    }

    /// Starts the part of a sweep that a queue message of version 0.1 has left for later.
    async fn led_by(&self, job: &Job) -> Vec<Job> {
        let Work::Listing(_, Listing { leads: true, doubts_index_until, .. }) = &job.work else { return Vec::new() };
        let table = &self.round.loaded.table;
        let steps = first_steps(table, doubts_index_until.is_some()).into_iter().filter(|work| !work.is_indivisible());
        let jobs = steps.map(|work| Job { rules_version: self.round.loaded.version, ..job.with(work) });
        self.round.dispatch_for(job, jobs).await
    }

    async fn serve_lines(&self, jobs: Vec<Job>) {
        let mut lines = BTreeMap::<_, VecDeque<_>>::new();
        for job in jobs {
            if let Some(kind) = job.work.kind() {
                lines.entry(kind).or_default().push_back(job);
            }
        }
        let context = self.context();
        join_all(lines.into_iter().map(|(kind, line)| self.serve(&context, kind, line))).await;
    }

    async fn serve(&self, context: &Context<'_>, kind: KindId, mut line: VecDeque<Job>) {
        let mut done = HashSet::new();
        let is_resource = |job: &Job| matches!(job.work, Work::Resource(..));
        (self.round.invocation.watch)(Progress::Found(line.iter().filter(|job| is_resource(job)).count()));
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
                    self.round.note_before_follow_up(&job, job.culprit(), note);
                }
                found.into_iter().rev().for_each(|job| line.push_front(job));
            }
        }
    }

    async fn reconcile(&self, context: &Context<'_>, kind: KindId, jobs: Vec<Job>) {
        let (table, has_queue) = (&self.round.loaded.table, self.round.engine.queue.is_some());
        let covered = jobs.iter().filter(|job| self.exemption(job).is_none());
        let covered: Vec<_> = covered.map(|job| (job, run_of(&job.origin.trigger))).collect();
        let tasks = covered.iter().filter_map(|(job, run)| {
            let (stage, dry_run) = (job.stage(has_queue), self.round.is_dry(&job.origin));
            Some(Task::new(job.work.target()?, stage, dry_run, self.round.invocation.approval).in_run(run))
        });
        let tasks: Vec<_> = tasks.collect();
        // Sent whatever becomes of the work done now, since only this event knows the creator.
        let is_new = |job: &Job| job.stage(has_queue) == Stage::AnnouncedWithFollowUp && self.exemption(job).is_none();
        let promised = self.round.dispatch(jobs.iter().filter(|job| is_new(job)).map(Job::follow_up));
        let reconciled =
            table.covering(kind).ok().map(|section| section.reconcile(context, &*self.site.account, &tasks));
        let (promised, outcomes) = join(promised, OptionFuture::from(reconciled)).await;

        let mut outcomes = outcomes.into_iter().flatten();
        let in_order = jobs.iter().filter_map(|job| match self.exemption(job) {
            Some(note) => Some((job, Outcome::noted(&job.place, job.work.subject(), note))),
            None => Some((job, outcomes.next()?)),
        });
        let mut done: Vec<_> = in_order.collect();
        for (job, outcome) in done.iter_mut().filter(|(job, _)| is_new(job)) {
            if self.round.is_hurried(job) {
                outcome.defer_throttling();
            }
            outcome.add(
                promised.clone().map_or_else(Note::from, |_| Note::Info("a follow-up is queued for the rest".into())),
            );
        }
        if has_queue {
            self.follow_up(done.iter_mut().filter(|(job, _)| !is_new(job)).collect()).await;
        }
        done.into_iter().for_each(|(job, outcome)| self.round.report(job, outcome));
    }

    /// Queues what is deferred, and what was written under a table that has been replaced meanwhile:
    /// the new table's sweep may have passed that resource already.
    async fn follow_up(&self, mut done: Vec<&mut (&Job, Outcome)>) {
        let wrote = |job: &Job, outcome: &Outcome| !self.round.is_dry(&job.origin) && !outcome.changes.is_empty();
        let (mut may_be_replaced, mut rules_version) = (false, None);
        if done.iter().any(|(job, outcome)| wrote(job, outcome)) {
            let stored = self.round.engine.load(Freshness::Now, self.round.invocation.deadline).await;
            may_be_replaced = !stored.as_ref().is_ok_and(|stored| stored.version == self.round.loaded.version);
            rules_version = stored.ok().and_then(|stored| stored.version);
        }
        done.retain_mut(|(job, outcome)| {
            let has_turns_left = matches!(job.turn, Turn::First | Turn::FollowUp(..MAX_FOLLOW_UPS));
            let is_deferred = outcome.status == Status::Deferred;
            if outcome.notes.contains(&Note::UndoInProgress) {
                // A sweep follows the undo and does all the rest, but only this job knows the creator.
                if job.origin.cause != Cause::Creation {
                    return false;
                }
                if !has_turns_left {
                    let fix = "finish the undo, and then run `tagwright redrive` so that the creator is not lost";
                    outcome.add(Note::Impossible(format!("an undo has not finished; {fix}")));
                    return false;
                }
            }
            let again = is_deferred && has_turns_left || may_be_replaced && wrote(job, outcome);
            if is_deferred && !again {
                outcome.add(Note::Info("the next sweep will try again".into()));
            }
            again
        });
        if let Err(error) =
            self.round.dispatch(done.iter().map(|(job, _)| Job { rules_version, ..job.follow_up() })).await
        {
            done.into_iter().for_each(|(_, outcome)| outcome.add(error.clone()));
        }
    }
}

#[async_trait(?Send)]
impl Supervisor for Run<'_> {
    async fn check_table(&self) -> Result<(), Note> {
        if self.round.loaded.version.is_none() {
            return Ok(());
        }
        let deadline = self.round.invocation.deadline;
        let since = Instant::now().checked_sub(RECENT).map_or(deadline.began(), |recent| recent.max(deadline.began()));
        match self.round.engine.load_stored(Freshness::Since(since), deadline).await {
            Ok(stored) if stored.version == self.round.loaded.version => Ok(()),
            Ok(_) => Err(Note::TableChanged),
            Err(error) => Err(Note::Impossible(format!("no deletion starts, because {error}"))),
        }
    }

    async fn table_was_replaced(&self) -> bool {
        let Some(version) = self.round.loaded.version else { return false };
        let stored = self.round.engine.load_stored(Freshness::AtLeast(None), self.deadline).await;
        stored.is_ok_and(|stored| stored.version > Some(version))
    }

    fn only_stops(&self, (_, id): (&'static str, &str)) -> Option<Note> {
        if self.round.invocation.undoing.is_some() {
            return None;
        }
        self.round.loaded.table.only_stops(&self.place, id)
    }

    async fn backups(&self, taggable: &Taggable, region: &str) -> Backups {
        let place = &self.place.in_region(region);
        let site = if *place == self.place {
            self.site.clone()
        } else {
            self.round.engine.enter(place, self.deadline).await?
        };
        let query = BackupQuery {
            loaded: self.round.loaded,
            terms: &self.terms,
            place,
            deadline: self.deadline,
            takes_earlier: self.round.is_queued_work,
            is_rehearsal: self.has_rehearsed.get(),
        };
        site.backups.read(&*site.account, taggable, query).await
    }

    fn is_stopped(&self) -> bool {
        self.round.is_stopped()
    }

    fn advance(&self) {
        (self.round.invocation.watch)(Progress::Advanced);
    }
}
