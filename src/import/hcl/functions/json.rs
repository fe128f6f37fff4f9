//! Values to JSON and back, as Terraform does it.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::FunctionCall;
use crate::document::{self, Diagnostics, Limits, Node};
use crate::import::hcl::coerce::{attributes, normalised, ordered, text};
use crate::import::hcl::numbers;
use crate::import::hcl::types::Type;
use crate::import::obstacle::{Obstacle, Outcome};
use crate::import::value::{At, Data, Val};

pub fn encode(value: &Val) -> Outcome<String> {
    let mut json = String::new();
    write(value, &mut json)?;
    Ok(json)
}

fn write(value: &Val, json: &mut String) -> Outcome<()> {
    match &value.data {
        Data::Null => json.push_str("null"),
        Data::Text(text) => write_text(text, json)?,
        Data::List(_) => {
            json.push('[');
            for (index, item) in ordered(value)?.iter().enumerate() {
                json.push_str(if index > 0 { "," } else { "" });
                write(item, json)?;
            }
            json.push(']');
        }
        Data::Map(_) => {
            json.push('{');
            for (index, (key, entry)) in attributes(value)?.into_iter().enumerate() {
                json.push_str(if index > 0 { "," } else { "" });
                write_text(key, json)?;
                json.push(':');
                write(entry, json)?;
            }
            json.push('}');
        }
        _ => json.push_str(&text(value)?),
    }
    Ok(())
}

fn write_text(text: &str, json: &mut String) -> Outcome<()> {
    json.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => json.extend(c.escape_default()),
            // Go has changed how it writes these two.
            '\u{8}' | '\u{c}' => return Err(Obstacle::unsure("how a control character is written in JSON")),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => json.push_str(&format!("\\u{:04x}", c as u32)),
            _ => json.push(c),
        }
    }
    json.push('"');
    Ok(())
}

/// Text that two values of one type share only if they are equal.
pub fn identity(value: &Val) -> Outcome<String> {
    let parts = match &value.data {
        Data::List(items) => {
            let mut parts = items.iter().map(identity).collect::<Outcome<Vec<_>>>()?;
            if let Some(Type::Set(_)) = value.declared() {
                parts.sort();
            }
            parts
        }
        Data::Map(_) => {
            let parts = attributes(value)?.into_iter().map(|(key, entry)| Ok(format!("{key:?}:{}", identity(entry)?)));
            parts.collect::<Outcome<_>>()?
        }
        _ => return encode(value),
    };
    Ok(format!("[{}]", parts.join(",")))
}

/// The first of each value, among items of one type.
pub fn distinct(items: &[Val]) -> Outcome<Vec<Val>> {
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for item in items {
        if seen.insert(identity(item)?) {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

pub fn from_node(node: &Node, place: &dyn Fn(&Node) -> At) -> Val {
    let at = place(node);
    match &node.value {
        document::Value::Scalar { text, plain: false } => Val::text(at, normalised(text)),
        document::Value::Scalar { text, plain: true } => match &**text {
            "null" => Val::null(at),
            "true" => Val::boolean(at, true),
            "false" => Val::boolean(at, false),
            _ => match numbers::parse(text) {
                Ok(number) => Val::new(at, Data::Number(number)),
                Err(obstacle) => Val::blocked(at, obstacle),
            },
        },
        document::Value::List(items) => Val::list(at, items.iter().map(|item| from_node(item, place))),
        document::Value::Map(entries) => {
            Val::map(at, entries.iter().map(|(key, value)| (normalised(key.key()), from_node(value, place))))
        }
    }
}

impl FunctionCall<'_> {
    /// Through the table's parser, which keeps a number's digits and notices a repeated key.
    pub(super) fn jsondecode(&self, json: &str) -> Outcome {
        self.budget.spend(self.at, 4 * json.len())?;
        if json.is_empty() {
            return Err(self.fails("is given no text"));
        }
        let mut found = Diagnostics::default();
        // In a list, since a document cannot be null.
        let list = document::parse(&format!("[{json}]"), Limits::TYPED, &mut found);
        if serde_json::from_str::<IgnoredAny>(json).is_ok()
            && found.errors_raised() == 0
            && let Some(list) = list
            && let [only] = from_node(&list, &|_| self.at).items()
        {
            return Ok(only.clone());
        }
        Err(self.unsure("of this text"))
    }
}
