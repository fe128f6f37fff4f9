//! The deployed stack, its rules and its queues' mappings, as AWS describes them.

use std::collections::HashMap;

use aws_sdk_eventbridge::types::RuleState;

use super::patiently;
use crate::aws::errors::Called;
use crate::aws::{Aws, non_empty};
use crate::calls::{CallError, CallResult, Deadline, Fault, Page};
use crate::model::Arn;

const CALL: &str = "cloudformation:DescribeStacks";

pub struct Stack {
    pub name: String,
    pub parameters: HashMap<String, String>,
    outputs: HashMap<String, String>,
}

impl Stack {
    pub fn output(&self, key: &str) -> CallResult<&str> {
        let lacking = format!("the stack {} has no output {key}; name tagwright's with --stack", self.name);
        self.outputs.get(key).map(String::as_str).ok_or_else(|| CallError::new(CALL, Fault::Invalid, lacking))
    }
}

pub struct BusRule {
    pub logical_id: String,
    pub name: String,
    /// None if it has been deleted.
    pub enabled: Option<bool>,
}

pub struct Mapping {
    pub queue: String,
    pub state: String,
    pub uuid: String,
}

impl Aws {
    pub async fn stack(&self, name: &str) -> CallResult<Stack> {
        let call = aws_sdk_cloudformation::Client::new(&self.config).describe_stacks().stack_name(name);
        let stack = match patiently(CALL, || call.clone().send()).await {
            // That is CloudFormation's only word for a stack that does not exist.
            Err(error) if error.code.as_deref() != Some("ValidationError") => return Err(error),
            reply => reply.ok().and_then(|reply| reply.stacks?.pop()),
        };
        let absent = format!("this region has no stack {name}; deploy it, or name yours with --stack");
        let stack = stack.ok_or_else(|| CallError::new(CALL, Fault::Gone, absent))?;
        let parameters =
            stack.parameters.into_iter().flatten().filter_map(|each| each.parameter_key.zip(each.parameter_value));
        let outputs = stack.outputs.into_iter().flatten().filter_map(|each| each.output_key.zip(each.output_value));
        Ok(Stack { name: name.into(), parameters: parameters.collect(), outputs: outputs.collect() })
    }

    pub async fn bus_rules(&self, stack: &Stack) -> CallResult<Vec<BusRule>> {
        let call = aws_sdk_cloudformation::Client::new(&self.config).list_stack_resources().stack_name(&stack.name);
        let resources = Deadline::distant().all_pages(|cursor| async {
            let reply = call.clone().set_next_token(cursor).send().await.called("cloudformation:ListStackResources")?;
            Ok(Page { items: reply.stack_resource_summaries.unwrap_or_default(), next: non_empty(reply.next_token) })
        });
        let (bus, mut rules) = (aws_sdk_eventbridge::Client::new(&self.config), Vec::new());
        for rule in resources.await?.into_iter().filter(|each| each.resource_type() == Some("AWS::Events::Rule")) {
            let name = rule.physical_resource_id.unwrap_or_default();
            let enabled = match patiently("events:DescribeRule", || bus.describe_rule().name(&name).send()).await {
                Err(error) if error.fault == Fault::Gone => None,
                found => Some(found?.state != Some(RuleState::Disabled)),
            };
            rules.push(BusRule { logical_id: rule.logical_resource_id.unwrap_or_default(), name, enabled });
        }
        Ok(rules)
    }

    pub async fn mappings(&self, function: &str) -> CallResult<Vec<Mapping>> {
        let call = aws_sdk_lambda::Client::new(&self.config).list_event_source_mappings().function_name(function);
        let reply = patiently("lambda:ListEventSourceMappings", || call.clone().send()).await?;
        let mappings = reply.event_source_mappings.into_iter().flatten().filter_map(|each| {
            let queue = Arn::parse(each.event_source_arn()?)?.resource.into();
            Some(Mapping { queue, state: each.state.unwrap_or_default(), uuid: each.uuid.unwrap_or_default() })
        });
        Ok(mappings.collect())
    }
}
