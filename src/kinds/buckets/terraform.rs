//! Limits the lifecycle changes to a bucket that Terraform manages.

use super::edits::{Edit, Edits};
use super::{BucketRules, Configuration, LifecycleRule, SeenBucket};
use crate::model::terraform::{Record, SourceEdits};
use crate::rules::{Verdict, WithTags};

/// True if the edit deletes objects, or archives them, which is costly to reverse.
pub fn is_hard_to_reverse(edit: &Edit) -> bool {
    edit.starts_deleting() || edit.after.as_ref().is_some_and(|after| after.archive_class().is_some())
}

/// True if the table would make this edit to a bucket with these tags, without first changing any of them.
pub fn is_wanted_as_it_is(edit: &Edit, rules: &BucketRules, bucket: &WithTags<SeenBucket>) -> bool {
    // If several rules give the same ID, the last one wins.
    for (rule, forms) in rules.tags.list.iter().zip(&rules.lifecycle).rev() {
        let Some(form) = forms.iter().find(|form| form.rule.id() == edit.id) else { continue };
        match rule.matcher.verdict(bucket) {
            Verdict::Missed(_) | Verdict::Excluded(_) => {}
            Verdict::Matched if !rule.dry_run => {
                return edit.after.as_ref().is_none_or(|after| !after.deletes_more_than(Some(&form.rule)));
            }
            _ => return false,
        }
    }
    false
}

/// False if the bucket's real tags rule out every rule that gives a lifecycle rule with this ID.
pub fn gives_rule_as_it_is(id: &str, rules: &BucketRules, bucket: &WithTags<SeenBucket>) -> bool {
    rules
        .tags
        .list
        .iter()
        .zip(&rules.lifecycle)
        .any(|(rule, forms)| forms.iter().any(|form| form.rule.id() == id) && rule.matcher.verdict(bucket).may_match())
}

/// True if the edit adds a rule that the bucket already has under another ID, as it does once someone has made the edit
/// in Terraform's source.
pub fn is_in_the_source(edit: &Edit, existing: &Configuration) -> bool {
    let without_id = |rule: &LifecycleRule| LifecycleRule { id: None, ..rule.canonical() };
    let wanted = edit.after.as_deref().filter(|_| edit.before.is_none()).map(without_id);
    wanted.is_some_and(|wanted| existing.rules.iter().any(|rule| without_id(rule) == wanted))
}

/// Returns the edits that make tagwright's own rules delete less. The others are added to `source`.
pub fn leave_to_source(edits: &Edits, record: &Record, source: &mut Option<Box<SourceEdits>>) -> Edits {
    let own = edits.only_deleting_less();
    for (edit, change) in edits.list.iter().zip(edits.changes()) {
        if !own.list.contains(edit) {
            SourceEdits::add(source, change, record);
        }
    }
    own
}
