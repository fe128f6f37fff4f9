//! Applies `rename_tags` and `rename_values` to a resource's tags.
//!
//! Once a rule matches, its renames also apply to the tags that later rules set. For example, if one rule renames the
//! value `prod` to `production` and a later rule computes `prod`, tagwright writes `production`. Otherwise the value
//! would not be renamed until the next run.
//!
//! A value is renamed at most once. All the renames collected so far are tried on the original value, and a result is
//! used only if none of them would change it again. So a second run finds nothing to rename.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Decision, Evaluation, Rewrite, Rule};
use crate::document::{Span, quoted};
use crate::model::tags::{folded, same_letters};
use crate::model::{Note, Tags};

#[derive(Debug, Default)]
pub struct Renames {
    pub keys: Vec<KeyRename>,
    pub values: Vec<ValueRename>,
    pub rewrites: Vec<Rewrite>,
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
    /// True for `on_conflict: keep_new`.
    pub keeps_new: bool,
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
    pub fn new(keys: Vec<KeyRename>, values: Vec<ValueRename>, rewrites: Vec<Rewrite>) -> Self {
        let mut renames = Self { keys, values, rewrites, ..Self::default() };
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
        self.targets.is_empty()
    }

    /// The tag keys that the renames write to: the new key of each key rename, and the tag of each value rename. A key
    /// may be listed more than once.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        let of_values = self.values.iter().map(|rename| &*rename.tag);
        let of_rewrites = self.rewrites.iter().map(|rewrite| &*rewrite.tag);
        self.keys.iter().map(|rename| &*rename.to).chain(of_values).chain(of_rewrites)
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
    /// The old keys are renamed. `is_carried` is true if the new key gets their value, and false if that value is
    /// dropped, as with `on_conflict: keep_new`.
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
    rewrites: Vec<(&'a Rewrite, &'a Rule)>,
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
    /// True if this tag is removed even when the new key has a different value.
    yields: bool,
    rule: &'a Rule,
}

impl<'a> OldTag<'a> {
    /// Adds this tag to `olds`. If several renames move the same tag, the first rename's rule is reported, and the old
    /// key is kept if any of them has `keep_old`. Its value is given up only if all of them have `keep_new`.
    fn add_to(self, olds: &mut BTreeMap<&'a str, OldTag<'a>>) {
        let old = olds.entry(self.key).or_insert(self);
        old.is_kept |= self.is_kept;
        old.yields &= self.yields;
    }
}

fn add_renames<'a>(spellings: &mut RenamesByKey<'a>, rule: &'a Rule, current: &'a Tags) {
    let renames = &rule.renames;
    if !renames.keys.is_empty() {
        for (key, value) in current {
            for rename in renames.moving(key) {
                let old = OldTag { key, value, is_kept: rename.keep_old, yields: rename.keeps_new, rule };
                old.add_to(&mut spellings.entry(&rename.to).or_default().olds);
            }
        }
    }
    for rewrite in &renames.rewrites {
        spellings.entry(&rewrite.tag).or_default().rewrites.push((rewrite, rule));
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
            Some((Decision::Enforce(_), rule)) => so_far.value_before_renames(key).map(|value| (value, *rule)),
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
        let agrees_or_yields = |old: &OldTag| old.yields || self.renamed_value(old.value) == value;
        let is_made = is_carried
            || existing.is_some() && olds.iter().all(agrees_or_yields)
            || enforced.is_some() && olds.iter().all(is_gone);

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

    /// The result of each rename that would change `value`. An exact value comes before `case` and regexes.
    fn results(&self, value: &str) -> impl Iterator<Item = (String, &'a Rule)> {
        let wanted = loose(value);
        let exact = self.0.iter().find_map(|spelling| spelling.values.get(wanted.as_str()));
        let exact = exact.filter(|(rename, _)| rename.to != value).map(|(rename, rule)| (rename.to.clone(), *rule));
        let rewrites = self.0.iter().flat_map(|spelling| &spelling.rewrites);
        exact.into_iter().chain(rewrites.filter_map(|(rewrite, rule)| Some((rewrite.apply(value)?, *rule))))
    }

    /// The first result that no rename would change again.
    fn renaming(&self, value: &str) -> Option<(String, &'a Rule)> {
        self.results(value).find(|(result, _)| self.results(result).next().is_none())
    }

    fn renamed_value<'v>(&self, value: &'v str) -> Cow<'v, str> {
        self.renaming(value).map_or(value.into(), |(result, _)| result.into())
    }

    fn rename_value_only(&self, key: &'a str, so_far: &Evaluation<'a>) -> Option<(&'a str, Decision, &'a Rule)> {
        let original = so_far.value_before_renames(key)?;
        let decided = so_far.tags.get(key);
        // With no usable result, go back to the original. An earlier rule's result may have just become unusable.
        let (value, renamer) = self.renaming(original).or_else(|| Some((original.into(), decided?.1)))?;
        if so_far.value_before_replacement(key) == Some(&value) {
            return None;
        }
        Some(match decided {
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
        if let Some(spelling) = self.spellings.get(key) {
            let RenameOutcome { decisions, movement } = Layers(&[spelling]).apply(key, self);
            if let Some(original) = self.value_before_renames(key).map(String::from) {
                self.originals.insert(key, original);
            }
            self.tags.extend(decisions.into_iter().map(|(key, decision, rule)| (key, (decision, rule))));
            match movement {
                Some(movement) => self.moves.insert(key, movement),
                None => self.moves.remove(key),
            };
        }
        self.replace_placeholder(key);
    }

    /// The value that the tag would have if no rule renamed values.
    fn value_before_renames(&self, key: &str) -> Option<&str> {
        let value = self.value_before_replacement(key)?;
        Some(self.originals.get(key).map_or(value, String::as_str))
    }

    /// What the renames so far would make of this value of the tag `key`.
    pub(super) fn renamed_value<'v>(&self, key: &str, value: &'v str) -> Cow<'v, str> {
        self.spellings.get(key).map_or(value.into(), |spelling| Layers(&[spelling]).renamed_value(value))
    }

    /// True if a rename removes this old key without carrying its value over.
    pub(super) fn drops_in_a_conflict(&self, key: &str) -> bool {
        self.moves
            .values()
            .any(|movement| matches!(movement, Move::Made { olds, is_carried: false } if olds.contains(&key)))
    }

    /// Explains each rename that could not be made.
    pub(super) fn notes_on_renames(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for (key, movement) in &self.moves {
            if let Move::Conflict { tags, rule } = movement {
                notes.push(format!(
                    "rule {} does not rename any tag to {key}, because the values differ: {tags}",
                    rule.name
                ));
            }
        }
        for (key, spelling) in self.spellings.iter().filter(|(_, spelling)| !spelling.rewrites.is_empty()) {
            let Some(value) = self.coming(key) else { continue };
            if let Some((result, rule)) = Layers(&[spelling]).results(value).next() {
                notes.push(format!(
                    "rule {} does not rename {key} from {} to {}, because that result would be renamed again",
                    rule.name,
                    quoted(value),
                    quoted(&result)
                ));
            }
        }
        notes.into_iter().map(Note::Info).collect()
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
