//! Sends jobs to the two SQS queues: the follow-up queue and the sweep queue.

use std::cell::OnceCell;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;

use super::call_names::{self, CallName};
use super::errors::Called;
use crate::calls::CallResult;
use crate::engine::{OutgoingMessage, Queue, QueueName};

pub struct Sqs {
    config: SdkConfig,
    follow_up_url: String,
    sweep_url: String,
    client: OnceCell<aws_sdk_sqs::Client>,
}

impl Sqs {
    pub fn new(config: &SdkConfig, follow_up_url: String, sweep_url: Option<String>) -> Self {
        let sweep_url = sweep_url.unwrap_or_else(|| follow_up_url.clone());
        Self { config: config.clone(), follow_up_url, sweep_url, client: OnceCell::new() }
    }
}

#[async_trait(?Send)]
impl Queue for Sqs {
    async fn send(&self, queue_name: QueueName, batch: &[OutgoingMessage]) -> CallResult<Vec<(usize, String)>> {
        const CALL: CallName = call_names::SQS_SEND_MESSAGE_BATCH;
        let entries = batch.iter().enumerate().map(|(index, envelope)| {
            let entry = SendMessageBatchRequestEntry::builder().id(index.to_string()).message_body(&envelope.body);
            entry.message_group_id(&envelope.group).message_deduplication_id(&envelope.deduplication_id).build()
        });
        let url = if queue_name == QueueName::Sweep { &self.sweep_url } else { &self.follow_up_url };
        let call =
            self.client.get_or_init(|| aws_sdk_sqs::Client::new(&self.config)).send_message_batch().queue_url(url);
        let reply =
            call.set_entries(Some(entries.collect::<Result<_, _>>().called(CALL)?)).send().await.called(CALL)?;
        let refusal = |index: usize| {
            let id = index.to_string();
            let code = reply.failed().iter().find(|entry| entry.id == id).map_or("no answer", |entry| entry.code());
            (!reply.successful().iter().any(|entry| entry.id == id))
                .then(|| (index, format!("SQS did not accept a message: {code}")))
        };
        Ok((0..batch.len()).filter_map(refusal).collect())
    }
}
