//! The offline account behind a network that throttles, loses replies, reads stale data and stops.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::generate::Dice;
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::engine::{Account, Place};
use crate::kinds::buckets::lifecycle::Configuration;
use crate::kinds::buckets::{Bucket, Buckets, Contents, Versioning};
use crate::kinds::nodes::{Activation, ManagedInstances, NodeFilter, NodeId, NodeInfo};
use crate::kinds::policies::SnapshotPolicies;
use crate::kinds::policies::model::{Definition, Policy};
use crate::model::tags::Tags;
use crate::offline::Offline;
use crate::table::store::{Parameter, Parameters};

/// What all the callers of one account share.
#[derive(Default)]
pub struct Weather {
    pub dice: RefCell<Dice>,
    /// Each call takes up to twice this.
    pub latency: Duration,
    pub throttled_percent: u32,
    pub lost_reply_percent: u32,
    /// Half of the lifecycle reads this soon after a write still show what it replaced.
    pub stale_for: Duration,
    /// One token bucket for every call to SSM, Parameter Store included.
    pub ssm_calls_a_second: Option<f64>,
    pub ssm_tokens: Cell<Option<(f64, Instant)>>,
    /// Served, and throttled.
    pub ssm_calls: Cell<[usize; 2]>,
    pub replaced: RefCell<HashMap<String, (Configuration, Instant)>>,
}

impl Weather {
    pub fn chance(&self, percent: u32) -> bool {
        self.dice.borrow_mut().chance(percent)
    }

    fn throttles(&self, call: &str) -> bool {
        let to_ssm = ["node", "activation", "parameter"].iter().any(|word| call.contains(word));
        let Some(rate) = self.ssm_calls_a_second.filter(|_| to_ssm) else { return self.chance(self.throttled_percent) };
        let tokens =
            self.ssm_tokens.get().map_or(rate, |(left, then)| rate.min(left + then.elapsed().as_secs_f64() * rate));
        let refused = tokens < 1.0;
        self.ssm_tokens.set(Some((if refused { tokens } else { tokens - 1.0 }, Instant::now())));
        let mut calls = self.ssm_calls.get();
        calls[usize::from(refused)] += 1;
        self.ssm_calls.set(calls);
        refused
    }

    /// Call this before anyone replaces a bucket's lifecycle.
    pub fn remember(&self, account: &Offline, bucket: &str) {
        if let Some(state) = account.state.borrow().buckets.get(bucket).filter(|_| !self.stale_for.is_zero()) {
            let old =
                Configuration { rules: state.lifecycle.clone(), minimum_size: state.transition_minimum_size.clone() };
            self.replaced.borrow_mut().insert(bucket.into(), (old, Instant::now()));
        }
    }
}

/// One process's view of the account.
pub struct Unreliable {
    pub inner: Rc<Offline>,
    pub weather: Rc<Weather>,
    /// Once this many more writes have happened, the process is dead and no call goes out.
    pub writes_until_crash: Cell<Option<usize>>,
    pub writes: Cell<usize>,
}

impl Unreliable {
    pub fn new(inner: Rc<Offline>, weather: Rc<Weather>) -> Rc<Self> {
        Rc::new(Self { inner, weather, writes_until_crash: Cell::default(), writes: Cell::default() })
    }

    pub fn crashed(&self) -> bool {
        self.writes_until_crash.get() == Some(0)
    }

    pub async fn pass<T>(
        &self,
        name: &'static str,
        is_write: bool,
        call: impl Future<Output = CallResult<T>>,
    ) -> CallResult<T> {
        let weather = &self.weather;
        if !weather.latency.is_zero() {
            let share = weather.dice.borrow_mut().0.f64() * 2.0;
            tokio::time::sleep(weather.latency.mul_f64(share)).await;
        }
        if self.crashed() {
            return Err(CallError::new(name, Fault::OutOfTime, "crashed"));
        }
        if weather.throttles(name) {
            return Err(CallError::new(name, Fault::Throttled, "throttled"));
        }
        if is_write {
            self.writes.set(self.writes.get() + 1);
            self.writes_until_crash.set(self.writes_until_crash.get().map(|left| left - 1));
        }
        let reply = call.await;
        if weather.chance(weather.lost_reply_percent) {
            Err(CallError::new(name, Fault::Transient, "reply lost"))
        } else {
            reply
        }
    }

    async fn maybe_stale(&self, at: Bucket<'_>) -> CallResult<Configuration> {
        let replaced = self.weather.replaced.borrow().get(at.name).cloned();
        match replaced.filter(|(_, when)| when.elapsed() < self.weather.stale_for && self.weather.chance(50)) {
            Some((old, _)) => Ok(old),
            None => self.inner.lifecycle(at).await,
        }
    }

    async fn remembering(&self, at: Bucket<'_>, configuration: &Configuration) -> CallResult<()> {
        self.weather.remember(&self.inner, at.name);
        self.inner.replace_lifecycle(at, configuration).await
    }
}

/// The offline account serves a call, unless another method is named after `=>`.
macro_rules! served {
    ($this:ident, $name:ident, ($($argument:ident),*)) => { $this.inner.$name($($argument),*) };
    ($this:ident, $name:ident, ($($argument:ident),*), $other:ident) => { $this.$other($($argument),*) };
}

macro_rules! pass_through {
    ($port:ident: $($kind:ident $name:ident($($argument:ident: $type:ty),*) -> $reply:ty $(=> $other:ident)?;)*) => {
        #[async_trait(?Send)]
        impl $port for Unreliable {$(
            async fn $name(&self, $($argument: $type),*) -> CallResult<$reply> {
                self.pass(stringify!($name), stringify!($kind) == "write", served!(self, $name, ($($argument),*) $(, $other)?)).await
            }
        )*}
    };
}

pass_through!(Buckets:
    read list_buckets(cursor: Option<String>) -> Page<String>;
    read buckets_like(name: &str, cursor: Option<String>) -> Page<(String, String)>;
    read bucket_tags(at: Bucket<'_>) -> Tags;
    write tag_bucket(at: Bucket<'_>, tags: &Tags) -> ();
    write untag_bucket(at: Bucket<'_>, keys: &[String]) -> ();
    read lifecycle(at: Bucket<'_>) -> Configuration => maybe_stale;
    write replace_lifecycle(at: Bucket<'_>, configuration: &Configuration) -> () => remembering;
    read versioning(at: Bucket<'_>) -> Versioning;
    read contents(at: Bucket<'_>) -> Contents;
);

pass_through!(ManagedInstances:
    read describe_nodes(filter: NodeFilter<'_>, cursor: Option<String>) -> Page<(NodeId, NodeInfo)>;
    read describe_activations(ids: &[String], cursor: Option<String>) -> Page<(String, Activation)>;
    read node_tags(id: &NodeId) -> Tags;
    write tag_node(id: &NodeId, tags: &Tags) -> ();
    write untag_node(id: &NodeId, keys: &[String]) -> ();
);

pass_through!(SnapshotPolicies:
    read list_policies() -> Vec<(String, Tags)>;
    read policy(id: &str) -> Policy;
    write create_policy(definition: &Definition, tags: &Tags) -> String;
    write update_policy(id: &str, definition: &Definition) -> ();
    write disable_policy(id: &str) -> ();
    write delete_policy(id: &str) -> ();
    write tag_policy(id: &str, tags: &Tags) -> ();
    write untag_policy(id: &str, keys: &[String]) -> ();
);

pass_through!(Parameters:
    read parameter(name: &str) -> Parameter;
    read parameter_values(names: &[String]) -> Vec<Option<String>>;
);

impl Account for Unreliable {
    fn place(&self) -> &Place {
        self.inner.place()
    }
}
