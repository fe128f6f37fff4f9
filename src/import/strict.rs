//! Reads values strictly: a key that is not known, or a value that is not resolved, is a mistake.

use serde_json::{Map, Value};

use super::Import;
use super::value::{Kind, Val};
use crate::document::{quoted, suggestion};

/// Text for a place in the table where `${` would otherwise be refused.
pub fn literal(text: &str) -> Value {
    text.replace("${", "$${").into()
}

/// A map of the fields that have a value.
pub fn present<const N: usize>(fields: [(&str, Option<Value>); N]) -> Map<String, Value> {
    let empty =
        |value: &Value| value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty);
    fields.into_iter().filter_map(|(key, value)| Some((key.into(), value.filter(|value| !empty(value))?))).collect()
}

impl Import<'_> {
    pub(super) fn refuse<T>(&mut self, value: &Val, what: &str, wanted: &str) -> Option<T> {
        match &value.kind {
            Kind::Unknown(why) | Kind::Invalid(why) => {
                let mend = "give it with --var NAME=VALUE, write it out, or import what is deployed: `terraform show -json`, or the AWS CLI's JSON";
                self.error(value.at, format!("{what} cannot be resolved: {why}"), mend);
            }
            Kind::Retyped(text, boolean) => {
                let deployed = boolean.map_or("a number or a date".into(), |boolean| format!("`{boolean}`"));
                let message =
                    format!("{what} is ambiguous: CloudFormation reads a bare {} as {deployed}", quoted(text));
                self.error(value.at, message, "put in quotes the text that is really deployed");
            }
            _ => self.error(value.at, format!("{what} must be {wanted}"), "correct it"),
        }
        None
    }

    /// A block's keys are checked, and a list of one block stands for the block.
    pub(super) fn block<'v>(&mut self, value: &'v Val, what: &str, known: &[&str]) -> Option<&'v Val> {
        let block = match &value.kind {
            Kind::Map(_) => value,
            Kind::List(items) if items.len() == 1 => return self.block(&items[0], what, known),
            Kind::List(_) => return self.refuse(value, what, "given once"),
            _ => return self.refuse(value, what, "a block"),
        };
        for (index, (key, child)) in block.entries().iter().enumerate() {
            if block.entries()[..index].iter().take(100).any(|(earlier, _)| earlier == key) {
                self.error(child.at, format!("{} is given twice in {what}", quoted(key)), "keep one");
            } else if !(known.contains(&key.as_str()) || self.from_state && child.is_blank()) {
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
        Some(block)
    }

    /// The child under `key`, unless it is unset.
    pub(super) fn child<'v>(&self, parent: &'v Val, key: &str) -> Option<&'v Val> {
        parent.get(key).filter(|child| {
            !(matches!(&child.kind, Kind::List(items) if items.is_empty()) || self.from_state && child.is_blank())
        })
    }

    pub(super) fn inner<'v>(&mut self, parent: &'v Val, key: &str, known: &[&str]) -> Option<&'v Val> {
        self.block(self.child(parent, key)?, &format!("`{key}`"), known)
    }

    /// The items under `key`, where one may stand alone.
    pub(super) fn each<'v>(&self, parent: &'v Val, key: &str) -> Vec<&'v Val> {
        fn flat(value: &Val) -> Vec<&Val> {
            if matches!(value.kind, Kind::List(_)) {
                value.items().iter().flat_map(flat).collect()
            } else {
                vec![value]
            }
        }
        self.child(parent, key).map(flat).unwrap_or_default().into_iter().filter(|item| !item.is_null()).collect()
    }

    pub(super) fn scalar(&mut self, value: &Val, what: &str) -> Option<String> {
        value.as_text().or_else(|| self.refuse(value, what, "text"))
    }

    pub(super) fn text(&mut self, parent: &Val, key: &str) -> Option<String> {
        self.scalar(self.child(parent, key)?, &format!("`{key}`"))
    }

    pub(super) fn number(&mut self, parent: &Val, key: &str) -> Option<i64> {
        let value = self.child(parent, key)?;
        let whole = value.as_number().filter(|number| number.fract() == 0.0).map(|number| number as i64);
        whole.or_else(|| self.refuse(value, &format!("`{key}`"), "a whole number"))
    }

    /// Where 0 is no valid value, Terraform's JSON uses it for "unset".
    pub(super) fn positive(&mut self, parent: &Val, key: &str) -> Option<i64> {
        self.number(parent, key).filter(|number| !(self.from_state && *number == 0))
    }

    pub(super) fn boolean(&mut self, parent: &Val, key: &str) -> Option<bool> {
        let value = self.child(parent, key)?;
        value.as_bool().or_else(|| self.refuse(value, &format!("`{key}`"), "true or false"))
    }

    /// Tags from a map, or from a list of key and value under the names in `pair`. Repeated keys are all kept.
    pub(super) fn pairs(&mut self, parent: &Val, key: &str, pair: Option<[&str; 2]>) -> Vec<(String, String)> {
        let (mut pairs, what) = (Vec::new(), format!("`{key}`"));
        for item in self.each(parent, key) {
            match (pair, &item.kind) {
                (Some(names), _) => {
                    let Some(tag) = self.block(item, &what, &names) else { continue };
                    // Empty text is a real value here.
                    let [key, value] = names.map(|name| match tag.get(name) {
                        Some(value) => self.scalar(value, &format!("`{name}`")),
                        None => self.refuse(tag, &what, &format!("a tag with a `{name}`")),
                    });
                    pairs.extend(key.zip(value));
                }
                (None, Kind::Map(entries)) => {
                    for (key, value) in entries.iter() {
                        pairs.extend(
                            self.scalar(value, &format!("the tag {}", quoted(key))).map(|value| (key.clone(), value)),
                        );
                    }
                }
                _ => drop(self.refuse::<()>(item, &what, "a map")),
            }
        }
        pairs
    }

    /// Tags for the table, where each key stands once.
    pub(super) fn tag_map(&mut self, place: &Val, pairs: Vec<(String, String)>) -> Value {
        let mut tags = Map::new();
        for (key, value) in pairs {
            if tags.insert(key.replace("${", "$${"), literal(&value)).is_some() {
                self.error(
                    place.at,
                    format!("the tag {} is given twice", quoted(&key)),
                    "keep the value that is meant",
                );
            }
        }
        tags.into()
    }

    pub(super) fn tags(&mut self, parent: &Val, key: &str, pair: Option<[&str; 2]>) -> Value {
        let pairs = self.pairs(parent, key, pair);
        self.tag_map(parent.get(key).unwrap_or(parent), pairs)
    }

    /// One of two spellings of the same thing.
    pub(super) fn either<'k>(&mut self, parent: &Val, first: &'k str, second: &'k str) -> &'k str {
        match (self.child(parent, first), self.child(parent, second)) {
            (Some(_), Some(twice)) => {
                self.error(twice.at, format!("`{first}` and `{second}` say the same thing twice"), "keep one")
            }
            (None, Some(_)) => return second,
            _ => {}
        }
        first
    }
}
