//! Reads typed values out of a parsed table, following the grammar. It collects every error instead of stopping at the
//! first.

use std::borrow::Cow;
use std::collections::HashSet;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Utc};

use super::accents::Accents;
use super::pattern::{self};
use super::{Block, Dialect, Dictionaries, Glob, NeverMatches, PAIR, Purpose, Regexes, Shape};
use crate::document::{Diagnostics, Node, Span, Value, did_you_mean, quoted, suggestion};
use crate::model::{Characters, Owner};

pub struct Reader<'a> {
    pub found: Diagnostics,
    pub owner: &'a Owner,
    pub dialects: Vec<Dialect>,
    pub regexes: Regexes,
    pub dictionaries: Dictionaries,
    pub purpose: Purpose,
    /// The characters that tags may contain in the rule that is being read. This depends on the rule's resource types.
    pub characters: Characters,
    pub accents: &'a Accents,
    /// How many `${…}` expressions have been read so far. A table may have only a limited number.
    pub expressions: usize,
    /// Errors that `validate` and `push` reject, but that do not stop a stored table from loading, because each affects
    /// only one part of one rule.
    pub refusals: Diagnostics,
    /// Why AWS would refuse the lifecycle rule or snapshot policy that is being read. `refuse` sets this field. The
    /// parser must `take` the value when it finishes that rule or policy, so that the next one starts with `None`.
    pub refusal: Option<String>,
}

/// A YAML map, such as one rule. Its keys have been checked against the keys that the grammar allows there (`block`).
#[derive(Clone, Copy)]
pub struct Fields<'n> {
    pub node: &'n Node,
    block: &'static Block,
    /// False if the map has an unknown key. That key may be a typo for a missing one, so errors about missing keys
    /// would only report the same mistake again.
    pub all_known: bool,
}

impl<'n> Fields<'n> {
    pub fn get(&self, name: &str) -> Option<&'n Node> {
        debug_assert!(self.shape(name).is_some(), "{name} is not in the grammar of {}", self.block.name);
        self.node.get(name)
    }

    /// The position for an error about the key `name`: the key itself, or the whole block if the key is missing.
    pub fn span(&self, name: &str) -> Span {
        let mut keys = self.node.entries().unwrap_or_default().iter().map(|(key, _)| key);
        keys.find(|key| key.key() == name).map_or(self.node.span, |key| key.span)
    }

    fn shape(&self, name: &str) -> Option<&'static Shape> {
        let shape = &self.block.fields.iter().find(|field| field.name == name)?.shape;
        Some(if let Shape::List(item) = shape { item } else { shape })
    }
}

/// A block of the table, such as a rule, with the value of its `name` key.
pub type Named<'n> = (String, Fields<'n>);

/// True if the node is a tag written as `{Key: …, Value: …}`. The two field names may be in upper or lower case.
fn is_key_value_pair(node: &Node) -> bool {
    let has =
        |word: &&str| node.entries().unwrap_or_default().iter().any(|(key, _)| key.key().eq_ignore_ascii_case(word));
    ["key", "value"].iter().all(has)
}

impl Reader<'_> {
    pub fn error(&mut self, span: Span, message: impl Into<String>, fix: impl Into<String>) {
        self.found.error(span, message, fix);
    }

    /// Reports a setting that AWS would refuse. `validate` and `push` reject the table. A table that is already stored
    /// still loads, because an older release of tagwright may have accepted it. Only the resources that the rule would
    /// change are then reported as failed.
    pub fn refuse(&mut self, span: Span, message: impl Into<String>, fix: impl Into<String>) {
        let message = message.into();
        let fix = fix.into();
        self.refusal.get_or_insert_with(|| format!("{message}; {fix}"));
        self.refusals.error(span, message, fix);
    }

    /// Reports a mistake that could cause a harmful change. `validate` and `push` reject the table. A table that is
    /// already stored still loads, because an older release of tagwright may have accepted it. So the caller must also
    /// make sure that the harmful change is held when resources are planned.
    pub fn forbid(&mut self, span: Span, message: impl Into<String>, fix: impl Into<String>) {
        self.refusals.error(span, message, fix);
    }

    /// Runs `read`, and returns its value only if it raised no error.
    pub fn cleanly<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let before = self.found.errors_raised();
        let value = read(self);
        (self.found.errors_raised() == before).then_some(value)
    }

    fn expected<T>(&mut self, node: &Node, what: &str, fix: impl Into<String>) -> Option<T> {
        self.error(node.span, format!("expected {what}, found {}", node.description()), fix);
        None
    }

    /// Returns the node if it is a map, or the only item of a list of one map. Anything else is reported as an error.
    pub fn map<'n>(&mut self, node: &'n Node, what: &str) -> Option<&'n Node> {
        match &node.value {
            Value::Map(_) => Some(node),
            Value::List(items) if items.len() == 1 => self.map(&items[0], what),
            _ => {
                self.expected(node, &format!("one map for {what}"), "write `{key: value}`, or indent its keys below it")
            }
        }
    }

    pub fn entries<'n>(&mut self, node: &'n Node, what: &str) -> &'n [(Node, Node)] {
        self.map(node, what).and_then(Node::entries).unwrap_or_default()
    }

    /// Reads a map of tags. A CloudFormation-style list of `{Key, Value}` is rejected, because a list with one item
    /// would otherwise be read as two tags named `Key` and `Value`.
    pub fn tag_entries<'n>(&mut self, node: &'n Node, what: &str) -> &'n [(Node, Node)] {
        if matches!(node.value, Value::List(_)) && node.items().into_iter().any(is_key_value_pair) {
            self.error(node.span, "tags are a map here, not a list of `Key` and `Value`", "write `{Team: maps}`");
            return &[];
        }
        self.entries(node, what)
    }

    pub fn fields<'n>(&mut self, node: &'n Node, block: &'static Block) -> Option<Fields<'n>> {
        let node = self.map(node, block.name)?;
        let mut fields = Fields { node, block, all_known: true };
        let mut meant = Vec::new();
        for (key, _) in node.entries().unwrap_or_default() {
            if fields.shape(key.key()).is_none() && !(block.name == "table" && key.key().starts_with("x-")) {
                fields.all_known = false;
                meant.push(self.unknown_key(key, block.name, &block.fields.iter().map(|f| f.name).collect::<Vec<_>>()));
            }
        }
        for field in block.fields.iter().filter(|field| field.required && node.get(field.name).is_none()) {
            if !meant.contains(&Some(field.name)) {
                let fix = if field.name == "version" {
                    "start it with `version: 1`".into()
                } else {
                    format!("add `{}`", field.name)
                };
                self.error(node.span, format!("this {} needs `{}`", block.name, field.name), fix);
            }
        }
        Some(fields)
    }

    /// Reports an unknown key. Returns the known key that the user probably meant, if there is one.
    pub fn unknown_key<'k>(&mut self, key: &Node, place: &str, known: &[&'k str]) -> Option<&'k str> {
        if self.found.errors_raised() > Diagnostics::KEPT {
            return None;
        }
        let bare = key.key().to_lowercase().replace(['_', '-'], "");
        let dialect = self.dialects.iter().find(|(theirs, ours, _)| *theirs == bare && known.contains(ours));
        let (meant, fix) = match dialect {
            Some((_, ours, advice)) => (Some(*ours), format!("in tagwright, write {advice}")),
            None => (suggestion(key.key(), known.iter().copied()), did_you_mean(key.key(), known)),
        };
        self.error(key.span, format!("unknown key {} in this {place}", quoted(key.key())), fix);
        meant
    }

    /// The list items under the key `name`. An absent key gives an empty list, and a single value counts as a list of
    /// one.
    pub fn list<'n>(&mut self, fields: Fields<'n>, name: &str) -> Vec<&'n Node> {
        match fields.get(name) {
            Some(node) if node.is_null() => {
                let fix = format!("add items, write `{name}: []` for none, or remove the line");
                self.error(node.span, format!("`{name}` has nothing after its colon"), fix);
                Vec::new()
            }
            node => node.map(Node::items).unwrap_or_default(),
        }
    }

    pub fn block<'n>(&mut self, fields: Fields<'n>, name: &str) -> Option<Fields<'n>> {
        let Shape::Block(block) = fields.shape(name)? else { return None };
        self.fields(fields.get(name)?, block)
    }

    pub fn blocks<'n>(&mut self, fields: Fields<'n>, name: &str) -> Vec<Fields<'n>> {
        let Some(Shape::Block(block)) = fields.shape(name) else { return Vec::new() };
        self.list(fields, name).into_iter().filter_map(|node| self.fields(node, block)).collect()
    }

    /// Reads the list of blocks under `key`, such as a section's rules. Returns each block with its `name`, and reports
    /// an error if two blocks have the same name.
    pub fn named_blocks<'n>(&mut self, parent: Fields<'n>, key: &str) -> Vec<Named<'n>> {
        let mut seen = HashSet::new();
        let blocks = self.blocks(parent, key).into_iter().map(|block| {
            let Some(name) = self.text(block, "name") else { return (String::new(), block) };
            if name.trim().is_empty() || name.chars().count() > 256 || name.contains(char::is_control) {
                self.error(block.span("name"), "a name must be one line of 1 to 256 characters", "choose another name");
            } else if !seen.insert(name.clone()) {
                self.error(
                    block.span("name"),
                    format!("the name {} is used twice in `{key}`", quoted(&name)),
                    "rename one of the two",
                );
            }
            (name, block)
        });
        blocks.collect()
    }

    /// A scalar's text as typed.
    pub fn raw<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        match node.text() {
            Some(text) if !node.is_null() => Some(text),
            Some(_) => self.expected(node, "text", "write a value after a colon and a space; `\"\"` is empty text"),
            None => self.expected(node, "text", "write one value, in quotes if it starts with `{` or `[`"),
        }
    }

    /// Reads text from a field that does not support `${…}` templates.
    pub fn literal<'n>(&mut self, node: &'n Node) -> Option<Cow<'n, str>> {
        let text = self.raw(node)?;
        self.unescaped(text, node.span)
    }

    /// Reads a YAML map's key as literal text. A key spelled `null` is just that word, although `null` as a value is an
    /// error.
    pub fn key<'n>(&mut self, node: &'n Node) -> Option<Cow<'n, str>> {
        self.unescaped(node.key(), node.span)
    }

    fn unescaped<'n>(&mut self, text: &'n str, span: Span) -> Option<Cow<'n, str>> {
        if !text.contains("${") {
            return Some(text.into());
        }
        if text.replace("$${", "").contains("${") {
            let fix = "use fixed text here; if you need a literal `${`, write `$${`";
            self.error(
                span,
                "`${…}` works only in the values of `tags` and `tags_if_missing`, and after a regex in `rename_values`",
                fix,
            );
            return None;
        }
        Some(text.replace("$${", "${").into())
    }

    pub fn text(&mut self, fields: Fields, name: &str) -> Option<String> {
        self.literal(fields.get(name)?).map(Cow::into_owned)
    }

    pub fn texts(&mut self, fields: Fields, name: &str) -> Vec<String> {
        self.list(fields, name).into_iter().filter_map(|node| self.literal(node).map(Cow::into_owned)).collect()
    }

    pub fn boolean(&mut self, fields: Fields, name: &str) -> Option<bool> {
        let node = fields.get(name)?;
        match node.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => self.expected(node, &format!("true or false for `{name}`"), "write `true` or `false`"),
        }
    }

    pub fn number<T: TryFrom<i64>>(&mut self, fields: Fields, name: &str) -> Option<T> {
        self.number_at(fields.get(name)?, fields, name)
    }

    pub fn number_at<T: TryFrom<i64>>(&mut self, node: &Node, fields: Fields, name: &str) -> Option<T> {
        let &Shape::Number(least, most) = fields.shape(name)? else { return None };
        match node.text().and_then(|text| text.parse().ok()) {
            Some(number) if (least..=most).contains(&number) => T::try_from(number).ok(),
            _ if name == "version" => self.expected(node, "`version: 1`", "a newer table needs a newer tagwright"),
            _ => self.expected(node, &format!("a whole number for `{name}`"), format!("use {least} to {most}")),
        }
    }

    /// Reads a field that must be one of a fixed list of words, ignoring case. Returns the word as the grammar spells
    /// it.
    pub fn word(&mut self, fields: Fields, name: &str) -> Option<&'static str> {
        let node = fields.get(name)?;
        let only = match node.items().as_slice() {
            [only] => only,
            _ => node,
        };
        self.word_at(only, fields, name)
    }

    pub fn word_at(&mut self, node: &Node, fields: Fields, name: &str) -> Option<&'static str> {
        let Shape::Word(words) = fields.shape(name)? else { return None };
        let typed = node.text().unwrap_or_default();
        words.iter().copied().find(|word| word.eq_ignore_ascii_case(typed)).or_else(|| {
            self.expected(node, &format!("one of the allowed values for `{name}`"), did_you_mean(typed, words))
        })
    }

    pub fn date(&mut self, fields: Fields, name: &str) -> Option<DateTime<Utc>> {
        let node = fields.get(name)?;
        let text = node.text().unwrap_or_default();
        let day = text
            .parse::<NaiveDate>()
            .ok()
            .filter(|_| text.len() == 10)
            .map(|day| day.and_time(NaiveTime::MIN).and_utc());
        let moment = day.or_else(|| DateTime::parse_from_rfc3339(text).ok().map(|moment| moment.to_utc()));
        moment.filter(|moment| moment.time() == NaiveTime::MIN && moment.year() >= 1970).or_else(|| {
            self.expected(node, "a date at midnight UTC", "write it as `2031-04-05` or `2031-04-05T00:00:00Z`")
        })
    }

    pub fn pattern_text<'n>(&mut self, node: &'n Node) -> Option<Cow<'n, str>> {
        let text = self.literal(node)?;
        if text.len() > pattern::MAX_LENGTH {
            let message = format!("this pattern exceeds the limit of {} bytes", pattern::MAX_LENGTH);
            self.error(node.span, message, "split it into a list of patterns");
            return None;
        }
        Some(text)
    }

    pub fn glob(&mut self, node: &Node) -> Option<Glob> {
        Glob::new(&self.pattern_text(node)?).map_err(|(message, fix)| self.error(node.span, message, fix)).ok()
    }

    /// Reads globs of resource names, such as the buckets in `expire_existing`. Warns about an ARN or a regex, which
    /// would never match a name.
    pub fn globs(&mut self, fields: Fields, name: &str) -> Vec<Glob> {
        let nodes = self.list(fields, name);
        for node in &nodes {
            if let Some(mistake) = NeverMatches::as_a_name(node.key()) {
                self.found.warn(node.span, mistake.message, mistake.fix);
            }
        }
        nodes.into_iter().filter_map(|node| self.glob(node)).collect()
    }

    /// Reads globs of ids and ARNs. Unlike `globs`, this does not warn about characters such as `:` and `/`, because
    /// ARNs contain them.
    pub fn globs_of_ids(&mut self, fields: Fields, name: &str) -> Vec<Glob> {
        self.list(fields, name).into_iter().filter_map(|node| self.glob(node)).collect()
    }

    /// Reads tags that have no `${…}` templates. Each result is (key, value, position of the key), in Unicode NFC.
    ///
    /// A field of shape `TagPairs` may give a key several values. Such a field selects existing resources, whose tags
    /// may not be in NFC. So for that shape, a tag that was typed in another form is returned in both forms.
    pub fn pairs(&mut self, fields: Fields, name: &str) -> Vec<(String, String, Span)> {
        let several = matches!(fields.shape(name), Some(Shape::TagPairs));
        let mut pairs = Vec::new();
        for typed in self.typed_pairs(fields, name, several) {
            let composed = (self.accents.compose(&typed.0), self.accents.compose(&typed.1), typed.2);
            if several && composed != typed {
                pairs.push(typed);
            }
            pairs.push(composed);
        }
        pairs
    }

    fn typed_pairs(&mut self, fields: Fields, name: &str, several: bool) -> Vec<(String, String, Span)> {
        let Some(node) = fields.get(name) else { return Vec::new() };
        let mut pairs = Vec::new();
        if several && node.items().into_iter().any(is_key_value_pair) {
            for item in node.items() {
                let Some(pair) = self.fields(item, &PAIR) else { continue };
                let key = self.text(pair, "key");
                let values = self.texts(pair, "value");
                if pair.get("value").is_some_and(|values| values.items().is_empty()) {
                    self.error(pair.span("value"), "this tag has no values", "add a value, or remove the tag");
                }
                pairs.extend(values.into_iter().filter_map(|value| Some((key.clone()?, value, pair.span("key")))));
            }
            return pairs;
        }
        for (key, values) in self.tag_entries(node, name) {
            let values = if several { values.items() } else { vec![values] };
            if values.is_empty() {
                self.error(key.span, format!("{} has no values", quoted(key.key())), "add a value, or remove the tag");
            }
            for value in values {
                if let (Some(text), Some(value)) = (self.key(key), self.literal(value)) {
                    pairs.push((text.into_owned(), value.into_owned(), key.span));
                }
            }
        }
        pairs
    }
}
