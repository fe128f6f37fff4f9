//! The envelope of an SQS batch.

use aws_lambda_events::sqs::SqsEvent;
use serde::Deserialize;
use serde_json::Value;

use super::PayloadError;
use crate::engine::Item;

/// None if the payload is not a batch.
pub fn items(payload: &Value) -> Option<Result<Vec<Item>, PayloadError>> {
    payload.get("Records")?;
    let records = SqsEvent::deserialize(payload).ok().and_then(|event| {
        let items = event.records.into_iter().map(|mut record| {
            Some(Item { id: record.message_id?, group: record.attributes.remove("MessageGroupId"), body: record.body? })
        });
        items.collect()
    });
    let mend = "each needs a `messageId` and a `body`; other services' records are not accepted";
    Some(match payload.get("dry_run") {
        Some(_) => {
            Err(PayloadError::new(Some("dry_run"), "a batch takes no `dry_run`", "put it in each message's body"))
        }
        None => records.ok_or_else(|| PayloadError::new(Some("Records"), "its records are not from SQS", mend)),
    })
}
