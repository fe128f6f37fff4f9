//! `Val`, the type that Terraform, CloudFormation and AWS CLI files are all read into. Each value carries its position
//! in the source file. An expression that cannot be resolved is stored as a value too. It causes an error only if the
//! importer needs that value to write the rules table.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::obstacle::{At, Obstacle, ObstacleKind};
use crate::document::{self, Node};

pub type Evaluated<T = Val> = Result<T, Obstacle>;

#[derive(Clone, Debug)]
pub struct Val {
    pub at: At,
    pub data: Data,
    /// The Terraform type, if `data` alone does not show it. For example, `Data::List` may hold a list, a set or a
    /// tuple, and a null may be a null string or a null number.
    declared: Option<ValueType>,
    size: ValueSize,
}

/// The entries of a map, in source order. The same key may appear more than once.
pub type Entries = Vec<(String, Val)>;

#[derive(Clone, Debug)]
pub enum Data {
    Null,
    Bool(bool),
    Number(f64),
    /// A result of arithmetic that `f64` can only approximate. Terraform computes with 512 bits, so its result would
    /// have different last digits.
    Inexact(f64),
    Text(Rc<str>),
    List(Rc<[Val]>),
    Map(Rc<[(String, Val)]>),
    /// A reference to a resource in the imported files, with the few attributes that are known before it is created.
    Resource(Rc<[(String, Val)]>),
    /// Unquoted YAML that CloudFormation reads as a boolean or a number, such as `YES` or `010`. Holds the original
    /// text, and the boolean value if there is one.
    Retyped(Rc<str>, Option<bool>),
    Unresolved(Rc<Obstacle>),
}

pub const BYTES_PER_UNIT: usize = 16;

/// The size of a value, which is charged to `Budget`, the limit on how much work an import may do. A nested value that
/// is shared through `Rc` is counted each time it appears.
#[derive(Clone, Copy, Debug)]
pub struct ValueSize {
    pub units: usize,
    pub depth: usize,
}

impl ValueSize {
    pub const LEAF: Self = Self { units: 1, depth: 1 };

    /// Returns the size of a list or map after a child of size `part` is added to it. `key` is the child's map key, or
    /// "" for a list item.
    pub fn with_child(self, key: &str, part: Self) -> Self {
        Self { units: self.units + key.len() / BYTES_PER_UNIT + part.units, depth: self.depth.max(part.depth + 1) }
    }
}

impl Val {
    pub fn new(at: At, data: Data) -> Self {
        let size = match &data {
            Data::Text(text) | Data::Retyped(text, _) => ValueSize { units: 1 + text.len() / BYTES_PER_UNIT, depth: 1 },
            Data::List(items) => items.iter().fold(ValueSize::LEAF, |size, item| size.with_child("", item.size)),
            Data::Map(entries) => {
                entries.iter().fold(ValueSize::LEAF, |size, (key, value)| size.with_child(key, value.size))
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

    /// Creates an unresolved value for an expression that could not be evaluated. `obstacle` says why. The source
    /// position `at` is used only if `obstacle` has no position of its own.
    pub fn blocked(at: At, obstacle: Obstacle) -> Self {
        let at = obstacle.at.unwrap_or(at);
        // Terraform fails on an error inside a local or a variable, even if the reference is wrapped in `try()`, as in
        // `try(local.broken, 1)`. The importer's `try()` catches only `Invalid`, so change that kind to `Unsure`.
        let kind = if obstacle.kind == ObstacleKind::Invalid { ObstacleKind::Unsure } else { obstacle.kind };
        Self::new(at, Data::Unresolved(Rc::new(Obstacle { at: Some(at), kind, ..obstacle })))
    }

    /// Converts parsed JSON, or YAML as the AWS CLI prints it, into a value.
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

    /// Looks up `key` in a map. If the key is repeated, the last value wins, as in Terraform.
    pub fn entry(&self, key: &str) -> Option<&Val> {
        self.entries().iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Looks up `key` in a map, and treats a null value as missing.
    pub fn get(&self, key: &str) -> Option<&Val> {
        self.entry(key).filter(|value| !value.is_null())
    }

    pub fn position_of(&self, key: &str) -> At {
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

    /// Whether the value is null or an empty string, list or map. Terraform's JSON uses these for unset arguments.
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

    /// Like `obstacle`, but also searches nested lists and maps. Returns the first reason that it finds.
    pub fn obstacle_within(&self) -> Option<Obstacle> {
        match &self.data {
            Data::List(items) => items.iter().find_map(Val::obstacle_within),
            Data::Map(entries) => entries.iter().find_map(|(_, value)| value.obstacle_within()),
            _ => self.obstacle(),
        }
    }

    /// Returns a string, number or boolean as the text that Terraform or CloudFormation would send to AWS.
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

/// A Terraform type. Types are tracked because Terraform converts values to a common type, which can change them. For
/// example, `true ? 1 : "a"` gives the string `"1"`, and a list that is converted to a set loses its order.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueType {
    /// The type of an untyped `null`, and the element type of an empty list with no declared type.
    Any,
    Text,
    Number,
    Bool,
    List(Rc<ValueType>),
    Set(Rc<ValueType>),
    Map(Rc<ValueType>),
    Tuple(Rc<[ValueType]>),
    Object(Rc<BTreeMap<String, ValueType>>),
    /// The type of a value that could not be resolved.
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

    /// Returns the reason why this type, or a type nested in it, is unknown.
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self {
            Self::Unknown(obstacle) => Some(Obstacle::clone(obstacle)),
            _ => self.parts().into_iter().find_map(Self::obstacle),
        }
    }

    pub fn size(&self) -> ValueSize {
        match self {
            Self::Object(attributes) => {
                attributes.iter().fold(ValueSize::LEAF, |size, (key, part)| size.with_child(key, part.size()))
            }
            _ => self.parts().into_iter().fold(ValueSize::LEAF, |size, part| size.with_child("", part.size())),
        }
    }
}
