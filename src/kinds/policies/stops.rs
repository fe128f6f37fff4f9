//! Finds the backups that a change to a DLM policy would stop. `Stop::prevent` keeps such a backup running, by putting
//! the old setting back into the new definition.

use std::fmt;

use serde_json::Value;

use super::{CopyRule, Details, Schedule, lifetime};
use crate::document::emit;
use crate::model::Tag;
use crate::rules::{Glob, Terms};

const MAX_SCHEDULES: usize = 4;
const MAX_TARGETS: usize = 50;
const MAX_COPIES: usize = 3;

/// Something that the live policy backs up, and that the new definition would not.
pub enum Stop {
    Target(Tag),
    Schedule(Box<Schedule>),
    Copy {
        schedule: String,
        rule: CopyRule,
    },
    NewExclusion(Tag),
    BootVolumes,
    /// The live policy's resource location, such as OUTPOST, which the new definition no longer covers.
    Location(String),
}

pub fn stops(before: &Details, after: &Details) -> Vec<Stop> {
    let dropped_targets = before.target_tags.iter().filter(|tag| !after.target_tags.contains(tag));
    let mut stops: Vec<Stop> = dropped_targets.cloned().map(Stop::Target).collect();
    for old in &before.schedules {
        let old = old.sendable(before.makes_images());
        let Some(new) = after.schedule(&old.name) else {
            stops.push(Stop::Schedule(old.into()));
            continue;
        };
        for rule in old.cross_region_copy_rules {
            if !new.cross_region_copy_rules.iter().any(|other| other.destination() == rule.destination()) {
                stops.push(Stop::Copy { schedule: old.name.clone(), rule });
            }
        }
    }
    let exclusions = after.excluded_volume_tags().iter().filter(|tag| !before.excluded_volume_tags().contains(tag));
    stops.extend(exclusions.cloned().map(Stop::NewExclusion));
    if after.excludes_boot_volume() && !before.excludes_boot_volume() {
        stops.push(Stop::BootVolumes);
    }
    if location(before) != location(after) {
        stops.push(Stop::Location(location(before).into()));
    }
    stops
}

fn location(details: &Details) -> &str {
    details.resource_locations.first().map_or("CLOUD", String::as_str)
}

impl Stop {
    /// Returns the entry that the user must add to `stop_backups` to allow these backups to stop.
    pub fn entry(&self, policy: &str) -> String {
        let part = match self {
            Self::Target(tag) => format!("target/{tag}"),
            Self::Schedule(schedule) => format!("schedule/{}", schedule.name),
            Self::Copy { schedule, rule } => {
                format!("schedule/{schedule}/copy/{}", rule.destination().unwrap_or_default())
            }
            Self::NewExclusion(tag) => format!("exclude/{tag}"),
            Self::BootVolumes => "exclude/boot-volume".into(),
            Self::Location(location) => format!("location/{location}"),
        };
        entry(policy, &part)
    }

    /// Edits the new definition, `after`, so that these backups continue. For example, it puts back a target tag that
    /// was removed. Returns false if DLM would not accept the edited definition.
    pub fn prevent(&self, after: &mut Details) -> bool {
        match self {
            Self::Target(tag) => after.target_tags.push(tag.clone()),
            Self::Schedule(schedule) => after.schedules.push((**schedule).clone()),
            Self::Copy { schedule, rule } => {
                for each in after.schedules.iter_mut().filter(|each| each.name == *schedule) {
                    each.cross_region_copy_rules.push(rule.clone());
                }
            }
            Self::NewExclusion(tag) => {
                after.parameters.get_or_insert_default().exclude_data_volume_tags.retain(|each| each != tag);
            }
            Self::BootVolumes => after.parameters.get_or_insert_default().exclude_boot_volume = Some(false),
            Self::Location(_) => return false,
        }
        dlm_would_run(after)
    }
}

fn dlm_would_run(details: &Details) -> bool {
    let is_local = |schedule: &Schedule| {
        schedule.create_rule.as_ref().and_then(|rule| rule.location.as_ref()).is_some_and(|place| place != "CLOUD")
    };
    let can_copy =
        |schedule: &Schedule| schedule.cross_region_copy_rules.len() <= if is_local(schedule) { 0 } else { MAX_COPIES };
    details.schedules.len() <= MAX_SCHEDULES
        && details.target_tags.len() <= MAX_TARGETS
        && details.schedules.iter().all(can_copy)
        && details.schedules.iter().filter(|schedule| schedule.archive_rule.is_some()).count() <= 1
        && !details.keys_copied_and_added().any(|key| details.target_tags.iter().any(|target| target.key == key))
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Target(tag) => write!(f, "the backups of resources tagged {tag}"),
            Self::Schedule(schedule) => write!(f, "the schedule {}", schedule.name),
            Self::Copy { schedule, rule } => {
                write!(
                    f,
                    "the copies that go to {} from the schedule {schedule}",
                    rule.destination().unwrap_or_default()
                )
            }
            Self::NewExclusion(tag) => write!(f, "the backups of data volumes tagged {tag}"),
            Self::BootVolumes => write!(f, "the backups of boot volumes"),
            Self::Location(location) => write!(f, "the backups of resources in {location}"),
        }
    }
}

/// True if the policy `kept` makes the policy `other` unnecessary: `kept` backs up the same resources at least as
/// often, and keeps the backups at least as long.
pub fn makes_redundant(kept: &Details, other: &Details) -> bool {
    let is_as_good = |old: &Schedule| {
        kept.schedule(&old.name).is_some_and(|new| {
            lifetime::shortened_age(old, new).is_none() && lifetime::lengthened_gap(old, new).is_none()
        })
    };
    kept.policy_type() == other.policy_type()
        && kept.resource_types == other.resource_types
        && stops(other, kept).is_empty()
        && other.schedules.iter().all(is_as_good)
        && lifetime::shortenings(other, Some(kept)).is_empty()
}

pub fn entry(policy: &str, part: &str) -> String {
    format!("policy:{policy}/{part}")
}

/// Returns the instruction that tells the user to add these entries to `stop_backups`.
pub fn consent_line(terms: &Terms, entries: impl IntoIterator<Item = String>) -> String {
    let written: Value = entries.into_iter().map(|entry| Glob::escape(&entry).replace("${", "$${")).collect();
    format!("add `stop_backups: {}` to the table{}", emit::flow(&written), terms.how_to_add_consent())
}
