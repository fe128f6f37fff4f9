//! Adds AWS Backup selections to the random accounts, and checks that no bucket loses its backup. The check shares no
//! code with tagwright's own backup guard, so a bug in the guard cannot also make the check miss it.

use serde_json::{Value, json};

use super::generate::{Dice, KEYS};
use crate::offline::AccountFile;

impl Dice {
    /// Makes a random account with two AWS Backup selections. One selects the buckets that have a certain tag, and the
    /// other selects the buckets that lack a certain tag.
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

/// Returns a (bucket name, selection name) pair for every AWS Backup selection that covers a bucket.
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
