//! Reads a CloudTrail record to find which resources the call created, or attached to a parent (as AttachVolume does).

use serde_json::Value;

use super::ids::IdAt;
use super::{Type, paths};
use crate::model::Arn;

/// An API call that creates or attaches a resource, as it appears in CloudTrail.
#[derive(Clone, Copy)]
pub struct RecordedCall {
    pub name: &'static str,
    /// If set, any event name with this prefix matches. Lambda's event names end in an API version that AWS may change.
    pub prefix: Option<&'static str>,
    pub id: IdAt,
    /// The path to ids that do not count as created. For example, RunInstances can be given an existing network
    /// interface, and its response then lists that interface among the new ones.
    pub except: Option<&'static str>,
    pub also_edits: bool,
    /// True if the call succeeds and changes nothing when the resource already exists, as CreateQueue does.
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

/// The resources that a call created, according to its CloudTrail record.
pub struct Created {
    /// The ids of the new resources. It is empty if the call failed, or if the record has no valid ids.
    pub ids: Vec<String>,
    /// True if the same call is also used to update an existing resource, as PutRule is. The caller is then not
    /// necessarily the resource's creator.
    pub also_edits: bool,
}

impl Type {
    /// The `eventSource` in this type's CloudTrail records, without `.amazonaws.com`.
    pub fn event_source(&self) -> &'static str {
        self.way.list.call.service.event_source
    }

    /// The CloudTrail `eventName` of each call that creates a resource of this type.
    pub fn creating_call_names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.creations.iter().map(|call| call.name).collect();
        names.dedup();
        names
    }

    /// True if this type's create call succeeds even when the resource already exists, as for queues and topics.
    pub fn can_be_created_again(&self) -> bool {
        self.creations.iter().any(|call| call.is_repeatable)
    }

    /// Returns the resources of this type that the recorded call created, or `None` if it is not one of the calls that
    /// create this type.
    pub fn created_by(&self, record: &Value) -> Option<Created> {
        let calls = self.recorded(self.creations, record);
        Some(Created { also_edits: calls.first()?.also_edits, ids: self.ids_in(&calls, record) })
    }

    /// Returns the ids of the resources that the recorded call attached to a parent.
    pub fn attached_by(&self, record: &Value) -> Vec<String> {
        self.ids_in(&self.recorded(self.attachments, record), record)
    }

    /// Returns those of `calls` that match the record. The event source is compared too, because different services use
    /// the same call names, such as CreateCluster.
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

/// True if the ARN is in a different account or region from the CloudTrail record. Such an ARN must be ignored. Its id
/// would be looked up in the record's account and region, where another resource may have the same id.
fn is_elsewhere(arn: &str, record: &Value) -> bool {
    let differs = |part: &str, field| !part.is_empty() && paths::text(record, field).is_some_and(|own| own != part);
    Arn::parse(arn).is_some_and(|arn| differs(arn.region, "awsRegion") || differs(arn.account_id, "recipientAccountId"))
}
