//! Checks the promises in docs/architecture.md on random accounts. Each account is swept with three random rules tables
//! in turn.

use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use super::bucket_backups::assert_no_backup_stopped;
use super::generate::{Dice, PREFIXES};
use super::unreliable::Unreliable;
use super::{sweep, swept};
use crate::kinds::buckets::{Contents, LifecycleRule, RuleStatus};
use crate::model::{Report, Status, Tags, Urgency};
use crate::offline::{AccountFile, Offline};
use crate::rules::Glob;

struct Episode {
    seed: u64,
    untouched: AccountFile,
    /// Every rules table applied to the account so far. The last one is the current table.
    tables: Vec<Value>,
    before: AccountFile,
    after: AccountFile,
    report: Report,
}

impl Episode {
    fn table(&self) -> &Value {
        self.tables.last().unwrap()
    }
}

async fn histories(seeds: Range<u64>) -> Vec<Episode> {
    let mut all = Vec::new();
    for seed in seeds {
        let mut dice = Dice::new(seed);
        let untouched = if seed % 2 == 0 { dice.account_with_backups() } else { dice.account() };
        let mut before = untouched.clone();
        let mut tables = Vec::new();
        for _ in 0..3 {
            tables.push(dice.table());
            let (after, report) = swept(&before, tables.last().unwrap()).await;
            all.push(Episode {
                seed,
                untouched: untouched.clone(),
                tables: tables.clone(),
                before,
                after: after.clone(),
                report,
            });
            before = after;
            // Give about half of the buckets old objects. This tests the case where a lifecycle rule is added to a new
            // bucket, and the next table changes that rule after the bucket has filled up.
            before.buckets.values_mut().filter(|_| dice.chance(50)).for_each(|bucket| bucket.contents = Contents::Old);
        }
    }
    all
}

/// Checks every promise against the same sweeps, because running those sweeps takes most of the test's time.
async fn check(seeds: Range<u64>) {
    let all = histories(seeds).await;
    let third = &all[..all.len() / 3];
    a_second_run_writes_nothing(&all).await;
    aws_accepts_all_that_a_valid_table_sends(&all);
    no_deletion_starts_on_old_data_without_consent(&all);
    for step in &all {
        assert_theirs_survives(&step.untouched, &step.after, &step.tables, step.seed);
        assert_no_backup_stopped(&step.before, &step.after, step.seed);
    }
    let notes = all.iter().flat_map(|step| &step.report.resources).flat_map(|outcome| &outcome.notes);
    assert!(notes.filter(|note| note.text().contains("AWS Backup's selection")).count() > 20);
    a_dry_run_writes_nothing_and_foretells_the_real_one(third).await;
    an_empty_table_takes_back_all_that_is_ours(third).await;
    stopping_after_any_write_and_running_again_ends_the_same(&all[..60]).await;
}

#[tokio::test(start_paused = true)]
async fn the_promises_hold_for_one_half_of_the_seeds() {
    check(0..75).await;
}

#[tokio::test(start_paused = true)]
async fn the_promises_hold_for_the_other_half() {
    check(75..150).await;
}

fn items<'a>(parent: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    parent[key].as_array().into_iter().flatten()
}

async fn a_second_run_writes_nothing(steps: &[Episode]) {
    for step in steps {
        let account = Unreliable::new(Offline::new(step.after.clone()), Rc::default());
        let report = sweep(account.account(), step.table(), false).await;
        assert_eq!(account.writes.get(), 0, "seed {}: {:#}\n{}", step.seed, json!(report), step.table());
    }
}

async fn a_dry_run_writes_nothing_and_foretells_the_real_one(steps: &[Episode]) {
    for step in steps {
        let account = Offline::new(step.before.clone());
        let report = sweep(account.clone(), step.table(), true).await;
        assert_eq!(account.state.take(), step.before, "seed {}", step.seed);
        let outcomes = |report: &Report| -> Vec<_> {
            let each = report.resources.iter();
            each.map(|outcome| {
                (outcome.status, outcome.changes.iter().map(|change| json!(change.after)).collect::<Vec<_>>())
            })
            .collect()
        };
        assert_eq!(outcomes(&report), outcomes(&step.report), "seed {}", step.seed);
    }
}

fn aws_accepts_all_that_a_valid_table_sends(steps: &[Episode]) {
    for step in steps {
        for note in step.report.resources.iter().flat_map(|outcome| &outcome.notes) {
            assert!(
                note.urgency() != Urgency::Failed || note.text().starts_with("DLM cannot"),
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

async fn an_empty_table_takes_back_all_that_is_ours(steps: &[Episode]) {
    for step in steps {
        let empty = json!({"version": 1, "stop_backups": "*", "buckets": [], "managed_instances": []});
        let (emptied, _) = swept(&step.after, &empty).await;
        let left = json!([emptied.buckets, emptied.managed_instances]).to_string();
        assert!(!left.contains("\"tagwright:"), "seed {}: {left}", step.seed);
    }
}

async fn stopping_after_any_write_and_running_again_ends_the_same(steps: &[Episode]) {
    let mut crashes = 0;
    for step in steps {
        for writes in 1.. {
            let account = Unreliable::new(Offline::new(step.before.clone()), Rc::default());
            account.writes_until_crash.set(Some(writes));
            sweep(account.account(), step.table(), false).await;
            if !account.crashed() {
                break;
            }
            let stopped = account.inner.state.take();
            assert_no_backup_stopped(&step.before, &stopped, step.seed);
            let (resumed, _) = swept(&stopped, step.table()).await;
            assert_eq!(resumed, step.after, "seed {}, stopped after {writes} writes", step.seed);
            crashes += 1;
        }
    }
    assert!(crashes > 250, "{crashes}");
}

/// For a fixed list of sample objects and dates, returns whether the rule would have deleted each object. This reads
/// the raw rule, so that the check does not depend on the planner's own comparison of rules.
fn deleted_samples(rule: Option<&LifecycleRule>) -> Vec<bool> {
    let rule = rule.filter(|rule| rule.status == RuleStatus::Enabled).map(|rule| json!(rule)).unwrap_or_default();
    let filter = rule["Filter"].get("And").unwrap_or(&rule["Filter"]);
    let wanted_tags: Vec<_> =
        items(filter, "Tags").chain(filter.get("Tag")).map(|tag| tag["Key"].as_str().unwrap()).collect();
    let number = |value: &Value, otherwise| value.as_i64().unwrap_or(otherwise);
    let current = &rule["Expiration"];
    let old = &rule["NoncurrentVersionExpiration"];
    let mut deleted = Vec::new();
    for (key, tags) in PREFIXES.into_iter().flat_map(|key| ["", "k", "kj"].map(|tags| (key, tags))) {
        for (size, age) in
            [0, 5, 500, 5000].into_iter().flat_map(|size| [0, 10, 25, 45, 100, 200, 999].map(|age| (size, age)))
        {
            let covered = key.starts_with(filter["Prefix"].as_str().unwrap_or_default())
                && wanted_tags.iter().all(|wanted| tags.contains(wanted))
                && size > number(&filter["ObjectSizeGreaterThan"], -1)
                && size < number(&filter["ObjectSizeLessThan"], i64::MAX);
            let by_age = age >= number(&current["Days"], i64::MAX);
            deleted.extend(
                ["2030", "2031-06", "2033"]
                    .map(|today| covered && (by_age || current["Date"].as_str().is_some_and(|date| date < today))),
            );
            let old_enough = covered && age >= number(&old["NoncurrentDays"], i64::MAX);
            deleted.extend([0, 3, 9].map(|newer| old_enough && newer >= number(&old["NewerNoncurrentVersions"], 0)));
        }
    }
    deleted
}

fn no_deletion_starts_on_old_data_without_consent(steps: &[Episode]) {
    let mut consented = 0;
    for step in steps {
        for (name, before) in step.before.buckets.iter().filter(|(_, bucket)| bucket.contents != Contents::Fresh) {
            for rule in step.after.buckets[name].lifecycle.iter().filter(|rule| rule.id().starts_with("tagwright:")) {
                let earlier = deleted_samples(before.lifecycle.iter().find(|earlier| earlier.id == rule.id));
                if deleted_samples(Some(rule)).into_iter().zip(earlier).any(|(now, earlier)| now && !earlier) {
                    let current = rule.expiration.as_ref().and_then(|e| e.date.map(|_| 0).or(e.days));
                    let noncurrent = rule.noncurrent_version_expiration.as_ref().and_then(|e| e.noncurrent_days);
                    let is_no_sooner = |days: Option<i32>, limit: &Value| {
                        days.is_none_or(|days| Some(i64::from(days)) >= limit.as_i64())
                    };
                    let covers = |form: &Value| {
                        let consent = &form["expire_existing"];
                        rule.id().ends_with(form["id"].as_str().unwrap())
                            && consent["buckets"].as_str().is_some_and(|glob| Glob::new(glob).unwrap().matches(name))
                            && consent["covers"]["prefix"]
                                .as_str()
                                .is_none_or(|prefix| form["prefix"].as_str().is_some_and(|own| own.starts_with(prefix)))
                            && is_no_sooner(current, &consent["min_days"])
                            && is_no_sooner(
                                noncurrent,
                                consent.get("min_noncurrent_days").unwrap_or(&consent["min_days"]),
                            )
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
                // The offline account reuses a deleted policy's ID, so check that this is still the same policy.
                .filter(|after| after.tags.get("tagwright:policy") == before.tags.get("tagwright:policy"))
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
    assert!(consented > 4, "{consented}");
}
