//! Converts snapshot policy details to and from the DLM SDK's types, field by field.

use aws_sdk_dlm::types as sdk;

use super::listed;
use crate::kinds::policies::model::{
    ArchiveRetainRule, ArchiveRule, CopyRule, CreateRule, Details, Exclusions, FastRestoreRule, Parameters, Retention,
    Schedule, Script, ShareRule,
};
use crate::model::Tag;

/// Converts a retention setting (how many snapshots to keep, or for how long) to or from the SDK's types. This is a
/// macro because the SDK has several retention types with the same fields.
macro_rules! retention {
    (from $rule:expr) => {
        Retention { count: $rule.count, ..retention!(age from $rule) }
    };
    (age from $rule:expr) => {
        Retention { count: None, interval: $rule.interval, interval_unit: word(&$rule.interval_unit) }
    };
    ($kind:ident, $rule:expr) => {
        retention!(age $kind, $rule).set_count($rule.count)
    };
    (age $kind:ident, $rule:expr) => {
        sdk::$kind::builder().set_interval($rule.interval).set_interval_unit(variant(&$rule.interval_unit))
    };
}

fn word(value: &Option<impl AsRef<str>>) -> Option<String> {
    value.as_ref().map(|value| value.as_ref().into())
}

fn words(values: &[impl AsRef<str>]) -> Vec<String> {
    values.iter().map(|value| value.as_ref().into()).collect()
}

fn variant<T: for<'a> From<&'a str>>(word: &Option<String>) -> Option<T> {
    word.as_deref().map(T::from)
}

fn variants<T: for<'a> From<&'a str>>(words: &[String]) -> Option<Vec<T>> {
    listed(words, |word| T::from(word))
}

fn tags_from(tags: &[sdk::Tag]) -> Vec<Tag> {
    tags.iter()
        .map(|tag| Tag { key: tag.key().unwrap_or_default().into(), value: tag.value().unwrap_or_default().into() })
        .collect()
}

fn tags_to(tags: &[Tag]) -> Option<Vec<sdk::Tag>> {
    listed(tags, |tag| sdk::Tag::builder().key(&tag.key).value(&tag.value).build())
}

pub fn from_sdk(details: &sdk::PolicyDetails) -> Details {
    Details {
        policy_type: word(&details.policy_type),
        resource_types: words(details.resource_types()),
        resource_locations: words(details.resource_locations()),
        target_tags: tags_from(details.target_tags()),
        schedules: details.schedules().iter().map(schedule_from).collect(),
        parameters: details.parameters().map(|parameters| Parameters {
            exclude_boot_volume: parameters.exclude_boot_volume,
            exclude_data_volume_tags: tags_from(parameters.exclude_data_volume_tags()),
            no_reboot: parameters.no_reboot,
        }),
        resource_type: word(&details.resource_type).filter(|_| details.target_tags().is_empty()),
        exclusions: details
            .exclusions()
            .filter(|_| details.target_tags().is_empty())
            .map(|exclusions| Exclusions { exclude_tags: tags_from(exclusions.exclude_tags()) }),
    }
}

fn schedule_from(schedule: &sdk::Schedule) -> Schedule {
    let script = |script: &sdk::Script| Script {
        stages: words(script.stages()),
        execution_handler_service: word(&script.execution_handler_service),
        execution_handler: script.execution_handler().unwrap_or_default().into(),
        execute_operation_on_script_failure: script.execute_operation_on_script_failure,
        execution_timeout: script.execution_timeout,
        maximum_retry_count: script.maximum_retry_count,
    };
    let copy = |rule: &sdk::CrossRegionCopyRule| CopyRule {
        target: rule.target.clone(),
        target_region: rule.target_region.clone(),
        encrypted: rule.encrypted.unwrap_or_default(),
        cmk_arn: rule.cmk_arn.clone(),
        copy_tags: rule.copy_tags,
        retain_rule: rule.retain_rule().map(|rule| retention!(age from rule)),
        deprecate_rule: rule.deprecate_rule().map(|rule| retention!(age from rule)),
    };
    let share = |rule: &sdk::ShareRule| ShareRule {
        target_accounts: rule.target_accounts().into(),
        unshare_interval: rule.unshare_interval,
        unshare_interval_unit: word(&rule.unshare_interval_unit),
    };
    let tier = schedule.archive_rule().and_then(|rule| rule.retain_rule()?.retention_archive_tier());
    Schedule {
        name: schedule.name().unwrap_or_default().into(),
        copy_tags: schedule.copy_tags,
        tags_to_add: tags_from(schedule.tags_to_add()),
        variable_tags: tags_from(schedule.variable_tags()),
        create_rule: schedule.create_rule().map(|rule| CreateRule {
            location: word(&rule.location),
            interval: rule.interval,
            interval_unit: word(&rule.interval_unit),
            times: rule.times().into(),
            cron_expression: rule.cron_expression.clone(),
            scripts: rule.scripts().iter().map(script).collect(),
        }),
        retain_rule: schedule.retain_rule().map(|rule| retention!(from rule)),
        fast_restore_rule: schedule.fast_restore_rule().map(|rule| FastRestoreRule {
            count: rule.count,
            interval: rule.interval,
            interval_unit: word(&rule.interval_unit),
            availability_zones: rule.availability_zones().into(),
            availability_zone_ids: rule.availability_zone_ids().into(),
        }),
        cross_region_copy_rules: schedule.cross_region_copy_rules().iter().map(copy).collect(),
        share_rules: schedule.share_rules().iter().map(share).collect(),
        deprecate_rule: schedule.deprecate_rule().map(|rule| retention!(from rule)),
        archive_rule: tier.map(|tier| ArchiveRule {
            retain_rule: ArchiveRetainRule { retention_archive_tier: retention!(from tier) },
        }),
    }
}

pub fn to_sdk(details: &Details) -> sdk::PolicyDetails {
    sdk::PolicyDetails::builder()
        .set_policy_type(variant(&details.policy_type))
        .set_resource_types(variants(&details.resource_types))
        .set_resource_locations(variants(&details.resource_locations))
        .set_target_tags(tags_to(&details.target_tags))
        .set_schedules(listed(&details.schedules, schedule_to))
        .set_parameters(details.parameters.as_ref().map(|parameters| {
            sdk::Parameters::builder()
                .set_exclude_boot_volume(parameters.exclude_boot_volume)
                .set_exclude_data_volume_tags(tags_to(&parameters.exclude_data_volume_tags))
                .set_no_reboot(parameters.no_reboot)
                .build()
        }))
        .build()
}

fn create_rule_to(rule: &CreateRule) -> sdk::CreateRule {
    sdk::CreateRule::builder()
        .set_location(variant(&rule.location))
        .set_interval(rule.interval)
        .set_interval_unit(variant(&rule.interval_unit))
        .set_times(listed(&rule.times, String::clone))
        .set_cron_expression(rule.cron_expression.clone())
        .set_scripts(listed(&rule.scripts, |script| {
            sdk::Script::builder()
                .set_stages(variants(&script.stages))
                .set_execution_handler_service(variant(&script.execution_handler_service))
                .execution_handler(&script.execution_handler)
                .set_execute_operation_on_script_failure(script.execute_operation_on_script_failure)
                .set_execution_timeout(script.execution_timeout)
                .set_maximum_retry_count(script.maximum_retry_count)
                .build()
        }))
        .build()
}

fn schedule_to(schedule: &Schedule) -> sdk::Schedule {
    sdk::Schedule::builder()
        .name(&schedule.name)
        .set_copy_tags(schedule.copy_tags)
        .set_tags_to_add(tags_to(&schedule.tags_to_add))
        .set_variable_tags(tags_to(&schedule.variable_tags))
        .set_create_rule(schedule.create_rule.as_ref().map(create_rule_to))
        .set_retain_rule(schedule.retain_rule.as_ref().map(|rule| retention!(RetainRule, rule).build()))
        .set_fast_restore_rule(schedule.fast_restore_rule.as_ref().map(|rule| {
            retention!(FastRestoreRule, rule)
                .set_availability_zones(listed(&rule.availability_zones, String::clone))
                .set_availability_zone_ids(listed(&rule.availability_zone_ids, String::clone))
                .build()
        }))
        .set_cross_region_copy_rules(listed(&schedule.cross_region_copy_rules, |rule| {
            sdk::CrossRegionCopyRule::builder()
                .set_target(rule.target.clone())
                .set_target_region(rule.target_region.clone())
                .encrypted(rule.encrypted)
                .set_cmk_arn(rule.cmk_arn.clone())
                .set_copy_tags(rule.copy_tags)
                .set_retain_rule(
                    rule.retain_rule.as_ref().map(|rule| retention!(age CrossRegionCopyRetainRule, rule).build()),
                )
                .set_deprecate_rule(
                    rule.deprecate_rule.as_ref().map(|rule| retention!(age CrossRegionCopyDeprecateRule, rule).build()),
                )
                .build()
        }))
        .set_share_rules(listed(&schedule.share_rules, |rule| {
            sdk::ShareRule::builder()
                .set_target_accounts(Some(rule.target_accounts.clone()))
                .set_unshare_interval(rule.unshare_interval)
                .set_unshare_interval_unit(variant(&rule.unshare_interval_unit))
                .build()
        }))
        .set_deprecate_rule(schedule.deprecate_rule.as_ref().map(|rule| retention!(DeprecateRule, rule).build()))
        .set_archive_rule(schedule.archive_rule.as_ref().map(|rule| {
            let tier = retention!(RetentionArchiveTier, rule.retain_rule.retention_archive_tier).build();
            sdk::ArchiveRule::builder()
                .retain_rule(sdk::ArchiveRetainRule::builder().retention_archive_tier(tier).build())
                .build()
        }))
        .build()
}
