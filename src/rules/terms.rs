//! The settings that apply to every rule of a table.

use std::collections::BTreeSet;
use std::rc::Rc;

use chrono::TimeDelta;

use super::{Glob, Source};
use crate::document::Span;
use crate::model::Skip;
use crate::model::tags::same_letters;
use crate::model::terraform::{Managed, Record};
use crate::model::{Note, Owner, Reversal, Tags};

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub owner: Owner,
    /// The edition of the type catalogue that the table uses. It decides which types a glob in `types` selects, and
    /// which types have a parent.
    pub edition: u8,
    pub dry_run: bool,
    pub prune: bool,
    pub allow_ignore_tag: bool,
    /// The globs in `ignore.resources`. They match the ids and ARNs of any resource type.
    pub ignored: Vec<Glob>,
    pub stop_backups: Vec<Glob>,
    /// The keys that may change although they grant access.
    pub allow_access_changes: Vec<String>,
    /// The keys that Terraform is set to ignore. `None` if the table has no `terraform` section.
    pub ignored_by_terraform: Option<Vec<String>>,
    /// The regions to manage. A resource that turns out to be in another region is left alone. An empty list allows
    /// every region.
    pub regions: Vec<String>,
    /// The `tags_if_missing` values that a later rule always replaces, as (position of the value's rule, tag key).
    /// `validate` and `push` reject such values, so only a table that is already stored can have them.
    pub unused_defaults: BTreeSet<(Span, String)>,
    /// True if the backup guard must check tags that are added to a new resource. The guard normally skips those tags.
    ///
    /// This is set when a rule's tag could break one of the table's snapshot policies. For example, a policy copies a
    /// volume's tags to each snapshot, and also adds `Team`. If a rule sets `Team` on the volume, the snapshot gets
    /// that key twice, and DLM stops the whole policy.
    pub guards_new_resources: bool,
    /// The tag keys that tagwright may not change. They come from the stack's `DeniedTagKeys`, not from the table.
    pub denied_keys: Vec<String>,
    /// Tag keys to leave unchanged on the current resource. A key is listed if AWS has refused to change it, or if
    /// another tool keeps reverting tagwright's change.
    pub kept_keys: Vec<String>,
    /// What other tools do to the current resource. This is empty until a plan has a change to make.
    pub other_tools: OtherTools,
    /// How long after a resource is created its creation event may still be handled. It comes from the function's
    /// settings. It is `None` in the CLI, which gets no events.
    pub creation_window: Option<TimeDelta>,
    /// True if each resource's `Assessment` must include its tags.
    pub reports_tags: bool,
}

#[derive(Clone, Debug, Default)]
pub struct OtherTools {
    pub terraform: Managed,
    pub given_up: Vec<GivenUp>,
    /// The keys that rules must see with their present values, whatever earlier rules make of them. This is set only to
    /// work out what the rules would do while edits to Terraform's source are still pending.
    pub pinned_keys: BTreeSet<String>,
}

/// A rename that tagwright has stopped making, because another tool keeps restoring the old spelling.
#[derive(Clone, Debug)]
pub struct GivenUp {
    /// The old key, or the key whose value would be renamed.
    pub key: String,
    pub rule: Option<Rc<str>>,
    pub detail: String,
}

impl OtherTools {
    pub fn is_empty(&self) -> bool {
        self.terraform.is_empty() && self.given_up.is_empty()
    }
}

/// The reason for parsing a table.
#[derive(Clone, Default)]
pub enum Purpose {
    #[default]
    Applying,
    /// An audit that groups its results by these facts or tags. They are then fetched for every resource, even if no
    /// rule uses them.
    Grouping(Vec<Source>),
    /// An undo. The changes to undo came from another table, and may be on any resource. So every kind of resource
    /// counts as managed, and the `ignore` section has no effect.
    Undoing,
}

/// True if any of the globs matches the resource's id or its ARN.
pub fn names(globs: &[Glob], id: &str, arn: &str) -> bool {
    globs.iter().any(|glob| glob.matches(id) || glob.matches(arn))
}

impl Terms {
    /// The ending for a message that tells the user to add a `stop_backups` line. If the table already has that key,
    /// the user must merge the two lists, because a repeated key is an error.
    pub fn how_to_add_consent(&self) -> &'static str {
        if self.stop_backups.is_empty() { "" } else { ", merged with the existing list" }
    }

    /// Like `exemption`, but for an undo. The opt-out tag does not count if one of the changes being undone set it. A
    /// table that set the tag by mistake can therefore still be undone.
    pub fn exemption_from_undo(&self, tags: &Tags, reversal: &Reversal) -> Option<Note> {
        let undoes_it =
            reversal.changes.iter().any(|change| self.owner.is_ignore_key(&change.key) && !change.after.is_null());
        self.exemption(tags).filter(|_| !undoes_it)
    }

    /// Returns a note that the resource is skipped, if `tags` include the opt-out tag (`tagwright:ignore`). Returns
    /// `None` if the table has `allow_ignore_tag: false`.
    pub fn exemption(&self, tags: &Tags) -> Option<Note> {
        let says_no = |value: &str| ["false", "no", "0"].iter().any(|no| value.trim().eq_ignore_ascii_case(no));
        let (key, value) = tags.iter().find(|(key, value)| self.owner.is_ignore_key(key) && !says_no(value))?;
        let tag = if value.is_empty() { key.clone() } else { format!("{key} = {value}") };
        self.allow_ignore_tag.then(|| Note::Skipped(Skip::OptedOut(tag.to_string())))
    }

    /// Whether the stack's `DeniedTagKeys` lists this key. Case is ignored, because IAM ignores it in tag keys.
    pub fn denies(&self, key: &str) -> bool {
        self.denied_keys.iter().any(|denied| same_letters(denied, key))
    }

    pub fn allows_access_change(&self, key: &str) -> bool {
        self.allow_access_changes.iter().any(|allowed| same_letters(allowed, key))
    }

    /// The record of the Terraform resource that would revert a change to this key, if there is one.
    pub fn terraforms_record<'m>(&self, managed: &'m Managed, key: &str) -> Option<&'m Record> {
        let has_own_prefix = key.starts_with(&self.owner.prefix());
        let is_ignored = self
            .ignored_by_terraform
            .as_ref()
            .is_some_and(|keys| has_own_prefix || keys.iter().any(|each| each == key));
        managed.single_tag(key).or(managed.all_tags().filter(|_| !is_ignored))
    }

    /// True if `stop_backups` has exactly this entry. A glob such as `*` does not count, even if it matches the entry.
    pub fn consents_to_stop(&self, entry: &str) -> bool {
        let escaped = Glob::escape(entry);
        self.stop_backups.iter().any(|glob| glob.text() == escaped)
    }
}
