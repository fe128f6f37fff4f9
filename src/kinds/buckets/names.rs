//! Finds bucket names in events, and in the names and ARNs that users type.

use super::race::their_write;
use crate::model::Skip;
use crate::model::{Arn, Note, Target, is_region};
use crate::reconcile::event::strings;
use crate::reconcile::{Event, EventMeaning, ParsedName};

const DIRECTORY: &str = "directory buckets are not managed";
const CHANGES: [&str; 7] = [
    "PutBucketTagging",
    "DeleteBucketTagging",
    "TagResource",
    "UntagResource",
    "PutBucketLifecycle",
    "PutBucketLifecycleConfiguration",
    "DeleteBucketLifecycle",
];

/// Old buckets in us-east-1 may have capitals, underscores and up to 255 characters.
pub fn is_bucket_name(text: &str) -> bool {
    (3..=255).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && text.bytes().any(|byte| byte.is_ascii_alphanumeric())
}

pub fn is_directory_bucket(name: &str) -> bool {
    name.ends_with("--x-s3")
}

fn name_in_arn(text: &str) -> Option<&str> {
    Arn::parse(text).filter(|arn| arn.service == "s3" && arn.account_id.is_empty()).map(|arn| arn.resource)
}

/// Parses a bucket name, ARN or `s3://` URL. Users can write `s3://` when a bucket's name looks like the ID of another
/// kind of resource.
pub fn named(text: &str) -> Option<ParsedName> {
    let name = name_in_arn(text).or(text.strip_prefix("s3://").map(|name| name.trim_end_matches('/'))).unwrap_or(text);
    if is_directory_bucket(name) {
        return Some(ParsedName::Skipped(name.into(), Note::Skipped(Skip::Unmanageable(DIRECTORY))));
    }
    is_bucket_name(name).then(|| ParsedName::Resource(name.into()))
}

pub fn meaning(event: &Event) -> Option<EventMeaning> {
    let meaning = match (event.source, event.call()?) {
        ("aws.s3express", _) => Err(DIRECTORY),
        ("aws.s3", "CreateBucket") => {
            target(event).map(|target| EventMeaning::Created(Target { creation: Some(event.creation()), ..target }))
        }
        ("aws.s3", call) if CHANGES.contains(&call) => target(event)
            .map(|target| EventMeaning::Changed(Target { their_write: their_write(event).map(Into::into), ..target })),
        _ => return None,
    };
    Some(meaning.unwrap_or_else(EventMeaning::Irrelevant))
}

fn target(event: &Event) -> Result<Target, &'static str> {
    // CloudTrail omits `requestParameters` when they are large, as a lifecycle configuration can be. So also look for
    // the bucket's ARN in the event's `resources`.
    let named = ["/requestParameters/resource", "/requestParameters/resourceArn"].map(|path| event.text(path));
    let arns = strings(&event.detail()["resources"]).chain(named.into_iter().flatten());
    let mut arns = arns.chain(strings(&event.whole["resources"]));
    let name = event.text("/requestParameters/bucketName").or_else(|| arns.find_map(name_in_arn));
    let name = name.filter(|name| is_bucket_name(name)).ok_or("the event names no bucket")?;
    if is_directory_bucket(name) {
        return Err(DIRECTORY);
    }
    let constraint = event.text("/requestParameters/CreateBucketConfiguration/LocationConstraint");
    let regions =
        [constraint.map(|name| if name == "EU" { "eu-west-1" } else { name }), event.text("/awsRegion"), event.region];
    let region = regions.into_iter().flatten().find(|region| is_region(region));
    Ok(Target { region: region.map(Into::into), ..Target::named(name) })
}
