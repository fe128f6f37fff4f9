//! Checks that a queued sweep needs few calls and messages when most resources already have the right tags.

use std::rc::Rc;
use std::time::Duration;

use serde_json::json;
use tokio::task::LocalSet;
use tokio::time::Instant;

use super::deployment::{Deployment, World};
use super::sweep;
use super::unreliable::Weather;
use crate::kinds::nodes::NodeId;
use crate::kinds::resources::Description;
use crate::offline::{AccountFile, NodeState, Offline};

pub struct Swept {
    pub time: Duration,
    /// The number of calls to the resources' own services and to the Tagging API.
    pub calls: usize,
    pub messages: usize,
    pub account: Rc<Offline>,
}

fn table() -> serde_json::Value {
    json!({"version": 1, "resources": {"name": "all", "types": ["ec2:volume", "ssm:*"], "tags": {"Env": "prod"}}})
}

pub async fn right_already(volumes: usize, nodes: usize) -> AccountFile {
    let nodes = (0..nodes).map(|number| (NodeId::parse(&format!("mi-{number:017x}")).unwrap(), NodeState::default()));
    let mut file = AccountFile {
        account_id: "111122223333".into(),
        region: "eu-north-1".into(),
        managed_instances: nodes.collect(),
        ..super::empty_account()
    };
    file.resources
        .of("ec2:volume")
        .extend((0..volumes).map(|number| (format!("vol-{number:017x}"), Description::default())));
    let account = Offline::new(file);
    assert_eq!(sweep(account.clone(), &table(), false).await.failure(), None);
    account.state.take()
}

/// Runs one scheduled sweep through the queues, with SSM limited to five calls a second.
pub async fn on_schedule(account: AccountFile, weather: Weather) -> Swept {
    fastrand::seed(1);
    let weather = Weather { latency: Duration::from_millis(30), ssm_calls_a_second: Some(5.0), ..weather };
    let live = async {
        let world = World::start(Deployment::default(), Offline::new(account), weather);
        world.push(&table().to_string()).await;
        let started = Instant::now();
        world.deliver(world.event("aws.events", "Scheduled Event", json!({})), Duration::ZERO);
        world.settle().await;
        assert_eq!(world.stack.dead_letters.get(), 0);
        let counted = world.weather.calls.borrow();
        let is_for_resources = |name: &str| !name.starts_with("sqs:") && !name.contains("Parameter");
        let calls = counted.iter().filter(|(name, _)| is_for_resources(name)).map(|(_, count)| count).sum();
        Swept { time: started.elapsed(), calls, messages: world.stack.messages.get(), account: world.account.clone() }
    };
    LocalSet::new().run_until(live).await
}

#[tokio::test(start_paused = true)]
async fn only_pages_and_the_resources_that_need_something_are_queued() {
    let right = right_already(1200, 120).await;
    let idle = on_schedule(right.clone(), Weather::default()).await;
    // Volumes and nodes take three list calls each, and each page of nodes takes one Tagging API call.
    assert_eq!((idle.calls, idle.messages), (9, 6));
    assert!(idle.time < Duration::from_secs(15), "on the simulated clock, {:?}", idle.time);
    let mut drifted = right.clone();
    drifted.resources.of("ec2:volume").last_entry().unwrap().get_mut().tags.insert("Env".into(), "dev".into());
    drifted.managed_instances.first_entry().unwrap().get_mut().tags.clear();
    let fixed = on_schedule(drifted, Weather::default()).await;
    assert_eq!((fixed.messages, &fixed.account.state.borrow().resources), (8, &right.resources));
    assert_eq!(fixed.account.state.borrow().managed_instances, right.managed_instances);
}

#[tokio::test(start_paused = true)]
async fn an_index_that_is_behind_costs_a_read_and_never_a_write() {
    let right = right_already(0, 20).await;
    let mut behind = right.clone();
    behind.managed_instances.values_mut().for_each(|node| node.tags = [("Env".into(), "dev".into())].into());
    let sweep = on_schedule(right, Weather { frozen_index: Some(behind).into(), ..Weather::default() }).await;
    // Each of the 20 nodes costs one read and one message. The two listings (volumes and nodes) add one call and one
    // message each, and there is one Tagging API call.
    assert_eq!((sweep.calls, sweep.messages), (3 + 20, 2 + 20));
}

#[tokio::test(start_paused = true)]
async fn a_listing_whose_token_expires_starts_again() {
    let right = right_already(1200, 0).await;
    let mut drifted = right.clone();
    drifted.resources.of("ec2:volume").last_entry().unwrap().get_mut().tags.clear();
    let sweep = on_schedule(drifted, Weather { tokens_to_expire: 2.into(), ..Weather::default() }).await;
    assert_eq!(sweep.account.state.borrow().resources, right.resources);
}
