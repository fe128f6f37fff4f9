//! An EventBridge event, as it is passed to each kind. Several event formats have never been checked against real AWS,
//! so the code tolerates missing fields.

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::model::{Creation, Target, identity};

pub struct Event<'a> {
    pub source: &'a str,
    pub detail_type: &'a str,
    pub region: Option<&'a str>,
    pub time: Option<DateTime<Utc>>,
    /// The complete event as JSON.
    pub whole: &'a Value,
    /// If the event carries a CloudTrail record, the service that recorded it, such as `ec2`.
    pub recorded_by: Option<&'a str>,
}

/// The meaning of an event for one kind of resource.
#[derive(Clone)]
pub enum EventMeaning {
    Created(Target),
    /// A resource was created, and the event does not say which.
    CreatedUnnamed,
    Changed(Target),
    /// A resource of this kind may have changed, and the event does not say which.
    ChangedUnnamed,
    /// The event is about this kind, but needs no work. The text says why.
    Irrelevant(&'static str),
}

/// The `detail-type` of an event that carries a CloudTrail record.
pub const RECORDED_CALL: &str = "AWS API Call via CloudTrail";

impl<'a> Event<'a> {
    pub fn new(source: &'a str, detail_type: &'a str, whole: &'a Value) -> Self {
        let host = whole["detail"]["eventSource"].as_str().filter(|_| detail_type == RECORDED_CALL);
        let recorded_by = host.and_then(|host| host.strip_suffix(".amazonaws.com"));
        Self { source, detail_type, region: None, time: None, whole, recorded_by }
    }

    pub fn detail(&self) -> &Value {
        &self.whole["detail"]
    }

    /// The string at this JSON pointer in the event's `detail`.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.detail().pointer(path)?.as_str()
    }

    /// The name of the API call, if the event carries a CloudTrail record.
    pub fn call(&self) -> Option<&str> {
        (self.detail_type == RECORDED_CALL).then(|| self.text("/eventName").unwrap_or_default())
    }

    pub fn creation(&self) -> Creation {
        let time = self.text("/eventTime").and_then(|time| time.parse().ok()).or(self.time);
        Creation { creator: identity::creator(&self.detail()["userIdentity"]).map(Into::into), time }
    }

    /// Like `Self::creation`, but leaves out the creator if the call was made by an AWS service acting for itself.
    pub fn creation_by_a_caller(&self) -> Creation {
        let creation = self.creation();
        let is_a_service = identity::is_a_service(&self.detail()["userIdentity"]);
        Creation { creator: creation.creator.filter(|_| !is_a_service), ..creation }
    }
}

/// All the strings in a JSON value, at any depth.
pub fn strings(value: &Value) -> Box<dyn Iterator<Item = &str> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().flat_map(strings)),
        Value::Object(entries) => Box::new(entries.values().flat_map(strings)),
        other => Box::new(other.as_str().into_iter()),
    }
}
