//! Decides what to do for one policy name. Pure: no clock, no calls.

use std::rc::Rc;

use super::lifetime::{self, Shortcut, Shortening};
use super::model::{Definition, Details, Parameters};
use super::observe::SeenPolicies;
use super::read::{PolicyRule, PolicyState};
use super::read_fields::placed;
use super::{AMIS, DEFINITION, LIMITS, Note, Policy, State};
use crate::model::{Change, Hold, Place, Release, Tags};
use crate::reconcile::{Plan, Repeat, Step};
use crate::rules::{Decision, Ownership, TagPlan, TagWrite, Terms, Verdict};

const ABANDONS: &str = "abandons its snapshots: DLM will never delete them";
const STOPS: &str = "stops its backups and keeps its snapshots";
const DELETES_WAITING: &str = "deletes the snapshots that await archiving, and abandons the rest";

pub enum PolicyWrite {
    Create(Rc<Definition>, Tags),
    Update(String, Rc<Definition>),
    Disable(String),
    Delete(String),
    Retag(String, TagWrite),
}

pub fn plan(terms: &Terms, rules: &[PolicyRule], seen: &SeenPolicies) -> Plan<PolicyWrite> {
    let (listed, rule) = (rules.iter().find(|rule| *rule.name == seen.name), rule_for(rules, seen));
    if let Some(Verdict::Undecided(source, gap)) = listed.map(|rule| rule.matcher.verdict(&*seen.place)) {
        return Plan::of_notes(vec![Note::Undecided(format!("it is left as it is: {source} {}", gap.reason()))]);
    }
    if seen.ours.is_empty() && rule.is_none() {
        return Plan::of_notes(vec![Note::Skipped(
            "its `match` or `exclude` leaves out this account or region".into(),
        )]);
    }
    let mut planner = PolicyPlanner { terms, seen, plan: Plan::of_notes(Vec::new()) };
    planner.name(rule);
    if rule.is_none() && listed.is_some_and(|rule| rule.turns_on_the_account(&seen.place)) {
        planner.hold_unless_the_account_is_named();
    }
    planner.plan.steps.iter_mut().for_each(|step| step.waits = true);
    if listed.is_some_and(|rule| rule.dry_run) { rehearsal(&seen.name, planner.plan) } else { planner.plan }
}

/// The table's policy of this name, if it is for this place.
pub fn rule_for<'a>(rules: &'a [PolicyRule], seen: &SeenPolicies) -> Option<&'a PolicyRule> {
    rules.iter().find(|rule| *rule.name == seen.name && matches!(rule.matcher.verdict(&*seen.place), Verdict::Matched))
}

fn rehearsal(name: &str, plan: Plan<PolicyWrite>) -> Plan<PolicyWrite> {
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
        copy.cmk_arn.iter_mut().chain(&mut copy.target).for_each(|arn| *arn = placed(arn, place));
    }
    Definition {
        description: rule.description.clone(),
        state: if rule.state == PolicyState::Enabled { State::Enabled } else { State::Disabled },
        execution_role_arn: placed(rule.execution_role_arn.as_deref().unwrap_or(fallback_role), place),
        policy_details,
    }
}

fn step(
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
    /// Without a rule, the table has no policy of this name for this region.
    fn name(&mut self, rule: Option<&PolicyRule>) {
        let (terms, mut ours) = (self.terms, Vec::from_iter(&self.seen.ours));
        // Every run must pick the same one to keep, or two runs could disable each other's.
        ours.sort_by_key(|(id, policy)| (policy.created.is_none(), policy.created, id));
        if let Some(exemption) = ours.first().and_then(|(_, oldest)| terms.exemption(&oldest.tags)) {
            return self.plan.notes.push(exemption);
        }
        let mut ours = ours.into_iter().filter(|(_, policy)| terms.exemption(&policy.tags).is_none());
        let Some(rule) = rule else {
            return ours
                .for_each(|(id, policy)| self.disable(id, policy, None, "is no longer in the table for this region"));
        };
        if rule.state == PolicyState::Absent {
            return ours.for_each(|(id, policy)| self.delete(id, policy, rule));
        }
        match ours.next() {
            Some((id, oldest)) => self.update(rule, id, oldest),
            // It cannot be read yet.
            None if self.seen.created.is_some() => {}
            None => self.create(rule),
        }
        ours.for_each(|(id, policy)| self.disable(id, policy, Some(rule), "duplicates an older policy"));
        self.warn_of_rivals(rule);
    }

    fn hold_unless_the_account_is_named(&mut self) {
        let account = &self.seen.place.account_id;
        // A wildcard was written with resources in mind, and says nothing about a whole account's backups.
        let is_named = self.terms.stop_backups.iter().any(|glob| glob.is_plain() && glob.matches(account));
        if !self.plan.steps.is_empty() && !is_named {
            self.plan = Plan::of_notes(vec![Note::Held(Hold {
                danger: "the account's name, unit or tags no longer fit it, and disabling it would stop its backups"
                    .into(),
                release: Release::Line(format!("add `stop_backups: [\"{account}\"]` to the table")),
            })]);
        }
    }

    fn add(&mut self, mut step: Step<PolicyWrite>, deletes_data: bool) {
        step.changes[0].deletes_data = deletes_data;
        self.plan.steps.push(step);
    }

    fn create(&mut self, rule: &PolicyRule) {
        if self.is_refused(rule) {
            return;
        }
        let Some(role) = rule.execution_role_arn.as_deref().or(self.seen.inventory.default_role.as_deref()) else {
            let mend =
                "set `execution_role_arn` in the table, or TAGWRIGHT_DLM_ROLE_ARN to the stack's DlmRoleArn output";
            let lacking = Note::Impossible(format!("dlm:CreateLifecyclePolicy needs a role; {mend}"));
            return self.plan.notes.push(self.seen.inventory.role_failure.clone().map_or(lacking, Note::from));
        };
        let mut tags = Tags::from([(self.terms.owner.policy_key(), rule.name.to_string())]);
        for (write, _) in self.tag_plan(rule, &tags).writes(LIMITS, &mut self.plan.notes).into_iter().flatten() {
            if let TagWrite::Set(own) = write {
                tags.extend(own);
            }
        }
        let new = Rc::new(definition(rule, role, &self.seen.place));
        self.add(step(PolicyWrite::Create(new.clone(), tags), &rule.name, [None, Some(&new)], Some(rule)), false);
    }

    fn update(&mut self, rule: &PolicyRule, id: &str, live: &Policy) {
        let before = &live.definition;
        let mut after = definition(
            rule,
            self.seen.inventory.default_role.as_deref().unwrap_or(&before.execution_role_arn),
            &self.seen.place,
        );
        keep_what_dlm_chose(&mut after.policy_details, &before.policy_details);
        // Enabling a policy in ERROR with nothing mended would only hide the error until its next run.
        let stuck = before.state == State::Error && after.state == State::Enabled;
        if stuck {
            let cause = live.status_message.as_deref().unwrap_or("DLM gives no cause");
            self.plan.notes.push(Note::Impossible(format!(
                "{id} is in state ERROR and makes no snapshots ({cause}); mend that, then run \
                 `aws dlm update-lifecycle-policy --policy-id {id} --state ENABLED`"
            )));
        }
        if (Definition { state: if stuck { State::Enabled } else { before.state }, ..before.meaning() })
            != after.meaning()
        {
            self.redefine(rule, id, live, after);
        }
        self.plan.add_tags(self.tag_plan(rule, &live.tags), LIMITS, |write| PolicyWrite::Retag(id.into(), write));
    }

    /// The marker hashes the policy's name, since its id is not known until it has been created.
    pub fn tag_plan(&self, rule: &PolicyRule, current: &Tags) -> TagPlan {
        let decisions: Vec<_> = rule.tags.iter().map(|(key, value)| (key, Decision::Enforce(value.clone()))).collect();
        let decisions = decisions.iter().map(|(key, decision)| (key.as_str(), decision, &rule.name));
        TagPlan::new(current, Ownership::read(self.terms, &rule.name, current), decisions)
    }

    pub fn redefine(&mut self, rule: &PolicyRule, id: &str, live: &Policy, after: Definition) {
        let before = &live.definition;
        let replace = |after: Definition| {
            step(PolicyWrite::Update(id.into(), after.clone().into()), id, [Some(before), Some(&after)], Some(rule))
        };
        let possible = !self.is_refused(rule) && self.dlm_can_change(&before.policy_details, &after.policy_details);
        let shortenings = lifetime::shortenings(&before.policy_details, Some(&after.policy_details));
        if possible && self.consents(rule, &shortenings) {
            self.warn_of_effects(&before.policy_details, &after.policy_details);
            if before.state != State::Disabled && after.state == State::Disabled {
                self.plan.notes.push(Note::Warning(format!("disabling {id} {STOPS}")));
            }
            return self.add(replace(after), !shortenings.is_empty());
        }
        // The rest of the update waits, but whatever stops a deletion goes ahead.
        if after.state == State::Disabled {
            return self.disable(id, live, Some(rule), "is disabled in the table");
        }
        let (mut kept_longer, amis) = (before.clone(), before.policy_details.policy_type() == AMIS);
        for old in &mut kept_longer.policy_details.schedules {
            let longer = after.policy_details.schedule(&old.name).filter(|new| lifetime::lengthens(old, new));
            *old = longer.cloned().unwrap_or_else(|| old.sendable(amis));
        }
        if possible && kept_longer.meaning() != before.meaning() && before.state != State::Error {
            self.add(Step { is_stop: true, ..replace(kept_longer) }, false);
        }
    }

    fn is_refused(&mut self, rule: &PolicyRule) -> bool {
        let Some(refusal) = &rule.refusal else { return false };
        self.plan.notes.push(Note::Impossible(format!("the table's policy cannot work: {refusal}")));
        true
    }

    fn dlm_can_change(&mut self, before: &Details, after: &Details) -> bool {
        let noted = self.plan.notes.len();
        if before.policy_type() != after.policy_type() || before.resource_types != after.resource_types {
            let mend = "give the policy a new name in the table, which makes a new one and disables this one";
            self.plan
                .notes
                .push(Note::Impossible(format!("DLM cannot change a policy's type or resource type; {mend}")));
        }
        for schedule in &after.schedules {
            let Some(old) = before.schedule(&schedule.name) else { continue };
            let mut tiers = old.tiers().into_iter().zip(schedule.tiers()).filter_map(|(old, new)| old.zip(new));
            if tiers.any(|(old, new)| old.by_count() != new.by_count()) {
                self.plan.notes.push(Note::Impossible(format!(
                    "DLM cannot switch the schedule {} between retention by count and by age; \
                     give the schedule a new name, which abandons its snapshots",
                    schedule.name
                )));
            }
        }
        self.plan.notes.len() == noted
    }

    /// Holds each shortening that the table does not name, with the line that would.
    fn consents(&mut self, rule: &PolicyRule, shortenings: &[Shortening]) -> bool {
        let is_named = |each: &Shortening| {
            let counts = rule.reduce_count_to.get(each.schedule).map_or(&[][..], Vec::as_slice);
            matches!(each.cause, Shortcut::LowerCount { to, .. } if counts.contains(&to))
                || rule.min_hours.is_some_and(|hours| hours <= each.youngest_hours)
        };
        let held: Vec<_> = shortenings.iter().filter(|each| !is_named(each)).collect();
        let hours = held.iter().map(|each| each.youngest_hours).min().unwrap_or_default();
        for each in &held {
            let release = match each.cause {
                Shortcut::LowerCount { to, .. } => format!("`reduce_count_to: {to}` to the schedule {}", each.schedule),
                _ => format!("`expire_existing: {{min_hours: {hours}}}` to the policy"),
            };
            self.plan
                .notes
                .push(Note::Held(Hold { danger: each.to_string(), release: Release::Line(format!("add {release}")) }));
        }
        held.is_empty()
    }

    fn warn_of_effects(&mut self, before: &Details, after: &Details) {
        let mut warn = |text| self.plan.notes.push(Note::Warning(text));
        for old in &before.schedules {
            let name = &old.name;
            let Some(new) = after.schedule(name) else {
                let waiting = old.archive_rule.is_some() && old.counts()[0].is_none();
                let fate = if waiting { DELETES_WAITING } else { ABANDONS };
                warn(format!("renaming or dropping the schedule {name} {fate}"));
                continue;
            };
            if old.archive_rule.is_some() && new.archive_rule.is_none() {
                warn(format!("dropping the archive rule of {name} {DELETES_WAITING}"));
            }
            if let Some((from, to)) = lifetime::shortened_age(old, new) {
                warn(format!("the schedule {name} keeps new snapshots for {to} days instead of {from}"));
            }
            if let Some((from, to)) = lifetime::lengthened_gap(old, new) {
                warn(format!("the schedule {name} leaves up to {to} hours between backups instead of {from}"));
            }
        }
        // DLM finds a schedule's snapshots by its name, so a name that comes back takes up those that it left.
        for new in &after.schedules {
            let old = before.schedule(&new.name);
            let what = match (old, new.counts()) {
                (None, [Some(_), _] | [_, Some(_)]) => "the schedule",
                (Some(old), [_, Some(_)]) if old.archive_rule.is_none() => "an archive rule in",
                _ => continue,
            };
            warn(format!(
                "if the policy has had {what} {} before, this count also deletes the snapshots left from then",
                new.name
            ));
        }
        for target in before.target_tags.iter().filter(|target| !after.target_tags.contains(target)) {
            warn(format!("dropping the target {target} stops its backups, and {ABANDONS}"));
        }
    }

    fn warn_of_rivals(&mut self, rule: &PolicyRule) {
        for (id, other) in &self.seen.inventory.others {
            let mut targets = other.definition.policy_details.target_tags.iter();
            if let Some(shared) = targets.find(|target| rule.details.target_tags.contains(target)) {
                let text = format!(
                    "someone else's policy {id} also targets {shared}; DLM may refuse that, or back it up twice"
                );
                self.plan.notes.push(Note::Warning(text));
            }
        }
    }

    pub fn disable(&mut self, id: &str, live: &Policy, rule: Option<&PolicyRule>, reason: &str) {
        if live.definition.state != State::Disabled {
            let after = Definition { state: State::Disabled, ..live.definition.clone() };
            let disable = step(PolicyWrite::Disable(id.into()), id, [Some(&live.definition), Some(&after)], rule);
            // No plan can show the twin that this run's own creation leaves.
            self.add(Step { is_stop: self.seen.created.is_some(), ..disable }, false);
            self.plan.notes.push(Note::Warning(format!("{id} {reason}: disabling it {STOPS}")));
        }
    }

    fn delete(&mut self, id: &str, live: &Policy, rule: &PolicyRule) {
        let shortenings = lifetime::shortenings(&live.definition.policy_details, None);
        if !self.consents(rule, &shortenings) {
            return self.disable(id, live, Some(rule), "is absent from the table");
        }
        let deletes_data = !shortenings.is_empty();
        self.add(step(PolicyWrite::Delete(id.into()), id, [Some(&live.definition), None], Some(rule)), deletes_data);
        let fate = if deletes_data { DELETES_WAITING } else { ABANDONS };
        self.plan.notes.push(Note::Warning(format!("deleting {id} {fate}")));
    }
}

/// An update replaces the details whole, so what the table leaves to DLM is sent back as DLM has it.
pub fn keep_what_dlm_chose(after: &mut Details, before: &Details) {
    for schedule in &mut after.schedules {
        let old = before.schedule(&schedule.name).and_then(|old| old.create_rule.as_ref());
        if let Some((rule, old)) = schedule.create_rule.as_mut().zip(old)
            && rule.times.is_empty()
            && rule.interval.is_some()
        {
            rule.times.clone_from(&old.times);
        }
    }
    // DLM refuses an update without Parameters once the console has set them.
    if after.parameters.is_none() && before.parameters.is_some() && after.resource_types == ["INSTANCE"] {
        let amis = after.policy_type() == AMIS;
        let (no_reboot, exclude_boot_volume) = (amis.then_some(true), (!amis).then_some(false));
        after.parameters = Some(Parameters { no_reboot, exclude_boot_volume, ..Parameters::default() });
    }
}
