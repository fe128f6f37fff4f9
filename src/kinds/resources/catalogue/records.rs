//! Reads a CloudTrail record to find which resources the call created, or attached to a parent (as AttachVolume does).

use serde::Deserialize;
use serde_json::Value;

use super::ids::IdAt;
use super::{Type, paths};
use crate::model::{Arn, is_account_id};

/// An API call that creates or attaches a resource, as it appears in CloudTrail.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedCall {
    pub name: &'static str,
    /// If set, any event name with this prefix matches. Lambda's event names end in an API version that AWS may change.
    pub prefix: Option<&'static str>,
    pub id: IdAt,
    /// The path to ids that do not count as created. For example, RunInstances can be given an existing network
    /// interface, and its response then lists that interface among the new ones.
    pub existing: Option<&'static str>,
    #[serde(default)]
    pub also_edits: bool,
    /// True if the call succeeds and changes nothing when the resource already exists, as CreateQueue does.
    #[serde(default)]
    pub is_repeatable: bool,
}

impl RecordedCall {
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
    /// The CloudTrail `eventName` of each call that creates a resource of this type.
    pub fn creating_call_names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.details().creations.iter().map(|call| call.name).collect();
        names.dedup();
        names
    }

    /// True if this type's create call succeeds even when the resource already exists, as for queues and topics.
    pub fn can_be_created_again(&self) -> bool {
        self.details().creations.iter().any(|call| call.is_repeatable)
    }

    /// Returns the resources of this type that the recorded call created, or `None` if it is not one of the calls that
    /// create this type.
    pub fn created_by(&self, record: &Value) -> Option<Created> {
        let calls = self.recorded(&self.details().creations, record);
        Some(Created { also_edits: calls.first()?.also_edits, ids: self.ids_in(&calls, record) })
    }

    /// Returns the ids of the resources that the recorded call attached to a parent.
    pub fn attached_by(&self, record: &Value) -> Vec<String> {
        self.ids_in(&self.recorded(&self.details().attachments, record), record)
    }

    /// Returns those of `calls` that match the record. The event source is compared too, because different services use
    /// the same call names, such as CreateCluster.
    fn recorded<'a>(&self, calls: &'a [RecordedCall], record: &Value) -> Vec<&'a RecordedCall> {
        let source = record["eventSource"].as_str().and_then(|source| source.strip_suffix(".amazonaws.com"));
        match record["eventName"].as_str() {
            Some(name) if source == Some(self.event_source) => {
                calls.iter().filter(|call| call.is_named(name)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn ids_in(&self, calls: &[&RecordedCall], record: &Value) -> Vec<String> {
        let mut ids = Vec::new();
        if paths::text(record, "errorCode").is_some() || is_for_another_account(record) {
            return ids;
        }
        for call in calls {
            let older = call.existing.map(|path| texts_in_record(record, path)).unwrap_or_default();
            let mut found = call.id.texts(|path| texts_in_record(record, path));
            found.retain(|found| !matches!(call.id, IdAt::Arn(_)) || !is_elsewhere(found, record));
            for id in found.iter().filter_map(|found| call.id.id_in(found, &self.taggable)) {
                if self.is_id(id) && !older.contains(&id) && !ids.iter().any(|known| known == id) {
                    ids.push(id.into());
                }
            }
        }
        ids
    }
}

/// Returns the strings at a path of a CloudTrail record.
///
/// The path comes from the API's model, but real records differ from the model in three ways:
///
/// - Names may be in upper or lower case.
/// - EC2 wraps lists in `item` or `items`, and a whole reply in `…Response`.
/// - RDS and others leave out the reply's outer member. So if `responseElements.dBInstance.dBInstanceArn` finds
///   nothing, `responseElements.dBInstanceArn` is tried.
pub(super) fn texts_in_record<'a>(record: &'a Value, path: &str) -> Vec<&'a str> {
    let mut steps: Vec<_> = path.split('.').collect();
    let mut found = Vec::new();
    collect(record, &steps, &mut found);
    if found.is_empty() && steps.len() > 2 {
        steps.remove(1);
        collect(record, &steps, &mut found);
    }
    found
}

fn collect<'a>(value: &'a Value, steps: &[&str], found: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if steps.is_empty() => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect(item, steps, found)),
        Value::Object(members) => {
            for (name, inner) in members {
                if steps.first().is_some_and(|step| step.split('|').any(|wanted| wanted.eq_ignore_ascii_case(name))) {
                    collect(inner, &steps[1..], found);
                } else if name == "item" || name == "items" || name.ends_with("Response") {
                    collect(inner, steps, found);
                }
            }
        }
        _ => {}
    }
}

/// True if the ARN is in a different account or region from the CloudTrail record. Such an ARN must be ignored. Its id
/// would be looked up in the record's account and region, where another resource may have the same id.
fn is_elsewhere(arn: &str, record: &Value) -> bool {
    let differs = |part: &str, field| !part.is_empty() && paths::text(record, field).is_some_and(|own| own != part);
    Arn::parse(arn).is_some_and(|arn| differs(arn.region, "awsRegion") || differs(arn.account_id, "recipientAccountId"))
}

/// True if the call names another account as the owner of what it creates, as Glue's calls can.
fn is_for_another_account(record: &Value) -> bool {
    let owners = texts_in_record(record, "requestParameters.catalogId|awsAccountId|domainOwner|meshOwner");
    let own = paths::text(record, "recipientAccountId");
    owners.into_iter().any(|owner| is_account_id(owner) && own.is_some_and(|own| own != owner))
}
