//! Decides one key of a matching rule's `tags` or `tags_if_missing`, and explains why if the key gets no value.

use super::placeholders::Replacement;
use super::{
    Candidate, Captures, CreationEvent, Decision, Evaluation, Form, Gap, Input, Lacking, Placeholders, Resource, Rule,
    Source, Terms, Values,
};
use crate::document::quoted;
use crate::model::{Hold, Note, Wait};

/// One key of a rule's `tags_if_missing`.
pub(super) struct Filling<'a> {
    pub rule: &'a Rule,
    pub key: &'a str,
    pub values: &'a Values,
    pub placeholders: &'a Placeholders,
}

impl<'a> Evaluation<'a> {
    /// Decides a key of `tags`. Also returns the position of the list's entry that was used.
    pub(super) fn enforce<F: Resource>(
        &mut self,
        rule: &'a Rule,
        key: &'a str,
        values: &'a Values,
        captures: &Captures,
        resource: &F,
    ) -> (Decision, usize) {
        let mut rendered = values.render(captures, &self.view(resource), resource.characters(), false);
        match (rendered.candidates.pop(), rendered.lacking) {
            (Some(Candidate { value, entry, .. }), _) => (Decision::Enforce(value), entry),
            (None, Some(lacking)) => {
                self.remember_if_stale(rule, key, &lacking);
                (self.leave_without_value(rule, key, lacking), 0)
            }
            (None, None) => (Decision::Leave, 0),
        }
    }

    /// Decides a key of `tags_if_missing`, like `enforce`. Returns `None` if the decision so far stands.
    pub(super) fn fill<F: Resource>(
        &mut self,
        terms: &Terms,
        Filling { rule, key, values, placeholders }: Filling<'a>,
        captures: &Captures,
        resource: &F,
    ) -> Option<(Decision, usize)> {
        if self.awaited.contains(key) {
            return None;
        }
        let is_renamed = self.is_renamed(key);
        let present =
            if is_renamed { self.value_before_replacement(key) } else { self.current.get(key).map(String::as_str) };
        let is_placeholder = present.is_some_and(|value| placeholders.include(value));
        let as_it_is = present.filter(|_| !is_renamed).map(|value| (Decision::IfMissing(value.into()), 0));
        let is_present = present.is_some();
        let has_placeholders = !placeholders.0.is_empty();
        if is_present && !has_placeholders {
            return as_it_is;
        }

        let mut rendered = values.render(captures, &self.view(resource), resource.characters(), has_placeholders);
        let chosen = self.first_usable(key, &rendered.candidates, placeholders).cloned();
        let earlier_default = self.earlier_default(key).filter(|_| !rule.dry_run);
        let beats_the_creator = match &chosen {
            Some(chosen) => chosen.follows_creation_fact,
            None => rendered.needs_creation && earlier_default.is_some(),
        };
        let needs_a_value = !is_present || is_placeholder;
        if beats_the_creator && self.creation_event != CreationEvent::NotExpected {
            if needs_a_value {
                return Some((self.wait_for_creation_event(rule, key), 0));
            }
            rendered.candidates.clear();
        }
        if has_placeholders && !rule.dry_run {
            let replacement = Replacement { rule, placeholders, candidates: rendered.candidates };
            self.replacements.entry(key).or_default().push(replacement);
        }
        match (chosen, rendered.lacking) {
            _ if !needs_a_value => as_it_is,
            (Some(_), _) if is_present && !rule.dry_run => as_it_is,
            (Some(Candidate { value, entry, .. }), _) => match earlier_default {
                Some((other, earlier)) if terms.unused_defaults.contains(&(earlier.span, key.into())) => {
                    Some((self.hold_if_defaults_differ(Decision::IfMissing(value), (key, other), earlier), entry))
                }
                _ => Some((Decision::IfMissing(value), entry)),
            },
            (None, Some(lacking)) if !lacking.is_final() => Some((self.leave_without_value(rule, key, lacking), 0)),
            (None, _) if earlier_default.is_some() => None,
            (None, lacking) => {
                match lacking {
                    Some(lacking) => drop(self.leave_without_value(rule, key, lacking)),
                    None => self.notes.push(Note::Info(format!(
                        "rule {} leaves {key} as it is: its value for the key would also count as missing",
                        rule.name
                    ))),
                }
                if is_present { as_it_is } else { Some((Decision::Leave, 0)) }
            }
        }
    }

    /// A `tags_if_missing` value is written once and never corrected. So a fallback must not be written while the
    /// creation event, which would give a better value, may still arrive.
    fn wait_for_creation_event(&mut self, rule: &Rule, key: &str) -> Decision {
        self.wants_age |= self.creation_event == CreationEvent::AgeNotRead;
        self.notes.push(Note::Info(format!(
            "rule {} leaves {key} as it is for now: the resource may be new, and its creation event may still arrive",
            rule.name
        )));
        Decision::Undecided
    }

    /// Finds an earlier rule whose `tags_if_missing` would add `key`, and returns the value and that rule. Returns
    /// `None` if the resource already has the key.
    pub(super) fn earlier_default(&self, key: &str) -> Option<(String, &'a Rule)> {
        match self.tags.get(key) {
            Some((Decision::IfMissing(value), rule)) if !self.current.contains_key(key) => Some((value.clone(), rule)),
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

    pub(super) fn is_renamed(&self, key: &str) -> bool {
        matches!(self.tags.get(key), Some((Decision::Renamed(_), _)))
    }

    /// Records, for the audit, that an enforced tag keeps a value which its rule can no longer compute.
    fn remember_if_stale(&mut self, rule: &'a Rule, key: &'a str, lacking: &Lacking) {
        let why = match lacking {
            _ if !self.current.contains_key(key) => return,
            Lacking::Entry(lookup, text) => format!("the lookup {lookup} has no entry for {}", quoted(text)),
            Lacking::Absent(input) if self.ours.contains(key) => format!("{input} no longer has a value"),
            _ => return,
        };
        self.left_over.push((key, rule, why));
    }

    fn leave_without_value(&mut self, rule: &Rule, key: &str, lacking: Lacking) -> Decision {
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
}

pub(super) fn gap_note(gap: Gap, lead: String) -> Note {
    match gap {
        Gap::MISTAKE => Note::Held(Hold::for_mistake(format!("{lead} {}", gap.reason()))),
        Gap::Passing(reason) => Note::Awaited(Wait::ForFact { consequence: lead, reason }),
        Gap::Lasting(reason) | Gap::Held(reason) => Note::Undecided(format!("{lead} {reason}")),
        Gap::NotApplicable(reason) => Note::Info(format!("{lead} {reason}")),
    }
}
