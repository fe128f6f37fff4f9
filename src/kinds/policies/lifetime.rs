//! Works out whether a change to a DLM policy would delete its existing snapshots sooner.

use std::fmt;

use super::cron::{CYCLE_HOURS, Cron};
use super::model::{CreateRule, Details, Retention, Schedule};

/// One way in which a change deletes a schedule's existing snapshots sooner.
pub struct Shortening<'a> {
    pub schedule: &'a str,
    pub cause: Cause,
    /// The age, in hours, of the youngest snapshot that the schedule could delete after the change.
    pub youngest_hours: i64,
}

#[derive(Clone, Copy)]
pub enum Cause {
    LowerCount { from: i32, to: i32 },
    MoreOften,
    ArchiveDropped,
}

impl fmt::Display for Shortening<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.schedule;
        match self.cause {
            Cause::LowerCount { from, to } => write!(f, "keeping {to} instead of {from} deletes snapshots"),
            Cause::MoreOften => {
                write!(
                    f,
                    "the schedule {name} keeps a fixed number of snapshots, so running it more often deletes the \
                     existing ones sooner"
                )
            }
            Cause::ArchiveDropped => {
                write!(f, "without the archive rule of {name}, the snapshots that await archiving are deleted")
            }
        }
    }
}

/// Lists the ways in which changing a policy from `before` to `after` deletes existing snapshots sooner. `after` is
/// None if the policy is being deleted.
pub fn shortenings<'a>(before: &'a Details, after: Option<&Details>) -> Vec<Shortening<'a>> {
    let each = before.schedules.iter().flat_map(|old| match after.and_then(|after| after.schedule(&old.name)) {
        Some(new) => changed(old, new),
        None => dropped(old).into_iter().collect(),
    });
    each.collect()
}

/// Whether `new` keeps some snapshots longer than `old` does, and deletes none sooner.
pub fn lengthens(old: &Schedule, new: &Schedule) -> bool {
    let longer = !changed(new, old).is_empty() || shortened_age(new, old).is_some();
    longer && changed(old, new).is_empty() && shortened_age(old, new).is_none()
}

/// If the new schedule lowers a retention age, returns the old and new ages in days. Only the first lowered age is
/// returned, checking the standard tier, then the archive, then each cross-region copy. DLM applies a new age only to
/// future snapshots.
pub fn shortened_age(old: &Schedule, new: &Schedule) -> Option<(i64, i64)> {
    let copies = old.cross_region_copy_rules.iter().filter_map(|copy| {
        let same = new.cross_region_copy_rules.iter().find(|other| other.destination() == copy.destination())?;
        Some((copy.retain_rule.as_ref(), same.retain_rule.as_ref()))
    });
    let pairs = old.tiers().into_iter().zip(new.tiers()).chain(copies);
    pairs.filter_map(|(old, new)| Some((old?.age_in_days()?, new?.age_in_days()?))).find(|(old, new)| new < old)
}

/// If the longest gap between two snapshots grows, returns the old and new gaps in hours.
pub fn lengthened_gap(old: &Schedule, new: &Schedule) -> Option<(i64, i64)> {
    let longest = |schedule| Some(RunTimes::of(schedule)).filter(|times| times.is_known).map(|times| times.span(1).1);
    longest(old).zip(longest(new)).filter(|(old, new)| new > old)
}

/// When a schedule is removed, DLM normally keeps its snapshots and stops managing them. The exception is a schedule
/// that archives snapshots at a certain age. Once that schedule is gone, DLM deletes its remaining snapshots at that
/// age instead of archiving them.
fn dropped(old: &Schedule) -> Option<Shortening<'_>> {
    let hours = standard_hours(old).filter(|_| old.archive_rule.is_some())?;
    Some(Shortening { schedule: &old.name, cause: Cause::ArchiveDropped, youngest_hours: hours })
}

fn changed<'a>(old: &'a Schedule, new: &Schedule) -> Vec<Shortening<'a>> {
    let mut causes = Vec::new();
    for (from, to) in old.counts().into_iter().zip(new.counts()).filter_map(|(from, to)| from.zip(to)) {
        if to < from {
            causes.push(Cause::LowerCount { from, to });
        }
    }
    if old.archive_rule.is_some() && new.archive_rule.is_none() {
        causes.push(Cause::ArchiveDropped);
    }
    if causes.is_empty() && old.create_rule == new.create_rule {
        return Vec::new();
    }
    // With retention by count, a snapshot is deleted once that many newer ones exist. So a schedule that runs more
    // often deletes its snapshots sooner.
    let old_runs = kept_runs(old);
    let new_runs = kept_runs(new);
    let old_times = RunTimes::of(old);
    let new_times = RunTimes::of(new);
    let (new_least, new_most) = new_times.span(new_runs);
    let (old_least, old_most) = old_times.span(old_runs.min(new_runs));
    let may_run_more_often = !old_times.is_known && old.create_rule != new.create_rule && old_runs > 0;
    if new_runs > 0 && (new_least < old_least || new_most < old_most || may_run_more_often) {
        causes.push(Cause::MoreOften);
    }
    // Find the youngest age at which a snapshot could be deleted. A schedule that keeps N snapshots deletes one when N
    // newer ones exist. The first newer one may come immediately, so count only the N - 1 gaps between them. For
    // example, a daily schedule that keeps 3 could delete a snapshot that is 2 days old.
    let gaps = new_runs.saturating_sub(1);
    let by_count = new_times.span(gaps).0.min(old_times.span(gaps).0);
    let youngest_hours = by_count + standard_hours(old).min(standard_hours(new)).unwrap_or(0);
    causes.into_iter().map(|cause| Shortening { schedule: &old.name, cause, youngest_hours }).collect()
}

fn kept_runs(schedule: &Schedule) -> usize {
    schedule.counts().into_iter().flatten().filter_map(|count| usize::try_from(count).ok()).sum()
}

fn standard_hours(schedule: &Schedule) -> Option<i64> {
    schedule.retain_rule.as_ref().and_then(Retention::age_in_days).map(|days| days * 24)
}

/// The times at which a schedule runs. The pattern repeats every `cycle` hours, and `runs` holds the hours since the
/// start of the cycle. For example, "every 12 hours" is `runs: [0]` with `cycle: 12`.
struct RunTimes {
    runs: Vec<i64>,
    cycle: i64,
    is_known: bool,
}

impl RunTimes {
    fn of(schedule: &Schedule) -> Self {
        let CreateRule { interval, cron_expression, .. } = schedule.create_rule.clone().unwrap_or_default();
        let cron = cron_expression.and_then(|expression| Cron::parse(&expression).ok()).map(|cron| cron.runs());
        match (cron.filter(|runs| !runs.is_empty()), interval.filter(|hours| *hours > 0)) {
            (Some(runs), _) => Self { runs, cycle: CYCLE_HOURS, is_known: true },
            (None, Some(hours)) => Self { runs: vec![0], cycle: hours.into(), is_known: true },
            // The frequency is unknown, so assume the worst case: once an hour, which is the most that DLM allows.
            (None, None) => Self { runs: vec![0], cycle: 1, is_known: false },
        }
    }

    /// Returns the shortest and the longest time, in hours, from any run to the run that comes `gaps` runs later. For a
    /// daily schedule from Monday to Friday, `span(1)` is `(24, 72)`.
    fn span(&self, gaps: usize) -> (i64, i64) {
        let count = self.runs.len();
        let hour = |run: usize| self.runs[run % count] + (run / count) as i64 * self.cycle;
        let spans = (0..count).map(|first| hour(first + gaps) - hour(first));
        spans.fold((i64::MAX, 0), |(least, most), span| (least.min(span), most.max(span)))
    }
}
