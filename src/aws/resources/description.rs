//! Extracts resource descriptions from a reply, using the paths in the type's catalogue row.

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::requests::Subject;
use crate::aws::client::damaged;
use crate::calls::CallResult;
use crate::kinds::resources::catalogue::wire::{CreationTime, FactPath, Pages, Read, Sign, TagsAt};
use crate::kinds::resources::catalogue::{IdAt, TYPES, Type, paths};
use crate::kinds::resources::{Description, Unmanageable};
use crate::model::{Arn, Place, Tags, is_account_id};

/// The placeholder volume id that EC2 reports for a snapshot that was copied or imported.
const NO_VOLUME: &str = "vol-ffffffff";

pub struct Item {
    /// The resource's ID. It is `None` if this call's reply does not include IDs, or if the ID does not have the form
    /// that this resource type uses.
    pub id: Option<String>,
    pub description: Description,
}

/// Returns the paths of all the fields that tagwright needs from this call's reply. The path to the items comes first,
/// because `Aws::read` uses the first path to check that the reply is the expected document.
pub fn paths_of(read: &Read) -> Vec<&'static str> {
    let mut all = vec![read.items];
    // An `IdAt::Parts` template holds several paths, each in braces.
    all.extend(read.id.iter().flat_map(|id| id.path().split(['{', '}'])));
    all.extend(read.tags.map(TagsAt::path));
    if let Some(TagsAt::List(_, key, value)) = read.tags {
        all.extend([key, value]);
    }
    all.extend(read.signs.iter().map(|sign| sign.path()));
    all.extend(read.facts.iter().map(|(_, path)| path));
    match read.pages {
        Some(Pages::Token { next, .. }) => all.push(next),
        Some(Pages::After { more, last, .. }) => all.extend([more, last]),
        None => {}
    }
    all.extend(&read.beside);
    all.retain(|path| !path.is_empty());
    all
}

pub fn next(read: &Read, reply: &Value) -> CallResult<Option<String>> {
    Ok(match read.pages {
        Some(Pages::Token { next, .. }) => paths::text(reply, next).map(Into::into),
        Some(Pages::After { more, last, .. }) if paths::is_true(reply, more) => {
            Some(paths::texts(reply, last).last().ok_or_else(|| damaged(read.call.name))?.into())
        }
        _ => None,
    })
}

pub fn creation_time(read: &CreationTime, reply: &Value) -> CallResult<DateTime<Utc>> {
    let seconds = paths::text(reply, read.seconds).and_then(|text| text.parse().ok());
    seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0)).ok_or_else(|| damaged(read.call.name))
}

pub fn items(subject: &Subject, read: &Read, reply: &Value, place: &Place) -> CallResult<Vec<Item>> {
    let each = paths::all(reply, read.items).into_iter().map(|found| item(subject, read, found, place));
    each.collect::<Option<_>>().ok_or_else(|| damaged(read.call.name))
}

/// Parses one item of a reply. Returns `None` if the item is malformed: its id is missing, or its tags have the wrong
/// shape.
fn item(subject: &Subject, read: &Read, found: &Value, place: &Place) -> Option<Item> {
    let kind = subject.kind;
    let mut state = read.signs.iter().find_map(|sign| state(sign, found, place));
    let mut id = None;
    if let Some(at) = read.id {
        let texts = |path| if path == "scope" { vec![subject.scope] } else { Vec::from_iter(paths::text(found, path)) };
        let text = at.texts(texts).pop()?;
        id = at.id_in(&text, &kind.taggable).map(String::from);
        if !read.is_lenient
            && let Some(why) = why_not_ours(kind, at, &text, place)
        {
            // Use the whole listed text as the id, because one of the account's own resources may have the same short
            // id.
            let description = Description { state: state.or(Some(why)), ..Description::default() };
            return Some(Item { id: Some(text).filter(|text| !is_of_another_type(kind, text)), description });
        }
    }
    if state == Some(Unmanageable::OldArn) {
        // ECS services in different clusters can share a name, and an old-format service ARN omits the cluster. Put the
        // cluster's name in front of the ID to make it unique.
        let cluster = subject.scope.rsplit('/').next().unwrap_or_default();
        id = id.map(|name| format!("{cluster}/{name}"));
    }
    if id.as_deref().is_some_and(|id| kind.is_managed_by_aws(id)) {
        state = Some(Unmanageable::RunByService);
    }
    let fact = |wanted| read.facts.iter().find(|(fact, _)| *fact == wanted).map(|(_, path)| *path);
    let text = |wanted| paths::text(found, fact(wanted)?);
    let is_unfinished = fact(FactPath::Completion).is_some() && text(FactPath::Completion) != Some("completed");
    let description = Description {
        tags: read.tags.map_or(Some(Tags::new()), |at| tags(found, at))?,
        state,
        parent: fact(FactPath::Parent).and_then(|path| only_parent(found, path)),
        unique_id: text(FactPath::UniqueId).map(Into::into),
        parents_unique_id: text(FactPath::ParentsUniqueId).map(Into::into),
        since: fact(FactPath::Since).and_then(|path| paths::time(found, path)),
        created: fact(FactPath::Created).and_then(|path| paths::time(found, path)),
        instance_type: text(FactPath::InstanceType).map(Into::into),
        volume_type: text(FactPath::VolumeType).map(Into::into),
        vpc_id: text(FactPath::VpcId).map(Into::into),
        tags_in_metadata: text(FactPath::TagsInMetadata).map(|setting| setting == "enabled"),
        device: text(FactPath::Device).map(Into::into),
        unfinished: is_unfinished.then_some(true),
    };
    Some(Item { id: id.filter(|id| kind.is_id(id)), description })
}

/// Returns why a listed id or ARN is not one of this account's own resources of this type, or `None` if it is one.
///
/// tagwright keeps only the id, and rebuilds the ARN for each call. The rebuilt ARN must equal the listed one. With a
/// different ARN, tagwright could read another resource's tags, or mistake "no such resource" for "no tags".
fn why_not_ours(kind: &Type, at: IdAt, text: &str, place: &Place) -> Option<Unmanageable> {
    let id = at.id_in(text, &kind.taggable).filter(|id| kind.is_id(id));
    if id.is_some_and(|id| !matches!(at, IdAt::Arn(_)) || kind.taggable.arn(place, id) == text) {
        return None;
    }
    Some(match Arn::parse(text) {
        Some(arn) if is_account_id(arn.account_id) && arn.account_id != place.account_id => Unmanageable::OtherAccount,
        Some(arn) if !is_account_id(arn.account_id) && kind.taggable.arn_has_account => Unmanageable::RunByService,
        Some(arn) if id.is_some() && !arn.region.is_empty() && arn.region != place.region => Unmanageable::OtherRegion,
        _ => Unmanageable::UnknownArn,
    })
}

/// True if the ARN belongs to another type in the catalogue. Some calls list several types at once, such as the
/// listeners of all three sorts of load balancer.
fn is_of_another_type(kind: &Type, text: &str) -> bool {
    let Some(arn) = Arn::parse(text) else { return false };
    let fits = |other: &Type| other.taggable.id_in(arn).is_some_and(|id| other.is_id(id));
    !fits(kind) && TYPES.iter().any(fits)
}

/// Extracts an item's tags, or returns `None` if they have the wrong shape. A missing field means "no tags", because
/// AWS often omits it for an untagged resource.
pub fn tags(item: &Value, at: TagsAt) -> Option<Tags> {
    let mut tags = Tags::new();
    let text = |value: &Value| if value.is_null() { Some(String::new()) } else { value.as_str().map(Into::into) };
    for found in paths::all(item, at.path()) {
        match at {
            TagsAt::List(_, key, value) => {
                tags.insert(found[key].as_str()?.into(), text(&found[value])?);
            }
            TagsAt::Object(_) => {
                for (key, value) in found.as_object()? {
                    tags.insert(key.clone(), text(value)?);
                }
            }
        }
    }
    Some(tags)
}

fn state(sign: &Sign, item: &Value, place: &Place) -> Option<Unmanageable> {
    // Ignore case, because some states arrive in a different case from the one in AWS's API models.
    let shows = |path: &str, values: &[&str]| match values {
        [] => paths::all(item, path).into_iter().any(|found| found != ""),
        _ => paths::texts(item, path).any(|found| values.iter().any(|value| value.eq_ignore_ascii_case(found))),
    };
    match sign {
        Sign::Ended(path, values) => shows(path, values).then_some(Unmanageable::Ended),
        Sign::RunByService(path, values) => shows(path, values).then_some(Unmanageable::RunByService),
        Sign::Owner(path) => {
            paths::text(item, path).is_some_and(|owner| owner != place.account_id).then_some(Unmanageable::OtherAccount)
        }
        Sign::PrimaryRegion(path) => {
            paths::text(item, path).is_some_and(|region| region != place.region).then_some(Unmanageable::Replica)
        }
        Sign::ReplicationGroup(path) => paths::text(item, path).map(|_| Unmanageable::InReplicationGroup),
        // An ECS service's ARN ends in `service/NAME` in the old format, and `service/CLUSTER/NAME` in the new one.
        Sign::ServiceArn(path) => {
            paths::text(item, path).is_some_and(|arn| arn.matches('/').count() == 1).then_some(Unmanageable::OldArn)
        }
    }
}

fn only_parent(item: &Value, path: &str) -> Option<String> {
    let mut parents = paths::texts(item, path).filter(|id| !id.is_empty() && *id != NO_VOLUME);
    parents.next().filter(|first| parents.all(|other| other == *first)).map(Into::into)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::kinds::resources::Type;

    #[test]
    fn a_queues_creation_time_is_read_and_never_guessed() {
        let read = Type::named("sqs").unwrap().way_to("jobs").unwrap().creation_time.as_ref().unwrap();
        let time = |attributes| super::creation_time(read, &json!({"Attributes": attributes}));
        assert_eq!(time(json!({"CreatedTimestamp": "1700000000"})).unwrap().to_rfc3339(), "2023-11-14T22:13:20+00:00");
        assert!(time(json!({})).is_err());
        assert!(time(json!({"CreatedTimestamp": "soon"})).is_err());
    }
}
