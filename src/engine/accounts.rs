//! The first two steps of a sweep across an organization: list the accounts, and then start work in each one's regions.

use std::rc::Rc;

use super::account_reader::DescribedPlace;
use super::job::{AccountCursor, Job, SweepScope, Turn, Work};
use super::table_run::TableRun;
use crate::calls::Page;
use crate::model::{ALWAYS_ENABLED_REGIONS, Note, Obstacle, Place, Skip};
use crate::table::Accounts;

impl TableRun<'_> {
    /// Runs a `CheckTable` or `Accounts` job, which may create more jobs. The new jobs that must run in this invocation
    /// are returned. The other new jobs are queued.
    pub async fn run_without_a_place(&self, job: Job) -> Vec<Job> {
        let mut now = Vec::new();
        for job in self.restart_if_table_changed(vec![job]).await {
            match &job.work {
                Work::Accounts(scope, cursor) => {
                    if let Err(note) = self.list_accounts(&job, scope, cursor, &mut now).await {
                        self.note(&job, note);
                    }
                }
                // Nothing to do. If the table had changed, `restart_if_table_changed` would have replaced this job with
                // a new sweep.
                Work::CheckTable => {}
                _ => now.push(job),
            }
        }
        now
    }

    /// Lists one page of accounts, and dispatches a job for each. The job for the next page is dispatched last, so that
    /// the queue holds only about one page of accounts at a time.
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
        // If an account's name, OU or tags could not be read, its job gets no profile and so reads them again. If that
        // fails too, only that account's job fails.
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

    /// Runs an `Account` job, which makes the listing jobs for each of the account's regions. It first assumes the
    /// account's role. If that fails, there is one failure for the account instead of one for each region and kind.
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
                // The region is not enabled. Queue a separate job for it, which will report the failure. If this job
                // failed instead, SQS would deliver it again, and the other regions would be swept again too.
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

    /// Chooses the place to pass to `enter` for this account: the first of its regions that the sweep covers. If no
    /// region is covered, returns `account` unchanged, and `enter` then reports the reason.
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

    /// Fails if the account has not enabled this opt-in region. In such a region, AWS answers every call with an
    /// "invalid credentials" error, which would mislead the user.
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
