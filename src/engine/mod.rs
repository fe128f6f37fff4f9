//! Turns a payload into jobs, runs them, and returns a report. The engine uses accounts and resource kinds only through
//! traits, so the same code serves every kind, in live and offline accounts.
//!
//! Start reading at `Engine::run`.

pub mod account_reader;
mod accounts;
mod backups;
pub mod batch;
mod clients;
mod explain;
mod hooks;
mod invocation;
mod job;
mod listing;
mod page_guard;
pub mod payloads;
mod place_run;
mod places;
mod queue;
mod results;
mod routing;
pub mod selection;
pub mod settings;
mod table_run;
mod time_shares;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use account_reader::AccountCache;
use clients::ClientCache;
use futures_util::future::join;
use futures_util::{StreamExt, stream};
pub use invocation::{Invocation, Progress};
use job::Job;
pub use job::{ACCOUNT, Cause, Work, run_of};
pub use payloads::{PayloadError, Request, meanings};
pub use queue::{OutgoingMessage, Queue, QueueName};
use results::Results;
use serde_json::Value;
pub use settings::{Settings, key_list, role_name};
use table_run::TableRun;
use time_shares::TimeShares;

use crate::calls::Deadline;
use crate::model::{Place, Report};
use crate::reconcile::{History, Journal, Records};
use crate::table::kinds::Account;
use crate::table::{Cache, Freshness, Loaded, Table, TableError};

const PLACES_AT_ONCE: usize = 10;

/// An error that stopped the whole invocation before any work began. A failure on one resource goes into the report
/// instead.
#[derive(Debug, thiserror::Error)]
pub enum HandleError {
    #[error(transparent)]
    Payload(#[from] PayloadError),
    #[error(transparent)]
    Table(#[from] TableError),
}

impl HandleError {
    pub fn is_the_tables_fault(&self) -> bool {
        matches!(self, Self::Table(error) if error.is_the_tables_fault())
    }
}

pub struct Engine {
    /// The stack's own account and region, which has the table, the queues and the journal.
    pub account: Rc<dyn Account>,
    pub settings: Settings,
    /// A table to use instead of the stored one.
    pub table: Option<Loaded>,
    /// Without a queue, as in the CLI, every job runs in this process.
    pub queue: Option<Rc<dyn Queue>>,
    pub journal: Option<Journal>,
    /// What Terraform manages.
    pub records: Records,
    /// The creators that `--find-creators` found in CloudTrail.
    pub histories: HashMap<Rc<Place>, Rc<History>>,
    table_cache: Cache,
    account_cache: AccountCache,
    client_cache: ClientCache,
    time_shares: TimeShares,
}

/// The requests and queued jobs for one call of `Engine::run`. They all use the same version of the table.
#[derive(Default)]
struct Input {
    /// Each request comes with its index in the SQS batch, or 0 if there is no batch.
    requests: Vec<(usize, Request)>,
    queued_jobs: Vec<Job>,
}

impl Engine {
    pub fn new(account: Rc<dyn Account>, settings: Settings, table: Option<Rc<Table>>) -> Self {
        Self {
            account,
            settings,
            table: table.map(|table| Loaded { table, version: None }),
            queue: None,
            journal: None,
            records: Records::default(),
            histories: HashMap::new(),
            table_cache: Cache::default(),
            account_cache: AccountCache::default(),
            client_cache: ClientCache::default(),
            time_shares: TimeShares::default(),
        }
    }

    /// Handles one payload, which may be an event, a manual payload or an SQS batch.
    pub async fn handle(&self, payload: &Value, invocation: &Invocation<'_>) -> Result<Report, HandleError> {
        match batch::items(payload) {
            Some(items) => Ok(self.handle_batch(&items?, invocation).await),
            None => Ok(self.handle_request(self.request(payload)?, invocation).await?),
        }
    }

    pub fn request(&self, payload: &Value) -> Result<Request, PayloadError> {
        Request::parse(payload, self.account.place(), &self.settings)
    }

    pub async fn handle_request(&self, request: Request, invocation: &Invocation<'_>) -> Result<Report, TableError> {
        let results = RefCell::default();
        self.run(Input { requests: vec![(0, request)], ..Input::default() }, invocation, &results).await?;
        Ok(results.into_inner().into_report(invocation))
    }

    /// Loads the table, makes the jobs, queues those that can wait, and runs the others place by place.
    async fn run(
        &self,
        mut input: Input,
        invocation: &Invocation<'_>,
        results: &RefCell<Results>,
    ) -> Result<(), TableError> {
        results.borrow_mut().begin(&mut input, self.settings.dry_run, invocation);
        if input.is_empty() {
            return Ok(());
        }
        let loaded = match invocation.table {
            Some(loaded) => loaded.clone(),
            None => self.load(input.freshness(), invocation.deadline).await?,
        };
        self.records.forget_reads();
        let run = TableRun::new(self, &loaded, invocation, results, input.requests.is_empty());
        let jobs = run.make_jobs(input);
        let (now, later) = run.split_by_route(jobs).await;
        let run_now = async {
            let places = run.group_by_place(now).await;
            stream::iter(places).for_each_concurrent(PLACES_AT_ONCE, |jobs| run.run_place(jobs)).await;
        };
        // Boxed, so that the caller's future does not contain the whole run's state.
        Box::pin(join(run.queue_for_later(later), run_now)).await;
        Ok(())
    }

    pub async fn load(&self, freshness: Freshness, deadline: Deadline) -> Result<Loaded, TableError> {
        match &self.table {
            Some(loaded) => Ok(loaded.clone()),
            None => self.load_stored(freshness, deadline).await,
        }
    }

    async fn load_stored(&self, freshness: Freshness, deadline: Deadline) -> Result<Loaded, TableError> {
        let Settings { rules_parameter, owner, .. } = &self.settings;
        self.table_cache.load(&*self.account, (rules_parameter, owner), freshness, deadline).await
    }
}

impl Input {
    /// True if there is nothing to do, in which case the table need not be read.
    fn is_empty(&self) -> bool {
        self.queued_jobs.is_empty() && self.requests.iter().all(|(_, request)| request.names_nothing())
    }

    fn is_all_dry_runs(&self) -> bool {
        let of_requests = self.requests.iter().map(|(_, request)| request.dry_run);
        let mut dry_runs = of_requests.chain(self.queued_jobs.iter().map(|job| job.origin.dry_run)).peekable();
        dry_runs.peek().is_some() && dry_runs.all(|is_dry| is_dry)
    }

    /// How recent the table must be.
    fn freshness(&self) -> Freshness {
        if self.requests.iter().any(|(_, request)| request.cause == Cause::TableChange) {
            Freshness::Now
        } else {
            Freshness::AtLeast(self.queued_jobs.iter().filter_map(|job| job.rules_version).max())
        }
    }
}
