//! The catalogue of resource types. The generator in the repository's `catalogue/` folder writes `generated/`.
//!
//! A table may select hundreds of types, while one event concerns only one. So each type has a small summary that is
//! compiled in (`Type`), and `Details` that are parsed from JSON when the type is first used.

mod generated;
mod ids;
pub mod paths;
pub mod permissions;
mod records;
mod services;
#[cfg(test)]
mod tests;
pub mod wire;

use std::cmp::Ordering;
use std::sync::OnceLock;

pub use generated::{NEWEST_EDITION, TYPES};
pub use ids::{IdAt, IdPattern};
pub use records::RecordedCall;
use serde::{Deserialize, Serialize};
pub use services::{Meaning, Protocol, Service};
use wire::Way;

use crate::model::{ParentType, TagLimits, Taggable};

const DETAILS: &str = include_str!("generated/details.jsonl");
/// The maximum number of values in one EC2 filter.
const FILTER_VALUES: usize = 200;

pub struct Type {
    pub taggable: Taggable,
    /// The `eventSource` in this type's CloudTrail records, without `.amazonaws.com`.
    pub event_source: &'static str,
    /// The prefix of the type's ids, such as `vol-`. It is set only if a bare id is enough to identify the type.
    pub id_prefix: Option<&'static str>,
    pub parent: Option<ParentType>,
    /// The facts that rules can use for this type, besides those that every type has.
    pub facts: &'static [&'static str],
    /// True if launching an instance can create resources of this type, as it does volumes and network interfaces.
    pub comes_with_launch: bool,
    /// True if the service may answer "not found" for minutes after a resource is created.
    pub is_slow_to_appear: bool,
    is_batched: bool,
    details: OnceLock<Box<Details>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Details {
    #[serde(rename = "name")]
    _name: &'static str,
    /// The form of the type's ARNs, with variables such as `${Region}` and `${CrawlerName}`.
    pub arn: &'static str,
    /// The APIs that serve this type. Most types have one. Load balancers have two, because the classic ones have an
    /// API of their own.
    pub ways: Vec<Way>,
    #[serde(default)]
    pub creations: Vec<RecordedCall>,
    /// The calls that attach a resource to its parent, such as AttachVolume.
    #[serde(default)]
    pub attachments: Vec<RecordedCall>,
    /// The name of the EC2 filter that limits a listing to the children of one parent.
    pub parent_filter: Option<&'static str>,
    /// A pattern that captures the parent's id from a resource's id. For example, a Lambda function's log group is
    /// named after the function.
    parent_in_id: Option<IdPattern>,
    /// Matches the ids of the defaults that AWS creates in every account, such as RDS's default parameter groups.
    aws_managed_ids: Option<IdPattern>,
    pub evidence: Evidence,
}

/// The strongest reason to believe that a type's row is right.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// A resource was listed, tagged and untagged on moto or ministack.
    Emulator,
    /// The listing matches a recorded reply from AWS.
    Recording,
    /// Two of AWS's models agree.
    Models,
}

impl Type {
    pub fn named(name: &str) -> Option<&'static Self> {
        TYPES.binary_search_by_key(&name, |kind| kind.taggable.name).ok().map(|index| &TYPES[index])
    }

    pub fn details(&self) -> &Details {
        self.details.get_or_init(|| parse(self.details_as_json()))
    }

    pub fn details_as_json(&self) -> &'static str {
        line_named(DETAILS, self.taggable.name)
    }

    /// How many resources one call can describe.
    pub fn batch(&self) -> usize {
        if self.is_batched { FILTER_VALUES } else { 1 }
    }

    /// Whether `text` is a well-formed id for this type.
    pub fn is_id(&self, text: &str) -> bool {
        self.id_prefix.is_none_or(|prefix| text.starts_with(prefix)) && self.way_to(text).is_some()
    }

    pub fn way_to(&self, id: &str) -> Option<&Way> {
        self.details().ways.iter().find(|way| way.ids.allow(id))
    }

    pub fn is_managed_by_aws(&self, id: &str) -> bool {
        self.details().aws_managed_ids.as_ref().is_some_and(|ids| ids.matches(id))
    }

    pub fn parent_in_id<'a>(&self, id: &'a str) -> Option<&'a str> {
        self.details().parent_in_id.as_ref()?.capture(id)
    }
}

fn parse<T: Deserialize<'static>>(line: &'static str) -> T {
    serde_json::from_str(line).expect("a test parses every line of the catalogue")
}

/// Returns the line of a generated file that starts with `{"name":"NAME"`, or an empty text if there is none. The lines
/// are sorted by name. A binary search lets a cold start load only a few pages of the file.
fn line_named(mut lines: &'static str, name: &str) -> &'static str {
    while !lines.is_empty() {
        let start = lines[..lines.len() / 2].rfind('\n').map_or(0, |newline| newline + 1);
        let (line, after) = lines[start..].split_once('\n').unwrap_or((&lines[start..], ""));
        match line.split('"').nth(3).cmp(&Some(name)) {
            Ordering::Less => lines = after,
            Ordering::Equal => return line,
            Ordering::Greater => lines = &lines[..start],
        }
    }
    ""
}

/// The builder methods that the generated rows use.
impl Type {
    /// `name` must start with the service name in the type's ARNs, as `ec2:volume` does. `lead` is the text before the
    /// id in those ARNs, such as `volume/`.
    const fn new(name: &'static str, lead: &'static str, edition: u8) -> Self {
        let mut colon = 0;
        while colon < name.len() && name.as_bytes()[colon] != b':' {
            colon += 1;
        }
        let service = name.split_at(colon).0;
        Self {
            taggable: Taggable { edition, ..Taggable::new(name, service, lead) },
            event_source: service,
            id_prefix: None,
            parent: None,
            facts: &[],
            comes_with_launch: false,
            is_slow_to_appear: false,
            is_batched: false,
            details: OnceLock::new(),
        }
    }

    const fn global(mut self) -> Self {
        self.taggable.is_global = true;
        self
    }

    const fn by_name_only(mut self) -> Self {
        self.taggable.by_name_only = true;
        self
    }

    const fn backed_up(mut self) -> Self {
        self.taggable.can_be_backed_up = true;
        self
    }

    const fn only_with_tag_apis(mut self) -> Self {
        self.taggable.needs_tag_apis = true;
        self
    }

    const fn no_region_in_arn(mut self) -> Self {
        self.taggable.arn_has_region = false;
        self
    }

    const fn no_account_in_arn(mut self) -> Self {
        self.taggable.arn_has_account = false;
        self
    }

    const fn limits(mut self, limits: &'static TagLimits) -> Self {
        self.taggable.limits = limits;
        self
    }

    const fn recycled_as(mut self, name: &'static str) -> Self {
        self.taggable.recycle_bin_type = Some(name);
        self
    }

    const fn batched(mut self) -> Self {
        self.is_batched = true;
        self
    }

    const fn slow_to_appear(mut self) -> Self {
        self.is_slow_to_appear = true;
        self
    }

    const fn launched(mut self) -> Self {
        self.comes_with_launch = true;
        self
    }

    const fn recorded_by(mut self, event_source: &'static str) -> Self {
        self.event_source = event_source;
        self
    }

    const fn id_prefix(mut self, prefix: &'static str) -> Self {
        self.id_prefix = Some(prefix);
        self
    }

    const fn child_of(mut self, name: &'static str, since_edition: u8) -> Self {
        self.parent = Some(ParentType { name, since_edition });
        self
    }

    const fn facts(mut self, facts: &'static [&'static str]) -> Self {
        self.facts = facts;
        self
    }
}
