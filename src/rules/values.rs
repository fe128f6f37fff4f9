//! The values of one key in `tags` or `tags_if_missing`. The table may give a list of values to try in order, and
//! `treat_as_missing` may say that some values are only placeholders.

use super::{Captures, Facts, Form, Gap, Input, Lacking, Pattern, Source, Template};
use crate::model::Characters;

/// The values to try for one key, in order. There is at least one.
#[derive(Debug)]
pub struct Values(pub Box<[Template]>);

/// One entry of the list that has a value for the resource.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub value: String,
    /// The entry's position in the list, from 0.
    pub entry: usize,
    /// True if an earlier entry was passed over only because it needs the resource's creation event.
    pub follows_creation_fact: bool,
}

/// The result of rendering a list of values for one resource.
pub struct Rendered<'a> {
    /// The entries that have a value, up to the first entry whose value is unknown.
    pub candidates: Vec<Candidate>,
    /// Why the last entry that was tried has no value. `None` if it has one.
    pub lacking: Option<Lacking<'a>>,
    /// True if an entry has no value because it needs the resource's creation event.
    pub needs_creation: bool,
}

impl Values {
    /// The value, if it is the same for every resource.
    pub fn constant(&self) -> Option<String> {
        self.0.first()?.constant()
    }

    /// Renders the entries in order. Stops at the first value, unless `wants_all` is set. Always stops at an entry whose
    /// value could not be found out, because a later entry must not take its place.
    pub fn render(
        &self,
        captures: &Captures,
        facts: &impl Facts,
        characters: Characters,
        wants_all: bool,
    ) -> Rendered<'_> {
        let mut rendered = Rendered { candidates: Vec::new(), lacking: None, needs_creation: false };
        for (entry, template) in self.0.iter().enumerate() {
            match template.render(captures, facts, characters) {
                Ok(value) => {
                    rendered.lacking = None;
                    rendered.candidates.push(Candidate {
                        value,
                        entry,
                        follows_creation_fact: rendered.needs_creation,
                    });
                    if !wants_all {
                        break;
                    }
                }
                Err(lacking) => {
                    rendered.needs_creation |= lacking.is_a_creation_fact();
                    if !rendered.lacking.insert(lacking).is_known_to_be_absent() {
                        break;
                    }
                }
            }
        }
        rendered
    }
}

impl Lacking<'_> {
    /// True if waiting or retrying would not give a value. False if tagwright just could not find the value out.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Absent(_) | Self::Entry(..) | Self::Unknown(_, Gap::NotApplicable(_)))
    }

    /// Like `is_final`, except for a tag whose spellings disagree. That tag has a value, but it is not known which.
    fn is_known_to_be_absent(&self) -> bool {
        self.is_final() && !matches!(self, Self::Unknown(_, Gap::IN_CONFLICT))
    }

    pub fn is_a_creation_fact(&self) -> bool {
        matches!(self, Self::Absent(Input::Source(Source::Fact(fact))) if fact.form == Form::AtCreation)
    }
}

/// The values that count as missing for one key: that key's patterns in `treat_as_missing`.
#[derive(Clone, Debug, Default)]
pub struct Placeholders(pub Vec<Pattern>);

impl Placeholders {
    pub fn include(&self, value: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(value))
    }
}

/// Whether a creation event for the resource may still be on its way. Only that event says who created the resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreationEvent {
    NotExpected,
    Expected,
    /// The answer depends on the resource's age, which has not been read.
    AgeNotRead,
}

/// A plan adds this to `Plan::wants` to ask for the resource's age.
pub const AGE: &str = "age";
