//! Finds hybrid node IDs in events, and in the names and ARNs that users type.

use super::NodeId;
use crate::model::Absence;
use crate::model::Skip;
use crate::model::{Arn, Note, Place, Target};
use crate::reconcile::event::strings;
use crate::reconcile::{Event, EventMeaning, ParsedName};

const EC2_INSTANCE: &str = "it is an EC2 instance, and only hybrid (mi-) nodes are managed";

fn is_ec2_id(text: &str) -> bool {
    text.strip_prefix("i-")
        .is_some_and(|digits| matches!(digits.len(), 8 | 17) && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn is_activation_id(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| matches!(byte, b'-' | b'0'..=b'9' | b'a'..=b'f'))
}

pub fn named(text: &str, place: &Place) -> Option<ParsedName> {
    let arn = Arn::parse(text);
    let id = arn.and_then(|arn| arn.resource.split_once('/')).map_or(text, |(_, id)| id);
    let note = match NodeId::parse(id) {
        Some(_) if arn.is_none_or(|arn| arn.is_in(place)) => return Some(ParsedName::Resource(id.into())),
        Some(_) => Note::Missing(Absence::ArnIsElsewhere),
        None if is_ec2_id(id) => Note::Skipped(Skip::Unmanageable(EC2_INSTANCE)),
        None => return None,
    };
    Some(ParsedName::Skipped(id.into(), note))
}

pub fn meaning(event: &Event) -> Option<EventMeaning> {
    match (event.source, event.call().unwrap_or(event.detail_type)) {
        ("aws.ssm", "SSM Managed Instance Registration" | "RegisterManagedInstance") => Some(registration(event)),
        ("aws.ssm", "AddTagsToResource" | "RemoveTagsFromResource") => {
            let is_managed_instance =
                event.text("/requestParameters/resourceType").is_none_or(|kind| kind == "ManagedInstance");
            let node = match event.text("/requestParameters/resourceId") {
                Some(id) => node_in(id),
                None => strings(event.detail()).find_map(node_in),
            };
            Some(
                node.filter(|_| is_managed_instance).map_or(
                    EventMeaning::Irrelevant("the tagged resource is not a hybrid node"),
                    EventMeaning::Changed,
                ),
            )
        }
        _ => None,
    }
}

fn registration(event: &Event) -> EventMeaning {
    let likely = [event.text("/instance-id"), event.text("/responseElements/instanceId")].into_iter().flatten();
    let candidates = || likely.clone().chain(strings(&event.whole["resources"])).chain(strings(event.whole));
    match candidates().find_map(node_in) {
        Some(node) => EventMeaning::Created(Target { creation: Some(event.creation_by_a_caller()), ..node }),
        None if candidates().flat_map(words).any(is_ec2_id) => EventMeaning::Irrelevant(EC2_INSTANCE),
        None => EventMeaning::CreatedUnnamed,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
}

fn node_in(text: &str) -> Option<Target> {
    words(text).find(|word| NodeId::parse(word).is_some()).map(Target::named)
}
