//! The name under which one installation marks its work.

use std::fmt;
use std::str::FromStr;

/// Two installations with different owners leave each other's tags, rules and policies alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner(String);

impl Owner {
    pub fn marker_key(&self) -> String {
        format!("{self}:managed")
    }

    /// Whether this is `OWNER:ignore`, in any case and with any punctuation. Whoever typed it meant to opt out.
    pub fn is_ignore_key(&self, key: &str) -> bool {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
        }
        letters(key).eq(letters(&self.0).chain("ignore".chars()))
    }

    pub fn policy_key(&self) -> String {
        format!("{self}:policy")
    }

    /// Whether this is any of the keys above, in any case.
    pub fn is_own_key(&self, key: &str) -> bool {
        self.is_ignore_key(key)
            || [self.marker_key(), self.policy_key()].iter().any(|own| own.eq_ignore_ascii_case(key))
    }

    /// The ID in S3 of the table's lifecycle rule `id`.
    pub fn rule_id(&self, id: &str) -> String {
        format!("{self}:{id}")
    }

    /// The table's id for a rule in S3, if the rule is this owner's.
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

    /// No colon, so that no owner's prefix is part of another's.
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
