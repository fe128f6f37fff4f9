//! Lifecycle rules in the structure of the S3 API, so that other people's rules can be written back unchanged.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::emit;
use crate::model::Tag;

pub const MAX_RULES: usize = 1000;
/// The value of `Change::subject` for a change to a lifecycle rule. It appears in reports and in the journal.
pub const LIFECYCLE_RULE: &str = "lifecycle";

/// Objects in these classes can be read only after a restore, and cannot be moved back.
pub fn is_archive_class(class: &str) -> bool {
    matches!(class, "GLACIER" | "DEEP_ARCHIVE")
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configuration {
    pub rules: Vec<LifecycleRule>,
    /// The bucket's minimum object size for transitions. S3 resets this setting unless every write repeats it.
    pub minimum_size: Option<String>,
}

shapes! {
    pub struct LifecycleRule {
        #[serde(rename = "ID")]
        id: Option<String>,
        status: RuleStatus,
        /// The deprecated top-level prefix, which older rules have instead of `filter`.
        prefix: Option<String>,
        filter: Option<Filter>,
        transitions: Vec<Transition>,
        expiration: Option<Expiration>,
        noncurrent_version_transitions: Vec<NoncurrentTransition>,
        noncurrent_version_expiration: Option<NoncurrentExpiration>,
        abort_incomplete_multipart_upload: Option<AbortUploads>,
    }

    pub struct Filter {
        prefix: Option<String>,
        tag: Option<Tag>,
        object_size_greater_than: Option<i64>,
        object_size_less_than: Option<i64>,
        and: Option<And>,
    }

    pub struct And {
        prefix: Option<String>,
        tags: Vec<Tag>,
        object_size_greater_than: Option<i64>,
        object_size_less_than: Option<i64>,
    }

    pub struct Transition {
        days: Option<i32>,
        date: Option<DateTime<Utc>>,
        /// A string rather than an enum, so that storage classes which AWS adds later are preserved.
        storage_class: String,
    }

    pub struct Expiration {
        days: Option<i32>,
        date: Option<DateTime<Utc>>,
        expired_object_delete_marker: Option<bool>,
    }

    pub struct NoncurrentTransition {
        noncurrent_days: Option<i32>,
        newer_noncurrent_versions: Option<i32>,
        storage_class: String,
    }

    pub struct NoncurrentExpiration {
        noncurrent_days: Option<i32>,
        newer_noncurrent_versions: Option<i32>,
    }

    pub struct AbortUploads {
        days_after_initiation: Option<i32>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RuleStatus {
    #[default]
    Enabled,
    Disabled,
}

impl crate::model::shapes::Omit for RuleStatus {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Days(i32),
    Date(DateTime<Utc>),
}

impl When {
    pub fn days(self) -> Option<i32> {
        if let Self::Days(days) = self { Some(days) } else { None }
    }

    pub fn date(self) -> Option<DateTime<Utc>> {
        if let Self::Date(date) = self { Some(date) } else { None }
    }

    /// Returns how many days `self` comes after `other`, which is negative if `self` comes first. Returns None if one
    /// is an age and the other is a date, because the order then depends on when the object was created.
    pub fn days_since(self, other: When) -> Option<i64> {
        match (self, other) {
            (Self::Days(this), Self::Days(other)) => Some(i64::from(this) - i64::from(other)),
            (Self::Date(this), Self::Date(other)) => Some((this - other).num_days()),
            _ => None,
        }
    }
}

/// The objects that a lifecycle rule applies to, whether it uses a legacy prefix, a plain filter or an `And` filter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub prefix: String,
    pub tags: Vec<Tag>,
    pub larger_than: Option<i64>,
    pub smaller_than: Option<i64>,
}

impl Scope {
    /// Whether the scope is the whole bucket. "Larger than 0 bytes" skips only empty objects, so it counts as no
    /// filter.
    pub fn is_everything(&self) -> bool {
        self.prefix.is_empty()
            && self.tags.is_empty()
            && self.larger_than.unwrap_or(0) == 0
            && self.smaller_than.is_none()
    }

    /// Like `contains`, but treats this scope's "larger than 0 bytes" condition as absent. That condition skips only
    /// empty objects, which hold no data to protect.
    pub fn includes(&self, inner: &Scope) -> bool {
        Scope { larger_than: self.larger_than.filter(|bytes| *bytes > 0), ..self.clone() }.contains(inner)
    }

    /// Whether some object could match both scopes.
    fn overlaps(&self, other: &Scope) -> bool {
        let clash = |tag: &Tag| other.tags.iter().any(|theirs| theirs.key == tag.key && theirs.value != tag.value);
        let above = self.larger_than.max(other.larger_than).unwrap_or(-1);
        let below = self.smaller_than.unwrap_or(i64::MAX).min(other.smaller_than.unwrap_or(i64::MAX));
        (self.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&self.prefix))
            && !self.tags.iter().any(clash)
            && above.saturating_add(1) < below
    }

    /// Formats the scope as inline YAML with the rules table's keys, ready to paste as the value of `covers`.
    pub fn in_table(&self) -> String {
        let literal = |text: &str| text.replace("${", "$${");
        let tags: Value = self.tags.iter().map(|tag| (literal(&tag.key), literal(&tag.value))).collect();
        let fields = [
            ("prefix", (!self.prefix.is_empty()).then(|| literal(&self.prefix).into())),
            ("tags", (!self.tags.is_empty()).then_some(tags)),
            ("object_size_greater_than", self.larger_than.filter(|bytes| *bytes > 0).map(Value::from)),
            ("object_size_less_than", self.smaller_than.map(Value::from)),
            ("all_objects", self.is_everything().then_some(true.into())),
        ];
        emit::flow(&fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }

    pub fn contains(&self, inner: &Scope) -> bool {
        inner.prefix.starts_with(&self.prefix)
            && self.tags.iter().all(|tag| inner.tags.contains(tag))
            && inner.larger_than >= self.larger_than
            && inner.smaller_than.unwrap_or(i64::MAX) <= self.smaller_than.unwrap_or(i64::MAX)
    }

    /// Builds the S3 filter. S3 requires `And` around two or more conditions, and takes a single condition without it.
    pub fn filter(self) -> Filter {
        let Self { prefix, mut tags, larger_than: object_size_greater_than, smaller_than: object_size_less_than } =
            self;
        let prefix = (!prefix.is_empty()).then_some(prefix);
        tags.sort();
        if prefix.iter().len() + tags.len() + object_size_greater_than.iter().len() + object_size_less_than.iter().len()
            > 1
        {
            let and = And { prefix, tags, object_size_greater_than, object_size_less_than };
            return Filter { and: Some(and), ..Filter::default() };
        }
        Filter { prefix, tag: tags.pop(), object_size_greater_than, object_size_less_than, and: None }
    }
}

impl LifecycleRule {
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    pub fn scope(&self) -> Scope {
        let filter = self.filter.clone().unwrap_or_default();
        let and = filter.and.unwrap_or_default();
        Scope {
            prefix: and.prefix.or(filter.prefix).or(self.prefix.clone()).unwrap_or_default(),
            tags: and.tags.into_iter().chain(filter.tag).collect(),
            larger_than: and.object_size_greater_than.or(filter.object_size_greater_than),
            smaller_than: and.object_size_less_than.or(filter.object_size_less_than),
        }
    }

    /// Returns the rule in a normalized form, so that two rules with the same effect compare equal.
    pub fn canonical(&self) -> Self {
        let mut rule = Self { prefix: None, filter: Some(self.scope().filter()), ..self.clone() };
        rule.transitions.sort();
        rule.noncurrent_version_transitions.sort();
        if let Some(expiration) = &mut rule.expiration {
            expiration.expired_object_delete_marker.take_if(|wanted| !*wanted);
        }
        rule.expiration.take_if(|expiration| *expiration == Expiration::default());
        rule
    }

    /// Converts a legacy top-level prefix to a filter, and changes nothing else. S3 refuses a lifecycle configuration
    /// that mixes the two styles.
    pub fn with_filter(mut self) -> Self {
        let prefix = self.prefix.take();
        self.filter.get_or_insert(Filter { prefix, ..Filter::default() });
        self
    }

    pub fn expires(&self) -> Option<When> {
        let expiration = self.expiration.as_ref()?;
        expiration.days.map(When::Days).or(expiration.date.map(When::Date))
    }

    pub fn removes_delete_markers(&self) -> bool {
        self.expiration.as_ref().is_some_and(|expiration| expiration.expired_object_delete_marker == Some(true))
    }

    /// Whether the rule removes expired delete markers or aborts incomplete uploads. S3 allows neither action in a rule
    /// with a tag or size filter.
    pub fn has_cleanup_action(&self) -> bool {
        self.removes_delete_markers() || self.abort_incomplete_multipart_upload.is_some()
    }

    pub fn has_action(&self) -> bool {
        let moves = !self.transitions.is_empty() || !self.noncurrent_version_transitions.is_empty();
        moves || self.has_cleanup_action() || self.soonest_deletion().is_some()
    }

    /// The shortest expiry in the rule, in days, for either current or noncurrent versions. It does not matter whether
    /// the rule is enabled.
    pub fn soonest_deletion(&self) -> Option<i32> {
        self.expiry_days().into_iter().chain(self.noncurrent_expiry_days()).min()
    }

    /// The age in days at which current objects expire. An expiry date counts as 0, because from that date on the rule
    /// deletes objects of any age.
    pub fn expiry_days(&self) -> Option<i32> {
        self.expires().map(|when| when.days().unwrap_or(0))
    }

    pub fn noncurrent_expiry_days(&self) -> Option<i32> {
        self.noncurrent_expiry().map(|(days, _)| days)
    }

    pub fn disabled(&self) -> Self {
        Self { status: RuleStatus::Disabled, ..self.clone() }
    }

    fn noncurrent_expiry(&self) -> Option<(i32, i32)> {
        let expiration = self.noncurrent_version_expiration.as_ref()?;
        Some((expiration.noncurrent_days.unwrap_or(0), expiration.newer_noncurrent_versions.unwrap_or(0)))
    }

    /// The archive class (GLACIER or DEEP_ARCHIVE) that the rule moves current versions to, if any.
    pub fn archive_class(&self) -> Option<&str> {
        let mut classes = self.transitions.iter().map(|step| step.storage_class.as_str());
        classes.find(|class| is_archive_class(class))
    }

    /// The archive class that the rule moves the whole bucket to. None if the rule is disabled or has a filter.
    pub fn archives_everything_to(&self) -> Option<&str> {
        self.archive_class().filter(|_| self.status == RuleStatus::Enabled && self.scope().is_everything())
    }

    pub fn deletes(&self) -> bool {
        self.status == RuleStatus::Enabled && self.soonest_deletion().is_some()
    }

    /// Whether this rule deletes any object that `other` would keep, or deletes it sooner than `other` would.
    pub fn deletes_more_than(&self, other: Option<&Self>) -> bool {
        let Some(other) = other.filter(|other| other.deletes()) else { return self.deletes() };
        let current_covered =
            self.expires().is_none_or(|when| other.expires().is_some_and(|theirs| when.days_since(theirs) >= Some(0)));
        let noncurrent_covered = self.noncurrent_expiry().is_none_or(|(days, spared)| {
            other
                .noncurrent_expiry()
                .is_some_and(|(their_days, their_spared)| days >= their_days && spared >= their_spared)
        });
        self.deletes() && !(current_covered && noncurrent_covered && other.scope().contains(&self.scope()))
    }
}

/// An enabled lifecycle rule that deletes objects. Its scope is computed once, so that comparing the rule with many
/// others is fast.
pub struct Expiry<'a> {
    pub rule: &'a LifecycleRule,
    pub scope: Scope,
}

impl<'a> Expiry<'a> {
    pub fn of(rule: &'a LifecycleRule) -> Option<Self> {
        rule.deletes().then(|| Self { rule, scope: rule.scope() })
    }

    /// True if this rule deletes some object sooner than the other rule, `longer`. When two rules match an object, S3
    /// applies the earlier expiry. For example, a 7-day rule undercuts a 30-day rule on the same prefix.
    pub fn undercuts(&self, longer: &Self) -> bool {
        let current = self.rule.expires().zip(longer.rule.expires());
        let noncurrent = self.rule.noncurrent_expiry().zip(longer.rule.noncurrent_expiry());
        // If one rule expires on a date and the other at an age, which comes first depends on the object. Assume that
        // this rule comes first.
        let sooner = current.is_some_and(|(ours, theirs)| ours.days_since(theirs).is_none_or(|days| days < 0))
            || noncurrent.is_some_and(|(ours, theirs)| ours.0 < theirs.0 || ours.1 < theirs.1);
        sooner && self.rule.id != longer.rule.id && self.scope.overlaps(&longer.scope)
    }

    /// Like `undercuts`, but false if this rule's filter is strictly inside the other rule's filter. Such a rule is a
    /// deliberate exception, such as 14 days for `scans/tmp/` when `scans/` has 365 days.
    pub fn undercuts_by_mistake(&self, longer: &Self) -> bool {
        let is_date = |each: &Self| each.rule.expires().map(|when| when.date().is_some());
        let mixes_date_and_age = is_date(self).zip(is_date(longer)).is_some_and(|(ours, theirs)| ours != theirs);
        // If one rule expires on a date and the other at an age, either rule can be the first to delete an object. Report
        // only the rule with the date, because it deletes young objects that the other rule was meant to keep.
        if mixes_date_and_age && is_date(self) == Some(false) {
            return false;
        }
        self.undercuts(longer) && (!longer.scope.contains(&self.scope) || self.scope.contains(&longer.scope))
    }
}

impl fmt::Display for Expiry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.rule.id(), self.scope.in_table())
    }
}
