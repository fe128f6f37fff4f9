//! Plans updates to a live DLM policy. Any part that would stop backups or delete snapshots is held unless the table
//! consents to it.

use super::lifetime::{self, Cause, Shortening};
use super::plan::{ABANDONS, DELETES_WAITING, PolicyPlanner, PolicyWrite, step};
use super::read::{PolicyRule, PolicyState};
use super::stops::{self, Stop};
use super::{Definition, Details, Policy, Schedule, State};
use crate::model::Obstacle;
use crate::model::{Hold, Note, Release};
use crate::reconcile::Step;

/// True if an update would change nothing. The state ERROR counts as ENABLED, because DLM moves an enabled policy to
/// ERROR without anyone editing the policy.
fn means_the_same(before: &Definition, after: &Definition) -> bool {
    let state = if before.state == State::Error { State::Enabled } else { before.state };
    Definition { state, ..before.meaning() } == after.meaning()
}

impl PolicyPlanner<'_> {
    pub fn redefine(&mut self, rule: &PolicyRule, id: &str, live: &Policy, mut after: Definition) {
        let before = &live.definition;
        // An undo may restore a definition in which the policy was disabled. That would stop its backups, so keep the
        // policy enabled unless the table disables it too.
        if before.state != State::Disabled && after.state == State::Disabled && rule.state == PolicyState::Enabled {
            self.hold_until_disabled(id, live, "was enabled by a change that is being undone");
            after.state = State::Enabled;
        }
        if means_the_same(before, &after) {
            return;
        }
        let replace = |after: Definition| {
            step(PolicyWrite::Update(id.into(), after.clone().into()), id, [Some(before), Some(&after)], Some(rule))
        };
        let possible = !self.is_refused(rule) && self.dlm_can_change(&before.policy_details, &after.policy_details);
        let stays_enabled = before.state != State::Disabled && after.state != State::Disabled;
        let mut can_update = possible;
        if possible && stays_enabled {
            can_update = self.hold_stops(rule, &before.policy_details, &mut after.policy_details);
        }
        let shortenings = lifetime::shortenings(&before.policy_details, Some(&after.policy_details));
        if can_update && self.consents(rule, &shortenings) {
            if !means_the_same(before, &after) {
                self.warn_of_effects(&before.policy_details, &after.policy_details);
                if stays_enabled {
                    self.report_stops(&before.policy_details, &after.policy_details);
                } else if before.state != State::Disabled {
                    self.report_disabling(id);
                }
                self.add(replace(after), !shortenings.is_empty());
            }
            return;
        }
        // The full update cannot go ahead. Two kinds of change are still made, because they can only prevent snapshots
        // from being deleted: disabling the policy, and keeping snapshots longer.
        if after.state == State::Disabled {
            return self.stop(id, live, Some(rule));
        }
        let mut kept_longer = before.clone();
        let amis = before.policy_details.makes_images();
        for old in &mut kept_longer.policy_details.schedules {
            let keeps_its_copies = |new: &&Schedule| {
                let mut copies = old.cross_region_copy_rules.iter();
                copies
                    .all(|copy| new.cross_region_copy_rules.iter().any(|each| each.destination() == copy.destination()))
            };
            let longer = after.policy_details.schedule(&old.name).filter(|new| lifetime::lengthens(old, new));
            *old = longer.filter(keeps_its_copies).cloned().unwrap_or_else(|| old.sendable(amis));
        }
        if possible && kept_longer.meaning() != before.meaning() && before.state != State::Error {
            self.add(Step { is_stop: true, ..replace(kept_longer) }, false);
        }
    }

    /// Keeps backups running unless `stop_backups` allows them to stop. For example, if `after` drops a target or a
    /// schedule, this adds it back and reports a hold. Returns false if DLM would not accept the combined policy, such
    /// as one with five schedules. The whole update must then wait.
    fn hold_stops(&mut self, rule: &PolicyRule, before: &Details, after: &mut Details) -> bool {
        let mut held = stops::stops(before, after);
        held.retain(|stop| !self.terms.consents_to_stop(&stop.entry(&rule.name)));
        if held.is_empty() {
            return true;
        }
        // Removing a schedule can need two consents: one to stop its backups, and one to delete its snapshots. Report
        // both now, so that the user can give them in one edit.
        let is_dropped = |name: &str| held.iter().any(|stop| matches!(stop, Stop::Schedule(old) if old.name == name));
        let mut shortenings = lifetime::shortenings(before, Some(after));
        shortenings.retain(|each| is_dropped(each.schedule));
        self.consents(rule, &shortenings);

        let mut fits = true;
        for stop in &held {
            fits &= stop.prevent(after);
        }
        let parts = held.iter().map(Stop::to_string).collect::<Vec<_>>().join(" and ");
        let safe_way = if fits {
            "Those backups keep running for now. To keep them for good, restore their settings in the table"
        } else {
            "One DLM policy cannot hold both the old and the new settings, so this update is not made. Put the new \
             settings in a second policy"
        };
        self.plan.notes.push(Note::Held(Hold {
            danger: format!("this change would stop {parts}"),
            safe_way: safe_way.into(),
            release: Some(Release::Line(stops::consent_line(
                self.terms,
                held.iter().map(|stop| stop.entry(&rule.name)),
            ))),
        }));
        fits
    }

    fn report_stops(&mut self, before: &Details, after: &Details) {
        for stop in stops::stops(before, after) {
            self.plan.notes.push(Note::BackupStops(format!("this stops {stop}, as `stop_backups` allows")));
        }
    }

    pub fn is_refused(&mut self, rule: &PolicyRule) -> bool {
        let Some(refusal) = &rule.refusal else { return false };
        self.plan
            .notes
            .push(Note::Impossible(Obstacle::AwsWouldRefuse(format!("the table's policy cannot work: {refusal}"))));
        true
    }

    fn dlm_can_change(&mut self, before: &Details, after: &Details) -> bool {
        let noted = self.plan.notes.len();
        if before.policy_type() != after.policy_type() || before.resource_types != after.resource_types {
            let fix = "add a policy with a new name, and then set `state: disabled` on this one";
            self.plan.notes.push(Note::Impossible(Obstacle::AwsWouldRefuse(format!(
                "DLM cannot change a policy's type or resource type; {fix}"
            ))));
        }
        for schedule in &after.schedules {
            let Some(old) = before.schedule(&schedule.name) else { continue };
            let mut tiers = old.tiers().into_iter().zip(schedule.tiers()).filter_map(|(old, new)| old.zip(new));
            if tiers.any(|(old, new)| old.by_count() != new.by_count()) {
                self.plan.notes.push(Note::Impossible(Obstacle::AwsWouldRefuse(format!(
                    "DLM cannot switch the schedule {} between retention by count and by age; \
                     give the schedule a new name instead (renaming a schedule abandons its snapshots)",
                    schedule.name
                ))));
            }
        }
        self.plan.notes.len() == noted
    }

    /// Returns true if the table consents to every change that deletes snapshots sooner. Adds a hold for each change
    /// that lacks consent, with the line to add to the table.
    pub fn consents(&mut self, rule: &PolicyRule, shortenings: &[Shortening]) -> bool {
        let has_consent = |each: &Shortening| {
            let counts = rule.reduce_count_to.get(each.schedule).map_or(&[][..], Vec::as_slice);
            matches!(each.cause, Cause::LowerCount { to, .. } if counts.contains(&to))
                || rule.min_hours.is_some_and(|hours| hours <= each.youngest_hours)
        };
        let held: Vec<_> = shortenings.iter().filter(|each| !has_consent(each)).collect();
        let hours = held.iter().map(|each| each.youngest_hours).min().unwrap_or_default();
        for each in &held {
            let release = match each.cause {
                Cause::LowerCount { to, .. } => format!("`reduce_count_to: {to}` to the schedule {}", each.schedule),
                _ => format!("`expire_existing: {{min_hours: {hours}}}` to the policy"),
            };
            self.plan.notes.push(Note::Held(Hold {
                danger: each.to_string(),
                safe_way: format!("To keep those snapshots, leave the schedule {} as it was", each.schedule),
                release: Some(Release::Line(format!("add {release}"))),
            }));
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
        // DLM links snapshots to a schedule by the schedule's name. If an old name is reused, the snapshots left under
        // that name count towards the new retention limit, and may be deleted.
        for new in &after.schedules {
            let old = before.schedule(&new.name);
            let what = match (old, new.counts()) {
                (None, [Some(_), _] | [_, Some(_)]) => "the schedule",
                (Some(old), [_, Some(_)]) if old.archive_rule.is_none() => "an archive rule in",
                _ => continue,
            };
            warn(format!(
                "if the policy has had {what} {} before, that schedule's old snapshots count towards the new \
                 retention limit, and may be deleted",
                new.name
            ));
        }
        for target in before.target_tags.iter().filter(|target| !after.target_tags.contains(target)) {
            warn(format!("dropping the target {target} {ABANDONS}"));
        }
    }
}
