//! Payloads that people write. Anything doubtful is an error, since a misspelt `dry_run` must not run.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{
    Arn, DIRECTORY_BUCKET, EC2_INSTANCE, PayloadError, Request, is_bucket_name, is_directory_bucket, is_ec2_id,
};
use crate::document::{quoted, suggestion};
use crate::engine::Place;
use crate::kinds::buckets::BucketTarget;
use crate::kinds::nodes::NodeId;
use crate::model::report::{Kind, Note, Outcome};

pub const EXAMPLE: &str = r#"send an EventBridge event, or for example {"buckets": ["my-bucket"]} or {"sweep": true}"#;
const KEYS: [&str; 6] = ["buckets", "managed_instances", "activations", "snapshot_policies", "sweep", "dry_run"];
const MAX_NAMES: usize = 10_000;

type Payload = Map<String, Value>;

pub fn request(payload: &Payload, place: &Place) -> Result<Request, PayloadError> {
    if let Some(key) = payload.keys().find(|key| !KEYS.contains(&key.as_str())) {
        let mend = match suggestion(key, KEYS) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("a manual payload takes {}; an event has `detail-type`", KEYS.join(", ")),
        };
        return Err(PayloadError::new(Some(key), format!("unknown key {}", quoted(key)), mend));
    }
    if payload.keys().all(|key| key == "dry_run") {
        return Err(PayloadError::new(None, "it names nothing to do", EXAMPLE));
    }
    let mut request = Request { policies: flag(payload, "snapshot_policies")?, ..Request::default() };
    for text in names(payload, "buckets")? {
        request.add_bucket(text)?;
    }
    for text in names(payload, "managed_instances")? {
        request.add_node(text, place)?;
    }
    for text in names(payload, "activations")? {
        if !is_activation_id(text) {
            return Err(not_a("activations", text, "an activation id, such as 11111111-2222-4333-8444-555555555555"));
        }
        request.activations.push(text.into());
    }
    Ok(if flag(payload, "sweep")? { request.sweep() } else { request })
}

impl Request {
    fn add_bucket(&mut self, text: &str) -> Result<(), PayloadError> {
        let name =
            Arn::bucket(text).or(text.strip_prefix("s3://").map(|name| name.trim_end_matches('/'))).unwrap_or(text);
        if is_directory_bucket(name) {
            self.skipped.push(Outcome::skipped(Kind::Bucket, name, DIRECTORY_BUCKET));
        } else if is_bucket_name(name) {
            self.buckets.push(BucketTarget::named(name.into()));
        } else {
            return Err(not_a("buckets", text, "a bucket's name or ARN"));
        }
        Ok(())
    }

    fn add_node(&mut self, text: &str, place: &Place) -> Result<(), PayloadError> {
        let arn = Arn::parse(text);
        let id = arn.as_ref().and_then(|arn| arn.resource.split_once('/')).map_or(text, |(_, id)| id);
        let elsewhere = arn.is_some_and(|arn| arn.region != place.region || arn.account != place.account_id);
        let skip = |reason| Outcome::skipped(Kind::ManagedInstance, id, reason);
        match NodeId::parse(id) {
            Some(_) if elsewhere => {
                let note = Note::Missing("its ARN names another account or region".into());
                self.skipped.push(Outcome::noted(Kind::ManagedInstance, id, note));
            }
            Some(node) => self.nodes.push(node),
            None if is_ec2_id(id) => self.skipped.push(skip(EC2_INSTANCE)),
            None => return Err(not_a("managed_instances", text, "a node's id (`mi-` and 17 hex digits) or ARN")),
        }
        Ok(())
    }
}

/// Where a name from the command line goes in a payload. `s3://` marks a bucket that is named like an id.
pub fn payload_key(name: &str) -> &'static str {
    if NodeId::parse(name).is_some()
        || is_ec2_id(name)
        || Arn::parse(name).is_some_and(|arn| matches!(arn.service, "ssm" | "ec2"))
    {
        return "managed_instances";
    }
    if is_activation_id(name) { "activations" } else { "buckets" }
}

fn is_activation_id(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| matches!(byte, b'-' | b'0'..=b'9' | b'a'..=b'f'))
}

fn not_a(key: &str, text: &str, wanted: &str) -> PayloadError {
    PayloadError::new(Some(key), format!("`{key}` cannot hold {}", quoted(text)), format!("give {wanted}"))
}

pub fn flag(payload: &Payload, key: &str) -> Result<bool, PayloadError> {
    let Some(value) = payload.get(key) else { return Ok(false) };
    value.as_bool().ok_or_else(|| not_a(key, &value.to_string(), "true or false, without quotes"))
}

fn names<'a>(payload: &'a Payload, key: &str) -> Result<Vec<&'a str>, PayloadError> {
    let items = match payload.get(key) {
        Some(Value::Array(items)) => items.as_slice(),
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    };
    if items.len() > MAX_NAMES {
        let message = format!("`{key}` passes the limit of {MAX_NAMES} names");
        return Err(PayloadError::new(Some(key), message, r#"split it, or send {"sweep": true}"#));
    }
    let names = items
        .iter()
        .map(|item| item.as_str().ok_or_else(|| not_a(key, &item.to_string(), "a list of names in quotes")));
    let mut seen = HashSet::new();
    names.filter(|name| name.as_ref().map_or(true, |name| seen.insert(*name))).collect()
}
