//! `expire_existing`: the table's consent to delete objects that a bucket already holds.

use super::{LifecycleRule, Scope};
use crate::rules::Glob;

pub struct Consent {
    pub buckets: Vec<Glob>,
    /// The earliest allowed expiry of current objects. If this is None, no expiry of current objects is allowed.
    pub min_days: Option<i32>,
    pub min_noncurrent_days: Option<i32>,
    /// The widest filter that the consent applies to. Only a table that is already stored can lack `covers`, because
    /// validation requires it. Without it, the consent allows no deletion.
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

    /// Checks whether the rule deletes sooner than the consent allows. If so, returns the name of the violated limit
    /// and the number of days after which the rule deletes.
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

/// Returns the narrowest `expire_existing` that allows this rule, as YAML fields. The caller adds `buckets`.
pub fn limits_for(rule: &LifecycleRule) -> String {
    let current = rule.expiry_days().map(|days| format!("min_days: {days}, ")).unwrap_or_default();
    let noncurrent =
        rule.noncurrent_expiry_days().map(|days| format!("min_noncurrent_days: {days}, ")).unwrap_or_default();
    format!("{current}{noncurrent}covers: {}", rule.scope().in_table())
}
