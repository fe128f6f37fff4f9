//! Decides what to write to one bucket. Makes no AWS calls and does not read the clock.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::edits::{Edit, Edits};
use super::holds::{Expiries, Permission, permission};
use super::read_lifecycle::Lifecycle;
use super::{BucketRules, CONTENTS, Configuration, Given, LifecycleRule, MAX_RULES, SeenBucket, VERSIONING, warnings};
use super::{race, terraform};
use crate::model::Obstacle;
use crate::model::{Hold, Note, Tags};
use crate::reconcile::{Plan, Repeat, Stage, Step};
use crate::rules::{Evaluation, Standing, TagWrite, Terms, WithTags};
use crate::tagged::{self, PlannedTags};

pub enum BucketWrite {
    Tags(TagWrite),
    Lifecycle(Edits),
}

pub fn plan(terms: &Terms, rules: &BucketRules, seen: &SeenBucket) -> Plan<BucketWrite> {
    let (tags, evaluation) = tagged::plan(terms, &rules.tags, seen, BucketWrite::Tags);
    let is_opted_out = tags.is_opted_out;
    let mut planner = Planner::after_tags(terms, rules, seen, tags);
    // Whoever just created the bucket may still be writing its lifecycle rules. Each write replaces all of the rules,
    // so writing now could erase theirs. The delayed follow-up job writes tagwright's rules instead.
    let is_early = seen.tagged.stage == Stage::JustCreatedWithFollowUp;
    match seen.lifecycle.as_ref().filter(|_| rules.manages_lifecycle && !is_early) {
        Some(existing) if is_opted_out => planner.disable_deleting_rules(existing),
        Some(existing) => {
            let edits = planner.lifecycle(&evaluation, existing);
            planner.add_lifecycle(edits);
        }
        None => {}
    }
    if let Some((theirs, lifecycle)) = seen.their_write.as_ref().zip(seen.lifecycle.as_ref()) {
        planner.plan.lost_change = race::describe_lost_change(&terms.owner, lifecycle, &theirs.content);
    }
    let region = &seen.tagged.region;
    let home = &seen.tagged.place.region;
    if region != home {
        planner
            .plan
            .notes
            .push(Note::Info(format!("the bucket is in {region}, so sweeps of {home} do not include it")));
    }
    planner.plan
}

pub struct Planner<'a> {
    terms: &'a Terms,
    rules: &'a BucketRules,
    seen: &'a SeenBucket,
    /// The bucket's lifecycle rules that tagwright owns, keyed by ID.
    pub ours: BTreeMap<&'a str, &'a LifecycleRule>,
    pub plan: Plan<BucketWrite>,
    tags_can_be_written: bool,
    /// The tags that the bucket will really have, and its held keys, if some tag changes are left to Terraform's source.
    tags_until_edited: Option<(Tags, BTreeSet<String>)>,
}

impl<'a> Planner<'a> {
    pub fn after_tags(
        terms: &'a Terms,
        rules: &'a BucketRules,
        seen: &'a SeenBucket,
        tags: PlannedTags<BucketWrite>,
    ) -> Self {
        let existing = seen.lifecycle.iter().flat_map(|configuration| &configuration.rules);
        let ours = existing.filter(|rule| terms.owner.table_id(rule.id()).is_some()).map(|rule| (rule.id(), rule));
        let tags_until_edited =
            tags.plan.source_edits.is_some().then(|| (tags.tags_after(&seen.tagged.tags), tags.held.clone()));
        let tags_can_be_written = tags.can_be_written;
        Self { terms, rules, seen, ours: ours.collect(), plan: tags.plan, tags_can_be_written, tags_until_edited }
    }

    /// Disables each of tagwright's lifecycle rules that deletes objects. This is for a bucket with the
    /// `tagwright:ignore` tag: whoever set that tag does not want tagwright's rules to go on deleting objects there.
    pub fn disable_deleting_rules(&mut self, existing: &Rc<Configuration>) {
        let deleting = self.ours.values().filter(|rule| rule.deletes()).map(|rule| Edit::disabling(rule));
        self.add_lifecycle(Edits::new(existing, deleting));
    }

    /// Adds one step that writes the lifecycle edits. If the full write must wait, or S3 refuses it, the step falls
    /// back to smaller writes, in this order:
    /// 1. Everything except new deletions of objects.
    /// 2. Only the changes that make S3 delete less.
    /// 3. Only the removal or disabling of rules that delete objects.
    pub fn add_lifecycle(&mut self, edits: Edits) {
        // A table rule can match on a tag that this same run is about to write. If that write failed, the rule might
        // not match after all. So a lifecycle rule must not start deleting objects until the tags have been written.
        let depends_on_tags = self.rules.tags.reads_tags && edits.list.iter().any(Edit::starts_deleting);
        let mut parts = vec![
            (edits.only_stops(), true),
            (edits.only_deleting_less(), true),
            (edits.holding_back(Edit::starts_deleting), false),
        ];
        if self.tags_can_be_written || !depends_on_tags {
            parts.push((edits, false));
        }
        parts.dedup_by(|(larger, _), (smaller, _)| larger.list == smaller.list);
        let mut step = None;
        for (edits, is_stop) in parts.into_iter().filter(|(edits, _)| !edits.list.is_empty()) {
            let changes = edits.changes();
            let otherwise = step.map(Box::new);
            step = Some(Step {
                is_stop,
                otherwise,
                ..Step::new(BucketWrite::Lifecycle(edits), changes, Repeat::AfterReading)
            });
        }
        self.plan.steps.extend(step.map(|step| Step { waits: depends_on_tags && self.tags_can_be_written, ..step }));
    }

    fn lifecycle(&mut self, evaluation: &Evaluation, existing: &Rc<Configuration>) -> Edits {
        let given = self.rules.given(evaluation);
        let terraforms_lifecycle = self.terms.other_tools.terraform.lifecycle();
        let mut wanted = self.wanted(&given);
        wanted.retain(|edit| terraforms_lifecycle.is_none() || !terraform::is_in_the_source(edit, existing));
        let wanted = Edits::new(existing, wanted.into_iter().map(|edit| self.unless_it_needs_source_edits(edit)));
        let wanted_rules = wanted.rules();
        let expiries = Expiries::of(&self.terms.owner, &wanted_rules);
        self.report_dry_rules(evaluation, &expiries);
        // Warn about all the requested edits, including held ones, so that users see the warnings before they consent.
        self.warn(&wanted);
        let permitted =
            wanted.list.iter().cloned().map(|edit| match given.get(&*edit.id).and_then(|given| given.form) {
                Some(form) => self.permitted(edit, form, &expiries),
                None => edit,
            });
        let edits = Edits::new(existing, permitted);
        let edits = match terraforms_lifecycle {
            Some(record) => terraform::leave_to_source(&edits, record, &mut self.plan.source_edits),
            None => self.within_the_limit(edits),
        };
        self.plan.notes.extend(warnings::undercuts(&Expiries::of(&self.terms.owner, &edits.rules())));
        edits
    }

    /// The edits in Terraform's source may never be made, so nothing that is hard to reverse may rely on them.
    fn unless_it_needs_source_edits(&mut self, edit: Edit) -> Edit {
        let Some((tags, held)) = &self.tags_until_edited else { return edit };
        let bucket = WithTags { resource: self.seen, tags, held };
        if let Some(running) = edit.before.as_deref().filter(|before| before.deletes())
            && !terraform::gives_rule_as_it_is(&edit.id, self.rules, &bucket)
            && edit.after.is_some()
        {
            let text = format!("the lifecycle rule {} is stopped until the tags are edited in Terraform", edit.id);
            self.plan.notes.push(Note::Info(text));
            return Edit::disabling(running);
        }
        if !terraform::is_hard_to_reverse(&edit) || terraform::is_wanted_as_it_is(&edit, self.rules, &bucket) {
            return edit;
        }
        let text = format!("the lifecycle rule {} waits until the tags are edited in Terraform", edit.id);
        self.plan.notes.push(Note::Info(text));
        edit.held_back()
    }

    pub fn within_the_limit(&mut self, edits: Edits) -> Edits {
        let count = edits.rules().len();
        if count <= MAX_RULES {
            return edits;
        }
        let cause =
            format!("lifecycle: the bucket would have {count} rules, and S3's limit is {MAX_RULES}; remove some");
        self.plan.notes.push(Note::Impossible(Obstacle::AwsWouldRefuse(cause)));
        edits.holding_back(|edit| edit.before.is_none())
    }

    /// The lifecycle edits that the table asks for, including those that a guard will hold.
    fn wanted(&mut self, given: &BTreeMap<&str, Given>) -> Vec<Edit> {
        let edit = |id: &str, after, rule| Edit {
            id: id.into(),
            before: self.ours.get(id).map(|rule| Rc::new((*rule).clone())),
            after,
            rule,
        };
        let live = given.iter().filter_map(|(id, Given { rule, form, .. })| Some((id, rule, (*form)?)));
        let mut edits: Vec<_> =
            live.map(|(id, rule, form)| edit(id, Some(form.rule.clone()), Some(rule.name.clone()))).collect();
        for (id, rule) in &self.ours {
            let is_left_by_dry_rule = match (given.get(id), self.rules.dry_ids.get(*id)) {
                (Some(Given { at_most: Some(form), .. }), _) if rule.deletes_more_than(Some(&form.rule)) => {
                    edits.push(Edit::disabling(rule));
                    false
                }
                (Some(Given { at_most: Some(_), .. }), _) if rule.deletes() => {
                    let text =
                        format!("the lifecycle rule {id} is already on the bucket, and goes on deleting objects");
                    self.plan.notes.push(Note::Warning(text));
                    false
                }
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
                self.plan.notes.push(Note::LeftRunning(id.to_string()));
            }
        }
        edits
    }

    fn report_dry_rules(&mut self, evaluation: &Evaluation, expiries: &Expiries) {
        let dry = evaluation.in_play.iter().filter(|(_, standing)| *standing == Standing::Dry);
        let rules = self.rules;
        for (rule, form) in dry.flat_map(|(index, _)| rules.lifecycle[*index].iter().map(|form| (*index, form))) {
            let id = form.rule.id();
            let before = self.ours.get(form.rule.id()).copied();
            let verb = match before {
                Some(before) if before.canonical() == *form.rule => continue,
                Some(_) => "change",
                None => "add",
            };
            let consequence = match self.hold(form, before, expiries) {
                Some(hold) => format!(", but that change would be held: {}", hold.danger),
                None if form.rule.deletes_more_than(before) => ", which deletes data".into(),
                None => String::new(),
            };
            self.plan
                .notes
                .push(rules.tags.list[rule].dry_note(&format!("{verb} the lifecycle rule {id}{consequence}")));
        }
    }

    fn warn(&mut self, edits: &Edits) {
        if self.terms.dry_run {
            let running = self.ours.values().filter(|rule| rule.deletes());
            self.plan.notes.extend(running.map(|rule| Note::LeftRunning(rule.id().into())));
        }
        let rules = edits.rules();
        for edit in &edits.list {
            if warnings::leaves_noncurrent_versions(edit, &rules) {
                self.want(VERSIONING);
                self.plan.notes.extend(warnings::versions_stay(&edit.id, self.seen.versioning));
            }
            if !self.seen.tagged.is_new {
                self.plan.notes.extend(warnings::archives_everything(edit));
            }
        }
    }

    fn want(&mut self, fact: &'static str) {
        if !self.seen.asked.contains(&fact) && !self.plan.wants.contains(&fact) {
            self.plan.wants.push(fact);
        }
    }

    /// Returns the edit unchanged if it is allowed. Otherwise adds a note with the reason, and returns
    /// `edit.held_back()`, which keeps the bucket's old version of the rule.
    pub fn permitted(&mut self, edit: Edit, form: &Lifecycle, expiries: &Expiries) -> Edit {
        if let Some(refusal) = &form.refusal {
            self.plan.notes.push(Note::Impossible(Obstacle::AwsWouldRefuse(format!(
                "S3 would refuse the lifecycle rule {}: {refusal}",
                edit.id
            ))));
            return edit.held_back();
        }
        let Some(hold) = self.hold(form, edit.before.as_deref(), expiries) else { return edit };
        self.plan.notes.push(Note::Held(hold));
        edit.held_back()
    }

    fn hold(&mut self, form: &Lifecycle, before: Option<&LifecycleRule>, expiries: &Expiries) -> Option<Hold> {
        match permission(self.seen, form, before, expiries) {
            Permission::Allowed => None,
            Permission::Held(hold) => Some(hold),
            Permission::NeedsContents(hold) => {
                self.want(CONTENTS);
                Some(hold)
            }
        }
    }
}
