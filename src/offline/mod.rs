//! A simulated AWS account, held in memory and described by a file. `--demo`, `--offline`, `tagwright test` and the
//! simulation tests all run against it.

pub mod buckets;
pub mod calls;
pub mod file;
#[cfg(feature = "cli")]
mod inspection;
pub mod journal;
mod lookups;
pub mod nodes;
pub mod organization;
mod parameters;
mod policies;
pub mod refusals;
mod resources;

pub use buckets::BucketState;
pub use calls::{CallEffect, Network, Refused};
pub use file::{AccountFile, Additions};
pub use nodes::NodeState;
pub use organization::{Members, PlaceName};
pub use resources::Resources;

pub use resources::CapturedType;

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::engine::payloads::record;
use crate::engine::{Cause, Engine, Invocation, Request, Settings, Work};
use crate::model::{Place, Target};
use crate::reconcile::Spec;
use crate::table::{Account, MemberRole, Table};

pub const DEMO_ACCOUNT: &str = include_str!("../../examples/account.yaml");
pub const DEMO_TABLE: &str = include_str!("../../examples/rules.yaml");

pub struct Offline {
    place: Rc<Place>,
    pub state: Rc<RefCell<AccountFile>>,
    network: Option<Rc<dyn Network>>,
}

impl Offline {
    pub fn new(file: AccountFile) -> Rc<Self> {
        Rc::new(Self { place: file.own_place(), state: Rc::new(file.into()), network: None })
    }

    /// Returns another handle to this account. Every call made with the new handle passes through `network`.
    #[cfg(test)]
    pub fn across(&self, network: Rc<dyn Network>) -> Rc<Self> {
        Rc::new(Self { place: self.place.clone(), state: self.state.clone(), network: Some(network) })
    }

    /// Adjusts a sample event and the offline account so that the event can be run against the account.
    ///
    /// An event from a place that the file does not describe is moved to the file's main account and region. If the
    /// event says that a resource was created, that resource is added to the offline account.
    pub fn stage(&self, payload: &mut Value, settings: &Settings) {
        for record in payload.get_mut("Records").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(mut body) = record["body"].as_str().and_then(|body| serde_json::from_str::<Value>(body).ok()) {
                self.stage(&mut body, settings);
                record["body"] = body.to_string().into();
            }
        }
        if let Some(event) = record::as_event(payload) {
            *payload = event;
        }
        let sent_from = payload["account"].as_str().zip(payload["region"].as_str());
        let is_from_other_place =
            sent_from.is_some_and(|(id, region)| self.state.borrow().describes_other_place(&Place::new(id, region)));
        if let Some(event) =
            payload.as_object_mut().filter(|keys| keys.contains_key("detail-type") && !is_from_other_place)
        {
            event.remove("account");
            event.remove("region");
        }
        let request = Request::parse(payload, &self.place, settings).unwrap_or_default();
        for (place, work) in request.named.into_iter().filter(|_| request.cause == Cause::Creation) {
            let mut whole = self.state.borrow_mut();
            let file = whole.at(&place);
            match (work.subject().0, work) {
                ("bucket", Work::Resource(_, target)) => {
                    buckets::create(file, Target { region: target.region.filter(|_| !is_from_other_place), ..target })
                }
                ("managed_instance", Work::Resource(_, target)) => nodes::create(file, target, payload),
                (type_name, Work::Resource(_, target)) => {
                    file.resources.of(type_name).entry(target.id).or_default();
                }
                _ => {}
            }
        }
    }
}

#[async_trait(?Send)]
impl Account for Offline {
    fn place(&self) -> &Rc<Place> {
        &self.place
    }

    #[cfg(feature = "cli")]
    fn inspection(&self) -> &dyn crate::table::inspection::Inspection {
        self
    }

    async fn enter(
        self: Rc<Self>,
        place: &Rc<Place>,
        _: &MemberRole<'_>,
        deadline: Deadline,
    ) -> CallResult<Rc<dyn Account>> {
        const CALL: &str = "sts:AssumeRole";
        let id = &place.account_id;
        if *id != self.place.account_id
            && !deadline.retry(|| self.call(CALL, id, |file| Ok(file.can_enter(id)))).await?
        {
            return Err(CallError::new(CALL, Fault::Denied, format!("the offline file gives {id} no role to assume")));
        }
        Ok(Rc::new(Self { place: place.clone(), state: self.state.clone(), network: self.network.clone() }))
    }
}

/// A filter that says whether `capture` should read a resource, given its kind and id.
pub type Wanted<'a> = dyn Fn(&Spec, &str) -> bool + 'a;
pub type Captured = Result<(), Box<dyn std::error::Error>>;

/// Reads a real account into `file`: its buckets, hybrid nodes, snapshot policies and resources of the given `types`. A
/// failed read stops the capture, because the file has no way to record the failure. For example, a bucket whose tags
/// could not be read would look like a bucket with no tags.
pub async fn capture(
    account: &dyn Account,
    types: &[CapturedType],
    wanted: &Wanted<'_>,
    file: &mut AccountFile,
) -> Captured {
    buckets::capture(account, wanted, file).await?;
    nodes::capture(account, wanted, file).await?;
    for kind in types {
        resources::capture(account, kind, wanted, file).await?;
    }
    policies::capture(account, file).await
}

/// Builds an engine and an offline account from the text of a rules table and of an account file.
pub fn engine(table: &str, account: &str, settings: Settings) -> Result<(Engine, Rc<Offline>), String> {
    let table = Table::parse(table, &settings.owner).map_err(|mistakes| mistakes.summary("table"))?;
    let account = Offline::new(AccountFile::parse(account).map_err(|mistakes| mistakes.summary("account"))?);
    Ok((Engine::new(account.clone(), settings, Some(table.into())), account))
}

/// Runs a dry sweep of an offline account, and returns the report that `tagwright plan --offline --rules --json`
/// prints. The arguments are the text of the rules table and of the account file. The Tokio runtime must have timers
/// enabled.
pub async fn plan(table: &str, account: &str) -> Result<Value, String> {
    let (engine, _) = engine(table, account, Settings::default())?;
    let request = Request { dry_run: true, sweep: true, ..Request::default() };
    let report = engine.handle_request(request, &Invocation::until(Deadline::distant())).await;
    report.map(|report| json!(report)).map_err(|error| error.to_string())
}
