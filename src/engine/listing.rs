//! Turns a page of a listing into jobs, and keeps those that need nothing off the queue.

use std::collections::HashMap;

use super::Progress;
use super::job::{Job, Listing, Work};
use super::place_run::PlaceRun;
use super::routing::Route;
use crate::calls::{CallResult, Fault, Page};
use crate::clock;
use crate::model::Absence;
use crate::model::{Note, Status, Tags, Target};
use crate::reconcile::{Context, RunHooks, Task};
use crate::table::{INDEX_BATCH, KindId};

impl PlaceRun<'_> {
    /// Adds what is to be done here to `found`, in order.
    pub(super) async fn list(&self, context: &Context<'_>, job: &Job, found: &mut Vec<Job>) -> Result<(), Note> {
        if let Some(why) = job.work.kind().and_then(|kind| self.out_of_reach(kind)) {
            return Err(why);
        }
        match &job.work {
            Work::Listing(kind, listing) if listing.group.is_some() => {
                self.list_group(context, job, (*kind, listing), found).await
            }
            Work::Listing(kind, listing) => self.list_page(context, job, (*kind, listing), found).await,
            _ => Ok(()),
        }
    }

    /// The page's resources, and the listing of what follows them.
    async fn page(
        &self,
        context: &Context<'_>,
        kind: KindId,
        listing: &Listing,
    ) -> Result<(Vec<Target>, CallResult<Option<Listing>>), Note> {
        let section = self.table_run.loaded.table.covering(kind)?;
        let Listing { group, cursor, guard, .. } = listing;
        match section.list(context, self.access(), group.as_ref(), cursor.clone()).await {
            Ok(Page { items, next }) => {
                let follow = |token: String| {
                    Ok(Listing { guard: guard.follow(&token)?, cursor: Some(token), ..listing.clone() })
                };
                Ok((items, next.map(follow).transpose()))
            }
            // A cursor can wait on a queue for longer than its token lives. What is right by now costs little again.
            Err(error) => match guard.restart().filter(|_| error.fault == Fault::Expired) {
                Some(guard) => Ok((Vec::new(), Ok(Some(Listing { guard, cursor: None, ..listing.clone() })))),
                None => Err(error.into()),
            },
        }
    }

    /// A group is done whole, wherever its listing is.
    async fn list_group(
        &self,
        context: &Context<'_>,
        job: &Job,
        (kind, first): (KindId, &Listing),
        found: &mut Vec<Job>,
    ) -> Result<(), Note> {
        let mut next = Some(first.clone());
        while let Some(listing) = next {
            let (targets, rest) = self.page(context, kind, &listing).await?;
            (self.table_run.invocation.watch)(Progress::Found(targets.len()));
            found.extend(targets.into_iter().map(|target| job.with(Work::Resource(kind, target))));
            if self.is_stopped() {
                return Err(Note::Interrupted);
            }
            next = rest?;
        }
        match kind.spec().groups.and_then(|groups| groups.manual) {
            Some(groups) if found.is_empty() => Err(Note::Missing(Absence::EmptyGroup(groups.empty))),
            _ => Ok(()),
        }
    }

    /// One page of resources goes before the step for the next page. So the queue, or the memory, holds about a
    /// page at a time, however large the account.
    async fn list_page(
        &self,
        context: &Context<'_>,
        job: &Job,
        (kind, listing): (KindId, &Listing),
        found: &mut Vec<Job>,
    ) -> Result<(), Note> {
        let (targets, next) = self.page(context, kind, listing).await?;
        let mut jobs: Vec<_> = targets.into_iter().map(|target| job.with(Work::Resource(kind, target))).collect();
        let is_bound_for_a_queue = |job: &mut Job| matches!(self.table_run.route(job), Route::Queue(_));
        let unscreened = jobs.extract_if(.., is_bound_for_a_queue).collect();
        jobs.extend(self.screen(context, (kind, listing), unscreened).await);
        found.extend(self.table_run.dispatch(jobs).await?);
        (self.table_run.invocation.watch)(Progress::Found(found.len()));
        if self.is_stopped() {
            return Err(Note::Interrupted);
        }
        found.extend(self.table_run.dispatch(next?.map(|next| job.with(Work::Listing(kind, next)))).await?);
        Ok(())
    }

    /// Plans each from what the listing or the index says, reports those that need nothing, and returns the rest.
    async fn screen(&self, context: &Context<'_>, (kind, listing): (KindId, &Listing), jobs: Vec<Job>) -> Vec<Job> {
        let Ok(section) = self.table_run.loaded.table.covering(kind) else { return jobs };
        // Whatever is not screened in time is queued, so time must be left for that.
        let context = Context { deadline: context.deadline.half(), ..*context };
        let targets = jobs.iter().filter_map(|job| job.work.target());
        let index = match listing.skip_index_until {
            Some(time) if clock::now() < time => HashMap::new(),
            _ => self.indexed(&context, kind, targets.clone().filter(|target| !target.is_listed_with_tags)).await,
        };
        let known = targets.filter(|target| target.is_listed_with_tags || index.contains_key(&target.id));
        let tasks: Vec<_> = known.map(|target| Task::screening(target, index.get(&target.id))).collect();
        let outcomes = section.reconcile(&context, self.access(), &tasks).await;
        let idle = outcomes.into_iter().filter(|outcome| {
            let waits_for_undo = outcome.changes.is_empty() && outcome.notes.contains(&Note::UndoInProgress);
            matches!(outcome.status, Status::Unchanged | Status::Skipped) || waits_for_undo
        });
        let mut idle: HashMap<_, _> = idle.map(|outcome| (outcome.id.clone(), outcome)).collect();
        let mut rest = Vec::new();
        for job in jobs {
            match idle.remove(job.work.subject().1) {
                Some(outcome) => self.table_run.report(&job, outcome),
                None => rest.push(job),
            }
        }
        rest
    }

    /// By id. An index that cannot be read knows nothing.
    async fn indexed(
        &self,
        context: &Context<'_>,
        kind: KindId,
        targets: impl Iterator<Item = &Target>,
    ) -> HashMap<String, Tags> {
        let (Some(taggable), mut found) = (kind.spec().taggable, HashMap::new()) else { return HashMap::new() };
        for batch in Vec::from_iter(targets).chunks(INDEX_BATCH) {
            let arns: Vec<_> = batch.iter().map(|target| taggable.arn(context.place, &target.id)).collect();
            let mut known = match context.deadline.retry(|| self.clients.account.indexed_tags(&arns)).await {
                Ok(known) => known,
                Err(error) => {
                    tracing::warn!("the index cannot be read, so each resource is read directly: {error}");
                    break;
                }
            };
            found.extend(
                batch.iter().zip(&arns).filter_map(|(target, arn)| Some((target.id.clone(), known.remove(arn)?))),
            );
        }
        found
    }
}
