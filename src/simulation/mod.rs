//! Seeded tests of the whole engine on the offline account, with and without faults.

mod deployment;
mod faults;
mod generate;
mod importing;
mod promises;
mod scale;
mod unreliable;

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::calls::Deadline;
use crate::engine::{Account, Engine, Settings};
use crate::model::owner::Owner;
use crate::model::report::Report;
use crate::offline::{AccountFile, Offline};
use crate::table::Table;

const ROLE: &str = "arn:aws:iam::111122223333:role/dlm";

fn settings() -> Settings {
    Settings { dlm_role: Some(ROLE.into()), ..Settings::default() }
}

fn table(source: &Value) -> Option<Rc<Table>> {
    Table::parse(&source.to_string(), &Owner::default()).ok().map(Rc::new)
}

async fn sweep(account: Rc<dyn Account>, source: &Value, dry_run: bool) -> Report {
    let engine = Engine::new(account, settings(), table(source));
    engine.handle(&json!({"sweep": true, "dry_run": dry_run}), Deadline::after(Duration::from_secs(120))).await.unwrap()
}

/// The account after a sweep without faults.
async fn swept(before: &AccountFile, source: &Value) -> (AccountFile, Report) {
    let account = Offline::new(before.clone());
    let report = sweep(account.clone(), source, false).await;
    (account.state.take(), report)
}
