//! From a payload to jobs, and from jobs to a report, against any account. It names no kind.

pub mod batch;
pub mod directory;
pub mod invocation;
pub mod job;
mod listing;
pub mod payloads;
pub mod queue;
mod round;
mod run;
pub mod selection;
pub mod settings;
mod shares;
mod sites;
mod spread;

#[rustfmt::skip]
pub use {batch::*, invocation::*, job::*, payloads::*, queue::*, settings::*};

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use directory::Directory;
use futures_util::future::join;
use round::Round;
use serde_json::Value;
use shares::Shares;
use sites::Sites;

use crate::calls::Deadline;
use crate::model::{Note, Place, Report, Target};
use crate::reconcile::{History, Journal, Stage, Task};
use crate::rules::Explanation;
use crate::table::kinds::Account;
use crate::table::{Cache, Freshness, KindId, Loaded, Table, TableError};

/// Why nothing was even tried. A resource's own failure is in the report instead.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Payload(#[from] PayloadError),
    #[error(transparent)]
    Table(#[from] TableError),
}

impl Refusal {
    pub fn is_the_tables_fault(&self) -> bool {
        matches!(self, Self::Table(error) if error.is_the_tables_fault())
    }
}

pub struct Engine {
    /// The stack's own place, which has the table, the queues and the journal.
    pub account: Rc<dyn Account>,
    pub settings: Settings,
    /// A table that stands in for the stored one.
    pub table: Option<Loaded>,
    /// Without one, all work is done at once.
    pub queue: Option<Rc<dyn Queue>>,
    pub journal: Option<Journal>,
    pub histories: HashMap<Rc<Place>, Rc<History>>,
    cache: Cache,
    directory: Directory,
    sites: Sites,
    shares: Shares,
}

impl Engine {
    pub fn new(account: Rc<dyn Account>, settings: Settings, table: Option<Rc<Table>>) -> Self {
        let table = table.map(|table| Loaded { table, version: None });
        let (histories, cache, directory, sites, shares) = Default::default();
        Self { account, settings, table, queue: None, journal: None, histories, cache, directory, sites, shares }
    }

    pub async fn handle(&self, payload: &Value, invocation: &Invocation<'_>) -> Result<Report, Refusal> {
        match batch::items(payload) {
            Some(items) => Ok(self.handle_batch(&items?, invocation).await),
            None => Ok(self.serve(self.request(payload)?, invocation).await?),
        }
    }

    pub fn request(&self, payload: &Value) -> Result<Request, PayloadError> {
        Request::parse(payload, self.account.place(), &self.settings)
    }

    pub async fn serve(&self, request: Request, invocation: &Invocation<'_>) -> Result<Report, TableError> {
        let ledger = RefCell::default();
        self.round(vec![(0, request)], Vec::new(), invocation, &ledger).await?;
        Ok(ledger.into_inner().close(invocation))
    }

    /// Serves requests, each with its index in a batch, and jobs from a queue, all under one table.
    async fn round(
        &self,
        mut requests: Vec<(usize, Request)>,
        mut jobs: Vec<Job>,
        invocation: &Invocation<'_>,
        ledger: &RefCell<Ledger>,
    ) -> Result<(), TableError> {
        let all_are_dry =
            requests.iter().all(|(_, request)| request.dry_run) && jobs.iter().all(|job| job.origin.dry_run);
        let has_any = !requests.is_empty() || !jobs.is_empty();
        ledger.borrow_mut().report.dry_run = has_any && all_are_dry || self.settings.dry_run;
        for (_, request) in &mut requests {
            let mut ledger = ledger.borrow_mut();
            ledger.report.signals.creations_without_id += usize::from(request.lacks_an_id);
            request.passed_over.drain(..).for_each(|outcome| ledger.add(invocation, None, false, outcome));
        }
        if jobs.is_empty() && requests.iter().all(|(_, request)| request.names_nothing()) {
            return Ok(());
        }
        let freshness = match requests.iter().any(|(_, request)| request.cause == Cause::TableChange) {
            true => Freshness::Now,
            false => Freshness::AtLeast(jobs.iter().filter_map(|job| job.rules_version).max()),
        };
        let loaded = match invocation.table {
            Some(loaded) => loaded.clone(),
            None => self.load(freshness, invocation.deadline).await?,
        };
        ledger.borrow_mut().report.rules_version = loaded.version;
        ledger.borrow_mut().report.dry_run |= loaded.table.terms.dry_run;
        ledger.borrow_mut().report.spans_places |= loaded.table.accounts.is_some();
        let (place, has_queue) = (self.account.place(), self.queue.is_some());
        let is_queued_work = requests.is_empty();
        for outcome in requests.iter_mut().filter_map(|(_, request)| request.narrow(&loaded.table, place)) {
            ledger.borrow_mut().add(invocation, None, false, outcome);
        }
        let asked =
            requests.into_iter().flat_map(|(item, request)| request.jobs(place, item, &loaded.table, has_queue));
        let (now, later): (Vec<_>, Vec<_>) = asked.partition(|job| job.turn == Turn::First);
        jobs.extend(now);
        let round = Round { engine: self, loaded: &loaded, invocation, ledger, is_queued_work };
        // Boxed, so that whoever awaits this does not carry the whole run's state inline.
        Box::pin(join(round.postpone(later), round.work(jobs))).await;
        Ok(())
    }

    pub async fn explain(
        &self,
        loaded: &Loaded,
        place: &Rc<Place>,
        kind: KindId,
        target: &Target,
    ) -> Result<Explanation, Note> {
        let (invocation, ledger) = (&Invocation::until(Deadline::distant()), &RefCell::default());
        loaded.table.exemption(kind, place, &target.id).map_or(Ok(()), Err)?;
        let round = Round { engine: self, loaded, invocation, ledger, is_queued_work: false };
        let (run, _) = round.enter(place, invocation.deadline).await?;
        let (section, context, mut target) = (loaded.table.covering(kind)?, run.context(), target.clone());
        if kind.spec().single.is_none() {
            let mut listed = section.list(&context, &*run.site.account, None, None).await?.items.into_iter();
            let unknown = || Note::Missing("neither the table nor the account has that name".into());
            target = listed.find(|each| each.id == target.id).ok_or_else(unknown)?;
        }
        section.explain(&context, &*run.site.account, Task::new(&target, Stage::Established, true, None)).await
    }

    pub async fn load(&self, freshness: Freshness, deadline: Deadline) -> Result<Loaded, TableError> {
        match &self.table {
            Some(loaded) => Ok(loaded.clone()),
            None => self.load_stored(freshness, deadline).await,
        }
    }

    async fn load_stored(&self, freshness: Freshness, deadline: Deadline) -> Result<Loaded, TableError> {
        let Settings { rules_parameter, owner, .. } = &self.settings;
        self.cache.load(&*self.account, (rules_parameter, owner), freshness, deadline).await
    }
}
