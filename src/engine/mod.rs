//! payload -> targets -> observe -> plan -> apply -> report, against any account.

pub mod batch;
pub mod dispatch;
pub mod inline;
pub mod payloads;
pub mod queue;
pub mod run;
pub mod settings;
pub mod work;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use batch::{Body, Item};
use futures_util::FutureExt;
use payloads::{Cause, PayloadError, Request};
use queue::Queue;
pub use run::{Progress, Run, Stage};
use serde_json::Value;
pub use settings::{Place, Settings, variable};

use crate::calls::{Deadline, Pace};
use crate::kinds::buckets::Buckets;
use crate::kinds::nodes::ManagedInstances;
use crate::kinds::nodes::observe::ActivationCache;
use crate::kinds::policies::SnapshotPolicies;
use crate::model::report::{Report, Signals};
use crate::table::store::{Freshness, Loaded, Parameters, TableError};
use crate::table::{Table, store};

/// AWS, or the offline account.
pub trait Account: Buckets + ManagedInstances + SnapshotPolicies + Parameters {
    fn place(&self) -> &Place;
}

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
    pub account: Rc<dyn Account>,
    pub settings: Settings,
    /// A table that stands in for the stored one.
    pub table: Option<Loaded>,
    /// Without one, all work is done inline.
    pub queue: Option<Rc<dyn Queue>>,
    pub progress: Box<dyn Fn(Progress)>,
    /// Once set, no further resource is begun.
    pub stop: Arc<AtomicBool>,
    cache: store::Cache,
    ssm_pace: Pace,
    activations: ActivationCache,
}

impl Engine {
    pub fn new(account: Rc<dyn Account>, settings: Settings, table: Option<Rc<Table>>) -> Self {
        let table = table.map(|table| Loaded { table, version: None });
        let (stop, cache, ssm_pace, activations) = Default::default();
        Self { account, settings, table, queue: None, progress: Box::new(|_| ()), stop, cache, ssm_pace, activations }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub async fn handle(&self, payload: &Value, deadline: Deadline) -> Result<Report, Refusal> {
        match payloads::sqs::items(payload) {
            Some(items) => Ok(self.handle_batch(&items?, deadline).await),
            None => self.handle_one(payload, deadline).await,
        }
    }

    async fn handle_one(&self, payload: &Value, deadline: Deadline) -> Result<Report, Refusal> {
        let request = Request::parse(payload, self.account.place(), &self.settings)?;
        Ok(self.serve(request, deadline).await?)
    }

    pub async fn serve(&self, mut request: Request, deadline: Deadline) -> Result<Report, TableError> {
        request.dry_run |= self.settings.dry_run;
        if request.names_nothing() {
            return Ok(Report { dry_run: request.dry_run, resources: request.skipped, ..Report::default() });
        }
        let freshness = if request.cause == Cause::TableChange { Freshness::Now } else { Freshness::AtLeast(None) };
        let loaded = self.load(freshness, deadline).await?;
        let run = self.run(&loaded, request.dry_run, deadline);
        let stage = if request.cause == Cause::Creation { Stage::Announced } else { Stage::Established };
        let outcomes = match &self.queue {
            Some(queue) => dispatch::serve(&run, &**queue, &request).boxed_local().await,
            None => inline::serve(&run, &request, stage).boxed_local().await,
        };
        let registrations_without_id = usize::from(request.cause == Cause::Creation && request.sweep_nodes);
        let mut signals = Signals { registrations_without_id, ..Signals::default() };
        signals.count_repairs(request.cause.finds_drift() && !run.dry_run, &outcomes);
        let resources = request.skipped.into_iter().chain(outcomes).collect();
        Ok(Report { dry_run: run.dry_run, rules_version: loaded.version, resources, signals, failed_items: None })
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

    pub fn run<'a>(&'a self, loaded: &'a Loaded, dry_run: bool, deadline: Deadline) -> Run<'a> {
        Run {
            account: &*self.account,
            place: self.account.place(),
            table: &loaded.table,
            rules_version: loaded.version,
            dlm_role: self.settings.dlm_role.as_deref(),
            dry_run: dry_run || self.settings.dry_run || loaded.table.dry_run,
            deadline,
            ssm_pace: &self.ssm_pace,
            activations: &self.activations,
            progress: &*self.progress,
            engine: self,
        }
    }
}
