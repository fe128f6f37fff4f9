//! Decides what to write to one bucket. Pure: no clock, no calls.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::edits::{Edit, Edits};
use super::read_lifecycle::Lifecycle;
use super::warnings::goes_on_deleting;
use super::{
    BucketRules, CONTENTS, Configuration, Contents, Given, LifecycleRule, MAX_RULES, SeenBucket, TAGGABLE, VERSIONING,
    warnings,
};
use crate::model::{Hold, Note, Release};
use crate::reconcile::{Plan, Repeat, Stage, Step};
use crate::rules::{Evaluation, Ownership, Standing, Subject, TagPlan, TagWrite, Terms};

pub enum BucketWrite {
    Tags(TagWrite),
    Lifecycle(Edits),
}

pub fn evaluate<'a>(terms: &Terms, rules: &'a BucketRules, seen: &'a SeenBucket) -> Evaluation<'a> {
    Evaluation::of(&rules.tags, seen, &seen.tags, Ownership::read(terms, &seen.name, &seen.tags))
}

pub fn plan(terms: &Terms, rules: &BucketRules, seen: &SeenBucket) -> Plan<BucketWrite> {
    let mut planner = Planner::new(terms, rules, seen);
    let mut evaluation = evaluate(terms, rules, seen);
    match terms.exemption(&seen.tags) {
        Some(exemption) => {
            planner.plan.notes.push(exemption);
            planner.warn_of_running_deletions();
        }
        None => planner.bucket(&mut evaluation),
    }
    planner.plan.assess(terms, &rules.tags, &evaluation, seen);
    planner.plan
}

pub struct Planner<'a> {
    terms: &'a Terms,
    rules: &'a BucketRules,
    seen: &'a SeenBucket,
    /// The bucket's lifecycle rules that are tagwright's, by ID.
    pub ours: BTreeMap<&'a str, &'a LifecycleRule>,
    pub plan: Plan<BucketWrite>,
}

impl<'a> Planner<'a> {
    pub fn new(terms: &'a Terms, rules: &'a BucketRules, seen: &'a SeenBucket) -> Self {
        let existing = seen.lifecycle.iter().flat_map(|configuration| &configuration.rules);
        let ours = existing.filter(|rule| terms.owner.table_id(rule.id()).is_some()).map(|rule| (rule.id(), rule));
        Self { terms, rules, seen, ours: ours.collect(), plan: Plan::of_notes(Vec::new()) }
    }

    fn bucket(&mut self, evaluation: &mut Evaluation) {
        let seen = self.seen;
        self.plan.notes.extend(seen.failures.iter().cloned().map(Note::from));
        self.plan.notes.append(&mut evaluation.notes);
        // The bucket's creator may still be writing its own configuration.
        let is_early = seen.stage == Stage::AnnouncedWithFollowUp;
        let mut tags = TagPlan::from_evaluation(evaluation);
        if is_early {
            tags = tags.only_enforced();
        }
        let tags_fit = self.add_tags(tags);
        if let Some(existing) = seen.lifecycle.as_ref().filter(|_| self.rules.manages_lifecycle && !is_early) {
            let edits = self.lifecycle(evaluation, existing);
            self.add_lifecycle(edits, tags_fit);
        }
        if seen.region != seen.place.region {
            let text = format!("it is in {}, which sweeps of {} do not reach", seen.region, seen.place.region);
            self.plan.notes.push(Note::Info(text));
        }
    }

    /// False if the tags will not be all that the plan says.
    pub fn add_tags(&mut self, mut tags: TagPlan) -> bool {
        let (subject, mut are_whole) =
            (Subject { taggable: &TAGGABLE, id: &self.seen.name, arn: &self.seen.arn }, true);
        if tags.may_stop_backups(self.terms, &self.rules.tags, &subject) {
            are_whole = self.plan.spare_backups(&mut tags, &subject, self.seen.backups.as_ref());
        }
        self.plan.add_tags(tags, TAGGABLE.limits, BucketWrite::Tags) && are_whole
    }

    /// One step, and behind it the parts that can go ahead without the rest.
    pub fn add_lifecycle(&mut self, edits: Edits, tags_fit: bool) {
        let (without_starts, stops) = (edits.holding_back(Edit::starts_deleting), edits.only_stops());
        // Rules see tags as they will be. A deletion that may rest on one starts only once it is really there.
        let rests_on_tags = self.rules.tags.reads_tags && edits.list.iter().any(Edit::starts_deleting);
        let mut parts = vec![(stops, true), (without_starts, false)];
        if tags_fit || !rests_on_tags {
            parts.push((edits, false));
        }
        parts.dedup_by(|(larger, _), (smaller, _)| larger.list == smaller.list);
        let mut step = None;
        for (edits, is_stop) in parts.into_iter().filter(|(edits, _)| !edits.list.is_empty()) {
            let (changes, otherwise) = (edits.changes(), step.map(Box::new));
            step = Some(Step {
                is_stop,
                otherwise,
                ..Step::new(BucketWrite::Lifecycle(edits), changes, Repeat::AfterReading)
            });
        }
        self.plan.steps.extend(step.map(|step| Step { waits: rests_on_tags && tags_fit, ..step }));
    }

    fn lifecycle(&mut self, evaluation: &Evaluation, existing: &Rc<Configuration>) -> Edits {
        let given = self.rules.given(evaluation);
        // Warnings are about the bucket as the table would have it, so that they come before consent is given.
        let wanted = Edits::new(existing, self.wanted(&given));
        self.rehearse_dry_rules(evaluation);
        self.warn(&wanted);
        let permitted = wanted.list.into_iter().map(|edit| match given.get(&*edit.id).and_then(|given| given.form) {
            Some(form) => self.permitted(edit, form),
            None => edit,
        });
        let edits = Edits::new(existing, permitted);
        self.within_the_limit(edits)
    }

    pub fn within_the_limit(&mut self, edits: Edits) -> Edits {
        let count = edits.rules().len();
        if count <= MAX_RULES {
            return edits;
        }
        let cause = format!("lifecycle: it would have {count} rules, and S3's limit is {MAX_RULES}; remove some");
        self.plan.notes.push(Note::Impossible(cause));
        edits.holding_back(|edit| edit.before.is_none())
    }

    /// The edits that the table asks for, whether or not they are permitted.
    fn wanted(&mut self, given: &BTreeMap<&str, Given>) -> Vec<Edit> {
        let edit = |id: &str, after, rule| Edit {
            id: id.into(),
            before: self.ours.get(id).map(|rule| Rc::new((*rule).clone())),
            after,
            rule,
        };
        let live = given.iter().filter_map(|(id, Given { rule, form })| Some((id, rule, (*form)?)));
        let mut edits: Vec<_> =
            live.map(|(id, rule, form)| edit(id, Some(form.rule.clone()), Some(rule.name.clone()))).collect();
        for (id, rule) in &self.ours {
            let is_left_by_dry_rule = match (given.get(id), self.rules.dry_ids.get(*id)) {
                (Some(given), _) => given.rule.dry_run,
                (None, Some(dry)) => {
                    self.plan
                        .notes
                        .push(self.rules.tags.list[*dry].dry_note(&format!("remove the lifecycle rule {id}")));
                    true
                }
                (None, None) => {
                    edits.push(edit(id, None, None));
                    false
                }
            };
            if is_left_by_dry_rule && rule.deletes() {
                self.plan.notes.push(goes_on_deleting(rule));
            }
        }
        edits
    }

    fn rehearse_dry_rules(&mut self, evaluation: &Evaluation) {
        let dry = evaluation.in_play.iter().filter(|(_, standing)| *standing == Standing::Dry);
        let rules = self.rules;
        for (rule, form) in dry.flat_map(|(index, _)| rules.lifecycle[*index].iter().map(|form| (*index, form))) {
            let (id, before) = (form.rule.id(), self.ours.get(form.rule.id()).copied());
            let verb = match before {
                Some(before) if before.canonical() == *form.rule => continue,
                Some(_) => "change",
                None => "add",
            };
            let consequence = match self.obstacle(form, before) {
                Some(reason) => format!(", but be held: it deletes, and {reason}"),
                None if form.rule.deletes_more_than(before) => ", which deletes data".into(),
                None => String::new(),
            };
            self.plan
                .notes
                .push(rules.tags.list[rule].dry_note(&format!("{verb} the lifecycle rule {id}{consequence}")));
        }
    }

    fn warn_of_running_deletions(&mut self) {
        self.plan.notes.extend(self.ours.values().filter(|rule| rule.deletes()).map(|rule| goes_on_deleting(rule)));
    }

    fn warn(&mut self, edits: &Edits) {
        if self.terms.dry_run {
            self.warn_of_running_deletions();
        }
        let rules = edits.rules();
        self.plan.notes.extend(warnings::undercuts(&self.terms.owner, &rules));
        for edit in &edits.list {
            if warnings::spares_versions(edit, &rules) {
                self.want(VERSIONING);
                self.plan.notes.extend(warnings::versions_stay(&edit.id, self.seen.versioning));
            }
            if !self.seen.just_created {
                self.plan.notes.extend(warnings::archives_everything(edit));
            }
        }
    }

    fn want(&mut self, fact: &'static str) {
        if !self.seen.asked.contains(&fact) && !self.plan.wants.contains(&fact) {
            self.plan.wants.push(fact);
        }
    }

    /// As much of the edit as the bucket may have.
    pub fn permitted(&mut self, edit: Edit, form: &Lifecycle) -> Edit {
        if let Some(refusal) = &form.refusal {
            self.plan
                .notes
                .push(Note::Impossible(format!("S3 would refuse the lifecycle rule {}: {refusal}", edit.id)));
            return edit.held_back();
        }
        let Some(reason) = self.obstacle(form, edit.before.as_deref()) else { return edit };
        let (action, mend) = match &form.expire_existing {
            Some(consent) if consent.names(&self.seen.name) => ("would delete more than its consent names", "give it"),
            _ => ("would start deleting", "add to it"),
        };
        let (days, covers) = (form.rule.soonest_deletion().unwrap_or_default(), form.rule.scope().in_table());
        self.plan.notes.push(Note::Held(Hold {
            danger: format!("the lifecycle rule {} {action}, and {reason}", edit.id),
            release: Release::WithName {
                before: format!("{mend} `expire_existing: {{buckets: \""),
                name: self.seen.name.clone(),
                after: format!("\", min_days: {days}, covers: {covers}}}`"),
            },
        }));
        edit.held_back()
    }

    /// Why the rule must be held, if it must.
    fn obstacle(&mut self, form: &Lifecycle, before: Option<&LifecycleRule>) -> Option<&'static str> {
        if !form.rule.deletes_more_than(before) || is_consented(form, before, &self.seen.name) {
            return None;
        }
        self.want(CONTENTS);
        match self.seen.contents {
            Some(Contents::Fresh) => None,
            // In us-east-1, creating a bucket that one already owns succeeds, so the event proves nothing.
            Some(Contents::FreshFirstPage) if self.seen.just_created && self.seen.region != "us-east-1" => None,
            Some(Contents::FreshFirstPage) => Some("the bucket holds more objects than one listing shows"),
            Some(Contents::Old) => Some("the bucket holds objects older than an hour"),
            Some(Contents::Unlistable) => Some("listing the bucket is denied"),
            None => Some("the bucket could not be listed"),
        }
    }
}

fn is_consented(form: &Lifecycle, before: Option<&LifecycleRule>, bucket: &str) -> bool {
    let Some(consent) = &form.expire_existing else { return false };
    let scope = form.rule.scope();
    let filter_is_named = match &consent.covers {
        Some(covers) => covers.includes(&scope),
        // Consent that names no filter was given for the one that the bucket has, if it has one.
        None => before.is_none_or(|before| before.scope().contains(&scope)),
    };
    filter_is_named && consent.names(bucket) && form.rule.soonest_deletion() >= Some(consent.min_days)
}
