//! Whether a rule covers a resource, in three-valued logic.

use super::{Facts, Gap, Glob, Known, Pattern, Source};
use crate::document::Span;

/// Holds if the source's value fits any of the patterns.
#[derive(Clone, Debug)]
pub struct Condition {
    pub source: Source,
    /// Read if the source is absent: the same tag with the accents in its key composed.
    pub other_source: Option<Source>,
    pub any: Vec<Pattern>,
    pub span: Span,
    /// What it was probably meant to match, if it has a mistake. Only a stored table has such a condition. The rule
    /// is undecided for those resources.
    pub meant: Vec<Meant>,
}

#[derive(Clone, Debug)]
pub enum Meant {
    Value(Source, Vec<Glob>),
    /// Any tag whose key fits the glob.
    KeyLike(Glob),
    /// Any resource from which the rule with this matcher removes the tag.
    RemovedBy(Matcher),
}

impl Condition {
    pub fn read<'f>(&self, facts: &'f impl Facts) -> Known<'f> {
        match (facts.read_to_match(&self.source), &self.other_source) {
            (Known::Absent, Some(other)) => facts.read_to_match(other),
            (known, _) => known,
        }
    }

    pub fn key_removed_by_mistake(&self) -> Option<&str> {
        let Source::Tag(key) = &self.source else { return None };
        self.meant.iter().any(|meant| matches!(meant, Meant::RemovedBy(_))).then_some(key)
    }

    fn is_like(&self, other: &Self) -> bool {
        let patterns = |condition: &Self| condition.any.iter().map(Pattern::to_string).collect::<Vec<_>>();
        self.source.to_string() == other.source.to_string() && patterns(self) == patterns(other)
    }

    fn may_be_meant_for(&self, facts: &impl Facts) -> bool {
        self.meant.iter().any(|meant| match meant {
            Meant::Value(source, globs) => match facts.read(source) {
                Known::Is(value) => globs.iter().any(|glob| glob.matches(value)),
                Known::Absent => false,
                Known::Unknown(_) => true,
            },
            Meant::KeyLike(glob) => facts.may_have_key(&self.source, glob),
            Meant::RemovedBy(remover) => matches!(remover.verdict(facts), Verdict::Matched | Verdict::Undecided(..)),
        })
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

    pub fn conditions_mut(&mut self) -> impl Iterator<Item = &mut Condition> {
        self.all.iter_mut().chain(self.exclude.iter_mut().flatten())
    }

    /// Whether it is sure to match whatever `other` matches, as far as their spelling shows.
    pub fn includes(&self, other: &Self) -> bool {
        let is_in = |conditions: &[Condition], wanted: &Condition| conditions.iter().any(|each| each.is_like(wanted));
        let is_also_excluded =
            |own: &Vec<Condition>| other.exclude.iter().any(|theirs| theirs.iter().all(|each| is_in(own, each)));
        self.all.iter().all(|own| is_in(&other.all, own)) && self.exclude.iter().all(is_also_excluded)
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
            Known::Is(_) | Known::Absent if condition.may_be_meant_for(facts) => {
                verdict = worse(verdict, Verdict::Undecided(&condition.source, Gap::MISTAKE));
            }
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
