//! Converts queue messages of versions 1 and 2 to version 3. Such old messages may still be waiting on a work queue or
//! a dead-letter queue.

use serde_json::{Value, json};

use crate::engine::page_guard::PageGuard;
use crate::model::Place;

pub fn upgrade(old: Value, home: &Place) -> Result<Value, String> {
    // Version 1 messages have no account or region, because they were always for the stack's own account and region.
    let (account_id, region) = if old["version"] == 1 {
        (json!(home.account_id), json!(home.region))
    } else {
        (old["account_id"].clone(), old["region"].clone())
    };
    let turn = match old["attempt"].as_u64().ok_or("it needs an `attempt`")? {
        0 => json!("sweep"),
        count => json!({"follow_up": count}),
    };
    Ok(json!({
        "version": 3,
        "work": upgrade_work(&old, &region),
        "account_id": account_id,
        "region": region,
        "profile": old["profile"],
        "trigger": old["trigger"],
        "cause": old["cause"],
        "dry_run": old["dry_run"],
        "turn": turn,
        "has_yielded": old["gave_way"] == true,
        "rules_version": old["rules_version"],
        "skip_index_until": old["doubts_index_until"],
    }))
}

fn upgrade_work(old: &Value, region: &Value) -> Value {
    let work = &old["work"];
    let scope = json!({"kinds": work["kinds"], "region": work["region"], "is_new_table": work["is_new_table"]});
    let listing = |kind: Value| {
        let guard = old.get("trail").cloned().unwrap_or_else(|| json!(PageGuard::default()));
        json!({"type": "listing", "kind": kind, "group": work["group"], "cursor": work["cursor"], "guard": guard})
    };
    match work["type"].as_str().unwrap_or_default() {
        "check_table" => json!({"type": "check_table"}),
        "account" => json!({"type": "account", "scope": scope}),
        "list_accounts" => {
            let roster = &work["roster"];
            let position =
                json!({"cursor": roster["cursor"], "guard": roster["trail"], "has_selected": roster["has_selected"]});
            json!({"type": "accounts", "scope": scope, "position": position})
        }
        // With `leads`, this message meant "update the snapshot policies, and then sweep the rest of this region". An
        // `account` job for one region does both.
        "snapshot_policies" if work["leads"] == true => {
            let is_new_table = !old["doubts_index_until"].is_null();
            json!({"type": "account", "scope": {"region": region, "is_new_table": is_new_table}})
        }
        "snapshot_policies" => listing("snapshot_policy".into()),
        "list_buckets" => listing("bucket".into()),
        "list_managed_instances" => listing("managed_instance".into()),
        "list_resources" => listing(work["of"].clone()),
        kind => json!({
            "type": "resource",
            "kind": kind,
            "id": if kind == "bucket" { &work["name"] } else { &work["id"] },
            "region": work["region"],
            "creation": work["creation"],
            "their_write": work["their_write"],
        }),
    }
}
