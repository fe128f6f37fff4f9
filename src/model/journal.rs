//! The stored format of the journal, which records every change so that it can be listed and undone.

use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Change, Creation, Effect, Place, TAG};

pub const JOURNAL_FORMAT: u32 = 1;

/// The changes that one round of writes tried to make to one resource, and the result of each.
///
/// Every release ignores fields that it does not know. If you add a field that older releases cannot safely ignore,
/// increase `JOURNAL_FORMAT`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalEntry {
    pub format: u32,
    /// The time just before the first write.
    pub time: DateTime<Utc>,
    /// The time just after the last write. None if the result was never recorded.
    pub finished: Option<DateTime<Utc>>,
    pub expires: DateTime<Utc>,
    /// A random id. An entry that is too large for one DynamoDB item is stored in parts, which share this id.
    pub serial: String,
    /// The index of this part, counted from 0, if the entry is stored in several parts.
    pub part: usize,
    /// The id of the run that made the changes. Users pass this id to `--run`.
    pub run: String,
    /// The identity that tagwright ran as.
    pub who: String,
    pub account_id: String,
    pub region: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub rules_version: Option<i64>,
    /// The SHA-256 of the table's text. The version alone is ambiguous, because a parameter that is deleted and
    /// recreated starts again at version 1.
    pub rules_hash: String,
    /// If an undo made these changes, this names what was undone, such as "version 7". Otherwise None.
    pub undoes: Option<String>,
    /// Who created the resource and when, if that was known. AWS does not return the creator when a resource is read,
    /// so an undo takes the value of `${creator}` from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub creation: Option<Creation>,
    pub changes: Vec<JournalChange>,
}

/// The stored form of a `Change`, with the result of its write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalChange {
    #[serde(rename = "kind")]
    pub subject: String,
    pub key: String,
    pub before: Value,
    pub after: Value,
    pub rule: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deletes_data: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub renames: bool,
    /// For a rename, the old key that the value came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub result: WriteResult,
}

/// Whether a recorded change was made in AWS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteResult {
    Made,
    /// AWS's reply was lost or never recorded, so the change may have been made.
    Unknown,
    NotMade,
}

#[derive(Debug, thiserror::Error)]
pub enum UnreadableEntry {
    #[error("the journal has an entry in format version {0}, which a newer tagwright wrote; upgrade tagwright")]
    Later(u64),
    #[error("the journal has a damaged entry ({0}); narrow the search with --since or --run")]
    Damaged(serde_json::Error),
}

/// The key under which the journal stores a resource's entries.
pub fn journal_key(place: &Place, (kind, id): (&str, &str)) -> String {
    format!("{}/{}/{kind}/{id}", place.account_id, place.region)
}

impl JournalEntry {
    pub fn parse(text: &str) -> Result<Self, UnreadableEntry> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
        }
        match serde_json::from_str(text).map_err(UnreadableEntry::Damaged)? {
            Head { format } if format > JOURNAL_FORMAT.into() => Err(UnreadableEntry::Later(format)),
            Head { .. } => serde_json::from_str(text).map_err(UnreadableEntry::Damaged),
        }
    }

    pub fn place(&self) -> Rc<Place> {
        Place::new(&self.account_id, &self.region)
    }

    pub fn resource_key(&self) -> String {
        journal_key(&self.place(), (&self.kind, &self.id))
    }

    /// The entry's sort key, which orders entries by time. An entry is stored twice under the same key: once before the
    /// AWS calls, and again with their results. The second copy replaces the first.
    pub fn order_key(&self) -> String {
        format!("{}/{}/{:04}", order_of(self.time), self.serial, self.part)
    }
}

/// Formats a time so that sorting the text sorts by time.
pub fn order_of(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Micros, true)
}

impl JournalChange {
    /// The record of a change that is about to be written, so its result is not known yet.
    pub fn intended(change: &Change) -> Self {
        Self {
            subject: change.subject.into(),
            key: change.key.clone(),
            before: json!(change.before),
            after: json!(change.after),
            rule: change.rule.as_deref().map(Into::into),
            deletes_data: change.deletes_data,
            renames: change.effect == Effect::Renames,
            from: change.source.as_deref().map(Into::into),
            result: WriteResult::Unknown,
        }
    }

    pub fn is_of_tag(&self) -> bool {
        self.subject == TAG
    }
}
