//! Decides what to do for one policy name. Pure: no clock, no calls.

use super::lifetime::{self, Cause, Shortening};
use super::model::{AMIS, Definition, Details, MAX_TAGS, Parameters, Policy, State};
use super::read::{PolicyRule, PolicyState};
use crate::model::report::{Change, Note, Subject};
use crate::model::tags::Tags;
use crate::rules::evaluate::Decision;
use crate::rules::marker::Ownership;
use crate::rules::tag_plan::{TagPlan, TagWrites};
use crate::table::Table;

const ABANDONS: &str = "abandons its snapshots: DLM will never delete them";
const DELETES_WAITING: &str = "deletes the snapshots that await archiving, and abandons the rest";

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
        if self.is_refused(rule) {
            return;
        }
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
            self.redefine(rule, id, live, after);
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

    fn redefine(&mut self, rule: &PolicyRule, id: &str, live: &Policy, after: Definition) {
        let before = &live.definition;
        let possible = !self.is_refused(rule) && self.dlm_can_change(&before.policy_details, &after.policy_details);
        let shortenings = lifetime::shortenings(&before.policy_details, Some(&after.policy_details));
        if possible && self.consents(rule, &shortenings) {
            self.warn_of_effects(&before.policy_details, &after.policy_details);
            return self.replace(rule, id, before, after, !shortenings.is_empty());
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
            self.replace(rule, id, before, kept_longer, false);
        }
    }

    fn replace(&mut self, rule: &PolicyRule, id: &str, before: &Definition, after: Definition, deletes_data: bool) {
        let change = Change::new(Subject::Policy, id, Some(before), Some(&after), Some(&rule.name));
        self.steps.push(Step::Update(id.into(), after, Change { deletes_data, ..change }));
    }

    fn is_refused(&mut self, rule: &PolicyRule) -> bool {
        let Some(refusal) = &rule.refusal else { return false };
        self.notes.push(Note::Failed(format!("the table's policy cannot work: {refusal}")));
        true
    }

    fn dlm_can_change(&mut self, before: &Details, after: &Details) -> bool {
        let noted = self.notes.len();
        if before.policy_type() != after.policy_type() || before.resource_types != after.resource_types {
            let mend = "give the policy a new name in the table, which makes a new one and disables this one";
            self.notes.push(Note::Failed(format!("DLM cannot change a policy's type or resource type; {mend}")));
        }
        for schedule in &after.schedules {
            let Some(old) = before.schedule(&schedule.name) else { continue };
            let mut tiers = old.tiers().into_iter().zip(schedule.tiers()).filter_map(|(old, new)| old.zip(new));
            if tiers.any(|(old, new)| old.by_count() != new.by_count()) {
                self.notes.push(Note::Failed(format!(
                    "DLM cannot switch the schedule {} between retention by count and by age; \
                     give the schedule a new name, which abandons its snapshots",
                    schedule.name
                )));
            }
        }
        self.notes.len() == noted
    }

    /// Holds each shortening that the table does not name, with the line that would.
    fn consents(&mut self, rule: &PolicyRule, shortenings: &[Shortening]) -> bool {
        let is_named = |each: &Shortening| {
            let counts = rule.reduce_count_to.get(each.schedule).map_or(&[][..], Vec::as_slice);
            matches!(each.cause, Cause::LowerCount { to, .. } if counts.contains(&to))
                || rule.min_hours.is_some_and(|hours| hours <= each.youngest_hours)
        };
        let held: Vec<_> = shortenings.iter().filter(|each| !is_named(each)).collect();
        let hours = held.iter().map(|each| each.youngest_hours).min().unwrap_or_default();
        for each in &held {
            let release = match each.cause {
                Cause::LowerCount { to, .. } => format!("`reduce_count_to: {to}` to the schedule {}", each.schedule),
                _ => format!("`expire_existing: {{min_hours: {hours}}}` to the policy"),
            };
            self.notes.push(Note::Held(format!("{each}; to allow that, add {release}")));
        }
        held.is_empty()
    }

    fn warn_of_effects(&mut self, before: &Details, after: &Details) {
        let mut warn = |text| self.notes.push(Note::Warning(text));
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
        let shortenings = lifetime::shortenings(&live.definition.policy_details, None);
        if !self.consents(rule, &shortenings) {
            return self.disable(id, live, Some(rule), "is absent from the table");
        }
        let deletes_data = !shortenings.is_empty();
        let change = Change::new(Subject::Policy, id, Some(&live.definition), None, Some(&rule.name));
        self.steps.push(Step::Delete(id.into(), Change { deletes_data, ..change }));
        let fate = if deletes_data { DELETES_WAITING } else { ABANDONS };
        self.notes.push(Note::Warning(format!("deleting {id} {fate}")));
    }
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
