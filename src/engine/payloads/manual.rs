//! Parses payloads that are written by hand. Anything doubtful is an error, so that a misspelled `dry_run` cannot cause
//! a real run.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::Place;
use crate::document::{did_you_mean, quoted};
use crate::engine::{PayloadError, Request};
use crate::model::{Arn, Within, is_account_id, is_region};
use crate::reconcile::ManualGroups;
use crate::table::{KindId, RESOURCES};

const MAX_NAMES: usize = 10_000;

const ANY_RESOURCE: &str = "EC2 ids, or whole ARNs of the types that `tagwright types` lists";

type Payload = Map<String, Value>;

pub fn example() -> String {
    let key =
        KindId::with_a_section().find_map(|kind| kind.spec().section).map(|section| section.name).unwrap_or_default();
    format!(r#"send an EventBridge event, or for example {{"{key}": ["a-name"]}} or {{"sweep": true}}"#)
}

pub fn request(payload: &Payload, home: &Place) -> Result<Request, PayloadError> {
    let of_kind =
        |kind: KindId| [kind.spec().section.map(|section| section.name), manual_groups(kind).map(|groups| groups.key)];
    let keys: Vec<_> = KindId::with_a_section()
        .flat_map(of_kind)
        .flatten()
        .chain([RESOURCES.name, "sweep", "dry_run", "account_id", "region"])
        .collect();
    if let Some(key) = payload.keys().find(|key| !keys.contains(&key.as_str())) {
        let message = format!("unknown key {} in a payload without `detail-type`", quoted(key));
        return Err(PayloadError::new(Some(key), message, did_you_mean(key, &keys)));
    }
    if payload.keys().all(|key| ["dry_run", "account_id", "region"].contains(&key.as_str())) {
        return Err(PayloadError::new(None, "it names nothing to do", example()));
    }
    let within = Within {
        account_id: text(payload, "account_id", is_account_id, "twelve digits in quotes, with the leading zeros")?,
        region: text(payload, "region", is_region, "a region such as eu-west-1")?,
    };
    let place = &within.place(home);
    let mut request = Request { sweep: flag(payload, "sweep")?, within: vec![within], ..Request::default() };
    for kind in KindId::with_a_section() {
        let Some(key) = kind.spec().section.map(|section| section.name) else { continue };
        if let Some(individual) = &kind.spec().individual {
            add_each(payload, key, individual.wanted, |text| request.add_resource(kind, text, place))?;
        } else if flag(payload, key)? {
            request.whole_kinds.push(kind);
        }
        if let Some(groups) = manual_groups(kind) {
            add_each(payload, groups.key, groups.wanted, |text| request.add_group(kind, text, place))?;
        }
    }
    add_each(payload, RESOURCES.name, ANY_RESOURCE, |text| {
        // Accept a bare id only if its format shows the kind, as an EC2 id's does. Other resources, such as buckets,
        // need an ARN. Almost any text is a valid bucket name, so a mistyped EC2 id could pass for one.
        let is_unambiguous = |kind: &KindId| {
            Arn::parse(text).is_some() || kind.spec().individual.is_some_and(|individual| individual.id_is_distinct)
        };
        KindId::all().rev().filter(is_unambiguous).any(|kind| request.add_resource(kind, text, place))
    })?;
    if let Some((outside, _)) = request.named.iter().find(|(place, _)| !place.is_within(&request.within)) {
        let message = format!("it has an ARN in {outside}, but its `account_id` or `region` names a different place");
        return Err(PayloadError::new(
            None,
            message,
            "remove `account_id` and `region`, since an ARN has its own account and region",
        ));
    }
    Ok(request)
}

fn manual_groups(kind: KindId) -> Option<ManualGroups> {
    kind.spec().groups?.manual
}

fn invalid_value(key: &str, text: &str, wanted: &str) -> PayloadError {
    PayloadError::new(Some(key), format!("`{key}` cannot be {}", quoted(text)), format!("use {wanted}"))
}

fn text(payload: &Payload, key: &str, fits: fn(&str) -> bool, wanted: &str) -> Result<Option<String>, PayloadError> {
    match payload.get(key) {
        Some(Value::String(text)) if fits(text) => Ok(Some(text.clone())),
        Some(other) => Err(invalid_value(key, &other.as_str().map_or_else(|| other.to_string(), Into::into), wanted)),
        None => Ok(None),
    }
}

pub fn flag(payload: &Payload, key: &str) -> Result<bool, PayloadError> {
    let Some(value) = payload.get(key) else { return Ok(false) };
    value.as_bool().ok_or_else(|| invalid_value(key, &value.to_string(), "true or false, without quotes"))
}

/// Calls `add` for each distinct name under `key`. `add` returns false to reject a name. The error then tells the user
/// to `use {wanted}`, so `wanted` must describe a valid name.
fn add_each(payload: &Payload, key: &str, wanted: &str, mut add: impl FnMut(&str) -> bool) -> Result<(), PayloadError> {
    let items = match payload.get(key) {
        Some(Value::Array(items)) => items.as_slice(),
        other => other.map(std::slice::from_ref).unwrap_or_default(),
    };
    if items.len() > MAX_NAMES {
        let message = format!("`{key}` exceeds the limit of {MAX_NAMES} names");
        return Err(PayloadError::new(Some(key), message, r#"split it, or send {"sweep": true}"#));
    }
    let mut seen = HashSet::new();
    for item in items {
        let name = item.as_str().ok_or_else(|| invalid_value(key, &item.to_string(), "a list of names in quotes"))?;
        if seen.insert(name) && !add(name) {
            return Err(invalid_value(key, name, wanted));
        }
    }
    Ok(())
}
