//! Decides whether a rule applies to a resource. The answer is yes, no, or undecided if a fact is unknown.

use super::{Facts, Gap, Glob, Known, Pattern, Source};
use crate::document::Span;

/// One test in `match` or `exclude`. It is true if the value of `source` matches any of the patterns.
#[derive(Clone, Debug)]
pub struct Condition {
    pub source: Source,
    /// The same tag with its key in Unicode NFC, if that differs. It is read when the resource lacks the key as typed.
    pub other_source: Option<Source>,
    pub any: Vec<Pattern>,
    pub span: Span,
    /// Guesses at which resources the user meant, if the condition has a mistake. For example, the name `s3://logs`
    /// probably means the bucket `logs`. The rule's changes to those resources are held.
    ///
    /// `push` rejects such mistakes. So this is empty unless the table was stored some other way, such as by an older
    /// release.
    pub meant: Vec<Meant>,
}

#[derive(Clone, Debug)]
pub enum Meant {
    Value(Source, Vec<Glob>),
    /// The user probably meant every resource that has a tag key matching this glob.
    KeyLike(Glob),
    /// The condition tests a tag that an earlier rule removes. This holds the earlier rule's `Matcher`, which selects
    /// the resources that lose the tag.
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

impl Verdict<'_> {
    /// True if the rule matches, or if that cannot be decided yet.
    pub fn may_match(self) -> bool {
        matches!(self, Self::Matched | Self::Undecided(..))
    }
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

    /// True if this matcher is certain to match every resource that `other` matches. Patterns are compared only as
    /// text, so this can miss a case: it does not see that `a*` includes `ab`.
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
                undecided @ Verdict::Undecided(..) => verdict = verdict_to_report(verdict, undecided),
                _ => {}
            }
        }
        verdict
    }

    /// The values of the named regex groups in `match`. If several matching patterns name the same group, the first
    /// wins.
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

/// Tests whether all the conditions are true. If one is false, the result is `Verdict::Missed`, even if others are
/// unknown.
fn all_hold<'a>(conditions: &'a [Condition], facts: &impl Facts) -> Verdict<'a> {
    let mut verdict = Verdict::Matched;
    for condition in conditions {
        match condition.read(facts) {
            Known::Is(value) if condition.any.iter().any(|pattern| pattern.matches(value)) => {}
            Known::Is(_) | Known::Absent if condition.may_be_meant_for(facts) => {
                verdict = verdict_to_report(verdict, Verdict::Undecided(&condition.source, Gap::MISTAKE));
            }
            Known::Is(_) | Known::Absent => return Verdict::Missed(condition),
            Known::Unknown(gap) => verdict = verdict_to_report(verdict, Verdict::Undecided(&condition.source, gap)),
        }
    }
    verdict
}

/// Chooses which reason to report when a rule is undecided for two reasons. A fact that will be available later
/// (`Gap::Passing`) has the highest priority, and a fact that does not apply (`Gap::NotApplicable`) has the lowest.
fn verdict_to_report<'a>(so_far: Verdict<'a>, undecided: Verdict<'a>) -> Verdict<'a> {
    match (so_far, undecided) {
        (Verdict::Undecided(_, Gap::Passing(_)), _) => so_far,
        (Verdict::Undecided(..), Verdict::Undecided(_, Gap::NotApplicable(_))) => so_far,
        _ => undecided,
    }
}
