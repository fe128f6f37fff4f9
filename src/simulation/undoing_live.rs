//! Tests running `undo` while the deployed function is still sweeping with the bad table.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::sleep;

use super::bucket_backups::assert_no_backup_stopped;
use super::deployment::{Deployment, TABLE, World};
use super::generate::Dice;
use super::swept;
use super::undoing::{MARKER, everything, notes_of, under_good_table, undo_bad_version};
use super::unreliable::{Unreliable, Weather};
use crate::kinds::buckets::LifecycleRule;
use crate::model::Report;
use crate::offline::AccountFile;

/// Pushes the bad table and undoes it soon afterwards. Returns the undo's report and a series of copies of the account:
/// one for each time that the buckets were seen to change, and one at the end.
async fn push_and_undo(world: &World, bad: &Value, dice: &mut Dice) -> (Report, Vec<AccountFile>) {
    let moments = Rc::new(RefCell::new(Vec::new()));
    let watcher = spawn_local({
        let account = world.account.clone();
        let moments = moments.clone();
        async move {
            loop {
                let buckets = account.state.borrow().buckets.clone();
                if moments.borrow().last().is_none_or(|last: &AccountFile| last.buckets != buckets) {
                    moments.borrow_mut().push(account.state.borrow().clone());
                }
                sleep(Duration::from_millis(500)).await;
            }
        }
    });
    world.deliver(world.push(&bad.to_string()).await, Duration::ZERO);
    for _ in 0..3 {
        world.deliver(json!({"sweep": true}), Duration::from_millis(dice.0.u64(..30_000)));
    }
    sleep(Duration::from_millis(dice.0.u64(500..8_000))).await;

    let operator = Unreliable::new(world.account.clone(), world.weather.clone());
    let notify_function =
        |_| world.deliver(world.event("aws.ssm", "Parameter Store Change", json!({"name": TABLE})), Duration::ZERO);
    let report = undo_bad_version(&operator, &notify_function).await.unwrap();
    watcher.abort();
    world.settle().await;
    moments.borrow_mut().push(world.account.state.borrow().clone());
    (report, moments.take())
}

/// Asserts that the undo starts no new deletion. `moment` is a copy of the account from during the test. `known` holds
/// the account as the good table leaves it, and as the bad table leaves it.
///
/// Each lifecycle rule that deletes objects in `moment` must also be in one of `known`. Any other rule would mean that
/// the restored good table had matched on the bad table's leftover tags.
#[track_caller]
fn assert_only_known_deletions(
    moment: &AccountFile,
    known: [&AccountFile; 2],
    is_explained: impl Fn(&str) -> bool,
    seed: u64,
) {
    for (name, bucket) in moment.buckets.iter().filter(|(name, _)| !is_explained(name)) {
        for rule in bucket.lifecycle.iter().filter(|rule| rule.deletes()) {
            let has_it = |account: &&AccountFile| {
                account.buckets[name]
                    .lifecycle
                    .iter()
                    .map(LifecycleRule::canonical)
                    .any(|each| each == rule.canonical())
            };
            assert!(known.iter().any(has_it), "seed {seed}: {name} got {rule:?}");
        }
    }
}

/// Runs the scenario for one seed. Returns true if the undo had anything to change.
async fn check_one(seed: u64, make: fn(&mut Dice) -> (AccountFile, [Value; 2])) -> bool {
    fastrand::seed(seed);
    let mut dice = Dice::new(seed);
    let (untouched, [good, bad]) = make(&mut dice);
    let account = under_good_table(&untouched, &good, &mut dice).await;
    let before = account.state.borrow().clone();
    let under_bad_table = swept(&before, &bad).await.0;
    let weather = Weather { dice: Dice::new(seed).into(), latency: Duration::from_millis(150), ..Weather::default() };
    let world = World::start(Deployment::default(), account, weather);
    let (report, moments) = push_and_undo(&world, &bad, &mut dice).await;
    assert_eq!(report.failure(), None, "seed {seed}");
    assert_eq!(world.stack.dead_letters.get(), 0, "seed {seed}");

    // The undo may report that it could not restore a resource. The good table then sees that resource in a different
    // state, and may change it and its children. So differences in those resources are allowed.
    let is_explained = |id: &str| {
        let mut family = std::iter::successors(Some(id), |id| parent_of(&before, id));
        family.any(|id| !notes_of([&report], id).is_empty())
    };
    for moment in &moments {
        assert_no_backup_stopped(&before, moment, seed);
        assert_only_known_deletions(moment, [&before, &under_bad_table], is_explained, seed);
    }
    let was = everything(&before);
    let now = everything(&world.account.state.borrow());
    for item @ (id, key) in was.keys().chain(now.keys()).filter(|item| was.get(item) != now.get(item)) {
        let was = was.get(item);
        let now = now.get(item);
        assert!(key == MARKER || is_explained(id), "seed {seed}: {item:?} was {was:?}, and is {now:?}\n{good}\n{bad}");
    }
    report.changes().next().is_some()
}

fn parent_of<'a>(account: &'a AccountFile, id: &str) -> Option<&'a str> {
    account.resources.0.values().find_map(|all| all.get(id))?.parent.as_deref()
}

async fn check(seeds: Range<u64>, make: fn(&mut Dice) -> (AccountFile, [Value; 2])) {
    let mut with_changes = 0;
    for seed in seeds.clone() {
        with_changes += usize::from(LocalSet::new().run_until(check_one(seed, make)).await);
    }
    assert!(with_changes > seeds.count() / 2, "only {with_changes} runs had anything to undo");
}

#[tokio::test(start_paused = true)]
async fn buckets_nodes_and_policies_return_while_a_function_runs() {
    check(300..350, |dice| (dice.account_with_backups(), [dice.table(), dice.table()])).await;
}

#[tokio::test(start_paused = true)]
async fn families_of_resources_return_while_a_function_runs() {
    check(400..430, |dice| (dice.estate(), [dice.shared_table(), dice.shared_table()])).await;
}
