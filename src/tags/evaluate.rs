//! One pass over the rules for one resource: which rule has the last word on each tag key and lifecycle id.

use std::collections::{BTreeMap, BTreeSet};

use super::{Ownership, Tags};
use crate::report::Note;
use crate::table::facts::{Fact, Facts, Gap, Known};
use crate::table::matching::Verdict;
use crate::table::template::Template;
use crate::table::{Lifecycle, Rule, TagAction};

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
        // Saving a Name tag can change a node's name, so a rule must see the name that is coming.
        let by_tag = fact == Fact::NodeName
            && (known == Known::Absent || self.so_far.tags.contains_key("Name") && self.tag("Name") != Known::Absent);
        if by_tag { self.tag("Name") } else { known }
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
    pub fn of<F: Facts>(rules: &'a [Rule], resource: &F, current: &'a Tags, ownership: Ownership) -> Self {
        let ours =
            current.iter().filter(|(key, value)| ownership.claims(key, value)).map(|(key, _)| key.as_str()).collect();
        let (tags, lifecycle) = (BTreeMap::new(), BTreeMap::new());
        let mut all = Self { current, ours, ownership, tags, lifecycle, rehearsed: Vec::new(), notes: Vec::new() };
        for rule in rules {
            match rule.matcher.verdict(&all.view(resource)) {
                Verdict::Matched => all.apply(rule, resource),
                Verdict::Undecided(source, gap) => {
                    all.notes
                        .push(gap_note(gap, format!("rule {} is undecided: {source} {}", rule.name, gap.reason())));
                    all.suspend(rule);
                }
                Verdict::Missed(_) | Verdict::Excluded(_) if rule.dry_run => all.spare(rule),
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
        for (key, action) in &rule.tags {
            let present = self.current.get(key);
            let decision = match (action, present) {
                (TagAction::Remove, _) => Decision::Remove,
                (TagAction::IfMissing(_), Some(value)) => Decision::Offer(value.clone()),
                (TagAction::IfMissing(template), None) => self.render(rule, key, template, resource, Decision::Offer),
                (TagAction::Enforce(template), _) => self.render(rule, key, template, resource, Decision::Enforce),
            };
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

    fn render<F: Facts>(
        &mut self,
        rule: &Rule,
        key: &str,
        template: &Template,
        resource: &F,
        made: fn(String) -> Decision,
    ) -> Decision {
        let lacking = match template.render(&rule.matcher, &self.view(resource)) {
            Ok(value) => return made(value),
            Err(lacking) => lacking,
        };
        let reason = lacking.gap.map_or("has no value here", Gap::reason);
        let text = format!("rule {} leaves {key} as it is: {} {reason}", rule.name, lacking.name);
        self.notes.push(gap_note(lacking.gap.unwrap_or(Gap::NotReported), text));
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

    /// Narrowing a rule's match is a change too: while the rule is dry, what it once gave is not pruned.
    fn spare(&mut self, rule: &'a Rule) {
        for (key, _) in &rule.tags {
            if self.ours.contains(key.as_str()) && !self.tags.contains_key(key.as_str()) {
                self.tags.insert(key, (Decision::Leave, rule));
                self.notes.push(dry_note(rule, &format!("no longer give {key}")));
            }
        }
        for form in &rule.lifecycle {
            self.lifecycle.entry(form.rule.id()).or_insert((None, rule));
        }
    }
}

pub fn dry_note(rule: &Rule, would: &str) -> Note {
    Note::Info(format!("rule {} is a dry run; it would {would}", rule.name))
}

fn gap_note(gap: Gap, text: String) -> Note {
    if gap == Gap::NoHeartbeat { Note::Deferred(text) } else { Note::Info(text) }
}
