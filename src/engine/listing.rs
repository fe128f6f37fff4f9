//! Lists resources and makes a job for each. Resources that are already correct are kept off the queue.

use std::collections::HashMap;

use super::Progress;
use super::job::{Job, Listing, Work};
use super::place_run::PlaceRun;
use super::routing::Route;
use crate::calls::{CallResult, Fault, Page};
use crate::clock;
use crate::model::{Absence, Note, Skip, Status, Tags, Target};
use crate::reconcile::{Context, RunHooks, Task};
use crate::table::{INDEX_BATCH, KindId};

impl PlaceRun<'_> {
    /// Runs a listing job, which makes new jobs. The new jobs that must run in this invocation are appended to `found`,
    /// in order.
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

    /// Fetches one page. Returns its resources, and the listing for the next page if there is one.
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
            Err(error) if error.service_is_missing && self.table_run.loaded.table.selects_only_by_glob(kind) => {
                Err(Note::Skipped(Skip::Unavailable(error)))
            }
            // A page token can expire while its job waits on a queue. If so, restart from page one. That is cheap,
            // because the resources that are already correct need no write.
            Err(error) => match guard.restart().filter(|_| error.fault == Fault::Expired) {
                Some(guard) => Ok((Vec::new(), Ok(Some(Listing { guard, cursor: None, ..listing.clone() })))),
                None => Err(error.into()),
            },
        }
    }

    /// Lists every page of one group of resources, such as an instance's volumes. The job for each resource runs in
    /// this invocation, and is not queued.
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

    /// Lists one page, and dispatches the jobs for its resources before the job for the next page. That order keeps
    /// only about one page on the queue or in memory, however large the account is.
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

    /// Returns only the jobs whose resources may need a change, so that the others need not be queued. To find out,
    /// each resource is planned as a dry run, with tags from the listing or the Tagging API. A resource that needs
    /// nothing is added to the report here.
    async fn screen(&self, context: &Context<'_>, (kind, listing): (KindId, &Listing), jobs: Vec<Job>) -> Vec<Job> {
        let Ok(section) = self.table_run.loaded.table.covering(kind) else { return jobs };
        // Use only half of the remaining time. The other half is needed to queue the jobs that are left.
        let context = Context { deadline: context.deadline.half(), is_screening: true, ..*context };
        let targets = jobs.iter().filter_map(|job| job.work.target());
        let index = match listing.skip_index_until {
            Some(time) if clock::now() < time => HashMap::new(),
            _ => {
                self.tags_from_tagging_api(&context, kind, targets.clone().filter(|target| !target.is_listed_with_tags))
                    .await
            }
        };
        let known = targets.filter(|target| target.is_listed_with_tags || index.contains_key(&target.id));
        let tasks: Vec<_> = known.map(|target| Task::screening(target, index.get(&target.id))).collect();
        let outcomes = section.reconcile(&context, self.access(), &tasks).await;
        let needing_no_work = outcomes.into_iter().filter(|outcome| {
            let waits_for_undo = outcome.changes.is_empty() && outcome.notes.contains(&Note::UndoInProgress);
            matches!(outcome.status, Status::Unchanged | Status::Skipped) || waits_for_undo
        });
        let mut needing_no_work: HashMap<_, _> = needing_no_work.map(|outcome| (outcome.id.clone(), outcome)).collect();
        let mut rest = Vec::new();
        for job in jobs {
            match needing_no_work.remove(job.work.subject().1) {
                Some(outcome) => self.table_run.report(&job, outcome),
                None => rest.push(job),
            }
        }
        rest
    }

    /// Reads the targets' tags from the Tagging API, in batches. Returns a map from resource id to tags. If a call
    /// fails, this function logs a warning and returns only the tags from the earlier batches.
    async fn tags_from_tagging_api(
        &self,
        context: &Context<'_>,
        kind: KindId,
        targets: impl Iterator<Item = &Target>,
    ) -> HashMap<String, Tags> {
        let Some(taggable) = kind.spec().taggable else { return HashMap::new() };
        let mut found = HashMap::new();
        for batch in Vec::from_iter(targets).chunks(INDEX_BATCH) {
            let arns: Vec<_> = batch.iter().map(|target| taggable.arn(context.place, &target.id)).collect();
            let mut known = match context.deadline.retry(|| self.clients.account.indexed_tags(&arns)).await {
                Ok(known) => known,
                Err(error) => {
                    tracing::warn!("the Tagging API cannot be read, so each resource is read directly: {error}");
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
