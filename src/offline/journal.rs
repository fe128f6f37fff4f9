//! The journal in the offline account.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{AccountFile, Offline};
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::clock;
use crate::model::{JournalEntry, order_of};
use crate::reconcile::{DEFAULT_DAYS, Journal, JournalStore, Search, Topic};

/// The JSON text of each journal entry, keyed by resource and then by time, like the items in the DynamoDB table.
pub type JournalItems = BTreeMap<String, BTreeMap<String, String>>;

thread_local! {
    static LAST_TIME: Cell<DateTime<Utc>> = const { Cell::new(DateTime::UNIX_EPOCH) };
}

/// Returns the current time, adjusted so that each call returns a later time than the one before. Journal entries are
/// sorted by time, so their times must differ.
fn unique_time() -> DateTime<Utc> {
    let time = clock::now();
    LAST_TIME.set(time.max(LAST_TIME.get() + TimeDelta::microseconds(1)));
    LAST_TIME.get()
}

impl Offline {
    /// Returns the account's journal, or `None` if the account file has no `journal` key.
    pub fn journal(self: &Rc<Self>) -> Option<Journal> {
        let state = self.state.borrow();
        // An offline command moves its clock forward instead of sleeping, so an earlier command may have left entries
        // that are dated in the future. New entries must still sort after those.
        let keys = state.journal.as_ref()?.values().filter_map(|entries| entries.keys().next_back());
        let newest = keys.filter_map(|key| key.split('/').next()?.parse::<DateTime<Utc>>().ok()).max();
        LAST_TIME.set(LAST_TIME.get().max(newest.unwrap_or_default()));
        Some(Journal { store: self.clone(), who: "offline".into(), days: DEFAULT_DAYS })
    }
}

#[async_trait(?Send)]
impl JournalStore for Offline {
    fn now(&self) -> DateTime<Utc> {
        unique_time()
    }

    async fn put_entry(&self, entry: &JournalEntry) -> CallResult<()> {
        let put = |file: &mut AccountFile| {
            let of_resource = file.journal.get_or_insert_default().entry(entry.resource_key()).or_default();
            of_resource.insert(entry.order_key(), json!(entry).to_string());
            Ok(())
        };
        self.call("journal:PutItem", &entry.id, put).await
    }

    async fn put_record_item(&self, _: &str, _: &str, _: Option<&str>) -> CallResult<()> {
        Err(CallError::new(
            "journal:PutItem",
            Fault::Invalid,
            "an offline account keeps no records; use --terraform-state",
        ))
    }

    async fn record_items(&self, _: &str, _: Deadline) -> CallResult<Vec<String>> {
        Ok(Vec::new())
    }

    async fn entries(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<String>> {
        let since = search.since.map(order_of).unwrap_or_default();
        let has = |text: &str, field: &str, wanted: Value| {
            serde_json::from_str(text).is_ok_and(|entry: Value| entry[field] == wanted)
        };
        let is_on_topic = |text: &&String| match search.topic {
            Topic::Version(version) => has(text, "rules_version", version.into()),
            Topic::Run(run) => has(text, "run", run.into()),
            Topic::Resource(_) | Topic::Everything => true,
        };
        let find = |file: &mut AccountFile| {
            let resources = file.journal.iter().flat_map(|all| match search.topic {
                Topic::Resource(key) => all.range(key.to_owned()..=key.to_owned()),
                _ => all.range::<String, _>(..),
            });
            let texts = resources.flat_map(|(_, entries)| entries.range(since.clone()..).rev()).map(|(_, text)| text);
            Ok(texts.filter(is_on_topic).take(search.newest.unwrap_or(usize::MAX)).cloned().collect())
        };
        deadline.retry(|| self.call("journal:ListItems", "", find)).await
    }
}
