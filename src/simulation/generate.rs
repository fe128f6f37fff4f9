//! Generates random rules tables and accounts. Names come from short lists, so that several rules often use the same
//! tag key or bucket.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{ROLE, table};
use crate::kinds::buckets::grammar::STORAGE_CLASSES;
use crate::offline::AccountFile;

pub const BUCKETS: [&str; 4] = ["web-logs", "web-data", "app-logs", "misc"];
pub const PREFIXES: [&str; 4] = ["", "a/", "a/b/", "c/"];
pub const KEYS: [&str; 5] = ["Env", "Team", "Name", "Tier", "Cost Centre"];
const VALUES: [&str; 3] = ["prod", "dev", ""];
const DAYS: [i32; 7] = [0, 1, 20, 30, 60, 150, 400];
const ACTIVATIONS: [&str; 2] = ["11111111-2222-4333-8444-555555555555", "99999999-2222-4333-8444-555555555555"];

pub struct Dice(pub Rng);

impl Default for Dice {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    /// Builds a JSON object from (percent, key, value) entries. Each entry is included with its own percent chance.
    pub fn some(&mut self, fields: Vec<(u32, &str, Value)>) -> Value {
        fields.into_iter().filter(|(percent, ..)| self.chance(*percent)).map(|(_, key, value)| (key, value)).collect()
    }

    fn several(&mut self, most: usize, make: impl Fn(&mut Self, usize) -> Value) -> Value {
        (0..self.0.usize(1..=most)).map(|index| make(self, index)).collect()
    }

    fn tags(&mut self, values: &[&str]) -> Value {
        (0..self.0.usize(1..3)).map(|_| (self.pick(&KEYS), self.pick(values))).collect()
    }

    fn when(&mut self) -> Value {
        if self.chance(85) {
            json!({"days": self.pick(&DAYS)})
        } else {
            json!({"date": self.pick(&["2031-01-01", "2032-01-01"])})
        }
    }

    /// Makes a random lifecycle rule. S3 would refuse many of these rules, so they also test the table's validation.
    pub fn lifecycle(&mut self, id: &str) -> Value {
        let step = |dice: &mut Self, mut when: Value| {
            when["storage_class"] = dice.pick(STORAGE_CLASSES).into();
            when
        };
        let old = |dice: &mut Self| {
            let fields = vec![
                (100, "days", dice.pick(&DAYS).into()),
                (40, "newer_noncurrent_versions", dice.pick(&[1, 5]).into()),
            ];
            dice.some(fields)
        };
        let mut consent = json!({"buckets": self.pick(&["web-*", "*-logs", "misc"]), "min_days": self.pick(&DAYS)});
        consent["covers"] = self.pick(&[json!({"prefix": "a/"}), json!({"all_objects": true})]);
        if self.chance(30) {
            consent["min_noncurrent_days"] = self.pick(&DAYS).into();
        }
        let fields = vec![
            (100, "id", id.into()),
            (15, "enabled", false.into()),
            (70, "prefix", self.pick(&PREFIXES).into()),
            (20, "tags", self.pick(&[json!({"k": "1"}), json!({"k": "1", "j": "2"})])),
            (15, "object_size_greater_than", self.pick(&[0, 10, 1000]).into()),
            (15, "object_size_less_than", self.pick(&[10, 1000]).into()),
            (
                30,
                "transition",
                self.several(2, |dice, _| {
                    let when = dice.when();
                    step(dice, when)
                }),
            ),
            (
                60,
                "expiration",
                if self.chance(85) { self.when() } else { json!({"expired_object_delete_marker": self.chance(70)}) },
            ),
            (
                15,
                "noncurrent_version_transition",
                self.several(2, |dice, _| {
                    let when = old(dice);
                    step(dice, when)
                }),
            ),
            (30, "noncurrent_version_expiration", old(self)),
            (20, "abort_incomplete_multipart_upload_days", 7.into()),
            (60, "all_objects", true.into()),
            (35, "expire_existing", consent),
        ];
        self.some(fields)
    }

    fn conditions(&mut self, buckets: bool) -> Value {
        let mut facts = vec![(40, "tags", self.tags(&["prod", "*", "d?v"]))];
        facts.extend(if buckets {
            [
                (
                    50,
                    "name",
                    self.pick(&[json!("web-*"), json!(["misc", "*-logs"]), json!({"regex": "(?P<team>[a-z]+)-.*"})]),
                ),
                (15, "versioning", "enabled".into()),
                (15, "other_lifecycle_rules", self.chance(50).into()),
            ]
        } else {
            [
                (30, "platform_type", "Linux".into()),
                (30, "activation_name", "store*".into()),
                (20, "name", "prod".into()),
            ]
        });
        self.some(facts)
    }

    fn rule(&mut self, name: String, buckets: bool) -> Value {
        let fact = if buckets { "${captures.team | upper}" } else { "${computer_name}" };
        let values = ["prod", "dev", "", fact, "${name}", "${tags.Env}", "${tags.Team | default('none')}"];
        let rules = self.several(2, |dice, index| {
            let id = ["x", "y", "z"][index + dice.0.usize(..2)];
            dice.lifecycle(id)
        });
        let fields = vec![
            (100, "name", name.into()),
            (60, "match", self.conditions(buckets)),
            (20, "exclude", self.conditions(buckets)),
            (10, "dry_run", true.into()),
            (70, "tags", self.tags(&values)),
            (25, "tags_if_missing", self.tags(&values)),
            (15, "remove_tags", json!([self.pick(&KEYS)])),
            (if buckets { 80 } else { 0 }, "lifecycle", rules),
        ];
        self.some(fields)
    }

    fn schedule(&mut self, name: &str) -> Value {
        let age = json!({"interval": self.pick(&[1, 4]), "interval_unit": self.pick(&["WEEKS", "MONTHS"])});
        let retention =
            |dice: &mut Self| if dice.chance(75) { json!({"count": dice.pick(&[0, 3, 7, 14])}) } else { age.clone() };
        let create = [
            json!({"interval": self.pick(&[5, 12, 24])}),
            json!({"interval": 24, "interval_unit": "hours", "times": "03:00"}),
            json!({"cron_expression": "cron(0 3 1 * ? *)"}),
            json!({"interval": 8, "scripts": {"execution_handler": "Freeze", "stages": "PRE", "execution_timeout": 30}}),
        ];
        let fields = vec![
            (100, "name", name.into()),
            (100, "create_rule", self.pick(&create)),
            (100, "retain_rule", retention(self)),
            (30, "reduce_count_to", self.pick(&[3, 7]).into()),
            (30, "copy_tags", self.chance(50).into()),
            (30, "tags_to_add", self.tags(&VALUES)),
            (10, "variable_tags", json!({"source": "$(instance-id)"})),
            (
                20,
                "cross_region_copy_rule",
                json!({"target": "eu-west-1", "encrypted": self.chance(50), "retain_rule": age}),
            ),
            (15, "archive_rule", json!({"archive_retain_rule": {"retention_archive_tier": retention(self)}})),
            (10, "fast_restore_rule", json!({"count": 1, "availability_zones": ["eu-north-1b", "eu-north-1a"]})),
            (10, "share_rule", json!({"target_accounts": "012345678901"})),
            (10, "deprecate_rule", json!({"count": 1})),
        ];
        self.some(fields)
    }

    pub fn policy(&mut self, name: &str) -> Value {
        let fields = vec![
            (100, "name", name.into()),
            (10, "match", json!({"region": self.pick(&["eu-*", "us-*"])})),
            (20, "state", self.pick(&["disabled", "absent"]).into()),
            (15, "policy_type", "IMAGE_MANAGEMENT".into()),
            (100, "resource_type", self.pick(&["VOLUME", "VOLUME", "INSTANCE"]).into()),
            (100, "target_tags", json!({"Backup": self.pick(&[json!("true"), json!(["true", "TRUE"])])})),
            (15, "parameters", self.pick(&[json!({"no_reboot": false}), json!({"exclude_boot_volume": true})])),
            (30, "tags", json!({self.pick(&["Env", "Team"]): self.pick(&VALUES)})),
            (100, "schedule", self.several(2, |dice, index| dice.schedule(["often", "seldom"][index]))),
        ];
        self.some(fields)
    }

    /// Makes a random valid rules table, by generating rules and keeping only those that pass validation.
    pub fn table(&mut self) -> Value {
        let mut source = json!({"version": 1, "prune": self.chance(90)});
        for (section, attempts) in [("buckets", 12), ("managed_instances", 4), ("snapshot_policies", 5)] {
            if self.chance(8) {
                continue;
            }
            let mut kept = Vec::new();
            for index in 0..attempts {
                kept.push(match section {
                    "snapshot_policies" => self.policy(["daily", "weekly"][index % 2]),
                    _ => self.rule(format!("r{index}"), section == "buckets"),
                });
                if table(&json!({"version": 1, section: kept})).is_none() {
                    kept.pop();
                }
            }
            source[section] = kept.into();
        }
        source
    }

    /// Makes a random account that tagwright has never touched.
    pub fn account(&mut self) -> AccountFile {
        let theirs = [
            json!([]),
            json!([{"ID": "legacy", "Status": "Enabled", "Prefix": "tmp/", "Expiration": {"Days": 2}}]),
            json!([{"ID": "tagwright2:x", "Status": "Disabled", "Filter": {"Prefix": ""},
                "NoncurrentVersionExpiration": {"NoncurrentDays": 9, "NewerNoncurrentVersions": 500}}]),
        ];
        let buckets = BUCKETS.map(|name| {
            let fields = vec![
                (70, "tags", self.tags(&VALUES)),
                (40, "versioning", "enabled".into()),
                (100, "contents", self.pick(&["fresh", "old", "old", "fresh_first_page", "unlistable"]).into()),
                (100, "lifecycle", self.pick(&theirs)),
                (50, "transition_minimum_size", "varies_by_storage_class".into()),
            ];
            (name.to_owned(), self.some(fields))
        });
        let nodes = (0..3).map(|number| {
            let facts = vec![
                (100, "activation_id", self.pick(&ACTIVATIONS).into()),
                (70, "platform_type", self.pick(&["Linux", "Windows"]).into()),
                (70, "computer_name", "host (1)".into()),
                (40, "name", "prod".into()),
            ];
            (format!("mi-{number:017x}"), json!({"facts": self.some(facts), "tags": self.tags(&VALUES)}))
        });
        let (buckets, nodes): (Map<_, _>, Map<_, _>) = (buckets.into_iter().collect(), nodes.collect());
        let targets = json!({"TargetTags": [{"Key": "Backup", "Value": "true"}]});
        let file = json!({
            "version": 1, "account_id": "111122223333", "region": "eu-north-1", "dlm_role_arn": ROLE, "buckets": buckets, "managed_instances": nodes,
            "activations": {ACTIVATIONS[0]: {"name": "store-7"}},
            "snapshot_policies": {"policy-theirs": {"definition": {"ExecutionRoleArn": ROLE, "PolicyDetails": targets}}},
        });
        serde_json::from_value(file).unwrap()
    }
}
