//! A bad push and its undo, with crashes, lost replies and duplicates, leave the account as it was.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use serde_json::{Value, json};

use super::generate::Dice;
use super::unreliable::{Unreliable, Weather};
use super::{swept, table};
use crate::calls::Deadline;
use crate::engine::{Engine, Invocation, Settings, undo};
use crate::kinds::buckets::Contents;
use crate::kinds::policies::State;
use crate::model::{Owner, Report};
use crate::offline::{AccountFile, Offline};
use crate::reconcile::{Search, Topic};
use crate::rules::Purpose;
use crate::table::{Loaded, Table};

const MARKER: &str = "tagwright:managed";

fn engine(view: &Rc<Unreliable>, table: Rc<Table>) -> Engine {
    let mut engine = Engine::new(view.account(), Settings::default(), None);
    (engine.table, engine.journal) = (Some(Loaded { table, version: None }), view.account().journal());
    engine
}

fn in_bad_weather(account: &Rc<Offline>, dice: &mut Dice) -> Rc<Unreliable> {
    let latency = std::time::Duration::from_millis(20);
    let weather =
        Weather { dice: Dice::new(dice.0.u64(..)).into(), latency, lost_reply_percent: 15, ..Weather::default() };
    let view = Unreliable::new(account.clone(), weather.into());
    view.writes_until_crash.set(dice.chance(60).then(|| dice.0.usize(1..40)));
    view
}

/// Undoes all that the journal has, undos apart.
async fn undone(view: &Rc<Unreliable>, stored: &Value) -> Report {
    let read_for = |purpose| Table::parse_for(&stored.to_string(), &Owner::default(), purpose).ok().unwrap();
    let mut entries = view.inner.journal().unwrap().read(Search::of(Topic::Everything, None)).await.unwrap();
    entries.retain(|entry| entry.undoes.is_none());
    let undoing = undo::undoing("the push", &entries, (&read_for(Purpose::Applying), &Default::default())).unwrap();
    let invocation = Invocation { undoing: Some(&undoing), ..Invocation::until(Deadline::distant()) };
    let engine = engine(view, read_for(Purpose::Undoing).into());
    undo::tidied(
        &undoing,
        engine.account.place(),
        engine.serve(undo::request(&undoing, "undo", false), &invocation).await.unwrap(),
    )
}

/// Every tag, lifecycle rule and running policy, by its resource and its own name.
fn everything(account: &AccountFile) -> BTreeMap<(String, String), Value> {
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

/// Returns how many things the push changed, and how many of those stayed so.
async fn push_and_undo(seed: u64, untouched: AccountFile, [good, bad]: [Value; 2], dice: &mut Dice) -> [usize; 2] {
    let mut before = swept(&untouched, &good).await.0;
    before.buckets.values_mut().filter(|_| dice.chance(30)).for_each(|bucket| bucket.contents = Contents::Old);
    let account = Offline::new(AccountFile { journal: Some(Default::default()), ..before.clone() });
    let views = [(); 3].map(|()| in_bad_weather(&account, dice));
    let push = async |view: &Rc<Unreliable>| {
        engine(view, table(&bad).unwrap())
            .handle(&json!({"sweep": true}), &Invocation::until(Deadline::distant()))
            .await
            .unwrap()
    };
    tokio::join!(push(&views[0]), push(&views[1]));
    push(&views[2]).await;
    let (was, pushed) = (everything(&before), everything(&account.state.borrow()));
    let mut expected = was.clone();
    if let Some((name, bucket)) = account.state.borrow_mut().buckets.iter_mut().next()
        && let Some((key, value)) = bucket.tags.iter_mut().find(|(key, _)| *key != MARKER)
    {
        *value = "someone's".into();
        expected.insert((name.clone(), key.clone()), json!(value));
        expected.remove(&(name.clone(), MARKER.into()));
    }

    let interrupted = undone(&in_bad_weather(&account, dice), &good).await;
    let report = undone(&Unreliable::new(account.clone(), Rc::default()), &good).await;
    assert_eq!(report.failure(), None, "seed {seed}");
    let again = Unreliable::new(account.clone(), Rc::default());
    let second = undone(&again, &good).await;
    assert_eq!(again.writes.get(), 0, "seed {seed}: {:#}", json!(second));

    let now = everything(&account.state.borrow());
    let edited = account.state.borrow().buckets.keys().next().cloned();
    let mut stayed = 0;
    for place @ (id, key) in expected.keys().chain(now.keys()).filter(|place| expected.get(place) != now.get(place)) {
        let outcomes = report.resources.iter().chain(&interrupted.resources).filter(|outcome| outcome.id == *id);
        let notes: String = outcomes.flat_map(|outcome| &outcome.notes).map(|note| note.to_string() + "\n").collect();
        let is_named = match key.as_str() {
            MARKER => !notes.is_empty() || Some(id) == edited.as_ref(),
            _ if expected.get(place) == Some(&json!("someone's")) => false,
            _ => notes.contains(key) || key.starts_with("policy-") && notes.contains("held: "),
        };
        let (was, pushed, now) = (was.get(place), pushed.get(place), now.get(place));
        assert!(
            is_named,
            "seed {seed}: {place:?} was {was:?}, then {pushed:?}, and is {now:?}\n{notes}\n{good}\n{bad}"
        );
        stayed += usize::from(key != MARKER && was.is_none() != now.is_none());
    }
    [was.keys().chain(pushed.keys()).filter(|place| was.get(place) != pushed.get(place)).count(), stayed]
}

async fn check(seeds: Range<u64>, make: fn(&mut Dice) -> (AccountFile, [Value; 2])) {
    let (mut changed, mut stayed) = (0, 0);
    for seed in seeds {
        fastrand::seed(seed);
        let mut dice = Dice::new(seed);
        let (account, tables) = make(&mut dice);
        let counts = push_and_undo(seed, account, tables, &mut dice).await;
        (changed, stayed) = (changed + counts[0], stayed + counts[1]);
    }
    assert!(changed > 500 && stayed < changed / 8, "{stayed} of {changed} stayed");
}

#[tokio::test(start_paused = true)]
async fn buckets_nodes_and_policies_return() {
    check(0..80, |dice| (dice.account(), [dice.table(), dice.table()])).await;
}

#[tokio::test(start_paused = true)]
async fn families_of_resources_return() {
    check(100..160, |dice| (dice.estate(), [dice.shared_table(), dice.shared_table()])).await;
}

#[tokio::test(start_paused = true)]
async fn renamed_keys_return() {
    check(200..260, |dice| (dice.untidy_account(), [dice.renaming_table(true), dice.renaming_table(true)])).await;
}
