//! Parses YAML and JSON files into a tree that keeps each scalar's original text and its position in the file.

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
pub use text::{decode, read_bytes};

/// One value in a document. Cloning is cheap, so a YAML alias is simply a clone of its anchor's node.
#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// `plain` means unquoted. Only unquoted text can be read as null, a number or a boolean.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<[(Node, Node)]>),
}

impl Node {
    pub fn is_null(&self) -> bool {
        let Value::Scalar { text, plain: true } = &self.value else { return false };
        matches!(&**text, "" | "~" | "null" | "Null" | "NULL")
    }

    /// A scalar's text as typed, even if that text is `null` or `~`.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A map key's text. The parser rejects a key that is a list or a map, so every key has text.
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

    /// The items of a list, with nested lists flattened. Any other value is treated as a list of one item.
    pub fn items(&self) -> Vec<&Node> {
        match &self.value {
            Value::List(items) => items.iter().flat_map(Node::items).collect(),
            _ => vec![self],
        }
    }

    /// Describes this value for the Y in an "expected X, found Y" message.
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
