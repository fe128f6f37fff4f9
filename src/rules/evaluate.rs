//! One pass over the rules for one resource: which rule has the last word on each tag key.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Fact, Facts, Form, Gap, Input, Known, Lacking, Ownership, Resource, Rule, Source, TagAction, TagRules, Template,
    Verdict, own_fact,
};
use crate::model::{Note, Tags};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Enforce(String),
    /// The value that it has, or gets if it has none. Either way it belongs to people.
    Offer(String),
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
}

pub struct Evaluation<'a> {
    pub current: &'a Tags,
    /// The current keys that tagwright added and that still hold its value.
    pub ours: BTreeSet<&'a str>,
    pub ownership: Ownership,
    pub tags: BTreeMap<&'a str, (Decision, &'a Rule)>,
    /// The index of each rule that matches or may match, for what its kind gives besides tags.
    pub in_play: Vec<(usize, Standing)>,
    pub notes: Vec<Note>,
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
            Source::ParentId | Source::ParentTag(_) => self.resource.read(source),
        }
    }
}

impl<F> View<'_, '_, F> {
    /// Saving the tag can change the fact, so a rule must see the value that is coming.
    fn following<'s>(&'s self, key: &str, own: Known<'s>) -> Known<'s> {
        let decision = self.so_far.tags.get(key).map(|(decision, _)| decision);
        let is_given = matches!(decision, Some(Decision::Enforce(_) | Decision::Offer(_) | Decision::Undecided));
        let stays_ours = self.so_far.ours.contains(key) && self.tag(key) != Known::Absent;
        if is_given || stays_ours || own == Known::Absent { self.tag(key) } else { own }
    }

    fn tag(&self, key: &str) -> Known<'_> {
        let current = || self.so_far.current.get(key).map(String::as_str).into();
        match self.so_far.tags.get(key) {
            Some((Decision::Enforce(value) | Decision::Offer(value), _)) => Known::Is(value),
            Some((Decision::Remove, _)) => Known::Absent,
            Some((Decision::Leave, _)) => current(),
            Some((Decision::Undecided, _)) => {
                Known::Unknown(Gap::Lasting("depends on an earlier rule that is undecided"))
            }
            None if self.so_far.ours.contains(key) => Known::Absent,
            None => current(),
        }
    }
}

impl<'a> Evaluation<'a> {
    pub fn of(rules: &'a TagRules, resource: &impl Resource, current: &'a Tags, ownership: Ownership) -> Self {
        let ours =
            current.iter().filter(|(key, value)| ownership.claims(key, value)).map(|(key, _)| key.as_str()).collect();
        let mut all = Self { current, ours, ownership, tags: BTreeMap::new(), in_play: Vec::new(), notes: Vec::new() };
        for (index, rule) in rules.list.iter().enumerate() {
            match rule.matcher.verdict(&all.view(resource)) {
                Verdict::Matched => {
                    all.apply(rule, resource);
                    all.in_play.push((index, if rule.dry_run { Standing::Dry } else { Standing::Live }));
                }
                Verdict::Undecided(source, gap) => {
                    let standing =
                        if matches!(gap, Gap::Moot(_)) { "leaves its keys as they are" } else { "is undecided" };
                    all.notes.push(gap_note(gap, format!("rule {} {standing}: {source}", rule.name)));
                    all.suspend(rule, matches!(gap, Gap::Moot(_)));
                    all.in_play.push((index, Standing::Undecided));
                }
                Verdict::Missed(_) | Verdict::Excluded(_) if rule.dry_run => all.spare(rule, rules),
                Verdict::Missed(_) | Verdict::Excluded(_) => {}
            }
        }
        all
    }

    /// Whatever a rule reads is final by its turn, so this is also what each rule saw.
    pub fn view<'v, F>(&'v self, resource: &'v F) -> View<'v, 'a, F> {
        View { resource, so_far: self }
    }

    fn apply<F: Resource>(&mut self, rule: &'a Rule, resource: &F) {
        let captures = rule.matcher.captures(&self.view(resource));
        for (key, action) in &rule.tags {
            let present = self.current.get(key);
            let render =
                |template: &'a Template| template.render(&captures, &self.view(resource), resource.characters());
            let decision = match (action, present) {
                (TagAction::Remove, _) => Ok(Decision::Remove),
                (TagAction::IfMissing(_), Some(value)) => Ok(Decision::Offer(value.clone())),
                (TagAction::IfMissing(template), None) => render(template).map(Decision::Offer),
                (TagAction::Enforce(template), _) => render(template).map(Decision::Enforce),
            };
            let decision = decision.unwrap_or_else(|lacking| self.hold_back(rule, key, lacking));
            if !rule.dry_run {
                self.tags.insert(key, (decision, rule));
                continue;
            }
            match decision {
                Decision::Enforce(value) | Decision::Offer(value) if present != Some(&value) => {
                    self.notes.push(rule.dry_note(&format!("set {key} = {value}")));
                }
                Decision::Remove if present.is_some() => self.notes.push(rule.dry_note(&format!("remove {key}"))),
                _ => {}
            }
        }
        if rule.dry_run {
            self.suspend(rule, true);
        }
    }

    fn hold_back(&mut self, rule: &Rule, key: &str, Lacking { input, gap }: Lacking) -> Decision {
        let text = format!("rule {} leaves {key} as it is: {input}", rule.name);
        let at_creation = matches!(input, Input::Source(Source::Fact(fact)) if fact.form == Form::AtCreation);
        let (note, decision) = match gap {
            Some(gap @ Gap::Moot(_)) => (gap_note(gap, text), Decision::Leave),
            Some(gap) => (gap_note(gap, text), Decision::Undecided),
            None if at_creation => (Note::Info(text + " comes only with a creation event"), Decision::Leave),
            None => (Note::Info(text + " has no value here"), Decision::Leave),
        };
        self.notes.push(note);
        decision
    }

    /// Leaves all that a rule gives as it is: neither added nor pruned. Unless that `is_final`, the right values
    /// are not known.
    fn suspend(&mut self, rule: &'a Rule, is_final: bool) {
        for (key, action) in &rule.tags {
            let settled = matches!(action, TagAction::IfMissing(_))
                && self.current.contains_key(key)
                && !self.ours.contains(key.as_str())
                && !self.tags.contains_key(key.as_str());
            self.tags.insert(
                key,
                (if is_final || rule.dry_run || settled { Decision::Leave } else { Decision::Undecided }, rule),
            );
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
        Gap::Passing(reason) => Note::Awaited(format!("{lead} {reason}")),
        Gap::Lasting(reason) => Note::Undecided(format!("{lead} {reason}")),
        Gap::Moot(reason) => Note::Info(format!("{lead} {reason}")),
    }
}
