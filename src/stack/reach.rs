//! The stack's `Reach` parameter, which decides the resource types that the function's role may tag.

use crate::kinds::{buckets, nodes};
use crate::model::Taggable;

/// The values of `Reach`, narrowest first. Each allows all the resource types that the narrower ones allow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Only S3 buckets and hybrid nodes.
    None,
    Ec2,
    All,
}

impl Reach {
    pub const NARROWEST_FIRST: [Self; 3] = [Self::None, Self::Ec2, Self::All];

    /// The narrowest reach that covers a resource type. No reach covers the types of later editions, because an upgrade
    /// must not give a deployed stack new rights.
    pub fn needed_for(kind: &Taggable) -> Option<Self> {
        if [buckets::TAGGABLE.name, nodes::TAGGABLE.name].contains(&kind.name) {
            Some(Self::None)
        } else if kind.edition > 1 {
            None
        } else if kind.service == "ec2" {
            Some(Self::Ec2)
        } else {
            Some(Self::All)
        }
    }

    pub fn parse(value: &str) -> Option<Self> {
        Self::NARROWEST_FIRST.into_iter().find(|reach| reach.as_str() == value)
    }

    /// The parameter's value in the CloudFormation template.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Ec2 => "ec2",
            Self::All => "all",
        }
    }
}
