//! Plans the tags that people entered in a worksheet. Like the other planners, this makes no calls.

use std::collections::{BTreeMap, BTreeSet};

use super::guards::Guards;
use super::planning::{evaluate, finish};
use super::terraform::leave_to_source;
use super::{Tagged, TaggedResource};
use crate::document::quoted;
use crate::model::answers::{Answer, Answers, FROM_A_WORKSHEET};
use crate::model::{Breach, Checked, Note, Tags, tags};
use crate::reconcile::Plan;
use crate::rules::{Decision, Evaluation, Move, Ownership, TagPlan, TagRules, TagWrite, Terms};

/// Returns the harm that the rules would do to a resource with these tags, beyond what they do to it now.
pub type Harm<'a> = &'a dyn Fn(&Tags) -> Option<String>;

struct Filling<'a, R> {
    terms: &'a Terms,
    rules: &'a TagRules,
    resource: &'a R,
    tagged: &'a Tagged,
    overwrites: bool,
    harm: Harm<'a>,
    /// The answers that have passed every check so far.
    accepted: BTreeMap<&'a str, &'a Answer>,
}

pub fn plan_fill<W>(
    terms: &Terms,
    rules: &TagRules,
    resource: &impl TaggedResource,
    (answers, harm): (&Answers, Harm),
    wrap: impl Fn(TagWrite) -> W,
) -> Plan<W> {
    let tagged = resource.tagged();
    let is_a_change = |(key, answer): &(&String, &Answer)| {
        tagged.tags.get(*key).is_none_or(|present| *present != answer.value && *present != answer.untrimmed)
    };
    let accepted = answers.by_key.iter().filter(is_a_change).map(|(key, answer)| (key.as_str(), answer)).collect();
    let mut filling = Filling { terms, rules, resource, tagged, overwrites: answers.overwrites, harm, accepted };
    let mut guards = Guards::for_resource(terms, tagged);
    let mut notes = Vec::new();
    // One answer can decide which rules apply to another, so all the checks start again whenever an answer is dropped.
    loop {
        if let Some((key, note)) = filling.first_to_drop() {
            filling.accepted.remove(key);
            notes.push(note);
            continue;
        }
        let mut plan = filling.tag_plan();
        if !guards.hold_more(&mut plan) {
            notes.extend(filling.accepted.iter().filter_map(|(key, answer)| filling.warning_on_case(key, answer)));
            let source_edits = leave_to_source(terms, &mut guards, &mut plan, |_| None);
            let mut plan = Plan { source_edits, ..finish(resource, guards, plan, notes, wrap).plan };
            for change in plan.steps.iter_mut().flat_map(|step| &mut step.changes) {
                change.rule = Some(FROM_A_WORKSHEET.into());
            }
            return plan;
        }
        for (key, answer) in filling.accepted.extract_if(.., |key, _| guards.held.contains(*key)) {
            notes.push(rejection(key, answer, "a safety check stops it; the resource's other notes say why"));
        }
    }
}

fn rejection(key: &str, answer: &Answer, why: &str) -> Note {
    Note::Rejected(format!("{}: {key} is not set to {}, because {why}", answer.location, quoted(&answer.value)))
}

impl<'a, R: TaggedResource> Filling<'a, R> {
    /// The marker is left as it is. It never lists these values, so they count as people's own and are never pruned.
    fn tag_plan(&self) -> TagPlan {
        let values = self.accepted.iter().map(|(key, answer)| (*key, Some(answer.value.clone()))).collect();
        let ownership = Ownership::read(self.terms, self.resource.marker_name(), &self.tagged.tags).set_aside();
        TagPlan::restoring(&self.tagged.tags, ownership, &values, BTreeSet::new())
    }

    /// The tags after all the accepted answers, apart from the one for `except`.
    fn tags_after(&self, except: Option<&str>) -> Tags {
        let answers = self.accepted.iter().filter(|(key, _)| Some(**key) != except);
        let mut tags = self.tagged.tags.clone();
        tags.extend(answers.map(|(key, answer)| (key.to_string(), answer.value.clone())));
        tags
    }

    fn evaluate<'t>(&'t self, tags: &'t Tags) -> Evaluation<'t> {
        evaluate(self.terms, self.rules, self.resource, tags, BTreeSet::new())
    }

    /// How the tag `key` fails the table's requirements, if the resource has these tags.
    fn breach(&self, evaluation: &Evaluation, key: &str) -> Option<Breach> {
        let checks = evaluation.assess(self.rules, self.resource, Tags::new).checks.into_iter();
        checks
            .filter(|check| matches!(&check.subject, Checked::Tag(own) if **own == *key))
            .find_map(|check| check.breach)
    }

    fn first_to_drop(&self) -> Option<(&'a str, Note)> {
        let after = self.tags_after(None);
        let evaluation = self.evaluate(&after);
        let mut answers = self.accepted.iter().map(|(key, answer)| (*key, *answer));
        let refused = answers.clone().find_map(|(key, answer)| {
            let why = || self.why_rejected(key, &answer.value, &evaluation).or(answer.objection.clone());
            let rejected = || Some(rejection(key, answer, &why()?));
            Some((key, self.why_kept(key, answer).or_else(rejected)?))
        });
        refused.or_else(|| {
            let harm = (self.harm)(&after)?;
            let is_to_blame = |(key, _): &(&str, _)| (self.harm)(&self.tags_after(Some(key))).is_none();
            let (key, answer) = answers.clone().find(is_to_blame).or_else(|| answers.next())?;
            Some((key, rejection(key, answer, &harm)))
        })
    }

    /// An old sheet must not undo newer work, so a valid value is replaced only if the user asks.
    fn why_kept(&self, key: &str, answer: &Answer) -> Option<Note> {
        let present = self.tagged.tags.get(key).filter(|_| !self.overwrites && !self.is_not_the_users(key))?;
        self.breach(&self.evaluate(&self.tags_after(Some(key))), key).is_none().then(|| {
            Note::Warning(format!(
                "{}: {key} stays {}, which is valid; to set it to {}, pass --overwrite",
                answer.location,
                quoted(present),
                quoted(&answer.value)
            ))
        })
    }

    /// A spreadsheet or a person may have changed the case of the header.
    fn warning_on_case(&self, key: &str, answer: &Answer) -> Option<Note> {
        let required = self.rules.list.iter().flat_map(|rule| &rule.requirements.tags).map(|required| &*required.key);
        let mut known = required.chain(self.tagged.tags.keys().map(String::as_str));
        let other = known.find(|other| tags::same_letters(other, key)).filter(|other| *other != key)?;
        Some(Note::Warning(format!("{}: {key} is a different tag from {other}; check the header", answer.location)))
    }

    /// The resource may already have a value for `key` under an old spelling, which the table has yet to rename.
    fn new_conflict(&self, key: &str, after: &Evaluation) -> Option<String> {
        let Some(Move::Conflict { tags, .. }) = after.moves.get(key) else { return None };
        let without = self.tags_after(Some(key));
        let is_old = matches!(self.evaluate(&without).moves.get(key), Some(Move::Conflict { .. }));
        (!is_old).then(|| tags.clone())
    }

    fn is_not_the_users(&self, key: &str) -> bool {
        self.terms.owner.is_own_key(key) || tags::is_reserved(key)
    }

    fn why_rejected(&self, key: &str, value: &str, after: &Evaluation) -> Option<String> {
        if let Some(note) = self.terms.exemption(&self.tagged.tags) {
            return Some(note.text());
        }
        if self.terms.owner.is_own_key(key) {
            return Some("that key belongs to tagwright".into());
        }
        let limits = self.tagged.taggable.limits;
        let checked =
            tags::check_key(key, limits.characters).and_then(|()| tags::check_value(key, value, limits.characters));
        if let Err((message, fix)) = checked {
            return Some(format!("{message}; {fix}"));
        }
        if let Some(why) = limits.refusal(key, value) {
            return Some(format!("this service {why}"));
        }
        if after.current.keys().filter(|key| !tags::is_reserved(key)).count() > limits.on_a_resource
            && !self.tagged.tags.contains_key(key)
        {
            return Some(format!("the resource would have more than {} tags", limits.on_a_resource));
        }
        if let Some(conflict) = self.new_conflict(key, after) {
            return Some(format!("a rename would then find different values ({conflict}); run `apply` first"));
        }
        match after.tags.get(key) {
            Some((Decision::Undecided, rule)) => {
                return Some(format!("rule {} may change it, but is undecided", rule.name));
            }
            Some((_, rule)) if after.coming(key) != Some(value) => {
                let change = after
                    .coming(key)
                    .map_or("remove or rename it".into(), |new| format!("change it to {}", quoted(new)));
                return Some(format!("rule {} would {change}", rule.name));
            }
            _ => {}
        }
        self.breach(after, key).map(|breach| format!("it fails the table's requirements: {}", breach.detail))
    }
}
