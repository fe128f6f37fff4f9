//! Parses and renders the `${fact | filter}` expressions in a tag's value.
//!
//! An expression is deliberately limited to one name and some filters. To prove that a second run changes nothing,
//! validation must know every tag that a rule reads. With a general template engine it could not, because a template
//! could choose the tag at run time.

use std::fmt;
use std::rc::Rc;

use super::accents::read_either;
use super::dictionary::UncommonValue;
use super::{ACCOUNT_TAGS, Captures, Dictionaries, Dictionary, Facts, Gap, Known, Source, Vocabulary};
use crate::document::{did_you_mean, quoted, suggestion};
use crate::model::{Characters, tags};

const MAX_LENGTH: usize = 1024;
const MAX_FILTERS: usize = 8;

/// An error message and its suggested fix.
type Mistake = (String, String);

#[derive(Clone, Debug)]
pub struct Template(pub Box<[Part]>);

#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    Value(Box<Expression>),
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub input: Input,
    /// A second spelling of the input's tag key, tried if the resource lacks the key as typed. Unicode can encode `é`
    /// as one character or as two, and this spelling uses one (NFC). `None` if the key was already typed that way.
    pub other_source: Option<Source>,
    pub filters: Vec<Pipe>,
}

#[derive(Clone, Debug)]
pub enum Input {
    Source(Source),
    Capture(String),
}

#[derive(Clone, Debug)]
pub enum Pipe {
    Lower,
    Upper,
    Replace(String, String),
    Default(String),
    Lookup(Rc<Dictionary>),
}

/// The reason why a template could not produce a value.
pub enum Lacking<'a> {
    Absent(&'a Input),
    Unknown(&'a Input, Gap),
    /// A lookup has no entry for the text. The fields are the lookup's name and that text.
    Entry(&'a str, String),
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(source) => source.fmt(f),
            Self::Capture(name) => write!(f, "captures.{name}"),
        }
    }
}

impl Template {
    pub fn parse(text: &str, vocabulary: &Vocabulary, lookups: &Dictionaries) -> Result<Self, Mistake> {
        if text.len() > MAX_LENGTH {
            return Err((format!("this value exceeds the limit of {MAX_LENGTH} bytes"), "shorten it".into()));
        }
        let mut parts = Vec::new();
        let mut rest = Cursor(text);
        while let Some((before, after)) = rest.0.split_once("${") {
            rest.0 = after;
            if let Some(before) = before.strip_suffix('$') {
                parts.push(Part::Text(format!("{before}${{")));
                continue;
            }
            if !before.is_empty() {
                parts.push(Part::Text(before.into()));
            }
            parts.push(Part::Value(Box::new(rest.expression(vocabulary, lookups)?)));
        }
        if !rest.0.is_empty() {
            parts.push(Part::Text(rest.0.into()));
        }
        Ok(Self(parts.into()))
    }

    /// Checks that AWS accepts each fixed text that can end up in the value of the tag `key`. Those are the text outside
    /// `${…}`, the value of each `default` filter, and the values of each lookup. A lookup is skipped if a `replace` or
    /// another `lookup` follows it, because that filter may remove a forbidden character.
    pub fn check_fixed_texts(&self, key: &str, characters: Characters) -> Result<(), Mistake> {
        tags::check_value(key, &self.text_outside_expressions(), characters)?;
        for expression in self.expressions() {
            for filter in &expression.filters {
                if let Pipe::Default(text) = filter {
                    tags::check_value(key, text, characters)?;
                }
            }
            let last = expression.filters.iter().rfind(|filter| matches!(filter, Pipe::Lookup(_) | Pipe::Replace(..)));
            let Some(Pipe::Lookup(lookup)) = last else { continue };
            let Some(UncommonValue { text, location }) = &lookup.uncommon else { continue };
            tags::check_value(key, text, characters).map_err(|(message, fix)| match location {
                Some(location) => (
                    format!("{location}: {message}"),
                    format!("{fix}; correct that row, or add a `replace` filter after the lookup"),
                ),
                None => (message, fix),
            })?;
        }
        Ok(())
    }

    fn text_outside_expressions(&self) -> String {
        self.0.iter().filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None }).collect()
    }

    /// Finds a fact that is written in another tool's template syntax, such as `$region` or `{{ tags.Team }}`.
    pub fn mistyped_fact(&self, vocabulary: &Vocabulary) -> Option<&str> {
        let texts = self.0.iter().filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None });
        let after_marks = texts.flat_map(|text| text.split(['$', '{']).skip(1));
        let mut names = after_marks.filter_map(|rest| rest.split('}').next()).map(str::trim);
        names.find(|name| !name.is_empty() && Self::parse(&format!("${{{name}}}"), vocabulary, &<_>::default()).is_ok())
    }

    /// The template's value, if it has no `${…}` and so is the same for every resource.
    pub fn constant(&self) -> Option<String> {
        self.expressions().next().is_none().then(|| self.text_outside_expressions())
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0.iter().filter_map(|part| if let Part::Value(expression) = part { Some(&**expression) } else { None })
    }

    /// Renders the template, then replaces characters that tags do not allow and cuts the value to the length limit.
    pub fn render(
        &self,
        captures: &Captures,
        facts: &impl Facts,
        characters: Characters,
    ) -> Result<String, Lacking<'_>> {
        let mut value = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => value.push_str(text),
                Part::Value(expression) => value.push_str(&expression.evaluate(captures, facts)?),
            }
        }
        Ok(tags::made_legal(&value, characters))
    }
}

impl Expression {
    fn evaluate(&self, captures: &Captures, facts: &impl Facts) -> Result<String, Lacking<'_>> {
        let known = match &self.input {
            Input::Source(source) => read_either(facts, source, self.other_source.as_ref()),
            Input::Capture(name) => captures.get(name.as_str()).map(String::as_str).into(),
        };
        let value = match known {
            Known::Is(value) => Ok(value.to_owned()),
            Known::Absent => Err(Lacking::Absent(&self.input)),
            Known::Unknown(gap) => return Err(Lacking::Unknown(&self.input, gap)),
        };
        self.filtered(value)
    }

    /// Passes a value through each of the expression's filters in turn.
    pub fn filtered<'a>(&'a self, value: Result<String, Lacking<'a>>) -> Result<String, Lacking<'a>> {
        self.filters.iter().fold(value, |value, filter| filter.apply(value))
    }
}

impl Pipe {
    pub fn apply<'a>(&'a self, value: Result<String, Lacking<'a>>) -> Result<String, Lacking<'a>> {
        match self {
            Self::Default(fallback) => value.or_else(|_| Ok(fallback.clone())),
            Self::Lower => value.map(|text| text.to_lowercase()),
            Self::Upper => value.map(|text| text.to_uppercase()),
            // Truncate after each replacement, or a chain of them could grow the text exponentially.
            Self::Replace(from, to) => value.map(|text| text.replace(from, to).chars().take(MAX_LENGTH).collect()),
            Self::Lookup(lookup) => {
                value.and_then(|text| lookup.entries.get(&text).cloned().ok_or(Lacking::Entry(&lookup.name, text)))
            }
        }
    }
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, token: char) -> bool {
        let Some(rest) = self.0.trim_start().strip_prefix(token) else { return false };
        self.0 = rest;
        true
    }

    fn expect(&mut self, token: char) -> Result<(), Mistake> {
        if self.eat(token) {
            return Ok(());
        }
        let fix = "write `${fact}` or `${fact | filter}`; for a tag key with spaces, `${tags['Cost Centre']}`";
        Err((format!("this `${{…}}` needs `{token}` before {}", self.upcoming()), fix.into()))
    }

    fn upcoming(&self) -> String {
        if self.0.is_empty() { "its end".into() } else { quoted(self.0) }
    }

    fn word(&mut self, also: &str) -> &'a str {
        let rest = self.0.trim_start();
        let end = rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || also.contains(c))).unwrap_or(rest.len());
        self.0 = &rest[end..];
        &rest[..end]
    }

    fn string(&mut self) -> Result<String, Mistake> {
        let opened = ['\'', '"'].into_iter().find(|quote| self.eat(*quote));
        let Some((text, rest)) = opened.and_then(|quote| self.0.split_once(quote)) else {
            return Err((format!("expected quoted text before {}", self.upcoming()), "write it as `'text'`".into()));
        };
        self.0 = rest;
        Ok(text.into())
    }

    /// Parses `.name` or `['name']`, and returns the name.
    fn member(&mut self, of: &str) -> Result<String, Mistake> {
        let name = if self.eat('[') {
            let name = self.string()?;
            self.expect(']')?;
            name
        } else if self.eat('.') {
            self.word(".:/=+-@").into()
        } else {
            String::new()
        };
        if name.is_empty() {
            return Err((format!("`{of}` needs a name after it"), format!("write `${{{of}.name}}`")));
        }
        Ok(name)
    }

    fn of_parent(&mut self) -> Result<Source, Mistake> {
        match (self.eat('.'), self.word("")) {
            (true, "id") => Ok(Source::ParentId),
            (true, "tags") => Ok(Source::ParentTag(self.member("parent.tags")?)),
            _ => {
                Err(("a parent has only an id and tags".into(), "write `${parent.id}` or `${parent.tags.Key}`".into()))
            }
        }
    }

    fn expression(&mut self, vocabulary: &Vocabulary, lookups: &Dictionaries) -> Result<Expression, Mistake> {
        let input = match self.word("") {
            "tags" => Input::Source(Source::Tag(self.member("tags")?)),
            ACCOUNT_TAGS => Input::Source(Source::AccountTag(self.member(ACCOUNT_TAGS)?)),
            "parent" if vocabulary.has_parent => Input::Source(self.of_parent()?),
            "captures" => Input::Capture(self.member("captures")?),
            name => Input::Source(vocabulary.source(name).ok_or_else(|| unknown_fact(name, vocabulary))?),
        };
        let mut filters = Vec::new();
        while self.eat('|') {
            filters.push(self.filter(lookups)?);
        }
        if filters.len() > MAX_FILTERS {
            return Err((format!("this value exceeds the limit of {MAX_FILTERS} filters"), "use fewer filters".into()));
        }
        self.expect('}')?;
        Ok(Expression { input, other_source: None, filters })
    }

    fn filter(&mut self, lookups: &Dictionaries) -> Result<Pipe, Mistake> {
        let name = self.word("");
        let mut arguments = Vec::new();
        if self.eat('(') && !self.eat(')') {
            arguments.push(self.string()?);
            while self.eat(',') {
                arguments.push(self.string()?);
            }
            self.expect(')')?;
        }
        match (name, arguments.as_slice()) {
            ("lower", []) => Ok(Pipe::Lower),
            ("upper", []) => Ok(Pipe::Upper),
            ("replace", [from, to]) if !from.is_empty() => Ok(Pipe::Replace(from.clone(), to.clone())),
            ("default", [fallback]) => Ok(Pipe::Default(fallback.clone())),
            ("lookup", [name]) => match lookups.get(name) {
                None => Err(unknown_lookup(name, lookups)),
                Some(lookup) if lookup.is_only_keys => Err((
                    format!("the lookup {} has only keys, so it has no value to give", quoted(name)),
                    "add `value: COLUMN` to its entry in `lookup_files`".into(),
                )),
                Some(lookup) => Ok(Pipe::Lookup(lookup.clone())),
            },
            _ => Err((
                format!("there is no filter {} with these arguments", quoted(name)),
                "use `lower`, `upper`, `replace('from', 'to')`, `lookup('name')` or `default('text')`".into(),
            )),
        }
    }
}

fn unknown_fact(name: &str, vocabulary: &Vocabulary) -> Mistake {
    let mut known: Vec<_> =
        vocabulary.facts.iter().map(|fact| fact.name).chain(["tags", ACCOUNT_TAGS, "captures"]).collect();
    if vocabulary.has_parent {
        known.push("parent");
    }
    (format!("{} is not a fact of this kind of resource", quoted(name)), did_you_mean(name, &known))
}

/// Builds the error for an unknown lookup. The "did you mean" suggestion considers only the names that sort next to
/// `name`. Comparing all names would take quadratic time in a table with many lookups and many mistakes.
pub(super) fn unknown_lookup(name: &str, lookups: &Dictionaries) -> Mistake {
    const NEIGHBOURS: usize = 20;
    const LONGEST_NAME: usize = 80;
    let before = lookups.range(..name.to_owned()).rev().take(NEIGHBOURS);
    let after = lookups.range(name.to_owned()..).take(NEIGHBOURS);
    let mut near: Vec<_> = before.chain(after).map(|(name, _)| name.as_str()).collect();
    near.retain(|name| name.len() <= LONGEST_NAME);
    near.sort_unstable();
    let can_list_all = !near.is_empty() && near.len() == lookups.len();
    let fix = if can_list_all || suggestion(name, near.iter().copied()).is_some() {
        did_you_mean(name, &near)
    } else {
        "define it under the table's `lookups` or `lookup_files`".into()
    };
    (format!("there is no lookup named {}", quoted(name)), fix)
}
