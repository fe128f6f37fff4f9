//! Describes the format of a type's ids, and where to find an id in a CloudTrail record or an API reply.

use std::cell::RefCell;
use std::collections::HashMap;

use regex_lite::Regex;
use serde::Serialize;

use crate::model::{Arn, Taggable};

/// The longest id accepted, in bytes. AWS's longest names are 255 Unicode characters, or 512 ASCII characters plus a
/// suffix.
const MAX_ID_BYTES: usize = 1024;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ids {
    /// An EC2-style id: this prefix, followed by 8 or 17 hex digits.
    Hex(&'static str),
    /// A regular expression for the whole id. It must not match a sub-resource, such as a Lambda function's version.
    Like(&'static str),
}

impl Ids {
    pub fn allow(self, text: &str) -> bool {
        thread_local! {
            static COMPILED: RefCell<HashMap<&'static str, Option<Regex>>> = RefCell::default();
        }
        match self {
            Self::Hex(prefix) => text.strip_prefix(prefix).is_some_and(|digits| {
                matches!(digits.len(), 8 | 17) && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            }),
            Self::Like(_) if text.len() > MAX_ID_BYTES => false,
            Self::Like(pattern) => COMPILED.with_borrow_mut(|compiled| {
                let whole = compiled.entry(pattern).or_insert_with(|| Regex::new(&format!("^(?:{pattern})$")).ok());
                whole.as_ref().is_some_and(|whole| whole.is_match(text))
            }),
        }
    }
}

/// The path to a resource's id in a record or reply. The variant says in which form the id appears there.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "form", content = "path", rename_all = "snake_case")]
pub enum IdAt {
    Id(&'static str),
    Arn(&'static str),
    /// Text that has the id after its last `/`, such as a queue's URL.
    Tail(&'static str),
}

impl IdAt {
    pub fn path(self) -> &'static str {
        let (Self::Id(path) | Self::Arn(path) | Self::Tail(path)) = self;
        path
    }

    /// Extracts the id from the text that was found at the path. The result is not validated; use `Type::is_id` for
    /// that.
    pub fn id_in<'a>(self, found: &'a str, taggable: &Taggable) -> Option<&'a str> {
        match self {
            Self::Id(_) => Some(found),
            Self::Arn(_) => taggable.id_in(Arn::parse(found)?),
            Self::Tail(_) => found.rsplit('/').next(),
        }
    }
}
