//! How one resource stands against the table's requirements.

use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Tags;
use crate::document::Span;

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    /// Where in the table each rule is that matches it, or may.
    pub rules_in_play: Vec<Span>,
    pub checks: Vec<Check>,
    /// Requirements that may apply to it, but could not be checked.
    pub unchecked: Vec<Checked>,
    /// A rule needs its parent, and it has none.
    pub lacks_parent: bool,
    /// Its value of the fact that an audit groups by.
    pub group: Option<String>,
    /// Its own reads cannot show whether this is met, so that is left to an audit.
    pub backup: Option<Box<BackupNeed>>,
}

/// One requirement, or one rename that cannot be made.
#[derive(Clone, Debug)]
pub struct Check {
    pub rule: Option<Rc<str>>,
    pub subject: Checked,
    /// None if it is met.
    pub breach: Option<Breach>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checked {
    Tag(Rc<str>),
    Rename(Rc<str>),
    Backup,
    /// It could not be read, so it is not even known what is required of it.
    Everything,
}

#[derive(Clone, Debug)]
pub struct Breach {
    pub problem: Problem,
    pub detail: String,
    pub apply_mends: bool,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    NoBackup,
    Unknown,
    Missing,
    WrongValue,
    Conflict,
}

/// The strictest `require_backup` on a volume, and what a policy would choose it by.
#[derive(Clone, Debug)]
pub struct BackupNeed {
    pub rule: Rc<str>,
    pub within_hours: u32,
    pub tags: Tags,
    pub tags_after_apply: Tags,
    pub created: Option<DateTime<Utc>>,
    pub instance: Option<String>,
    pub device: Option<String>,
}

impl Problem {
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
    /// Whether it breaks `require_tags`, before its plan is carried out or after.
    pub fn breaks_tags(&self, is_applied: bool) -> bool {
        let mut breaches = self.checks.iter().filter_map(|check| check.breach.as_ref());
        breaches.any(|Breach { problem, apply_mends, .. }| {
            matches!(problem, Problem::Missing | Problem::WrongValue) && !(is_applied && *apply_mends)
        })
    }
}
