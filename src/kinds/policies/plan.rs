//! Decides what to write for one snapshot policy name. Makes no AWS calls and does not read the clock.

use std::rc::Rc;

use super::model::{Definition, Details};
use super::observe::SeenPolicies;
use super::read::{PolicyRule, PolicyState};
use super::read_fields::fill_in_arn;
use super::{DEFINITION, LIMITS, Note, Policy, State, lifetime, stops};
use crate::document::emit;
use crate::model::Obstacle;
use crate::model::Skip;
use crate::model::{Change, Hold, Place, Release, Tags};
use crate::reconcile::{Plan, Repeat, Step};
use crate::rules::Gap;
use crate::rules::{Condition, Decision, Form, Ownership, Source, TagPlan, TagWrite, Terms, Verdict};
use crate::tagged::add_guarded_tags;

pub const ABANDONS: &str = "abandons its snapshots: DLM will never delete them";
pub const DELETES_WAITING: &str =
    "deletes the snapshots that await archiving, and abandons the rest: DLM will never delete those";

pub enum PolicyWrite {
    Create(Rc<Definition>, Tags),
    Update(String, Rc<Definition>),
    Disable(String),
    Delete(String),
    Retag(String, TagWrite),
}

pub fn plan(terms: &Terms, rules: &[PolicyRule], seen: &SeenPolicies) -> Plan<PolicyWrite> {
    let listed = rules.iter().find(|rule| *rule.name == seen.name);
    let rule = rule_for(rules, seen);
    if let Some(Verdict::Undecided(source, gap)) = listed.map(|rule| rule.matcher.verdict(&*seen.place)) {
        let cause = format!("the policy is left as it is: {source} {}", gap.reason());
        let note = if gap == Gap::MISTAKE { Note::Held(Hold::for_mistake(cause)) } else { Note::Undecided(cause) };
        return Plan::of_notes(vec![note]);
    }
    if seen.ours.is_empty() && rule.is_none() {
        return Plan::of_notes(vec![Note::Skipped(Skip::PlaceNotMatched)]);
    }
    let mut planner = PolicyPlanner { terms, seen, plan: Plan::of_notes(Vec::new()) };
    planner.plan_policies(rule, listed);
    planner.plan.steps.iter_mut().for_each(|step| step.waits = true);
    if listed.is_some_and(|rule| rule.dry_run) { as_dry_run(&seen.name, planner.plan) } else { planner.plan }
}

/// Returns the definition that a live policy will have after the table is applied, or None if it will be deleted.
pub fn definition_after_apply(
    terms: &Terms,
    rules: &[PolicyRule],
    place: &Rc<Place>,
    name: &str,
    (id, live): (&str, &Policy),
) -> Option<Definition> {
    let ours = vec![(id.to_owned(), live.clone())];
    let seen = SeenPolicies { name: name.into(), place: place.clone(), ours, inventory: Rc::default(), created: None };
    after_steps(&plan(terms, rules, &seen), id, &live.definition)
}

fn after_steps(plan: &Plan<PolicyWrite>, id: &str, live: &Definition) -> Option<Definition> {
    let mut after = live.clone();
    for step in &plan.steps {
        match &step.write {
            PolicyWrite::Update(own, new) if own == id => after = (**new).clone(),
            PolicyWrite::Disable(own) if own == id => after.state = State::Disabled,
            PolicyWrite::Delete(own) if own == id => return None,
            _ => {}
        }
    }
    Some(after)
}

/// Returns the table's entry for the policy named `seen.name`. Returns None unless the entry's `match` and `exclude`
/// select this account and region.
pub fn rule_for<'a>(rules: &'a [PolicyRule], seen: &SeenPolicies) -> Option<&'a PolicyRule> {
    rules.iter().find(|rule| *rule.name == seen.name && matches!(rule.matcher.verdict(&*seen.place), Verdict::Matched))
}

fn as_dry_run(name: &str, plan: Plan<PolicyWrite>) -> Plan<PolicyWrite> {
    let verbs = plan.steps.iter().map(|step| match &step.write {
        PolicyWrite::Create(new, _) if new.state == State::Disabled => "create the policy, disabled".into(),
        PolicyWrite::Create(..) => "create the policy".into(),
        PolicyWrite::Update(id, _) => format!("update {id}"),
        PolicyWrite::Disable(id) => format!("disable {id}"),
        PolicyWrite::Delete(id) => format!("delete {id}"),
        PolicyWrite::Retag(id, _) => format!("change the tags of {id}"),
    });
    let mut would: Vec<_> = verbs.chain(plan.notes.iter().map(|note| format!("report: {note}"))).collect();
    would.dedup();
    Plan::of_notes(
        would.iter().map(|would| Note::Info(format!("policy {name} is a dry run; it would {would}"))).collect(),
    )
}

fn definition(rule: &PolicyRule, fallback_role: &str, place: &Place) -> Definition {
    let mut policy_details = rule.details.clone();
    for copy in policy_details.schedules.iter_mut().flat_map(|schedule| &mut schedule.cross_region_copy_rules) {
        copy.cmk_arn.iter_mut().chain(&mut copy.target).for_each(|arn| *arn = fill_in_arn(arn, place));
    }
    Definition {
        description: rule.description.clone(),
        state: if rule.state == PolicyState::Enabled { State::Enabled } else { State::Disabled },
        execution_role_arn: fill_in_arn(rule.execution_role_arn.as_deref().unwrap_or(fallback_role), place),
        policy_details,
    }
}

pub fn step(
    write: PolicyWrite,
    key: &str,
    sides: [Option<&Definition>; 2],
    rule: Option<&PolicyRule>,
) -> Step<PolicyWrite> {
    let repeat = if matches!(write, PolicyWrite::Disable(_)) { Repeat::AsItIs } else { Repeat::AfterReading };
    let change = Change::of(DEFINITION, key, sides.map(|side| side.cloned().map(Rc::new)), rule.map(|rule| &rule.name));
    Step::new(write, vec![change], repeat)
}

pub struct PolicyPlanner<'a> {
    pub terms: &'a Terms,
    pub seen: &'a SeenPolicies,
    pub plan: Plan<PolicyWrite>,
}

impl PolicyPlanner<'_> {
    /// Plans changes to all the live policies that have this name.
    /// - `listed` is the table's entry for the name, or None if the table has no such entry.
    /// - `rule` is the same entry, but is also None if the entry does not apply to this account and region.
    fn plan_policies(&mut self, rule: Option<&PolicyRule>, listed: Option<&PolicyRule>) {
        let terms = self.terms;
        let mut ours = Vec::from_iter(&self.seen.ours);
        // Keep the oldest of any duplicates. All runs must choose the same policy, or two concurrent runs could each
        // disable the policy that the other kept.
        ours.sort_by_key(|(id, policy)| (policy.created.is_none(), policy.created, id));
        if let Some(exemption) = ours.first().and_then(|(_, oldest)| terms.exemption(&oldest.tags)) {
            return self.plan.notes.push(exemption);
        }
        let mut ours = ours.into_iter().filter(|(_, policy)| terms.exemption(&policy.tags).is_none());
        let Some(rule) = rule else {
            return ours.for_each(|(id, policy)| match listed {
                Some(listed) => self.no_longer_matches(listed, id, policy),
                None => self.hold_until_disabled(id, policy, "is not in the table"),
            });
        };
        if rule.state == PolicyState::Absent {
            return ours.for_each(|(id, policy)| self.delete(id, policy, rule));
        }
        if rule.details.schedules.is_empty() {
            return ours.for_each(|(id, policy)| self.stop(id, policy, Some(rule)));
        }
        match ours.next() {
            Some((id, oldest)) => {
                self.update(rule, id, oldest);
                let kept = after_steps(&self.plan, id, &oldest.definition).unwrap_or_default();
                ours.for_each(|(id, policy)| self.duplicate(rule, id, policy, &kept));
            }
            // This run has just created the policy, but DLM does not return it yet. Do not create a second one.
            None if self.seen.created.is_some() => {}
            None => self.create(rule),
        }
        self.warn_of_shared_targets(rule);
    }

    /// Leaves a policy running, and reports a hold that asks the user to set `state: disabled` in the table. Being
    /// missing from the table is not enough to disable a policy: the entry may have been removed by mistake or renamed,
    /// or someone may have just added the `tagwright:policy` tag to an existing policy.
    pub fn hold_until_disabled(&mut self, id: &str, live: &Policy, reason: &str) {
        if live.definition.state != State::Disabled {
            let line = emit::flow(&serde_json::json!({"name": self.seen.name, "state": "disabled"}));
            self.plan.notes.push(Note::Held(Hold {
                danger: format!("{id} {reason}, and disabling it would stop its backups"),
                safe_way: "The policy keeps running. To manage it, put it in the table".into(),
                release: Some(Release::Line(format!("add `{line}` to snapshot_policies"))),
            }));
        }
    }

    fn no_longer_matches(&mut self, listed: &PolicyRule, id: &str, live: &Policy) {
        let place = &*self.seen.place;
        let conditions = match listed.matcher.verdict(place) {
            Verdict::Missed(condition) => std::slice::from_ref(condition),
            Verdict::Excluded(conditions) => conditions,
            Verdict::Matched | Verdict::Undecided(..) => return,
        };
        let is_of_region = |each: &Condition| matches!(each.source, Source::Fact(fact) if fact.form == Form::Region);
        let region = conditions.iter().any(is_of_region).then(|| format!("region/{}", place.region));
        let account = (!conditions.iter().all(is_of_region)).then(|| format!("account/{}", place.account_id));
        let account_is_named = account.is_some() && self.terms.consents_to_stop(&place.account_id);
        let part = account.into_iter().chain(region).collect::<Vec<_>>().join("/");
        let entry = stops::entry(&self.seen.name, &part);
        if account_is_named || self.terms.consents_to_stop(&entry) {
            self.stop(id, live, None);
        } else if live.definition.state != State::Disabled {
            self.plan.notes.push(Note::Held(Hold {
                danger: format!(
                    "the policy's `match` or `exclude` now leaves out {place}, and disabling {id} would stop its \
                     backups"
                ),
                safe_way: "The policy keeps running. Check its `match` and `exclude` for a mistake".into(),
                release: Some(Release::Line(stops::consent_line(self.terms, [entry]))),
            }));
        }
    }

    /// Handles a duplicate: a newer policy with the same name as `kept`, the oldest one. Duplicates appear when a
    /// create call is repeated, or when someone adds the `tagwright:policy` tag to an existing policy.
    fn duplicate(&mut self, rule: &PolicyRule, id: &str, live: &Policy, kept: &Definition) {
        let entry = stops::entry(&rule.name, &format!("duplicate/{id}"));
        if live.definition.state == State::Disabled {
            return;
        }
        if kept.state == State::Enabled && stops::makes_redundant(&kept.policy_details, &live.definition.policy_details)
        {
            self.disable(id, live, Some(rule));
            self.plan.notes.push(Note::Warning(format!(
                "{id} is disabled, because an older policy with the same name makes the same backups"
            )));
        } else if rule.state == PolicyState::Disabled || self.terms.consents_to_stop(&entry) {
            self.stop(id, live, Some(rule));
        } else {
            self.plan.notes.push(Note::Held(Hold {
                danger: format!("{id} has the same name as an older policy, but disabling it would stop some backups"),
                safe_way: "Both keep running. Add the newer policy's targets and schedules to the table's policy"
                    .into(),
                release: Some(Release::Line(stops::consent_line(self.terms, [entry]))),
            }));
        }
    }

    pub fn add(&mut self, mut step: Step<PolicyWrite>, deletes_data: bool) {
        step.changes[0].deletes_data = deletes_data;
        self.plan.steps.push(step);
    }

    fn create(&mut self, rule: &PolicyRule) {
        if self.is_refused(rule) {
            return;
        }
        let Some(role) = rule.execution_role_arn.as_deref().or(self.seen.inventory.default_role.as_deref()) else {
            let fix =
                "set `execution_role_arn` in the table, or TAGWRIGHT_DLM_ROLE_ARN to the stack's DlmRoleArn output";
            let no_role =
                Note::Impossible(Obstacle::NeedsRepair(format!("dlm:CreateLifecyclePolicy needs a role; {fix}")));
            return self.plan.notes.push(self.seen.inventory.role_failure.clone().map_or(no_role, Note::from));
        };
        let mut tags = Tags::from([(self.terms.owner.policy_key(), rule.name.to_string())]);
        let mut tagging = Plan::of_notes(Vec::new());
        add_guarded_tags(self.terms, LIMITS, self.tag_plan(rule, &tags), &mut tagging, |write| write);
        self.plan.notes.extend(tagging.notes);
        for step in tagging.steps {
            if let TagWrite::Set(own) = step.write {
                tags.extend(own);
            }
        }
        let mut new = definition(rule, role, &self.seen.place);
        self.hold_forbidden_parts(rule, &Details::default(), &mut new.policy_details);
        let new = Rc::new(new);
        self.add(step(PolicyWrite::Create(new.clone(), tags), &rule.name, [None, Some(&new)], Some(rule)), false);
    }

    fn update(&mut self, rule: &PolicyRule, id: &str, live: &Policy) {
        let before = &live.definition;
        let mut after = definition(
            rule,
            self.seen.inventory.default_role.as_deref().unwrap_or(&before.execution_role_arn),
            &self.seen.place,
        );
        after.policy_details.keep_what_dlm_chose(&before.policy_details);
        self.hold_forbidden_parts(rule, &before.policy_details, &mut after.policy_details);
        // Do not re-enable a policy that is in ERROR. Unless the cause is fixed, that only hides the error until the
        // policy's next run.
        if before.state == State::Error && after.state == State::Enabled {
            let cause = live.status_message.as_deref().unwrap_or("DLM gives no cause");
            self.plan.notes.push(Note::Impossible(Obstacle::NeedsRepair(format!(
                "{id} is in state ERROR and makes no snapshots ({cause}); fix that, then run \
                 `aws dlm update-lifecycle-policy --policy-id {id} --state ENABLED`"
            ))));
        }
        self.redefine(rule, id, live, after);
        let tags = self.tag_plan(rule, &live.tags);
        add_guarded_tags(self.terms, LIMITS, tags, &mut self.plan, |write| PolicyWrite::Retag(id.into(), write));
    }

    /// Removes these from the new definition, and reports a hold for each:
    /// - Scripts, if the policy uses the stack's DLM role. That role cannot run scripts.
    /// - Snapshot tags whose keys are in the stack's DeniedTagKeys.
    ///
    /// Scripts and tags that the live policy already has are kept.
    fn hold_forbidden_parts(&mut self, rule: &PolicyRule, before: &Details, after: &mut Details) {
        for schedule in &mut after.schedules {
            let old = before.schedule(&schedule.name).cloned().unwrap_or_default();
            let has_scripts = old.create_rule.is_some_and(|rule| !rule.scripts.is_empty());
            if let Some(create) = schedule.create_rule.as_mut().filter(|create| !create.scripts.is_empty())
                && rule.execution_role_arn.is_none()
                && !has_scripts
            {
                create.scripts.clear();
                let danger =
                    format!("the scripts of the schedule {} cannot run with the stack's DLM role", schedule.name);
                self.plan.notes.push(Note::Held(Hold::for_mistake(danger)));
            }
            // IAM stops tagwright's role from writing the keys in DeniedTagKeys. But DLM writes these snapshot tags
            // with its own role, so IAM would not stop them, and they must be checked here.
            for (added, old) in
                [(&mut schedule.tags_to_add, old.tags_to_add), (&mut schedule.variable_tags, old.variable_tags)]
            {
                let denied: Vec<_> =
                    added.extract_if(.., |tag| self.terms.denies(&tag.key) && !old.contains(tag)).collect();
                for tag in denied {
                    added.extend(old.iter().filter(|old| old.key == tag.key).cloned());
                    self.plan.notes.push(Note::Held(Hold::for_denied_key(&tag.key)));
                }
            }
        }
    }

    /// Plans the tags on the policy itself. The marker tag, which records the tags that tagwright added, holds hashes
    /// that include the resource's ID. A policy has no ID until it is created, so its name is hashed instead.
    pub fn tag_plan(&self, rule: &PolicyRule, current: &Tags) -> TagPlan {
        let decisions: Vec<_> = rule.tags.iter().map(|(key, value)| (key, Decision::Enforce(value.clone()))).collect();
        let decisions = decisions.iter().map(|(key, decision)| (key.as_str(), decision, &rule.name));
        TagPlan::new(current, Ownership::read(self.terms, &rule.name, current), decisions)
    }

    fn warn_of_shared_targets(&mut self, rule: &PolicyRule) {
        for (id, other) in &self.seen.inventory.others {
            let mut targets = other.definition.policy_details.target_tags.iter();
            if let Some(shared) = targets.find(|target| rule.details.target_tags.contains(target)) {
                let text = format!(
                    "someone else's policy {id} also targets {shared}; \
                     DLM may refuse a shared target, or back up the same resources twice"
                );
                self.plan.notes.push(Note::Warning(text));
            }
        }
    }

    /// Disables a policy, unless it is already disabled, and adds a note that its backups will stop. This method does
    /// not check whether the table allows the backups to stop, so the caller must check that first.
    pub fn stop(&mut self, id: &str, live: &Policy, rule: Option<&PolicyRule>) {
        if live.definition.state != State::Disabled {
            self.disable(id, live, rule);
            self.report_disabling(id);
        }
    }

    pub fn report_disabling(&mut self, id: &str) {
        self.plan.notes.push(Note::BackupStops(format!("disabling {id} stops its backups and keeps its snapshots")));
    }

    fn disable(&mut self, id: &str, live: &Policy, rule: Option<&PolicyRule>) {
        let after = Definition { state: State::Disabled, ..live.definition.clone() };
        let disable = step(PolicyWrite::Disable(id.into()), id, [Some(&live.definition), Some(&after)], rule);
        // A run may find a duplicate just after it creates a policy. The user approved the plan before then, so the
        // approval cannot cover disabling the duplicate. `is_stop` lets this step run without approval.
        self.add(Step { is_stop: self.seen.created.is_some(), ..disable }, false);
    }

    fn delete(&mut self, id: &str, live: &Policy, rule: &PolicyRule) {
        let shortenings = lifetime::shortenings(&live.definition.policy_details, None);
        if !self.consents(rule, &shortenings) {
            return self.stop(id, live, Some(rule));
        }
        let deletes_data = !shortenings.is_empty();
        self.add(step(PolicyWrite::Delete(id.into()), id, [Some(&live.definition), None], Some(rule)), deletes_data);
        let fate = if deletes_data { DELETES_WAITING } else { ABANDONS };
        self.plan.notes.push(match live.definition.state {
            State::Disabled => Note::Warning(format!("deleting {id} {fate}")),
            _ => Note::BackupStops(format!("deleting {id} stops its backups, and {fate}")),
        });
    }
}
