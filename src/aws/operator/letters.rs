//! Counts, receives and redrives the messages in a dead-letter queue.

use aws_sdk_sqs::types::MessageSystemAttributeName::MessageGroupId;
use aws_sdk_sqs::types::QueueAttributeName::{ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible};

use super::with_retries;
use crate::aws::Aws;
use crate::aws::client::ApiCall;
use crate::calls::{CallResult, Deadline};

pub struct DeadLetter {
    pub id: String,
    pub body: String,
    group: Option<String>,
    receipt: String,
}

pub struct DeadLetters<'a> {
    aws: &'a Aws,
    sqs: aws_sdk_sqs::Client,
    url: &'a str,
}

impl<'a> DeadLetters<'a> {
    pub fn new(aws: &'a Aws, url: &'a str) -> Self {
        Self { aws, sqs: aws_sdk_sqs::Client::new(&aws.config), url }
    }

    /// Returns the approximate number of messages in the queue, including those in flight.
    pub async fn count(&self) -> CallResult<usize> {
        let names = [ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible];
        let call = self.sqs.get_queue_attributes().queue_url(self.url).set_attribute_names(Some(names.to_vec()));
        let found =
            with_retries("sqs:GetQueueAttributes", || call.clone().send()).await?.attributes.unwrap_or_default();
        Ok(names.iter().filter_map(|name| found.get(name)?.parse::<usize>().ok()).sum())
    }

    /// Receives up to ten messages. They are hidden from other readers for five minutes, or until deleted or put back.
    pub async fn take(&self) -> CallResult<Vec<DeadLetter>> {
        let call = self.sqs.receive_message().queue_url(self.url).max_number_of_messages(10).wait_time_seconds(1);
        let call = call.visibility_timeout(300).message_system_attribute_names(MessageGroupId);
        let reply = with_retries("sqs:ReceiveMessage", || call.clone().send()).await?;
        let letters = reply.messages.into_iter().flatten().map(|each| DeadLetter {
            id: each.message_id.unwrap_or_default(),
            body: each.body.unwrap_or_default(),
            group: each.attributes.and_then(|mut attributes| attributes.remove(&MessageGroupId)),
            receipt: each.receipt_handle.unwrap_or_default(),
        });
        Ok(letters.collect())
    }

    pub async fn delete(&self, letter: &DeadLetter) -> CallResult<()> {
        let call = self.sqs.delete_message().queue_url(self.url).receipt_handle(&letter.receipt);
        with_retries("sqs:DeleteMessage", || call.clone().send()).await.map(drop)
    }

    pub async fn put_back(&self, letter: &DeadLetter) -> CallResult<()> {
        let call = self.sqs.change_message_visibility().queue_url(self.url).receipt_handle(&letter.receipt);
        with_retries("sqs:ChangeMessageVisibility", || call.clone().visibility_timeout(0).send()).await.map(drop)
    }

    pub async fn send_to_queue(&self, url: &str, letter: &DeadLetter) -> CallResult<()> {
        let call = self.sqs.send_message().queue_url(url).message_body(&letter.body);
        // Use a new deduplication ID. SQS remembers each ID for five minutes, so with the original ID it could drop
        // this message as a duplicate.
        let call = call.message_deduplication_id(format!("redrive-{}", letter.id));
        let call = call.message_group_id(letter.group.as_deref().unwrap_or("redriven"));
        with_retries("sqs:SendMessage", || call.clone().send()).await.map(drop)
    }

    pub async fn send_to_function(&self, name: &str, letter: &DeadLetter) -> CallResult<()> {
        let route = format!("POST /2015-03-31/functions/{}/invocations", ApiCall::encoded(name));
        let call = ApiCall::new("lambda", "lambda:Invoke").at(route).header("x-amz-invocation-type", "Event");
        Deadline::distant().retry(|| self.aws.write(call.clone().payload(&letter.body))).await
    }
}
