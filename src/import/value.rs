//! A value from any source, with its place. What cannot be resolved is a value too, so that it is an
//! error only where the table needs it.

use std::rc::Rc;

use crate::document::{self, Node, Span};

/// A file, by its index, and a place in it.
#[derive(Clone, Copy, Debug)]
pub enum At {
    Span(usize, Span),
    Bytes(usize, usize, usize),
}

#[derive(Clone, Debug)]
pub struct Val {
    pub at: At,
    pub kind: Kind,
    /// About how much this holds, so that a chain of doublings is cut short.
    weight: usize,
    /// A list that is a set, whose keys in a loop are its values.
    pub is_set: bool,
}

/// A key may repeat.
pub type Entries = Vec<(String, Val)>;

#[derive(Clone, Debug)]
pub enum Kind {
    Null,
    Bool(bool),
    Number(f64),
    Text(Rc<str>),
    List(Rc<[Val]>),
    Map(Rc<[(String, Val)]>),
    /// A bucket that the same source makes. Only its name is known.
    Bucket(Rc<Val>),
    /// Unquoted text that CloudFormation reads as something else: as typed, and as a boolean if it is one.
    Retyped(Rc<str>, Option<bool>),
    /// Why the value cannot be known here.
    Unknown(Rc<str>),
    /// Why Terraform itself would have no value, which is what `try` passes over.
    Invalid(Rc<str>),
}

impl Val {
    const MAX_WEIGHT: usize = 4_000_000;

    pub fn new(at: At, kind: Kind) -> Self {
        let weight = 1 + match &kind {
            Kind::Text(text) => text.len() / 8,
            Kind::List(items) => items.iter().map(|item| item.weight).sum(),
            Kind::Map(entries) => entries.iter().map(|(_, value)| value.weight).sum(),
            _ => 0,
        };
        if weight > Self::MAX_WEIGHT {
            Self::unknown(at, "it is too large")
        } else {
            Self { at, kind, weight, is_set: false }
        }
    }

    pub fn into_set(self) -> Self {
        Self { is_set: true, ..self }
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn text(at: At, text: impl Into<Rc<str>>) -> Self {
        Self::new(at, Kind::Text(text.into()))
    }

    pub fn list(at: At, items: impl IntoIterator<Item = Val>) -> Self {
        Self::new(at, Kind::List(items.into_iter().collect()))
    }

    pub fn map(at: At, entries: impl IntoIterator<Item = (String, Val)>) -> Self {
        Self::new(at, Kind::Map(entries.into_iter().collect()))
    }

    pub fn unknown(at: At, why: impl Into<Rc<str>>) -> Self {
        Self::new(at, Kind::Unknown(why.into()))
    }

    pub fn invalid(at: At, why: impl Into<Rc<str>>) -> Self {
        Self::new(at, Kind::Invalid(why.into()))
    }

    /// JSON, or YAML as the AWS CLI writes it.
    pub fn from_node(file: usize, node: &Node) -> Self {
        let at = At::Span(file, node.span);
        match &node.value {
            _ if node.is_null() => Self::new(at, Kind::Null),
            document::Value::Scalar { text, plain } => {
                let number =
                    text.parse().ok().filter(|number: &f64| number.is_finite() && number.to_string() == **text);
                let typed = text.parse().ok().map(Kind::Bool).or(number.map(Kind::Number)).filter(|_| *plain);
                Self::new(at, typed.unwrap_or_else(|| Kind::Text(text.clone())))
            }
            document::Value::List(items) => Self::list(at, items.iter().map(|item| Self::from_node(file, item))),
            document::Value::Map(entries) => {
                Self::map(at, entries.iter().map(|(key, value)| (key.key().into(), Self::from_node(file, value))))
            }
        }
    }

    pub fn entries(&self) -> &[(String, Val)] {
        if let Kind::Map(entries) = &self.kind { entries } else { &[] }
    }

    /// The last of a repeated key, as in Terraform. Null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Val> {
        self.entries().iter().rfind(|(name, _)| name == key).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    pub fn items(&self) -> &[Val] {
        if let Kind::List(items) = &self.kind { items } else { &[] }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_unresolved(&self) -> bool {
        matches!(self.kind, Kind::Unknown(_) | Kind::Invalid(_))
    }

    /// The first value in this one that is not resolved.
    pub fn unresolved(&self) -> Option<&Val> {
        let mut children = self.items().iter().chain(self.entries().iter().map(|(_, value)| value));
        self.is_unresolved().then_some(self).or_else(|| children.find_map(Val::unresolved))
    }

    /// Null, or only empty text, lists and maps: what Terraform's JSON has where nothing was set.
    pub fn is_blank(&self) -> bool {
        match &self.kind {
            Kind::Null => true,
            Kind::Text(text) => text.is_empty(),
            Kind::List(items) => items.is_empty(),
            Kind::Map(entries) => entries.is_empty(),
            _ => false,
        }
    }

    /// A scalar as Terraform and CloudFormation would send it.
    pub fn as_text(&self) -> Option<String> {
        match &self.kind {
            Kind::Text(text) => Some(text.to_string()),
            Kind::Number(number) => Some(number.to_string()),
            Kind::Bool(boolean) => Some(boolean.to_string()),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        self.as_text()?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Retyped(_, boolean) = self.kind { boolean } else { self.as_text()?.parse().ok() }
    }

    /// This value if it is unresolved; otherwise the complaint that it is not what was `wanted`.
    pub fn or_invalid(&self, wanted: &str) -> Val {
        match self.kind {
            Kind::Unknown(_) | Kind::Invalid(_) => self.clone(),
            Kind::Bucket(_) => Val::unknown(self.at, "a whole resource is known only to Terraform"),
            _ => Val::invalid(self.at, format!("{wanted} is needed here")),
        }
    }
}
