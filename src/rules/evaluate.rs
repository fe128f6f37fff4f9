//! One pass over the rules for one resource: which rule has the last word on each tag key.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Fact, Facts, Form, Gap, Glob, Input, Known, Lacking, Move, Ownership, Resource, Respelt, Rule, Source, Spelling,
    TagAction, TagRules, Template, Terms, Verdict, own_fact,
};
use crate::document::quoted;
use crate::model::Wait;
use crate::model::{Hold, Note, Tags};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Enforce(String),
    /// The value that it has, or gets if it has none. Either way it belongs to people.
    Offer(String),
    /// What a rename makes of it. It belongs to people.
    Renamed(String),
    Remove,
    /// Stays as it is, and later rules see it so.
    Leave,
    /// Stays as it is, but its right value is not known, so rules that read it are undecided too.
    Undecided,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Live,
    Dry,
    Undecided,
    /// Undecided because of a hold, and not because a fact could not be read.
    Held,
}

pub struct Evaluation<'a> {
    /// The keys whose change is held. A rule that reads one is undecided.
    held: BTreeSet<String>,
    pub current: &'a Tags,
    /// The current keys that tagwright added and that still hold its value.
    pub ours: BTreeSet<&'a str>,
    pub ownership: Ownership,
    pub tags: BTreeMap<&'a str, (Decision, &'a Rule)>,
    /// The index of each rule that matches or may match, for what its kind gives besides tags.
    pub in_play: Vec<(usize, Standing)>,
    pub notes: Vec<Note>,
    /// By the key that is renamed to.
    pub moves: BTreeMap<&'a str, Move<'a>>,
    pub(super) spellings: BTreeMap<&'a str, Spelling<'a>>,
    /// The keys to which a dry or undecided rename may yet bring a value, so that no default may take its place.
    awaited: BTreeSet<&'a str>,
    /// Tags that keep an old value because a rule can no longer compute one, each with the rule and the reason.
    pub(super) left_over: Vec<(&'a str, &'a Rule, String)>,
    /// A rule needs the parent, and there is none.
    pub lacks_parent: bool,
}

/// The resource as a rule sees it: with its tags as they will be.
pub struct View<'v, 'a, F> {
    resource: &'v F,
    so_far: &'v Evaluation<'a>,
}

impl<F: Resource> Facts for View<'_, '_, F> {
    fn read(&self, source: &Source) -> Known<'_> {
        match source {
            Source::Tag(key) => self.tag(key),
            Source::Fact(fact) => match own_fact::<F>(fact.name) {
                Some((Fact { form: Form::FollowsTag(key), .. }, get)) => self.following(key, get(self.resource)),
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

    /// A child copies the value that its parent really keeps. But that value must not decide a match: `prod`, whose
    /// rename is held, would slip past an exclusion of `production`.
    fn read_to_match(&self, source: &Source) -> Known<'_> {
        match source {
            Source::ParentTag(key) if self.resource.parent_holds(key) => Known::Unknown(Gap::KEY_IS_HELD),
            _ => self.read(source),
        }
    }
}

impl<F> View<'_, '_, F> {
    /// Saving the tag can change the fact, so a rule must see the value that is coming.
    fn following<'s>(&'s self, key: &str, own: Known<'s>) -> Known<'s> {
        let decision = self.so_far.tags.get(key).map(|(decision, _)| decision);
        let is_given = decision.is_some_and(|decision| !matches!(decision, Decision::Remove | Decision::Leave));
        let stays_ours = self.so_far.ours.contains(key) && self.tag(key) != Known::Absent;
        let is_held = self.so_far.held.contains(key);
        if is_given || stays_ours || is_held || own == Known::Absent { self.tag(key) } else { own }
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
                // Reading it as absent would let the resource slip past an `exclude`.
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
                    let is_moot = matches!(gap, Gap::Moot(_));
                    let standing = if is_moot { "leaves its keys as they are" } else { "is undecided" };
                    all.notes.push(gap_note(gap, format!("rule {} {standing}: {source}", rule.name)));
                    all.lacks_parent |= gap == Gap::NO_PARENT;
                    all.suspend(rule, is_moot);
                    let is_held = matches!(gap, Gap::Held(_));
                    all.in_play.push((index, if is_held { Standing::Held } else { Standing::Undecided }));
                }
                Verdict::Missed(_) | Verdict::Excluded(_) if rule.dry_run => all.spare(rule, rules),
                Verdict::Missed(_) | Verdict::Excluded(_) => continue,
            }
            rule.tags.iter().for_each(|(key, _)| all.respell(key));
        }
        for (key, movement) in &all.moves {
            if let Move::Conflict { tags, rule } = movement {
                let text = format!("rule {} renames nothing to {key}, because the values differ: {tags}", rule.name);
                all.notes.push(Note::Info(text));
            }
        }
        all
    }

    /// The value that the key will have, as far as the rules have come. None also if that is undecided.
    pub fn coming(&self, key: &str) -> Option<&str> {
        match self.tags.get(key).map(|(decision, _)| decision) {
            Some(Decision::Enforce(value) | Decision::Offer(value) | Decision::Renamed(value)) => Some(value),
            Some(Decision::Remove | Decision::Undecided) => None,
            None if self.ours.contains(key) => None,
            Some(Decision::Leave) | None => self.current.get(key).map(String::as_str),
        }
    }

    /// Whatever a rule reads is final by its turn, so this is also what each rule saw.
    pub fn view<'v, F>(&'v self, resource: &'v F) -> View<'v, 'a, F> {
        View { resource, so_far: self }
    }

    fn apply<F: Resource>(&mut self, terms: &Terms, rule: &'a Rule, resource: &F) {
        let captures = rule.matcher.captures(&self.view(resource));
        if rule.dry_run {
            for (renamed, Respelt { decisions, movement }) in self.rehearse_renames(rule) {
                decisions.iter().for_each(|(key, decision, _)| self.tell_of_dry(rule, key, decision));
                if let Some(Move::Conflict { tags, .. }) = &movement {
                    let would = format!("rename nothing to {renamed}, because the values differ: {tags}");
                    self.notes.push(rule.dry_note(&would));
                }
                // A default that is written now would be in conflict with the old key once the rule is live.
                if movement.is_some() && !self.current.contains_key(renamed) {
                    self.tags.retain(|key, (decision, _)| *key != renamed || !matches!(decision, Decision::Offer(_)));
                    self.awaited.insert(renamed);
                }
            }
        } else {
            self.rename(rule);
        }
        for (key, action) in &rule.tags {
            if self.has_no_use_for(key, action) {
                continue;
            }
            let render =
                |template: &'a Template| template.render(&captures, &self.view(resource), resource.characters());
            let decision = match (action, self.current.get(key)) {
                (TagAction::Remove, _) => Ok(Decision::Remove),
                (TagAction::IfMissing(_), Some(value)) => Ok(Decision::Offer(value.clone())),
                (TagAction::IfMissing(template), None) => render(template).map(Decision::Offer),
                (TagAction::Enforce(template), _) => render(template).map(Decision::Enforce),
            };
            let earlier_default = self.earlier_default(key, action).filter(|_| !rule.dry_run);
            let decision = match (decision, earlier_default) {
                (Err(lacking), Some(_)) if lacking.is_final() => continue,
                (Err(lacking), _) => self.hold_back(rule, (key, action), lacking),
                (Ok(later), Some((value, earlier))) if terms.unused_defaults.contains(&(earlier.span, key.clone())) => {
                    self.unless_it_replaces(later, (key, value), earlier)
                }
                (Ok(decision), _) => decision,
            };
            if rule.dry_run {
                self.tell_of_dry(rule, key, &decision);
            } else {
                self.tags.insert(key, (decision, rule));
            }
        }
        if rule.dry_run {
            self.suspend(rule, true);
        }
    }

    /// If `action` is a default for a key that is absent, the value that an earlier default has chosen for it.
    fn earlier_default(&self, key: &str, action: &TagAction) -> Option<(String, &'a Rule)> {
        match (action, self.tags.get(key)) {
            (TagAction::IfMissing(_), Some((Decision::Offer(value), rule))) if !self.current.contains_key(key) => {
                Some((value.clone(), rule))
            }
            _ => None,
        }
    }

    /// A default is written once and for good, so the wrong one of two must not be written at all.
    fn unless_it_replaces(&mut self, later: Decision, (key, value): (&str, String), earlier: &Rule) -> Decision {
        let danger =
            format!("a later default for {key} would replace {} from the rule {}", quoted(&value), earlier.name);
        if later == Decision::Offer(value) {
            return later;
        }
        self.notes.push(Note::Held(Hold::for_mistake(danger)));
        Decision::Undecided
    }

    /// A default is not for a key that a rename gives a value, or may.
    fn has_no_use_for(&self, key: &str, action: &TagAction) -> bool {
        let is_renamed = || matches!(self.tags.get(key), Some((Decision::Renamed(_), _)));
        matches!(action, TagAction::IfMissing(_)) && (self.awaited.contains(key) || is_renamed())
    }

    fn tell_of_dry(&mut self, rule: &Rule, key: &str, decision: &Decision) {
        let present = self.current.get(key);
        match decision {
            Decision::Enforce(value) | Decision::Offer(value) | Decision::Renamed(value) if present != Some(value) => {
                self.notes.push(rule.dry_note(&format!("set {key} = {value}")));
            }
            Decision::Remove if present.is_some() => self.notes.push(rule.dry_note(&format!("remove {key}"))),
            _ => {}
        }
    }

    fn hold_back(&mut self, rule: &'a Rule, (key, action): (&'a str, &TagAction), lacking: Lacking) -> Decision {
        if matches!(action, TagAction::Enforce(_)) && self.current.contains_key(key) {
            let why = match &lacking {
                Lacking::Entry(lookup, text) => Some(format!("the lookup {lookup} has no entry for {}", quoted(text))),
                Lacking::Absent(input) if self.ours.contains(key) => Some(format!("{input} no longer has a value")),
                _ => None,
            };
            self.left_over.extend(why.map(|why| (key, rule, why)));
        }
        let lead = format!("rule {} leaves {key} as it is:", rule.name);
        let (note, decision) = match lacking {
            Lacking::Unknown(input, gap @ Gap::Moot(_)) => {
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

    /// Leaves all that a rule gives as it is: neither added nor pruned. Unless that `is_final`, the right values
    /// are not known.
    fn suspend(&mut self, rule: &'a Rule, is_final: bool) {
        let is_final = is_final || rule.dry_run;
        for (renamed, Respelt { decisions, .. }) in self.rehearse_renames(rule) {
            for (key, ..) in decisions {
                if is_final {
                    self.tags.entry(key).or_insert((Decision::Leave, rule));
                } else {
                    self.tags.extend([renamed, key].map(|key| (key, (Decision::Undecided, rule))));
                    self.awaited.insert(renamed);
                }
            }
            self.respell(renamed);
        }
        for (key, action) in &rule.tags {
            let earlier_default_stands = is_final && !rule.dry_run && self.earlier_default(key, action).is_some();
            if self.has_no_use_for(key, action) || earlier_default_stands {
                continue;
            }
            let settled = matches!(action, TagAction::IfMissing(_))
                && self.current.contains_key(key)
                && !self.ours.contains(key.as_str())
                && !self.tags.contains_key(key.as_str());
            self.tags.insert(key, (if is_final || settled { Decision::Leave } else { Decision::Undecided }, rule));
        }
    }

    /// Narrowing a rule's match is a change too: while the rule is dry, what only it gives is not pruned.
    fn spare(&mut self, rule: &'a Rule, rules: &TagRules) {
        for (key, _) in &rule.tags {
            if self.ours.contains(key.as_str())
                && !self.tags.contains_key(key.as_str())
                && rules.dry_keys.contains_key(key)
            {
                self.tags.insert(key, (Decision::Leave, rule));
                self.notes.push(rule.dry_note(&format!("no longer give {key}")));
            }
        }
    }
}

fn gap_note(gap: Gap, lead: String) -> Note {
    match gap {
        Gap::MISTAKE => Note::Held(Hold::for_mistake(format!("{lead} {}", gap.reason()))),
        Gap::Passing(reason) => Note::Awaited(Wait::ForFact { consequence: lead, reason }),
        Gap::Lasting(reason) | Gap::Held(reason) => Note::Undecided(format!("{lead} {reason}")),
        Gap::Moot(reason) => Note::Info(format!("{lead} {reason}")),
    }
}

impl Lacking<'_> {
    /// There is no value, as opposed to one that could not be found out.
    fn is_final(&self) -> bool {
        matches!(self, Self::Absent(_) | Self::Entry(..) | Self::Unknown(_, Gap::Moot(_)))
    }
}
