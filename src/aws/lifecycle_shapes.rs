//! Converts lifecycle rules to and from the S3 SDK's types, field by field.

use aws_sdk_s3::types as sdk;
use aws_smithy_types::error::operation::BuildError;

use super::{listed, to_chrono};
use crate::kinds::buckets::{
    AbortUploads, And, Expiration, Filter, LifecycleRule, NoncurrentExpiration, NoncurrentTransition, RuleStatus,
    Transition,
};
use crate::model::Tag;

#[expect(deprecated, reason = "old buckets still have rules with the legacy prefix")]
pub fn from_sdk(rule: &sdk::LifecycleRule) -> Result<LifecycleRule, String> {
    let tag = |tag: &sdk::Tag| Tag { key: tag.key.clone(), value: tag.value.clone() };
    let class =
        |class: Option<&sdk::TransitionStorageClass>| class.map(|class| class.as_str().into()).unwrap_or_default();
    let filter = |filter: &sdk::LifecycleRuleFilter| Filter {
        prefix: filter.prefix.clone(),
        tag: filter.tag().map(tag),
        object_size_greater_than: filter.object_size_greater_than,
        object_size_less_than: filter.object_size_less_than,
        and: filter.and().map(|and| And {
            prefix: and.prefix.clone(),
            tags: and.tags().iter().map(tag).collect(),
            object_size_greater_than: and.object_size_greater_than,
            object_size_less_than: and.object_size_less_than,
        }),
    };
    let transition = |step: &sdk::Transition| Transition {
        days: step.days,
        date: step.date().and_then(to_chrono),
        storage_class: class(step.storage_class()),
    };
    let noncurrent_transition = |step: &sdk::NoncurrentVersionTransition| NoncurrentTransition {
        noncurrent_days: step.noncurrent_days,
        newer_noncurrent_versions: step.newer_noncurrent_versions,
        storage_class: class(step.storage_class()),
    };
    Ok(LifecycleRule {
        id: rule.id.clone(),
        status: match rule.status.as_str() {
            "Enabled" => RuleStatus::Enabled,
            "Disabled" => RuleStatus::Disabled,
            other => return Err(format!("a rule has the unknown status {other}; upgrade tagwright")),
        },
        prefix: rule.prefix.clone(),
        filter: rule.filter().map(filter),
        transitions: rule.transitions().iter().map(transition).collect(),
        expiration: rule.expiration().map(|expiration| Expiration {
            days: expiration.days,
            date: expiration.date().and_then(to_chrono),
            expired_object_delete_marker: expiration.expired_object_delete_marker,
        }),
        noncurrent_version_transitions: rule
            .noncurrent_version_transitions()
            .iter()
            .map(noncurrent_transition)
            .collect(),
        noncurrent_version_expiration: rule.noncurrent_version_expiration().map(|expiration| NoncurrentExpiration {
            noncurrent_days: expiration.noncurrent_days,
            newer_noncurrent_versions: expiration.newer_noncurrent_versions,
        }),
        abort_incomplete_multipart_upload: rule
            .abort_incomplete_multipart_upload()
            .map(|abort| AbortUploads { days_after_initiation: abort.days_after_initiation }),
    })
}

fn tag(tag: &Tag) -> Result<sdk::Tag, BuildError> {
    sdk::Tag::builder().key(&tag.key).value(&tag.value).build()
}

fn filter(filter: &Filter) -> Result<sdk::LifecycleRuleFilter, BuildError> {
    let and = |and: &And| {
        Ok::<_, BuildError>(
            sdk::LifecycleRuleAndOperator::builder()
                .set_prefix(and.prefix.clone())
                .set_tags(Some(and.tags.iter().map(tag).collect::<Result<_, BuildError>>()?))
                .set_object_size_greater_than(and.object_size_greater_than)
                .set_object_size_less_than(and.object_size_less_than)
                .build(),
        )
    };
    Ok(sdk::LifecycleRuleFilter::builder()
        .set_prefix(filter.prefix.clone())
        .set_tag(filter.tag.as_ref().map(tag).transpose()?)
        .set_object_size_greater_than(filter.object_size_greater_than)
        .set_object_size_less_than(filter.object_size_less_than)
        .set_and(filter.and.as_ref().map(and).transpose()?)
        .build())
}

/// Converts a rule to the SDK's type. Old rules may have a `Prefix` field instead of a `Filter`. That field is never
/// sent, because tagwright turns it into a `Filter` when it plans the write.
pub fn to_sdk(rule: &LifecycleRule) -> Result<sdk::LifecycleRule, BuildError> {
    let date = |date: Option<chrono::DateTime<chrono::Utc>>| {
        date.map(|date| aws_smithy_types::DateTime::from_secs(date.timestamp()))
    };
    sdk::LifecycleRule::builder()
        .set_id(rule.id.clone())
        .status(if rule.status == RuleStatus::Enabled {
            sdk::ExpirationStatus::Enabled
        } else {
            sdk::ExpirationStatus::Disabled
        })
        .set_filter(rule.filter.as_ref().map(filter).transpose()?)
        .set_transitions(listed(&rule.transitions, |step| {
            sdk::Transition::builder()
                .set_days(step.days)
                .set_date(date(step.date))
                .storage_class(step.storage_class.as_str().into())
                .build()
        }))
        .set_expiration(rule.expiration.as_ref().map(|expiration| {
            sdk::LifecycleExpiration::builder()
                .set_days(expiration.days)
                .set_date(date(expiration.date))
                .set_expired_object_delete_marker(expiration.expired_object_delete_marker)
                .build()
        }))
        .set_noncurrent_version_transitions(listed(&rule.noncurrent_version_transitions, |step| {
            sdk::NoncurrentVersionTransition::builder()
                .set_noncurrent_days(step.noncurrent_days)
                .set_newer_noncurrent_versions(step.newer_noncurrent_versions)
                .storage_class(step.storage_class.as_str().into())
                .build()
        }))
        .set_noncurrent_version_expiration(rule.noncurrent_version_expiration.as_ref().map(|expiration| {
            sdk::NoncurrentVersionExpiration::builder()
                .set_noncurrent_days(expiration.noncurrent_days)
                .set_newer_noncurrent_versions(expiration.newer_noncurrent_versions)
                .build()
        }))
        .set_abort_incomplete_multipart_upload(rule.abort_incomplete_multipart_upload.as_ref().map(|abort| {
            sdk::AbortIncompleteMultipartUpload::builder()
                .set_days_after_initiation(abort.days_after_initiation)
                .build()
        }))
        .build()
}
