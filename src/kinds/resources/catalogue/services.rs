//! How to call each AWS service: its protocol, its hosts and its unusual errors.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::Deserialize;

const SERVICES: &str = include_str!("generated/services.jsonl");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// botocore's name for the service, such as `stepfunctions`.
    pub name: &'static str,
    /// The `serviceId` in AWS's API models. The name of the `AWS_ENDPOINT_URL_<SERVICE>` variable is derived from it.
    pub id: &'static str,
    pub signing_name: &'static str,
    pub protocol: Protocol,
    /// The part of the usual host name before the region, such as `api.ecr`.
    pub host: &'static str,
    /// The hosts that do not have the usual form, by the name of their region or partition. The four entries are for
    /// the standard, FIPS, dual-stack, and FIPS dual-stack endpoints. `None` means the usual host, and an empty text
    /// means that there is no such endpoint. If requests are signed for a fixed region, that region follows the host
    /// after a space.
    #[serde(default)]
    pub unusual_hosts: BTreeMap<&'static str, [Option<&'static str>; 4]>,
    #[serde(default)]
    pub headers: Vec<(&'static str, &'static str)>,
    /// Errors that have a special meaning in this service. Each entry has the error code, and some text that the error
    /// message must contain.
    #[serde(default)]
    pub errors: Vec<(&'static str, &'static str, Meaning)>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum Protocol {
    Ec2 { version: &'static str },
    Query { version: &'static str },
    Json { version: &'static str, target: &'static str },
    RestJson,
    RestXml { namespace: &'static str },
}

/// What one of a service's own errors means. Each variant except `Unavailable` becomes the `Fault` of the same name.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    Throttled,
    Gone,
    NotReady,
    Expired,
    /// The account has not turned the service on.
    Unavailable,
}

impl Service {
    /// Panics unless a type in the catalogue uses this service, or catalogue/overrides.yaml has it in `other_services`.
    pub fn named(name: &'static str) -> &'static Self {
        thread_local! {
            static PARSED: RefCell<BTreeMap<&'static str, &'static Service>> = RefCell::default();
        }
        let parse = || &*Box::leak(super::parse::<Box<Self>>(super::line_named(SERVICES, name)));
        PARSED.with_borrow_mut(|parsed| *parsed.entry(name).or_insert_with(parse))
    }
}
