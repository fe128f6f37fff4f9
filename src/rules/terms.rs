//! The settings that apply to every rule of a table.

use std::collections::BTreeSet;

use super::{Glob, Source};
use crate::document::Span;
use crate::model::Skip;
use crate::model::tags::same_letters;
use crate::model::{Note, Owner, Reversal, Tags};

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub owner: Owner,
    pub dry_run: bool,
    pub prune: bool,
    pub allow_ignore_tag: bool,
    /// The globs in `ignore.resources`. They match the ids and ARNs of any resource type.
    pub ignored: Vec<Glob>,
    pub stop_backups: Vec<Glob>,
    /// The regions to manage. A resource that turns out to be in another region is left alone. An empty list allows
    /// every region.
    pub regions: Vec<String>,
    /// The `tags_if_missing` keys whose value a later rule always replaces, each with the position of its rule.
    /// Validation rejects these, so only a stored table can have any.
    pub unused_defaults: BTreeSet<(Span, String)>,
    /// A rule adds a tag that would put one of the table's own snapshot policies in ERROR. Additions are then
    /// checked against backups even for a resource that has just been created.
    pub guards_new_resources: bool,
    /// The stack's `DeniedTagKeys`. They come from the settings, not from the table.
    pub denied_keys: Vec<String>,
    /// Keys to leave unchanged on the current resource, because another tool keeps changing them back or AWS refuses
    /// them.
    pub kept_keys: Vec<String>,
}

/// The reason for parsing a table.
#[derive(Clone, Default)]
pub enum Purpose {
    #[default]
    Applying,
    /// An audit that groups its results by this fact or tag. It is fetched for every resource, as if a rule read it.
    Grouping(Source),
    /// An undo. Every kind counts as managed and `ignore` is dropped, since an earlier table may have changed any
    /// resource.
    Undoing,
}

/// Whether any of the globs names a resource, by its id or its ARN.
pub fn names(globs: &[Glob], id: &str, arn: &str) -> bool {
    globs.iter().any(|glob| glob.matches(id) || glob.matches(arn))
}

impl Terms {
    /// The ending for a message that tells the user to add a `stop_backups` line. If the table already has that key,
    /// the user must merge the two lists, because a repeated key is an error.
    pub fn how_to_add_consent(&self) -> &'static str {
        if self.stop_backups.is_empty() { "" } else { ", merged with the existing list" }
    }

    /// Like `exemption`, but ignores the opt-out tag if writing that tag is one of the changes to undo.
    pub fn exemption_from_undo(&self, tags: &Tags, reversal: &Reversal) -> Option<Note> {
        let undoes_it =
            reversal.changes.iter().any(|change| self.owner.is_ignore_key(&change.key) && !change.after.is_null());
        self.exemption(tags).filter(|_| !undoes_it)
    }

    /// Returns a note that the resource is skipped, if `tags` include the opt-out tag (`tagwright:ignore`) and the
    /// table allows it.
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

    /// Whether `stop_backups` has exactly this entry. A wildcard does not count.
    pub fn consents_to_stop(&self, entry: &str) -> bool {
        let escaped = Glob::escape(entry);
        self.stop_backups.iter().any(|glob| glob.text() == escaped)
    }
}
