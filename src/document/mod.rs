//! The files that people write, YAML or JSON, as a tree that keeps each scalar's text and place.

mod deserialize;
mod diagnostic;
pub mod emit;
mod invisible;
mod parse;
mod text;

use std::rc::Rc;

pub use deserialize::{Version1, from_text};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, Span, did_you_mean, quoted, suggestion};
pub use invisible::{EscapedJson, is_invisible, printable};
pub use parse::{Limits, parse};
#[cfg(feature = "cli")]
pub use text::decode;

/// One value of a document. Cloning is cheap, which is how aliases share what they name.
#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// `plain` means unquoted: only then can the text stand for null, a number or a boolean.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar { text, plain: true } if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// A scalar's text as typed, even if it spells null.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A map key's text. The parser admits only scalars as keys.
    pub fn key(&self) -> &str {
        self.text().unwrap_or_default()
    }

    pub fn entries(&self) -> Option<&[(Node, Node)]> {
        match &self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?.iter().find(|(name, _)| name.key() == key).map(|(_, value)| value)
    }

    /// The items of a list with nested lists flattened; anything else stands for a list of one.
    pub fn items(&self) -> Vec<&Node> {
        match &self.value {
            Value::List(items) => items.iter().flat_map(Node::items).collect(),
            _ => vec![self],
        }
    }

    /// What this is, for "expected X, found Y".
    pub fn description(&self) -> String {
        match &self.value {
            _ if self.is_null() => "nothing (null)".into(),
            Value::Scalar { text, .. } => quoted(text),
            Value::List(items) => format!("a list of {}", items.len()),
            Value::Map(_) => "a map".into(),
        }
    }
}

#[cfg(test)]
mod tests;
