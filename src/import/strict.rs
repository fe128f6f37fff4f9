//! Reads values strictly: a key that is not known, or a value that is not resolved, is a mistake.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::Import;
use super::obstacle::At;
use super::value::{Data, Val};
use crate::document::{quoted, suggestion};

/// Part of a rule, under the table's names.
pub type TableFields = Map<String, Value>;

/// The keys of a tag that is written as a block.
#[derive(Clone, Copy)]
pub struct TagKeys {
    pub key: &'static str,
    pub value: &'static str,
}

pub const API_TAG: TagKeys = TagKeys { key: "Key", value: "Value" };

/// In Terraform, a resource's own tags over the provider's `default_tags`.
pub const ALL_TAGS: &str = "tags_all";

pub struct SourceTag {
    pub key: String,
    pub value: String,
    pub at: At,
}

/// Text for a place in the table where `${` would otherwise be refused.
pub fn escaped(text: &str) -> String {
    text.replace("${", "$${")
}

pub fn literal(text: &str) -> Value {
    escaped(text).into()
}

/// A map of the fields that have a value.
pub fn present<const N: usize>(fields: [(&str, Option<Value>); N]) -> TableFields {
    let empty =
        |value: &Value| value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty);
    fields.into_iter().filter_map(|(key, value)| Some((key.into(), value.filter(|value| !empty(value))?))).collect()
}

impl Import<'_> {
    pub(super) fn refuse(&mut self, value: &Val, what: &str, wanted: &str) {
        if let Some(obstacle) = value.obstacle() {
            self.error(value.at, format!("{what} cannot be resolved: {}", obstacle.why), obstacle.mend());
        } else if let Data::Retyped(text, boolean) = &value.data {
            let deployed = boolean.map_or("a number or a date".into(), |boolean| format!("`{boolean}`"));
            let message = format!("{what} is ambiguous: CloudFormation reads a bare {} as {deployed}", quoted(text));
            self.error(value.at, message, "put in quotes the text that is really deployed");
        } else {
            self.error(value.at, format!("{what} must be {wanted}"), "correct it");
        }
    }

    /// A block's keys are checked, and a list of one block stands for the block.
    pub(super) fn block<'v>(&mut self, value: &'v Val, what: &str, known: &[&str]) -> Option<&'v Val> {
        match &value.data {
            Data::Map(_) => {
                self.check_keys(value, what, known);
                return Some(value);
            }
            Data::List(items) => match &items[..] {
                [only] => return self.block(only, what, known),
                _ => self.refuse(items.get(1).unwrap_or(value), what, "given once"),
            },
            _ => self.refuse(value, what, "a block"),
        }
        None
    }

    pub(super) fn check_keys(&mut self, block: &Val, what: &str, known: &[&str]) {
        let mut seen = HashSet::new();
        for (key, child) in block.entries() {
            if self.has_given_up() {
                return;
            }
            let is_unset = self.from_state && child.is_blank();
            if !seen.insert(key) {
                self.error(child.at, format!("{} is given twice in {what}", quoted(key)), "keep one");
            } else if !known.contains(&key.as_str()) && !is_unset {
                let mend = match suggestion(key, known.iter().copied()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!(
                        "if it is valid there, the table cannot express it; known keys are {}",
                        known.join(", ")
                    ),
                };
                self.error(child.at, format!("unknown or misplaced key {} in {what}", quoted(key)), mend);
            }
        }
    }

    /// The child under `key`, unless it is unset.
    pub(super) fn child<'v>(&self, parent: &'v Val, key: &str) -> Option<&'v Val> {
        let child = parent.get(key)?;
        let is_unset = child.is_empty_list() || self.from_state && child.is_blank();
        if is_unset { None } else { Some(child) }
    }

    pub(super) fn inner<'v>(&mut self, parent: &'v Val, key: &str, known: &[&str]) -> Option<&'v Val> {
        self.block(self.child(parent, key)?, &format!("`{key}`"), known)
    }

    /// The items under `key`, where one may stand alone.
    pub(super) fn each<'v>(&self, parent: &'v Val, key: &str) -> Vec<&'v Val> {
        fn flat(value: &Val) -> Vec<&Val> {
            match &value.data {
                Data::List(items) => items.iter().flat_map(flat).collect(),
                Data::Null => Vec::new(),
                _ => vec![value],
            }
        }
        self.child(parent, key).map(flat).unwrap_or_default()
    }

    pub(super) fn scalar(&mut self, value: &Val, what: &str) -> Option<String> {
        let text = value.as_text();
        if text.is_none() {
            self.refuse(value, what, "text");
        }
        text
    }

    pub(super) fn text(&mut self, parent: &Val, key: &str) -> Option<String> {
        self.scalar(self.child(parent, key)?, &format!("`{key}`"))
    }

    pub(super) fn number(&mut self, parent: &Val, key: &str) -> Option<i64> {
        let value = self.child(parent, key)?;
        let whole = value.as_number().filter(|number| number.fract() == 0.0).map(|number| number as i64);
        if whole.is_none() {
            self.refuse(value, &format!("`{key}`"), "a whole number");
        }
        whole
    }

    /// Where 0 is no valid value, Terraform's JSON uses it for "unset".
    pub(super) fn positive(&mut self, parent: &Val, key: &str) -> Option<i64> {
        self.number(parent, key).filter(|number| !(self.from_state && *number == 0))
    }

    pub(super) fn boolean(&mut self, parent: &Val, key: &str) -> Option<bool> {
        let value = self.child(parent, key)?;
        let boolean = value.as_bool();
        if boolean.is_none() {
            self.refuse(value, &format!("`{key}`"), "true or false");
        }
        boolean
    }

    /// Tags from a list of blocks with the keys in `listed`, or else from a map. Repeated keys are all kept.
    pub(super) fn source_tags(&mut self, parent: &Val, key: &str, listed: Option<TagKeys>) -> Vec<SourceTag> {
        let mut tags = Vec::new();
        for item in self.each(parent, key) {
            let what = format!("`{key}`");
            if let Some(keys) = listed {
                if let Some(tag) = self.listed_tag(item, &what, keys) {
                    tags.push(tag);
                }
            } else if let Data::Map(entries) = &item.data {
                for (key, value) in entries.iter() {
                    if let Some(text) = self.scalar(value, &format!("the tag {}", quoted(key))) {
                        tags.push(SourceTag { key: key.clone(), value: text, at: value.at });
                    }
                }
            } else {
                self.refuse(item, &what, "a map");
            }
        }
        tags
    }

    fn listed_tag(&mut self, item: &Val, what: &str, keys: TagKeys) -> Option<SourceTag> {
        let tag = self.block(item, what, &[keys.key, keys.value])?;
        // Not through `child`: empty text is a real value here.
        let mut part = |name: &str| {
            let Some(value) = tag.get(name) else {
                self.refuse(tag, what, &format!("a tag with a `{name}`"));
                return None;
            };
            self.scalar(value, &format!("`{name}`"))
        };
        let key = part(keys.key);
        let value = part(keys.value);
        Some(SourceTag { key: key?, value: value?, at: tag.at })
    }

    /// Tags for the table, where each key stands once.
    pub(super) fn tag_map(&mut self, source: Vec<SourceTag>) -> Value {
        let mut tags = Map::new();
        for SourceTag { key, value, at } in source {
            if tags.insert(escaped(&key), literal(&value)).is_some() {
                self.error(at, format!("the tag {} is given twice", quoted(&key)), "keep the value that is meant");
            }
        }
        tags.into()
    }

    pub(super) fn tags(&mut self, parent: &Val, key: &str, listed: Option<TagKeys>) -> Value {
        let source = self.source_tags(parent, key, listed);
        self.tag_map(source)
    }

    /// The one of several spellings of a key that `parent` uses, or else the first.
    pub(super) fn spelling<'k>(&mut self, parent: &Val, spellings: &[&'k str]) -> &'k str {
        let used: Vec<_> = spellings.iter().filter(|key| self.child(parent, key).is_some()).collect();
        if let [first, second, ..] = used[..] {
            self.error(
                parent.place_of(second),
                format!("`{first}` and `{second}` say the same thing twice"),
                "keep one",
            );
        }
        used.first().copied().or(spellings.first()).copied().unwrap_or_default()
    }
}
