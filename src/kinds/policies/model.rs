//! DLM policies in the structure of the DLM API, and a normalized form that ignores the defaults DLM fills in.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::model::shapes::Omit;
use crate::model::{Tag, TagLimits, Tags};

pub const SNAPSHOTS: &str = "EBS_SNAPSHOT_MANAGEMENT";
pub const AMIS: &str = "IMAGE_MANAGEMENT";
/// The value of `Change::subject` for a change to a policy's definition. It appears in reports and in the journal.
pub const DEFINITION: &str = "policy";
pub const MAX_POLICY_TAGS: usize = 45;
pub const LIMITS: TagLimits = TagLimits { on_a_resource: MAX_POLICY_TAGS, ..TagLimits::USUAL };

/// A policy as read from DLM.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Policy {
    pub created: Option<DateTime<Utc>>,
    pub status_message: Option<String>,
    pub tags: Tags,
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum State {
    #[default]
    Enabled,
    Disabled,
    Error,
}

impl Omit for State {}
impl Omit for Details {}
impl Omit for ArchiveRetainRule {}
impl Omit for Retention {}

shapes! {
    /// The parts of a policy that UpdateLifecyclePolicy replaces.
    pub struct Definition {
        description: String,
        state: State,
        execution_role_arn: String,
        policy_details: Details,
    }

    pub struct Details {
        policy_type: Option<String>,
        resource_types: Vec<String>,
        resource_locations: Vec<String>,
        target_tags: Vec<Tag>,
        schedules: Vec<Schedule>,
        parameters: Option<Parameters>,
        /// Set only on a DLM default policy. Such a policy backs up every resource of this type, apart from those that
        /// `exclusions` describes.
        resource_type: Option<String>,
        exclusions: Option<Exclusions>,
    }

    pub struct Exclusions {
        exclude_tags: Vec<Tag>,
    }

    pub struct Parameters {
        exclude_boot_volume: Option<bool>,
        exclude_data_volume_tags: Vec<Tag>,
        no_reboot: Option<bool>,
    }

    pub struct Schedule {
        name: String,
        copy_tags: Option<bool>,
        tags_to_add: Vec<Tag>,
        variable_tags: Vec<Tag>,
        create_rule: Option<CreateRule>,
        retain_rule: Option<Retention>,
        fast_restore_rule: Option<FastRestoreRule>,
        cross_region_copy_rules: Vec<CopyRule>,
        share_rules: Vec<ShareRule>,
        deprecate_rule: Option<Retention>,
        archive_rule: Option<ArchiveRule>,
    }

    pub struct CreateRule {
        location: Option<String>,
        interval: Option<i32>,
        interval_unit: Option<String>,
        times: Vec<String>,
        cron_expression: Option<String>,
        scripts: Vec<Script>,
    }

    pub struct Script {
        stages: Vec<String>,
        execution_handler_service: Option<String>,
        execution_handler: String,
        execute_operation_on_script_failure: Option<bool>,
        execution_timeout: Option<i32>,
        maximum_retry_count: Option<i32>,
    }

    /// A retention period, as either a number of snapshots or an age.
    pub struct Retention {
        count: Option<i32>,
        interval: Option<i32>,
        interval_unit: Option<String>,
    }

    pub struct FastRestoreRule {
        count: Option<i32>,
        interval: Option<i32>,
        interval_unit: Option<String>,
        availability_zones: Vec<String>,
        availability_zone_ids: Vec<String>,
    }

    pub struct CopyRule {
        target: Option<String>,
        target_region: Option<String>,
        encrypted: bool,
        cmk_arn: Option<String>,
        copy_tags: Option<bool>,
        retain_rule: Option<Retention>,
        deprecate_rule: Option<Retention>,
    }

    pub struct ShareRule {
        target_accounts: Vec<String>,
        unshare_interval: Option<i32>,
        unshare_interval_unit: Option<String>,
    }

    pub struct ArchiveRule {
        retain_rule: ArchiveRetainRule,
    }

    pub struct ArchiveRetainRule {
        retention_archive_tier: Retention,
    }
}

fn unset<T: PartialEq>(field: &mut Option<T>, default: T) {
    field.take_if(|value| *value == default);
}

impl Retention {
    fn in_unit(&self, [days, weeks, months, years]: [i64; 4]) -> i64 {
        match self.interval_unit.as_deref() {
            Some("WEEKS") => weeks,
            Some("MONTHS") => months,
            Some("YEARS") => years,
            _ => days,
        }
    }

    pub fn days(&self) -> Option<i64> {
        self.interval.map(|interval| i64::from(interval) * self.in_unit([1, 7, 30, 365]))
    }

    /// The retention age in days, or None if the retention is by count.
    pub fn age_in_days(&self) -> Option<i64> {
        self.meaning().days()
    }

    pub fn exceeds_years(&self, years: i64) -> bool {
        self.interval.is_some_and(|interval| i64::from(interval) > years * self.in_unit([365, 52, 12, 1]))
    }

    /// True if the retention is a number of snapshots rather than an age. DLM returns both `count` and `interval`, with
    /// 0 in the unused one, so this also looks at `interval_unit`, which only an age has.
    pub fn by_count(&self) -> bool {
        self.interval_unit.is_none() || self.count > Some(0)
    }

    fn meaning(&self) -> Self {
        if self.by_count() {
            return Self { count: self.count.or(Some(0)), ..Self::default() };
        }
        Self { count: None, interval: self.interval.or(Some(0)), ..self.clone() }
    }

    /// Normalizes an optional rule, such as a deprecation rule. A rule whose numbers are all 0 means "no rule".
    fn optional(rule: &Option<Self>) -> Option<Self> {
        rule.as_ref().map(Self::meaning).filter(|rule| rule.count.or(rule.interval) > Some(0))
    }
}

impl Schedule {
    /// The retention in the standard tier, and in the archive.
    pub fn tiers(&self) -> [Option<&Retention>; 2] {
        [self.retain_rule.as_ref(), self.archive_rule.as_ref().map(|rule| &rule.retain_rule.retention_archive_tier)]
    }

    /// How many snapshots the standard tier and the archive keep. An entry is None unless that tier retains by count.
    pub fn counts(&self) -> [Option<i32>; 2] {
        self.tiers().map(|retention| retention?.meaning().count)
    }

    /// Converts a schedule that was read from DLM into one that can be sent back. DLM fills unused fields with zeros,
    /// but refuses those zeros in a request.
    pub fn sendable(&self, amis: bool) -> Self {
        let mut schedule = self.clone().meaning();
        for copy in schedule.cross_region_copy_rules.iter_mut().filter(|_| amis) {
            copy.target_region = copy.target.take();
        }
        schedule
    }

    fn meaning(mut self) -> Self {
        unset(&mut self.copy_tags, false);
        self.tags_to_add.sort();
        self.variable_tags.sort();
        self.retain_rule = self.retain_rule.as_ref().map(Retention::meaning);
        self.deprecate_rule = Retention::optional(&self.deprecate_rule);
        if let Some(rule) = &mut self.create_rule {
            unset(&mut rule.location, "CLOUD".into());
            if rule.cron_expression.is_some() {
                rule.interval = None;
                rule.interval_unit = None;
                rule.times = Vec::new();
            }
            rule.scripts.iter_mut().for_each(Script::drop_defaults);
        }
        if let Some(rule) = &mut self.fast_restore_rule {
            unset(&mut rule.count, 0);
            unset(&mut rule.interval, 0);
            rule.availability_zones.sort();
            rule.availability_zone_ids.sort();
        }
        for rule in &mut self.cross_region_copy_rules {
            rule.target = rule.target.take().or(rule.target_region.take());
            unset(&mut rule.copy_tags, false);
            rule.retain_rule = Retention::optional(&rule.retain_rule);
            rule.deprecate_rule = Retention::optional(&rule.deprecate_rule);
        }
        self.cross_region_copy_rules.sort();
        for rule in &mut self.share_rules {
            unset(&mut rule.unshare_interval, 0);
            rule.target_accounts.sort();
        }
        if let Some(rule) = &mut self.archive_rule {
            rule.retain_rule.retention_archive_tier = rule.retain_rule.retention_archive_tier.meaning();
        }
        self
    }
}

impl CopyRule {
    pub fn destination(&self) -> Option<&str> {
        self.target.as_deref().or(self.target_region.as_deref())
    }
}

impl Script {
    fn drop_defaults(&mut self) {
        if self.stages.len() == 2 {
            self.stages.clear();
        }
        unset(&mut self.execution_handler_service, "AWS_SYSTEMS_MANAGER".into());
        unset(&mut self.execute_operation_on_script_failure, true);
        unset(&mut self.execution_timeout, 10);
        unset(&mut self.maximum_retry_count, 0);
    }
}

impl Details {
    pub fn schedule(&self, name: &str) -> Option<&Schedule> {
        self.schedules.iter().find(|schedule| schedule.name == name)
    }

    pub fn policy_type(&self) -> &str {
        self.policy_type.as_deref().unwrap_or(SNAPSHOTS)
    }

    /// Returns the details in a normalized form, so that two policies with the same effect compare equal.
    pub fn meaning(&self) -> Self {
        let mut details = self.clone();
        details.policy_type = Some(self.policy_type().into());
        details.resource_locations.retain(|location| location != "CLOUD");
        details.target_tags.sort();
        details.target_tags.dedup();
        details.schedules = details.schedules.into_iter().map(Schedule::meaning).collect();
        details.schedules.sort();
        if let Some(parameters) = &mut details.parameters {
            unset(&mut parameters.exclude_boot_volume, false);
            parameters.no_reboot.take_if(|no_reboot| *no_reboot || self.policy_type() != AMIS);
            parameters.exclude_data_volume_tags.sort();
        }
        unset(&mut details.parameters, Parameters::default());
        details
    }
}

impl Definition {
    pub fn meaning(&self) -> Self {
        Self { policy_details: self.policy_details.meaning(), ..self.clone() }
    }
}

impl Details {
    /// Copies settings that the table leaves to DLM, such as the start time, from the live policy `before`. An update
    /// replaces all of the details, so these settings would otherwise be lost.
    pub fn keep_what_dlm_chose(&mut self, before: &Details) {
        for schedule in &mut self.schedules {
            let old = before.schedule(&schedule.name).and_then(|old| old.create_rule.as_ref());
            if let Some((rule, old)) = schedule.create_rule.as_mut().zip(old)
                && rule.times.is_empty()
                && rule.interval.is_some()
            {
                rule.times.clone_from(&old.times);
            }
        }
        // If the live policy has `Parameters`, as it does after an edit in the AWS console, DLM refuses an update that
        // leaves them out. So send the default values.
        if self.parameters.is_none() && before.parameters.is_some() && self.resource_types == ["INSTANCE"] {
            let amis = self.policy_type() == AMIS;
            let no_reboot = amis.then_some(true);
            let exclude_boot_volume = (!amis).then_some(false);
            self.parameters = Some(Parameters { no_reboot, exclude_boot_volume, ..Parameters::default() });
        }
    }
}
