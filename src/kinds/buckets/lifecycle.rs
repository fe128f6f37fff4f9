//! Lifecycle rules in S3's own shape, so that other people's go back just as they came.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::emit;
use crate::model::Tag;

pub const MAX_RULES: usize = 1000;
/// What reports and the journal call a change to one.
pub const LIFECYCLE_RULE: &str = "lifecycle";

/// Objects in these classes can be read only after a restore, and cannot be moved back.
pub fn is_archive_class(class: &str) -> bool {
    matches!(class, "GLACIER" | "DEEP_ARCHIVE")
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configuration {
    pub rules: Vec<LifecycleRule>,
    /// S3 resets the minimum transition size unless every write repeats it.
    pub minimum_size: Option<String>,
}

shapes! {
    pub struct LifecycleRule {
        #[serde(rename = "ID")]
        id: Option<String>,
        status: RuleStatus,
        /// The legacy form of a filter.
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
        /// Text, so that a class that is newer than this program survives.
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

    /// None if one is an age and the other a date: either may come first for some object.
    pub fn days_since(self, other: When) -> Option<i64> {
        match (self, other) {
            (Self::Days(this), Self::Days(other)) => Some(i64::from(this) - i64::from(other)),
            (Self::Date(this), Self::Date(other)) => Some((this - other).num_days()),
            _ => None,
        }
    }
}

/// Which objects a rule covers, however its filter is spelt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub prefix: String,
    pub tags: Vec<Tag>,
    pub larger_than: Option<i64>,
    pub smaller_than: Option<i64>,
}

impl Scope {
    /// Sparing only empty objects does not count as a filter.
    pub fn is_everything(&self) -> bool {
        self.prefix.is_empty()
            && self.tags.is_empty()
            && self.larger_than.unwrap_or(0) == 0
            && self.smaller_than.is_none()
    }

    /// For consent, where `all_objects` covers every filter and sparing empty objects is too slight to matter.
    pub fn includes(&self, inner: &Scope) -> bool {
        Scope { larger_than: self.larger_than.filter(|bytes| *bytes > 0), ..self.clone() }.contains(inner)
    }

    /// Whether one object could be in both.
    fn overlaps(&self, other: &Scope) -> bool {
        let clash = |tag: &Tag| other.tags.iter().any(|theirs| theirs.key == tag.key && theirs.value != tag.value);
        let above = self.larger_than.max(other.larger_than).unwrap_or(-1);
        let below = self.smaller_than.unwrap_or(i64::MAX).min(other.smaller_than.unwrap_or(i64::MAX));
        (self.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&self.prefix))
            && !self.tags.iter().any(clash)
            && above.saturating_add(1) < below
    }

    /// In the table's own fields, as `covers` takes it.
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

    /// S3 takes one condition bare, and two or more only inside `And`.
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

    /// One spelling for each meaning, so that equality compares meanings.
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

    /// S3 refuses a document that mixes legacy prefixes with filters. Nothing else is respelt.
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

    /// Whether it has one of the two actions that take no tag or size filter.
    pub fn tidies(&self) -> bool {
        self.removes_delete_markers() || self.abort_incomplete_multipart_upload.is_some()
    }

    pub fn has_action(&self) -> bool {
        let moves = !self.transitions.is_empty() || !self.noncurrent_version_transitions.is_empty();
        moves || self.tidies() || self.soonest_deletion().is_some()
    }

    /// In days, whether or not the rule is enabled.
    pub fn soonest_deletion(&self) -> Option<i32> {
        self.expiry_days().into_iter().chain(self.noncurrent_expiry_days()).min()
    }

    /// On its date a rule deletes objects of any age, so a date counts as 0.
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

    /// The class that it moves current versions to, if they can be read from there only after a restore.
    pub fn archive_class(&self) -> Option<&str> {
        let mut classes = self.transitions.iter().map(|step| step.storage_class.as_str());
        classes.find(|class| is_archive_class(class))
    }

    /// As `archive_class`, if the rule is enabled and has no filter.
    pub fn archives_everything_to(&self) -> Option<&str> {
        self.archive_class().filter(|_| self.status == RuleStatus::Enabled && self.scope().is_everything())
    }

    pub fn deletes(&self) -> bool {
        self.status == RuleStatus::Enabled && self.soonest_deletion().is_some()
    }

    /// Whether this rule deletes anything that `other` would not, or sooner.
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

/// A deleting rule, in a form that is quick to hold against many others.
pub struct Expiry<'a> {
    pub rule: &'a LifecycleRule,
    pub scope: Scope,
}

impl<'a> Expiry<'a> {
    pub fn of(rule: &'a LifecycleRule) -> Option<Self> {
        rule.deletes().then(|| Self { rule, scope: rule.scope() })
    }

    /// Whether this deletes some object before `longer` would. Where rules overlap, S3 applies the earlier expiry.
    pub fn undercuts(&self, longer: &Self) -> bool {
        let current = self.rule.expires().zip(longer.rule.expires());
        let noncurrent = self.rule.noncurrent_expiry().zip(longer.rule.noncurrent_expiry());
        // Between a date and an age, each comes first for some objects.
        let sooner = current.is_some_and(|(ours, theirs)| ours.days_since(theirs).is_none_or(|days| days < 0))
            || noncurrent.is_some_and(|(ours, theirs)| ours.0 < theirs.0 || ours.1 < theirs.1);
        sooner && self.rule.id != longer.rule.id && self.scope.overlaps(&longer.scope)
    }

    /// Within one table, a short expiry inside a longer one is how an exception is written.
    pub fn undercuts_by_mistake(&self, longer: &Self) -> bool {
        let is_date = |each: &Self| each.rule.expires().map(|when| when.date().is_some());
        let mixes_date_and_age = is_date(self).zip(is_date(longer)).is_some_and(|(ours, theirs)| ours != theirs);
        // Of a date and an age, the date is the one that deletes objects which the other was to keep.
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
