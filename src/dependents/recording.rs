//! Stores one state's records beside the journal, or drops them.

use std::collections::{BTreeMap, BTreeSet};

use std::rc::Rc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::terraform_state::{PIPED, State};
use crate::calls::{CallResult, Deadline};
use crate::reconcile::JournalStore;
use crate::reconcile::records::{
    RECORDS_FORMAT, RecordsByKey, RecordsItem, STATES, partition_of, read_items, shard_of,
};
use crate::table::store::pointer::sha256;

const WRITES_AT_ONCE: usize = 16;

/// The records to store under one lineage or name.
pub struct Recording {
    pub state: State,
    id: String,
    /// The shards that hold this state's earlier records.
    old_shards: BTreeSet<u8>,
    /// The name under which this state was recorded before, if it was.
    pub old_name: Option<Rc<str>>,
    /// The serial that is recorded already, if it is higher than this state's.
    pub newer_serial: Option<u64>,
}

fn hash(text: &str) -> String {
    sha256(text)[..32].into()
}

pub fn merge(into: &mut RecordsByKey, more: RecordsByKey) {
    for (key, mut records) in more {
        into.entry(key).or_default().append(&mut records);
    }
}

impl Recording {
    /// Groups the states by `name`, or else by their lineage. `recorded` are the items in `STATES`. The error is the name
    /// of a state that has no lineage.
    pub fn all(states: Vec<State>, name: Option<&str>, recorded: &[RecordsItem]) -> Result<Vec<Self>, String> {
        let mut by_id = BTreeMap::<String, State>::new();
        for state in states {
            let version = state.version.map(|(lineage, serial)| (hash(&lineage), serial));
            let by_lineage = version.as_ref().map(|(lineage, _)| lineage.clone());
            // With no state to go by, `name` may be any name that `doctor` lists.
            let listed = recorded.iter().find(|item| state.name.is_empty() && Some(&*item.name) == name);
            let id =
                listed.map(|item| item.id.clone()).or(name.map(hash)).or(by_lineage).ok_or(state.name.to_string())?;
            let own_name = if &*state.name == PIPED { format!("state-{}", &id[..8]).into() } else { state.name };
            let merged =
                by_id.entry(id).or_insert(State { name: name.map_or(own_name, Into::into), ..State::default() });
            merged.version = merged.version.take().max(version);
            merge(&mut merged.records, state.records);
        }
        let recording = |(id, mut state): (String, State)| {
            let old = Vec::from_iter(recorded.iter().filter(|item| item.id == id));
            // The output of `show -json` has no serial. Keeping the last one means that an old state is still refused.
            state.version = state.version.or_else(|| old.iter().filter_map(|item| item.version.clone()).max());
            let old_versions = old.iter().filter_map(|item| item.version.as_ref());
            let is_newer =
                |old: &&(String, u64)| state.version.as_ref().is_some_and(|new| old.0 == new.0 && old.1 > new.1);
            Self {
                newer_serial: old_versions.filter(is_newer).map(|(_, serial)| *serial).max(),
                old_shards: old.iter().flat_map(|item| &item.shards).copied().collect(),
                old_name: old.first().map(|item| item.name.clone()),
                id,
                state,
            }
        };
        Ok(by_id.into_iter().map(recording).collect())
    }

    /// The names under which this state's lineage is recorded.
    pub fn names_of_its_lineage<'a>(&self, recorded: &'a [RecordsItem]) -> Vec<&'a str> {
        let lineage = self.state.version.as_ref().map(|(lineage, _)| lineage);
        let is_same = |item: &&RecordsItem| item.version.as_ref().is_some_and(|(other, _)| Some(other) == lineage);
        recorded.iter().filter(is_same).map(|item| &*item.name).collect()
    }

    pub async fn recorded_states(store: &dyn JournalStore) -> CallResult<Vec<RecordsItem>> {
        read_items(store, STATES, Deadline::distant()).await
    }

    /// If this stops halfway, each resource has either its old records or its new ones, and a repeat finishes the work.
    pub async fn store(&self, store: &dyn JournalStore) -> CallResult<()> {
        let mut shards = BTreeMap::<u8, RecordsByKey>::new();
        for (key, records) in &self.state.records {
            shards.entry(shard_of(key)).or_default().insert(key.clone(), records.clone());
        }
        let new_shards = BTreeSet::from_iter(shards.keys().copied());
        let header = |shards| RecordsItem { version: self.state.version.clone(), shards, ..self.item() };
        // The list of shards must always cover every shard that has records, or they could never be dropped.
        self.put(store, STATES, Some(header(&new_shards | &self.old_shards))).await?;
        let written = shards.into_iter().map(|(shard, records)| (shard, Some(RecordsItem { records, ..self.item() })));
        let emptied = self.old_shards.difference(&new_shards).map(|shard| (*shard, None));
        self.put_shards(store, written.chain(emptied)).await?;
        self.put(store, STATES, Some(header(new_shards))).await
    }

    pub async fn forget(&self, store: &dyn JournalStore) -> CallResult<()> {
        self.put_shards(store, self.old_shards.iter().map(|shard| (*shard, None))).await?;
        self.put(store, STATES, None).await
    }

    fn item(&self) -> RecordsItem {
        RecordsItem {
            format: RECORDS_FORMAT,
            id: self.id.clone(),
            name: self.state.name.clone(),
            ..RecordsItem::default()
        }
    }

    async fn put_shards(
        &self,
        store: &dyn JournalStore,
        items: impl Iterator<Item = (u8, Option<RecordsItem>)>,
    ) -> CallResult<()> {
        let put = async |(shard, item)| self.put(store, &partition_of(shard), item).await;
        stream::iter(items).map(put).buffer_unordered(WRITES_AT_ONCE).try_collect().await
    }

    async fn put(&self, store: &dyn JournalStore, partition: &str, item: Option<RecordsItem>) -> CallResult<()> {
        let text = item.map(|item| json!(item).to_string());
        Deadline::distant().retry(|| store.put_record_item(partition, &self.id, text.as_deref())).await
    }
}
