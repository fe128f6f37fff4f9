//! Helpers that read source values strictly. An unknown key or an unresolved value is reported as an error.

use std::borrow::Borrow;
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::Import;
use super::notation::TagKeys;
use super::obstacle::At;
use super::value::{Data, Val};
use crate::document::emit::escaped;
use crate::document::{did_you_mean, quoted, suggestion};
use crate::model::Tag;

/// The fields of a rule or of a block in it, keyed by the names that the rules table uses.
pub type TableFields = Map<String, Value>;

/// The Terraform attribute that holds a resource's own tags plus the provider's `default_tags`. If both have the same
/// key, the resource's value wins.
pub const ALL_TAGS: &str = "tags_all";

pub fn literal(text: &str) -> Value {
    escaped(text).into()
}

/// Returns the item itself if there is exactly one, and otherwise a list. The rules table accepts either form.
pub fn one_or_list(mut items: Vec<Value>) -> Value {
    if items.len() == 1 { items.remove(0) } else { items.into() }
}

pub fn tag_map(tags: &[Tag]) -> Value {
    tags.iter().map(|tag| (escaped(&tag.key), literal(&tag.value))).collect()
}

/// Builds a map from `fields`, leaving out those that are `None` or an empty list or map.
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
            self.error(value.at, message, "check which value is deployed, and write that value in quotes");
        } else {
            self.error(value.at, format!("{what} must be {wanted}"), "correct this value in the source file");
        }
    }

    /// Returns `value` as a block, and reports any key that is not in `known`. A list of exactly one block is accepted
    /// too, because Terraform represents nested blocks as lists.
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
                self.error(child.at, format!("{} is given twice in {what}", quoted(key)), "keep only one of them");
            } else if !known.contains(&key.as_str()) && !is_unset {
                let fix = match suggestion(key, known.iter().copied()) {
                    Some(_) => did_you_mean(key, &known),
                    None => format!(
                        "if the key is valid here, the rules table cannot express it; the supported keys are {}",
                        known.join(", ")
                    ),
                };
                self.error(child.at, format!("unknown or misplaced key {} in {what}", quoted(key)), fix);
            }
        }
    }

    /// Returns the value of `key`, unless it is unset. Null and an empty list count as unset, and in Terraform's JSON
    /// so do an empty string and an empty map.
    pub(super) fn child<'v>(&self, parent: &'v Val, key: &str) -> Option<&'v Val> {
        let child = parent.get(key)?;
        let is_unset = child.is_empty_list() || self.from_state && child.is_blank();
        if is_unset { None } else { Some(child) }
    }

    pub(super) fn inner<'v>(&mut self, parent: &'v Val, key: &str, known: &[impl Borrow<str>]) -> Option<&'v Val> {
        self.block(self.child(parent, key)?, &format!("`{key}`"), known)
    }

    /// Returns the items under `key` as a flat list. A single value counts as a list of one item.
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

    /// Returns the blocks under one key of `parent`. `spellings` lists the names that this key may have, such as
    /// `Transitions` and `Transition`.
    pub(super) fn blocks<'v>(&mut self, parent: &'v Val, spellings: &[String], known: &[String]) -> Vec<&'v Val> {
        let key = self.spelling(parent, spellings);
        self.each(parent, key).into_iter().filter_map(|item| self.block(item, &format!("`{key}`"), known)).collect()
    }

    /// Converts `value` with the function `read`. If the conversion fails, reports an error that is built from `what`
    /// and `wanted`, such as "`days` must be a whole number".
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

    /// Reads a number for which 0 is not a valid setting. `terraform show -json` prints 0 for an unset number, so a 0
    /// from that source is returned as `None`.
    pub(super) fn positive(&mut self, parent: &Val, key: &str) -> Option<i64> {
        self.number(parent, key).filter(|number| !(self.from_state && *number == 0))
    }

    pub(super) fn boolean(&mut self, parent: &Val, key: &str) -> Option<bool> {
        self.read(self.child(parent, key)?, &format!("`{key}`"), "true or false", Val::as_bool)
    }

    /// Reads the tags under `key`, keeping repeated tag keys. If `listed` is `None`, the tags are a map. Otherwise they
    /// are a list such as `[{Key: team, Value: web}]`, and `listed` holds the two field names.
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
        // Use `get` rather than `child`, which can treat "" as unset. An empty string is a valid tag value.
        let [key, value] = keys.map(|name| {
            let part = self.read(tag, what, &format!("a tag with a `{name}`"), |tag| tag.get(name).cloned())?;
            self.scalar(&part, &format!("`{name}`"))
        });
        Some((Tag { key: key?, value: value? }, tag.at))
    }

    /// Returns the tags with unique keys, and reports an error for each repeated key.
    pub(super) fn unrepeated(&mut self, source: Vec<(Tag, At)>) -> Vec<Tag> {
        let mut seen = HashSet::new();
        let mut tags = Vec::new();
        for (tag, at) in source {
            if seen.insert(tag.key.clone()) {
                tags.push(tag);
            } else {
                self.error(
                    at,
                    format!("the tag {} is given twice", quoted(&tag.key)),
                    "keep only the value that you want",
                );
            }
        }
        tags
    }

    pub(super) fn tags(&mut self, parent: &Val, key: &str, listed: Option<TagKeys>) -> Vec<Tag> {
        let source = self.source_tags(parent, key, listed);
        self.unrepeated(source)
    }

    /// `spellings` lists alternative keys for one setting. Returns the key that `parent` uses, or the first key if the
    /// setting is absent. Reports an error if `parent` uses more than one of the keys.
    pub(super) fn spelling<'k>(&mut self, parent: &Val, spellings: &'k [impl Borrow<str>]) -> &'k str {
        let used: Vec<_> =
            spellings.iter().map(Borrow::borrow).filter(|key| self.child(parent, key).is_some()).collect();
        if let [first, second, ..] = used[..] {
            let message = format!("`{first}` and `{second}` are two names for the same setting");
            self.error(parent.position_of(second), message, "keep only one of them");
        }
        used.first().copied().unwrap_or(spellings[0].borrow())
    }
}
