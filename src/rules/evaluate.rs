//! Runs the rules in order for one resource, and records the final decision for each tag key.

use std::collections::{BTreeMap, BTreeSet};

use super::choosing::{Filling, gap_note};
use super::placeholders::Replacement;
use super::{
    ActiveRenames, Candidate, CreationEvent, Fact, Facts, Form, Gap, Glob, Input, Known, Move, Ownership,
    RenameOutcome, Resource, Rule, Source, TagAction, TagRules, Template, Terms, Verdict, own_fact,
};
use crate::model::{Note, Tags};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Enforce(String),
    /// From `tags_if_missing`. It holds the tag's current value, or the value to write if it is missing. The marker
    /// does not record such a tag, so the tag stays if the rule is deleted.
    IfMissing(String),
    /// The value that results from a rename. The marker does not record such a tag, so the tag stays if the rule is
    /// deleted.
    Renamed(String),
    Remove,
    /// The tag is not changed, and later rules see its current value.
    Leave,
    /// The tag is not changed, because tagwright cannot work out what its value should be. Later rules that read the
    /// tag cannot be decided either.
    Undecided,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Live,
    Dry,
    Undecided,
    /// It is not known whether the rule matches, because the answer depends on a change that is held. No read has
    /// failed.
    Held,
}

pub struct Evaluation<'a> {
    /// The tag keys whose change a guard has blocked (held). A rule that reads one of these tags cannot be decided.
    held: BTreeSet<String>,
    /// See `OtherTools::pinned_keys`.
    pinned: BTreeSet<String>,
    pub current: &'a Tags,
    /// The keys of the tags that tagwright added, and whose values nobody has edited since.
    pub ours: BTreeSet<&'a str>,
    pub ownership: Ownership,
    pub tags: BTreeMap<&'a str, (Decision, &'a Rule)>,
    /// The rules that match or may match, by their index in `TagRules::list`. A kind uses this to plan things other
    /// than tags, such as lifecycle rules.
    pub in_play: Vec<(usize, Standing)>,
    pub notes: Vec<Note>,
    /// The outcome of each key rename, indexed by the new key.
    pub moves: BTreeMap<&'a str, Move<'a>>,
    pub(super) spellings: BTreeMap<&'a str, ActiveRenames<'a>>,
    /// The value that each key had before its value was renamed.
    pub(super) originals: BTreeMap<&'a str, String>,
    pub(super) replacements: BTreeMap<&'a str, Vec<Replacement<'a>>>,
    /// The value that replaces each placeholder, and its rule. See `placeholders.rs`.
    pub(super) replaced: BTreeMap<&'a str, (Candidate, &'a Rule)>,
    /// For a key whose value comes from a list, the position of the entry that was used.
    pub(super) chosen_entries: BTreeMap<&'a str, usize>,
    pub(super) creation_event: CreationEvent,
    /// True if a key waits only because the resource's age has not been read.
    pub wants_age: bool,
    /// The new keys of renames that are not applied yet, because their rule is a dry run or is undecided.
    /// `tags_if_missing` must not add these keys, or its value could conflict with the renamed one later.
    pub(super) awaited: BTreeSet<&'a str>,
    /// Tags that keep a stale value because their rule can no longer compute one, for example after a lookup entry is
    /// deleted. Each item is (tag key, rule, reason).
    pub(super) left_over: Vec<(&'a str, &'a Rule, String)>,
    /// True if a rule reads the resource's parent, but the resource has no parent.
    pub lacks_parent: bool,
}

/// The resource as a rule sees it, with the tag changes of earlier rules already applied.
pub struct View<'v, 'a, F> {
    resource: &'v F,
    so_far: &'v Evaluation<'a>,
}

impl<F: Resource> Facts for View<'_, '_, F> {
    fn read(&self, source: &Source) -> Known<'_> {
        match source {
            Source::Tag(key) => self.tag(key),
            Source::Fact(fact) => match own_fact::<F>(fact.name) {
                Some((Fact { form: Form::FollowsTag(key), .. }, get)) => self.fact_from_tag(key, get(self.resource)),
                Some((_, get)) => get(self.resource),
                None => Known::Absent,
            },
            Source::AccountTag(_) | Source::ParentId | Source::ParentTag(_) => self.resource.read(source),
        }
    }

    fn may_have_key(&self, source: &Source, glob: &Glob) -> bool {
        match source {
            Source::Tag(_) => self.so_far.current.keys().any(|key| glob.matches(key)),
            _ => self.resource.may_have_key(source, glob),
        }
    }

    /// For `match` and `exclude`, a parent's tag is unknown while a change to that tag is held. Suppose that renaming
    /// the parent's value `prod` to `production` is held. If conditions saw `prod`, a rule that excludes `production`
    /// would wrongly apply to the child. Templates may still copy the current value.
    fn read_to_match(&self, source: &Source) -> Known<'_> {
        match source {
            Source::ParentTag(key) if self.resource.parent_holds(key) => Known::Unknown(Gap::KEY_IS_HELD),
            _ => self.read(source),
        }
    }
}

impl<F> View<'_, '_, F> {
    /// Reads a fact that mirrors the tag `key`, such as a managed instance's name. `own` is the fact's current value.
    /// Writing the tag can change the fact, so a rule must see the value that the tag will have.
    fn fact_from_tag<'s>(&'s self, key: &str, own: Known<'s>) -> Known<'s> {
        let decision = self.so_far.tags.get(key).map(|(decision, _)| decision);
        let is_decided = decision.is_some_and(|decision| !matches!(decision, Decision::Remove | Decision::Leave));
        let stays_ours = self.so_far.ours.contains(key) && self.tag(key) != Known::Absent;
        let is_held = self.so_far.held.contains(key);
        if is_decided || stays_ours || is_held || own == Known::Absent { self.tag(key) } else { own }
    }

    fn tag(&self, key: &str) -> Known<'_> {
        if self.so_far.held.contains(key) {
            return Known::Unknown(Gap::KEY_IS_HELD);
        }
        if self.so_far.pinned.contains(key) {
            return self.so_far.current.get(key).map(String::as_str).into();
        }
        match self.so_far.tags.get(key) {
            Some((Decision::Undecided, _)) => {
                Known::Unknown(Gap::Lasting("depends on an earlier rule that is undecided"))
            }
            _ => match (self.so_far.coming(key), self.so_far.moves.get(key)) {
                // Several tags would be renamed to this key, but their values differ, so its value is unknown. If it
                // were reported as absent, an `exclude` on this key would miss the resource and the rule would wrongly
                // apply.
                (None, Some(Move::Conflict { .. })) => Known::Unknown(Gap::IN_CONFLICT),
                (value, _) => value.into(),
            },
        }
    }
}

impl<'a> Evaluation<'a> {
    pub fn of(
        terms: &Terms,
        rules: &'a TagRules,
        resource: &impl Resource,
        current: &'a Tags,
        ownership: Ownership,
        held: BTreeSet<String>,
        creation_event: CreationEvent,
    ) -> Self {
        let ownership = if rules.only_requires { ownership.set_aside() } else { ownership };
        let ours =
            current.iter().filter(|(key, value)| ownership.claims(key, value)).map(|(key, _)| key.as_str()).collect();
        let mut all = Self {
            held,
            pinned: terms.other_tools.pinned_keys.clone(),
            current,
            ours,
            ownership,
            tags: BTreeMap::new(),
            in_play: Vec::new(),
            notes: Vec::new(),
            moves: BTreeMap::new(),
            spellings: BTreeMap::new(),
            originals: BTreeMap::new(),
            replacements: BTreeMap::new(),
            replaced: BTreeMap::new(),
            chosen_entries: BTreeMap::new(),
            creation_event,
            wants_age: false,
            awaited: BTreeSet::new(),
            left_over: Vec::new(),
            lacks_parent: false,
        };
        for (index, rule) in rules.list.iter().enumerate() {
            match rule.matcher.verdict(&all.view(resource)) {
                Verdict::Matched => {
                    all.apply(terms, rule, resource);
                    all.in_play.push((index, if rule.dry_run { Standing::Dry } else { Standing::Live }));
                }
                Verdict::Undecided(source, gap) => {
                    let is_not_applicable = matches!(gap, Gap::NotApplicable(_));
                    let standing = if is_not_applicable { "leaves its tags as they are" } else { "is undecided" };
                    all.notes.push(gap_note(gap, format!("rule {} {standing}: {source}", rule.name)));
                    all.lacks_parent |= gap == Gap::NO_PARENT;
                    all.suspend(rule, is_not_applicable);
                    let is_held = matches!(gap, Gap::Held(_));
                    all.in_play.push((index, if is_held { Standing::Held } else { Standing::Undecided }));
                }
                Verdict::Missed(_) | Verdict::Excluded(_) if rule.dry_run => all.keep_dry_run_tags(rule, rules),
                Verdict::Missed(_) | Verdict::Excluded(_) => continue,
            }
            rule.tags.iter().for_each(|(key, _)| all.apply_renames_to(key));
        }
        all.turn_replacements_into_decisions();
        let notes = all.notes_on_renames();
        all.notes.extend(notes);
        all
    }

    /// The value that the tag will have after the rules evaluated so far. Returns `None` if the tag will be absent, or
    /// if its value is undecided.
    pub fn coming(&self, key: &str) -> Option<&str> {
        self.replaced.get(key).map(|(candidate, _)| &*candidate.value).or_else(|| self.value_before_replacement(key))
    }

    /// True if the key's coming value is renamed, or is computed from one of the resource's tags.
    pub fn derives_from_a_tag(&self, key: &str) -> bool {
        let Some((decision, rule)) = self.tags.get(key) else { return false };
        let captures_a_tag = rule.matcher.all.iter().any(|condition| matches!(condition.source, Source::Tag(_)));
        let reads_a_tag = |input: &Input| match input {
            Input::Source(source) => matches!(source, Source::Tag(_)),
            Input::Capture(_) => captures_a_tag,
        };
        let templates = rule.tags.iter().filter(|(own, _)| own == key).flat_map(|(_, action)| match action {
            TagAction::Enforce(values) | TagAction::IfMissing(values, _) => &values.0[..],
            TagAction::Remove => &[],
        });
        matches!(decision, Decision::Renamed(_))
            || templates.flat_map(Template::expressions).any(|expression| reads_a_tag(&expression.input))
    }

    pub(super) fn value_before_replacement(&self, key: &str) -> Option<&str> {
        match self.tags.get(key).map(|(decision, _)| decision) {
            Some(Decision::Enforce(value) | Decision::IfMissing(value) | Decision::Renamed(value)) => Some(value),
            Some(Decision::Remove | Decision::Undecided) => None,
            None if self.ours.contains(key) => None,
            Some(Decision::Leave) | None => self.current.get(key).map(String::as_str),
        }
    }

    /// The resource with the decisions so far applied to its tags. Validation ensures that no tag changes after a rule
    /// has read it. So even after all the rules have run, this view shows each rule the same values that it saw.
    pub fn view<'v, F>(&'v self, resource: &'v F) -> View<'v, 'a, F> {
        View { resource, so_far: self }
    }

    fn apply<F: Resource>(&mut self, terms: &Terms, rule: &'a Rule, resource: &F) {
        let captures = rule.matcher.captures(&self.view(resource));
        if rule.dry_run {
            for (renamed, RenameOutcome { decisions, movement }) in self.preview_renames(rule) {
                decisions.iter().for_each(|(key, decision, _)| self.note_dry_run(rule, key, decision));
                if let Some(Move::Conflict { tags, .. }) = &movement {
                    let would = format!("not rename any tag to {renamed}, because the values differ: {tags}");
                    self.notes.push(rule.dry_note(&would));
                }
                // Do not let `tags_if_missing` add the rename's new key now. When `dry_run` is later turned off, the
                // added value could differ from the old key's value, and that conflict would block the rename.
                if movement.is_some() && !self.current.contains_key(renamed) {
                    self.tags
                        .retain(|key, (decision, _)| *key != renamed || !matches!(decision, Decision::IfMissing(_)));
                    self.awaited.insert(renamed);
                }
            }
        } else {
            self.rename(rule);
        }
        for (key, action) in &rule.tags {
            let choice = match action {
                TagAction::Remove => Some((Decision::Remove, 0)),
                TagAction::Enforce(values) => Some(self.enforce(rule, key, values, &captures, resource)),
                TagAction::IfMissing(values, placeholders) => {
                    let filling = Filling { rule, key, values, placeholders };
                    self.fill(terms, filling, &captures, resource)
                }
            };
            match choice {
                Some((decision, _)) if rule.dry_run => self.note_dry_run(rule, key, &decision),
                Some((decision, entry)) => self.decide(key, decision, rule, entry),
                None => {}
            }
        }
        if rule.dry_run {
            self.suspend(rule, true);
        }
    }

    fn decide(&mut self, key: &'a str, decision: Decision, rule: &'a Rule, entry: usize) {
        self.tags.insert(key, (decision, rule));
        self.originals.remove(key);
        if entry == 0 {
            self.chosen_entries.remove(key)
        } else {
            self.chosen_entries.insert(key, entry)
        };
    }

    fn note_dry_run(&mut self, rule: &Rule, key: &str, decision: &Decision) {
        let present = self.current.get(key);
        match decision {
            Decision::Enforce(value) | Decision::IfMissing(value) | Decision::Renamed(value)
                if present != Some(value) =>
            {
                self.notes.push(rule.dry_note(&format!("set {key} = {value}")));
            }
            Decision::Remove if present.is_some() => self.notes.push(rule.dry_note(&format!("remove {key}"))),
            _ => {}
        }
    }

    /// Handles a rule that is not applied because it is a dry run or is undecided. The rule's tags are neither added
    /// nor removed.
    ///
    /// Later rules see those tags as unknown, unless the tags are certain to stay as they are. That is certain for a
    /// dry run, and when `is_final` is true: for example, the rule reads a parent's tag and there is no parent.
    fn suspend(&mut self, rule: &'a Rule, is_final: bool) {
        let is_final = is_final || rule.dry_run;
        for (renamed, RenameOutcome { decisions, .. }) in self.preview_renames(rule) {
            for (key, ..) in decisions {
                if is_final {
                    self.tags.entry(key).or_insert((Decision::Leave, rule));
                } else {
                    self.tags.extend([renamed, key].map(|key| (key, (Decision::Undecided, rule))));
                    self.awaited.insert(renamed);
                }
            }
            self.apply_renames_to(renamed);
        }
        for (key, action) in &rule.tags {
            let mut is_certain = is_final;
            if let TagAction::IfMissing(_, placeholders) = action {
                let has_placeholder = self.coming(key).is_some_and(|value| placeholders.include(value));
                let is_superseded = self.awaited.contains(key.as_str()) || self.is_renamed(key);
                let earlier_default_stands = is_final && !rule.dry_run && self.earlier_default(key).is_some();
                if is_superseded && (is_final || !has_placeholder) || earlier_default_stands {
                    continue;
                }
                is_certain |= self.current.contains_key(key)
                    && !has_placeholder
                    && !self.ours.contains(key.as_str())
                    && !self.tags.contains_key(key.as_str());
            }
            self.decide(key, if is_certain { Decision::Leave } else { Decision::Undecided }, rule, 0);
        }
    }

    /// Keeps the tags of a dry-run rule that does not match the resource. The rule may have tagged this resource
    /// earlier, and the user may now be trying out a narrower `match`. A dry run must not cause those tags to be
    /// pruned. Keys that a live rule also uses are not protected here.
    fn keep_dry_run_tags(&mut self, rule: &'a Rule, rules: &TagRules) {
        for (key, _) in &rule.tags {
            if self.ours.contains(key.as_str())
                && !self.tags.contains_key(key.as_str())
                && rules.dry_keys.contains_key(key)
            {
                self.tags.insert(key, (Decision::Leave, rule));
                self.notes.push(rule.dry_note(&format!("no longer set {key}")));
            }
        }
    }
}
