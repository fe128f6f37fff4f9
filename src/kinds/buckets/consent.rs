//! Handles `expire_existing`, the setting that allows a lifecycle rule to delete objects that are already in a bucket.

use super::{LifecycleRule, Scope};
use crate::rules::Glob;

pub struct Consent {
    pub buckets: Vec<Glob>,
    /// A rule may delete current objects only once they are at least this many days old. If this is None, the consent
    /// does not allow deleting current objects at all.
    pub min_days: Option<i32>,
    pub min_noncurrent_days: Option<i32>,
    /// The objects that may be deleted. The lifecycle rule's filter must stay within this scope: `logs/tmp/` is within
    /// `logs/`, for example.
    ///
    /// If this is None, the consent allows no deletion. That happens only in a table that bypassed `validate` and
    /// `push`, which both require the field.
    pub covers: Option<Scope>,
}

impl Consent {
    pub fn names(&self, bucket: &str) -> bool {
        self.buckets.iter().any(|glob| glob.matches(bucket))
    }

    pub fn allows(&self, rule: &LifecycleRule, bucket: &str) -> bool {
        self.names(bucket) && self.broken_limit(rule).is_none() && self.covers_filter(&rule.scope())
    }

    pub fn covers_filter(&self, scope: &Scope) -> bool {
        self.covers.as_ref().is_some_and(|covers| covers.includes(scope))
    }

    /// If the rule deletes sooner than the consent allows, returns the limit that it breaks and the rule's own number
    /// of days. For example, a 7-day expiry with `min_days: 30` gives `("min_days", 7)`.
    pub fn broken_limit(&self, rule: &LifecycleRule) -> Option<(&'static str, i32)> {
        let breaks =
            |days: Option<i32>, limit: Option<i32>| days.filter(|days| limit.is_none_or(|limit| *days < limit));
        let current = breaks(rule.expiry_days(), self.min_days).map(|days| ("min_days", days));
        let noncurrent = match self.min_noncurrent_days {
            Some(limit) => breaks(rule.noncurrent_expiry_days(), Some(limit)).map(|days| ("min_noncurrent_days", days)),
            None => breaks(rule.noncurrent_expiry_days(), self.min_days).map(|days| ("min_days", days)),
        };
        current.or(noncurrent)
    }
}

/// Returns the fields of an `expire_existing` that allows this rule and nothing more, such as
/// `min_days: 7, covers: {prefix: tmp/}`. The caller adds the `buckets` field.
pub fn limits_for(rule: &LifecycleRule) -> String {
    let current = rule.expiry_days().map(|days| format!("min_days: {days}, ")).unwrap_or_default();
    let noncurrent =
        rule.noncurrent_expiry_days().map(|days| format!("min_noncurrent_days: {days}, ")).unwrap_or_default();
    format!("{current}{noncurrent}covers: {}", rule.scope().in_table())
}
