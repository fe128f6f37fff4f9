//! One entry of the journal, format 1: what one round of writes was to change on one resource, and what came of it.

use std::rc::Rc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Change, Creation, Effect, Place, TAG};

pub const JOURNAL_FORMAT: u32 = 1;

/// Unknown fields are accepted. One that an older program must not pass over needs a new format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalEntry {
    pub format: u32,
    /// Before the first write.
    pub time: DateTime<Utc>,
    /// After the last. None if the result was never recorded.
    pub finished: Option<DateTime<Utc>>,
    pub expires: DateTime<Utc>,
    /// Shared by the parts of an entry that is too large for one item.
    pub serial: String,
    pub part: usize,
    pub run: String,
    pub who: String,
    pub account_id: String,
    pub region: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    pub rules_version: Option<i64>,
    /// The SHA-256 of the table's text. A parameter that is made again counts its versions from 1 again.
    pub rules_hash: String,
    /// What the run was undoing. Such changes are not the table's.
    pub undoes: Option<String>,
    /// Who created the resource and when, if the run knew. An undo needs it to keep `${creator}` tags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub creation: Option<Creation>,
    pub changes: Vec<JournalChange>,
}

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
    /// The key whose value a rename brought here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    pub result: WriteResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteResult {
    Made,
    /// It counts as possibly made.
    Unknown,
    NotMade,
}

#[derive(Debug, thiserror::Error)]
pub enum UnreadableEntry {
    #[error("the journal has an entry of format {0}, which a newer tagwright wrote; upgrade this one")]
    Later(u64),
    #[error("the journal has a damaged entry ({0}); narrow the search with --since or --run")]
    Damaged(serde_json::Error),
}

/// What the journal files a resource under.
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

    /// Sorts by time, and is the same for the intent and the result.
    pub fn order_key(&self) -> String {
        format!("{}/{}/{:04}", order_of(self.time), self.serial, self.part)
    }
}

pub fn order_of(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Micros, true)
}

impl JournalChange {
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
