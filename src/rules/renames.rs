//! `rename_tags` and `rename_values`, and what they make of one key.
//!
//! A rename that has matched stays in force for the rest of the pass, and is applied again whenever a later rule
//! decides its key. Otherwise what that rule wrote would be renamed only by the next run.

use super::{Decision, Evaluation, Rule};
use crate::document::Span;
use crate::model::Tags;
use crate::model::tags::same_letters;

#[derive(Debug, Default)]
pub struct Renames {
    pub keys: Vec<KeyRename>,
    pub values: Vec<ValueRename>,
}

#[derive(Debug)]
pub struct KeyRename {
    pub from: Vec<String>,
    pub to: String,
    pub keep_old: bool,
    pub span: Span,
}

#[derive(Debug)]
pub struct ValueRename {
    pub tag: String,
    pub from: Vec<String>,
    pub to: String,
    pub span: Span,
}

impl Renames {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.values.is_empty()
    }

    /// The keys that they write. A key may come twice.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|rename| &*rename.to).chain(self.values.iter().map(|rename| &*rename.tag))
    }
}

impl KeyRename {
    pub fn moves(&self, key: &str) -> bool {
        key != self.to && (same_letters(key, &self.to) || self.from.iter().any(|from| same_letters(key, from)))
    }
}

impl ValueRename {
    pub fn changes(&self, value: &str) -> bool {
        let is_meant = |named: &String| same_letters(value.trim(), named.trim());
        value != self.to && (is_meant(&self.to) || self.from.iter().any(is_meant))
    }
}

/// What became of the old spellings of a key.
#[derive(Clone, Debug)]
pub enum Move<'a> {
    /// `is_carried` is false if a later rule enforces another value over the one that moved.
    Made { olds: Vec<&'a str>, is_carried: bool },
    /// The tags that disagree, for people.
    Conflict { tags: String, rule: &'a Rule },
}

/// The renames in force that write one key.
#[derive(Clone, Default)]
pub struct Spelling<'a> {
    keys: Vec<(&'a KeyRename, &'a Rule)>,
    values: Vec<(&'a ValueRename, &'a Rule)>,
}

#[derive(Default)]
pub struct Respelt<'a> {
    pub decisions: Vec<(&'a str, Decision, &'a Rule)>,
    pub movement: Option<Move<'a>>,
}

/// A tag under an old spelling of the key.
struct Old<'a> {
    key: &'a str,
    value: &'a str,
    is_kept: bool,
    rule: &'a Rule,
}

impl<'a> Spelling<'a> {
    pub fn add(&mut self, key: &str, rule: &'a Rule) {
        self.keys.extend(rule.renames.keys.iter().filter(|rename| rename.to == key).map(|rename| (rename, rule)));
        self.values.extend(rule.renames.values.iter().filter(|rename| rename.tag == key).map(|rename| (rename, rule)));
    }

    pub fn apply(&self, key: &'a str, so_far: &Evaluation<'a>) -> Respelt<'a> {
        let olds = self.olds(so_far.current);
        if olds.is_empty() {
            return Respelt { decisions: Vec::from_iter(self.value_alone(key, so_far)), movement: None };
        }
        let of_olds = |decision: Decision| {
            let each = olds
                .iter()
                .map(|old| (old.key, if old.is_kept { Decision::Leave } else { decision.clone() }, old.rule));
            each.collect::<Vec<_>>()
        };
        let enforced = match so_far.tags.get(key) {
            Some((Decision::Undecided, _)) => {
                return Respelt { decisions: of_olds(Decision::Undecided), movement: None };
            }
            Some((Decision::Enforce(value), rule)) => Some((value.as_str(), *rule)),
            _ => None,
        };
        // Even if it is tagwright's and no rule has given it yet: a later one may.
        let standing = enforced.map(|(value, _)| value).or(so_far.current.get(key).map(String::as_str));
        let (value, rule) = (self.spelt(standing.unwrap_or(olds[0].value)), olds[0].rule);
        let is_carried = olds.iter().all(|old| self.spelt(old.value) == value);
        let is_gone = |old: &Old| matches!(so_far.tags.get(old.key), Some((Decision::Remove, _)));
        let is_made = is_carried || enforced.is_some() && olds.iter().all(is_gone);

        let mut decisions = of_olds(if is_made { Decision::Remove } else { Decision::Leave });
        decisions.push(match enforced {
            Some((_, enforcer)) => (key, Decision::Enforce(value.into()), enforcer),
            None if is_made || standing.is_some_and(|standing| standing != value) => {
                (key, Decision::Renamed(value.into()), rule)
            }
            None => (key, Decision::Leave, rule),
        });
        let movement = if is_made {
            Move::Made { olds: olds.iter().map(|old| old.key).collect(), is_carried }
        } else {
            let all = olds.iter().map(|old| (old.key, old.value)).chain(standing.map(|value| (key, value)));
            Move::Conflict { tags: Vec::from_iter(all.map(|(key, value)| format!("{key}={value}"))).join(", "), rule }
        };
        Respelt { decisions, movement: Some(movement) }
    }

    fn olds(&self, current: &'a Tags) -> Vec<Old<'a>> {
        let old = |(key, value): (&'a String, &'a String)| {
            let mut renames = self.keys.iter().filter(|(rename, _)| rename.moves(key));
            let (_, rule) = renames.clone().next()?;
            Some(Old { key, value, is_kept: renames.any(|(rename, _)| rename.keep_old), rule })
        };
        current.iter().filter_map(old).collect()
    }

    fn renaming(&self, value: &str) -> Option<(&'a ValueRename, &'a Rule)> {
        self.values.iter().copied().find(|(rename, _)| rename.changes(value))
    }

    fn spelt<'v>(&self, value: &'v str) -> &'v str
    where
        'a: 'v,
    {
        self.renaming(value).map_or(value, |(rename, _)| &rename.to)
    }

    fn value_alone(&self, key: &'a str, so_far: &Evaluation<'a>) -> Option<(&'a str, Decision, &'a Rule)> {
        let (rename, renamer) = self.renaming(so_far.coming(key)?)?;
        let value = rename.to.clone();
        Some(match so_far.tags.get(key) {
            Some((Decision::Enforce(_), rule)) => (key, Decision::Enforce(value), rule),
            Some((Decision::Offer(_), rule)) if !so_far.current.contains_key(key) => {
                (key, Decision::Offer(value), rule)
            }
            _ => (key, Decision::Renamed(value), renamer),
        })
    }
}

impl<'a> Evaluation<'a> {
    /// Puts a matched rule's renames in force.
    pub(super) fn rename(&mut self, rule: &'a Rule) {
        for key in rule.renamed_keys() {
            self.spellings.entry(key).or_default().add(key, rule);
            self.respell(key);
        }
    }

    pub(super) fn respell(&mut self, key: &'a str) {
        let Some(spelling) = self.spellings.get(key) else { return };
        let Respelt { decisions, movement } = spelling.apply(key, self);
        self.tags.extend(decisions.into_iter().map(|(key, decision, rule)| (key, (decision, rule))));
        match movement {
            Some(movement) => self.moves.insert(key, movement),
            None => self.moves.remove(key),
        };
    }

    /// For each key that the rule renames to, what would be decided otherwise if its renames were in force.
    pub(super) fn rehearse_renames(&self, rule: &'a Rule) -> Vec<(&'a str, Respelt<'a>)> {
        let rehearse = |key: &'a str| {
            let mut spelling = self.spellings.get(key).cloned().unwrap_or_default();
            spelling.add(key, rule);
            let mut respelt = spelling.apply(key, self);
            respelt.decisions.retain(|(key, decision, _)| self.tags.get(key).is_none_or(|(made, _)| made != decision));
            (key, respelt)
        };
        rule.renamed_keys().into_iter().map(rehearse).collect()
    }
}
