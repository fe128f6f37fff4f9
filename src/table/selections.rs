//! Converts snapshot policies, AWS Backup selections and Recycle Bin rules to `Selection`s. The backup guard uses those
//! to test whether a resource is still protected after its tags change.

use std::rc::Rc;

use super::shared::{INSTANCE, VOLUME};
use super::{BackupSelection, RecycleBinRule, RecycleBinTag, TagCondition};
use crate::kinds::policies::Details;
use crate::model::Tags;
use crate::rules::{Glob, Harm, Selection};

/// Converts a snapshot policy to the `Selection`s that the backup guard tests.
///
/// A policy that targets instances backs up the volumes attached to them. When the guard checks a volume, it does not
/// read the instance's tags, and assumes that the policy targets that instance. So it may hold a change that is in fact
/// safe.
pub fn of_policy(name: &str, details: &Details) -> Vec<Selection> {
    let details = Rc::new(details.clone());
    let selection = |only_type, protects: fn(&Details, &Tags) -> bool| {
        let details = details.clone();
        Selection::new(format!("the snapshot policy {name}"), Some(only_type), move |_, tags| protects(&details, tags))
    };
    let failing = |selection| Selection { harm: Harm::AllBackupsStop, ..selection };
    let does_not_fail: fn(&Details, &Tags) -> bool = |details, tags| !(details.targets(tags) && details.fails_on(tags));
    if !details.is_for_instances() {
        vec![selection(VOLUME, Details::targets), failing(selection(VOLUME, does_not_fail))]
    } else if details.makes_images() {
        vec![selection(INSTANCE, Details::targets), failing(selection(INSTANCE, does_not_fail))]
    } else {
        vec![
            selection(INSTANCE, Details::targets),
            selection(VOLUME, |details, tags| !details.excludes_volume(tags, Some(false))),
            failing(selection(VOLUME, |details, tags| !details.fails_on(tags))),
        ]
    }
}

struct TagTest {
    key: String,
    value: Glob,
}

impl TagTest {
    fn passes(&self, tags: &Tags) -> bool {
        tags.get(&self.key).is_some_and(|value| self.value.matches(value))
    }
}

/// Converts an AWS Backup selection. It selects a resource that matches `Resources` or `ListOfTags`, meets all of
/// `Conditions`, and is not in `NotResources`.
pub fn of_backup_plan(selection: &BackupSelection) -> Selection {
    let globs = |arns: &Option<Vec<String>>| Vec::from_iter(arns.iter().flatten().map(|arn| Glob::with_stars(arn)));
    let tests = |conditions: &Option<Vec<TagCondition>>, glob: fn(&str) -> Glob| {
        let test = |TagCondition { condition_key: key, condition_value: value }: &TagCondition| {
            let bare = ["aws:ResourceTag/", "ec2:ResourceTag/"].iter().find_map(|prefix| key.strip_prefix(prefix));
            TagTest { key: bare.unwrap_or(key).into(), value: glob(value) }
        };
        Vec::from_iter(conditions.iter().flatten().map(test))
    };
    let conditions = selection.conditions.clone().unwrap_or_default();
    let arns = globs(&selection.resources);
    let excluded_arns = globs(&selection.not_resources);
    let any_of = tests(&selection.list_of_tags, Glob::exactly);
    let mut all_of = tests(&conditions.string_equals, Glob::exactly);
    all_of.extend(tests(&conditions.string_like, Glob::with_stars));
    let mut none_of = tests(&conditions.string_not_equals, Glob::exactly);
    none_of.extend(tests(&conditions.string_not_like, Glob::with_stars));

    Selection::new(format!("AWS Backup's selection {}", selection.selection_name), None, move |arn, tags| {
        let is_candidate = arns.is_empty() && any_of.is_empty()
            || arns.iter().any(|glob| glob.matches(arn))
            || any_of.iter().any(|test| test.passes(tags));
        is_candidate
            && !excluded_arns.iter().any(|glob| glob.matches(arn))
            && all_of.iter().all(|test| test.passes(tags))
            && !none_of.iter().any(|test| test.passes(tags))
    })
}

pub fn of_recycle_bin(rule: RecycleBinRule) -> Selection {
    // If the Recycle Bin rule gives a tag key without a value, any value of that key matches.
    let has = |tags: &Tags, tag: &RecycleBinTag| {
        let wanted = tag.resource_tag_value.as_deref().unwrap_or_default();
        tags.get(&tag.resource_tag_key).is_some_and(|value| wanted.is_empty() || value == wanted)
    };
    let any_of = rule.resource_tags.unwrap_or_default();
    let none_of = rule.exclude_resource_tags.unwrap_or_default();
    let selection = Selection::new(format!("the Recycle Bin's rule {}", rule.identifier), None, move |_, tags| {
        (any_of.is_empty() || any_of.iter().any(|tag| has(tags, tag))) && !none_of.iter().any(|tag| has(tags, tag))
    });
    Selection { harm: Harm::NoLongerRecoverable, ..selection }
}
