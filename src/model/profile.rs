//! What AWS Organizations says of an account.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Tags;

/// A part is None if it was not asked for, or could not be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub read_at: DateTime<Utc>,
    pub asked: ProfileParts,
    /// False too for an account that is not in the organization.
    pub is_active: Option<bool>,
    pub name: Option<String>,
    pub ou: Option<String>,
    pub tags: Option<Tags>,
}

/// Each costs calls of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfileParts {
    /// The name, and whether it is active.
    pub description: bool,
    pub ou: bool,
    pub tags: bool,
}

impl ProfileParts {
    pub const ALL: Self = Self { description: true, ou: true, tags: true };

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn includes(self, other: Self) -> bool {
        self.description >= other.description && self.ou >= other.ou && self.tags >= other.tags
    }
}
