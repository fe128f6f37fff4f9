//! Describes the format of a type's ids, and where to find an id in a CloudTrail record or an API reply.

use std::sync::OnceLock;

use regex_lite::Regex;
use serde::Deserialize;

use crate::model::{Arn, Taggable};

/// The longest id accepted, in bytes. AWS's longest names are 255 Unicode characters, or 512 ASCII characters plus a
/// suffix.
const MAX_ID_BYTES: usize = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ids {
    /// An EC2-style id: this prefix, followed by 8 or 17 hex digits.
    Hex(&'static str),
    /// An id that matches this pattern. The pattern must not match a sub-resource, such as a Lambda function's version.
    Like(IdPattern),
}

impl Ids {
    pub fn allow(&self, text: &str) -> bool {
        match self {
            Self::Hex(prefix) => text.strip_prefix(prefix).is_some_and(|digits| {
                matches!(digits.len(), 8 | 17) && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            }),
            Self::Like(pattern) => pattern.matches(text),
        }
    }
}

/// A regular expression for a whole id. It is compiled when it is first used.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct IdPattern {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl IdPattern {
    pub fn matches(&self, id: &str) -> bool {
        id.len() <= MAX_ID_BYTES && self.regex().is_match(id)
    }

    /// Returns the part of the id that the first group matches.
    pub fn capture<'a>(&self, id: &'a str) -> Option<&'a str> {
        Some(self.regex().captures(id)?.get(1)?.as_str())
    }

    fn regex(&self) -> &Regex {
        let compile = || Regex::new(&format!("^(?:{})$", self.text)).expect("a test compiles every pattern");
        self.compiled.get_or_init(compile)
    }
}

/// The path to a resource's id in a record or reply. The variant says in which form the id appears there.
#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "form", content = "path", rename_all = "snake_case")]
pub enum IdAt {
    Id(&'static str),
    Arn(&'static str),
    /// Text that has the id after its last `/`, such as a queue's URL.
    Tail(&'static str),
    /// A template with several paths in braces, such as `{DomainId}/{SpaceName}`.
    Parts(&'static str),
}

impl IdAt {
    pub fn path(self) -> &'static str {
        let (Self::Id(path) | Self::Arn(path) | Self::Tail(path) | Self::Parts(path)) = self;
        path
    }

    /// Returns the texts that hold ids. `find` looks up one path in the reply or record. For `Parts`, the result is the
    /// filled-in template, or nothing if a part is missing.
    pub fn texts<'a>(self, find: impl Fn(&'static str) -> Vec<&'a str>) -> Vec<String> {
        let Self::Parts(template) = self else { return find(self.path()).into_iter().map(Into::into).collect() };
        // Splitting at the braces gives literal text and paths in turn.
        let parts = template.split(['{', '}']).enumerate();
        let filled = parts.map(|(index, part)| if index % 2 == 0 { Some(part) } else { find(part).first().copied() });
        filled.collect::<Option<String>>().into_iter().collect()
    }

    /// Extracts the id from one of `texts`. The result is not validated; use `Type::is_id` for that.
    pub fn id_in<'a>(self, found: &'a str, taggable: &Taggable) -> Option<&'a str> {
        match self {
            Self::Id(_) | Self::Parts(_) => Some(found),
            Self::Arn(_) => taggable.id_in(Arn::parse(found)?),
            Self::Tail(_) => found.rsplit('/').next(),
        }
    }
}
