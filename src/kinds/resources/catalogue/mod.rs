//! The catalogue of supported resource types. Each type has one row, which holds everything that tagwright knows about
//! it.
//!
//! The rows are constants, so nothing is built or parsed when the program starts.

mod ids;
pub mod paths;
pub mod permissions;
mod records;
mod rows;
#[cfg(test)]
mod tests;
pub mod wire;

pub use ids::{IdAt, Ids};
pub use records::RecordedCall;
pub use rows::TYPES;
use wire::{Lookup, Way};

use crate::model::{TagLimits, Taggable};

/// The maximum number of values in one EC2 filter.
const FILTER_VALUES: usize = 200;

#[derive(Clone, Copy)]
pub struct Type {
    pub taggable: Taggable,
    /// The prefix of the type's ids, such as `vol-`. It is set only for EC2-style ids, where the prefix shows the type,
    /// so users can give the id without an ARN.
    pub id_prefix: Option<&'static str>,
    /// The type of the resource's parent, such as `ec2:instance` for a volume.
    pub parent: Option<&'static str>,
    /// True if launching an instance can create resources of this type, as it does volumes and network interfaces.
    pub comes_with_launch: bool,
    /// How many resources one call can describe.
    pub batch: usize,
    /// True for a global type, such as a CloudFront distribution. Its events and API calls are in us-east-1.
    pub is_global: bool,
    /// True if the service may answer "not found" for minutes after a resource is created.
    pub is_slow_to_appear: bool,
    /// The fixed id of a resource that AWS creates and manages itself, such as the backup vault
    /// `aws/efs/automatic-backup-vault`. Nothing but the id shows that AWS manages it.
    pub aws_managed_id: Option<&'static str>,
    pub creations: &'static [RecordedCall],
    /// The calls that attach a resource to its parent, such as AttachVolume.
    pub attachments: &'static [RecordedCall],
    /// The name of the EC2 filter that limits a listing to the children of one parent.
    pub parent_filter: Option<&'static str>,
    way: Way,
    /// The calls for an older form of this type that has its own API and id format, such as classic load balancers.
    older_way: Option<&'static Way>,
}

impl Type {
    pub fn named(name: &str) -> Option<&'static Self> {
        TYPES.iter().find(|kind| kind.taggable.name == name)
    }

    /// Whether `text` is a well-formed id for this type.
    pub fn is_id(&self, text: &str) -> bool {
        self.way_to(text).is_some()
    }

    /// Whether this type has the named fact: `instance_type`, `volume_type` or `vpc_id`.
    pub fn has_fact(&self, name: &str) -> bool {
        self.facts().any(|fact| fact == name)
    }

    /// The names of the facts that rules can use for this type, in addition to the facts that every type has.
    pub fn facts(&self) -> impl Iterator<Item = &'static str> {
        self.way.list.facts.iter().filter_map(|(fact, _)| fact.name())
    }

    pub fn ways(&self) -> impl Iterator<Item = &Way> {
        std::iter::once(&self.way).chain(self.older_way)
    }

    pub fn way_to(&self, id: &str) -> Option<&Way> {
        self.ways().find(|way| way.ids.allow(id))
    }
}

/// The builder methods that the catalogue's rows use.
impl Type {
    /// `name` is the type's name, such as `ec2:volume`. The part before its colon must be the service name that the
    /// type's ARNs use. `lead` is the text just before the id in those ARNs, such as `volume/`.
    const fn new(name: &'static str, lead: &'static str, creations: &'static [RecordedCall], way: Way) -> Self {
        let mut colon = 0;
        while colon < name.len() && name.as_bytes()[colon] != b':' {
            colon += 1;
        }
        let is_global = way.list.call.service.is_global;
        Self {
            taggable: Taggable {
                is_global,
                arn_has_region: !is_global,
                ..Taggable::new(name, name.split_at(colon).0, lead)
            },
            id_prefix: if let Ids::Hex(prefix) = way.ids { Some(prefix) } else { None },
            parent: None,
            comes_with_launch: false,
            batch: if let Lookup::Filter(_) = way.lookup { FILTER_VALUES } else { 1 },
            is_global,
            is_slow_to_appear: false,
            aws_managed_id: None,
            creations,
            attachments: &[],
            parent_filter: None,
            way,
            older_way: None,
        }
    }

    const fn limits(mut self, limits: TagLimits) -> Self {
        self.taggable.limits = limits;
        self
    }

    const fn no_account_in_arn(mut self) -> Self {
        self.taggable.arn_has_account = false;
        self
    }

    const fn backed_up(mut self) -> Self {
        self.taggable.can_be_backed_up = true;
        self
    }

    const fn recycled_as(mut self, name: &'static str) -> Self {
        self.taggable.recycle_bin_type = Some(name);
        self
    }

    const fn slow_to_appear(self) -> Self {
        Self { is_slow_to_appear: true, ..self }
    }

    const fn only_with_tag_apis(self) -> Self {
        Self { taggable: Taggable { needs_tag_apis: true, ..self.taggable }, ..self }
    }

    const fn aws_manages(self, id: &'static str) -> Self {
        Self { aws_managed_id: Some(id), ..self }
    }

    const fn child_of(self, parent: &'static str, filter: &'static str) -> Self {
        Self { parent: Some(parent), parent_filter: Some(filter), ..self }
    }

    const fn launched(self) -> Self {
        Self { comes_with_launch: true, ..self }
    }

    const fn attached(self, attachments: &'static [RecordedCall]) -> Self {
        Self { attachments, ..self }
    }

    const fn or_older(self, way: &'static Way) -> Self {
        Self { older_way: Some(way), ..self }
    }
}
