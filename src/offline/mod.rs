//! An account in memory, described by a file. The demo, `test` and the simulations all run on it.

mod file;
mod ports;
pub mod refusals;

use std::cell::RefCell;
use std::rc::Rc;

pub use file::{AccountFile, BucketState, NodeState};
use serde_json::Value;

use crate::calls::Deadline;
use crate::document::Diagnostics;
use crate::engine::payloads::{Cause, Request};
use crate::engine::{Account, Engine, Place, Settings};
use crate::kinds::buckets::Contents;
use crate::kinds::nodes::NodeInfo;
use crate::table::Table;

pub const DEMO_ACCOUNT: &str = include_str!("../../examples/account.yaml");
pub const DEMO_TABLE: &str = include_str!("../../examples/rules.yaml");

pub struct Offline {
    place: Place,
    pub state: RefCell<AccountFile>,
}

impl Offline {
    pub fn new(file: AccountFile) -> Rc<Self> {
        let place = Place { account_id: file.account_id.clone(), region: file.region.clone() };
        Rc::new(Self { place, state: RefCell::new(file) })
    }

    pub fn parse(text: &str) -> Result<Rc<Self>, Diagnostics> {
        AccountFile::parse(text).map(Self::new)
    }

    pub fn engine(self: &Rc<Self>, settings: Settings, table: Option<Rc<Table>>) -> Engine {
        let state = self.state.borrow();
        // With policies in the file and no role named, each keeps its own rather than gain a made-up one.
        let made_up =
            state.snapshot_policies.is_empty().then(|| format!("arn:aws:iam::{}:role/tagwright-dlm", state.account_id));
        let dlm_role = settings.dlm_role.clone().or(state.dlm_role_arn.clone()).or(made_up);
        Engine::new(self.clone(), Settings { dlm_role, ..settings }, table)
    }

    /// Makes an event true of this account: it happened here, and what it creates exists.
    pub fn stage(&self, payload: &mut Value, settings: &Settings) {
        for record in payload.get_mut("Records").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(mut body) = record["body"].as_str().and_then(|body| serde_json::from_str::<Value>(body).ok()) {
                self.stage(&mut body, settings);
                record["body"] = body.to_string().into();
            }
        }
        if let Some(event) = payload.as_object_mut().filter(|keys| keys.contains_key("detail-type")) {
            event.remove("account");
            event.remove("region");
        }
        let request = Request::parse(payload, &self.place, settings).unwrap_or_default();
        if request.cause != Cause::Creation {
            return;
        }
        let mut state = self.state.borrow_mut();
        for bucket in request.buckets {
            let new = BucketState { region: bucket.region, contents: Contents::Fresh, ..BucketState::default() };
            state.buckets.entry(bucket.name).or_insert(new);
        }
        let paths = ["/detail/activation-id", "/detail/requestParameters/activationId"];
        let activation_id = paths.into_iter().find_map(|path| payload.pointer(path)?.as_str()).map(String::from);
        for node in request.nodes {
            let facts = NodeInfo { activation_id: activation_id.clone(), ..NodeInfo::default() };
            state.managed_instances.entry(node).or_insert(NodeState { facts, ..NodeState::default() });
        }
    }
}

impl Account for Offline {
    fn place(&self) -> &Place {
        &self.place
    }
}

/// The report of a dry sweep of an offline account, as `tagwright plan --offline --rules --json` gives it.
/// Both arguments are the files' text. Must be awaited on a Tokio runtime that has timers.
pub async fn plan(table: &str, account: &str) -> Result<Value, String> {
    let settings = Settings::default();
    let table = Table::parse(table, &settings.owner).map_err(|mistakes| mistakes.summary("table"))?;
    let engine =
        Offline::parse(account).map_err(|mistakes| mistakes.summary("account"))?.engine(settings, Some(table.into()));
    let request = Request { dry_run: true, ..Request::default().sweep() };
    engine.serve(request, Deadline::distant()).await.map(|report| report.to_json()).map_err(|error| error.to_string())
}
