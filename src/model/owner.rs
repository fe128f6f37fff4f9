//! The owner name, which one installation of tagwright puts in its tag keys and lifecycle rule IDs.

use std::fmt;
use std::str::FromStr;

/// The owner name, `tagwright` by default. Installations with different owners leave each other's tags, lifecycle rules
/// and snapshot policies alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner(String);

impl Owner {
    /// The start of this owner's tag keys and lifecycle rule IDs.
    pub fn prefix(&self) -> String {
        format!("{self}:")
    }

    /// The key of the marker, the tag that records which of a resource's tags tagwright added.
    pub fn marker_key(&self) -> String {
        format!("{self}:managed")
    }

    /// True if the key is `OWNER:ignore`, the tag that opts a resource out. Case and punctuation do not matter, because
    /// someone who typed `Tagwright-Ignore` still meant to opt out.
    pub fn is_ignore_key(&self, key: &str) -> bool {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
        }
        letters(key).eq(letters(&self.0).chain("ignore".chars()))
    }

    /// The key of the tag that marks a snapshot policy as this owner's. Its value is the policy's name in the table.
    pub fn policy_key(&self) -> String {
        format!("{self}:policy")
    }

    /// True if the key is `OWNER:managed`, `OWNER:ignore` or `OWNER:policy`, ignoring case.
    pub fn is_own_key(&self, key: &str) -> bool {
        self.is_ignore_key(key)
            || [self.marker_key(), self.policy_key()].iter().any(|own| own.eq_ignore_ascii_case(key))
    }

    /// Turns a lifecycle rule's `id` in the table into its ID in S3.
    pub fn rule_id(&self, id: &str) -> String {
        format!("{self}:{id}")
    }

    /// Turns a lifecycle rule's ID in S3 into its `id` in the table. None if the rule is not this owner's.
    pub fn table_id<'a>(&self, rule_id: &'a str) -> Option<&'a str> {
        rule_id.strip_prefix(&self.0)?.strip_prefix(':')
    }
}

impl Default for Owner {
    fn default() -> Self {
        Self("tagwright".into())
    }
}

impl FromStr for Owner {
    type Err = String;

    /// A name may not contain a colon. Lifecycle rule IDs start with `OWNER:`, so an owner named `a` would mistake the
    /// rules of an owner named `a:b` for its own.
    fn from_str(name: &str) -> Result<Self, String> {
        let legal = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if legal && (1..=40).contains(&name.len()) && !name.eq_ignore_ascii_case("aws") {
            return Ok(Self(name.into()));
        }
        let name = crate::document::quoted(name);
        Err(format!("{name} cannot be an owner name; use 1 to 40 letters, digits, `.`, `_` or `-`, and not `aws`"))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
