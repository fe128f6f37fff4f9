//! An account's details from AWS Organizations.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Tags;

/// The facts about an account that rules can use. A field is None if it was not requested, or could not be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub read_at: DateTime<Utc>,
    /// Which of the fields below were requested from Organizations.
    pub asked: ProfileParts,
    /// False if the account is not active, or is not in the organization.
    pub is_active: Option<bool>,
    pub name: Option<String>,
    /// The path of the account's organizational unit, such as `/Workloads/Prod`.
    pub ou: Option<String>,
    pub tags: Option<Tags>,
}

/// Which parts of a profile to read. Each part costs extra calls to Organizations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfileParts {
    /// The account's name, and whether the account is active.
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
