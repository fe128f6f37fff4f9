//! A value from any source, with its place. What cannot be resolved is a value too, so that it is an
//! error only where the table needs it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::obstacle::{At, Hindrance, Obstacle};
use crate::document::{self, Node};

pub type Evaluated<T = Val> = Result<T, Obstacle>;

#[derive(Clone, Debug)]
pub struct Val {
    pub at: At,
    pub data: Data,
    /// Terraform's type, where the data does not tell it: for a null, and a list, set or map that is no tuple or object.
    declared: Option<ValueType>,
    size: ValueSize,
}

/// A key may repeat.
pub type Entries = Vec<(String, Val)>;

#[derive(Clone, Debug)]
pub enum Data {
    Null,
    Bool(bool),
    Number(f64),
    /// About this much. Terraform computes with 512 bits, and has other last digits.
    Inexact(f64),
    Text(Rc<str>),
    List(Rc<[Val]>),
    Map(Rc<[(String, Val)]>),
    /// A resource that the same source makes, with the few attributes that are known before it is made.
    Resource(Rc<[(String, Val)]>),
    /// Unquoted text that CloudFormation reads as something else: as typed, and as a boolean if it is one.
    Retyped(Rc<str>, Option<bool>),
    Unresolved(Rc<Obstacle>),
}

pub const BYTES_PER_UNIT: usize = 16;

/// How much a value holds, counting a shared part each time that it is used.
#[derive(Clone, Copy, Debug)]
pub struct ValueSize {
    pub units: usize,
    pub depth: usize,
}

impl ValueSize {
    pub const LEAF: Self = Self { units: 1, depth: 1 };

    /// With one more part, which has a key or "".
    pub fn holding(self, key: &str, part: Self) -> Self {
        Self { units: self.units + key.len() / BYTES_PER_UNIT + part.units, depth: self.depth.max(part.depth + 1) }
    }
}

impl Val {
    pub fn new(at: At, data: Data) -> Self {
        let size = match &data {
            Data::Text(text) | Data::Retyped(text, _) => ValueSize { units: 1 + text.len() / BYTES_PER_UNIT, depth: 1 },
            Data::List(items) => items.iter().fold(ValueSize::LEAF, |size, item| size.holding("", item.size)),
            Data::Map(entries) => {
                entries.iter().fold(ValueSize::LEAF, |size, (key, value)| size.holding(key, value.size))
            }
            _ => ValueSize::LEAF,
        };
        Self { at, data, declared: None, size }
    }

    pub fn null(at: At) -> Self {
        Self::new(at, Data::Null)
    }

    pub fn boolean(at: At, boolean: bool) -> Self {
        Self::new(at, Data::Bool(boolean))
    }

    pub fn number(at: At, number: f64) -> Self {
        Self::new(at, Data::Number(number))
    }

    pub fn count(at: At, count: usize) -> Self {
        Self::number(at, count as f64)
    }

    pub fn text(at: At, text: impl Into<Rc<str>>) -> Self {
        Self::new(at, Data::Text(text.into()))
    }

    pub fn list(at: At, items: impl IntoIterator<Item = Val>) -> Self {
        Self::new(at, Data::List(items.into_iter().collect()))
    }

    pub fn map(at: At, entries: impl IntoIterator<Item = (String, Val)>) -> Self {
        Self::new(at, Data::Map(entries.into_iter().collect()))
    }

    /// The value of what met an obstacle, at `at` unless the obstacle has a place already.
    pub fn blocked(at: At, obstacle: Obstacle) -> Self {
        let at = obstacle.at.unwrap_or(at);
        // A failure in a local or a variable stops Terraform: a `try` around its name does not pass over it.
        let kind = if obstacle.kind == Hindrance::Invalid { Hindrance::Unsure } else { obstacle.kind };
        Self::new(at, Data::Unresolved(Rc::new(Obstacle { at: Some(at), kind, ..obstacle })))
    }

    /// JSON, or YAML as the AWS CLI writes it.
    pub fn from_node(file: usize, node: &Node) -> Self {
        let at = At::node(file, node);
        match &node.value {
            document::Value::Scalar { .. } if node.is_null() => Self::null(at),
            document::Value::Scalar { text, plain } => match (text.parse(), text.parse::<f64>()) {
                (Ok(boolean), _) if *plain => Self::boolean(at, boolean),
                (_, Ok(number)) if *plain && number.is_finite() && number.to_string() == **text => {
                    Self::number(at, number)
                }
                _ => Self::text(at, text.clone()),
            },
            document::Value::List(items) => Self::list(at, items.iter().map(|item| Self::from_node(file, item))),
            document::Value::Map(entries) => {
                Self::map(at, entries.iter().map(|(key, value)| (key.key().into(), Self::from_node(file, value))))
            }
        }
    }

    pub fn typed(self, declared: ValueType) -> Self {
        let of_type = declared.size();
        let size = ValueSize { units: self.size.units.max(of_type.units), depth: self.size.depth.max(of_type.depth) };
        Self { declared: Some(declared), size, ..self }
    }

    pub fn declared(&self) -> Option<&ValueType> {
        self.declared.as_ref()
    }

    pub fn size(&self) -> ValueSize {
        self.size
    }

    pub fn entries(&self) -> &[(String, Val)] {
        if let Data::Map(entries) = &self.data { entries } else { &[] }
    }

    pub fn items(&self) -> &[Val] {
        if let Data::List(items) = &self.data { items } else { &[] }
    }

    /// The last of a repeated key, as in Terraform.
    pub fn entry(&self, key: &str) -> Option<&Val> {
        self.entries().iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Val> {
        self.entry(key).filter(|value| !value.is_null())
    }

    pub fn place_of(&self, key: &str) -> At {
        self.get(key).unwrap_or(self).at
    }

    pub fn without(&self, key: &str) -> Self {
        Self::map(self.at, self.entries().iter().filter(|(other, _)| other != key).cloned())
    }

    pub fn with(&self, key: &str, value: Val) -> Self {
        Self::map(self.at, self.without(key).entries().iter().cloned().chain([(key.into(), value)]))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn is_empty_list(&self) -> bool {
        matches!(&self.data, Data::List(items) if items.is_empty())
    }

    /// Null, or only empty text, lists and maps: what Terraform's JSON has where nothing was set.
    pub fn is_blank(&self) -> bool {
        match &self.data {
            Data::Null => true,
            Data::Text(text) => text.is_empty(),
            Data::List(items) => items.is_empty(),
            Data::Map(entries) => entries.is_empty(),
            _ => false,
        }
    }

    pub fn is_unresolved(&self) -> bool {
        matches!(self.data, Data::Unresolved(_) | Data::Resource(_) | Data::Inexact(_))
    }

    /// Why this value is unresolved, if it is.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match &self.data {
            Data::Unresolved(obstacle) => Some(Obstacle::clone(obstacle)),
            Data::Resource(_) => Some(Obstacle::unknown("a whole resource is known only to Terraform")),
            Data::Inexact(_) => Some(Obstacle::unsure("this number's last digits")),
            _ => None,
        }
    }

    /// The first obstacle in this value or any of its parts.
    pub fn obstacle_within(&self) -> Option<Obstacle> {
        match &self.data {
            Data::List(items) => items.iter().find_map(Val::obstacle_within),
            Data::Map(entries) => entries.iter().find_map(|(_, value)| value.obstacle_within()),
            _ => self.obstacle(),
        }
    }

    /// A scalar as Terraform and CloudFormation would send it.
    pub fn as_text(&self) -> Option<String> {
        match &self.data {
            Data::Text(text) => Some(text.to_string()),
            Data::Number(number) => Some(number.to_string()),
            Data::Bool(boolean) => Some(boolean.to_string()),
            _ => None,
        }
    }

    pub fn as_whole_number(&self) -> Option<i64> {
        let number: f64 = self.as_text()?.parse().ok()?;
        if number.fract() == 0.0 { Some(number as i64) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Data::Retyped(_, boolean) = self.data { boolean } else { self.as_text()?.parse().ok() }
    }
}

/// Terraform's types. They change values: beside text, `1` becomes `"1"`, and beside a set, a list loses its order.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueType {
    /// Of a bare `null`, and of the items of an empty list that was given no other.
    Any,
    Text,
    Number,
    Bool,
    List(Rc<ValueType>),
    Set(Rc<ValueType>),
    Map(Rc<ValueType>),
    Tuple(Rc<[ValueType]>),
    Object(Rc<BTreeMap<String, ValueType>>),
    /// Of a value that is not resolved.
    Unknown(Rc<Obstacle>),
}

impl ValueType {
    pub fn of(value: &Val) -> Self {
        if let Some(declared) = value.declared() {
            return declared.clone();
        }
        match &value.data {
            Data::Null => Self::Any,
            Data::Bool(_) => Self::Bool,
            Data::Number(_) | Data::Inexact(_) => Self::Number,
            Data::Text(_) | Data::Retyped(..) => Self::Text,
            Data::List(items) => Self::Tuple(items.iter().map(Self::of).collect()),
            Data::Map(entries) => Self::object(entries.iter().map(|(key, value)| (key.clone(), Self::of(value)))),
            Data::Resource(_) => {
                Self::Unknown(Obstacle::unknown("a resource's type is known only to Terraform").into())
            }
            Data::Unresolved(obstacle) => Self::Unknown(obstacle.clone()),
        }
    }

    pub fn object(attributes: impl IntoIterator<Item = (String, ValueType)>) -> Self {
        Self::Object(Rc::new(attributes.into_iter().collect()))
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Text | Self::Number | Self::Bool)
    }

    pub fn parts(&self) -> Vec<&ValueType> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => vec![element],
            Self::Tuple(items) => items.iter().collect(),
            Self::Object(attributes) => attributes.values().collect(),
            _ => Vec::new(),
        }
    }

    pub fn has_any(&self) -> bool {
        *self == Self::Any || self.parts().into_iter().any(Self::has_any)
    }

    /// What keeps a part of this type from being known.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self {
            Self::Unknown(obstacle) => Some(Obstacle::clone(obstacle)),
            _ => self.parts().into_iter().find_map(Self::obstacle),
        }
    }

    pub fn size(&self) -> ValueSize {
        match self {
            Self::Object(attributes) => {
                attributes.iter().fold(ValueSize::LEAF, |size, (key, part)| size.holding(key, part.size()))
            }
            _ => self.parts().into_iter().fold(ValueSize::LEAF, |size, part| size.holding("", part.size())),
        }
    }
}
