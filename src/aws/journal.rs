//! Stores the journal in DynamoDB. The table's keys and indexes are defined in `template.yaml`.
//!
//! A DynamoDB partition accepts only 1,000 writes a second. The table's partition key is the resource, so a sweep's
//! writes are spread out. The three indexes (by time, run and table version) would each put a whole sweep under one
//! key. To avoid that, each index key ends in a shard number: `7/3` is table version 7, shard 3.

use std::rc::Rc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Aws;
use super::call_names::{self, CallName};
use super::client::{ApiCall, damaged};
use crate::calls::{CallResult, Deadline, Page};
use crate::clock;
use crate::kinds::resources::catalogue::paths::{all, text};
use crate::model::{JournalEntry, order_of};
use crate::reconcile::{Journal, JournalStore, Search, Topic};

/// The number of shards that each index key is split into. Do not lower it: `entries` queries only shards `0..SHARDS`,
/// so it would miss the entries that were already stored in higher shards.
const SHARDS: u8 = 8;
const QUERY: CallName = call_names::DYNAMODB_QUERY;
/// Replaces a deleted item of Terraform records until DynamoDB expires it. Nobody then needs the right to delete items.
const DELETED: &str = "deleted";

struct DynamoJournal {
    aws: Rc<Aws>,
    table: String,
}

impl Aws {
    pub fn journal(self: &Rc<Self>, table: &str, days: u32) -> Journal {
        Journal {
            store: Rc::new(DynamoJournal { aws: self.clone(), table: table.into() }),
            who: self.caller.clone(),
            days,
        }
    }
}

#[async_trait(?Send)]
impl JournalStore for DynamoJournal {
    fn now(&self) -> DateTime<Utc> {
        clock::now()
    }

    async fn put_entry(&self, entry: &JournalEntry) -> CallResult<()> {
        let resource = entry.resource_key();
        let shard = Sha256::digest(&resource)[0] % SHARDS;
        let mut item = json!({
            "resource": {"S": resource},
            "at": {"S": entry.order_key()},
            "time_shard": {"S": shard.to_string()},
            "run_shard": {"S": format!("{}/{shard}", entry.run)},
            "expires": {"N": entry.expires.timestamp().to_string()},
            "entry": {"S": json!(entry).to_string()},
        });
        if let Some(version) = entry.rules_version {
            item["version_shard"] = json!({"S": format!("{version}/{shard}")});
        }
        self.put(item).await
    }

    /// These items have none of the indexes' keys, so `log` and `undo` never see them.
    async fn put_record_item(&self, partition: &str, state: &str, text: Option<&str>) -> CallResult<()> {
        let mut item =
            json!({"resource": {"S": partition}, "at": {"S": state}, "entry": {"S": text.unwrap_or(DELETED)}});
        if text.is_none() {
            item["expires"] = json!({"N": self.now().timestamp().to_string()});
        }
        self.put(item).await
    }

    async fn record_items(&self, partition: &str, deadline: Deadline) -> CallResult<Vec<String>> {
        let mut items = self.entries(Search::of(Topic::Resource(partition), None), deadline).await?;
        items.retain(|text| text != DELETED);
        Ok(items)
    }

    async fn entries(&self, search: Search<'_>, deadline: Deadline) -> CallResult<Vec<String>> {
        let (index, attribute, lead) = match search.topic {
            Topic::Resource(key) => {
                let call = self.query(("resource", key), search).with("ConsistentRead", true);
                return match search.newest {
                    Some(count) => {
                        let call = call.with("ScanIndexForward", false).with("Limit", count);
                        Ok(deadline.retry(|| self.page(&call, None)).await?.items)
                    }
                    None => deadline.all_pages(|cursor| self.page(&call, cursor)).await,
                };
            }
            Topic::Version(version) => ("ByVersion", "version_shard", format!("{version}/")),
            Topic::Run(run) => ("ByRun", "run_shard", format!("{run}/")),
            Topic::Everything => ("ByTime", "time_shard", String::new()),
        };
        let call = |shard| self.query((attribute, &format!("{lead}{shard}")), search).with("IndexName", index);
        let calls: Vec<_> = (0..SHARDS).map(call).collect();
        let shards = calls.iter().map(|call| deadline.all_pages(move |cursor| self.page(call, cursor)));
        Ok(try_join_all(shards).await?.into_iter().flatten().collect())
    }
}

impl DynamoJournal {
    async fn put(&self, item: Value) -> CallResult<()> {
        let call = ApiCall::new("dynamodb", call_names::DYNAMODB_PUT_ITEM);
        self.aws.write(call.with("TableName", &*self.table).with("Item", item)).await
    }

    fn query(&self, (attribute, key): (&str, &str), search: Search) -> ApiCall {
        // Every sort key starts with a digit or a letter, so `>= "0"` matches all entries.
        let since = search.since.map_or("0".into(), order_of);
        ApiCall::new("dynamodb", QUERY)
            .with("TableName", &*self.table)
            .with("KeyConditionExpression", "#key = :key AND #at >= :since")
            .with("ExpressionAttributeNames", json!({"#key": attribute, "#at": "at"}))
            .with("ExpressionAttributeValues", json!({":key": {"S": key}, ":since": {"S": since}}))
    }

    async fn page(&self, call: &ApiCall, cursor: Option<String>) -> CallResult<Page<String>> {
        let start: Option<Value> = cursor.and_then(|cursor| serde_json::from_str(&cursor).ok());
        let reply = self.aws.read(call.clone().with("ExclusiveStartKey", start), &["Count"]).await?;
        let items: Option<Vec<_>> =
            all(&reply, "Items").into_iter().map(|item| text(item, "entry.S").map(String::from)).collect();
        let items = items.filter(|items| reply["Count"] == items.len()).ok_or_else(|| damaged(QUERY))?;
        let next = reply["LastEvaluatedKey"].as_object().filter(|key| !key.is_empty());
        Ok(Page { items, next: next.map(|key| json!(key).to_string()) })
    }
}
