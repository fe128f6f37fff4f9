//! Groups a run's jobs by place (account and region), and gets the AWS clients for each place.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::account_reader::DescribedPlace;
use super::job::{ACCOUNT, Job, Work};
use super::place_run::PlaceRun;
use super::table_run::TableRun;
use super::time_shares::{EVENT_PATIENCE, FOLLOW_UP_PATIENCE};
use super::{PLACES_AT_ONCE, Progress};
use crate::calls::Deadline;
use crate::model::{Note, Place};

impl TableRun<'_> {
    /// Runs the jobs that only lead to other jobs, such as listing accounts, and groups the rest by place.
    pub async fn group_by_place(&self, mut waiting: Vec<Job>) -> Vec<Vec<Job>> {
        let mut accounts = Vec::new();
        let mut places = BTreeMap::<_, Vec<_>>::new();
        while !waiting.is_empty() {
            for job in std::mem::take(&mut waiting) {
                match &job.work {
                    Work::Account(_) => accounts.push(job),
                    Work::Resource(..) | Work::Listing(..) => places.entry(job.place.clone()).or_default().push(job),
                    Work::CheckTable | Work::Accounts(..) => waiting.extend(self.run_without_a_place(job).await),
                }
            }
        }
        let mut started = stream::iter(&accounts).map(|job| self.start_account(job)).buffer_unordered(PLACES_AT_ONCE);
        while let Some(jobs) = started.next().await {
            for job in jobs {
                places.entry(job.place.clone()).or_default().push(job);
            }
        }
        (self.invocation.watch)(Progress::Places(places.len()));
        places.into_values().collect()
    }

    /// Enters one place (an account and region) and runs the jobs there. All the jobs must be for that place.
    pub async fn run_place(&self, jobs: Vec<Job>) {
        let account = jobs[0].place.account_id.clone();
        let counts_against_share = jobs.iter().any(Job::is_on_follow_up_queue);
        if counts_against_share {
            // All accounts share the rate limits of AWS Organizations, so waiting for it is not this account's fault.
            // Cache the account's name, OU and tags before its time starts to count. `enter` reports any failure.
            let _ = self.engine.select(&self.loaded.table, &jobs[0].place, self.invocation.deadline).await;
        }
        let began = Instant::now();
        if let Some(run) = self.enter_or_report(&jobs).await {
            run.run_kinds(jobs).await;
        }
        if counts_against_share {
            self.engine.time_shares.charge(&account, began.elapsed());
        }
        (self.invocation.watch)(Progress::PlaceDone);
    }

    /// Calls `enter` for the jobs' place. If that fails, reports the reason for each job and returns `None`.
    pub async fn enter_or_report(&self, jobs: &[Job]) -> Option<PlaceRun<'_>> {
        match self.enter(&jobs.first()?.place, self.deadline_for(jobs)).await {
            Ok((run, None)) => Some(run),
            Ok((run, Some(unread_facts))) => {
                let mut items = HashSet::new();
                for job in jobs.iter().filter(|job| items.insert(job.origin.item)) {
                    self.report_failure(job, (ACCOUNT, &run.place.account_id), unread_facts.clone());
                }
                Some(run)
            }
            Err(note) => {
                for job in jobs {
                    if note.throttling().is_some() && self.must_finish_quickly(job) {
                        self.dispatch_for(job, [job.follow_up()]).await;
                    }
                    self.report_failure(job, job.subject_of_failure(), note.clone());
                }
                None
            }
        }
    }

    /// Checks that the table covers the place, and then gets its AWS clients. Every job goes through this check before
    /// it reads or changes a resource.
    ///
    /// On success, a `Note` is also returned if the account's name, OU or tags could not be read. Rules that do not
    /// need the missing data still run.
    pub async fn enter(&self, place: &Rc<Place>, deadline: Deadline) -> Result<(PlaceRun<'_>, Option<Note>), Note> {
        let table = &self.loaded.table;
        if self.invocation.is_stopped() {
            return Err(Note::Interrupted);
        }
        // An undo goes wherever the journal shows changes, even if the table no longer selects that place.
        let DescribedPlace { place, failure } = if self.invocation.undoing.is_some() {
            self.engine.account_reader(table.profile_parts, deadline).describe(place, None).await
        } else {
            self.engine.select(table, place, deadline).await?
        };
        let clients = self.engine.clients_for(&place, deadline).await?;
        Ok((PlaceRun::new(self, clients, place, deadline), failure.map(Note::from)))
    }

    /// If the table has `accounts`, one function serves many accounts. Events and follow-ups then get less time for
    /// retries, so that one throttled account cannot hold up the others.
    fn deadline_for(&self, jobs: &[Job]) -> Deadline {
        let deadline = self.invocation.deadline;
        if jobs.iter().all(|job| self.must_finish_quickly(job)) {
            deadline.patient_for(EVENT_PATIENCE)
        } else if self.loaded.table.accounts.is_some() && jobs.iter().all(Job::is_on_follow_up_queue) {
            deadline.patient_for(FOLLOW_UP_PATIENCE)
        } else {
            deadline
        }
    }
}
