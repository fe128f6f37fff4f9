//! The promises, over random accounts that each live through three random tables.

use std::rc::Rc;

use serde_json::{Value, json};

use super::generate::{Dice, PREFIXES};
use super::unreliable::Unreliable;
use super::{sweep, swept};
use crate::kinds::buckets::Contents;
use crate::kinds::buckets::lifecycle::{LifecycleRule, RuleStatus};
use crate::model::report::{Note, Report, Status};
use crate::model::tags::Tags;
use crate::offline::{AccountFile, Offline};
use crate::rules::pattern::Glob;

struct Step {
    seed: u64,
    untouched: AccountFile,
    /// Every table so far, the current one last.
    tables: Vec<Value>,
    before: AccountFile,
    after: AccountFile,
    report: Report,
}

impl Step {
    fn table(&self) -> &Value {
        self.tables.last().unwrap()
    }
}

async fn steps(seeds: u64) -> Vec<Step> {
    let mut steps = Vec::new();
    for seed in 0..seeds {
        let mut dice = Dice::new(seed);
        let untouched = dice.account();
        let (mut before, mut tables) = (untouched.clone(), Vec::new());
        for _ in 0..3 {
            tables.push(dice.table());
            let (after, report) = swept(&before, tables.last().unwrap()).await;
            steps.push(Step {
                seed,
                untouched: untouched.clone(),
                tables: tables.clone(),
                before,
                after: after.clone(),
                report,
            });
            before = after;
            // Time passes, so that rules which went on while a bucket was fresh are later changed on old data.
            before.buckets.values_mut().filter(|_| dice.chance(50)).for_each(|bucket| bucket.contents = Contents::Old);
        }
    }
    steps
}

fn items<'a>(parent: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    parent[key].as_array().into_iter().flatten()
}

#[tokio::test(start_paused = true)]
async fn a_second_run_writes_nothing() {
    for step in steps(150).await {
        let account = Unreliable::new(Offline::new(step.after.clone()), Rc::default());
        let report = sweep(account.clone(), step.table(), false).await;
        assert_eq!(account.writes.get(), 0, "seed {}: {:#}\n{}", step.seed, report.to_json(), step.table());
    }
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_writes_nothing_and_foretells_the_real_one() {
    for step in steps(50).await {
        let account = Offline::new(step.before.clone());
        let report = sweep(account.clone(), step.table(), true).await;
        assert_eq!(account.state.take(), step.before, "seed {}", step.seed);
        let told = |report: &Report| -> Vec<_> {
            let each = report.resources.iter();
            each.map(|outcome| {
                (outcome.status, outcome.changes.iter().map(|change| change.after.clone()).collect::<Vec<_>>())
            })
            .collect()
        };
        assert_eq!(told(&report), told(&step.report), "seed {}", step.seed);
    }
}

#[tokio::test(start_paused = true)]
async fn aws_accepts_all_that_a_valid_table_sends() {
    let steps = steps(150).await;
    for step in &steps {
        for note in step.report.resources.iter().flat_map(|outcome| &outcome.notes) {
            assert!(
                !matches!(note, Note::Failed(cause) if !cause.starts_with("DLM cannot")),
                "seed {}: {note}",
                step.seed
            );
        }
    }
    for status in Status::ALL {
        assert!(steps.iter().any(|step| step.report.count(status) > 0), "the tables never lead to {status:?}");
    }
}

#[track_caller]
fn assert_theirs_survives(untouched: &AccountFile, now: &AccountFile, tables: &[Value], seed: u64) {
    let check_tags = |section: &str, theirs: &Tags, now: &Tags| {
        let rules: Vec<_> = tables.iter().flat_map(|table| items(table, section)).collect();
        for (key, value) in theirs.iter().filter(|(key, _)| !rules.iter().any(|rule| rule["remove_tags"][0] == **key)) {
            let enforced = rules.iter().any(|rule| rule["tags"].get(key).is_some());
            assert!(now.get(key).is_some_and(|now| enforced || now == value), "seed {seed}: the tag {key} was lost");
        }
    };
    for (name, theirs) in &untouched.buckets {
        let bucket = &now.buckets[name];
        check_tags("buckets", &theirs.tags, &bucket.tags);
        let kept =
            bucket.lifecycle.iter().filter(|rule| !rule.id().starts_with("tagwright:")).map(LifecycleRule::canonical);
        assert!(
            kept.eq(theirs.lifecycle.iter().map(LifecycleRule::canonical)),
            "seed {seed}: a rule of {name} was lost"
        );
        assert_eq!(bucket.transition_minimum_size, theirs.transition_minimum_size, "seed {seed}");
    }
    for (id, theirs) in &untouched.managed_instances {
        check_tags("managed_instances", &theirs.tags, &now.managed_instances[id].tags);
    }
    assert_eq!(now.snapshot_policies["policy-theirs"], untouched.snapshot_policies["policy-theirs"], "seed {seed}");
}

#[tokio::test(start_paused = true)]
async fn what_others_own_survives() {
    for step in steps(150).await {
        assert_theirs_survives(&step.untouched, &step.after, &step.tables, step.seed);
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_table_takes_back_all_that_is_ours() {
    for step in steps(50).await {
        let (emptied, _) = swept(&step.after, &json!({"version": 1, "buckets": [], "managed_instances": []})).await;
        let left = json!([emptied.buckets, emptied.managed_instances]).to_string();
        assert!(!left.contains("\"tagwright:"), "seed {}: {left}", step.seed);
    }
}

#[tokio::test(start_paused = true)]
async fn stopping_after_any_write_and_running_again_ends_the_same() {
    let mut crashes = 0;
    for step in steps(40).await {
        for writes in 1.. {
            let account = Unreliable::new(Offline::new(step.before.clone()), Rc::default());
            account.writes_until_crash.set(Some(writes));
            sweep(account.clone(), step.table(), false).await;
            if !account.crashed() {
                break;
            }
            let (resumed, _) = swept(&account.inner.state.take(), step.table()).await;
            assert_eq!(resumed, step.after, "seed {}, stopped after {writes} writes", step.seed);
            crashes += 1;
        }
    }
    assert!(crashes > 500, "{crashes}");
}

/// Which of a fixed set of objects a rule would have deleted by various days, worked out from the raw
/// rule and not by the planner's own comparison.
fn doomed(rule: Option<&LifecycleRule>) -> Vec<bool> {
    let rule = rule.filter(|rule| rule.status == RuleStatus::Enabled).map(|rule| json!(rule)).unwrap_or_default();
    let filter = rule["Filter"].get("And").unwrap_or(&rule["Filter"]);
    let wanted_tags: Vec<_> =
        items(filter, "Tags").chain(filter.get("Tag")).map(|tag| tag["Key"].as_str().unwrap()).collect();
    let number = |value: &Value, otherwise| value.as_i64().unwrap_or(otherwise);
    let (current, old) = (&rule["Expiration"], &rule["NoncurrentVersionExpiration"]);
    let mut fates = Vec::new();
    for (key, tags) in PREFIXES.into_iter().flat_map(|key| ["", "k", "kj"].map(|tags| (key, tags))) {
        for (size, age) in
            [0, 5, 500, 5000].into_iter().flat_map(|size| [0, 10, 25, 45, 100, 200, 999].map(|age| (size, age)))
        {
            let covered = key.starts_with(filter["Prefix"].as_str().unwrap_or_default())
                && wanted_tags.iter().all(|wanted| tags.contains(wanted))
                && size > number(&filter["ObjectSizeGreaterThan"], -1)
                && size < number(&filter["ObjectSizeLessThan"], i64::MAX);
            let by_age = age >= number(&current["Days"], i64::MAX);
            fates.extend(
                ["2030", "2031-06", "2033"]
                    .map(|today| covered && (by_age || current["Date"].as_str().is_some_and(|date| date < today))),
            );
            let old_enough = covered && age >= number(&old["NoncurrentDays"], i64::MAX);
            fates.extend([0, 3, 9].map(|newer| old_enough && newer >= number(&old["NewerNoncurrentVersions"], 0)));
        }
    }
    fates
}

#[tokio::test(start_paused = true)]
async fn no_deletion_starts_on_old_data_without_consent() {
    let mut consented = 0;
    for step in steps(150).await {
        for (name, before) in step.before.buckets.iter().filter(|(_, bucket)| bucket.contents != Contents::Fresh) {
            for rule in step.after.buckets[name].lifecycle.iter().filter(|rule| rule.id().starts_with("tagwright:")) {
                let earlier = doomed(before.lifecycle.iter().find(|earlier| earlier.id == rule.id));
                if doomed(Some(rule)).into_iter().zip(earlier).any(|(now, earlier)| now && !earlier) {
                    let soonest = [
                        rule.expiration.as_ref().and_then(|e| e.date.map(|_| 0).or(e.days)),
                        rule.noncurrent_version_expiration.as_ref().and_then(|e| e.noncurrent_days),
                    ];
                    let covers = |form: &Value| {
                        let consent = &form["expire_existing"];
                        rule.id().ends_with(form["id"].as_str().unwrap())
                            && consent["buckets"].as_str().is_some_and(|glob| Glob::new(glob).unwrap().matches(name))
                            && soonest
                                .iter()
                                .flatten()
                                .all(|days| Some(i64::from(*days)) >= consent["min_days"].as_i64())
                    };
                    assert!(
                        items(step.table(), "buckets").flat_map(|rule| items(rule, "lifecycle")).any(covers),
                        "seed {}: {name} {rule:?}",
                        step.seed
                    );
                    consented += 1;
                }
            }
        }
        for (id, before) in &step.before.snapshot_policies {
            let schedules = step
                .after
                .snapshot_policies
                .get(id)
                .into_iter()
                .flat_map(|after| &after.definition.policy_details.schedules);
            for schedule in schedules {
                let count = |schedule: &crate::kinds::policies::model::Schedule| schedule.retain_rule.as_ref()?.count;
                if count(schedule) < before.definition.policy_details.schedule(&schedule.name).and_then(count) {
                    let mut listed =
                        items(step.table(), "snapshot_policies").flat_map(|policy| items(policy, "schedule"));
                    assert!(
                        listed
                            .any(|each| each["name"] == schedule.name
                                && each["reduce_count_to"] == json!(count(schedule))),
                        "seed {}",
                        step.seed
                    );
                }
            }
        }
    }
    assert!(consented > 10, "{consented}");
}
