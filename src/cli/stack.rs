//! The deployed stack, as CloudFormation describes it.

use std::collections::HashMap;

use aws_config::SdkConfig;
use aws_sdk_sqs::types::QueueAttributeName::{ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible};

use crate::aws::errors::Called;
use crate::calls::{CallError, CallResult, Deadline, Fault};

/// Each hop's name, the output with its dead-letter queue, and the one with the queue that it came from.
pub const HOPS: [(&str, &str, Option<&str>); 4] = [
    ("bus to function", "BusDeadLettersUrl", None),
    ("function", "FunctionDeadLettersUrl", None),
    ("follow-up queue", "FollowUpDeadLettersUrl", Some("FollowUpQueueUrl")),
    ("sweep queue", "SweepDeadLettersUrl", Some("SweepQueueUrl")),
];

const CALL: &str = "cloudformation:DescribeStacks";

pub struct Stack {
    pub name: String,
    pub parameters: HashMap<String, String>,
    outputs: HashMap<String, String>,
}

impl Stack {
    pub async fn read(config: &SdkConfig, name: &str) -> CallResult<Self> {
        let client = aws_sdk_cloudformation::Client::new(config);
        let reply = Deadline::distant()
            .retry(|| async { client.describe_stacks().stack_name(name).send().await.called(CALL) })
            .await;
        let stack = match reply {
            Err(error) if !error.cause.contains("does not exist") => return Err(error),
            reply => reply.ok().and_then(|reply| reply.stacks?.pop()),
        };
        let absent = format!("this region has no stack {name}; deploy it, or name yours with --stack");
        let stack = stack.ok_or_else(|| CallError::new(CALL, Fault::Gone, absent))?;
        Ok(Self {
            name: name.into(),
            parameters: stack
                .parameters
                .into_iter()
                .flatten()
                .filter_map(|each| each.parameter_key.zip(each.parameter_value))
                .collect(),
            outputs: stack
                .outputs
                .into_iter()
                .flatten()
                .filter_map(|each| each.output_key.zip(each.output_value))
                .collect(),
        })
    }

    pub fn output(&self, key: &str) -> CallResult<&str> {
        let lacking = || {
            CallError::new(
                CALL,
                Fault::Invalid,
                format!("the stack {} has no output {key}; name tagwright's with --stack", self.name),
            )
        };
        self.outputs.get(key).map(String::as_str).ok_or_else(lacking)
    }
}

/// About how many messages a queue holds.
pub async fn depth(sqs: &aws_sdk_sqs::Client, url: &str) -> CallResult<usize> {
    let names = [ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible];
    let call = || async {
        sqs.get_queue_attributes()
            .queue_url(url)
            .set_attribute_names(Some(names.to_vec()))
            .send()
            .await
            .called("sqs:GetQueueAttributes")
    };
    let attributes = Deadline::distant().retry(call).await?.attributes.unwrap_or_default();
    Ok(names.iter().filter_map(|name| attributes.get(name)?.parse::<usize>().ok()).sum())
}
