//! Simulates an organization under AWS's documented rate limits. The tests measure how long a sweep takes, and check
//! that one account cannot delay the work for another.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::LocalSet;
use tokio::time::{Instant, sleep};

use super::deployment::{Deployment, SETTLE, TIMEOUT, World};
use super::rates::Rates;
use super::scale::peak_heap;
use super::unreliable::Weather;
use crate::kinds::nodes::NodeId;
use crate::kinds::resources::Description;
use crate::model::{Place, Tags};
use crate::offline::organization::MemberState;
use crate::offline::{AccountFile, BucketState, NodeState, Offline};

const REGIONS: [&str; 4] = ["eu-north-1", "eu-west-1", "us-east-1", "us-west-2"];
/// The SweepConcurrency that docs/reference/organization.md recommends for 1,000 accounts.
const CONCURRENCY: usize = 20;

fn id_of(number: usize) -> String {
    format!("2{number:011}")
}

fn table(types: &str) -> String {
    let accounts =
        json!({"regions": REGIONS, "match": {"ou": "/Workloads/*"}, "exclude": {"account_tags": {"Sandbox": "*"}}});
    let rule = json!({"name": "all", "types": types, "tags": {"Account": "${account_name}"}, "tags_if_missing": {"Owner": "${creator}"}});
    json!({"version": 1, "catalogue": 2, "accounts": accounts, "resources": rule}).to_string()
}

/// Builds an organization whose resources already have the right tags. In each account and region, 10% of the resources
/// are buckets, 10% are hybrid nodes, and the rest are volumes.
fn organization(accounts: usize, in_each_place: usize) -> AccountFile {
    let mut file =
        AccountFile { account_id: "111122223333".into(), region: REGIONS[0].into(), ..AccountFile::default() };
    for number in 0..accounts {
        let id = id_of(number);
        let name = format!("team-{number}");
        let tags = Tags::from([("Account".into(), name.clone()), ("Owner".into(), "someone".into())]);
        let member =
            MemberState { name: Some(name), ou: format!("/Workloads/{}", number % 50), ..MemberState::default() };
        file.organization.0.insert(id.clone(), member);
        for region in REGIONS {
            let place = file.at(&Place::new(&id, region));
            for number in 0..in_each_place {
                let tags = tags.clone();
                match number % 10 {
                    0 => {
                        place.buckets.insert(format!("data-{number}"), BucketState { tags, ..Default::default() });
                    }
                    1 => {
                        let id = NodeId::parse(&format!("mi-{number:017x}")).unwrap();
                        place.managed_instances.insert(id, NodeState { tags, ..Default::default() });
                    }
                    _ => {
                        let description = Description { tags, ..Default::default() };
                        place.resources.of("ec2:volume").insert(volume(number), description);
                    }
                }
            }
        }
    }
    file
}

fn volume(number: usize) -> String {
    format!("vol-{number:017x}")
}

async fn start(file: AccountFile, types: &str, concurrency: usize) -> World {
    fastrand::seed(1);
    let weather = Weather { latency: Duration::from_millis(30), rates: Some(Rates::default()), ..Weather::default() };
    let world = World::start(Deployment::for_an_organization(concurrency), Offline::new(file), weather);
    world.push(&table(types)).await;
    // Only the function's calls are measured, not those of `push`.
    world.weather.calls.borrow_mut().clear();
    world
}

fn schedule(world: &World) {
    world.deliver(world.event("aws.events", "Scheduled Event", json!({})), Duration::ZERO);
}

/// Sweeps an organization that needs almost no changes, prints the measurements and checks them. One volume in the last
/// account has no tags, to prove that the sweep reaches the end.
pub async fn sweep_idly(accounts: usize, in_each_place: usize, types: &str) {
    let mut file = organization(accounts, in_each_place);
    let last = Place::new(&id_of(accounts - 1), REGIONS[3]);
    file.at(&last).resources.of("ec2:volume").insert(volume(1 << 40), Description::default());
    let live = async {
        let world = start(file, types, CONCURRENCY).await;
        peak_heap();
        let started = Instant::now();
        let empty = peak_heap();
        let mut peaks = Vec::new();
        schedule(&world);
        while !world.stack.is_idle() {
            sleep(Duration::from_secs(1)).await;
            peaks.push((peak_heap() - empty) / 1024);
        }
        let stack = &world.stack;
        let calls = world.weather.calls.borrow();
        let count =
            |lead| calls.iter().filter(|(name, _)| name.starts_with(lead)).map(|(_, count)| count).sum::<usize>();
        let quarters = Vec::from_iter(peaks.chunks(peaks.len().div_ceil(4)).map(|part| *part.iter().max().unwrap()));
        println!(
            "{accounts} accounts, {} resources, types {types}: {:.1} minutes; {} invocations, {:.0} s in all, longest {:.1?}; \
             {} messages, backlog {}; calls: {} in all, {} to Organizations, {} to STS, {} throttled; \
             heap of all workers and queues by quarter, KiB: {quarters:?}",
            accounts * REGIONS.len() * in_each_place,
            started.elapsed().as_secs_f64() / 60.0,
            stack.invocations.get(),
            stack.billed.get().as_secs_f64(),
            stack.longest_invocation.get(),
            stack.messages.get(),
            stack.longest_backlog.get(),
            count(""),
            count("organizations:"),
            count("sts:"),
            world.weather.rates.as_ref().unwrap().throttled.get(),
        );
        assert!(tags_of(&world, &last, 1 << 40).contains_key("Account"));
        assert_eq!((stack.dead_letters.get(), calls["organizations:ListTagsForResource"]), (0, accounts));
        assert!(started.elapsed() < Duration::from_secs(3600) && stack.longest_invocation.get() < TIMEOUT / 2);
        quarters
    };
    let quarters = LocalSet::new().run_until(live).await;
    // The simulated queues remember deduplication IDs for five minutes, so the heap grows at first. A small sweep ends
    // before the heap levels off, so only large sweeps are checked.
    assert!(accounts < 1000 || quarters[3] <= quarters[2] + quarters[2] / 10);
}

fn tags_of(world: &World, place: &Place, number: usize) -> Tags {
    world.account.state.borrow_mut().at(place).tags("ec2:volume", &volume(number)).cloned().unwrap()
}

/// Creates an untagged volume and delivers its CreateVolume event. tagwright sets the Owner tag only in the follow-up,
/// so a test can watch for that tag to learn when the follow-up ran.
fn create_volume(world: &World, place: &Rc<Place>, number: usize, delay: Duration) {
    let id = volume(number);
    world.account.state.borrow_mut().at(place).resources.of("ec2:volume").insert(id.clone(), Description::default());
    let detail = json!({
        "eventSource": "ec2.amazonaws.com", "eventName": "CreateVolume", "responseElements": {"volumeId": id},
        "userIdentity": {"type": "IAMUser", "userName": "creator"},
    });
    let mut event: Value = world.event("aws.ec2", "AWS API Call via CloudTrail", detail);
    event["account"] = json!(place.account_id);
    event["region"] = json!(place.region);
    world.deliver(event, delay);
}

/// Measures how much three troubled accounts delay a healthy account, which creates a volume every ten seconds. Returns
/// how late the healthy account's slowest follow-up was. The troubles are:
///
/// 1. AWS throttles every call in one account.
/// 2. Another account lacks the role that tagwright assumes.
/// 3. A third account sends `flood` events in 100 seconds.
pub async fn beside_troubled_accounts(flood: usize) -> Duration {
    let [throttled, roleless, flooding, quiet] = [0, 1, 2, 3].map(|number| Place::new(&id_of(number), REGIONS[0]));
    let mut file = organization(4, 10);
    file.organization.0.get_mut(&roleless.account_id).unwrap().has_role = false;
    let live = async {
        let world = start(file, "ec2:volume", CONCURRENCY).await;
        *world.weather.rates.as_ref().unwrap().throttled_account.borrow_mut() = Some(throttled.account_id.clone());
        schedule(&world);
        for (place, count) in [(&throttled, flood / 20), (&roleless, flood / 20), (&flooding, flood)] {
            let spread = |number: usize| Duration::from_secs(100).mul_f64(number as f64 / count as f64);
            (0..count).for_each(|number| create_volume(&world, place, 1000 + number, spread(number)));
        }
        let started = Instant::now();
        let gap = Duration::from_secs(10);
        let mut latest = Duration::ZERO;
        let mut waiting = Vec::from_iter(0..30);
        waiting.iter().for_each(|number| create_volume(&world, &quiet, 1000 + *number as usize, gap * *number));
        while !waiting.is_empty() {
            assert!(started.elapsed() < Duration::from_secs(3600), "these were never followed up: {waiting:?}");
            sleep(Duration::from_millis(500)).await;
            for number in
                waiting.extract_if(.., |number| tags_of(&world, &quiet, 1000 + *number as usize).contains_key("Owner"))
            {
                latest = latest.max(started.elapsed() - gap * number - SETTLE);
            }
        }
        world.weather.rates.as_ref().unwrap().throttled_account.take();
        world.settle().await;
        // Work for the throttled and flooding accounts was postponed, but all of it must be done in the end.
        for (place, count) in [(&throttled, flood / 20), (&flooding, flood)] {
            assert!((0..count).all(|number| tags_of(&world, place, 1000 + number).contains_key("Owner")), "{place}");
        }
        assert!(world.stack.dead_letters.get() > 0, "the account without its role must fail");
        println!("{} processes served the events", world.stack.warm.as_ref().unwrap().borrow().len());
        latest
    };
    LocalSet::new().run_until(live).await
}

#[tokio::test(start_paused = true)]
async fn a_sweep_reads_each_account_once_and_reaches_the_last() {
    sweep_idly(45, 10, "ec2:volume").await;
}

#[tokio::test(start_paused = true)]
async fn troubled_accounts_do_not_hold_up_another() {
    let late = beside_troubled_accounts(1000).await;
    assert!(late < Duration::from_secs(60), "{late:?}");
}
