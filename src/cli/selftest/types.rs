//! `selftest --types`: tries each of the table's types against a real account. It only reads.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::cli::args::Selftest;
use crate::cli::session::Options;
use crate::cli::terminal::{Failure, RED, counted, paint, print_json, progress_bar, show};
use crate::document::printable;
use crate::kinds::resources::{Type, Unmanageable};
use crate::table::{Account, KindId};

const TYPES_AT_ONCE: usize = 30;
/// The search for a resource to read stops after this many pages. A listing can have many pages that hold only
/// resources that tagwright skips.
const MOST_PAGES: usize = 20;

#[derive(Serialize)]
#[serde(tag = "result", content = "reason", rename_all = "snake_case")]
enum Finding {
    /// The type was listed, and one resource's tags were read.
    Read,
    /// The type was listed, but the account has no resource whose tags could be read.
    Empty,
    Unavailable(String),
    Failed(String),
}

pub async fn run(options: &Options, args: &Selftest) -> Result<(), Failure> {
    if options.is_offline() {
        return Err(Failure::Usage("`selftest` needs a live account; leave out --demo and --offline".into()));
    }
    let mut session = options.session().await?;
    super::check_account(session.engine.account.place(), args)?;
    let table = session.pin_table().await?.table;
    let account = &*session.engine.account;
    let types: Vec<_> = table.sections.keys().filter_map(|id| Some((*id, Type::named(id.type_name()?)?))).collect();
    if types.is_empty() {
        return Err(Failure::message(
            "the table has no types besides buckets and nodes; leave out --types to test those",
        ));
    }
    let bar = progress_bar("Testing types");
    bar.inc_length(types.len() as u64);
    let try_one = async |(id, kind): (KindId, &'static Type)| {
        let finding = match try_type(account, kind).await {
            Ok(finding) => finding,
            Err(error) if error.service_is_missing && table.selects_only_by_glob(id) => {
                Finding::Unavailable(error.to_string())
            }
            Err(error) => Finding::Failed(error.to_string()),
        };
        bar.inc(1);
        (kind.taggable.name, finding)
    };
    let findings: BTreeMap<_, _> = stream::iter(types).map(try_one).buffer_unordered(TYPES_AT_ONCE).collect().await;
    bar.finish_and_clear();

    let region = &account.place().region;
    let version = env!("CARGO_PKG_VERSION");
    let leave_out = entries_to_leave_out(&findings);
    if options.flags.json {
        print_json(&json!({"version": version, "region": region, "types": findings, "leave_out": leave_out}))?;
    } else {
        show(&format!("tagwright {version} selftest of types, {region}\n{}", text(&findings, &leave_out)))?;
    }
    match findings.values().filter(|finding| matches!(finding, Finding::Failed(_))).count() {
        0 => Ok(()),
        failed => Err(Failure::message(format!("{} failed", counted(failed, "type")))),
    }
}

async fn try_type(account: &dyn Account, kind: &'static Type) -> CallResult<Finding> {
    let deadline = Deadline::distant();
    let mut cursor = None;
    for _ in 0..MOST_PAGES {
        let page = deadline.retry(|| account.list_resources(kind, None, cursor.clone())).await?;
        let with_states = page.items.iter().map(|(id, found)| (id, found.as_ref().and_then(|found| found.state)));
        if let Some((id, _)) = with_states.clone().find(|(_, state)| *state == Some(Unmanageable::UnknownArn)) {
            return Ok(Finding::Failed(format!("{id} is skipped, because {}", Unmanageable::UnknownArn.reason())));
        }
        if let Some((id, _)) = with_states.clone().find(|(_, state)| state.is_none()) {
            if deadline.retry(|| async { account.describe_resources(kind, &[id]).await }).await?.is_empty() {
                return Err(CallError::new(
                    "reading tags",
                    Fault::Gone,
                    format!("{id} was listed, but then not found"),
                ));
            }
            return Ok(Finding::Read);
        }
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    Ok(Finding::Empty)
}

/// Returns the entries for a rule's `types` that take out the failed types. If all of a service's types failed, they
/// share one glob, such as `!glue:*`.
fn entries_to_leave_out(findings: &BTreeMap<&str, Finding>) -> Vec<String> {
    let mut by_service = BTreeMap::<_, Vec<_>>::new();
    for (name, finding) in findings {
        let service = name.split(':').next().unwrap_or(name);
        by_service.entry(service).or_default().push((*name, matches!(finding, Finding::Failed(_))));
    }
    let mut entries = Vec::new();
    for (service, types) in by_service {
        if types.len() > 1 && types.iter().all(|(name, failed)| *failed && name.contains(':')) {
            entries.push(format!("!{service}:*"));
        } else {
            entries.extend(types.iter().filter(|(_, failed)| *failed).map(|(name, _)| format!("!{name}")));
        }
    }
    entries
}

fn text(findings: &BTreeMap<&str, Finding>, leave_out: &[String]) -> String {
    let mut text = String::new();
    let [mut read, mut empty, mut unavailable, mut failed] = [0; 4];
    for (name, finding) in findings {
        match finding {
            Finding::Read => read += 1,
            Finding::Empty => empty += 1,
            Finding::Unavailable(_) => unavailable += 1,
            Finding::Failed(why) => {
                failed += 1;
                text += &format!("{} {name}: {}\n", paint(RED.bold(), "FAIL"), printable(why));
            }
        }
    }
    text +=
        &format!("\n{read} listed and read, {empty} with no resources, {unavailable} unavailable, {failed} failed.\n");
    if !leave_out.is_empty() {
        text += "To leave out the types that failed, add these to `types` in each rule that selects them:\n";
        text += &format!("  {}\n", leave_out.iter().map(|entry| format!("{entry:?}")).collect::<Vec<_>>().join(", "));
    }
    text
}
