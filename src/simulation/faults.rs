//! Simulates a busy account with throttling, crashes and unreliable events. The account must end up matching the rules
//! table, and other people's tags and lifecycle rules must survive.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::LocalSet;
use tokio::time::sleep;

use super::ROLE;
use super::deployment::{Deployment, World};
use super::generate::Dice;
use super::unreliable::Weather;
use crate::kinds::buckets::{Contents, LifecycleRule};
use crate::kinds::nodes::NodeId;
use crate::kinds::policies::State;
use crate::offline::{AccountFile, BucketState, NodeState, Offline};

/// How many hybrid nodes exist before the test starts. This is enough to fill more than one page of a listing, and few
/// enough to keep the test quick.
const OLD_NODES: usize = 60;
const BUCKETS: usize = 12;
const STALE_FOR: u64 = 60;

/// Returns one edition of the rules table. Each edition has a different tag value, tag key, lifecycle rule ID and
/// snapshot retention count.
fn table(edition: u32) -> String {
    let tags = json!({"Edition": edition.to_string(), format!("Only{edition}"): "x"});
    let schedule = json!({"name": "s", "create_rule": {"interval": 24}, "retain_rule": {"count": edition + 1}});
    let lifecycle = json!({"id": format!("abort-{edition}"), "abort_incomplete_multipart_upload_days": 7});
    let table = json!({
        "version": 1,
        // `push` stores a table that contains `{{` as compressed parts, because Parameter Store refuses that text.
        // Putting it in every second edition tests both ways of storing a table.
        "x-braces": if edition.is_multiple_of(2) { "{{}}" } else { "" },
        "buckets": {"name": "all", "tags": tags, "tags_if_missing": {"Owner": "${creator}"}, "lifecycle": lifecycle},
        "managed_instances": {"name": "all", "match": {"platform_type": "Linux"}, "tags": tags},
        "snapshot_policies": {"name": "daily", "resource_type": "VOLUME", "target_tags": {"a": "b"}, "schedule": schedule},
    });
    table.to_string()
}

#[derive(Clone, Copy)]
struct Conditions {
    dropped_percent: u32,
    stale_reads: bool,
    /// If true, other people also write lifecycle rules during a sweep. Otherwise they write only between sweeps.
    rivals_during_sweeps: bool,
}

struct Scenario {
    world: World,
    conditions: Conditions,
    /// For each bucket, the ID of the lifecycle rule that someone else wrote most recently.
    theirs: RefCell<BTreeMap<String, String>>,
    /// Other people's lifecycle writes whose event was delivered to tagwright, as (bucket, rule ID).
    writes_with_event: RefCell<BTreeSet<(String, String)>>,
    /// The lifecycle rules that someone else wrote and that tagwright overwrote, as (bucket, rule ID).
    replaced: RefCell<BTreeSet<(String, String)>>,
    creation_seen: RefCell<BTreeSet<String>>,
}

impl Scenario {
    fn random_delay(&self, most: u64) -> Duration {
        Duration::from_millis(self.world.weather.dice.borrow_mut().0.u64(..=most * 1000))
    }

    /// Delivers an event unreliably, as AWS may: late, out of order, twice or never. Returns false if it was dropped.
    fn publish(&self, event: Value) -> bool {
        let weather = &self.world.weather;
        let copies =
            if weather.chance(self.conditions.dropped_percent) { 0 } else { 1 + usize::from(weather.chance(30)) };
        (0..copies).for_each(|_| {
            self.world.deliver(event.clone(), self.random_delay(if weather.chance(80) { 5 } else { 200 }))
        });
        copies > 0
    }

    /// Configures a bucket as Terraform does, by replacing the whole lifecycle configuration and then the whole tag
    /// set.
    fn configure(&self, bucket: &str, id: &str) {
        let written = json!({"ID": id, "Status": "Enabled", "Filter": {}, "Expiration": {"Days": 99}});
        let rule: LifecycleRule = serde_json::from_value(written.clone()).unwrap();
        self.note_any_loss(bucket);
        self.world.weather.remember(&self.world.account, bucket);
        if let Some(state) = self.world.account.state.borrow_mut().buckets.get_mut(bucket) {
            state.lifecycle = vec![rule];
            state.tags.retain(|key, _| key == "Owner");
            state.tags.insert("Stack".into(), "theirs".into());
        }
        self.theirs.borrow_mut().insert(bucket.into(), id.into());
        let mut event = self.world.bucket_event("PutBucketLifecycle", bucket);
        event["detail"]["requestParameters"]["LifecycleConfiguration"] = json!({"Rule": written});
        if self.publish(event) {
            self.writes_with_event.borrow_mut().insert((bucket.into(), id.into()));
        }
        self.publish(self.world.bucket_event("PutBucketTagging", bucket));
    }

    fn note_any_loss(&self, bucket: &str) {
        let Some(id) = self.theirs.borrow().get(bucket).cloned() else { return };
        if self.world.account.state.borrow().buckets[bucket].lifecycle.iter().all(|rule| rule.id() != id) {
            self.replaced.borrow_mut().insert((bucket.into(), id));
        }
    }

    /// Asserts that tagwright reported every lifecycle rule of someone else's that it overwrote. A rule is not checked
    /// if the event for its write was dropped. Returns the number of correct reports and the number of false alarms.
    fn check_reports(&self, seed: u64) -> [usize; 2] {
        (0..BUCKETS).for_each(|number| self.note_any_loss(&format!("bucket-{number}")));
        let reports = self.world.stack.races_reported.borrow();
        let replaced = self.replaced.borrow();
        let mut true_reports = 0;
        let mut false_reports = 0;
        for write @ (bucket, id) in self.writes_with_event.borrow().iter() {
            let is_reported = reports.iter().any(|(named, text)| named == bucket && text.contains(id));
            assert!(is_reported || !replaced.contains(write), "seed {seed}: {write:?} was lost but not reported");
            true_reports += usize::from(replaced.contains(write));
            false_reports += usize::from(is_reported && !replaced.contains(write));
        }
        [true_reports, false_reports]
    }

    async fn create_bucket(&self, name: String) {
        sleep(self.random_delay(60)).await;
        let state = BucketState { contents: Contents::Fresh, ..BucketState::default() };
        self.world.account.state.borrow_mut().buckets.insert(name.clone(), state);
        if self.publish(self.world.bucket_event("CreateBucket", &name)) {
            self.creation_seen.borrow_mut().insert(name.clone());
        }
        sleep(self.random_delay(100)).await;
        self.configure(&name, "first");
    }

    async fn register_node(&self, number: usize) {
        let id = NodeId::parse(&format!("mi-{number:017x}")).unwrap();
        let node = NodeState { tags: [("Stack".into(), "theirs".into())].into(), ..NodeState::default() };
        self.world.account.state.borrow_mut().managed_instances.insert(id.clone(), node);
        if number >= OLD_NODES {
            self.publish(self.world.event("aws.ssm", "SSM Managed Instance Registration", json!({"instance-id": id})));
            sleep(self.random_delay(400)).await;
        }
        self.world.account.state.borrow_mut().managed_instances.entry(id).or_default().facts.platform_type =
            Some("Linux".into());
    }

    async fn edit_buckets(&self, id: &str, within: u64) {
        let edits = (0..BUCKETS).map(|number| async move {
            sleep(self.random_delay(within)).await;
            self.configure(&format!("bucket-{number}"), id);
        });
        join_all(edits).await;
    }

    async fn wait_until_quiet(&self) {
        self.world.settle().await;
        sleep(Duration::from_secs(STALE_FOR)).await;
    }

    async fn run(&self) {
        self.world.push(&table(1)).await;
        let buckets = join_all((0..BUCKETS).map(|number| self.create_bucket(format!("bucket-{number}"))));
        tokio::join!(buckets, join_all((0..OLD_NODES + 5).map(|number| self.register_node(number))));
        self.wait_until_quiet().await;
        self.edit_buckets("second", 100).await;
        self.wait_until_quiet().await;
        let changes = async {
            for edition in 2..=4 {
                self.publish(self.world.push(&table(edition)).await);
                sleep(self.random_delay(8)).await;
            }
        };
        let rivals = futures_util::future::OptionFuture::from(
            self.conditions.rivals_during_sweeps.then(|| self.edit_buckets("third", 20)),
        );
        tokio::join!(changes, rivals);
        self.wait_until_quiet().await;
        // After a dropped event, a stale read or a dead letter, only the scheduled sweep can fix the account.
        if self.conditions.dropped_percent > 0 || self.conditions.stale_reads || self.world.stack.dead_letters.get() > 0
        {
            self.world.deliver(self.world.event("aws.events", "Scheduled Event", json!({})), Duration::ZERO);
            self.wait_until_quiet().await;
        }
    }

    /// Asserts that the tags, the snapshot policy and tagwright's lifecycle rules match the last table. Returns how
    /// many buckets lost someone else's lifecycle rule. Each test decides how many such losses it accepts.
    fn check(&self, seed: u64) -> usize {
        let account = self.world.account.state.borrow();
        let buckets = account.buckets.iter().map(|(name, bucket)| (name.as_str(), &bucket.tags));
        for (name, tags) in buckets.chain(account.managed_instances.iter().map(|(id, node)| (id.as_str(), &node.tags)))
        {
            let mut expected = json!({"Stack": "theirs", "Edition": "4", "Only4": "x", "tagwright:managed": tags.get("tagwright:managed")});
            if self.creation_seen.borrow().contains(name)
                && (self.world.stack.dead_letters.get() == 0 || tags.contains_key("Owner"))
            {
                expected["Owner"] = "creator".into();
            }
            assert_eq!(json!(tags), expected, "seed {seed}: {name}");
        }
        let enabled = account.snapshot_policies.values().filter(|policy| policy.definition.state == State::Enabled);
        let counts: Vec<_> = enabled.map(|policy| policy.definition.policy_details.schedules[0].counts()[0]).collect();
        assert_eq!(counts, [Some(5)], "seed {seed}");
        let lost = account.buckets.iter().filter(|(name, bucket)| {
            let (ours, theirs): (Vec<_>, Vec<_>) =
                bucket.lifecycle.iter().map(LifecycleRule::id).partition(|id| id.starts_with("tagwright:"));
            assert_eq!(ours, ["tagwright:abort-4"], "seed {seed}: {name}");
            theirs != [&self.theirs.borrow()[*name]]
        });
        lost.count()
    }
}

/// Runs the scenario once for each seed. Returns how many buckets lost someone else's lifecycle rule.
async fn simulate(seeds: u64, conditions: Conditions) -> usize {
    let mut lost = 0;
    let mut crashes = 0;
    let mut dead_letters = 0;
    let mut true_reports = 0;
    let mut false_reports = 0;
    for seed in 0..seeds {
        fastrand::seed(seed);
        let weather = Weather {
            dice: RefCell::new(Dice::new(seed)),
            latency: Duration::from_millis(100),
            throttled_percent: 10,
            lost_reply_percent: 5,
            stale_for: Duration::from_secs(if conditions.stale_reads { STALE_FOR } else { 0 }),
            ..Weather::default()
        };
        let account: Rc<Offline> = Offline::new(AccountFile {
            dlm_role_arn: Some(ROLE.into()),
            journal: Some(Default::default()),
            ..super::empty_account()
        });
        let scenario = LocalSet::new()
            .run_until(async {
                let world = World::start(Deployment::crashing(10), account, weather);
                let (theirs, writes_with_event, replaced, creation_seen) = Default::default();
                let scenario = Scenario { world, conditions, theirs, writes_with_event, replaced, creation_seen };
                scenario.run().await;
                scenario
            })
            .await;
        lost += scenario.check(seed);
        let reports = scenario.check_reports(seed);
        true_reports += reports[0];
        false_reports += reports[1];
        crashes += scenario.world.stack.crashes.get();
        dead_letters += scenario.world.stack.dead_letters.get();
    }
    println!(
        "{seeds} seeds, {crashes} crashes, {dead_letters} dead letters; {lost} of {} buckets lost a rule; \
         {true_reports} losses had an event and were reported; {false_reports} reports were false",
        seeds as usize * BUCKETS
    );
    assert!(crashes > seeds as usize, "too few crashes were injected to prove anything");
    lost
}

#[tokio::test(start_paused = true)]
async fn with_every_event_delivered_the_account_converges_without_the_schedule() {
    assert_eq!(
        simulate(25, Conditions { dropped_percent: 0, stale_reads: false, rivals_during_sweeps: false }).await,
        0
    );
}

#[tokio::test(start_paused = true)]
async fn with_dropped_events_and_stale_reads_nothing_is_lost() {
    assert_eq!(
        simulate(25, Conditions { dropped_percent: 25, stale_reads: true, rivals_during_sweeps: false }).await,
        0
    );
}

/// If someone writes a bucket's lifecycle rules between tagwright's read and its write, their change is lost. S3 has no
/// conditional write that could prevent this. The test checks that such losses do not grow beyond the figures in
/// docs/performance.md.
#[tokio::test(start_paused = true)]
async fn a_sweep_that_races_other_writers_loses_few_of_their_rules() {
    let racing = Conditions { dropped_percent: 25, stale_reads: false, rivals_during_sweeps: true };
    let prompt = simulate(25, racing).await;
    let stale = simulate(25, Conditions { stale_reads: true, ..racing }).await;
    assert!(prompt <= 25 * BUCKETS / 20 && stale <= 25 * BUCKETS / 3, "{prompt} and {stale}");
}
