//! Reads the deployed CloudFormation stack, its EventBridge rules and its SQS event source mappings.

use std::collections::HashMap;

use serde_json::Value;

use crate::aws::Aws;
use crate::aws::client::ApiCall;
use crate::calls::{CallError, CallResult, Deadline, Fault, Page};
use crate::kinds::resources::catalogue::paths::{all, text};
use crate::model::Arn;

const CALL: &str = "cloudformation:DescribeStacks";

pub struct Stack {
    pub name: String,
    pub parameters: HashMap<String, String>,
    pub outputs: HashMap<String, String>,
}

impl Stack {
    /// Returns a stack parameter's value. An empty value gives `None`, because the template uses it to mean "not set".
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn output(&self, key: &str) -> CallResult<&str> {
        let lacking = format!("the stack {} has no output {key}; name tagwright's stack with --stack", self.name);
        self.outputs.get(key).map(String::as_str).ok_or_else(|| CallError::new(CALL, Fault::Invalid, lacking))
    }
}

pub struct BusRule {
    pub logical_id: String,
    /// The text to put after `--name` in an `aws events` command: the rule's name, followed by `--event-bus-name BUS`
    /// unless the rule is on the default bus.
    pub name: String,
    /// Whether the rule is enabled, or `None` if the rule has been deleted.
    pub enabled: Option<bool>,
}

pub struct Mapping {
    pub queue: String,
    pub state: String,
    pub uuid: String,
}

impl Aws {
    pub async fn stack(&self, name: &str) -> CallResult<Stack> {
        let found = match Deadline::distant().retry(|| self.describe_stacks(Some(name), None)).await {
            // CloudFormation has no "not found" error. It reports a missing stack as a ValidationError.
            Err(error) if error.code.as_deref() == Some("ValidationError") => None,
            page => page?.items.pop(),
        };
        let absent = format!("this region has no stack {name}; deploy it, or name your stack with --stack");
        found.map(|stack| Stack { name: name.into(), ..stack }).ok_or_else(|| CallError::new(CALL, Fault::Gone, absent))
    }

    pub async fn stacks(&self) -> CallResult<Vec<Stack>> {
        Deadline::distant().all_pages(|cursor| self.describe_stacks(None, cursor)).await
    }

    async fn describe_stacks(&self, name: Option<&str>, cursor: Option<String>) -> CallResult<Page<Stack>> {
        let call = ApiCall::new("cloudformation", CALL).with("StackName", name).with("NextToken", cursor);
        let wanted = [
            "Stacks.member",
            "StackName|StackStatus|NextToken",
            "Parameters.member.ParameterKey|ParameterValue",
            "Outputs.member.OutputKey|OutputValue",
        ];
        let reply = self.read(call, &wanted).await?;
        let stacks = all(&reply, "Stacks.member").into_iter().filter(|stack| stack["StackStatus"] != "DELETE_COMPLETE");
        let items = stacks.map(|stack| {
            let pairs = |path, key: &str, value: &str| {
                let pair = |each: &Value| Some((each[key].as_str()?.into(), each[value].as_str()?.into()));
                all(stack, path).into_iter().filter_map(pair).collect()
            };
            let parameters = pairs("Parameters.member", "ParameterKey", "ParameterValue");
            let outputs = pairs("Outputs.member", "OutputKey", "OutputValue");
            Stack { name: member(stack, "StackName"), parameters, outputs }
        });
        Ok(Page { items: items.collect(), next: text(&reply, "NextToken").map(Into::into) })
    }

    pub async fn bus_rules(&self, stack: &Stack) -> CallResult<Vec<BusRule>> {
        const RESOURCES: &str = "StackResourceSummaries.member";
        let call = ApiCall::new("cloudformation", "cloudformation:ListStackResources").with("StackName", &*stack.name);
        let resources = Deadline::distant().all_pages(|cursor| async {
            let wanted = [RESOURCES, "ResourceType|LogicalResourceId|PhysicalResourceId", "NextToken"];
            let reply = self.read(call.clone().with("NextToken", cursor), &wanted).await?;
            let items = all(&reply, RESOURCES).into_iter().cloned().collect();
            Ok(Page { items, next: text(&reply, "NextToken").map(Into::into) })
        });
        let mut rules = Vec::new();
        for rule in resources.await?.iter().filter(|each| each["ResourceType"] == "AWS::Events::Rule") {
            // The physical id is `BUS|NAME`, or just `NAME` for a rule on the default bus.
            let id = member(rule, "PhysicalResourceId");
            let (bus, name) = id.rsplit_once('|').map_or((None, &*id), |(bus, name)| (Some(bus), name));
            let call = ApiCall::new("events", "events:DescribeRule").with("Name", name).with("EventBusName", bus);
            let name = bus.map_or(name.into(), |bus| format!("{name} --event-bus-name {bus}"));
            let enabled = match self.read_with_retries(call, &["State"]).await {
                Err(error) if error.fault == Fault::Gone => None,
                found => Some(found?["State"] != "DISABLED"),
            };
            rules.push(BusRule { logical_id: member(rule, "LogicalResourceId"), name, enabled });
        }
        Ok(rules)
    }

    pub async fn mappings(&self, function: &str) -> CallResult<Vec<Mapping>> {
        let call = ApiCall::new("lambda", "lambda:ListEventSourceMappings").at("GET /2015-03-31/event-source-mappings");
        let reply = self.read_with_retries(call.with("?FunctionName", function), &["EventSourceMappings"]).await?;
        let mappings = all(&reply, "EventSourceMappings").into_iter().filter_map(|each| {
            let queue = Arn::parse(text(each, "EventSourceArn")?)?.resource.into();
            Some(Mapping { queue, state: member(each, "State"), uuid: member(each, "UUID") })
        });
        Ok(mappings.collect())
    }
}

fn member(value: &Value, name: &str) -> String {
    text(value, name).unwrap_or_default().into()
}
