//! Checks that `undo` restores the account after a bad push, despite crashes, lost replies and duplicate sweeps.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use super::deployment::TABLE;
use super::generate::Dice;
use super::swept;
use super::unreliable::{Unreliable, Weather};
use crate::calls::Deadline;
use crate::engine::{Engine, Invocation, Settings};
use crate::kinds::buckets::Contents;
use crate::kinds::policies::State;
use crate::model::Report;
use crate::offline::{AccountFile, Offline};
use crate::operations::OperationError;
use crate::operations::undo::{Stored, Undo, UndoTarget};
use crate::table::store::versions::Versions;

pub const MARKER: &str = "tagwright:managed";
/// The bad table's version in Parameter Store. The good table is stored first, as version 1.
const BAD_VERSION: i64 = 2;

/// Every tag, lifecycle rule and enabled snapshot policy in an account. The map's keys are (resource, tag key),
/// (bucket, rule ID) and (policy name, policy ID).
pub type Everything = BTreeMap<(String, String), Value>;

fn engine(view: &Rc<Unreliable>) -> Engine {
    let mut engine = Engine::new(view.account(), Settings::default(), None);
    engine.journal = view.account().journal();
    engine
}

fn with_faults(account: &Rc<Offline>, dice: &mut Dice) -> Rc<Unreliable> {
    let latency = std::time::Duration::from_millis(20);
    let weather =
        Weather { dice: Dice::new(dice.0.u64(..)).into(), latency, lost_reply_percent: 15, ..Weather::default() };
    let view = Unreliable::new(account.clone(), weather.into());
    view.writes_until_crash.set(dice.chance(60).then(|| dice.0.usize(1..40)));
    view
}

/// Undoes the bad table in the same way as `tagwright undo 2 --yes`.
pub async fn undo_bad_version(view: &Rc<Unreliable>, on_stored: &dyn Fn(Stored)) -> Result<Report, OperationError> {
    let engine = engine(view);
    let journal = engine.journal.as_ref().unwrap();
    let account = view.account();
    let versions = Versions::new(&*account, TABLE);
    let target = UndoTarget::of_version(&versions, journal, (BAD_VERSION, None), &engine.settings.owner).await?;
    let undo = Undo::new(&engine, &versions, journal, &[], target).ok().unwrap();
    let invocation = Invocation::until(Deadline::distant());
    match undo.plan(invocation).await? {
        Some(plan) => undo.carry_out(&plan, invocation, on_stored).await,
        None => Ok(Report::default()),
    }
}

/// Returns an account that has a journal, and in which the good table has been stored and applied.
pub async fn under_good_table(untouched: &AccountFile, good: &Value, dice: &mut Dice) -> Rc<Offline> {
    let mut before = swept(untouched, good).await.0;
    before.buckets.values_mut().filter(|_| dice.chance(30)).for_each(|bucket| bucket.contents = Contents::Old);
    let account = Offline::new(AccountFile { journal: Some(Default::default()), ..before });
    Versions::new(&*account, TABLE).store(&good.to_string(), None).await.unwrap();
    account
}

pub fn notes_of<'a>(reports: impl IntoIterator<Item = &'a Report>, id: &str) -> String {
    let outcomes = reports.into_iter().flat_map(|report| &report.resources).filter(|outcome| outcome.id == id);
    outcomes.flat_map(|outcome| &outcome.notes).map(|note| note.to_string() + "\n").collect()
}

pub fn everything(account: &AccountFile) -> Everything {
    let mut all = BTreeMap::new();
    let others = account.resources.0.values().flatten().map(|(id, each)| (id.as_str(), &each.tags));
    let nodes = account.managed_instances.iter().map(|(id, node)| (id.as_str(), &node.tags));
    let buckets = account.buckets.iter().map(|(name, bucket)| (name.as_str(), &bucket.tags));
    for (id, tags) in others.chain(nodes).chain(buckets) {
        all.extend(tags.iter().map(|(key, value)| ((id.into(), key.clone()), json!(value))));
    }
    for (name, bucket) in &account.buckets {
        all.extend(bucket.lifecycle.iter().map(|rule| ((name.clone(), rule.id().into()), json!(rule.canonical()))));
    }
    for (id, policy) in account.snapshot_policies.iter().filter(|(_, policy)| policy.definition.state == State::Enabled)
    {
        let name = policy.tags.get("tagwright:policy").unwrap_or(id);
        all.insert((name.clone(), id.clone()), json!([policy.definition.meaning(), policy.tags]));
    }
    all
}

/// Applies the bad table and undoes it. Asserts that a note explains each item (tag, lifecycle rule or policy) that was
/// not restored. Returns two counts:
///
/// 1. The items that the bad table changed.
/// 2. The items that are still extra or missing after the undo, compared with the account before the push.
async fn push_and_undo(seed: u64, untouched: AccountFile, [good, bad]: [Value; 2], dice: &mut Dice) -> [usize; 2] {
    let account = under_good_table(&untouched, &good, dice).await;
    let before = account.state.borrow().clone();
    Versions::new(&*account, TABLE).store(&bad.to_string(), Some(1)).await.unwrap();
    let views = [(); 3].map(|()| with_faults(&account, dice));
    let push = async |view: &Rc<Unreliable>| {
        engine(view).handle(&json!({"sweep": true}), &Invocation::until(Deadline::distant())).await.ok()
    };
    tokio::join!(push(&views[0]), push(&views[1]));
    push(&views[2]).await;
    let was = everything(&before);
    let pushed = everything(&account.state.borrow());
    let mut expected = was.clone();
    if let Some((name, bucket)) = account.state.borrow_mut().buckets.iter_mut().next()
        && let Some((key, value)) = bucket.tags.iter_mut().find(|(key, _)| *key != MARKER)
    {
        *value = "someone's".into();
        expected.insert((name.clone(), key.clone()), json!(value));
        expected.remove(&(name.clone(), MARKER.into()));
    }

    let interrupted = undo_bad_version(&with_faults(&account, dice), &|_| {}).await.unwrap_or_default();
    let report = undo_bad_version(&Unreliable::new(account.clone(), Rc::default()), &|_| {}).await.unwrap();
    assert_eq!(report.failure(), None, "seed {seed}");
    let again = Unreliable::new(account.clone(), Rc::default());
    let second = undo_bad_version(&again, &|_| {}).await.unwrap();
    assert_eq!(again.writes.get(), 0, "seed {seed}: {:#}", json!(second));

    let now = everything(&account.state.borrow());
    let edited = account.state.borrow().buckets.keys().next().cloned();
    let mut stayed = 0;
    for item @ (id, key) in expected.keys().chain(now.keys()).filter(|item| expected.get(item) != now.get(item)) {
        let notes = notes_of([&report, &interrupted], id);
        let is_named = match key.as_str() {
            MARKER => !notes.is_empty() || Some(id) == edited.as_ref(),
            _ if expected.get(item) == Some(&json!("someone's")) => false,
            _ => notes.contains(key) || key.starts_with("policy-") && notes.contains("held: "),
        };
        let was = was.get(item);
        let pushed = pushed.get(item);
        let now = now.get(item);
        assert!(is_named, "seed {seed}: {item:?} was {was:?}, then {pushed:?}, and is {now:?}\n{notes}\n{good}\n{bad}");
        stayed += usize::from(key != MARKER && was.is_none() != now.is_none());
    }
    [was.keys().chain(pushed.keys()).filter(|item| was.get(item) != pushed.get(item)).count(), stayed]
}

async fn check(seeds: Range<u64>, make: fn(&mut Dice) -> (AccountFile, [Value; 2])) {
    let mut changed = 0;
    let mut stayed = 0;
    for seed in seeds {
        fastrand::seed(seed);
        let mut dice = Dice::new(seed);
        let (account, tables) = make(&mut dice);
        let counts = push_and_undo(seed, account, tables, &mut dice).await;
        changed += counts[0];
        stayed += counts[1];
    }
    assert!(changed > 500 && stayed < changed / 8, "{stayed} of {changed} stayed");
}

#[tokio::test(start_paused = true)]
async fn buckets_nodes_and_policies_return() {
    check(0..80, |dice| (dice.account_with_backups(), [dice.table(), dice.table()])).await;
}

#[tokio::test(start_paused = true)]
async fn families_of_resources_return() {
    check(100..160, |dice| (dice.estate(), [dice.shared_table(), dice.shared_table()])).await;
}

#[tokio::test(start_paused = true)]
async fn renamed_keys_return() {
    check(200..260, |dice| (dice.untidy_account(), [dice.renaming_table(true), dice.renaming_table(true)])).await;
}
