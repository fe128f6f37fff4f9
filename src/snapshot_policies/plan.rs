//! Decides what to do for one policy name. Pure: no clock, no calls.

use super::model::{AMIS, Definition, Details, MAX_TAGS, Parameters, Policy, Schedule, State};
use crate::report::{Change, Note, Subject};
use crate::table::{PolicyRule, PolicyState, Table};
use crate::tags::evaluate::Decision;
use crate::tags::plan::{TagPlan, TagWrites};
use crate::tags::{Ownership, Tags};

#[derive(Clone, Debug)]
pub enum Step {
    Create(Definition, Tags, Change),
    Update(String, Definition, Change),
    Disable(String, Change),
    Delete(String, Change),
    Retag(String, TagWrites),
}

impl Step {
    pub fn changes(self) -> Vec<Change> {
        match self {
            Self::Create(.., change)
            | Self::Update(.., change)
            | Self::Disable(_, change)
            | Self::Delete(_, change) => vec![change],
            Self::Retag(_, writes) => writes.changes(),
        }
    }
}

#[derive(Debug, Default)]
pub struct PolicyPlan {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
}

pub struct Situation<'a> {
    pub table: &'a Table,
    /// None if the table has no policy of this name for this region.
    pub rule: Option<&'a PolicyRule>,
    /// The policies that carry the name, by id.
    pub ours: &'a [(String, Policy)],
    pub others: &'a [(String, Policy)],
    pub default_role: Option<&'a str>,
}

pub fn plan(situation: &Situation) -> PolicyPlan {
    let mut plan = PolicyPlan::default();
    let mut ours: Vec<_> = situation.ours.iter().collect();
    // Every run must pick the same one to keep, or two runs could disable each other's.
    ours.sort_by_key(|(id, policy)| (policy.created.is_none(), policy.created, id));
    let exemption = |policy: &Policy| situation.table.exemption(&policy.tags);
    if let Some(note) = ours.first().and_then(|(_, oldest)| exemption(oldest)) {
        return PolicyPlan { steps: Vec::new(), notes: vec![note] };
    }
    let mut ours = ours.into_iter().filter(|(_, policy)| exemption(policy).is_none());
    match situation.rule {
        None => {
            ours.for_each(|(id, policy)| plan.disable(id, policy, None, "is no longer in the table for this region"))
        }
        Some(rule) if rule.state == PolicyState::Absent => ours.for_each(|(id, policy)| plan.delete(id, policy, rule)),
        Some(rule) => {
            match ours.next() {
                Some((id, oldest)) => plan.update(situation, rule, id, oldest),
                None => plan.create(situation, rule),
            }
            ours.for_each(|(id, policy)| plan.disable(id, policy, Some(rule), "duplicates an older policy"));
            plan.warn_of_rivals(rule, situation.others);
        }
    }
    plan
}

fn definition(rule: &PolicyRule, fallback_role: &str) -> Definition {
    Definition {
        description: rule.description.clone(),
        state: if rule.state == PolicyState::Enabled { State::Enabled } else { State::Disabled },
        execution_role_arn: rule.execution_role_arn.as_deref().unwrap_or(fallback_role).into(),
        policy_details: rule.details.clone(),
    }
}

impl PolicyPlan {
    fn create(&mut self, situation: &Situation, rule: &PolicyRule) {
        let Some(role) = rule.execution_role_arn.as_deref().or(situation.default_role) else {
            let mend =
                "set `execution_role_arn` in the table, or TAGWRIGHT_DLM_ROLE_ARN to the stack's DlmRoleArn output";
            return self.notes.push(Note::Failed(format!("dlm:CreateLifecyclePolicy needs a role; {mend}")));
        };
        let mut tags = Tags::from([(situation.table.owner.policy_key(), rule.name.clone())]);
        tags.append(&mut self.tag_writes(situation.table, rule, &tags).tags_to_set());
        let definition = definition(rule, role);
        let change = Change::new(Subject::Policy, &rule.name, None, Some(&definition), Some(&rule.name));
        self.steps.push(Step::Create(definition, tags, change));
    }

    fn update(&mut self, situation: &Situation, rule: &PolicyRule, id: &str, live: &Policy) {
        let before = &live.definition;
        let mut after = definition(rule, situation.default_role.unwrap_or(&before.execution_role_arn));
        keep_what_dlm_chose(&mut after.policy_details, &before.policy_details);
        // Enabling a policy in ERROR with nothing mended would only hide the error until its next run.
        let stuck = before.state == State::Error && after.state == State::Enabled;
        if stuck {
            let cause = live.status_message.as_deref().unwrap_or("DLM gives no cause");
            self.notes.push(Note::Failed(format!(
                "{id} is in state ERROR and makes no snapshots ({cause}); mend that, then run \
                 `aws dlm update-lifecycle-policy --policy-id {id} --state ENABLED`"
            )));
        }
        if (Definition { state: if stuck { State::Enabled } else { before.state }, ..before.meaning() })
            != after.meaning()
        {
            if self.may_change(rule, &before.policy_details) {
                self.warn_of_abandonment(&before.policy_details, &after.policy_details);
                self.warn_of_shorter_history(&before.policy_details, &after.policy_details);
                let deletes_data = lowered_counts(&before.policy_details, &rule.details).next().is_some();
                let change = Change::new(Subject::Policy, id, Some(before), Some(&after), Some(&rule.name));
                self.steps.push(Step::Update(id.into(), after, Change { deletes_data, ..change }));
            } else if after.state == State::Disabled {
                self.disable(id, live, Some(rule), "is disabled in the table");
            }
        }
        let writes = self.tag_writes(situation.table, rule, &live.tags);
        if !writes.is_empty() {
            self.steps.push(Step::Retag(id.into(), writes));
        }
    }

    /// The marker hashes the policy's name, since its id is not known until it has been created.
    fn tag_writes(&mut self, table: &Table, rule: &PolicyRule, current: &Tags) -> TagWrites {
        let decisions: Vec<_> = rule.tags.iter().map(|(key, value)| (key, Decision::Enforce(value.clone()))).collect();
        let decisions = decisions.iter().map(|(key, decision)| (key.as_str(), decision, rule.name.as_str()));
        TagPlan::new(current, Ownership::read(table, &rule.name, current), decisions).writes(MAX_TAGS, &mut self.notes)
    }

    fn may_change(&mut self, rule: &PolicyRule, before: &Details) -> bool {
        let (after, noted) = (&rule.details, self.notes.len());
        if before.policy_type() != after.policy_type() || before.resource_types != after.resource_types {
            let mend = "give the policy a new name in the table, which makes a new one and disables this one";
            self.notes.push(Note::Failed(format!("DLM cannot change a policy's type or resource type; {mend}")));
        }
        for schedule in &after.schedules {
            let Some(old) = before.schedule(&schedule.name) else { continue };
            let both_archive = old.archive_rule.is_some() && schedule.archive_rule.is_some();
            let switches = |tier: usize| old.counts()[tier].is_some() != schedule.counts()[tier].is_some();
            if switches(0) || both_archive && switches(1) {
                self.notes.push(Note::Failed(format!(
                    "DLM cannot switch the schedule {} between retention by count and by age; \
                     give the schedule a new name, which abandons its snapshots",
                    schedule.name
                )));
            }
        }
        for (schedule, from, to) in lowered_counts(before, after) {
            if !rule.reduce_count_to.get(schedule).is_some_and(|counts| counts.contains(&to)) {
                self.notes.push(Note::Held(format!(
                    "keeping {to} instead of {from} deletes snapshots; to allow that, add `reduce_count_to: {to}` \
                     to the schedule {schedule}"
                )));
            }
        }
        self.notes.len() == noted
    }

    fn warn_of_abandonment(&mut self, before: &Details, after: &Details) {
        let mut warn = |cause| {
            self.notes.push(Note::Warning(format!("{cause} abandons its snapshots: DLM will never delete them")))
        };
        for old in &before.schedules {
            match after.schedule(&old.name) {
                None => warn(format!("renaming or dropping the schedule {}", old.name)),
                Some(new) if old.archive_rule.is_some() && new.archive_rule.is_none() => {
                    warn(format!("dropping the archive rule of {}", old.name));
                }
                Some(_) => {}
            }
        }
        for target in before.target_tags.iter().filter(|target| !after.target_tags.contains(target)) {
            warn(format!("dropping the target {target} stops its backups, and"));
        }
    }

    fn warn_of_shorter_history(&mut self, before: &Details, after: &Details) {
        let hours = |schedule: &Schedule| Some(schedule.counts()[0]? * schedule.create_rule.as_ref()?.interval?);
        let cron = |schedule: &Schedule| schedule.create_rule.as_ref()?.cron_expression.clone();
        for (new, old) in after.schedules.iter().filter_map(|new| Some((new, before.schedule(&new.name)?))) {
            let shorter = hours(new).zip(hours(old)).map_or(cron(new) != cron(old), |(new, old)| new < old);
            if shorter && new.counts()[0].is_some() && new.counts()[0] >= old.counts()[0] {
                let text = format!(
                    "the schedule {} keeps a count, so running it more often deletes its older snapshots sooner",
                    new.name
                );
                self.notes.push(Note::Warning(text));
            }
        }
    }

    fn warn_of_rivals(&mut self, rule: &PolicyRule, others: &[(String, Policy)]) {
        for (id, other) in others {
            let mut targets = other.definition.policy_details.target_tags.iter();
            if let Some(shared) = targets.find(|target| rule.details.target_tags.contains(target)) {
                let text = format!(
                    "someone else's policy {id} also targets {shared}; DLM may refuse that, or back it up twice"
                );
                self.notes.push(Note::Warning(text));
            }
        }
    }

    fn disable(&mut self, id: &str, live: &Policy, rule: Option<&PolicyRule>, reason: &str) {
        if live.definition.state != State::Disabled {
            let after = Definition { state: State::Disabled, ..live.definition.clone() };
            let change =
                Change::new(Subject::Policy, id, Some(&live.definition), Some(&after), rule.map(|rule| &*rule.name));
            self.steps.push(Step::Disable(id.into(), change));
            self.notes
                .push(Note::Warning(format!("{id} {reason}: disabling it stops its backups and keeps its snapshots")));
        }
    }

    fn delete(&mut self, id: &str, live: &Policy, rule: &PolicyRule) {
        // The one case in which deleting a policy deletes snapshots: those that wait, by age, for the archive.
        let mut schedules = live.definition.policy_details.schedules.iter();
        let deletes_data = schedules.any(|schedule| schedule.archive_rule.is_some() && schedule.counts()[0].is_none());
        let change = Change::new(Subject::Policy, id, Some(&live.definition), None, Some(&rule.name));
        self.steps.push(Step::Delete(id.into(), Change { deletes_data, ..change }));
        let fate = if deletes_data {
            "deletes the snapshots that await archiving, and abandons the rest"
        } else {
            "abandons its snapshots: DLM will never delete them"
        };
        self.notes.push(Note::Warning(format!("deleting {id} {fate}")));
    }
}

/// Each retention count that goes down: the schedule, from and to.
fn lowered_counts<'a>(before: &'a Details, after: &'a Details) -> impl Iterator<Item = (&'a str, i32, i32)> {
    after.schedules.iter().flat_map(|new| {
        let old = before.schedule(&new.name).map(|old| old.counts()).unwrap_or_default();
        let pairs = old.into_iter().zip(new.counts()).filter_map(|(from, to)| from.zip(to));
        pairs.filter(|(from, to)| to < from).map(|(from, to)| (new.name.as_str(), from, to))
    })
}

/// An update replaces the details whole, so what the table leaves to DLM is sent back as DLM has it.
fn keep_what_dlm_chose(after: &mut Details, before: &Details) {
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
