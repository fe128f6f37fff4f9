//! What CloudTrail's records say of a type.

use serde_json::Value;

use super::ids::IdAt;
use super::{Type, paths};
use crate::model::Arn;

/// A call as CloudTrail records it.
#[derive(Clone, Copy)]
pub struct RecordedCall {
    pub name: &'static str,
    /// How the name starts, where it ends in a version of the API that AWS may change.
    pub prefix: Option<&'static str>,
    pub id: IdAt,
    /// The path to those that existed before the call, though its response has them too.
    pub except: Option<&'static str>,
    pub also_edits: bool,
    /// If the resource exists, the call succeeds and changes nothing.
    pub is_repeatable: bool,
}

impl RecordedCall {
    pub(super) const fn new(name: &'static str, id: IdAt) -> Self {
        Self { name, prefix: None, id, except: None, also_edits: false, is_repeatable: false }
    }

    fn is_named(&self, name: &str) -> bool {
        self.prefix.map_or(name == self.name, |prefix| name.starts_with(prefix))
    }
}

/// What CloudTrail's record of a creating call says.
pub struct Created {
    /// Empty if the call failed, or the record leaves them out, or has something else in their place.
    pub ids: Vec<String>,
    /// The call also succeeds on one that exists, so its caller may not be the creator.
    pub also_edits: bool,
}

impl Type {
    /// The `eventSource` of its records, less `.amazonaws.com`.
    pub fn event_source(&self) -> &'static str {
        self.way.list.call.service.event_source
    }

    /// The `eventName` of each call that creates one.
    pub fn creating_call_names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.creations.iter().map(|call| call.name).collect();
        names.dedup();
        names
    }

    /// Whether its creating call also succeeds if the resource exists, as for queues and topics.
    pub fn can_be_created_again(&self) -> bool {
        self.creations.iter().any(|call| call.is_repeatable)
    }

    /// None if the record is of no call that creates this type.
    pub fn created_by(&self, record: &Value) -> Option<Created> {
        let calls = self.recorded(self.creations, record);
        Some(Created { also_edits: calls.first()?.also_edits, ids: self.ids_in(&calls, record) })
    }

    /// The ids of those that the recorded call gives a parent.
    pub fn attached_by(&self, record: &Value) -> Vec<String> {
        self.ids_in(&self.recorded(self.attachments, record), record)
    }

    /// Services share the names of calls, so the source counts too.
    fn recorded(&self, calls: &'static [RecordedCall], record: &Value) -> Vec<&'static RecordedCall> {
        let source = record["eventSource"].as_str().and_then(|source| source.strip_suffix(".amazonaws.com"));
        match record["eventName"].as_str() {
            Some(name) if source == Some(self.event_source()) => {
                calls.iter().filter(|call| call.is_named(name)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn ids_in(&self, calls: &[&RecordedCall], record: &Value) -> Vec<String> {
        let mut ids = Vec::new();
        if paths::text(record, "errorCode").is_some() {
            return ids;
        }
        for call in calls {
            let older: Vec<_> = call.except.into_iter().flat_map(|path| paths::texts(record, path)).collect();
            let found = paths::texts(record, call.id.path())
                .filter(|found| !matches!(call.id, IdAt::Arn(_)) || !is_elsewhere(found, record));
            for id in found.filter_map(|found| call.id.id_in(found, &self.taggable)) {
                if self.is_id(id) && !older.contains(&id) && !ids.iter().any(|known| known == id) {
                    ids.push(id.into());
                }
            }
        }
        ids
    }
}

/// The id in an ARN of another account or region would name the wrong resource in the record's own.
fn is_elsewhere(arn: &str, record: &Value) -> bool {
    let differs = |part: &str, field| !part.is_empty() && paths::text(record, field).is_some_and(|own| own != part);
    Arn::parse(arn).is_some_and(|arn| differs(arn.region, "awsRegion") || differs(arn.account_id, "recipientAccountId"))
}
