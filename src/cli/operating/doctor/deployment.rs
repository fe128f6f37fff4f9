//! Checks the stack: its settings, its rules, its queues' mappings and its dead letters.

use aws_config::SdkConfig;
use aws_sdk_eventbridge::types::RuleState;

use super::{Finding, checked, or_ok};
use crate::aws::errors::Called;
use crate::aws::non_empty;
use crate::calls::{CallResult, Deadline, Fault, Page};
use crate::cli::session::Options;
use crate::cli::stack::{self, HOPS, Stack};
use crate::cli::terminal::output::counted;

pub(super) async fn check(config: &SdkConfig, options: &Options) -> Vec<Finding> {
    let stack = match Stack::read(config, &options.flags.stack).await {
        Ok(stack) => stack,
        Err(error) if error.fault == Fault::Gone => {
            return vec![Finding::failed(error.cause, "run `sam build`, then `sam deploy --guided`")];
        }
        Err(error) => return checked("the stack", Err(error)),
    };
    let rules = checked("the rules", rules(config, &stack).await);
    let mappings = checked("the mappings", mappings(config, &stack).await);
    let dead_letters = checked("the dead letters", dead_letters(config, &stack).await);
    [settings(&stack, options), rules, mappings, dead_letters].into_iter().flatten().collect()
}

fn settings(stack: &Stack, options: &Options) -> Vec<Finding> {
    let owner = options.settings.owner.to_string();
    let mut findings = Vec::new();
    for (parameter, here, flag) in
        [("RulesParameter", options.settings.rules_name(), "--parameter"), ("Owner", &owner, "--owner")]
    {
        if let Some(there) = stack.parameters.get(parameter).filter(|there| *there != here) {
            findings.push(Finding::failed(
                format!("the stack's {parameter} is {there}, not {here}"),
                format!("pass {flag} {there} to every command"),
            ));
        }
    }
    if stack.parameters.get("DryRun").is_some_and(|value| value == "true") {
        findings.push(Finding::warning("the stack is a dry run, so nothing is changed", "deploy with DryRun=false"));
    }
    or_ok(findings, format!("the stack {} uses this table", stack.name))
}

async fn rules(config: &SdkConfig, stack: &Stack) -> CallResult<Vec<Finding>> {
    let (cloudformation, bus) = (aws_sdk_cloudformation::Client::new(config), aws_sdk_eventbridge::Client::new(config));
    let resources = Deadline::distant().all_pages(|cursor| async {
        let call = cloudformation.list_stack_resources().stack_name(&stack.name).set_next_token(cursor);
        let reply = call.send().await.called("cloudformation:ListStackResources")?;
        Ok(Page { items: reply.stack_resource_summaries.unwrap_or_default(), next: non_empty(reply.next_token) })
    });
    let drift_is_off = stack.parameters.get("DriftRepair").is_some_and(|value| value == "false");
    let (mut findings, mut enabled) = (Vec::new(), 0);
    for rule in resources.await?.iter().filter(|resource| resource.resource_type() == Some("AWS::Events::Rule")) {
        let (logical, name) =
            (rule.logical_resource_id().unwrap_or_default(), rule.physical_resource_id().unwrap_or_default());
        let call = || async { bus.describe_rule().name(name).send().await.called("events:DescribeRule") };
        match Deadline::distant().retry(call).await {
            Ok(found) if found.state != Some(RuleState::Disabled) => enabled += 1,
            Ok(_) if drift_is_off && logical.ends_with("Drifted") => {}
            Ok(_) => findings.push(Finding::failed(
                format!("the rule {logical} is disabled"),
                format!("run `aws events enable-rule --name {name}`"),
            )),
            Err(error) if error.fault == Fault::Gone => {
                findings.push(Finding::failed(format!("the rule {logical} was deleted"), REDEPLOY))
            }
            Err(error) => return Err(error),
        }
    }
    Ok(or_ok(findings, format!("{enabled} EventBridge rules are enabled")))
}

const REDEPLOY: &str = "delete the stack and deploy it again; the table and the policies are not part of it";

async fn mappings(config: &SdkConfig, stack: &Stack) -> CallResult<Vec<Finding>> {
    let call =
        aws_sdk_lambda::Client::new(config).list_event_source_mappings().function_name(stack.output("FunctionName")?);
    let reply = Deadline::distant()
        .retry(|| async { call.clone().send().await.called("lambda:ListEventSourceMappings") })
        .await?;
    let mut findings = Vec::new();
    for (hop, output) in HOPS.into_iter().filter_map(|(hop, _, source)| Some((hop, source?))) {
        let queue = stack.output(output)?.rsplit('/').next();
        match reply
            .event_source_mappings()
            .iter()
            .find(|mapping| mapping.event_source_arn().and_then(|arn| arn.rsplit(':').next()) == queue)
        {
            Some(mapping) if mapping.state() == Some("Enabled") => {}
            Some(mapping) => findings.push(Finding::failed(
                format!("the {hop}'s mapping is {}", mapping.state().unwrap_or_default().to_lowercase()),
                format!(
                    "run `aws lambda update-event-source-mapping --enabled --uuid {}`",
                    mapping.uuid().unwrap_or_default()
                ),
            )),
            None => findings.push(Finding::failed(format!("nothing reads the {hop}"), REDEPLOY)),
        }
    }
    Ok(or_ok(findings, "both queues are being read"))
}

async fn dead_letters(config: &SdkConfig, stack: &Stack) -> CallResult<Vec<Finding>> {
    let (sqs, mut findings) = (aws_sdk_sqs::Client::new(config), Vec::new());
    for (hop, output, _) in HOPS {
        let count = stack::depth(&sqs, stack.output(output)?).await?;
        if count > 0 {
            let mend =
                format!("find the cause in the log group {}, then run `tagwright redrive`", stack.output("LogGroup")?);
            findings.push(Finding::failed(format!("{hop}: {}", counted(count, "dead letter")), mend));
        }
    }
    Ok(or_ok(findings, "there are no dead letters"))
}
