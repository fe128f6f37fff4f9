//! Implements Terraform's `jsonencode` and `jsondecode`.

use serde::de::IgnoredAny;

use super::FunctionCall;
use crate::document::{self, Diagnostics, Limits, Node};
use crate::import::hcl::convert::{attributes, json_text, normalised, ordered, text};
use crate::import::hcl::numbers;
use crate::import::obstacle::At;
use crate::import::value::{Data, Evaluated, Val};

pub fn encode(value: &Val) -> Evaluated<String> {
    match &value.data {
        Data::Null => Ok("null".into()),
        Data::Text(text) => json_text(text),
        Data::List(_) => {
            let items: Vec<_> = ordered(value)?.iter().map(encode).collect::<Evaluated<_>>()?;
            Ok(format!("[{}]", items.join(",")))
        }
        Data::Map(_) => {
            let entry = |(key, entry)| Ok(format!("{}:{}", json_text(key)?, encode(entry)?));
            let entries: Vec<_> = attributes(value)?.into_iter().map(entry).collect::<Evaluated<_>>()?;
            Ok(format!("{{{}}}", entries.join(",")))
        }
        _ => text(value),
    }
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
                Ok(number) => Val::number(at, number),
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
    /// Decodes JSON with the rules table's parser, which keeps a number's exact digits and detects repeated keys.
    pub(super) fn jsondecode(&self, json: &str) -> Evaluated {
        self.budget.spend(self.at, 4 * json.len())?;
        if json.is_empty() {
            return Err(self.fails("was called with an empty string"));
        }
        let mut found = Diagnostics::default();
        // Wrap the JSON in a list, because the parser does not accept a document that is only `null`.
        let list = document::parse(&format!("[{json}]"), Limits::TYPED, &mut found);
        if serde_json::from_str::<IgnoredAny>(json).is_ok()
            && found.errors_raised() == 0
            && let Some(list) = list
            && let [only] = from_node(&list, &|_| self.at).items()
        {
            return Ok(only.clone());
        }
        Err(self.unsure("for this text"))
    }
}
