//! From a payload to the resources that it names. All else is read from AWS.

mod creator;
mod eventbridge;
mod manual;
pub mod sqs;

pub use manual::payload_key;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Place, Settings};
use crate::kinds::buckets::BucketTarget;
use crate::kinds::nodes::NodeId;
use crate::model::report::Outcome;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    Manual,
    Creation,
    Drift,
    TableChange,
    Schedule,
}

impl Cause {
    /// The schedule finds the drift whose event was lost.
    pub fn finds_drift(self) -> bool {
        matches!(self, Self::Drift | Self::Schedule)
    }
}

/// The work that one payload asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub cause: Cause,
    /// The event's id. A manual payload has none.
    pub trigger: Option<String>,
    pub dry_run: bool,
    pub buckets: Vec<BucketTarget>,
    pub nodes: Vec<NodeId>,
    pub activations: Vec<String>,
    pub policies: bool,
    pub sweep_buckets: bool,
    pub sweep_nodes: bool,
    pub skipped: Vec<Outcome>,
}

/// The key that a mistake is under, if any, and the cause with its mend.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the payload is invalid: {message}; {mend}")]
pub struct PayloadError {
    pub key: Option<String>,
    pub message: String,
    pub mend: String,
}

impl PayloadError {
    pub fn new(key: Option<&str>, message: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { key: key.map(Into::into), message: message.into(), mend: mend.into() }
    }
}

impl Request {
    pub fn parse(payload: &Value, place: &Place, settings: &Settings) -> Result<Self, PayloadError> {
        let Some(keys) = payload.as_object() else {
            return Err(PayloadError::new(None, "it is not a JSON object", manual::EXAMPLE));
        };
        let mut request = if keys.contains_key("detail-type") {
            eventbridge::request(payload, place, settings)?
        } else {
            manual::request(keys, place)?
        };
        request.dry_run = manual::flag(keys, "dry_run")?;
        Ok(request)
    }

    pub fn sweep(self) -> Self {
        Self { sweep_buckets: true, sweep_nodes: true, policies: true, ..self }
    }

    pub fn names_nothing(&self) -> bool {
        self.buckets.is_empty()
            && self.nodes.is_empty()
            && self.activations.is_empty()
            && !(self.policies || self.sweep_buckets || self.sweep_nodes)
    }
}

/// The text goes into a host name, so it is held to the shape of a region.
pub fn is_region(text: &str) -> bool {
    let parts: Vec<_> = text.split('-').collect();
    let Some((number, words)) = parts.split_last() else { return false };
    let all = |part: &str, allowed: fn(&u8) -> bool| {
        !part.is_empty() && part.len() < 16 && part.as_bytes().iter().all(allowed)
    };
    (2..=3).contains(&words.len())
        && words.iter().all(|word| all(word, u8::is_ascii_lowercase))
        && all(number, u8::is_ascii_digit)
}

/// Old buckets in us-east-1 may have capitals, underscores and up to 255 characters.
pub fn is_bucket_name(text: &str) -> bool {
    (3..=255).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && text.bytes().any(|byte| byte.is_ascii_alphanumeric())
}

const DIRECTORY_BUCKET: &str = "directory buckets are not managed";
const EC2_INSTANCE: &str = "it is an EC2 instance, and only hybrid (mi-) nodes are managed";

fn is_directory_bucket(name: &str) -> bool {
    name.ends_with("--x-s3")
}

fn is_ec2_id(text: &str) -> bool {
    text.strip_prefix("i-")
        .is_some_and(|digits| matches!(digits.len(), 8 | 17) && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

struct Arn<'a> {
    service: &'a str,
    region: &'a str,
    account: &'a str,
    resource: &'a str,
}

impl<'a> Arn<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        match text.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, service, region, account, resource] => Some(Self { service, region, account, resource }),
            _ => None,
        }
    }

    fn bucket(text: &'a str) -> Option<&'a str> {
        Self::parse(text).filter(|arn| arn.service == "s3" && arn.account.is_empty()).map(|arn| arn.resource)
    }
}

#[cfg(test)]
mod tests;
