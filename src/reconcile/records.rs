//! Looks up what Terraform manages. The records come from `--terraform-state`, and from the journal's storage.
//!
//! Each state's records are spread over 256 shards by the hash of the resource's key. One query returns a shard of
//! every state, so looking a resource up takes one call, however many states there are.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::JournalStore;
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::model::Arn;
use crate::model::terraform::{Managed, Record, record_key};

pub const RECORDS_FORMAT: u32 = 1;
/// The partition that has one item for each recorded state.
pub const STATES: &str = "terraform/states";
/// A sweep changes many resources in the same few shards, so a shard is reused for this long.
const REUSED_FOR: Duration = Duration::from_secs(10);

pub type RecordsByKey = BTreeMap<String, Vec<Record>>;

/// One state's item in one partition. An item in `STATES` has no records, and an item in a shard has no `shards`.
#[derive(Default, Serialize, Deserialize)]
pub struct RecordsItem {
    pub format: u32,
    /// A hash of the state's lineage, or of the name that stands in for it.
    pub id: String,
    pub name: Rc<str>,
    /// A hash of the state's lineage, and its serial. A state that `terraform show -json` printed has neither.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<(String, u64)>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub shards: BTreeSet<u8>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub records: RecordsByKey,
}

pub fn shard_of(key: &str) -> u8 {
    Sha256::digest(key)[0]
}

pub fn partition_of(shard: u8) -> String {
    format!("terraform/{shard}")
}

pub async fn read_items(store: &dyn JournalStore, partition: &str, deadline: Deadline) -> CallResult<Vec<RecordsItem>> {
    let parse = |text: &String| {
        let item = serde_json::from_str(text).ok().filter(|item: &RecordsItem| item.format <= RECORDS_FORMAT);
        let cause = "a record is damaged, or a newer tagwright wrote it; upgrade tagwright, or record the state again";
        item.ok_or_else(|| CallError::new("Terraform's records", Fault::Invalid, cause))
    };
    store.record_items(partition, deadline).await?.iter().map(parse).collect()
}

type SharedRead = Rc<OnceCell<CallResult<Rc<[RecordsItem]>>>>;

#[derive(Default)]
pub struct Records {
    /// The records from `--terraform-state`.
    pub given: RecordsByKey,
    /// Set if the CLI could not ask the stack where the journal is, so that there may be records which it cannot see.
    pub out_of_sight: Option<CallError>,
    /// The first reason why a lookup went on without all the records. The CLI tells the user.
    pub unchecked: RefCell<Option<CallError>>,
    recent_reads: RefCell<HashMap<String, (Instant, SharedRead)>>,
}

impl Records {
    pub fn forget_reads(&self) {
        self.recent_reads.borrow_mut().clear();
    }

    pub fn go_on_without(&self, error: &CallError) {
        self.unchecked.borrow_mut().get_or_insert_with(|| error.clone());
    }

    pub fn given_for(&self, arn: Arn) -> Managed {
        Managed::new(fitting(&self.given, arn).cloned().collect())
    }

    pub async fn has_a_state(&self, store: &dyn JournalStore, deadline: Deadline) -> CallResult<bool> {
        Ok(!self.items(store, STATES, deadline).await?.is_empty())
    }

    /// The given and the stored records of one resource.
    pub async fn find(&self, store: &dyn JournalStore, arn: Arn<'_>, deadline: Deadline) -> CallResult<Managed> {
        let mut found = Vec::from_iter(fitting(&self.given, arn).cloned());
        for item in &*self.items(store, &partition_of(shard_of(&record_key(arn))), deadline).await? {
            found.extend(
                fitting(&item.records, arn).map(|record| Record { state: item.name.clone(), ..record.clone() }),
            );
        }
        Ok(Managed::new(found))
    }

    async fn items(
        &self,
        store: &dyn JournalStore,
        partition: &str,
        deadline: Deadline,
    ) -> CallResult<Rc<[RecordsItem]>> {
        let read = {
            let mut reads = self.recent_reads.borrow_mut();
            reads.retain(|_, (time, _)| time.elapsed() < REUSED_FOR);
            reads.entry(partition.into()).or_insert_with(|| (Instant::now(), SharedRead::default())).1.clone()
        };
        read.get_or_init(async || Ok(read_items(store, partition, deadline).await?.into())).await.clone()
    }
}

fn fitting<'a>(all: &'a RecordsByKey, arn: Arn<'a>) -> impl Iterator<Item = &'a Record> {
    all.get(&record_key(arn)).into_iter().flatten().filter(move |record| record.is_for(arn))
}
