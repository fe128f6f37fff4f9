//! Whether one resource meets the table's requirements, which are `require_tags` and `require_backup`.

use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Tags;
use super::terraform::Managed;
use crate::document::Span;

/// The result of checking one resource against the table. Planning produces it, and `tagwright audit` reports it.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    /// The rules that match the resource, each identified by its position in the table's text. This includes undecided
    /// rules, which may match but need a fact that is not available.
    pub rules_in_play: Vec<Span>,
    pub checks: Vec<Check>,
    /// The resource's tags as they are now. This is filled in only if the caller asked for it.
    pub tags: Option<Tags>,
    /// What Terraform manages on the resource. This is looked up only if there is a change to make or a finding.
    pub terraform: Managed,
    /// Requirements that may apply to the resource, but could not be checked.
    pub unchecked: Vec<Checked>,
    /// True if a rule uses the resource's parent, such as a volume's instance, but the resource has no parent.
    pub lacks_parent: bool,
    /// The resource's value for each fact that the audit groups by, such as `eu-west-1` for the region.
    pub groups: Vec<Option<String>>,
    /// A second id by which a bill may name the resource, such as an Aurora cluster's resource id.
    pub unique_id: Option<String>,
    /// The `require_backup` that applies to the resource. Only an audit checks it, because that takes extra AWS calls.
    pub backup: Option<Box<BackupNeed>>,
}

/// The result of checking one requirement. A rename that cannot be made is also recorded as a failed check.
#[derive(Clone, Debug)]
pub struct Check {
    /// The name of the rule that has the requirement. None if the resource could not be read.
    pub rule: Option<Rc<str>>,
    pub subject: Checked,
    /// How the check failed. None if the requirement is met.
    pub breach: Option<Breach>,
}

/// The thing that a check is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checked {
    /// The tag with this key.
    Tag(Rc<str>),
    /// A rename that involves this key.
    Rename(Rc<str>),
    Backup,
    /// The resource as a whole. This is used when it is not known which requirements apply, because the resource could
    /// not be read or a rule is undecided.
    Everything,
}

/// A requirement that a resource does not meet.
#[derive(Clone, Debug)]
pub struct Breach {
    pub problem: Problem,
    pub detail: String,
    /// True if `tagwright apply` would fix the problem.
    pub apply_mends: bool,
}

/// The ways to fail a check, from the most serious to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    NoBackup,
    /// The check could not be made, for example because a read failed.
    Unknown,
    /// A required tag is absent.
    Missing,
    WrongValue,
    /// A rename cannot be made, because the keys that it would merge have different values, or because another tool
    /// keeps reverting it.
    Conflict,
}

/// The strictest `require_backup` that applies to a resource, and the facts that the audit needs to check it.
#[derive(Clone, Debug)]
pub struct BackupNeed {
    pub rule: Rc<str>,
    /// The greatest allowed age of the resource's newest backup.
    pub within_hours: u32,
    pub tags: Tags,
    pub tags_after_apply: Tags,
    pub created: Option<DateTime<Utc>>,
    /// A volume's instance, or a database's cluster.
    pub parent: Option<String>,
    /// A database's permanent id, which tells its snapshots from those of an earlier database of the same name.
    pub unique_id: Option<String>,
    pub device: Option<String>,
}

impl Problem {
    #[cfg(feature = "cli")]
    pub fn headline(self, key: Option<&str>) -> String {
        let key = key.unwrap_or_default();
        match self {
            Self::NoBackup => "No backup".into(),
            Self::Unknown => "Unknown".into(),
            Self::Missing => format!("{key} is missing"),
            Self::WrongValue => format!("{key} has a wrong value"),
            Self::Conflict => format!("{key} cannot be renamed"),
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::NoBackup => "no_backup",
            Self::Unknown => "unknown",
            Self::Missing => "missing",
            Self::WrongValue => "wrong_value",
            Self::Conflict => "conflict",
        }
    }
}

impl Breach {
    /// Creates a breach that will remain even after `tagwright apply`.
    pub fn lasting(problem: Problem, detail: impl Into<String>) -> Self {
        Self { problem, detail: detail.into(), apply_mends: false }
    }
}

impl Checked {
    pub fn key(&self) -> Option<&str> {
        if let Self::Tag(key) | Self::Rename(key) = self { Some(key) } else { None }
    }
}

impl Assessment {
    /// True if the resource violates `require_tags`. Set `is_applied` once the resource's plan has been applied.
    /// Problems that the plan fixes are then not counted.
    pub fn breaks_tags(&self, is_applied: bool) -> bool {
        let mut breaches = self.checks.iter().filter_map(|check| check.breach.as_ref());
        breaches.any(|Breach { problem, apply_mends, .. }| {
            matches!(problem, Problem::Missing | Problem::WrongValue) && !(is_applied && *apply_mends)
        })
    }
}
