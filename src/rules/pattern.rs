//! The patterns of a rules table: globs, regexes, `in` and `not_in`. A pattern must match the whole value, not just a
//! part of it.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use regex_lite::{Regex, RegexBuilder};
use regex_syntax::ast::Ast;
use regex_syntax::ast::parse::Parser;

use super::Dictionary;

pub const MAX_LENGTH: usize = 1024;

#[derive(Clone, Debug)]
pub enum Pattern {
    Glob(Glob),
    Regex(Rc<WholeRegex>),
    /// The value is a key of this lookup, ignoring case.
    In(Rc<Dictionary>),
    NotIn(Rc<Dictionary>),
}

impl Pattern {
    pub fn matches(&self, value: &str) -> bool {
        match self {
            Self::Glob(glob) => glob.matches(value),
            Self::Regex(whole) => whole.needle.is_in(value) && whole.regex.is_match(value),
            Self::In(lookup) => lookup.has_key(value),
            Self::NotIn(lookup) => !lookup.has_key(value),
        }
    }

    /// The pattern as it is written in the rules table.
    pub fn text(&self) -> &str {
        match self {
            Self::Glob(glob) => &glob.text,
            Self::Regex(whole) => &whole.text,
            Self::In(lookup) | Self::NotIn(lookup) => &lookup.name,
        }
    }

    /// Some values that the pattern matches. The list may be empty, because values cannot be made up for every regex.
    pub fn examples(&self) -> Vec<String> {
        const FILLINGS: [&str; 5] = ["", "1", "1234", "a", "abc"];
        let mut examples: Vec<String> = match self {
            Self::Glob(glob) => FILLINGS.map(|text| glob.text.replace('*', text).replace('?', "1")).into(),
            Self::Regex(whole) => {
                let literal = String::from_utf8_lossy(&whole.needle.0);
                FILLINGS.iter().flat_map(|text| [format!("{literal}{text}"), format!("{text}{literal}")]).collect()
            }
            Self::In(lookup) => lookup.keys().map(String::from).collect(),
            Self::NotIn(_) => Vec::new(),
        };
        examples.retain(|value| self.matches(value));
        examples
    }

    pub fn capture_names(&self) -> impl Iterator<Item = &str> {
        let regex = match self {
            Self::Regex(whole) => Some(&whole.regex),
            _ => None,
        };
        regex.into_iter().flat_map(|regex| regex.capture_names().flatten())
    }

    pub fn captures(&self, value: &str) -> Vec<(&str, String)> {
        let Self::Regex(whole) = self else { return Vec::new() };
        let Some(groups) = self.capture_names().next().and_then(|_| whole.regex.captures(value)) else {
            return Vec::new();
        };
        self.capture_names().filter_map(|name| Some((name, groups.name(name)?.as_str().into()))).collect()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Glob(glob) => f.write_str(&glob.text),
            Self::Regex(whole) => write!(f, "regex {}", whole.text),
            Self::In(lookup) => write!(f, "in {}", lookup.name),
            Self::NotIn(lookup) => write!(f, "not_in {}", lookup.name),
        }
    }
}

/// A substring that a value must contain in order to match a pattern, such as `-logs-` for `*-logs-*`. Most rules do
/// not match most resources, and searching for the substring rejects a value many times faster than running the
/// pattern.
#[derive(Clone, Debug, Default)]
struct Needle(Box<[u8]>);

impl Needle {
    fn longest<'a>(runs: impl Iterator<Item = &'a str>) -> Self {
        Self(runs.max_by_key(|run| run.len()).unwrap_or_default().as_bytes().into())
    }

    /// Takes the longest run of literal characters outside any group, repetition or alternative of the regex.
    fn of_regex(parsed: &Ast) -> Self {
        let parts = match parsed {
            Ast::Concat(concat) => concat.asts.as_slice(),
            _ => &[],
        };
        let mut runs = vec![String::new()];
        for part in parts {
            match (part, runs.last_mut()) {
                (Ast::Literal(literal), Some(run)) => run.push(literal.c),
                // A flag such as `(?i)` changes what the characters after it match.
                (Ast::Flags(_), _) => return Self::default(),
                _ => runs.push(String::new()),
            }
        }
        Self::longest(runs.iter().map(String::as_str))
    }

    fn is_in(&self, value: &str) -> bool {
        let [first, .., last] = *self.0 else { return true };
        let mut windows = value.as_bytes().windows(self.0.len());
        windows.any(|window| window[0] == first && window[window.len() - 1] == last && *window == *self.0)
    }
}

/// A pattern in which `*` matches any text, `?` matches one Unicode character and `\` escapes the next character.
///
/// No crate fits. Crates for file globs treat `/` and `[` specially. The `wildcard` crate (0.3) rejects escapes such as
/// `\[`, and its `?` matches one byte unless every value is first copied into a `Vec<char>`. Its worst case is
/// quadratic, like this code's.
#[derive(Clone, Debug)]
pub struct Glob {
    text: Box<str>,
    /// The length in bytes of the text before the first `*`, `?` or `\`.
    prefix_len: usize,
    needle: Needle,
}

impl Glob {
    pub fn new(text: &str) -> Result<Self, (&'static str, &'static str)> {
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c == '[' {
                return Err(("a glob has no character classes", "use `{regex: …}`, or `\\[` to match a literal `[`"));
            }
            if c == '\\' && chars.next().is_none() {
                return Err(("this glob ends in a lone backslash", "write `\\\\` to match a backslash"));
            }
        }
        Ok(Self::from_valid(text))
    }

    fn from_valid(text: &str) -> Self {
        let prefix_len = text.find(['*', '?', '\\']).unwrap_or(text.len());
        Self { text: text.into(), prefix_len, needle: Needle::longest(text[prefix_len..].split(['*', '?', '\\'])) }
    }

    pub fn exactly(text: &str) -> Self {
        Self::from_valid(&Self::escape(text))
    }

    /// Builds a glob from text in which `*` is a wildcard and every other character is literal.
    pub fn with_stars(text: &str) -> Self {
        Self::from_valid(&text.split('*').map(Self::escape).collect::<Vec<_>>().join("*"))
    }

    /// The glob that matches exactly `text`.
    pub fn escape(text: &str) -> String {
        let mut escaped = String::new();
        for c in text.chars() {
            if matches!(c, '*' | '?' | '[' | '\\') {
                escaped.push('\\');
            }
            escaped.push(c);
        }
        escaped
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_plain(&self) -> bool {
        self.prefix_len == self.text.len()
    }

    pub fn matches(&self, value: &str) -> bool {
        let (head, rest) = self.text.split_at(self.prefix_len);
        let Some(value) = value.strip_prefix(head).filter(|rest| self.needle.is_in(rest)) else { return false };
        let mut glob = rest.chars();
        let mut value = value.chars();
        // After a mismatch, only the most recent `*` is retried, which keeps the worst case quadratic.
        let mut star = None;
        loop {
            let matched = match glob.next() {
                Some('*') if glob.as_str().is_empty() => return true,
                Some('*') => {
                    star = Some((glob.clone(), value.clone()));
                    true
                }
                Some('?') => value.next().is_some(),
                Some('\\') => glob.next() == value.next(),
                Some(c) => value.next() == Some(c),
                None if value.as_str().is_empty() => return true,
                None => false,
            };
            if !matched {
                let Some((after_star, skipped)) = &mut star else { return false };
                if skipped.next().is_none() {
                    return false;
                }
                glob = after_star.clone();
                value = skipped.clone();
            }
        }
    }
}

#[derive(Debug)]
pub struct WholeRegex {
    text: String,
    regex: Regex,
    needle: Needle,
    large: bool,
}

/// Compiles each distinct regex of a rules table once, and limits how many regexes the table has. A regex that appears
/// twice counts twice towards the limits, because it is also run twice for each resource.
#[derive(Default)]
pub struct Regexes {
    compiled: HashMap<String, Result<Rc<WholeRegex>, String>>,
    uses: usize,
    large_uses: usize,
}

impl Regexes {
    const MAX_USES: usize = 5000;
    const MAX_LARGE_USES: usize = 100;

    pub fn compile(&mut self, text: &str) -> Result<Pattern, String> {
        self.uses += 1;
        if self.uses > Self::MAX_USES || self.large_uses > Self::MAX_LARGE_USES {
            return Err(format!(
                "the table has more than {} regexes, or more than {} large ones",
                Self::MAX_USES,
                Self::MAX_LARGE_USES
            ));
        }
        let compiled = self.compiled.entry(text.into()).or_insert_with(|| WholeRegex::new(text).map(Rc::new));
        self.large_uses +=
            usize::from(compiled.as_ref().map_or_else(|reason| reason.contains("size limit"), |whole| whole.large));
        compiled.clone().map(Pattern::Regex)
    }
}

impl WholeRegex {
    const MAX_GROUPS: usize = 20;
    const SMALL_BYTES: usize = 4 << 10;
    const LARGE_BYTES: usize = 64 << 10;

    fn new(text: &str) -> Result<Self, String> {
        let build =
            |pattern: &str, bytes| RegexBuilder::new(pattern).size_limit(bytes).build().map_err(|e| e.to_string());
        let whole = format!(r"\A(?:{text})\z");
        let small = build(&whole, Self::SMALL_BYTES);
        let large = small.is_err();
        // The invalid regex `a)|(b` becomes valid once it is wrapped in `\A(?:…)\z`, and would then match part of a
        // value. So the text is also parsed without the wrapper. If that fails, it is compiled without the wrapper to
        // get an error message.
        let parsed = Parser::new().parse(text);
        if large || parsed.is_err() {
            build(text, Self::LARGE_BYTES)?;
        }
        let regex = small.or_else(|_| build(&whole, 2 * Self::LARGE_BYTES))?;
        if regex.captures_len() > Self::MAX_GROUPS + 1 {
            return Err(format!("it has more than {} groups", Self::MAX_GROUPS));
        }
        let needle = parsed.as_ref().map(Needle::of_regex).unwrap_or_default();
        Ok(Self { text: text.into(), regex, needle, large })
    }
}

#[cfg(test)]
mod tests;
