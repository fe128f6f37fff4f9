//! Handles the two ways in which Unicode can encode an accented letter in a tag.
//!
//! `ü` can be typed as one character, or as `u` followed by a combining mark. The two look the same, but most AWS
//! services refuse the second form. So tagwright writes tags in the first form (Unicode's NFC). When it looks for a
//! tag, it accepts both NFC and the form typed in the table, because EC2 allows both and existing resources may have
//! either.

use std::borrow::Cow;
use std::cell::Cell;

use icu_normalizer::ComposingNormalizerBorrowed;

use super::{Facts, Glob, Input, Known, Matcher, Part, Pattern, Pipe, Reader, Source, Template};
use crate::model::Characters;

/// The text in Unicode NFC: a letter and its accents become one character, wherever Unicode has such a character.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { ComposingNormalizerBorrowed::new_nfc().normalize(text) }
}

/// Whether one table's text is converted to Unicode NFC ("composed") or kept as typed.
pub struct Accents {
    keeps_as_typed: bool,
    has_composed: Cell<bool>,
}

impl Accents {
    /// Parses a rules table with its text converted to Unicode NFC. If that fails, parses it again without converting,
    /// because the conversion itself can cause an error. For example, a rule may set `ü` as one character and remove
    /// `ü` as two. After conversion, that rule would set and remove the same key.
    pub fn try_both<T, E>(read: impl Fn(&Self) -> Result<T, E>) -> Result<T, E> {
        let composing = Self { keeps_as_typed: false, has_composed: Cell::new(false) };
        match read(&composing) {
            Err(mistakes) if composing.has_composed.get() => {
                read(&Self { keeps_as_typed: true, ..composing }).map_err(|_| mistakes)
            }
            result => result,
        }
    }

    /// The text in Unicode NFC. Returns `None` if that is the same text, or if this table is read as typed.
    pub fn other_form(&self, typed: &str) -> Option<String> {
        let other = composed(typed);
        if self.keeps_as_typed || other == typed {
            return None;
        }
        self.has_composed.set(true);
        Some(other.into_owned())
    }

    /// The text as it should be written to AWS: in Unicode NFC, unless this table is read as typed.
    pub fn compose(&self, typed: &str) -> String {
        self.other_form(typed).unwrap_or_else(|| typed.into())
    }

    /// The spellings of a tag key to look for when a rule removes the tag or renames its value. The Unicode NFC form is
    /// always included. The form typed in the table is included too if the service allows any character.
    pub fn keys_to_change(&self, typed: &str, characters: Characters) -> Vec<String> {
        match (self.other_form(typed), characters) {
            (None, _) => vec![typed.into()],
            (Some(other), Characters::Common) => vec![other],
            (Some(other), Characters::Any) => vec![other, typed.into()],
        }
    }

    /// The same tag with its key in Unicode NFC. Returns `None` if the source is not a tag, or its key would not
    /// change.
    pub fn other_source(&self, source: &Source) -> Option<Source> {
        match source {
            Source::Tag(key) => self.other_form(key).map(Source::Tag),
            Source::ParentTag(key) => self.other_form(key).map(Source::ParentTag),
            Source::Fact(_) | Source::AccountTag(_) | Source::ParentId => None,
        }
    }

    pub fn compose_template(&self, template: &mut Template) {
        for part in &mut template.0 {
            match part {
                Part::Text(text) => *text = self.compose(text),
                Part::Value(expression) => {
                    if let Input::Source(source) = &expression.input {
                        expression.other_source = self.other_source(source);
                    }
                    expression.filters = expression.filters.iter().flat_map(|pipe| self.compose_filter(pipe)).collect();
                }
            }
        }
    }

    fn compose_filter(&self, filter: &Pipe) -> Vec<Pipe> {
        match filter {
            Pipe::Default(text) => vec![Pipe::Default(self.compose(text))],
            Pipe::Replace(from, to) => match self.other_form(from) {
                // Use two replacements. The first turns `from` as typed into its NFC form, and the second turns the NFC
                // form into `to`. A value in either form is then replaced.
                Some(other) => vec![Pipe::Replace(from.clone(), other.clone()), Pipe::Replace(other, self.compose(to))],
                None => vec![Pipe::Replace(from.clone(), self.compose(to))],
            },
            Pipe::Lower | Pipe::Upper | Pipe::Lookup(_) => vec![filter.clone()],
        }
    }
}

/// Reads `source`. If the resource lacks that tag, reads `other`, which is the same key in Unicode NFC.
pub fn read_either<'f>(facts: &'f impl Facts, source: &Source, other: Option<&Source>) -> Known<'f> {
    match (facts.read(source), other) {
        (Known::Absent, Some(other)) => facts.read(other),
        (known, _) => known,
    }
}

impl Reader<'_> {
    /// Extends each condition on a tag so that it also matches the Unicode NFC form of its key and patterns.
    pub(super) fn match_both_forms(&mut self, matcher: &mut Matcher) {
        for condition in matcher.all.iter_mut().chain(matcher.exclude.iter_mut().flatten()) {
            if matches!(condition.source, Source::Tag(_) | Source::ParentTag(_)) {
                condition.other_source = self.accents.other_source(&condition.source);
                self.add_composed_patterns(&mut condition.any);
            }
        }
    }

    pub(super) fn add_composed_patterns(&mut self, patterns: &mut Vec<Pattern>) {
        let mut others = Vec::new();
        for pattern in patterns.iter() {
            let Some(text) = self.accents.other_form(pattern.text()) else { continue };
            others.extend(match pattern {
                Pattern::Glob(_) => Glob::new(&text).ok().map(Pattern::Glob),
                Pattern::Regex(_) => self.regexes.compile(&text).ok(),
                Pattern::In(_) | Pattern::NotIn(_) => None,
            });
        }
        patterns.extend(others);
    }
}
