//! Checks the stack's parameters, permissions, EventBridge rules, event source mappings and dead-letter queues.

use futures_util::future::OptionFuture;

use super::{Diagnosis, checked, or_ok};
use crate::aws::Aws;
use crate::aws::operator::letters::DeadLetters;
use crate::aws::operator::stack::{BusRule, Mapping, Stack};
use crate::calls::{CallResult, Fault};
use crate::cli::operating::coverage;
use crate::cli::operating::hops::HOPS;
use crate::cli::session::Options;
use crate::cli::terminal::counted;
use crate::table::Table;

pub(super) async fn check(aws: &Aws, options: &Options, table: Option<&Table>) -> Vec<Diagnosis> {
    let stack = match aws.stack(&options.flags.stack).await {
        Ok(stack) => stack,
        Err(error) if error.fault == Fault::Gone => {
            return vec![Diagnosis::failed(error.cause, "run `sam build`, then `sam deploy --guided`")];
        }
        Err(error) => return checked("the stack", Err(error)),
    };
    let rules = checked("the EventBridge rules", rules(aws, &stack).await);
    let mappings = checked("the event source mappings", mappings(aws, &stack).await);
    let dead_letters = checked("the dead-letter queues", dead_letters(aws, &stack).await);
    let permissions = OptionFuture::from(table.map(|table| permissions(aws, &stack, table))).await.unwrap_or_default();
    [settings(&stack, options), permissions, rules, mappings, dead_letters].into_iter().flatten().collect()
}

async fn permissions(aws: &Aws, stack: &Stack, table: &Table) -> Vec<Diagnosis> {
    let findings = coverage::gaps_of_the_hub(table, stack, aws)
        .await
        .into_iter()
        .map(|gap| Diagnosis::failed(gap.finding, gap.fix));
    or_ok(findings.collect(), "the stack's Reach and DeniedTagKeys allow the table's tag rules")
}

fn settings(stack: &Stack, options: &Options) -> Vec<Diagnosis> {
    let owner = options.settings.owner.to_string();
    let mut findings = Vec::new();
    for (parameter, here, flag) in
        [("RulesParameter", options.settings.rules_name(), "--parameter"), ("Owner", &owner, "--owner")]
    {
        if let Some(there) = stack.parameters.get(parameter).filter(|there| *there != here) {
            findings.push(Diagnosis::failed(
                format!("the stack's {parameter} is {there}, not {here}"),
                format!("pass {flag} {there} to every command"),
            ));
        }
    }
    if stack.parameters.get("DryRun").is_some_and(|value| value == "true") {
        findings.push(Diagnosis::warning("DryRun is true, so the stack changes nothing", "deploy with DryRun=false"));
    }
    or_ok(findings, format!("the stack {} uses this table", stack.name))
}

async fn rules(aws: &Aws, stack: &Stack) -> CallResult<Vec<Diagnosis>> {
    let drift_is_off = stack.parameters.get("DriftRepair").is_some_and(|value| value == "false");
    let mut findings = Vec::new();
    let mut count = 0;
    for BusRule { logical_id, name, enabled } in aws.bus_rules(stack).await? {
        match enabled {
            Some(true) => count += 1,
            Some(false) if drift_is_off && logical_id.ends_with("Drifted") => {}
            Some(false) => {
                let fix = format!("run `aws events enable-rule --name {name}`");
                findings.push(Diagnosis::failed(format!("the rule {logical_id} is disabled"), fix));
            }
            None => findings.push(Diagnosis::failed(format!("the rule {logical_id} was deleted"), REDEPLOY)),
        }
    }
    Ok(or_ok(findings, format!("{count} EventBridge rules are enabled")))
}

const REDEPLOY: &str = "delete the stack and deploy it again; this keeps the rules table and the snapshot policies";

async fn mappings(aws: &Aws, stack: &Stack) -> CallResult<Vec<Diagnosis>> {
    let mappings = aws.mappings(stack.output("FunctionName")?).await?;
    let mut findings = Vec::new();
    for (hop, output) in HOPS.into_iter().filter_map(|(hop, _, source)| Some((hop, source?))) {
        let queue = stack.output(output)?.rsplit('/').next();
        match mappings.iter().find(|mapping| Some(&*mapping.queue) == queue) {
            Some(mapping) if mapping.state == "Enabled" => {}
            Some(Mapping { state, uuid, .. }) => findings.push(Diagnosis::failed(
                format!("the {hop}'s event source mapping is {}", state.to_lowercase()),
                format!("run `aws lambda update-event-source-mapping --enabled --uuid {uuid}`"),
            )),
            None => findings.push(Diagnosis::failed(format!("nothing reads the {hop}"), REDEPLOY)),
        }
    }
    Ok(or_ok(findings, "both queues are being read"))
}

async fn dead_letters(aws: &Aws, stack: &Stack) -> CallResult<Vec<Diagnosis>> {
    let mut findings = Vec::new();
    for (hop, output, _) in HOPS {
        let count = DeadLetters::new(aws, stack.output(output)?).count().await?;
        if count > 0 {
            let fix =
                format!("find the cause in the log group {}, then run `tagwright redrive`", stack.output("LogGroup")?);
            findings.push(Diagnosis::failed(format!("{hop}: {}", counted(count, "dead letter")), fix));
        }
    }
    Ok(or_ok(findings, "there are no dead letters"))
}

/// Checks that a CloudTrail trail logs management write events. If no trail does, the suggested fix ends with
/// `other_fix`, such as "create an organization trail".
pub(super) async fn trail(aws: &Aws, other_fix: &str) -> CallResult<Vec<Diagnosis>> {
    let mut finding = Diagnosis::failed(
        "no trail is logging management writes here, so new resources are not tagged until the next sweep, \
         and tagwright does not learn who created them",
        format!("start one with `aws cloudtrail start-logging`, or {other_fix}"),
    );
    for (name, logs_writes) in aws.trails().await? {
        match logs_writes {
            Ok(true) => return Ok(vec![Diagnosis::ok(format!("the trail {name} is logging management writes"))]),
            Ok(false) => {}
            Err(error) => {
                let doubt = format!("the trail {name} cannot be inspected from here ({error})");
                finding = Diagnosis::warning(doubt, "ask its owner whether it logs management write events");
            }
        }
    }
    Ok(vec![finding])
}
