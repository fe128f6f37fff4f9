//! Checks the promises in docs/architecture.md for the types in the `resources` section. Each random account has EC2
//! instances, their volumes and snapshots, and the DLM policies and AWS Backup selections that cover them.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::task::LocalSet;

use super::deployment::{Deployment, World};
use super::generate::Dice;
use super::unreliable::{Unreliable, Weather};
use super::{ROLE, sweep, swept, table};
use crate::model::{Report, Status, Tags};
use crate::offline::{AccountFile, Offline};

const KEYS: [&str; 4] = ["Backup", "Env", "Team", "Tier"];
const VALUES: [&str; 3] = ["a", "b", "c"];

impl Dice {
    fn few_tags(&mut self, values: &[&str]) -> Value {
        (0..self.0.usize(1..4)).map(|_| (self.pick(&KEYS), self.pick(values))).collect()
    }

    fn targets(&mut self, key: &str, value: &str) -> Value {
        (0..self.0.usize(1..3)).map(|_| json!({key: self.pick(&KEYS), value: self.pick(&VALUES)})).collect()
    }

    pub fn estate(&mut self) -> AccountFile {
        let mut of_type = |prefix: &str, parent: Option<&str>| -> Map<_, _> {
            let each = (0..4).map(|number| {
                let mut fields = vec![(80, "tags", self.few_tags(&VALUES))];
                // Only parents 0 to 3 exist, so the random number 4 gives a resource whose parent is missing.
                fields.extend(parent.map(|lead| (85, "parent", format!("{lead}{:08}", self.0.u32(..5)).into())));
                (format!("{prefix}{number:08}"), self.some(fields))
            });
            each.collect()
        };
        let resources = json!({
            "ec2:instance": of_type("i-", None),
            "ec2:volume": of_type("vol-", Some("i-")),
            "ec2:snapshot": of_type("snap-", Some("vol-")),
            "sqs": of_type("queue-", None),
        });
        let mut policy = |kind: &str| {
            let details = json!({"ResourceTypes": [kind], "TargetTags": self.targets("Key", "Value")});
            json!({"definition": {"PolicyDetails": details}})
        };
        let policies = json!({"policy-1": policy("VOLUME"), "policy-2": policy("INSTANCE")});
        let file = json!({
            "version": 1, "account_id": "111122223333", "region": "eu-north-1", "dlm_role_arn": ROLE,
            "resources": resources, "snapshot_policies": policies,
            "buckets": {"data": {"tags": self.few_tags(&VALUES)}},
            "backup_selections": [{"SelectionName": "s", "ListOfTags": self.targets("ConditionKey", "ConditionValue")}],
        });
        serde_json::from_value(file).unwrap()
    }

    fn shared_rule(&mut self, name: String) -> Value {
        let values = ["a", "b", "c", "${parent.tags.Team}", "${parent.tags.Backup | default('a')}", "${tags.Env}"];
        let conditions = [json!({"tags": self.few_tags(&["a", "*"])}), json!({"parent": {"tags": {"Env": "a"}}})];
        let fields = vec![
            (100, "name", name.into()),
            (100, "types", self.pick(&["*", "ec2:*", "ec2:instance", "ec2:volume", "ec2:snapshot"]).into()),
            (35, "match", self.pick(&conditions)),
            (10, "dry_run", true.into()),
            (70, "tags", self.few_tags(&values)),
            (25, "tags_if_missing", self.few_tags(&values)),
            (30, "remove_tags", json!([self.pick(&KEYS)])),
        ];
        self.some(fields)
    }

    pub fn shared_table(&mut self) -> Value {
        let mut kept = vec![json!({"name": "all", "types": ["ec2:*", "sqs", "s3:bucket"]})];
        for index in 0..8 {
            kept.push(self.shared_rule(format!("r{index}")));
            if table(&json!({"version": 1, "resources": kept})).is_none() {
                kept.pop();
            }
        }
        json!({"version": 1, "resources": kept})
    }
}

fn everything(account: &AccountFile) -> Vec<(&str, &str, &Tags)> {
    let others = account
        .resources
        .0
        .iter()
        .flat_map(|(kind, all)| all.iter().map(move |(id, each)| (&**kind, &**id, &each.tags)));
    others.chain(account.buckets.iter().map(|(name, bucket)| ("bucket", &**name, &bucket.tags))).collect()
}

/// Returns a (resource ID, backup name) pair for every DLM policy or AWS Backup selection that covers a resource. This
/// reads the raw account file, so that the check does not depend on the planner's own matching.
fn backups(account: &AccountFile) -> Vec<(String, &'static str)> {
    let file = json!(account);
    let targets = |policy: &str| &file["snapshot_policies"][policy]["definition"]["PolicyDetails"]["TargetTags"];
    let backup_sources = [
        ("policy-1", &["ec2:volume"][..], targets("policy-1"), ""),
        ("policy-2", &["ec2:instance"], targets("policy-2"), ""),
        ("backup", &["ec2:volume", "ec2:instance", "bucket"], &file["backup_selections"][0]["ListOfTags"], "Condition"),
    ];
    let mut pairs = Vec::new();
    for (kind, id, tags) in everything(account) {
        for (name, _, wanted, lead) in backup_sources.iter().filter(|(_, kinds, ..)| kinds.contains(&kind)) {
            let has = |tag: &Value| {
                tags.get(tag[format!("{lead}Key")].as_str().unwrap())
                    .is_some_and(|value| tag[format!("{lead}Value")] == **value)
            };
            if wanted.as_array().unwrap().iter().any(has) {
                pairs.push((id.to_owned(), *name));
            }
        }
    }
    pairs
}

#[track_caller]
fn assert_no_backup_stopped(before: &AccountFile, after: &AccountFile, seed: u64) {
    let still = backups(after);
    backups(before).iter().for_each(|pair| assert!(still.contains(pair), "seed {seed}: {pair:?} stopped"));
}

#[track_caller]
fn assert_theirs_survives(untouched: &AccountFile, now: &AccountFile, tables: &[Value], seed: u64) {
    let rules: Vec<_> = tables.iter().flat_map(|table| table["resources"].as_array().unwrap()).collect();
    for (kind, id, theirs) in everything(untouched) {
        for (key, value) in theirs.iter().filter(|(key, _)| !rules.iter().any(|rule| rule["remove_tags"][0] == **key)) {
            let enforced = rules.iter().any(|rule| rule["tags"].get(key).is_some());
            let now = now.tags(kind, id).unwrap().get(key);
            assert!(now.is_some_and(|now| enforced || now == value), "seed {seed}: {id} lost {key}");
        }
    }
}

fn outcomes(report: &Report) -> Value {
    report.resources.iter().map(|outcome| json!([outcome.id, outcome.status, outcome.changes])).collect()
}

#[tokio::test(start_paused = true)]
async fn the_promises_hold_for_families_of_resources() {
    let mut held = 0;
    for seed in 0..60 {
        let mut dice = Dice::new(seed);
        let untouched = dice.estate();
        let mut before = untouched.clone();
        let mut tables = Vec::new();
        for _ in 0..3 {
            let source = dice.shared_table();
            let dry_run = sweep(Offline::new(before.clone()), &source, true).await;
            let (after, report) = swept(&before, &source).await;
            assert_eq!((report.failure(), outcomes(&report)), (None, outcomes(&dry_run)), "seed {seed}");
            let again = Unreliable::new(Offline::new(after.clone()), Rc::default());
            let second = sweep(again.account(), &source, false).await;
            assert_eq!(again.writes.get(), 0, "seed {seed}: {:#}\n{source}", outcomes(&second));
            assert_no_backup_stopped(&before, &after, seed);
            tables.push(source);
            assert_theirs_survives(&untouched, &after, &tables, seed);
            before = after;
            held += report.count(Status::Held);
        }
        let prune = json!({"version": 1, "stop_backups": "*", "resources": {"name": "prune", "types": "*"}});
        let left = json!(swept(&before, &prune).await.0).to_string();
        assert!(!left.contains("tagwright:"), "seed {seed}: {left}");
    }
    assert!(held > 100, "{held}");
}

#[tokio::test(start_paused = true)]
async fn stopping_after_any_write_stops_no_backup_and_loses_no_claim() {
    let mut crashes = 0;
    for seed in 100..120 {
        let mut dice = Dice::new(seed);
        let (before, _) = swept(&dice.estate(), &dice.shared_table()).await;
        let source = dice.shared_table();
        let (after, _) = swept(&before, &source).await;
        for writes in 1.. {
            let account = Unreliable::new(Offline::new(before.clone()), Rc::default());
            account.writes_until_crash.set(Some(writes));
            sweep(account.account(), &source, false).await;
            if !account.crashed() {
                break;
            }
            let stopped = account.inner.state.take();
            assert_no_backup_stopped(&before, &stopped, seed);
            assert_eq!(swept(&stopped, &source).await.0, after, "seed {seed}, stopped after {writes} writes");
            crashes += 1;
        }
    }
    assert!(crashes > 150, "{crashes}");
}

/// The account starts in line with table A. The test pushes table B, and then A again. Throughout, the Tagging API
/// returns the tags that the account started with. Those stale tags match A, so they wrongly tell the last sweep that
/// nothing needs to change.
#[tokio::test(start_paused = true)]
async fn queued_sweeps_in_bad_weather_end_as_direct_ones_do_whatever_the_index_says() {
    for seed in 200..210 {
        let mut dice = Dice::new(seed);
        let first = dice.shared_table();
        let second = dice.shared_table();
        let (start, _) = swept(&dice.estate(), &first).await;
        let expected = swept(&swept(&start, &second).await.0, &first).await.0;
        let weather = Weather {
            dice: dice.into(),
            latency: Duration::from_millis(30),
            throttled_percent: 10,
            lost_reply_percent: 3,
            frozen_index: Some(start.clone()).into(),
            ..Weather::default()
        };
        let live = async {
            let world = World::start(Deployment::default(), Offline::new(start), weather);
            for source in [second, first] {
                world.deliver(world.push(&source.to_string()).await, Duration::ZERO);
                world.settle().await;
            }
            assert_eq!(world.stack.dead_letters.get(), 0, "seed {seed}");
            assert_eq!(everything(&world.account.state.borrow()), everything(&expected), "seed {seed}");
        };
        LocalSet::new().run_until(live).await;
    }
}
