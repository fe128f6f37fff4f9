//! The journal's port, and reading from it.

use std::rc::Rc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};

use crate::calls::{CallError, CallResult, Deadline};
use crate::model::{JournalEntry, UnreadableEntry, WriteResult};

pub const DEFAULT_DAYS: u32 = 400;

/// Each is a query, never a scan.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    /// By `journal_key`. Only this one never lags.
    Resource(&'a str),
    Version(i64),
    Run(&'a str),
    Everything,
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub topic: Topic<'a>,
    pub since: Option<DateTime<Utc>>,
    /// For one resource: only this many of its newest entries.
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
    /// Replaces the entry that has the same keys, so it is safe to repeat.
    async fn put_entry(&self, entry: &JournalEntry) -> CallResult<()>;
    /// Their texts, in any order. It repeats its own calls where that is worth it.
    async fn entries(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<String>>;
}

#[derive(Clone)]
pub struct Journal {
    pub store: Rc<dyn JournalStore>,
    pub who: String,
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

    /// What was made or may have been, oldest first. One entry that cannot be read spoils the whole answer.
    pub async fn read(&self, search: Search<'_>) -> Result<Vec<JournalEntry>, JournalError> {
        let texts = self.store.entries(search, Deadline::distant()).await?;
        Ok(self.tidied(texts.into_iter().map(|text| JournalEntry::parse(&text)).collect::<Result<_, _>>()?))
    }

    /// For the brakes, which must go on working if the function is rolled back past a change of format.
    pub async fn read_what_is_known(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<JournalEntry>> {
        let texts = self.store.entries(search, deadline).await?;
        Ok(self.tidied(texts.iter().filter_map(|text| JournalEntry::parse(text).ok()).collect()))
    }

    fn tidied(&self, mut entries: Vec<JournalEntry>) -> Vec<JournalEntry> {
        entries.iter_mut().for_each(|entry| entry.changes.retain(|change| change.result != WriteResult::NotMade));
        // Expired items linger for days, and go in no order.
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
