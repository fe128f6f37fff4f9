//! One pass over the rules for one resource: which rule has the last word on each tag key and lifecycle id.

use std::collections::{BTreeMap, BTreeSet};

use super::facts::{Fact, Facts, Gap, Known};
use super::marker::Ownership;
use super::matching::Verdict;
use super::template::{Lacking, Template};
use crate::model::report::Note;
use crate::model::tags::Tags;
use crate::table::{Lifecycle, Rule, Rules, TagAction};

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

pub struct Evaluation<'a> {
    pub current: &'a Tags,
    /// The current keys that tagwright added and that still hold its value.
    pub ours: BTreeSet<&'a str>,
    pub ownership: Ownership,
    pub tags: BTreeMap<&'a str, (Decision, &'a Rule)>,
    /// By ID in S3. Without a form, the rule in S3 stays as it is.
    pub lifecycle: BTreeMap<&'a str, (Option<&'a Lifecycle>, &'a Rule)>,
    /// Dry rules that match.
    pub rehearsed: Vec<&'a Rule>,
    pub notes: Vec<Note>,
}

/// The resource as a rule sees it: with its tags as they will be.
pub struct View<'v, 'a, F> {
    resource: &'v F,
    so_far: &'v Evaluation<'a>,
}

impl<F: Facts> Facts for View<'_, '_, F> {
    fn fact(&self, fact: Fact) -> Known<'_> {
        let known = self.resource.fact(fact);
        if fact != Fact::NodeName {
            return known;
        }
        // Saving a Name tag can change a node's name, so a rule must see the name that is coming.
        match self.so_far.tags.get("Name") {
            Some((Decision::Enforce(_) | Decision::Offer(_) | Decision::Undecided, _)) => self.tag("Name"),
            _ if known == Known::Absent || self.so_far.ours.contains("Name") && self.tag("Name") != Known::Absent => {
                self.tag("Name")
            }
            _ => known,
        }
    }

    fn tag(&self, key: &str) -> Known<'_> {
        let current = || self.so_far.current.get(key).map(String::as_str).into();
        match self.so_far.tags.get(key) {
            Some((Decision::Enforce(value) | Decision::Offer(value), _)) => Known::Is(value),
            Some((Decision::Remove, _)) => Known::Absent,
            Some((Decision::Leave, _)) => current(),
            Some((Decision::Undecided, _)) => Known::Unknown(Gap::UndecidedTag),
            None if self.so_far.ours.contains(key) => Known::Absent,
            None => current(),
        }
    }
}

impl<'a> Evaluation<'a> {
    pub fn of<F: Facts>(rules: &'a Rules, resource: &F, current: &'a Tags, ownership: Ownership) -> Self {
        let ours =
            current.iter().filter(|(key, value)| ownership.claims(key, value)).map(|(key, _)| key.as_str()).collect();
        let (tags, lifecycle) = (BTreeMap::new(), BTreeMap::new());
        let mut all = Self { current, ours, ownership, tags, lifecycle, rehearsed: Vec::new(), notes: Vec::new() };
        for rule in &rules.list {
            match rule.matcher.verdict(&all.view(resource)) {
                Verdict::Matched => all.apply(rule, resource),
                Verdict::Undecided(source, gap) => {
                    all.notes
                        .push(gap_note(gap, format!("rule {} is undecided: {source} {}", rule.name, gap.reason())));
                    all.suspend(rule);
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

    fn apply<F: Facts>(&mut self, rule: &'a Rule, resource: &F) {
        let captures = rule.matcher.captures(&self.view(resource));
        for (key, action) in &rule.tags {
            let present = self.current.get(key);
            let render = |template: &Template| template.render(&captures, &self.view(resource));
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
                    self.notes.push(dry_note(rule, &format!("set {key} = {value}")));
                }
                Decision::Remove if present.is_some() => self.notes.push(dry_note(rule, &format!("remove {key}"))),
                _ => {}
            }
        }
        if rule.dry_run {
            self.rehearsed.push(rule);
            self.suspend(rule);
        } else {
            self.lifecycle.extend(rule.lifecycle.iter().map(|form| (form.rule.id(), (Some(form), rule))));
        }
    }

    fn hold_back(&mut self, rule: &Rule, key: &str, lacking: Lacking) -> Decision {
        let at_creation = [Fact::Creator, Fact::Created].iter().any(|fact| fact.name() == lacking.name);
        let absent = if at_creation { "comes only with a creation event" } else { "has no value here" };
        let reason = lacking.gap.map_or(absent, Gap::reason);
        let text = format!("rule {} leaves {key} as it is: {} {reason}", rule.name, lacking.name);
        self.notes.push(match lacking.gap {
            Some(gap) => gap_note(gap, text),
            None => Note::Info(text),
        });
        if lacking.gap.is_some() { Decision::Undecided } else { Decision::Leave }
    }

    /// Leaves all that a rule gives as it is: neither added nor pruned.
    fn suspend(&mut self, rule: &'a Rule) {
        for (key, action) in &rule.tags {
            let settled = matches!(action, TagAction::IfMissing(_))
                && self.current.contains_key(key)
                && !self.ours.contains(key.as_str())
                && !self.tags.contains_key(key.as_str());
            self.tags.insert(key, (if rule.dry_run || settled { Decision::Leave } else { Decision::Undecided }, rule));
        }
        self.lifecycle.extend(rule.lifecycle.iter().map(|form| (form.rule.id(), (None, rule))));
    }

    /// Narrowing a rule's match is a change too: while the rule is dry, what only it gives is not pruned.
    fn spare(&mut self, rule: &'a Rule, rules: &Rules) {
        for (key, _) in &rule.tags {
            if self.ours.contains(key.as_str())
                && !self.tags.contains_key(key.as_str())
                && rules.dry_keys.contains_key(key)
            {
                self.tags.insert(key, (Decision::Leave, rule));
                self.notes.push(dry_note(rule, &format!("no longer give {key}")));
            }
        }
    }
}

pub fn dry_note(rule: &Rule, would: &str) -> Note {
    Note::Info(format!("rule {} is a dry run; it would {would}", rule.name))
}

fn gap_note(gap: Gap, text: String) -> Note {
    if gap == Gap::NoHeartbeat { Note::Deferred(text) } else { Note::Undecided(text) }
}
