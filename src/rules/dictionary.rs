//! Parses the table's `lookups` and `lookup_files`. A lookup is a named map that translates one text into another, such
//! as a team's name into its cost centre.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::accents::composed;
use super::{Fields, LOOKUP_FILE, Reader};
use crate::document::{Node, quoted};
use crate::model::{Characters, tags};

const MAX_ENTRIES: usize = 10_000;

pub type Dictionaries = BTreeMap<String, Rc<Dictionary>>;

#[derive(Debug, Default)]
pub struct Dictionary {
    pub name: String,
    pub entries: HashMap<String, String>,
    /// Keys from a file whose value is blank. They count for `in` and `not_in`, but the `lookup` filter finds no entry.
    keys_without_value: Vec<String>,
    /// True for a file that has no `value` column.
    pub is_only_keys: bool,
    /// The first value, if any, with a character that some AWS services do not allow in tags.
    pub uncommon: Option<UncommonValue>,
    /// Built when `in` or `not_in` first needs it.
    folded_keys: OnceCell<HashSet<String>>,
}

#[derive(Debug)]
pub struct UncommonValue {
    pub text: String,
    /// Where the value is, if it comes from a file, such as `teams.csv:17`.
    pub location: Option<String>,
}

/// One entry of `lookup_files`: a CSV file, and the headers of the columns to use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LookupFile {
    pub path: String,
    pub key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

/// The rows that were read from a lookup file. This is stored with the table, so its JSON form must stay readable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LookupRows {
    pub file: LookupFile,
    /// Maps each key to its value, which is empty if the cell is blank or the file has no `value` column.
    pub rows: BTreeMap<String, String>,
    /// The line and key of the first row whose value has a character that some AWS services do not allow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_uncommon: Option<(usize, String)>,
}

/// The rows of each lookup file, by the lookup's name.
pub type AllLookupRows = BTreeMap<String, LookupRows>;

impl Dictionary {
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().chain(&self.keys_without_value).map(String::as_str)
    }

    /// Whether the lookup has this key, ignoring case and outer spaces. A CSV file cannot give a key with those.
    pub fn has_key(&self, text: &str) -> bool {
        let fold = |text: &str| tags::folded(composed(text).trim());
        self.folded_keys.get_or_init(|| self.keys().map(fold).collect()).contains(&fold(text))
    }
}

impl Reader<'_> {
    pub fn read_dictionaries(&mut self, top: Fields, stored: &AllLookupRows) {
        for (name, entries) in top.get("lookups").map(|node| self.entries(node, "`lookups`")).unwrap_or_default() {
            let dictionary = self.dictionary(name.key(), entries);
            self.dictionaries.insert(name.key().into(), dictionary.into());
        }
        let files = top.get("lookup_files").map(|node| self.entries(node, "`lookup_files`")).unwrap_or_default();
        for (name, node) in files {
            let dictionary = self.dictionary_from_file(name, node, stored).unwrap_or_default();
            let dictionary = Dictionary { name: name.key().into(), ..dictionary };
            if self.dictionaries.insert(name.key().into(), dictionary.into()).is_some() {
                let message = format!("`lookups` and `lookup_files` both define {}", quoted(name.key()));
                self.error(name.span, message, "rename one of the two");
            }
        }
    }

    fn dictionary(&mut self, name: &str, node: &Node) -> Dictionary {
        let mut dictionary = Dictionary { name: name.into(), ..Dictionary::default() };
        let entries = self.entries(node, &format!("the lookup {}", quoted(name)));
        if let Some((extra, _)) = entries.get(MAX_ENTRIES) {
            let message = format!("this lookup exceeds the limit of {MAX_ENTRIES} entries");
            self.error(extra.span, message, "put the entries in a CSV file, and name it in `lookup_files`");
            return dictionary;
        }
        for (key, value) in entries {
            let (Some(key), Some(text)) = (self.key(key), self.literal(value)) else { continue };
            let text = self.accents.compose(&text);
            if let Err((message, fix)) = tags::check_value(&key, &text, Characters::Any) {
                self.error(value.span, message, fix);
            } else if dictionary.uncommon.is_none() && tags::check_value(&key, &text, Characters::Common).is_err() {
                dictionary.uncommon = Some(UncommonValue { text: text.clone(), location: None });
            }
            self.add_entry(&mut dictionary, &key, text);
        }
        dictionary
    }

    fn add_entry(&self, dictionary: &mut Dictionary, key: &str, value: String) {
        // An accented key can be encoded in two ways, so also store the entry under the key's Unicode NFC form. If the
        // lookup lists that form itself, its own entry wins.
        if let Some(other) = self.accents.other_form(key) {
            dictionary.entries.entry(other).or_insert_with(|| value.clone());
        }
        dictionary.entries.insert(key.into(), value);
    }

    fn dictionary_from_file(&mut self, name: &Node, node: &Node, stored: &AllLookupRows) -> Option<Dictionary> {
        let fields = self.fields(node, &LOOKUP_FILE)?;
        let mut text = |field| fields.get(field).and_then(|node| self.raw(node)).map(String::from);
        let file = LookupFile { path: text("path")?, key: text("key")?, value: text("value") };
        let mut dictionary = Dictionary { is_only_keys: file.value.is_none(), ..Dictionary::default() };
        let Some(stored) = stored.get(name.key()).filter(|stored| stored.file == file) else {
            let message = format!("the rows of {} were not stored with this table", quoted(&file.path));
            self.error(name.span, message, "store the table with `tagwright push`, which reads its lookup files");
            return Some(dictionary);
        };
        for (key, value) in &stored.rows {
            if value.is_empty() {
                dictionary.keys_without_value.push(key.clone());
            } else {
                self.add_entry(&mut dictionary, key, value.clone());
            }
        }
        dictionary.uncommon = stored.first_uncommon.as_ref().and_then(|(line, key)| {
            let location = Some(format!("{}:{line}", file.path));
            Some(UncommonValue { text: stored.rows.get(key)?.clone(), location })
        });
        Some(dictionary)
    }
}
