//! Seeded random tests that run the whole engine against the offline account, with and without injected faults.

mod bucket_backups;
mod deployment;
mod estates;
mod faults;
mod generate;
mod importing;
#[cfg(feature = "bench")]
#[path = "../../bench/sweep.rs"]
mod large_sweep;
mod organization;
pub mod planning;
mod promises;
mod pushing;
mod rates;
mod renaming;
mod scale;
mod screening;
mod undoing;
mod undoing_live;
mod unreliable;

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use self::deployment::TABLE;
use self::unreliable::Unreliable;
use crate::calls::Deadline;
use crate::engine::{Engine, Invocation, Settings};
use crate::model::{Owner, Report};
use crate::offline::{AccountFile, Offline};
use crate::operations::push::Push;
use crate::table::Table;
use crate::table::kinds::Account;
use crate::table::store::versions::Versions;

const ROLE: &str = "arn:aws:iam::111122223333:role/dlm";

fn empty_account() -> AccountFile {
    AccountFile { account_id: "111122223333".into(), region: "eu-north-1".into(), ..AccountFile::default() }
}

fn table(source: &Value) -> Option<Rc<Table>> {
    Table::parse(&source.to_string(), &Owner::default()).ok().map(Rc::new)
}

async fn sweep(account: Rc<dyn Account>, source: &Value, dry_run: bool) -> Report {
    let engine = Engine::new(account, Settings::default(), table(source));
    engine
        .handle(
            &json!({"sweep": true, "dry_run": dry_run}),
            &Invocation::until(Deadline::after(Duration::from_secs(120))),
        )
        .await
        .unwrap()
}

/// Sweeps a copy of `before` with no injected faults. Returns the resulting account and the report.
async fn swept(before: &AccountFile, source: &Value) -> (AccountFile, Report) {
    let account = Offline::new(AccountFile { dlm_role_arn: Some(ROLE.into()), ..before.clone() });
    let report = sweep(account.clone(), source, false).await;
    (account.state.take(), report)
}

/// Stores a rules table in the same way as `tagwright push --yes --no-plan --leave-running`.
async fn push(operator: &Rc<Unreliable>, text: &str) -> Result<(), Box<dyn std::error::Error>> {
    let account = operator.account();
    let engine = Engine::new(account.clone(), Settings::default(), None);
    let versions = Versions::new(&*account, TABLE);
    let table = Table::parse(text, &Owner::default()).ok().ok_or("the table is invalid").unwrap();
    let push = Push::prepare(&engine, &versions, text, table.into(), false).await?;
    if !push.has_nothing_to_do().await? {
        push.check(&engine, true, |_| {}).await?;
        push.store().await?;
    }
    Ok(())
}
