//! The checks that AWS makes on requests, so that the offline account rejects the same ones. This module deliberately
//! shares no code with the validation of the rules table, so that tests can compare the two.

use std::collections::HashSet;

use crate::kinds::buckets::LifecycleRule;
use crate::kinds::policies::AMIS;
use crate::kinds::policies::model::{Definition, Details, Retention, Schedule};
use crate::model::{Characters, TagLimits, Tags};

type Acceptance = Result<(), &'static str>;

fn need(holds: bool, otherwise: &'static str) -> Acceptance {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn distinct<T: Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.all(|item| seen.insert(item))
}

pub fn tags(current: &Tags, added: &Tags, limits: TagLimits) -> Acceptance {
    need(!added.is_empty(), "the request has no tags")?;
    need(added.len() <= limits.in_a_call, "too many tags for one call")?;
    for (key, value) in added {
        need(limits.empty_values || !value.is_empty(), "a tag value is empty")?;
        need(!key.to_lowercase().starts_with("aws:"), "aws: keys are reserved")?;
        need(
            (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256,
            "a tag key is empty, or a key or value is too long",
        )?;
        let legal = |c: char| limits.characters == Characters::Any || c.is_alphanumeric() || " _.:/=+-@".contains(c);
        need(key.chars().chain(value.chars()).all(legal), "a tag has a forbidden character")?;
    }
    let keys: HashSet<_> = current.keys().chain(added.keys()).filter(|key| !key.starts_with("aws:")).collect();
    need(keys.len() <= limits.on_a_resource, "too many tags")
}

pub fn lifecycle(rules: &[LifecycleRule]) -> Acceptance {
    need(rules.len() <= 1000, "too many rules")?;
    need(distinct(rules.iter().filter_map(|rule| rule.id.as_ref())), "two rules have the same ID")?;
    need(rules.iter().all(|rule| rule.filter.is_some() != rule.prefix.is_some()), "a rule needs a Filter or a Prefix")?;
    need(
        rules.iter().all(|rule| rule.filter.is_some() == rules[0].filter.is_some()),
        "either every rule must use Prefix, or every rule must use Filter",
    )?;
    rules.iter().try_for_each(lifecycle_rule)
}

fn lifecycle_rule(rule: &LifecycleRule) -> Acceptance {
    need(rule.id().chars().count() <= 255, "a rule ID is too long")?;
    let filter = rule.filter.clone().unwrap_or_default();
    let expiry = rule.expiration.clone().unwrap_or_default();
    let and = filter.and.clone().unwrap_or_default();
    let count = |present: &[bool]| present.iter().filter(|present| **present).count();
    let sizes = [filter.object_size_greater_than, filter.object_size_less_than].map(|size| size.is_some());
    let and_sizes = [and.object_size_greater_than, and.object_size_less_than].map(|size| size.is_some());
    need(
        count(&sizes) + count(&[filter.prefix.is_some(), filter.tag.is_some(), filter.and.is_some()]) <= 1,
        "a Filter with several conditions must put them in And",
    )?;
    need(
        filter.and.is_none() || count(&and_sizes) + and.tags.len() + and.prefix.iter().len() >= 2,
        "And needs at least two conditions",
    )?;
    need(distinct(and.tags.iter().map(|tag| &tag.key)), "a tag key is repeated")?;
    need(
        and_sizes != [true; 2] || and.object_size_greater_than < and.object_size_less_than,
        "ObjectSizeGreaterThan must be below ObjectSizeLessThan",
    )?;
    let has_tag_or_size_filter = count(&sizes) + count(&and_sizes) + and.tags.len() + filter.tag.iter().len() > 0;
    let cleans_up = rule.abort_incomplete_multipart_upload.is_some() || expiry.expired_object_delete_marker.is_some();
    need(
        !(has_tag_or_size_filter && cleans_up),
        "a rule that aborts uploads or removes delete markers cannot filter by tag or size",
    )?;
    let kinds = count(&[expiry.days.is_some(), expiry.date.is_some(), expiry.expired_object_delete_marker.is_some()]);
    need(kinds == rule.expiration.iter().len(), "an Expiration must have exactly one member")?;
    let moves = rule.transitions.len() + rule.noncurrent_version_transitions.len();
    need(cleans_up || kinds + moves > 0 || rule.noncurrent_version_expiration.is_some(), "a rule needs an action")?;
    let noncurrent = rule.noncurrent_version_expiration.as_ref();
    need(
        expiry.days.is_none_or(|days| days >= 1) && noncurrent.is_none_or(|old| old.noncurrent_days >= Some(1)),
        "the number of days must be at least 1",
    )?;
    need(
        distinct(rule.transitions.iter().map(|step| &step.storage_class)),
        "two transitions have the same storage class",
    )?;
    need(
        distinct(rule.noncurrent_version_transitions.iter().map(|step| &step.storage_class)),
        "two transitions have the same storage class",
    )?;
    need(
        rule.abort_incomplete_multipart_upload.iter().all(|abort| abort.days_after_initiation >= Some(1)),
        "the number of days must be at least 1",
    )?;
    for step in &rule.noncurrent_version_transitions {
        need(
            noncurrent.is_none_or(|old| old.noncurrent_days > step.noncurrent_days),
            "the expiration must come after every transition",
        )?;
    }
    for step in &rule.transitions {
        need(step.days.is_some() != step.date.is_some(), "a transition needs either Days or Date")?;
        let by_date = step.date.is_some();
        need(rule.transitions.iter().all(|other| other.date.is_some() == by_date), "a rule cannot mix Days and Date")?;
        need(if by_date { expiry.days.is_none() } else { expiry.date.is_none() }, "a rule cannot mix Days and Date")?;
        need(
            (expiry.days, expiry.date) == (None, None) || (expiry.days, expiry.date) > (step.days, step.date),
            "the expiration must come after every transition",
        )?;
        let stay = [("STANDARD_IA", 30), ("GLACIER_IR", 90), ("GLACIER", 90)]
            .into_iter()
            .find(|(class, _)| *class == step.storage_class);
        if let (Some((_, stay)), Some(days)) = (stay, step.days) {
            let mut later = rule.transitions.iter().filter(|other| *other != step).filter_map(|other| other.days);
            need(
                later.all(|next| next < days || next - days >= stay),
                "a transition comes before the previous class's minimum storage duration ends",
            )?;
        }
    }
    Ok(())
}

fn is_valid_dlm_text(text: &str, most: usize) -> bool {
    (1..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-".contains(&byte))
}

pub fn policy(policy: &Definition) -> Acceptance {
    let details = &policy.policy_details;
    need(
        is_valid_dlm_text(&policy.description, 500) && policy.execution_role_arn.starts_with("arn:"),
        "the Description or the role ARN is invalid",
    )?;
    need(
        details.resource_types.len() == 1 && details.resource_locations.len() <= 1,
        "a policy needs one resource type and at most one location",
    )?;
    need((1..=50).contains(&details.target_tags.len()), "a policy needs 1 to 50 target tags")?;
    need(details.target_tags.iter().all(|tag| !tag.key.contains(['\\', '='])), "a target tag key has \\ or =")?;
    need(
        (1..=4).contains(&details.schedules.len()) && distinct(details.schedules.iter().map(|s| &s.name)),
        "a policy needs 1 to 4 schedules with distinct names",
    )?;
    need(
        details.schedules.iter().filter(|schedule| schedule.archive_rule.is_some()).count() <= 1,
        "only one schedule may have an archive rule",
    )?;
    details.schedules.iter().try_for_each(|each| schedule(details, each))
}

fn schedule(details: &Details, schedule: &Schedule) -> Acceptance {
    let amis = details.policy_type() == AMIS;
    let volumes = details.resource_types == ["VOLUME"];
    let create = schedule.create_rule.clone().unwrap_or_default();
    let retain = schedule.retain_rule.clone().unwrap_or_default();
    need(
        is_valid_dlm_text(&schedule.name, 120) && !(amis && volumes),
        "a schedule's Name is invalid, or an AMI policy targets volumes",
    )?;
    need(
        create.interval.is_some() != create.cron_expression.is_some() && create.times.len() <= 1,
        "a CreateRule needs either Interval or CronExpression, and at most one start time",
    )?;
    need(
        create
            .interval
            .is_none_or(|hours| [1, 2, 3, 4, 6, 8, 12, 24].contains(&hours) && create.interval_unit.is_some()),
        "Interval must be 1, 2, 3, 4, 6, 8, 12 or 24, and needs an IntervalUnit",
    )?;
    need(
        retain.count.is_some() != retain.interval.is_some()
            && retain.interval.is_some() == retain.interval_unit.is_some(),
        "a RetainRule needs either Count, or Interval and IntervalUnit",
    )?;
    need(
        retain.count <= Some(1000) && (retain.count.or(retain.interval) > Some(0) || schedule.archive_rule.is_some()),
        "Count must be at most 1000, and a retention of 0 needs an ArchiveRule",
    )?;
    need(schedule.variable_tags.is_empty() || !volumes, "a volume policy cannot have VariableTags")?;
    need(
        schedule.archive_rule.is_none() || volumes && create.cron_expression.is_some(),
        "an ArchiveRule needs a volume policy and a CronExpression",
    )?;
    need(
        if amis {
            schedule.fast_restore_rule.is_none() && schedule.share_rules.is_empty()
        } else {
            schedule.deprecate_rule.is_none()
        },
        "a schedule has a rule that this policy type does not support",
    )?;
    need(schedule.cross_region_copy_rules.len() <= 3, "a schedule allows at most 3 cross-region copy rules")?;
    let in_cloud = create.location.as_deref().is_none_or(|place| place == "CLOUD");
    need(
        in_cloud || schedule.cross_region_copy_rules.is_empty(),
        "snapshots in a Local Zone or Outpost cannot be copied to another region",
    )?;
    need(!amis || details.resource_locations != ["LOCAL_ZONE"], "an AMI policy cannot target a Local Zone")?;
    let mut copies = schedule.cross_region_copy_rules.iter();
    need(
        copies.all(|copy| copy.target_region.is_some() == amis && copy.target.is_some() != amis),
        "a copy rule needs TargetRegion in an AMI policy, and Target in a snapshot policy",
    )
}

pub fn policy_update(old: &Details, new: &Details) -> Acceptance {
    need(
        old.policy_type() == new.policy_type() && old.resource_types == new.resource_types,
        "the policy type and resource type cannot change",
    )?;
    let by_count = |schedule: &Schedule| schedule.retain_rule.as_ref().map(Retention::by_count);
    let mut schedules = new.schedules.iter();
    need(
        schedules.all(|new| old.schedule(&new.name).is_none_or(|old| by_count(old) == by_count(new))),
        "retention cannot change between a count and an age",
    )
}
