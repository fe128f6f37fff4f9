//! An event from the bus, as kinds see it. Several shapes have never been seen for real, so it is read tolerantly.

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::model::{Creation, Target, identity};

pub struct Event<'a> {
    pub source: &'a str,
    pub detail_type: &'a str,
    pub region: Option<&'a str>,
    pub time: Option<DateTime<Utc>>,
    pub whole: &'a Value,
}

/// What an event says of a kind.
#[derive(Clone)]
pub enum EventMeaning {
    Created(Target),
    /// A resource was created, and the event does not say which.
    CreatedUnnamed,
    Changed(Target),
    /// Any of its resources may have changed.
    ChangedUnnamed,
    Irrelevant(&'static str),
}

pub const RECORDED_CALL: &str = "AWS API Call via CloudTrail";

impl Event<'_> {
    pub fn detail(&self) -> &Value {
        &self.whole["detail"]
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.detail().pointer(path)?.as_str()
    }

    /// The call's name, if this is CloudTrail's record of one.
    pub fn call(&self) -> Option<&str> {
        (self.detail_type == RECORDED_CALL).then(|| self.text("/eventName").unwrap_or_default())
    }

    pub fn creation(&self) -> Creation {
        let time = self.text("/eventTime").and_then(|time| time.parse().ok()).or(self.time);
        Creation { creator: identity::creator(&self.detail()["userIdentity"]).map(Into::into), time }
    }

    /// As `creation`, but a service that acts on its own is no creator.
    pub fn creation_by_a_caller(&self) -> Creation {
        let creation = self.creation();
        let is_a_service = identity::is_a_service(&self.detail()["userIdentity"]);
        Creation { creator: creation.creator.filter(|_| !is_a_service), ..creation }
    }
}

/// All the text in a value, at any depth.
pub fn strings(value: &Value) -> Box<dyn Iterator<Item = &str> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().flat_map(strings)),
        Value::Object(entries) => Box::new(entries.values().flat_map(strings)),
        other => Box::new(other.as_str().into_iter()),
    }
}
