//! Applies `rename_tags` and `rename_values` to a resource's tags.
//!
//! Once a rule matches, its renames also apply to the tags that later rules set. For example, if one rule renames the
//! value `prod` to `production` and a later rule computes `prod`, tagwright writes `production`. Otherwise the value
//! would not be renamed until the next run.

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
    /// An index into `keys`. It maps an old or new tag key, trimmed and in lower case, to the renames that mention it.
    keys_by_spelling: HashMap<String, Vec<usize>>,
    /// Finds a value rename by tag key, and then by old or new value (trimmed and in lower case). The result is a
    /// position in `self.values`. If several renames mention the value, the first one wins.
    values_by_spelling: HashMap<String, HashMap<String, usize>>,
    /// The tag keys that the renames write to, without duplicates. See `written`.
    targets: BTreeSet<String>,
}

#[derive(Debug)]
pub struct KeyRename {
    pub from: Vec<String>,
    pub to: String,
    pub keep_old: bool,
    pub span: Span,
    /// True if spaces around a key are ignored, so that a rename of `Team` also renames `"Team "`. This is turned off
    /// if another rule uses the key with those spaces; see `spaced_keys.rs`.
    pub(super) ignores_spaces: Cell<bool>,
}

#[derive(Debug)]
pub struct ValueRename {
    pub tag: String,
    pub from: Vec<String>,
    pub to: String,
    pub span: Span,
}

/// Normalizes text for comparisons that ignore case and outer spaces.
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

    /// The tag keys that the renames write to: the new key of each key rename, and the tag of each value rename. A key
    /// may be listed more than once.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|rename| &*rename.to).chain(self.values.iter().map(|rename| &*rename.tag))
    }

    /// Returns the renames that would give the tag `key` a new name.
    pub fn moving(&self, key: &str) -> impl Iterator<Item = &KeyRename> {
        let spelling = loose(key);
        let positions = self.keys_by_spelling.get(&spelling).into_iter().flatten();
        let candidates = positions.map(|position| &self.keys[*position]);
        // The index lookup ignores outer spaces, so a rename that compares them exactly must check the key again.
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

/// The outcome of renaming a resource's old keys to one new key.
#[derive(Clone, Debug)]
pub enum Move<'a> {
    /// The old keys are renamed. `is_carried` is true if the new key gets their value, and false if a rule sets the new
    /// key to a different value.
    Made { olds: Vec<&'a str>, is_carried: bool },
    /// The tags to merge have different values, so nothing is renamed. The `tags` field lists them, for use in
    /// messages.
    Conflict { tags: String, rule: &'a Rule },
}

/// The renames that write to one tag key of one resource. They are collected from every rule that has matched so far.
#[derive(Default)]
pub struct ActiveRenames<'a> {
    /// The resource's tags that are renamed to this key, indexed by their old keys.
    olds: BTreeMap<&'a str, OldTag<'a>>,
    /// Maps a value, trimmed and in lower case, to the first rename that mentions it.
    values: HashMap<&'a str, (&'a ValueRename, &'a Rule)>,
}

/// The active renames, indexed by the key that they write. A key has no entry if its renames cannot affect this
/// resource.
type RenamesByKey<'a> = BTreeMap<&'a str, ActiveRenames<'a>>;

#[derive(Default)]
pub struct RenameOutcome<'a> {
    pub decisions: Vec<(&'a str, Decision, &'a Rule)>,
    pub movement: Option<Move<'a>>,
}

/// A tag on the resource whose key is to be renamed.
#[derive(Clone, Copy)]
struct OldTag<'a> {
    key: &'a str,
    value: &'a str,
    is_kept: bool,
    rule: &'a Rule,
}

impl<'a> OldTag<'a> {
    /// Adds this tag to `olds`. If several renames move the same tag, the first rename's rule is reported, and the old
    /// key is kept if any of them has `keep_old`.
    fn add_to(self, olds: &mut BTreeMap<&'a str, OldTag<'a>>) {
        olds.entry(self.key).or_insert(self).is_kept |= self.is_kept;
    }
}

fn add_renames<'a>(spellings: &mut RenamesByKey<'a>, rule: &'a Rule, current: &'a Tags) {
    let renames = &rule.renames;
    if !renames.keys.is_empty() {
        for (key, value) in current {
            for rename in renames.moving(key) {
                let old = OldTag { key, value, is_kept: rename.keep_old, rule };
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

/// Several sets of renames for one tag key, treated as one, with the earliest set first. This lets `preview_renames`
/// try a rule's renames on top of the active ones without copying them.
struct Layers<'s, 'a>(&'s [&'s ActiveRenames<'a>]);

impl<'a> Layers<'_, 'a> {
    fn apply(&self, key: &'a str, so_far: &Evaluation<'a>) -> RenameOutcome<'a> {
        let olds = self.olds();
        if olds.is_empty() {
            return RenameOutcome { decisions: Vec::from_iter(self.rename_value_only(key, so_far)), movement: None };
        }
        let of_olds = |decision: Decision| {
            let each = olds
                .iter()
                .map(|old| (old.key, if old.is_kept { Decision::Leave } else { decision.clone() }, old.rule));
            each.collect::<Vec<_>>()
        };
        let enforced = match so_far.tags.get(key) {
            Some((Decision::Undecided, _)) => {
                return RenameOutcome { decisions: of_olds(Decision::Undecided), movement: None };
            }
            Some((Decision::Enforce(value), rule)) => Some((value.as_str(), *rule)),
            _ => None,
        };
        // If the new key already exists, compare the old keys' values with its value. Do so even if tagwright added the
        // new key and no rule has set it yet in this run. That tag looks due to be pruned, but a later rule may still
        // keep it.
        let existing = enforced.map(|(value, _)| value).or(so_far.current.get(key).map(String::as_str));
        let value = self.renamed_value(existing.unwrap_or(olds[0].value));
        let rule = olds[0].rule;
        let is_carried = olds.iter().all(|old| self.renamed_value(old.value) == value);
        let is_gone = |old: &OldTag| matches!(so_far.tags.get(old.key), Some((Decision::Remove, _)));
        let is_made = is_carried || enforced.is_some() && olds.iter().all(is_gone);

        let mut decisions = of_olds(if is_made { Decision::Remove } else { Decision::Leave });
        decisions.push(match enforced {
            Some((_, enforcer)) => (key, Decision::Enforce(value.into()), enforcer),
            None if is_made || existing.is_some_and(|existing| existing != value) => {
                (key, Decision::Renamed(value.into()), rule)
            }
            None => (key, Decision::Leave, rule),
        });
        let movement = if is_made {
            Move::Made { olds: olds.iter().map(|old| old.key).collect(), is_carried }
        } else {
            let all = olds.iter().map(|old| (old.key, old.value)).chain(existing.map(|value| (key, value)));
            Move::Conflict { tags: Vec::from_iter(all.map(|(key, value)| format!("{key}={value}"))).join(", "), rule }
        };
        RenameOutcome { decisions, movement: Some(movement) }
    }

    fn olds(&self) -> Vec<OldTag<'a>> {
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

    fn renamed_value<'v>(&self, value: &'v str) -> &'v str
    where
        'a: 'v,
    {
        self.renaming(value).map_or(value, |(rename, _)| &rename.to)
    }

    fn rename_value_only(&self, key: &'a str, so_far: &Evaluation<'a>) -> Option<(&'a str, Decision, &'a Rule)> {
        let (rename, renamer) = self.renaming(so_far.coming(key)?)?;
        let value = rename.to.clone();
        Some(match so_far.tags.get(key) {
            Some((Decision::Enforce(_), rule)) => (key, Decision::Enforce(value), rule),
            Some((Decision::IfMissing(_), rule)) if !so_far.current.contains_key(key) => {
                (key, Decision::IfMissing(value), rule)
            }
            _ => (key, Decision::Renamed(value), renamer),
        })
    }
}

impl<'a> Evaluation<'a> {
    /// Applies the renames of a rule that has matched. They are added to the renames of earlier matching rules. Then,
    /// for each tag key that this rule writes to, all the renames collected for that key are applied together.
    pub(super) fn rename(&mut self, rule: &'a Rule) {
        add_renames(&mut self.spellings, rule, self.current);
        for key in &rule.renames.targets {
            self.apply_renames_to(key);
        }
    }

    pub(super) fn apply_renames_to(&mut self, key: &'a str) {
        let Some(spelling) = self.spellings.get(key) else { return };
        let RenameOutcome { decisions, movement } = Layers(&[spelling]).apply(key, self);
        self.tags.extend(decisions.into_iter().map(|(key, decision, rule)| (key, (decision, rule))));
        match movement {
            Some(movement) => self.moves.insert(key, movement),
            None => self.moves.remove(key),
        };
    }

    /// Works out what a rule's renames would do, without applying them. Returns an outcome for each tag key that the
    /// renames write. An outcome lists only the decisions that differ from those already made.
    pub(super) fn preview_renames(&self, rule: &'a Rule) -> Vec<(&'a str, RenameOutcome<'a>)> {
        let mut added = RenamesByKey::new();
        add_renames(&mut added, rule, self.current);
        let preview = |key: &'a str| {
            let layers = Vec::from_iter(self.spellings.get(key).into_iter().chain(added.get(key)));
            let mut outcome = Layers(&layers).apply(key, self);
            outcome.decisions.retain(|(key, decision, _)| self.tags.get(key).is_none_or(|(made, _)| made != decision));
            (key, outcome)
        };
        rule.renames.targets.iter().map(String::as_str).map(preview).collect()
    }
}
