//! Reads the schedules of a snapshot policy.

use std::collections::BTreeMap;

use super::MAX_POLICY_TAGS;
use super::cron::Cron;
use super::model::{
    ArchiveRetainRule, ArchiveRule, CopyRule, CreateRule, FastRestoreRule, Retention, Schedule, Script, ShareRule,
};
use super::read_fields::{PolicyContext, Product, check_dlm_text, ec2_tags, only_for, read_arn, text_or_arn};
use crate::document::{did_you_mean, quoted};
use crate::model::{REGIONS, is_account_id, is_region};
use crate::rules::{Fields, Reader};

/// Returns a policy's schedules, and a map from each schedule's name to its `reduce_count_to` values.
pub fn read_schedules(
    reader: &mut Reader,
    policy: Fields,
    parent: PolicyContext,
) -> (Vec<Schedule>, BTreeMap<String, Vec<i32>>) {
    if policy.get("schedule").is_some_and(|node| !(1..=4).contains(&node.items().len())) {
        reader.error(policy.span("schedule"), "a policy must have 1 to 4 schedules", "add one, or split the policy");
    }
    let mut schedules = Vec::<Schedule>::new();
    let mut consents = BTreeMap::new();
    for (name, fields) in reader.named_blocks(policy, "schedule") {
        if !name.is_empty() {
            check_dlm_text(reader, &name, 120, fields.span("name"), "schedule name", "");
        }
        let errors = reader.found.errors_raised();
        let schedule = read_schedule(reader, name.clone(), fields, parent.product, parent.location);
        if reader.found.errors_raised() == errors {
            check_copied_tags(reader, fields, &schedule, parent);
            check_location_and_role(reader, fields, &schedule, parent);
        }
        if schedule.archive_rule.is_some() && schedules.iter().any(|other| other.archive_rule.is_some()) {
            reader.error(fields.span("archive_rule"), "only one schedule of a policy may archive", "keep one");
        }
        let counts = reader.list(fields, "reduce_count_to").into_iter();
        let counts: Vec<i32> = counts.filter_map(|node| reader.number_at(node, fields, "reduce_count_to")).collect();
        if counts.iter().any(|count| !schedule.counts().contains(&Some(*count))) {
            let message = "`reduce_count_to` differs from the schedule's retention count, so it has no effect";
            reader.found.warn(
                fields.span("reduce_count_to"),
                message,
                "set both to the same number, or remove `reduce_count_to`",
            );
        }
        consents.insert(name, counts);
        schedules.push(schedule);
    }
    (schedules, consents)
}

/// Checks for tag keys that a snapshot would get twice: once copied from the volume or instance by `copy_tags`, and
/// once from `tags_to_add` or `variable_tags`. DLM accepts such a policy, but fails when it runs, and sets the policy's
/// state to ERROR.
fn check_copied_tags(reader: &mut Reader, fields: Fields, schedule: &Schedule, parent: PolicyContext) {
    if schedule.copy_tags != Some(true) {
        return;
    }
    for (field, added) in [("tags_to_add", &schedule.tags_to_add), ("variable_tags", &schedule.variable_tags)] {
        let fix = "use keys that the volumes or instances never have, or remove `copy_tags`";
        if let Some(tag) = added.iter().find(|tag| parent.targets.iter().any(|target| target.key == tag.key)) {
            let key = quoted(&tag.key);
            let message = format!(
                "each snapshot would get the tag {key} twice: this schedule adds it, and `copy_tags` copies it from \
                 the volume or instance; DLM fails on a duplicate key, which stops every backup"
            );
            reader.refuse(fields.span(field), message, fix);
        } else if !added.is_empty() {
            let keys: Vec<_> = added.iter().map(|tag| quoted(&tag.key)).collect();
            let message = format!(
                "if a volume or instance has the tag {}, DLM fails and puts the policy in ERROR, because this schedule \
                 both copies and adds that key",
                keys.join(" or ")
            );
            reader.found.warn(fields.span(field), message, fix);
        }
    }
}

/// Checks that the snapshot location allows cross-region copies, and that the policy's role can run the schedule's
/// scripts and use its KMS keys.
fn check_location_and_role(reader: &mut Reader, fields: Fields, schedule: &Schedule, parent: PolicyContext) {
    let create = schedule.create_rule.clone().unwrap_or_default();
    let copies = &schedule.cross_region_copy_rules;
    let at_copies = fields.span("cross_region_copy_rule");
    if let Some(place) = create.location.filter(|place| place != "CLOUD" && !copies.is_empty()) {
        let message = format!("DLM cannot copy snapshots that are kept in {place}");
        reader.refuse(at_copies, message, "use `location: CLOUD`, or remove the copies");
    }
    if !parent.has_role && !create.scripts.is_empty() {
        let message =
            "the stack's DLM role cannot run `scripts`, so DLM would make snapshots without them and report no error";
        let fix = "set `execution_role_arn` to a role with AWSDataLifecycleManagerSSMFullAccess";
        reader.forbid(fields.span("create_rule"), message, fix);
    }
    if !parent.has_role && copies.iter().any(|copy| copy.cmk_arn.is_some()) {
        let message = "the stack's role can use the KMS key in `cmk_arn` only if the key policy allows it";
        reader.found.warn(
            at_copies,
            message,
            "allow the stack's DlmRoleArn in the key policy, and set `execution_role_arn` to that role",
        );
    }
}

fn read_schedule(reader: &mut Reader, name: String, fields: Fields, product: Product, location: &str) -> Schedule {
    only_for(reader, fields, "variable_tags", product != Product::VolumeSnapshots, "policies for instances");
    only_for(reader, fields, "archive_rule", product == Product::VolumeSnapshots, "snapshot policies for volumes");
    only_for(reader, fields, "fast_restore_rule", product != Product::Amis, "snapshot policies");
    only_for(reader, fields, "share_rule", product != Product::Amis, "snapshot policies");
    only_for(reader, fields, "deprecate_rule", product == Product::Amis, "AMI policies");
    let archives = fields.get("archive_rule").is_some();
    let copies = reader.blocks(fields, "cross_region_copy_rule");
    if let Some(extra) = copies.get(3) {
        reader.error(extra.node.span, "DLM's limit is 3 copies per schedule", "use fewer");
    }
    let mut schedule = Schedule {
        name,
        copy_tags: reader.boolean(fields, "copy_tags"),
        tags_to_add: ec2_tags(reader, fields, "tags_to_add", MAX_POLICY_TAGS),
        variable_tags: ec2_tags(reader, fields, "variable_tags", MAX_POLICY_TAGS),
        create_rule: reader.block(fields, "create_rule").map(|rule| create_rule(reader, rule, product, location)),
        retain_rule: reader.block(fields, "retain_rule").and_then(|rule| read_retention(reader, rule, archives)),
        fast_restore_rule: reader.block(fields, "fast_restore_rule").map(|rule| fast_restore(reader, rule)),
        cross_region_copy_rules: copies.into_iter().map(|rule| copy_rule(reader, rule, product)).collect(),
        share_rules: reader.block(fields, "share_rule").map(|rule| share_rule(reader, rule)).into_iter().collect(),
        deprecate_rule: reader.block(fields, "deprecate_rule").and_then(|rule| read_retention(reader, rule, false)),
        archive_rule: None,
    };
    schedule.archive_rule = archive_rule(reader, fields, &schedule);
    if schedule.variable_tags.iter().any(|tag| !matches!(tag.value.as_str(), "$(instance-id)" | "$(timestamp)")) {
        let message = "a variable tag's value must be `$(instance-id)` or `$(timestamp)`";
        reader.error(fields.span("variable_tags"), message, "put fixed values in `tags_to_add`");
    }
    check_deprecation(reader, fields, schedule.deprecate_rule.as_ref(), schedule.retain_rule.as_ref());
    schedule
}

fn create_rule(reader: &mut Reader, fields: Fields, product: Product, resources: &str) -> CreateRule {
    only_for(reader, fields, "scripts", product == Product::InstanceSnapshots, "snapshot policies for instances");
    let interval = reader.number(fields, "interval");
    let rule = CreateRule {
        location: reader.word(fields, "location").map(Into::into),
        interval,
        interval_unit: reader.word(fields, "interval_unit").or(interval.map(|_| "HOURS")).map(Into::into),
        times: reader.texts(fields, "times"),
        cron_expression: reader.text(fields, "cron_expression"),
        scripts: reader.block(fields, "scripts").map(|script| read_script(reader, script)).into_iter().collect(),
    };
    let by_interval = ["interval", "interval_unit", "times"].into_iter().find(|key| fields.get(key).is_some());
    match (fields.get("cron_expression"), by_interval) {
        (Some(_), Some(key)) => {
            reader.error(fields.span(key), format!("`{key}` cannot be used with `cron_expression`"), "keep one")
        }
        (None, _) if fields.get("interval").is_none() && fields.all_known => {
            reader.error(fields.node.span, "this create_rule has no frequency", "add `interval` or `cron_expression`");
        }
        _ => {}
    }
    if interval.is_some_and(|hours| 24 % hours != 0) {
        reader.error(fields.span("interval"), "DLM does not support this `interval`", "use 1, 2, 3, 4, 6, 8, 12 or 24");
    }
    let is_time = |time: &String| {
        time.len() == 5 && chrono::NaiveTime::parse_from_str(time, "%H:%M").is_ok() && !time.contains(' ')
    };
    if rule.times.len() > 1 || !rule.times.iter().all(is_time) {
        let fix = "write it as `\"09:30\"` (UTC); for more runs, use a shorter interval or a cron expression";
        reader.error(fields.span("times"), "`times` takes one time, as hh:mm", fix);
    }
    if let Some(Err(reason)) = rule.cron_expression.as_deref().map(Cron::parse) {
        let fix = "write `cron(minute hour day month weekday year)`, as in `cron(30 1 * * ? *)`";
        reader.error(fields.span("cron_expression"), format!("DLM would refuse this `cron_expression`: {reason}"), fix);
    }
    if let Some(place) = rule.location.as_deref().filter(|place| *place != "CLOUD" && !place.starts_with(resources)) {
        let message = format!("snapshots of resources in {resources} cannot be stored in {place}");
        reader.error(fields.span("location"), message, "use CLOUD, or set the policy's `resource_locations` to match");
    }
    rule
}

fn read_script(reader: &mut Reader, fields: Fields) -> Script {
    let stages = reader.list(fields, "stages").into_iter();
    let mut stages: Vec<String> =
        stages.filter_map(|node| reader.word_at(node, fields, "stages").map(Into::into)).collect();
    stages.sort();
    stages.dedup();
    let execution_handler = reader.text(fields, "execution_handler");
    if execution_handler.as_ref().is_some_and(|name| !(3..=200).contains(&name.len()) || name.contains(' ')) {
        reader.error(
            fields.span("execution_handler"),
            "this is not a valid SSM document name",
            "use the document's name or ARN",
        );
    }
    Script {
        stages,
        execution_handler_service: reader.word(fields, "execution_handler_service").map(Into::into),
        execution_handler: execution_handler.unwrap_or_default(),
        execute_operation_on_script_failure: reader.boolean(fields, "execute_operation_on_script_failure"),
        execution_timeout: reader.number(fields, "execution_timeout"),
        maximum_retry_count: reader.number(fields, "maximum_retry_count"),
    }
}

/// Reads an age from the fields `<key>` and `<key>_unit`, and checks it against DLM's limit of 100 years.
fn read_age(reader: &mut Reader, fields: Fields, key: &str) -> Retention {
    let unit_key = format!("{key}_unit");
    let interval = reader.number(fields, key);
    let unit = reader.word(fields, &unit_key);
    if fields.get(key).is_some() != fields.get(&unit_key).is_some() && fields.all_known {
        let fix = "set both; the unit is DAYS, WEEKS, MONTHS or YEARS";
        reader.error(fields.span(key), format!("`{key}` and `{unit_key}` must be used together"), fix);
    }
    let age = Retention { count: None, interval, interval_unit: unit.map(Into::into) };
    if age.exceeds_years(100) {
        let fix = "use at most 36500 days, 5200 weeks, 1200 months or 100 years";
        reader.error(fields.span(key), format!("this `{key}` exceeds DLM's limit of 100 years"), fix);
    }
    age
}

fn read_retention(reader: &mut Reader, fields: Fields, may_be_zero: bool) -> Option<Retention> {
    let retention = reader.cleanly(|reader| Retention {
        count: reader.number(fields, "count"),
        ..read_age(reader, fields, "interval")
    })?;
    match (retention.count, retention.interval) {
        (Some(_), Some(_)) => {
            reader.error(fields.span("interval"), "`count` and `interval` cannot be used together", "keep one")
        }
        (None, None) if fields.all_known => {
            reader.error(fields.node.span, "this rule needs a count or an age", "add `count` or `interval`")
        }
        (Some(0), _) | (_, Some(0)) if !may_be_zero => {
            reader.error(
                fields.node.span,
                "a `count` or `interval` of 0 keeps nothing",
                "use 1 or more; 0 is allowed only in the `retain_rule` of a schedule that has an `archive_rule`",
            );
        }
        _ => return Some(retention),
    }
    None
}

fn check_deprecation(reader: &mut Reader, fields: Fields, deprecate: Option<&Retention>, retain: Option<&Retention>) {
    let (Some(deprecate), Some(retain)) = (deprecate, retain) else { return };
    let alike = deprecate.count.is_some() == retain.count.is_some();
    if !alike || deprecate.count > retain.count || deprecate.days() > retain.days() || deprecate.exceeds_years(10) {
        let fix = "use `count` in both or `interval` in both; deprecate no later than deletion, and within 10 years";
        reader.error(
            fields.span("deprecate_rule"),
            "DLM would refuse this `deprecate_rule` together with its `retain_rule`",
            fix,
        );
    }
}

fn archive_rule(reader: &mut Reader, fields: Fields, schedule: &Schedule) -> Option<ArchiveRule> {
    let rule = reader.block(fields, "archive_rule")?;
    let rule = reader.block(rule, "archive_retain_rule")?;
    let tier_fields = reader.block(rule, "retention_archive_tier")?;
    let tier = read_retention(reader, tier_fields, false)?;
    let months_apart = match schedule.create_rule.as_ref()?.cron_expression.as_deref() {
        Some(expression) => Cron::parse(expression).ok()?.months_apart(),
        None => None,
    };
    let Some(months_apart) = months_apart else {
        let fix = "use a monthly or yearly `cron_expression`, as in `cron(0 3 1 * ? *)`";
        reader.error(fields.span("archive_rule"), "DLM archives only snapshots made 28 days apart or more", fix);
        return None;
    };
    if tier.days().or(tier.count.map(|count| i64::from(count) * i64::from(months_apart) * 30)) < Some(90) {
        reader.error(
            tier_fields.node.span,
            "snapshots must stay in the archive for at least 90 days",
            "keep them longer",
        );
    }
    if schedule.retain_rule.as_ref().is_some_and(|retain| retain.count.is_some() != tier.count.is_some()) {
        let message = "DLM may refuse this schedule, because one of `retain_rule` and `archive_rule` uses a count and \
                       the other uses an age";
        reader.found.warn(
            tier_fields.node.span,
            message,
            "use `count` in both `retain_rule` and `archive_rule`, or `interval` in both",
        );
    }
    Some(ArchiveRule { retain_rule: ArchiveRetainRule { retention_archive_tier: tier } })
}

fn fast_restore(reader: &mut Reader, fields: Fields) -> FastRestoreRule {
    let Retention { count, interval, interval_unit } = read_retention(reader, fields, false).unwrap_or_default();
    let availability_zones = reader.texts(fields, "availability_zones");
    let availability_zone_ids = reader.texts(fields, "availability_zone_ids");
    if !matches!((availability_zones.len(), availability_zone_ids.len()), (1..=10, 0) | (0, 1..=10)) {
        reader.error(
            fields.span("availability_zones"),
            "fast restore takes 1 to 10 zones",
            "list them in either `availability_zones` or `availability_zone_ids`, but not both",
        );
    }
    FastRestoreRule { count, interval, interval_unit, availability_zones, availability_zone_ids }
}

fn copy_rule(reader: &mut Reader, fields: Fields, product: Product) -> CopyRule {
    only_for(reader, fields, "deprecate_rule", product == Product::Amis, "AMI policies");
    let place = text_or_arn(reader, fields, "target").or(reader.text(fields, "target_region"));
    if fields.get("target").is_some() == fields.get("target_region").is_some() && fields.all_known {
        reader.error(fields.node.span, "a copy needs exactly one destination", "set only `target`, as in `eu-west-1`");
    }
    let is_outpost = |place: &str| product != Product::Amis && place.starts_with("arn:");
    if let Some(place) = place.as_deref().filter(|place| !is_region(place) && !is_outpost(place)) {
        reader.error(fields.span("target"), format!("{} is not a region", quoted(place)), "write it as `eu-west-1`");
    } else if let Some(place) = place.as_deref().filter(|place| !REGIONS.contains(place) && !is_outpost(place)) {
        let message = format!("tagwright does not know a region named {}", quoted(place));
        reader.found.warn(fields.span("target"), message, did_you_mean(place, REGIONS));
    }
    // DLM takes the destination as `TargetRegion` for AMIs, and as `Target` for snapshots.
    let (target, target_region) = if product == Product::Amis { (None, place) } else { (place, None) };
    let rule = CopyRule {
        target,
        target_region,
        encrypted: reader.boolean(fields, "encrypted").unwrap_or_default(),
        cmk_arn: read_arn(reader, fields, "cmk_arn", "kms", "key/"),
        copy_tags: reader.boolean(fields, "copy_tags"),
        retain_rule: reader.block(fields, "retain_rule").map(|rule| read_age(reader, rule, "interval")),
        deprecate_rule: reader.block(fields, "deprecate_rule").map(|rule| read_age(reader, rule, "interval")),
    };
    check_deprecation(reader, fields, rule.deprecate_rule.as_ref(), rule.retain_rule.as_ref());
    rule
}

fn share_rule(reader: &mut Reader, fields: Fields) -> ShareRule {
    let target_accounts = reader.texts(fields, "target_accounts");
    if fields.get("target_accounts").is_some()
        && (target_accounts.is_empty() || !target_accounts.iter().all(|id| is_account_id(id)))
    {
        reader.error(
            fields.span("target_accounts"),
            "`target_accounts` must list account IDs",
            "list one or more twelve-digit IDs",
        );
    }
    let age = read_age(reader, fields, "unshare_interval");
    ShareRule { target_accounts, unshare_interval: age.interval, unshare_interval_unit: age.interval_unit }
}
