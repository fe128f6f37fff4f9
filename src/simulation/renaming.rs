//! Checks that tag renames never lose a value, and that a second run changes nothing. The tests use random tables, and
//! accounts whose tags are spelled inconsistently.

use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::generate::Dice;
use super::unreliable::Unreliable;
use super::{sweep, swept, table};
use crate::model::Tags;
use crate::offline::{AccountFile, Offline};

const KEYS: [&str; 8] = ["env", "ENV", "stage", "Environment", "environment", "team", "Team", "Tier"];
const VALUES: [&str; 6] = ["prod", "Prod ", "prd", "production", "dev", "lab"];
const RESULTS: [&str; 3] = ["Environment", "Team", "Tier"];

impl Dice {
    fn tags_of(&mut self, keys: &[&str], values: &[&str], most: usize) -> Value {
        (0..self.0.usize(1..=most)).map(|_| (self.pick(keys), self.pick(values))).collect()
    }

    pub fn untidy_account(&mut self) -> AccountFile {
        let mut named = |lead: &str, more: Value| -> Map<_, _> {
            let one = |number| {
                let mut resource = more.clone();
                resource["tags"] = self.tags_of(&KEYS, &VALUES, 4);
                (format!("{lead}{number:017}"), resource)
            };
            (0..3).map(one).collect()
        };
        let instances = named("i-", json!({}));
        let volumes = named("vol-", json!({"parent": "i-00000000000000001"}));
        let selection =
            json!({"SelectionName": "s", "ListOfTags": [{"ConditionKey": "stage", "ConditionValue": "prod"}]});
        let file = json!({
            "version": 1, "account_id": "111122223333", "region": "eu-north-1",
            "resources": {"ec2:instance": instances, "ec2:volume": volumes},
            "buckets": named("data-", json!({})),
            // These nodes have sent no heartbeat, so their platform is unknown. tagwright cannot tell whether a rule
            // with a `platform_type` condition applies to them.
            "managed_instances": named("mi-", json!({})),
            "backup_selections": [selection],
        });
        serde_json::from_value(file).unwrap()
    }

    fn renaming_rule(&mut self, name: String, enforces: bool) -> Value {
        let given = ["production", "dev", "${tags.Tier}", "${tags.Team | lookup('a')}", "${parent.tags.Environment}"];
        let conditions = [
            json!({"tags": self.tags_of(&KEYS, &["*", "production"], 1)}),
            json!({"platform_type": "Linux"}),
            json!({"parent": {"id": "*"}}),
        ];
        let (from, to) =
            self.pick(&[("env", "Environment"), ("stage", "Environment"), ("stage", "Tier"), ("TEAM", "Team")]);
        let keys = json!({"from": from, "to": to, "keep_old": self.chance(20)});
        let values =
            json!({"tag": self.pick(&RESULTS), "from": self.pick(&VALUES), "to": self.pick(&["production", "dev"])});
        let fields = vec![
            (100, "name", name.into()),
            (100, "types", json!(["ec2:instance", "ec2:volume", "s3:bucket", "ssm:*"])),
            (30, "match", self.pick(&conditions)),
            (10, "dry_run", true.into()),
            (55, "rename_tags", keys),
            (45, "rename_values", values),
            (if enforces { 45 } else { 0 }, "tags", self.tags_of(&KEYS, &given, 1)),
            (30, "tags_if_missing", self.tags_of(&RESULTS, &given, 1)),
        ];
        self.some(fields)
    }

    pub fn renaming_table(&mut self, enforces: bool) -> Value {
        let mut source = json!({"version": 1, "lookups": {"a": {"dev": "prd", "lab": "dev"}}, "resources": []});
        for index in 0..8 {
            let mut longer = source.clone();
            longer["resources"].as_array_mut().unwrap().push(self.renaming_rule(format!("r{index}"), enforces));
            if table(&longer).is_some() {
                source = longer;
            }
        }
        source
    }
}

fn all_tags(account: &AccountFile) -> Vec<&Tags> {
    let others = account.resources.0.values().flat_map(|all| all.values().map(|each| &each.tags));
    let nodes = account.managed_instances.values().map(|node| &node.tags);
    others.chain(nodes).chain(account.buckets.values().map(|bucket| &bucket.tags)).collect()
}

/// Asserts that every tag still exists, either unchanged or with a key or value that one of the table's renames
/// produces. This reads the raw table, so that the check does not depend on the planner.
#[track_caller]
fn assert_no_value_lost(before: &AccountFile, after: &AccountFile, source: &Value) {
    let can_become = |field: &'static str, old: &str, new: &str| {
        let is_old = |named: &Value| named.as_str().unwrap().trim().eq_ignore_ascii_case(old.trim());
        let mut renames = source["resources"].as_array().unwrap().iter().filter_map(|rule| rule.get(field));
        old == new || renames.any(|rename| rename["to"] == new && (is_old(&rename["from"]) || is_old(&rename["to"])))
    };
    for (before, after) in all_tags(before).into_iter().zip(all_tags(after)) {
        for (key, value) in before {
            let is_same_tag = |(now, is): (&String, &String)| {
                can_become("rename_tags", key, now) && can_become("rename_values", value, is)
            };
            assert!(after.iter().any(is_same_tag), "{key} was lost from {before:?}, leaving {after:?}\n{source}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn every_valid_table_of_renames_settles_in_one_run() {
    for seed in 0..150 {
        let mut dice = Dice::new(seed);
        let mut before = dice.untidy_account();
        for _ in 0..3 {
            let source = dice.renaming_table(true);
            let (after, report) = swept(&before, &source).await;
            assert_eq!(report.failure(), None, "seed {seed}");
            let (again, _) = swept(&after, &source).await;
            for ((start, once), twice) in all_tags(&before).into_iter().zip(all_tags(&after)).zip(all_tags(&again)) {
                assert_eq!(once, twice, "seed {seed}, from {start:?}\n{source}");
            }
            before = after;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_rename_loses_a_value_whichever_write_fails() {
    let mut failures = 0;
    for seed in 1000..1025 {
        let mut dice = Dice::new(seed);
        let before = dice.untidy_account();
        let source = dice.renaming_table(false);
        let (after, _) = swept(&before, &source).await;
        assert_no_value_lost(&before, &after, &source);
        for failing in 0.. {
            let account = Unreliable::new(Offline::new(before.clone()), Rc::default());
            account.write_to_deny.set(Some(failing));
            sweep(account.account(), &source, false).await;
            if account.writes.get() <= failing {
                break;
            }
            let stopped = account.inner.state.take();
            assert_no_value_lost(&before, &stopped, &source);
            assert_no_value_lost(&before, &swept(&stopped, &source).await.0, &source);
            failures += 1;
        }
    }
    assert!(failures > 200, "{failures}");
}

#[tokio::test(start_paused = true)]
async fn a_moved_value_is_never_pruned_and_a_key_that_a_backup_needs_stays() {
    let account = json!({
        "version": 1, "account_id": "111122223333", "region": "eu-north-1",
        "buckets": {"moved": {"tags": {"env": "dev"}}, "held": {"tags": {"stage": "prod", "team": "maps"}}},
        "backup_selections": [{"SelectionName": "s", "ListOfTags": [{"ConditionKey": "stage", "ConditionValue": "prod"}]}],
    });
    let renames = json!([{"from": ["env", "stage"], "to": "Environment"}, {"to": "Team"}]);
    let source = json!({"version": 1, "resources": [
        {"name": "a", "types": "s3:bucket", "rename_tags": renames},
        {"name": "b", "types": "s3:bucket", "match": {"name": "moved"}, "tags": {"Environment": "dev"}},
    ]});
    let (renamed, _) = swept(&serde_json::from_value(account).unwrap(), &source).await;
    let (pruned, _) = swept(&renamed, &json!({"version": 1, "buckets": []})).await;
    assert_eq!(json!(all_tags(&pruned)), json!([{"Team": "maps", "stage": "prod"}, {"Environment": "dev"}]));
}

async fn bucket_after(tags: Value, rules: Value) -> (Value, usize, String) {
    let account = json!({"version": 1, "account_id": "111122223333", "region": "eu-north-1", "buckets": {"data": {"tags": tags, "contents": "fresh"}}});
    let (after, report) =
        swept(&serde_json::from_value(account).unwrap(), &json!({"version": 1, "buckets": rules})).await;
    (json!(after.buckets["data"].tags), after.buckets["data"].lifecycle.len(), json!(report).to_string())
}

#[tokio::test(start_paused = true)]
async fn a_key_in_conflict_is_not_read_as_absent() {
    let rules = json!([
        {"name": "a", "rename_tags": {"from": ["env", "stage"], "to": "Environment"}},
        {"name": "b", "exclude": {"tags": {"Environment": "prod"}}, "lifecycle": {"id": "b", "prefix": "tmp/", "expiration": {"days": 7}}},
    ]);
    assert_eq!(bucket_after(json!({"env": "dev"}), rules.clone()).await.1, 1);
    assert_eq!(bucket_after(json!({"env": "prod", "stage": "live"}), rules).await.1, 0);
}

#[tokio::test(start_paused = true)]
async fn a_dry_rename_keeps_defaults_off_its_key_and_tells_of_conflicts() {
    let rename = json!({"name": "a", "dry_run": true, "rename_tags": {"from": ["env", "stage"], "to": "Environment"}});
    let default = json!({"name": "b", "tags_if_missing": {"Environment": "dev"}});
    for rules in [json!([rename, default]), json!([default, rename])] {
        assert_eq!(bucket_after(json!({"env": "prod"}), rules.clone()).await.0, json!({"env": "prod"}));
        assert_eq!(bucket_after(json!({}), rules.clone()).await.0, json!({"Environment": "dev"}));
        assert!(bucket_after(json!({"env": "a", "stage": "b"}), rules).await.2.contains("the values differ"));
    }
}
