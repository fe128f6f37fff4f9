//! Decides whether a change to one lifecycle rule must be held. Makes no AWS calls and does not read the clock.

use super::consent::limits_for;
use super::read_lifecycle::Lifecycle;
use super::{CREATES_AGAIN, Contents, Expiry, LifecycleRule, SeenBucket};
use crate::model::{Hold, Owner, Release};

/// The lifecycle rules that delete objects in one bucket, split into tagwright's and other people's.
pub struct Expiries<'a> {
    pub ours: Vec<Expiry<'a>>,
    theirs: Vec<Expiry<'a>>,
}

impl<'a> Expiries<'a> {
    pub fn of(owner: &Owner, rules: &[&'a LifecycleRule]) -> Self {
        let all = rules.iter().copied().filter_map(Expiry::of);
        let (ours, theirs) = all.partition(|each| owner.table_id(each.rule.id()).is_some());
        Self { ours, theirs }
    }

    pub fn their_longer_expiry(&self, short: &Expiry) -> Option<&Expiry<'a>> {
        self.theirs.iter().find(|long| short.undercuts(long))
    }

    pub fn our_longer_expiry(&self, short: &Expiry) -> Option<&Expiry<'a>> {
        self.ours.iter().find(|long| short.undercuts_by_mistake(long))
    }
}

pub enum Permission {
    Allowed,
    Held(Hold),
    /// The answer depends on whether the bucket holds old objects. The change is held until a listing of the bucket can
    /// settle that.
    NeedsContents(Hold),
}

/// Decides whether a lifecycle rule from the table may be written to the bucket.
/// - `form` is the rule to write.
/// - `before` is the bucket's current version of that rule, if it has one.
/// - `others` holds the deleting rules that the bucket would have after all the planned changes.
pub fn permission(
    seen: &SeenBucket,
    form: &Lifecycle,
    before: Option<&LifecycleRule>,
    others: &Expiries,
) -> Permission {
    if let Some(hold) = archiving_everything(form, before) {
        return Permission::Held(hold);
    }
    let Some(expiry) = Expiry::of(&form.rule).filter(|_| form.rule.deletes_more_than(before)) else {
        return Permission::Allowed;
    };
    if let Some(long) = others.our_longer_expiry(&expiry) {
        return Permission::Held(Hold {
            danger: format!(
                "the lifecycle rule {expiry} would delete objects that the table's rule {long} keeps longer"
            ),
            safe_way: "Narrow the shorter rule's filter, or exclude this bucket from one of the two rules".into(),
            release: None,
        });
    }
    if form.expire_existing.as_ref().is_some_and(|consent| consent.allows(&form.rule, seen.name())) {
        return Permission::Allowed;
    }
    if let Some(long) = others.their_longer_expiry(&expiry) {
        return Permission::Held(needs_consent(
            seen,
            form,
            &format!("someone else's rule {long} keeps those objects longer"),
        ));
    }
    let reason = match seen.contents {
        Some(Contents::Fresh) => return Permission::Allowed,
        Some(Contents::FreshFirstPage) if seen.tagged.is_new && seen.tagged.region != CREATES_AGAIN => {
            return Permission::Allowed;
        }
        Some(Contents::FreshFirstPage) => "the bucket holds too many objects to check that all are new",
        Some(Contents::Old) => "the bucket holds objects older than an hour",
        Some(Contents::Unlistable) => "listing the bucket is denied",
        None => return Permission::NeedsContents(needs_consent(seen, form, "the bucket could not be listed")),
    };
    Permission::Held(needs_consent(seen, form, reason))
}

/// Holds a rule that would start moving the whole bucket to an archive class, unless it has `all_objects: true`. The
/// user may have forgotten a prefix, and a lifecycle rule cannot move objects back out of an archive class.
fn archiving_everything(form: &Lifecycle, before: Option<&LifecycleRule>) -> Option<Hold> {
    let class = form.rule.archives_everything_to().filter(|_| !form.all_objects)?;
    let is_in_place = |before: &LifecycleRule| {
        before.archives_everything_to().is_some() && before.canonical().transitions == form.rule.canonical().transitions
    };
    (!before.is_some_and(is_in_place)).then(|| Hold {
        danger: format!("the lifecycle rule {} would move the whole bucket to {class}", form.rule.id()),
        safe_way: "Add a prefix to the rule".into(),
        release: Some(Release::Line("add `all_objects: true` to the rule".into())),
    })
}

fn needs_consent(seen: &SeenBucket, form: &Lifecycle, reason: &str) -> Hold {
    let action = match &form.expire_existing {
        Some(consent) if consent.names(seen.name()) => "would delete more than its `expire_existing` allows",
        _ => "would start deleting",
    };
    let names_other_buckets = form.expire_existing.as_ref().is_some_and(|consent| !consent.names(seen.name()));
    let merged = if names_other_buckets { ", keeping the buckets that it already names" } else { "" };
    Hold {
        danger: format!("the lifecycle rule {} {action}, and {reason}", form.rule.id()),
        safe_way: "To keep the objects, exclude this bucket from the rule".into(),
        release: Some(Release::WithName {
            before: "update the rule with `expire_existing: {buckets: \"".into(),
            name: seen.name().into(),
            after: format!("\", {}}}`{merged}", limits_for(&form.rule)),
        }),
    }
}
