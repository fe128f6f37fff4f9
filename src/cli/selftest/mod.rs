//! `selftest`: checks tagwright's assumptions about AWS in a real account, on a throwaway bucket and snapshot policy.

mod bucket;
mod policy;
mod trial;
mod types;

use std::time::Duration;

use futures_util::future::join;
use serde_json::json;
use trial::{CheckRecord, Trial};

use super::args::Selftest;
use super::session::Options;
use super::terminal::{Failure, GREEN, RED, confirm, counted, paint, print_json, say, show, stop_on_interrupt};
use crate::document::printable;
use crate::engine::Settings;
use crate::kinds::policies::Reads;
use crate::model::Place;
use crate::table::Account;

pub async fn run(options: &Options, args: &Selftest) -> Result<(), Failure> {
    if args.types {
        return types::run(options, args).await;
    }
    if options.flags.rules.is_some() || options.settings.dry_run {
        let why = "`selftest` uses its own tables and must write; leave out --rules and TAGWRIGHT_DRY_RUN";
        return Err(Failure::Usage(why.into()));
    }
    let (_, aws) = options.live("selftest").await?;
    check_account(aws.place(), args)?;
    let account = &aws.place().account_id;
    let region = &aws.place().region;
    let role = match &args.dlm_role {
        Some(role) => role.clone(),
        None => aws.default_role().await?.ok_or(Failure::message(
            "the test's snapshot policy needs a role, and no stack provides one; pass --dlm-role ARN \
             (`aws dlm create-default-role` creates such a role)",
        ))?,
    };
    let name = format!("tagwright-selftest-{:016x}", fastrand::u64(..));
    say(&format!(
        "In account {account}, {region}, this creates an empty bucket and a disabled snapshot policy, both named \
         {name}, and then deletes them. It changes nothing else."
    ));
    confirm("Run the selftest?", args.yes)?;

    let settings = Settings { owner: name.parse().map_err(Failure::message)?, ..Settings::default() };
    let patience = Duration::from_secs(args.patience);
    let stop = stop_on_interrupt()?;
    let bucket_trial = Trial::new(&aws, &name, &settings, patience, &stop);
    let policy_trial = Trial::new(&aws, &name, &settings, patience, &stop);
    join(bucket::try_out(&bucket_trial, &options.settings.owner), policy::try_out(&policy_trial, &role)).await;
    let parts = [("bucket", bucket_trial.checks()), ("snapshot_policy", policy_trial.checks())];

    let version = env!("CARGO_PKG_VERSION");
    if options.flags.json {
        let mut report = json!({"version": version, "region": region});
        for (part, checks) in &parts {
            report[part] = json!(checks);
        }
        print_json(&report)?;
    } else {
        show(&format!("tagwright {version} selftest, {region}\n"))?;
        for (part, checks) in &parts {
            show(&format!("\nThe {}\n{}", part.replace('_', " "), checks.iter().map(line).collect::<String>()))?;
        }
    }
    if stop.load(std::sync::atomic::Ordering::Relaxed) {
        return Err(Failure::Interrupted);
    }
    match parts.iter().flat_map(|(_, checks)| checks).filter(|check| check.failure.is_some()).count() {
        0 => Ok(()),
        failed => Err(Failure::message(format!("{} failed", counted(failed, "check")))),
    }
}

fn check_account(place: &Place, args: &Selftest) -> Result<(), Failure> {
    if place.account_id == args.account_id {
        return Ok(());
    }
    let cause = format!("these credentials are for account {}, not {}", place.account_id, args.account_id);
    Err(Failure::message(cause + "; choose others with --profile"))
}

fn line(CheckRecord { check, failure }: &CheckRecord) -> String {
    match failure {
        None => format!("{} {check}\n", paint(GREEN, "ok  ")),
        Some(why) => format!("{} {check}: {}\n", paint(RED.bold(), "FAIL"), printable(why)),
    }
}
