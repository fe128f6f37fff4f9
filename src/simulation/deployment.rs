//! Simulates the deployed stack on a paused clock: the SQS FIFO queues, Lambda's queue pollers, and Lambda's retries of
//! asynchronous events. The timeouts and limits are the defaults in template.yaml.

use std::cell::{Cell, RefCell};
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use super::push;
use super::unreliable::{Unreliable, Weather};
use crate::calls::{CallResult, Deadline};
use crate::clock;
use crate::engine::batch::QueueItem;
use crate::engine::{Engine, Invocation, OutgoingMessage, Queue, QueueName, Settings};
use crate::model::{Note, Report};
use crate::offline::{Network, Offline};
use crate::table::Account;

pub const SETTLE: Duration = Duration::from_secs(180);
pub const TIMEOUT: Duration = Duration::from_secs(120);
const VISIBILITY: Duration = Duration::from_secs(720);
const DEDUPLICATION: Duration = Duration::from_secs(300);
const MAX_RECEIVES: u32 = 5;
pub const TABLE: &str = "/tagwright/rules";

struct Queued {
    item: QueueItem,
    visible: Instant,
    receives: u32,
}

#[derive(Default)]
struct Fifo {
    messages: Vec<Queued>,
    recent: HashSet<u64>,
    /// The deduplication IDs in `recent` with their send times, oldest first, so that they can be expired in order.
    sent: VecDeque<(u64, Instant)>,
}

#[derive(Default)]
pub struct Deployment {
    pub crash_percent: u32,
    /// How many pollers read the sweep queue. `None` means 2, the default in template.yaml.
    pub sweep_concurrency: Option<usize>,
    /// The time that Lambda and SQS add to each batch before the function sees it.
    pub overhead: Duration,
    /// Idle execution environments that can serve another event. If this is `None`, every event gets a cold start.
    pub warm: Option<RefCell<Vec<Process>>>,
    queues: RefCell<[Fifo; 2]>,
    serial: Cell<u64>,
    events_under_way: Cell<usize>,
    pub dead_letters: Cell<usize>,
    pub messages: Cell<usize>,
    pub invocations: Cell<usize>,
    pub crashes: Cell<usize>,
    pub billed: Cell<Duration>,
    pub longest_invocation: Cell<Duration>,
    pub longest_backlog: Cell<usize>,
    /// Each warning that tagwright may have overwritten someone's lifecycle change, as (bucket name, warning text).
    pub races_reported: RefCell<Vec<(String, String)>>,
}

fn increment(counter: &Cell<usize>) {
    counter.set(counter.get() + 1);
}

/// One whole simulation: the deployed stack, the account that it manages, and the faults to inject.
#[derive(Clone)]
pub struct World {
    pub stack: Rc<Deployment>,
    pub account: Rc<Offline>,
    pub weather: Rc<Weather>,
}

/// One Lambda execution environment.
pub struct Process {
    engine: Engine,
    view: Rc<Unreliable>,
}

struct SimulatedQueue(Rc<Deployment>, Rc<Unreliable>);

#[async_trait(?Send)]
impl Queue for SimulatedQueue {
    async fn send(&self, queue_name: QueueName, batch: &[OutgoingMessage]) -> CallResult<Vec<(usize, String)>> {
        let mut accept = || {
            let fifo = &mut self.0.queues.borrow_mut()[queue_name as usize];
            while let Some((id, _)) = fifo.sent.pop_front_if(|(_, sent)| sent.elapsed() >= DEDUPLICATION) {
                fifo.recent.remove(&id);
            }
            for envelope in batch {
                let id = u64::from_str_radix(&envelope.deduplication_id[..16], 16).unwrap();
                if !fifo.recent.insert(id) {
                    continue;
                }
                increment(&self.0.messages);
                fifo.sent.push_back((id, Instant::now()));
                let item = QueueItem {
                    id: self.0.next_id(),
                    group: Some(envelope.group.clone()),
                    body: envelope.body.clone(),
                };
                let delay = if queue_name == QueueName::FollowUp { SETTLE } else { Duration::ZERO };
                fifo.messages.push(Queued { item, visible: Instant::now() + delay, receives: 0 });
            }
            self.0.longest_backlog.set(self.0.longest_backlog.get().max(fifo.messages.len()));
        };
        self.1.carry(self.1.inner.place(), "sqs:SendMessageBatch", "", &mut accept).await.map(|()| Vec::new())
    }
}

impl Deployment {
    pub fn crashing(crash_percent: u32) -> Self {
        Self { crash_percent, ..Self::default() }
    }

    pub fn for_an_organization(sweep_concurrency: usize) -> Self {
        let sweep_concurrency = Some(sweep_concurrency);
        let overhead = Duration::from_millis(50);
        Self { sweep_concurrency, overhead, warm: Some(RefCell::default()), ..Self::default() }
    }

    fn next_id(&self) -> String {
        self.serial.replace(self.serial.get() + 1).to_string()
    }

    /// Receives up to ten messages. As in an SQS FIFO queue, a message is blocked while an earlier message of its group
    /// is delayed or in flight.
    fn receive(&self, queue_name: QueueName) -> Vec<QueueItem> {
        let now = Instant::now();
        let messages = &mut self.queues.borrow_mut()[queue_name as usize].messages;
        let dead =
            messages.extract_if(.., |message| message.visible <= now && message.receives == MAX_RECEIVES).count();
        self.dead_letters.set(self.dead_letters.get() + dead);
        let mut locked = HashSet::new();
        let free = messages.iter_mut().filter(|message| {
            if message.visible > now {
                locked.insert(message.item.group.clone());
            }
            !locked.contains(&message.item.group)
        });
        let taken = free.take(10).map(|message| {
            message.visible = now + VISIBILITY;
            message.receives += 1;
            message.item.clone()
        });
        taken.collect()
    }

    pub fn is_idle(&self) -> bool {
        self.events_under_way.get() == 0 && self.queues.borrow().iter().all(|fifo| fifo.messages.is_empty())
    }
}

impl World {
    /// Starts the queue pollers. They are local tasks, so call this inside a `LocalSet`.
    pub fn start(stack: Deployment, account: Rc<Offline>, weather: Weather) -> Self {
        let world = Self { stack: Rc::new(stack), account, weather: Rc::new(weather) };
        for queue_name in
            [vec![QueueName::FollowUp; 4], vec![QueueName::Sweep; world.stack.sweep_concurrency.unwrap_or(2)]].concat()
        {
            spawn_local(world.clone().poll(queue_name));
        }
        world
    }

    fn process(&self) -> Process {
        let view = Unreliable::new(self.account.clone(), self.weather.clone());
        let mut engine = Engine::new(view.account(), Settings::default(), None);
        engine.queue = Some(Rc::new(SimulatedQueue(self.stack.clone(), view.clone())));
        engine.journal = view.account().journal();
        Process { engine, view }
    }

    /// Runs one invocation and returns its report. Returns `None` if the whole invocation failed, or if the process was
    /// made to crash after one of its writes.
    async fn invoke(
        &self,
        process: &mut Process,
        work: impl AsyncFn(&Engine, &Invocation) -> Option<Report>,
    ) -> Option<Report> {
        let crash = self.weather.chance(self.stack.crash_percent).then(|| self.weather.dice.borrow_mut().0.usize(1..6));
        process.view.writes_until_crash.set(crash);
        let started = Instant::now();
        let report = work(&process.engine, &Invocation::until(Deadline::after(TIMEOUT - Duration::from_secs(2)))).await;
        increment(&self.stack.invocations);
        self.stack.billed.set(self.stack.billed.get() + started.elapsed());
        self.stack.longest_invocation.set(self.stack.longest_invocation.get().max(started.elapsed()));
        if process.view.crashed() {
            increment(&self.stack.crashes);
            *process = self.process();
            return None;
        }
        for outcome in report.iter().flat_map(|report| &report.resources) {
            let races = outcome.notes.iter().filter(|note| matches!(note, Note::LostRace(_)));
            self.stack.races_reported.borrow_mut().extend(races.map(|note| (outcome.id.clone(), note.text())));
        }
        report
    }

    async fn poll(self, queue_name: QueueName) {
        let mut process = self.process();
        loop {
            let batch = self.stack.receive(queue_name);
            if batch.is_empty() {
                sleep(Duration::from_secs(1)).await;
                continue;
            }
            if !self.stack.overhead.is_zero() {
                sleep(self.stack.overhead).await;
            }
            let report = self
                .invoke(&mut process, async |engine, invocation| Some(engine.handle_batch(&batch, invocation).await))
                .await;
            if let Some(failed) = report.and_then(|report| report.failed_items) {
                let done = |id: &String| batch.iter().any(|item| item.id == *id) && !failed.contains(id);
                self.stack.queues.borrow_mut()[queue_name as usize].messages.retain(|message| !done(&message.item.id));
            }
        }
    }

    pub fn event(&self, source: &str, kind: &str, detail: Value) -> Value {
        json!({"id": format!("event-{}", self.stack.next_id()), "source": source, "detail-type": kind, "detail": detail})
    }

    pub fn bucket_event(&self, name: &str, bucket: &str) -> Value {
        let detail = json!({
            "eventName": name, "eventTime": clock::now(), "requestParameters": {"bucketName": bucket},
            "userIdentity": {"type": "IAMUser", "userName": "creator"},
        });
        self.event("aws.s3", "AWS API Call via CloudTrail", detail)
    }

    /// Pushes a rules table over the faulty network, retrying until the push succeeds. Returns the Parameter Store
    /// Change event that AWS would send.
    pub async fn push(&self, text: &str) -> Value {
        let operator = Unreliable::new(self.account.clone(), self.weather.clone());
        while push(&operator, text).await.is_err() {}
        self.event("aws.ssm", "Parameter Store Change", json!({"name": TABLE}))
    }

    /// Invokes the function asynchronously after `delay`. Like Lambda, this retries a failed event twice. If the event
    /// still fails, it is counted in `dead_letters`.
    pub fn deliver(&self, event: Value, delay: Duration) {
        let world = self.clone();
        increment(&self.stack.events_under_way);
        spawn_local(async move {
            let mut process = None;
            let mut done = false;
            for wait in [delay, Duration::from_secs(60), Duration::from_secs(120)] {
                if !done {
                    sleep(wait).await;
                    let idle = || world.stack.warm.as_ref()?.borrow_mut().pop();
                    let serving = process.get_or_insert_with(|| idle().unwrap_or_else(|| world.process()));
                    let report = world
                        .invoke(serving, async |engine, invocation| engine.handle(&event, invocation).await.ok())
                        .await;
                    done = report.is_some_and(|report| report.failure().is_none());
                    if let Some(warm) = &world.stack.warm {
                        warm.borrow_mut().extend(process.take());
                    }
                }
            }
            world.stack.dead_letters.set(world.stack.dead_letters.get() + usize::from(!done));
            world.stack.events_under_way.set(world.stack.events_under_way.get() - 1);
        });
    }

    pub async fn settle(&self) {
        while !self.stack.is_idle() {
            sleep(Duration::from_secs(5)).await;
        }
    }
}
