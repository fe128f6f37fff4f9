//! Reads the schedules of a snapshot policy.

use std::collections::BTreeMap;

use super::cron::Cron;
use super::model::{
    ArchiveRetainRule, ArchiveRule, CopyRule, CreateRule, FastRestoreRule, MAX_TAGS, Retention, Schedule, Script,
    ShareRule,
};
use super::read::{Product, Setting, is_account_id};
use crate::document::quoted;
use crate::model::place::REGIONS;
use crate::rules::reader::{Fields, Reader};

impl Reader<'_> {
    /// The schedules, and each one's `reduce_count_to`.
    pub fn schedules(&mut self, policy: Fields, setting: Setting) -> (Vec<Schedule>, BTreeMap<String, Vec<i32>>) {
        if policy.get("schedule").is_some_and(|node| !(1..=4).contains(&node.items().len())) {
            self.error(policy.span("schedule"), "a policy has 1 to 4 schedules", "add one, or split the policy");
        }
        let (mut schedules, mut consents) = (Vec::<Schedule>::new(), BTreeMap::new());
        for (name, fields) in self.named_blocks(policy, "schedule") {
            if !name.is_empty() {
                self.check_dlm_text(&name, 120, fields.span("name"), "schedule name", "");
            }
            let errors = self.found.errors_raised();
            let schedule = self.schedule(name.clone(), fields, setting.product, setting.location);
            if self.found.errors_raised() == errors {
                self.check_copied_tags(fields, &schedule, setting);
                self.check_needs(fields, &schedule, setting);
            }
            if schedule.archive_rule.is_some() && schedules.iter().any(|other| other.archive_rule.is_some()) {
                self.error(fields.span("archive_rule"), "only one schedule of a policy may archive", "keep one");
            }
            let counts = self.list(fields, "reduce_count_to").into_iter();
            let counts: Vec<i32> = counts.filter_map(|node| self.number_at(node, fields, "reduce_count_to")).collect();
            if counts.iter().any(|count| !schedule.counts().contains(&Some(*count))) {
                let message = "this is not the schedule's retention count, so it consents to nothing";
                self.found.warn(fields.span("reduce_count_to"), message, "give both the same number, or remove it");
            }
            consents.insert(name, counts);
            schedules.push(schedule);
        }
        (schedules, consents)
    }

    /// DLM accepts a key that is both copied and added, and the policy goes into ERROR at its first run.
    fn check_copied_tags(&mut self, fields: Fields, schedule: &Schedule, setting: Setting) {
        if schedule.copy_tags != Some(true) {
            return;
        }
        for (field, added) in [("tags_to_add", &schedule.tags_to_add), ("variable_tags", &schedule.variable_tags)] {
            let mend = "add keys that the source never has, or remove `copy_tags`";
            if let Some(tag) = added.iter().find(|tag| setting.targets.iter().any(|target| target.key == tag.key)) {
                let key = quoted(&tag.key);
                let message = format!("the target key {key} is both copied and added, which stops every backup");
                self.refuse(fields.span(field), message, mend);
            } else if !added.is_empty() {
                let keys: Vec<_> = added.iter().map(|tag| quoted(&tag.key)).collect();
                let message =
                    format!("with `copy_tags`, a source that has {} puts the policy in ERROR", keys.join(" or "));
                self.found.warn(fields.span(field), message, mend);
            }
        }
    }

    /// What copies and scripts need of the snapshots' place and of the policy's role.
    fn check_needs(&mut self, fields: Fields, schedule: &Schedule, setting: Setting) {
        let (create, copies) = (schedule.create_rule.clone().unwrap_or_default(), &schedule.cross_region_copy_rules);
        let at_copies = fields.span("cross_region_copy_rule");
        if let Some(place) = create.location.filter(|place| place != "CLOUD" && !copies.is_empty()) {
            let message = format!("DLM cannot copy snapshots that are kept in {place}");
            self.refuse(at_copies, message, "use `location: CLOUD`, or remove the copies");
        }
        if !setting.has_role && !create.scripts.is_empty() {
            let message = "the stack's role cannot run `scripts`, so DLM makes crash-consistent snapshots in silence";
            let mend = "give `execution_role_arn` a role with AWSDataLifecycleManagerSSMFullAccess";
            self.found.warn(fields.span("create_rule"), message, mend);
        }
        if !setting.has_role && copies.iter().any(|copy| copy.cmk_arn.is_some()) {
            let message = "the stack's role may use `cmk_arn` only if that key's policy admits it";
            self.found.warn(
                at_copies,
                message,
                "admit the stack's DlmRoleArn there, and name it in `execution_role_arn`",
            );
        }
    }

    fn schedule(&mut self, name: String, fields: Fields, product: Product, location: &str) -> Schedule {
        self.only_for(fields, "variable_tags", product != Product::VolumeSnapshots, "policies for instances");
        self.only_for(fields, "archive_rule", product == Product::VolumeSnapshots, "snapshot policies for volumes");
        self.only_for(fields, "fast_restore_rule", product != Product::Amis, "snapshot policies");
        self.only_for(fields, "share_rule", product != Product::Amis, "snapshot policies");
        self.only_for(fields, "deprecate_rule", product == Product::Amis, "AMI policies");
        let archives = fields.get("archive_rule").is_some();
        let copies = self.blocks(fields, "cross_region_copy_rule");
        if let Some(extra) = copies.get(3) {
            self.error(extra.node.span, "DLM's limit is 3 copies a schedule", "use fewer");
        }
        let mut schedule = Schedule {
            name,
            copy_tags: self.boolean(fields, "copy_tags"),
            tags_to_add: self.ec2_tags(fields, "tags_to_add", MAX_TAGS),
            variable_tags: self.ec2_tags(fields, "variable_tags", MAX_TAGS),
            create_rule: self.block(fields, "create_rule").map(|rule| self.create_rule(rule, product, location)),
            retain_rule: self.block(fields, "retain_rule").and_then(|rule| self.retention(rule, archives)),
            fast_restore_rule: self.block(fields, "fast_restore_rule").map(|rule| self.fast_restore(rule)),
            cross_region_copy_rules: copies.into_iter().map(|rule| self.copy_rule(rule, product)).collect(),
            share_rules: self.block(fields, "share_rule").map(|rule| self.share_rule(rule)).into_iter().collect(),
            deprecate_rule: self.block(fields, "deprecate_rule").and_then(|rule| self.retention(rule, false)),
            archive_rule: None,
        };
        schedule.archive_rule = self.archive_rule(fields, &schedule);
        if schedule.variable_tags.iter().any(|tag| !matches!(tag.value.as_str(), "$(instance-id)" | "$(timestamp)")) {
            let message = "a variable tag's value is `$(instance-id)` or `$(timestamp)`";
            self.error(fields.span("variable_tags"), message, "put fixed values in `tags_to_add`");
        }
        self.check_deprecation(fields, schedule.deprecate_rule.as_ref(), schedule.retain_rule.as_ref());
        schedule
    }

    fn create_rule(&mut self, fields: Fields, product: Product, resources: &str) -> CreateRule {
        self.only_for(fields, "scripts", product == Product::InstanceSnapshots, "snapshot policies for instances");
        let interval = self.number(fields, "interval");
        let rule = CreateRule {
            location: self.word(fields, "location").map(Into::into),
            interval,
            interval_unit: self.word(fields, "interval_unit").or(interval.map(|_| "HOURS")).map(Into::into),
            times: self.texts(fields, "times"),
            cron_expression: self.text(fields, "cron_expression"),
            scripts: self.block(fields, "scripts").map(|script| self.script(script)).into_iter().collect(),
        };
        let by_interval = ["interval", "interval_unit", "times"].into_iter().find(|key| fields.get(key).is_some());
        match (fields.get("cron_expression"), by_interval) {
            (Some(_), Some(key)) => {
                self.error(fields.span(key), format!("`{key}` cannot stand beside `cron_expression`"), "keep one")
            }
            (None, _) if fields.get("interval").is_none() && fields.all_known => {
                self.error(
                    fields.node.span,
                    "this create_rule has no frequency",
                    "add `interval` or `cron_expression`",
                );
            }
            _ => {}
        }
        if interval.is_some_and(|hours| 24 % hours != 0) {
            self.error(fields.span("interval"), "DLM has no such `interval`", "use 1, 2, 3, 4, 6, 8, 12 or 24");
        }
        let is_time = |time: &String| {
            time.len() == 5 && chrono::NaiveTime::parse_from_str(time, "%H:%M").is_ok() && !time.contains(' ')
        };
        if rule.times.len() > 1 || !rule.times.iter().all(is_time) {
            let mend = "write it as `\"09:30\"` (UTC); for more runs, use a shorter interval or a cron expression";
            self.error(fields.span("times"), "`times` takes one time, as hh:mm", mend);
        }
        if let Some(Err(reason)) = rule.cron_expression.as_deref().map(Cron::parse) {
            let mend = "write `cron(minute hour day month weekday year)`, as in `cron(30 1 * * ? *)`";
            self.error(
                fields.span("cron_expression"),
                format!("DLM would refuse this `cron_expression`: {reason}"),
                mend,
            );
        }
        if let Some(place) = rule.location.as_deref().filter(|place| *place != "CLOUD" && !place.starts_with(resources))
        {
            let message = format!("snapshots cannot go to {place} from resources in {resources}");
            self.error(
                fields.span("location"),
                message,
                "use CLOUD, or set the policy's `resource_locations` to match",
            );
        }
        rule
    }

    fn script(&mut self, fields: Fields) -> Script {
        let stages = self.list(fields, "stages").into_iter();
        let mut stages: Vec<String> =
            stages.filter_map(|node| self.word_at(node, fields, "stages").map(Into::into)).collect();
        stages.sort();
        stages.dedup();
        let execution_handler = self.text(fields, "execution_handler");
        if execution_handler.as_ref().is_some_and(|name| !(3..=200).contains(&name.len()) || name.contains(' ')) {
            self.error(fields.span("execution_handler"), "no SSM document has this name", "give its name or ARN");
        }
        Script {
            stages,
            execution_handler_service: self.word(fields, "execution_handler_service").map(Into::into),
            execution_handler: execution_handler.unwrap_or_default(),
            execute_operation_on_script_failure: self.boolean(fields, "execute_operation_on_script_failure"),
            execution_timeout: self.number(fields, "execution_timeout"),
            maximum_retry_count: self.number(fields, "maximum_retry_count"),
        }
    }

    /// An interval with its unit, up to DLM's 100 years.
    fn age(&mut self, fields: Fields, key: &str) -> Retention {
        let unit_key = format!("{key}_unit");
        let (interval, unit) = (self.number(fields, key), self.word(fields, &unit_key));
        if fields.get(key).is_some() != fields.get(&unit_key).is_some() && fields.all_known {
            let mend = "give both; the unit is DAYS, WEEKS, MONTHS or YEARS";
            self.error(fields.span(key), format!("`{key}` and `{unit_key}` go together"), mend);
        }
        let age = Retention { count: None, interval, interval_unit: unit.map(Into::into) };
        if age.exceeds_years(100) {
            let mend = "use at most 36500 days, 5200 weeks, 1200 months or 100 years";
            self.error(fields.span(key), format!("this `{key}` passes DLM's limit of 100 years"), mend);
        }
        age
    }

    fn retention(&mut self, fields: Fields, may_be_zero: bool) -> Option<Retention> {
        let retention = self
            .cleanly(|reader| Retention { count: reader.number(fields, "count"), ..reader.age(fields, "interval") })?;
        match (retention.count, retention.interval) {
            (Some(_), Some(_)) => {
                self.error(fields.span("interval"), "`count` and `interval` cannot stand together", "keep one")
            }
            (None, None) if fields.all_known => {
                self.error(fields.node.span, "this needs a count or an age", "add `count` or `interval`")
            }
            (Some(0), _) | (_, Some(0)) if !may_be_zero => {
                self.error(
                    fields.node.span,
                    "a `count` or `interval` of 0 keeps nothing",
                    "use 1 or more; 0 is only for archiving at once",
                );
            }
            _ => return Some(retention),
        }
        None
    }

    fn check_deprecation(&mut self, fields: Fields, deprecate: Option<&Retention>, retain: Option<&Retention>) {
        let (Some(deprecate), Some(retain)) = (deprecate, retain) else { return };
        let alike = deprecate.count.is_some() == retain.count.is_some();
        if !alike || deprecate.count > retain.count || deprecate.days() > retain.days() || deprecate.exceeds_years(10) {
            let mend = "count both or age both; deprecate no later than the AMI is deleted, and within 10 years";
            self.error(fields.span("deprecate_rule"), "this `deprecate_rule` does not fit its `retain_rule`", mend);
        }
    }

    fn archive_rule(&mut self, fields: Fields, schedule: &Schedule) -> Option<ArchiveRule> {
        let rule = self.block(fields, "archive_rule")?;
        let rule = self.block(rule, "archive_retain_rule")?;
        let tier_fields = self.block(rule, "retention_archive_tier")?;
        let tier = self.retention(tier_fields, false)?;
        let months_apart = match schedule.create_rule.as_ref()?.cron_expression.as_deref() {
            Some(expression) => Cron::parse(expression).ok()?.months_apart(),
            None => None,
        };
        let Some(months_apart) = months_apart else {
            let mend = "use a monthly or yearly `cron_expression`, as in `cron(0 3 1 * ? *)`";
            self.error(fields.span("archive_rule"), "DLM archives only snapshots made 28 days apart or more", mend);
            return None;
        };
        if tier.days().or(tier.count.map(|count| i64::from(count) * i64::from(months_apart) * 30)) < Some(90) {
            self.error(tier_fields.node.span, "snapshots must stay in the archive for 90 days", "keep them longer");
        }
        if schedule.retain_rule.as_ref().is_some_and(|retain| retain.count.is_some() != tier.count.is_some()) {
            let message = "DLM may refuse an archive kept by count beside a schedule kept by age, or the reverse";
            self.found.warn(tier_fields.node.span, message, "use one kind for both");
        }
        Some(ArchiveRule { retain_rule: ArchiveRetainRule { retention_archive_tier: tier } })
    }

    fn fast_restore(&mut self, fields: Fields) -> FastRestoreRule {
        let Retention { count, interval, interval_unit } = self.retention(fields, false).unwrap_or_default();
        let availability_zones = self.texts(fields, "availability_zones");
        let availability_zone_ids = self.texts(fields, "availability_zone_ids");
        if !matches!((availability_zones.len(), availability_zone_ids.len()), (1..=10, 0) | (0, 1..=10)) {
            self.error(
                fields.span("availability_zones"),
                "fast restore takes 1 to 10 zones",
                "list them by name or by id",
            );
        }
        FastRestoreRule { count, interval, interval_unit, availability_zones, availability_zone_ids }
    }

    fn copy_rule(&mut self, fields: Fields, product: Product) -> CopyRule {
        self.only_for(fields, "deprecate_rule", product == Product::Amis, "AMI policies");
        let place = self.text(fields, "target").or(self.text(fields, "target_region"));
        if fields.get("target").is_some() == fields.get("target_region").is_some() && fields.all_known {
            self.error(fields.node.span, "a copy needs exactly one destination", "give `target`, as in `eu-west-1`");
        }
        let is_outpost = |place: &str| product != Product::Amis && place.starts_with("arn:");
        if let Some(place) =
            place.as_deref().filter(|place| !crate::engine::payloads::is_region(place) && !is_outpost(place))
        {
            self.error(fields.span("target"), format!("{} is not a region", quoted(place)), "write it as `eu-west-1`");
        } else if let Some(place) = place.as_deref().filter(|place| !REGIONS.contains(place) && !is_outpost(place)) {
            self.warn_of_unknown_region(fields.span("target"), place);
        }
        // DLM wants the destination under one name for AMIs and another for snapshots.
        let (target, target_region) = if product == Product::Amis { (None, place) } else { (place, None) };
        let rule = CopyRule {
            target,
            target_region,
            encrypted: self.boolean(fields, "encrypted").unwrap_or_default(),
            cmk_arn: self.arn(fields, "cmk_arn", "kms", "key/"),
            copy_tags: self.boolean(fields, "copy_tags"),
            retain_rule: self.block(fields, "retain_rule").map(|rule| self.age(rule, "interval")),
            deprecate_rule: self.block(fields, "deprecate_rule").map(|rule| self.age(rule, "interval")),
        };
        self.check_deprecation(fields, rule.deprecate_rule.as_ref(), rule.retain_rule.as_ref());
        rule
    }

    fn share_rule(&mut self, fields: Fields) -> ShareRule {
        let target_accounts = self.texts(fields, "target_accounts");
        if fields.get("target_accounts").is_some()
            && (target_accounts.is_empty() || !target_accounts.iter().all(|id| is_account_id(id)))
        {
            self.error(fields.span("target_accounts"), "sharing needs account ids", "list ids of twelve digits");
        }
        let age = self.age(fields, "unshare_interval");
        ShareRule { target_accounts, unshare_interval: age.interval, unshare_interval_unit: age.interval_unit }
    }
}
