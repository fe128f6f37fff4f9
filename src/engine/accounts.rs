//! The first two steps of a sweep across an organization: from the list of accounts to each account's regions.

use std::rc::Rc;

use super::account_reader::DescribedPlace;
use super::job::{AccountCursor, Job, SweepScope, Turn, Work};
use super::table_run::TableRun;
use crate::calls::Page;
use crate::model::{ALWAYS_ENABLED_REGIONS, Note, Obstacle, Place, Skip};
use crate::table::Accounts;

impl TableRun<'_> {
    /// Runs a `CheckTable` or `Accounts` job. Returns the jobs that it leads to and that are to run now.
    pub async fn run_without_a_place(&self, job: Job) -> Vec<Job> {
        let mut now = Vec::new();
        for job in self.restart_if_table_changed(job).await {
            match &job.work {
                Work::Accounts(scope, cursor) => {
                    if let Err(note) = self.list_accounts(&job, scope, cursor, &mut now).await {
                        self.note(&job, note);
                    }
                }
                // The table has not changed, or else the job would have been replaced above.
                Work::CheckTable => {}
                _ => now.push(job),
            }
        }
        now
    }

    /// Dispatches one page of accounts, and then the job for the next page. That order keeps the queue short.
    async fn list_accounts(
        &self,
        job: &Job,
        scope: &SweepScope,
        position: &AccountCursor,
        now: &mut Vec<Job>,
    ) -> Result<(), Note> {
        let table = &self.loaded.table;
        let Some(accounts) = &table.accounts else { return Ok(()) };
        if let Some(region) = scope.region.as_ref().filter(|region| !accounts.regions.contains(region)) {
            return Err(Note::Skipped(Skip::RegionNotListed(region.clone())));
        }
        let reader = self.engine.account_reader(table.profile_parts, self.invocation.deadline);
        let Page { mut items, next } = reader.candidates(accounts, position.cursor.clone()).await?;
        items.retain(|each| !accounts.places_in_account(&each.place).is_empty());
        let has_selected = position.has_selected || !items.is_empty();
        // If an account's facts could not be read, its own job tries again, and fails without affecting the others.
        let account_jobs = items.into_iter().map(|DescribedPlace { place, failure }| Job {
            place: if failure.is_some() { place.with_profile(None) } else { place },
            ..job.with(Work::Account(scope.clone()))
        });
        now.extend(self.dispatch(account_jobs).await?);
        match next {
            Some(_) if self.invocation.is_stopped() => return Err(Note::Interrupted),
            Some(token) => {
                let next = AccountCursor { guard: position.guard.follow(&token)?, cursor: Some(token), has_selected };
                now.extend(self.dispatch([job.with(Work::Accounts(scope.clone(), next))]).await?);
            }
            None if has_selected => {}
            None => return Err(Note::Impossible(Obstacle::NoAccountSelected)),
        }
        Ok(())
    }

    /// Runs an `Account` job. It enters the account first, so that an account which cannot be entered fails once, and
    /// not once for each region and kind.
    pub async fn start_account(&self, job: &Job) -> Vec<Job> {
        let Work::Account(scope) = &job.work else { return Vec::new() };
        let in_first_region = Job { place: self.first_place(&job.place, scope).await, ..job.clone() };
        let Some(run) = self.enter_or_report(&[in_first_region]).await else { return Vec::new() };
        let listings = scope.listings(&self.loaded.table);
        let mut jobs = Vec::new();
        for place in self.places_in_account(&run.place, scope) {
            let in_place = Job { place, rules_version: self.loaded.version, ..job.clone() };
            match self.check_region(&in_place.place).await {
                Ok(()) => jobs.extend(listings.iter().map(|listing| in_place.with(listing.clone()))),
                // The region gets a message of its own to fail in, so that retries do not sweep the others again.
                Err(_) if scope.region.is_none() && self.has_queue() => {
                    let only_this_region = SweepScope { region: Some(in_place.place.region.clone()), ..scope.clone() };
                    jobs.push(Job { turn: Turn::Sweep, ..in_place.with(Work::Account(only_this_region)) });
                }
                Err(note) => self.note(&in_place, note),
            }
        }
        self.dispatch_for(job, jobs).await
    }

    /// The regions that the sweep covers in this place's account.
    fn places_in_account(&self, place: &Rc<Place>, scope: &SweepScope) -> Vec<Rc<Place>> {
        let mut places = match &self.loaded.table.accounts {
            Some(accounts) => accounts.places_in_account(place),
            None => vec![place.clone()],
        };
        places.retain(|place| scope.region.as_ref().is_none_or(|only| *only == place.region));
        places
    }

    /// A region through which to enter the account. If there is none, entering the result reports why.
    async fn first_place(&self, account: &Rc<Place>, scope: &SweepScope) -> Rc<Place> {
        let table = &self.loaded.table;
        let first = self.places_in_account(account, scope).into_iter().next().unwrap_or_else(|| account.clone());
        if !table.accounts.as_ref().is_some_and(Accounts::chooses_by_region) {
            return first;
        }
        // Which regions are covered may depend on the account's facts, such as its OU.
        let reader = self.engine.account_reader(table.profile_parts, self.invocation.deadline);
        let described = reader.describe(&first, None).await;
        match self.places_in_account(&described.place, scope).first() {
            Some(place) => first.in_region(&place.region),
            None => first,
        }
    }

    /// Fails if the account has not enabled the region. AWS then refuses every call there as if the keys were wrong.
    async fn check_region(&self, place: &Rc<Place>) -> Result<(), Note> {
        if ALWAYS_ENABLED_REGIONS.contains(&place.region.as_str()) || place == self.engine.account.place() {
            return Ok(());
        }
        let deadline = self.invocation.deadline;
        let checked = async {
            let clients = self.engine.clients_for(place, deadline).await?;
            deadline.once(clients.account.check_region()).await
        };
        match checked.await {
            Err(error) if error.rejects_the_keys() => Err(Note::Impossible(Obstacle::RegionNotEnabled {
                account: place.account_id.clone(),
                region: place.region.clone(),
                error,
            })),
            // Any other failure will be reported by the jobs themselves.
            _ => Ok(()),
        }
    }
}
