//! Whether a rule covers a resource, in three-valued logic.

use super::accents::read_either;
use super::{Facts, Gap, Known, Pattern, Source};

/// Holds if the source's value fits any of the patterns.
#[derive(Clone, Debug)]
pub struct Condition {
    pub source: Source,
    /// Read if the source is absent: the same tag with the accents in its key composed.
    pub other_source: Option<Source>,
    pub any: Vec<Pattern>,
}

impl Condition {
    pub fn new(any: Vec<Pattern>, source: Source) -> Self {
        Self { source, other_source: None, any }
    }

    pub fn read<'f>(&self, facts: &'f impl Facts) -> Known<'f> {
        read_either(facts, &self.source, self.other_source.as_ref())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Matcher {
    pub all: Vec<Condition>,
    pub exclude: Vec<Vec<Condition>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Verdict<'a> {
    Matched,
    Missed(&'a Condition),
    Excluded(&'a [Condition]),
    Undecided(&'a Source, Gap),
}

impl Matcher {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.exclude.is_empty()
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.all.iter().chain(self.exclude.iter().flatten())
    }

    pub fn verdict(&self, facts: &impl Facts) -> Verdict<'_> {
        let mut verdict = all_hold(&self.all, facts);
        if matches!(verdict, Verdict::Missed(_)) {
            return verdict;
        }
        for conditions in &self.exclude {
            match all_hold(conditions, facts) {
                Verdict::Matched => return Verdict::Excluded(conditions),
                undecided @ Verdict::Undecided(..) => verdict = worse(verdict, undecided),
                _ => {}
            }
        }
        verdict
    }

    /// The named groups. Where several patterns fit and name the same group, the first wins.
    pub fn captures(&self, facts: &impl Facts) -> Captures<'_> {
        let mut captures = Captures::new();
        for condition in self.all.iter().rev() {
            if let Known::Is(value) = condition.read(facts) {
                captures.extend(condition.any.iter().rev().flat_map(|pattern| pattern.captures(value)));
            }
        }
        captures
    }
}

pub type Captures<'a> = std::collections::BTreeMap<&'a str, String>;

/// One condition that fails decides the matter, whatever else is unknown.
fn all_hold<'a>(conditions: &'a [Condition], facts: &impl Facts) -> Verdict<'a> {
    let mut verdict = Verdict::Matched;
    for condition in conditions {
        match condition.read(facts) {
            Known::Is(value) if condition.any.iter().any(|pattern| pattern.matches(value)) => {}
            Known::Is(_) | Known::Absent => return Verdict::Missed(condition),
            Known::Unknown(gap) => verdict = worse(verdict, Verdict::Undecided(&condition.source, gap)),
        }
    }
    verdict
}

/// A gap that a retry can close is the one to report, and after it one that a person could.
fn worse<'a>(so_far: Verdict<'a>, undecided: Verdict<'a>) -> Verdict<'a> {
    match (so_far, undecided) {
        (Verdict::Undecided(_, Gap::Passing(_)), _) => so_far,
        (Verdict::Undecided(..), Verdict::Undecided(_, Gap::Moot(_))) => so_far,
        _ => undecided,
    }
}
