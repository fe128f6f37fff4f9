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
/// Values for `case` and regexes to work on. Some results would be renamed again.
const ODD_VALUES: [&str; 6] = ["x-dev", "x-x-lab", "X-PROD", "x-prd", "LAB", ""];
const SEEDS_FOR_CLEANING: u64 = if cfg!(feature = "bench") { 5000 } else { 300 };
const RESULTS: [&str; 3] = ["Environment", "Team", "Tier"];

impl Dice {
    fn tags_of(&mut self, keys: &[&str], values: &[&str], most: usize) -> Value {
        (0..self.0.usize(1..=most)).map(|_| (self.pick(keys), self.pick(values))).collect()
    }

    pub fn untidy_account(&mut self) -> AccountFile {
        self.account_with_values(&VALUES)
    }

    fn account_with_values(&mut self, values: &[&str]) -> AccountFile {
        let mut named = |lead: &str, more: Value| -> Map<_, _> {
            let one = |number| {
                let mut resource = more.clone();
                resource["tags"] = self.tags_of(&KEYS, values, 4);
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

    /// Adds lists of values, `treat_as_missing`, `in` and `not_in`, renames by case and regex, and `on_conflict`.
    fn cleaning_rule(&mut self, name: String) -> Value {
        let mut rule = self.renaming_rule(name, true);
        let key = self.pick(&RESULTS);
        let entries =
            ["${creator}", "${parent.tags.Team}", "${tags.Tier}", "${tags.Team | lookup('a')}", "LAB", "x-dev", "dev"];
        let list = json!([self.pick(&entries[..4]), self.pick(&entries), self.pick(&entries)]);
        let patterns = [json!(["lab", ""]), json!("x-*"), json!("dev"), json!({"in": "a"}), json!({"not_in": "a"})];
        if self.chance(55) {
            rule["tags_if_missing"] = json!({key: list});
            rule["treat_as_missing"] = json!({key: self.pick(&patterns)});
        } else if self.chance(30) {
            rule["tags"] = json!({key: list});
        }
        if self.chance(50) {
            let regex = json!({"regex": self.pick(&["x-(?P<rest>.+)", "(?P<rest>[a-z]+)", "(?P<rest>.+) "])});
            let by_regex = json!({"from": regex, "to": self.pick(&["${captures.rest}", "x-${captures.rest}", "lab"])});
            rule["rename_values"] = self.pick(&[json!({"case": "lower"}), json!({"case": "upper"}), by_regex]);
            rule["rename_values"]["tag"] = self.pick(&RESULTS).into();
        }
        if rule.get("rename_tags").is_some() && self.chance(50) {
            rule["rename_tags"]["on_conflict"] = "keep_new".into();
        }
        if self.chance(10) {
            rule["match"] = json!({"tags": {self.pick(&RESULTS): self.pick(&patterns)}});
        }
        if self.chance(10) {
            rule["allow_values"] = json!({key: self.pick(&patterns)});
        }
        rule
    }

    pub fn renaming_table(&mut self, enforces: bool) -> Value {
        self.table_of(|dice, name| dice.renaming_rule(name, enforces))
    }

    fn table_of(&mut self, make_rule: impl Fn(&mut Self, String) -> Value) -> Value {
        let idle = json!({"name": "idle", "types": "sqs"});
        let mut source = json!({"version": 1, "lookups": {"a": {"dev": "prd", "lab": "dev"}}, "resources": [idle]});
        for index in 0..8 {
            let mut longer = source.clone();
            longer["resources"].as_array_mut().unwrap().push(make_rule(self, format!("r{index}")));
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

/// Sweeps twice, asserts that the second sweep changes no tag, and returns the account after the first.
async fn settled(before: &AccountFile, source: &Value, seed: u64) -> AccountFile {
    let (after, report) = swept(before, source).await;
    assert_eq!(report.failure(), None, "seed {seed}");
    let (again, _) = swept(&after, source).await;
    for ((start, once), twice) in all_tags(before).into_iter().zip(all_tags(&after)).zip(all_tags(&again)) {
        assert_eq!(once, twice, "seed {seed}, from {start:?}\n{source}");
    }
    after
}

#[tokio::test(start_paused = true)]
async fn every_valid_table_of_renames_settles_in_one_run() {
    for seed in 0..150 {
        let mut dice = Dice::new(seed);
        let mut account = dice.untidy_account();
        for _ in 0..3 {
            account = settled(&account, &dice.renaming_table(true), seed).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn every_valid_table_of_clean_up_rules_settles_in_one_run() {
    let mut all_tables = String::new();
    for seed in 0..SEEDS_FOR_CLEANING {
        let mut dice = Dice::new(seed);
        let mut account = dice.account_with_values(&[VALUES, ODD_VALUES].concat());
        for _ in 0..3 {
            let source = dice.table_of(Dice::cleaning_rule);
            account = settled(&account, &source, seed).await;
            all_tables += &source.to_string();
        }
    }
    for field in ["treat_as_missing", "not_in", "\"in\"", "case", "regex", "keep_new", "allow_values"] {
        assert!(all_tables.matches(field).count() > 50, "few valid tables use {field}");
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
