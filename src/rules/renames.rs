//! `rename_tags` and `rename_values`, and what they make of one key.
//!
//! A rename that has matched stays in force for the rest of the pass, and is applied again whenever a later rule
//! decides its key. Otherwise what that rule wrote would be renamed only by the next run.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Decision, Evaluation, Rule};
use crate::document::Span;
use crate::model::Tags;
use crate::model::tags::{folded, same_letters};

#[derive(Debug, Default)]
pub struct Renames {
    pub keys: Vec<KeyRename>,
    pub values: Vec<ValueRename>,
    /// The positions in `keys` of the renames that name each spelling, by its `loose` form.
    keys_by_spelling: HashMap<String, Vec<usize>>,
    /// For each tag and each spelling of a value in its `loose` form, the position in `values` of the first rename.
    values_by_spelling: HashMap<String, HashMap<String, usize>>,
    /// The keys that the renames write.
    targets: BTreeSet<String>,
}

#[derive(Debug)]
pub struct KeyRename {
    pub from: Vec<String>,
    pub to: String,
    pub keep_old: bool,
    pub span: Span,
    /// Whether a key that differs only in its outer spaces is renamed too. This is turned off where the table uses
    /// such a key for something else; see `spaced_keys.rs`.
    pub(super) ignores_spaces: Cell<bool>,
}

#[derive(Debug)]
pub struct ValueRename {
    pub tag: String,
    pub from: Vec<String>,
    pub to: String,
    pub span: Span,
}

/// Equal for texts that differ only in case and outer spaces.
pub(super) fn loose(text: &str) -> String {
    folded(text.trim())
}

impl Renames {
    pub fn new(keys: Vec<KeyRename>, values: Vec<ValueRename>) -> Self {
        let mut renames = Self { keys, values, ..Self::default() };
        for (position, rename) in renames.keys.iter().enumerate() {
            for spelling in BTreeSet::from_iter(rename.spellings().map(loose)) {
                renames.keys_by_spelling.entry(spelling).or_default().push(position);
            }
        }
        for (position, rename) in renames.values.iter().enumerate() {
            let of_tag = renames.values_by_spelling.entry(rename.tag.clone()).or_default();
            for spelling in rename.from.iter().chain([&rename.to]) {
                of_tag.entry(loose(spelling)).or_insert(position);
            }
        }
        renames.targets = renames.written().map(String::from).collect();
        renames
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.values.is_empty()
    }

    /// The keys that they write. A key may come twice.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|rename| &*rename.to).chain(self.values.iter().map(|rename| &*rename.tag))
    }

    /// The renames that move this key to another.
    pub fn moving(&self, key: &str) -> impl Iterator<Item = &KeyRename> {
        let spelling = loose(key);
        let positions = self.keys_by_spelling.get(&spelling).into_iter().flatten();
        let candidates = positions.map(|position| &self.keys[*position]);
        // The index has already compared the key, unless spaces count.
        candidates.filter(move |rename| if rename.ignores_spaces.get() { key != rename.to } else { rename.moves(key) })
    }
}

impl KeyRename {
    /// The old keys and the new one.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        self.from.iter().chain([&self.to]).map(String::as_str)
    }

    pub fn moves(&self, key: &str) -> bool {
        let is_meant = |named: &str| {
            if self.ignores_spaces.get() { same_letters(key.trim(), named.trim()) } else { same_letters(key, named) }
        };
        key != self.to && self.spellings().any(is_meant)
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

/// The renames in force that write one key, as they apply to one resource.
#[derive(Default)]
pub struct Spelling<'a> {
    /// The resource's tags that move to the key, by their own keys.
    olds: BTreeMap<&'a str, Old<'a>>,
    /// The first rename of each value, by the value's `loose` form.
    values: HashMap<&'a str, (&'a ValueRename, &'a Rule)>,
}

/// By the key that is written. A key has no entry if its renames can do nothing to this resource.
type Spellings<'a> = BTreeMap<&'a str, Spelling<'a>>;

#[derive(Default)]
pub struct Respelt<'a> {
    pub decisions: Vec<(&'a str, Decision, &'a Rule)>,
    pub movement: Option<Move<'a>>,
}

/// A tag under an old spelling of the key.
#[derive(Clone, Copy)]
struct Old<'a> {
    key: &'a str,
    value: &'a str,
    is_kept: bool,
    rule: &'a Rule,
}

impl<'a> Old<'a> {
    /// If several renames move one tag, the first one's rule is reported, and any of them can keep the old key.
    fn add_to(self, olds: &mut BTreeMap<&'a str, Old<'a>>) {
        olds.entry(self.key).or_insert(self).is_kept |= self.is_kept;
    }
}

fn add_renames<'a>(spellings: &mut Spellings<'a>, rule: &'a Rule, current: &'a Tags) {
    let renames = &rule.renames;
    if !renames.keys.is_empty() {
        for (key, value) in current {
            for rename in renames.moving(key) {
                let old = Old { key, value, is_kept: rename.keep_old, rule };
                old.add_to(&mut spellings.entry(&rename.to).or_default().olds);
            }
        }
    }
    for (tag, positions) in &renames.values_by_spelling {
        let values = &mut spellings.entry(tag).or_default().values;
        for (spelling, position) in positions {
            values.entry(spelling).or_insert((&renames.values[*position], rule));
        }
    }
}

/// The renames of one key, earliest first. A rehearsal adds its own to the list, so it need not copy the others.
struct Layers<'s, 'a>(&'s [&'s Spelling<'a>]);

impl<'a> Layers<'_, 'a> {
    fn apply(&self, key: &'a str, so_far: &Evaluation<'a>) -> Respelt<'a> {
        let olds = self.olds();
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
        let value = self.spelt(standing.unwrap_or(olds[0].value));
        let rule = olds[0].rule;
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

    fn olds(&self) -> Vec<Old<'a>> {
        let mut olds = BTreeMap::new();
        for old in self.0.iter().flat_map(|spelling| spelling.olds.values()) {
            old.add_to(&mut olds);
        }
        olds.into_values().collect()
    }

    fn renaming(&self, value: &str) -> Option<(&'a ValueRename, &'a Rule)> {
        let wanted = loose(value);
        let first = self.0.iter().find_map(|spelling| spelling.values.get(wanted.as_str()));
        first.copied().filter(|(rename, _)| rename.to != value)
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
        add_renames(&mut self.spellings, rule, self.current);
        for key in &rule.renames.targets {
            self.respell(key);
        }
    }

    pub(super) fn respell(&mut self, key: &'a str) {
        let Some(spelling) = self.spellings.get(key) else { return };
        let Respelt { decisions, movement } = Layers(&[spelling]).apply(key, self);
        self.tags.extend(decisions.into_iter().map(|(key, decision, rule)| (key, (decision, rule))));
        match movement {
            Some(movement) => self.moves.insert(key, movement),
            None => self.moves.remove(key),
        };
    }

    /// For each key that the rule renames to, what would be decided otherwise if its renames were in force.
    pub(super) fn rehearse_renames(&self, rule: &'a Rule) -> Vec<(&'a str, Respelt<'a>)> {
        let mut added = Spellings::new();
        add_renames(&mut added, rule, self.current);
        let rehearse = |key: &'a str| {
            let layers = Vec::from_iter(self.spellings.get(key).into_iter().chain(added.get(key)));
            let mut respelt = Layers(&layers).apply(key, self);
            respelt.decisions.retain(|(key, decision, _)| self.tags.get(key).is_none_or(|(made, _)| made != decision));
            (key, respelt)
        };
        rule.renames.targets.iter().map(String::as_str).map(rehearse).collect()
    }
}
