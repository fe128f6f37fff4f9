//! Parses the table's `lookups` section. A lookup is a named map that translates one text into another, such as a
//! team's name into its cost centre.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{Fields, Reader};
use crate::document::{Node, quoted};
use crate::model::{Characters, tags};

const MAX_ENTRIES: usize = 10_000;

pub type Dictionaries = BTreeMap<String, Rc<Dictionary>>;

#[derive(Debug)]
pub struct Dictionary {
    pub name: String,
    pub entries: HashMap<String, String>,
    /// The first value, if any, with a character that some AWS services do not allow in tags.
    pub uncommon: Option<String>,
}

impl Reader<'_> {
    pub fn read_dictionaries(&mut self, top: Fields) {
        let Some(node) = top.get("lookups") else { return };
        for (name, entries) in self.entries(node, "`lookups`") {
            let dictionary = self.dictionary(name.key(), entries);
            self.dictionaries.insert(name.key().into(), dictionary.into());
        }
    }

    fn dictionary(&mut self, name: &str, node: &Node) -> Dictionary {
        let mut dictionary = Dictionary { name: name.into(), entries: HashMap::new(), uncommon: None };
        let entries = self.entries(node, &format!("the lookup {}", quoted(name)));
        if let Some((extra, _)) = entries.get(MAX_ENTRIES) {
            let message = format!("this lookup exceeds the limit of {MAX_ENTRIES} entries");
            self.error(
                extra.span,
                message,
                "remove the entries for the most common value, and use the `default` filter for it",
            );
            return dictionary;
        }
        for (key, value) in entries {
            let (Some(key), Some(text)) = (self.key(key), self.literal(value)) else { continue };
            let text = self.accents.compose(&text);
            if let Err((message, fix)) = tags::check_value(&key, &text, Characters::Any) {
                self.error(value.span, message, fix);
            } else if dictionary.uncommon.is_none() && tags::check_value(&key, &text, Characters::Common).is_err() {
                dictionary.uncommon = Some(text.clone());
            }
            // An accented key can be encoded in two ways, so also store the entry under the key's Unicode NFC form. If
            // the lookup lists that form itself, its own entry wins.
            if let Some(other) = self.accents.other_form(&key) {
                dictionary.entries.entry(other).or_insert_with(|| text.clone());
            }
            dictionary.entries.insert(key.into(), text);
        }
        dictionary
    }
}
