//! The settings that hold for every rule of a table.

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
    /// Globs of ids and ARNs, for any type.
    pub ignored: Vec<Glob>,
    pub stop_backups: Vec<Glob>,
    /// A resource that turns out to be in any other region is left alone. Empty if every region will do.
    pub regions: Vec<String>,
    /// Each `tags_if_missing` key, with its rule, whose value a later rule always replaces. That is an error, so
    /// only a stored table has any.
    pub unused_defaults: BTreeSet<(Span, String)>,
    /// A rule adds a tag that would put one of the table's own snapshot policies in ERROR. Additions are then
    /// checked against backups even for a resource that has just been created.
    pub guards_new_resources: bool,
    /// The stack's `DeniedTagKeys`. They come from the settings, not from the table.
    pub denied_keys: Vec<String>,
    /// Keys to leave as they are on one resource, because they are contested or AWS refuses them.
    pub kept_keys: Vec<String>,
}

/// What a table is read for.
#[derive(Clone, Default)]
pub enum Purpose {
    #[default]
    Applying,
    /// Every pass also reads this fact, as if a rule did.
    Grouping(Source),
    /// Every kind has a section and no resource is ignored, since an earlier table may have changed any.
    Undoing,
}

/// Whether any of the globs names a resource, by its id or its ARN.
pub fn names(globs: &[Glob], id: &str, arn: &str) -> bool {
    globs.iter().any(|glob| glob.matches(id) || glob.matches(arn))
}

impl Terms {
    /// The end of a sentence that tells the user to add a `stop_backups` line. A table cannot have that key twice.
    pub fn how_to_add_consent(&self) -> &'static str {
        if self.stop_backups.is_empty() { "" } else { ", merged with the list that it has" }
    }

    /// An opt-out tag does not count if writing it is one of the changes to undo.
    pub fn exemption_from_undo(&self, tags: &Tags, reversal: &Reversal) -> Option<Note> {
        let undoes_it =
            reversal.changes.iter().any(|change| self.owner.is_ignore_key(&change.key) && !change.after.is_null());
        self.exemption(tags).filter(|_| !undoes_it)
    }

    /// Why a resource with these tags is left alone, if it is.
    pub fn exemption(&self, tags: &Tags) -> Option<Note> {
        let says_no = |value: &str| ["false", "no", "0"].iter().any(|no| value.trim().eq_ignore_ascii_case(no));
        let (key, value) = tags.iter().find(|(key, value)| self.owner.is_ignore_key(key) && !says_no(value))?;
        let tag = if value.is_empty() { key.clone() } else { format!("{key} = {value}") };
        self.allow_ignore_tag.then(|| Note::Skipped(Skip::OptedOut(tag.to_string())))
    }

    /// IAM compares tag keys without regard to case, so this does too.
    pub fn denies(&self, key: &str) -> bool {
        self.denied_keys.iter().any(|denied| same_letters(denied, key))
    }

    /// Whether `stop_backups` has exactly this entry. A wildcard does not count.
    pub fn consents_to_stop(&self, entry: &str) -> bool {
        let escaped = Glob::escape(entry);
        self.stop_backups.iter().any(|glob| glob.text() == escaped)
    }
}
