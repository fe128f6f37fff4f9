//! AWS Backup's selections for the random buckets, and a check of them that does not use the guard's own code.

use serde_json::{Value, json};

use super::generate::{Dice, KEYS};
use crate::offline::AccountFile;

impl Dice {
    /// One selection takes the buckets that have a tag. The other takes those that lack one.
    pub fn account_with_backups(&mut self) -> AccountFile {
        let mut condition =
            || json!([{"ConditionKey": self.pick(&KEYS), "ConditionValue": self.pick(&["prod", "dev"])}]);
        let selections = json!([
            {"SelectionName": "with", "ListOfTags": condition()},
            {"SelectionName": "without", "Resources": ["*"], "Conditions": {"StringNotEquals": condition()}},
        ]);
        AccountFile { backup_selections: serde_json::from_value(selections).unwrap(), ..self.account() }
    }
}

/// Each pair of a bucket and a selection that takes it.
pub fn backed_up(account: &AccountFile) -> Vec<(String, &'static str)> {
    let selections = json!(account.backup_selections);
    let mut pairs = Vec::new();
    for (name, bucket) in &account.buckets {
        let has = |condition: &Value| {
            let value = condition["ConditionKey"].as_str().and_then(|key| bucket.tags.get(key));
            value.is_some_and(|value| condition["ConditionValue"] == **value)
        };
        if has(&selections[0]["ListOfTags"][0]) {
            pairs.push((name.clone(), "with"));
        }
        if !has(&selections[1]["Conditions"]["StringNotEquals"][0]) {
            pairs.push((name.clone(), "without"));
        }
    }
    pairs
}

#[track_caller]
pub fn assert_no_backup_stopped(before: &AccountFile, after: &AccountFile, seed: u64) {
    let still = backed_up(after);
    for pair in backed_up(before) {
        assert!(still.contains(&pair), "seed {seed}: {pair:?} stopped");
    }
}
