//! Measures the time and memory of the first sweep of a large account, with SSM limited to five calls a second.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::LocalSet;
use tokio::time::{Instant, sleep};

use super::deployment::{Deployment, SETTLE, TIMEOUT, World};
use super::unreliable::Weather;
use super::{Deadline, Engine, Invocation, Settings};
use crate::kinds::nodes::{NodeId, NodeInfo};
use crate::model::Status;
use crate::offline::{AccountFile, BucketState, NodeState, Offline};

const TABLE: &str = "
version: 1
buckets: {name: all, tags: {Env: prod}, lifecycle: {id: abort, abort_incomplete_multipart_upload_days: 7}}
managed_instances: {name: all, match: {platform_type: Linux}, tags: {Env: prod}}";

thread_local! {
    /// The heap bytes that this thread is using now, and the peak of that number.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

/// Returns this thread's peak heap use in bytes since the previous call, and resets the peak.
pub fn peak_heap() -> isize {
    let (used, peak) = HEAP.get();
    HEAP.set((used, used));
    peak
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (used, peak) = HEAP.get();
    HEAP.set((used + bytes, peak.max(used + bytes)));
}

// SAFETY: both calls go to the system's allocator unchanged, and the counter does not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Counts the newly tagged resources in `tagged`, and clears their tags. Returns the peak heap use since the last
/// measurement.
///
/// The tags are cleared because the simulated account shares the function's heap, so they would count as the function's
/// memory. If the sweep tags a cleared resource again, that resource is counted twice and the test fails.
fn count_and_clear_tagged(world: &World, tagged: &mut usize) -> isize {
    let mut account = world.account.state.borrow_mut();
    for node in account.managed_instances.values_mut().filter(|node| node.tags.contains_key("Env")) {
        node.tags = Default::default();
        *tagged += 1;
    }
    for bucket in
        account.buckets.values_mut().filter(|bucket| bucket.tags.contains_key("Env") && bucket.lifecycle.len() == 1)
    {
        *bucket = BucketState::default();
        *tagged += 1;
    }
    peak_heap()
}

async fn follow_up_delay(world: &World, name: &str) -> Duration {
    let created = Instant::now();
    let elsewhere = BucketState { region: Some("eu-west-1".into()), ..BucketState::default() };
    world.account.state.borrow_mut().buckets.insert(name.into(), elsewhere);
    world.deliver(world.bucket_event("CreateBucket", name), Duration::ZERO);
    while world.account.state.borrow().buckets[name].lifecycle.is_empty() {
        sleep(Duration::from_millis(100)).await;
    }
    world.account.state.borrow_mut().buckets.remove(name);
    created.elapsed() - SETTLE
}

#[tokio::test(start_paused = true)]
async fn a_sweep_keeps_its_queue_short_and_its_memory_flat() {
    sweep_slowly(1000, 12_000).await;
}

/// Sweeps an untagged account of the given size, prints the measurements and checks them.
pub async fn sweep_slowly(buckets: usize, nodes: usize) {
    fastrand::seed(1);
    let node = NodeState {
        facts: NodeInfo { platform_type: Some("Linux".into()), ..NodeInfo::default() },
        ..NodeState::default()
    };
    let account = Offline::new(AccountFile {
        buckets: (0..buckets).map(|number| (format!("bucket-{number}"), BucketState::default())).collect(),
        managed_instances: (0..nodes)
            .map(|number| (NodeId::parse(&format!("mi-{number:017x}")).unwrap(), node.clone()))
            .collect(),
        ..super::empty_account()
    });
    let weather = Weather { latency: Duration::from_millis(30), ssm_calls_a_second: Some(5.0), ..Weather::default() };
    LocalSet::new().run_until(async {
        let world = World::start(Deployment::default(), account, weather);
        let started = Instant::now();
        let (empty, _) = HEAP.get();
        let mut tagged = 0;
        let mut peaks = Vec::new();
        let mut latest = Duration::ZERO;
        count_and_clear_tagged(&world, &mut tagged);
        world.push(TABLE).await;
        world.deliver(world.event("aws.events", "Scheduled Event", json!({})), Duration::ZERO);
        while !world.stack.is_idle() {
            latest = latest.max(follow_up_delay(&world, "new-bucket").await);
            sleep(Duration::from_secs(120)).await;
            peaks.push((count_and_clear_tagged(&world, &mut tagged) - empty) / 1024);
        }
        let stack = &world.stack;
        // Check that memory use does not grow. Skip the first quarter of the sweep, which handles buckets as well as
        // nodes. The rest handles only nodes, so its two halves should need the same memory.
        let (early, late) = peaks[peaks.len() / 4..].split_at(peaks.len() * 3 / 8);
        let [early, late] = [early, late].map(|half| *half.iter().max().unwrap());
        let [served, throttled] = world.weather.ssm_calls.get();
        println!(
            "{:.1} hours, {} invocations, longest {:.1?}; SSM served {served} and throttled {throttled}; backlog {}; \
             heap {early} KiB early and {late} KiB late; follow-ups at most {latest:.1?} late",
            started.elapsed().as_secs_f64() / 3600.0,
            stack.invocations.get(),
            stack.longest_invocation.get(),
            stack.longest_backlog.get(),
        );
        assert_eq!((tagged, stack.dead_letters.get()), (buckets + nodes, 0));
        assert!(stack.longest_invocation.get() < TIMEOUT / 2);
        assert!(late <= early + early / 10 && stack.longest_backlog.get() < 1500);
        assert!(latest < Duration::from_secs(15));
    }).await;
}

#[tokio::test(start_paused = true)]
async fn a_large_manual_payload_holds_no_more_than_its_reply_needs() {
    let names: Vec<_> = (0..3000).map(|number| format!("bucket-{number}")).collect();
    let buckets = names.iter().map(|name| (name.clone(), BucketState::default())).collect();
    let tags: Value = (0..40).map(|number| (format!("Key{number}"), "value")).collect();
    let table = super::table(&json!({"version": 1, "buckets": {"name": "all", "tags": tags}}));
    let engine =
        Engine::new(Offline::new(AccountFile { buckets, ..AccountFile::default() }), Settings::default(), table);
    let (before, _) = HEAP.get();
    HEAP.set((before, before));
    let invocation = Invocation { max_report_bytes: Some(100_000), ..Invocation::until(Deadline::distant()) };
    let report = engine.handle(&json!({"buckets": names, "dry_run": true}), &invocation).await.unwrap();
    // Keeping all 120,000 changes in memory would take 20 MB, so a peak below 5 MiB shows that most are dropped.
    assert!(HEAP.get().1 - before < 5 << 20, "{}", HEAP.get().1 - before);
    assert_eq!((report.count(Status::Changed), report.resources.len() + report.omitted.len()), (3000, 3000));
    assert!((90_000..=100_000).contains(&json!(report.resources).to_string().len()));
}
