//! Accepts a bare CloudTrail record as a payload, such as one copied from the console's event history.

use serde_json::{Value, json};

use crate::reconcile::RECORDED_CALL;

/// Wraps a CloudTrail record in the event that EventBridge would deliver. None if the payload is not a record.
///
/// Every record has the four fields that are checked here. Requiring all four keeps a mistyped manual payload from
/// being taken for a record.
pub fn as_event(payload: &Value) -> Option<Value> {
    let service = payload["eventSource"].as_str()?.strip_suffix(".amazonaws.com")?;
    let is_a_record = ["eventName", "eventTime", "awsRegion"].iter().all(|field| payload[field].is_string());
    if !is_a_record || payload.get("detail-type").is_some() {
        return None;
    }
    let mut event = json!({
        "source": format!("aws.{service}"),
        "detail-type": RECORDED_CALL,
        "id": payload["eventID"],
        "time": payload["eventTime"],
        "account": payload["recipientAccountId"],
        "region": payload["awsRegion"],
        "detail": payload,
    });
    if let Some(dry_run) = payload.get("dry_run") {
        event["dry_run"] = dry_run.clone();
    }
    Some(event)
}
