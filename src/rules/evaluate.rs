//! Runs the rules in order for one resource, and records the final decision for each tag key.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ActiveRenames, Fact, Facts, Form, Gap, Glob, Input, Known, Lacking, Move, Ownership, RenameOutcome, Resource, Rule,
    Source, TagAction, TagRules, Template, Terms, Verdict, own_fact,
};
use crate::document::quoted;
use crate::model::Wait;
use crate::model::{Hold, Note, Tags};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Enforce(String),
    /// From `tags_if_missing`. It holds the tag's current value, or the value to add if the tag is absent. The marker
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
    /// The new keys of renames that are not applied yet, because their rule is a dry run or is undecided.
    /// `tags_if_missing` must not add these keys, or its value could conflict with the renamed one later.
    awaited: BTreeSet<&'a str>,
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
    ) -> Self {
        let ownership = if rules.only_requires { ownership.set_aside() } else { ownership };
        let ours =
            current.iter().filter(|(key, value)| ownership.claims(key, value)).map(|(key, _)| key.as_str()).collect();
        let mut all = Self {
            held,
            current,
            ours,
            ownership,
            tags: BTreeMap::new(),
            in_play: Vec::new(),
            notes: Vec::new(),
            moves: BTreeMap::new(),
            spellings: BTreeMap::new(),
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
        for (key, movement) in &all.moves {
            if let Move::Conflict { tags, rule } = movement {
                let text =
                    format!("rule {} does not rename any tag to {key}, because the values differ: {tags}", rule.name);
                all.notes.push(Note::Info(text));
            }
        }
        all
    }

    /// The value that the tag will have after the rules evaluated so far. Returns `None` if the tag will be absent, or
    /// if its value is undecided.
    pub fn coming(&self, key: &str) -> Option<&str> {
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
            if self.is_superseded_by_rename(key, action) {
                continue;
            }
            let render =
                |template: &'a Template| template.render(&captures, &self.view(resource), resource.characters());
            let decision = match (action, self.current.get(key)) {
                (TagAction::Remove, _) => Ok(Decision::Remove),
                (TagAction::IfMissing(_), Some(value)) => Ok(Decision::IfMissing(value.clone())),
                (TagAction::IfMissing(template), None) => render(template).map(Decision::IfMissing),
                (TagAction::Enforce(template), _) => render(template).map(Decision::Enforce),
            };
            let earlier_default = self.earlier_default(key, action).filter(|_| !rule.dry_run);
            let decision = match (decision, earlier_default) {
                (Err(lacking), Some(_)) if lacking.is_final() => continue,
                (Err(lacking), _) => self.leave_without_value(rule, (key, action), lacking),
                (Ok(later), Some((value, earlier))) if terms.unused_defaults.contains(&(earlier.span, key.clone())) => {
                    self.hold_if_defaults_differ(later, (key, value), earlier)
                }
                (Ok(decision), _) => decision,
            };
            if rule.dry_run {
                self.note_dry_run(rule, key, &decision);
            } else {
                self.tags.insert(key, (decision, rule));
            }
        }
        if rule.dry_run {
            self.suspend(rule, true);
        }
    }

    /// Finds an earlier rule whose `tags_if_missing` would add `key`, and returns the value and that rule. Returns
    /// `None` if the resource already has the key, or if `action` is not a `tags_if_missing` too.
    fn earlier_default(&self, key: &str, action: &TagAction) -> Option<(String, &'a Rule)> {
        match (action, self.tags.get(key)) {
            (TagAction::IfMissing(_), Some((Decision::IfMissing(value), rule))) if !self.current.contains_key(key) => {
                Some((value.clone(), rule))
            }
            _ => None,
        }
    }

    /// Leaves the tag unset, and reports it as held, if two rules give it different `tags_if_missing` values. Such a
    /// value is written once and never corrected, so it is safer to write neither than the wrong one.
    fn hold_if_defaults_differ(&mut self, later: Decision, (key, value): (&str, String), earlier: &Rule) -> Decision {
        let danger =
            format!("a later rule's default for {key} would override {} from rule {}", quoted(&value), earlier.name);
        if later == Decision::IfMissing(value) {
            return later;
        }
        self.notes.push(Note::Held(Hold::for_mistake(danger)));
        Decision::Undecided
    }

    /// True if `action` is a `tags_if_missing` that must be skipped, because a rename writes the same key or may do so
    /// later.
    fn is_superseded_by_rename(&self, key: &str, action: &TagAction) -> bool {
        let is_renamed = || matches!(self.tags.get(key), Some((Decision::Renamed(_), _)));
        matches!(action, TagAction::IfMissing(_)) && (self.awaited.contains(key) || is_renamed())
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

    fn leave_without_value(
        &mut self,
        rule: &'a Rule,
        (key, action): (&'a str, &TagAction),
        lacking: Lacking,
    ) -> Decision {
        if matches!(action, TagAction::Enforce(_)) && self.current.contains_key(key) {
            let why = match &lacking {
                Lacking::Entry(lookup, text) => Some(format!("the lookup {lookup} has no entry for {}", quoted(text))),
                Lacking::Absent(input) if self.ours.contains(key) => Some(format!("{input} no longer has a value")),
                _ => None,
            };
            if let Some(why) = why {
                self.left_over.push((key, rule, why));
            }
        }
        let lead = format!("rule {} leaves {key} as it is:", rule.name);
        let (note, decision) = match lacking {
            Lacking::Unknown(input, gap @ Gap::NotApplicable(_)) => {
                self.lacks_parent |= gap == Gap::NO_PARENT;
                (gap_note(gap, format!("{lead} {input}")), Decision::Leave)
            }
            Lacking::Unknown(input, gap) => (gap_note(gap, format!("{lead} {input}")), Decision::Undecided),
            Lacking::Absent(Input::Source(Source::Fact(fact))) if fact.form == Form::AtCreation => {
                (Note::Info(format!("{lead} {} comes only with a creation event", fact.name)), Decision::Leave)
            }
            Lacking::Absent(input) => (Note::Info(format!("{lead} {input} has no value here")), Decision::Leave),
            Lacking::Entry(lookup, text) => {
                (Note::Info(format!("{lead} the lookup {lookup} has no entry for {}", quoted(&text))), Decision::Leave)
            }
        };
        self.notes.push(note);
        decision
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
            let earlier_default_stands = is_final && !rule.dry_run && self.earlier_default(key, action).is_some();
            if self.is_superseded_by_rename(key, action) || earlier_default_stands {
                continue;
            }
            let settled = matches!(action, TagAction::IfMissing(_))
                && self.current.contains_key(key)
                && !self.ours.contains(key.as_str())
                && !self.tags.contains_key(key.as_str());
            self.tags.insert(key, (if is_final || settled { Decision::Leave } else { Decision::Undecided }, rule));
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

fn gap_note(gap: Gap, lead: String) -> Note {
    match gap {
        Gap::MISTAKE => Note::Held(Hold::for_mistake(format!("{lead} {}", gap.reason()))),
        Gap::Passing(reason) => Note::Awaited(Wait::ForFact { consequence: lead, reason }),
        Gap::Lasting(reason) | Gap::Held(reason) => Note::Undecided(format!("{lead} {reason}")),
        Gap::NotApplicable(reason) => Note::Info(format!("{lead} {reason}")),
    }
}

impl Lacking<'_> {
    /// True if the value certainly does not exist. False if tagwright just could not find it out.
    fn is_final(&self) -> bool {
        matches!(self, Self::Absent(_) | Self::Entry(..) | Self::Unknown(_, Gap::NotApplicable(_)))
    }
}
