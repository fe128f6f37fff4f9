//! The interface to the journal's storage, and the code that reads entries from it.

use std::rc::Rc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};

use crate::calls::{CallError, CallResult, Deadline};
use crate::model::{JournalEntry, UnreadableEntry, WriteResult};

/// How many days journal entries are kept by default.
pub const DEFAULT_DAYS: u32 = 400;

/// Selects the journal entries to read. Each choice is served by a DynamoDB query, and never by a scan.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// The entries of the resource with this `journal_key`. This query is strongly consistent. The other topics are
    /// not, and may miss the newest entries.
    Resource(&'a str),
    /// The entries that were written under this version of the rules table.
    Version(i64),
    Run(&'a str),
    Everything,
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub topic: Topic<'a>,
    pub since: Option<DateTime<Utc>>,
    /// Limits a search for one resource to this many of its newest entries.
    pub newest: Option<usize>,
}

impl<'a> Search<'a> {
    pub fn of(topic: Topic<'a>, since: Option<DateTime<Utc>>) -> Self {
        Self { topic, since, newest: None }
    }
}

#[async_trait(?Send)]
pub trait JournalStore {
    fn now(&self) -> DateTime<Utc>;
    /// Stores an entry. Storing the same entry again overwrites the first copy, so the call is safe to repeat.
    async fn put_entry(&self, entry: &JournalEntry) -> CallResult<()>;
    /// Returns the JSON of the matching entries, in any order. The implementation does its own retries.
    async fn entries(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<String>>;
    /// Stores one state's item of Terraform records in a partition, or deletes it if `text` is `None`. These items never
    /// expire.
    async fn put_record_item(&self, partition: &str, state: &str, text: Option<&str>) -> CallResult<()>;
    /// Returns every state's item in a partition. The implementation does its own retries.
    async fn record_items(&self, partition: &str, deadline: Deadline) -> CallResult<Vec<String>>;
}

#[derive(Clone)]
pub struct Journal {
    pub store: Rc<dyn JournalStore>,
    /// The identity that tagwright runs as, which is recorded in each entry.
    pub who: String,
    /// How many days new entries are kept.
    pub days: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("the journal could not be read: {0}")]
    Call(#[from] CallError),
    #[error(transparent)]
    Entry(#[from] UnreadableEntry),
}

impl Journal {
    pub fn keeps(&self) -> TimeDelta {
        TimeDelta::days(self.days.into())
    }

    /// Returns the changes that were made or may have been, oldest first. Fails if any entry cannot be parsed.
    pub async fn read(&self, search: Search<'_>) -> Result<Vec<JournalEntry>, JournalError> {
        let texts = self.store.entries(search, Deadline::distant()).await?;
        Ok(self.tidied(texts.into_iter().map(|text| JournalEntry::parse(&text)).collect::<Result<_, _>>()?))
    }

    /// Like `read`, but skips entries that cannot be parsed. If the Lambda function is downgraded, it may find entries
    /// in a newer format. The checks in `disputes.rs` use this method so that such entries do not make them fail.
    pub async fn read_what_is_known(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<JournalEntry>> {
        let texts = self.store.entries(search, deadline).await?;
        Ok(self.tidied(texts.iter().filter_map(|text| JournalEntry::parse(text).ok()).collect()))
    }

    /// Drops expired entries and changes that were not made, and sorts the rest by time. An entry that was too large
    /// for one DynamoDB item was stored in parts, which are joined again here.
    fn tidied(&self, mut entries: Vec<JournalEntry>) -> Vec<JournalEntry> {
        entries.iter_mut().for_each(|entry| entry.changes.retain(|change| change.result != WriteResult::NotMade));
        // DynamoDB can take days to delete expired items, and deletes them in no particular order.
        let now = self.store.now();
        entries.retain(|entry| !entry.changes.is_empty() && entry.expires > now);
        entries.sort_by_cached_key(JournalEntry::order_key);
        entries.dedup_by(|part, whole| {
            let is_a_part = part.serial == whole.serial;
            if is_a_part {
                whole.changes.append(&mut part.changes);
            }
            is_a_part
        });
        entries
    }
}
