//! Reads values strictly: a key that is not known, or a value that is not resolved, is a mistake.

use std::borrow::Borrow;
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::Import;
use super::notation::TagKeys;
use super::obstacle::At;
use super::value::{Data, Val};
use crate::document::{did_you_mean, quoted, suggestion};
use crate::model::Tag;

/// Part of a rule, under the table's names.
pub type TableFields = Map<String, Value>;

/// In Terraform, a resource's own tags over the provider's `default_tags`.
pub const ALL_TAGS: &str = "tags_all";

/// Text for a place in the table where `${` would otherwise be refused.
pub fn escaped(text: &str) -> String {
    text.replace("${", "$${")
}

pub fn literal(text: &str) -> Value {
    escaped(text).into()
}

/// The table lets one item stand for a list.
pub fn one_or_list(mut items: Vec<Value>) -> Value {
    if items.len() == 1 { items.remove(0) } else { items.into() }
}

pub fn tag_map(tags: &[Tag]) -> Value {
    tags.iter().map(|tag| (escaped(&tag.key), literal(&tag.value))).collect()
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
            self.error(value.at, format!("{what} cannot be resolved: {}", obstacle.why), obstacle.fix());
        } else if let Data::Retyped(text, boolean) = &value.data {
            let deployed = boolean.map_or("a number or a date".into(), |boolean| format!("`{boolean}`"));
            let message = format!("{what} is ambiguous: CloudFormation reads a bare {} as {deployed}", quoted(text));
            self.error(value.at, message, "put in quotes the text that is really deployed");
        } else {
            self.error(value.at, format!("{what} must be {wanted}"), "correct it");
        }
    }

    /// A block's keys are checked, and a list of one block stands for the block.
    pub(super) fn block<'v>(&mut self, value: &'v Val, what: &str, known: &[impl Borrow<str>]) -> Option<&'v Val> {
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

    pub(super) fn check_keys(&mut self, block: &Val, what: &str, known: &[impl Borrow<str>]) {
        let known: Vec<&str> = known.iter().map(Borrow::borrow).collect();
        let mut seen = HashSet::new();
        for (key, child) in block.entries() {
            if self.has_given_up() {
                return;
            }
            let is_unset = self.from_state && child.is_blank();
            if !seen.insert(key) {
                self.error(child.at, format!("{} is given twice in {what}", quoted(key)), "keep one");
            } else if !known.contains(&key.as_str()) && !is_unset {
                let fix = match suggestion(key, known.iter().copied()) {
                    Some(_) => did_you_mean(key, &known),
                    None => format!(
                        "if it is valid there, the table cannot express it; known keys are {}",
                        known.join(", ")
                    ),
                };
                self.error(child.at, format!("unknown or misplaced key {} in {what}", quoted(key)), fix);
            }
        }
    }

    /// The child under `key`, unless it is unset.
    pub(super) fn child<'v>(&self, parent: &'v Val, key: &str) -> Option<&'v Val> {
        let child = parent.get(key)?;
        let is_unset = child.is_empty_list() || self.from_state && child.is_blank();
        if is_unset { None } else { Some(child) }
    }

    pub(super) fn inner<'v>(&mut self, parent: &'v Val, key: &str, known: &[impl Borrow<str>]) -> Option<&'v Val> {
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

    /// The blocks under whichever of `spellings` is used.
    pub(super) fn blocks<'v>(&mut self, parent: &'v Val, spellings: &[String], known: &[String]) -> Vec<&'v Val> {
        let key = self.spelling(parent, spellings);
        self.each(parent, key).into_iter().filter_map(|item| self.block(item, &format!("`{key}`"), known)).collect()
    }

    /// What `read` makes of a value, which is refused if that is nothing.
    pub(super) fn read<T>(
        &mut self,
        value: &Val,
        what: &str,
        wanted: &str,
        read: impl Fn(&Val) -> Option<T>,
    ) -> Option<T> {
        let result = read(value);
        if result.is_none() {
            self.refuse(value, what, wanted);
        }
        result
    }

    pub(super) fn scalar(&mut self, value: &Val, what: &str) -> Option<String> {
        self.read(value, what, "text", Val::as_text)
    }

    pub(super) fn text(&mut self, parent: &Val, key: &str) -> Option<String> {
        self.scalar(self.child(parent, key)?, &format!("`{key}`"))
    }

    pub(super) fn number(&mut self, parent: &Val, key: &str) -> Option<i64> {
        self.read(self.child(parent, key)?, &format!("`{key}`"), "a whole number", Val::as_whole_number)
    }

    /// Where 0 is no valid value, Terraform's JSON uses it for "unset".
    pub(super) fn positive(&mut self, parent: &Val, key: &str) -> Option<i64> {
        self.number(parent, key).filter(|number| !(self.from_state && *number == 0))
    }

    pub(super) fn boolean(&mut self, parent: &Val, key: &str) -> Option<bool> {
        self.read(self.child(parent, key)?, &format!("`{key}`"), "true or false", Val::as_bool)
    }

    /// Tags from a list of blocks with the keys in `listed`, or else from a map. Repeated keys are all kept.
    pub(super) fn source_tags(&mut self, parent: &Val, key: &str, listed: Option<TagKeys>) -> Vec<(Tag, At)> {
        let what = format!("`{key}`");
        let mut tags = Vec::new();
        for item in self.each(parent, key) {
            if let Some(keys) = listed {
                tags.extend(self.listed_tag(item, &what, keys));
            } else if let Data::Map(entries) = &item.data {
                for (key, entry) in entries.iter() {
                    let value = self.scalar(entry, &format!("the tag {}", quoted(key)));
                    tags.extend(value.map(|value| (Tag { key: key.clone(), value }, entry.at)));
                }
            } else {
                self.refuse(item, &what, "a map");
            }
        }
        tags
    }

    fn listed_tag(&mut self, item: &Val, what: &str, keys: TagKeys) -> Option<(Tag, At)> {
        let tag = self.block(item, what, &keys)?;
        // Not through `child`: empty text is a real value here.
        let [key, value] = keys.map(|name| {
            let part = self.read(tag, what, &format!("a tag with a `{name}`"), |tag| tag.get(name).cloned())?;
            self.scalar(&part, &format!("`{name}`"))
        });
        Some((Tag { key: key?, value: value? }, tag.at))
    }

    /// Tags for the table, where each key stands once.
    pub(super) fn unrepeated(&mut self, source: Vec<(Tag, At)>) -> Vec<Tag> {
        let mut seen = HashSet::new();
        let mut tags = Vec::new();
        for (tag, at) in source {
            if seen.insert(tag.key.clone()) {
                tags.push(tag);
            } else {
                self.error(at, format!("the tag {} is given twice", quoted(&tag.key)), "keep the value that is meant");
            }
        }
        tags
    }

    pub(super) fn tags(&mut self, parent: &Val, key: &str, listed: Option<TagKeys>) -> Vec<Tag> {
        let source = self.source_tags(parent, key, listed);
        self.unrepeated(source)
    }

    /// The one of several spellings of a key that `parent` uses, or else the first.
    pub(super) fn spelling<'k>(&mut self, parent: &Val, spellings: &'k [impl Borrow<str>]) -> &'k str {
        let used: Vec<_> =
            spellings.iter().map(Borrow::borrow).filter(|key| self.child(parent, key).is_some()).collect();
        if let [first, second, ..] = used[..] {
            let message = format!("`{first}` and `{second}` say the same thing twice");
            self.error(parent.place_of(second), message, "keep one");
        }
        used.first().copied().unwrap_or(spellings[0].borrow())
    }
}
