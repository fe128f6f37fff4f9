//! Spreads a round's jobs over their places. No place is entered but through `admit`.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::directory::Described;
use super::round::Round;
use super::run::Run;
use super::selection::NO_ACCOUNT;
use super::shares::{EVENT_PATIENCE, FOLLOW_UP_PATIENCE};
use super::{ACCOUNT, Extent, Job, Progress, Roster, Turn, Work};
use crate::calls::{Deadline, Page};
use crate::model::{ALWAYS_ENABLED_REGIONS, Note, Place};
use crate::table::Accounts;

const PLACES_AT_ONCE: usize = 10;

impl Round<'_> {
    pub async fn work(&self, asked: Vec<Job>) {
        let (mut waiting, mut accounts) = (self.without_those_that_give_way(asked).await, Vec::new());
        let mut places = BTreeMap::<_, Vec<_>>::new();
        while !waiting.is_empty() {
            for job in std::mem::take(&mut waiting) {
                match &job.work {
                    Work::Account(_) => accounts.push(job),
                    Work::Resource(..) | Work::Listing(..) => places.entry(job.place.clone()).or_default().push(job),
                    Work::CheckTable | Work::Accounts(..) => waiting.extend(self.start(job).await),
                }
            }
        }
        let mut opened = stream::iter(&accounts).map(|job| self.open(job)).buffer_unordered(PLACES_AT_ONCE);
        while let Some(jobs) = opened.next().await {
            jobs.into_iter().for_each(|job| places.entry(job.place.clone()).or_default().push(job));
        }
        (self.invocation.watch)(Progress::Places(places.len()));
        stream::iter(places.into_values())
            .for_each_concurrent(PLACES_AT_ONCE, |jobs| self.work_in_one_place(jobs))
            .await;
    }

    async fn without_those_that_give_way(&self, mut jobs: Vec<Job>) -> Vec<Job> {
        if self.loaded.table.accounts.is_none() || self.engine.queue.is_none() {
            return jobs;
        }
        let must_give_way =
            |job: &mut Job| job.is_a_timely_follow_up() && self.engine.shares.is_used_up(&job.place.account_id);
        let giving_way: Vec<_> = jobs.extract_if(.., must_give_way).collect();
        if self.dispatch(giving_way.iter().map(|job| Job { gave_way: true, ..job.clone() })).await.is_err() {
            jobs.extend(giving_way);
        }
        jobs
    }

    /// For the jobs that belong to no place. Returns those that follow from it and are to be done here.
    async fn start(&self, job: Job) -> Vec<Job> {
        let mut found = Vec::new();
        for job in self.with_the_latest_table(job).await {
            match &job.work {
                Work::Accounts(extent, roster) => match self.list_accounts(&job, extent, roster, &mut found).await {
                    Ok(()) => {}
                    Err(note) => self.note(&job, note),
                },
                Work::CheckTable => {}
                _ => found.push(job),
            }
        }
        found
    }

    /// One page of accounts goes before the step for the next page, so the queue stays short however many there are.
    async fn list_accounts(
        &self,
        job: &Job,
        extent: &Extent,
        roster: &Roster,
        found: &mut Vec<Job>,
    ) -> Result<(), Note> {
        let table = &self.loaded.table;
        let Some(accounts) = &table.accounts else { return Ok(()) };
        if let Some(region) = extent.region.as_ref().filter(|region| !accounts.regions.contains(region)) {
            return Err(Note::Skipped(format!("the table's `accounts` does not list {region}")));
        }
        let enquiry = self.engine.enquiry(table.profile_parts, self.invocation.deadline);
        let Page { mut items, next } = enquiry.candidates(accounts, roster.cursor.clone()).await?;
        items.retain(|each| !accounts.places_in_account(&each.place).is_empty());
        let has_selected = roster.has_selected || !items.is_empty();
        // What could not be read is asked again by the account's own job, which then fails alone.
        let each = items.into_iter().map(|Described { place, failure }| Job {
            place: if failure.is_some() { place.with_profile(None) } else { place },
            ..job.with(Work::Account(extent.clone()))
        });
        found.extend(self.dispatch(each).await?);
        match next {
            Some(_) if self.is_stopped() => return Err(Note::Interrupted),
            Some(token) => {
                let roster = Roster { trail: roster.trail.follow(&token)?, cursor: Some(token), has_selected };
                found.extend(self.dispatch([job.with(Work::Accounts(extent.clone(), roster))]).await?);
            }
            None if has_selected => {}
            None => return Err(Note::Impossible(NO_ACCOUNT.into())),
        }
        Ok(())
    }

    /// An account that cannot be entered fails here once, and not for each of its regions and kinds.
    async fn open(&self, job: &Job) -> Vec<Job> {
        let (Work::Account(extent), table) = (&job.work, &self.loaded.table) else { return Vec::new() };
        let places_like = |place: &Rc<Place>| {
            let mut places =
                table.accounts.as_ref().map_or_else(|| vec![place.clone()], |all| all.places_in_account(place));
            places.retain(|place| extent.region.as_ref().is_none_or(|only| *only == place.region));
            places
        };
        // Which regions the table covers here may depend on the account's facts. If they cannot be read, or if no
        // region is covered, `admit` reports that.
        let mut first = places_like(&job.place).into_iter().next().unwrap_or_else(|| job.place.clone());
        if table.accounts.as_ref().is_some_and(Accounts::chooses_by_region) {
            let described =
                self.engine.enquiry(table.profile_parts, self.invocation.deadline).describe(&first, None).await;
            first = places_like(&described.place)
                .iter()
                .map(|place| first.in_region(&place.region))
                .next()
                .unwrap_or(first);
        }
        let Some(run) = self.admit(&[Job { place: first, ..job.clone() }]).await else { return Vec::new() };
        let steps = extent.steps(table);
        let mut jobs = Vec::new();
        for place in places_like(&run.place) {
            let in_place = Job { place, rules_version: self.loaded.version, ..job.clone() };
            match self.check_region(&in_place.place).await {
                Ok(()) => jobs.extend(steps.iter().map(|step| in_place.with(step.clone()))),
                // The region gets a message of its own to fail in, so that retries do not sweep the others again.
                Err(_) if extent.region.is_none() && self.engine.queue.is_some() => {
                    let region = Some(in_place.place.region.clone());
                    jobs.push(Job {
                        turn: Turn::Sweep,
                        ..in_place.with(Work::Account(Extent { region, ..extent.clone() }))
                    });
                }
                Err(note) => self.note(&in_place, note),
            }
        }
        self.dispatch_for(job, jobs).await
    }

    /// Fails if the account has not enabled the region. AWS then refuses every call there as if the keys were wrong.
    async fn check_region(&self, place: &Rc<Place>) -> Result<(), Note> {
        if ALWAYS_ENABLED_REGIONS.contains(&place.region.as_str()) || place == self.engine.account.place() {
            return Ok(());
        }
        let deadline = self.invocation.deadline;
        let checked = async { deadline.once(self.engine.enter(place, deadline).await?.account.check_region()).await };
        match checked.await {
            Err(error) if error.rejects_the_keys() => Err(Note::Impossible(format!(
                "the account has probably not enabled {region} ({error}); enable it, or add \
                 `{{account_id: \"{account}\", region: {region}}}` to `accounts.exclude`",
                region = place.region,
                account = place.account_id
            ))),
            // Any other failure shows in the work itself.
            _ => Ok(()),
        }
    }

    async fn work_in_one_place(&self, jobs: Vec<Job>) {
        let (began, account) = (Instant::now(), jobs[0].place.account_id.clone());
        let is_charged = jobs.iter().any(Job::is_a_timely_follow_up);
        if let Some(run) = self.admit(&jobs).await {
            run.work(jobs.into_iter().map(|job| Job { place: run.place.clone(), ..job }).collect()).await;
        }
        if is_charged {
            self.engine.shares.charge(&account, began.elapsed());
        }
        (self.invocation.watch)(Progress::PlaceDone);
    }

    /// For jobs of one place. If there is no way in, each has been reported.
    async fn admit(&self, jobs: &[Job]) -> Option<Run<'_>> {
        match self.enter(&jobs.first()?.place, self.deadline_for(jobs)).await {
            Ok((run, failure)) => {
                if let Some(note) = failure {
                    let mut items = HashSet::new();
                    for job in jobs.iter().filter(|job| items.insert(job.origin.item)) {
                        self.note_before_follow_up(job, (ACCOUNT, &run.place.account_id), note.clone());
                    }
                }
                Some(run)
            }
            Err(note) => {
                for job in jobs {
                    if note.throttling().is_some() && self.is_hurried(job) {
                        self.dispatch_for(job, [job.follow_up()]).await;
                    }
                    self.note_before_follow_up(job, job.culprit(), note.clone());
                }
                None
            }
        }
    }

    fn deadline_for(&self, jobs: &[Job]) -> Deadline {
        let deadline = self.invocation.deadline;
        if jobs.iter().all(|job| self.is_hurried(job)) {
            deadline.patient_for(EVENT_PATIENCE)
        } else if self.loaded.table.accounts.is_some() && jobs.iter().all(Job::is_a_timely_follow_up) {
            deadline.patient_for(FOLLOW_UP_PATIENCE)
        } else {
            deadline
        }
    }

    /// With the failure to read some fact of the account. What does not rest on that goes ahead.
    pub async fn enter(&self, place: &Rc<Place>, deadline: Deadline) -> Result<(Run<'_>, Option<Note>), Note> {
        let table = &self.loaded.table;
        if self.is_stopped() {
            return Err(Note::Interrupted);
        }
        let Described { place, failure } = match self.invocation.undoing {
            // The journal shows that the table that is undone selected it.
            Some(_) => self.engine.enquiry(table.profile_parts, deadline).describe(place, None).await,
            None => self.engine.select(table, place, deadline).await?,
        };
        let site = self.engine.enter(&place, deadline).await?;
        Ok((Run::new(self, site, place, deadline), failure.map(Note::from)))
    }
}

impl Job {
    fn is_a_timely_follow_up(&self) -> bool {
        matches!(self.turn, Turn::FollowUp(_)) && !self.gave_way && self.work.kind().is_some()
    }
}
