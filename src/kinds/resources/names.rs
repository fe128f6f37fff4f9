//! Works out which resources are meant by an event, or by an id or ARN that a user typed.

use super::Type;
use crate::model::Absence;
use crate::model::{Arn, Creation, Note, Place, Target};
use crate::reconcile::event::strings;
use crate::reconcile::{Event, EventMeaning, ParsedName};

pub const INSTANCE: &str = "ec2:instance";

pub fn is_instance_id(text: &str) -> bool {
    Type::named(INSTANCE).is_some_and(|kind| kind.is_id(text))
}

pub fn named(kind: &Type, text: &str, place: &Place) -> Option<ParsedName> {
    let Some(arn) = Arn::parse(text) else {
        return (kind.id_prefix.is_some() && kind.is_id(text)).then(|| ParsedName::Resource(text.into()));
    };
    let id = kind.taggable.id_in(arn).filter(|id| kind.is_id(id))?;
    // If the ARN has an account or region, it must match `place`, even if this type's ARNs normally leave it empty. For
    // example, some tools put an account in a snapshot's ARN, although IAM's format has none.
    let fits = |given: &str, is_needed: bool, own: &str| match given {
        "" if is_needed => None,
        _ => Some(given.is_empty() || given == own),
    };
    let is_here = fits(arn.region, kind.taggable.arn_has_region, &place.region)?
        & fits(arn.account_id, kind.taggable.arn_has_account, &place.account_id)?;
    Some(if is_here && arn.partition == place.partition() {
        ParsedName::Resource(id.into())
    } else {
        ParsedName::Skipped(id.into(), Note::Missing(Absence::ArnIsElsewhere))
    })
}

pub fn meanings(kind: &Type, event: &Event) -> Vec<EventMeaning> {
    // This function runs for every type on every event. Return early if the event is from another service, so that the
    // type's catalogue details need not be parsed.
    if event.recorded_by.map_or(event.source != "aws.ec2", |source| source != kind.event_source) {
        return Vec::new();
    }
    let changed = |id: &str| EventMeaning::Changed(Target::named(id));
    if event.call().is_none() {
        // EC2's native events do not say who created the resource, but an event such as `createVolume` does show that
        // it is new.
        let creation = event.text("/event").filter(|name| name.starts_with("create")).map(|_| Creation::default());
        let sighted = |id| EventMeaning::Changed(Target { creation: creation.clone(), ..Target::named(id) });
        return in_ec2_event(kind, event).into_iter().map(sighted).collect();
    }
    let Some(created) = kind.created_by(event.detail()) else {
        return kind.attached_by(event.detail()).iter().map(|id| changed(id)).collect();
    };
    if created.ids.is_empty() {
        return vec![EventMeaning::Irrelevant("the record does not say what was created; the next sweep will find it")];
    }
    let creation = (!created.also_edits).then(|| event.creation_by_a_caller());
    created
        .ids
        .into_iter()
        .map(|id| EventMeaning::Created(Target { creation: creation.clone(), ..Target::named(id) }))
        .collect()
}

/// Returns the ids of this type's resources in an event that EC2 itself sends to EventBridge, such as "EBS Volume
/// Notification". These events arrive even if the account has no CloudTrail trail, but do not say who made the call.
fn in_ec2_event<'a>(kind: &Type, event: &Event<'a>) -> Vec<&'a str> {
    let is_about_it = event.source == "aws.ec2"
        && matches!(
            (event.detail_type, kind.taggable.name),
            ("EC2 Instance State-change Notification", INSTANCE)
                | ("EBS Volume Notification", "ec2:volume")
                | ("EBS Snapshot Notification" | "EBS Multi-Volume Snapshots Completion Status", "ec2:snapshot")
        );
    if !is_about_it {
        return Vec::new();
    }
    // The snapshot ARNs in these events are malformed, so take only the id after the last `/`.
    let texts = strings(&event.whole["resources"]).chain(event.whole["detail"]["instance-id"].as_str());
    let mut ids: Vec<_> = texts.filter_map(|text| text.rsplit('/').next()).filter(|id| kind.is_id(id)).collect();
    ids.dedup();
    ids
}
