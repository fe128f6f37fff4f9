//! Puts the offline account behind a simulated network that throttles calls, loses replies, returns stale data and
//! crashes the caller.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;

use super::generate::Dice;
use super::rates::Rates;
use crate::calls::{CallError, CallResult, Fault};
use crate::kinds::buckets::LifecycleRule;
use crate::model::Place;
use crate::offline::{AccountFile, Network, Offline};

/// The faults to inject and the call counters. All processes that call one account share them.
#[derive(Default)]
pub struct Weather {
    pub dice: RefCell<Dice>,
    /// The average time that a call takes. Each call takes a random time between zero and twice this value.
    pub latency: Duration,
    pub throttled_percent: u32,
    pub lost_reply_percent: u32,
    /// For this long after a bucket's lifecycle rules are written, half of the reads still return the old rules.
    pub stale_for: Duration,
    /// A rate limit that all calls to SSM share, including calls to Parameter Store.
    pub ssm_calls_a_second: Option<f64>,
    pub ssm_tokens: Cell<Option<(f64, Instant)>>,
    pub rates: Option<Rates>,
    /// The number of SSM calls that were served, and the number that were throttled.
    pub ssm_calls: Cell<[usize; 2]>,
    pub replaced: RefCell<HashMap<String, (Vec<LifecycleRule>, Instant)>>,
    /// If set, the Tagging API answers from this stale copy of the account.
    pub frozen_index: RefCell<Option<AccountFile>>,
    /// How many more list calls will fail with an expired page token. This affects only listings of catalogue types,
    /// and never their first page.
    pub tokens_to_expire: Cell<usize>,
    /// The number of calls that were served, by API name.
    pub calls: RefCell<HashMap<&'static str, usize>>,
}

impl Weather {
    pub fn chance(&self, percent: u32) -> bool {
        self.dice.borrow_mut().chance(percent)
    }

    fn throttles(&self, call: &str) -> bool {
        let Some(rate) = self.ssm_calls_a_second.filter(|_| call.starts_with("ssm:")) else {
            return self.chance(self.throttled_percent);
        };
        let tokens =
            self.ssm_tokens.get().map_or(rate, |(left, then)| rate.min(left + then.elapsed().as_secs_f64() * rate));
        let refused = tokens < 1.0;
        self.ssm_tokens.set(Some((if refused { tokens } else { tokens - 1.0 }, Instant::now())));
        let mut calls = self.ssm_calls.get();
        calls[usize::from(refused)] += 1;
        self.ssm_calls.set(calls);
        refused
    }

    /// Saves a bucket's current lifecycle rules for stale reads to return. Call this before replacing the rules.
    pub fn remember(&self, account: &Offline, bucket: &str) {
        if let Some(state) = account.state.borrow().buckets.get(bucket).filter(|_| !self.stale_for.is_zero()) {
            self.replaced.borrow_mut().insert(bucket.into(), (state.lifecycle.clone(), Instant::now()));
        }
    }
}

/// One process's connection to the account. The connection injects the faults and can simulate a crash.
pub struct Unreliable {
    pub inner: Rc<Offline>,
    pub weather: Rc<Weather>,
    /// The process crashes after this many more writes. Every call after the crash fails without reaching the account.
    pub writes_until_crash: Cell<Option<usize>>,
    /// Makes one write fail with "access denied". 0 means the first write. Later writes succeed, so steps that do not
    /// depend on the denied write still go ahead.
    pub write_to_deny: Cell<Option<usize>>,
    pub writes: Cell<usize>,
}

impl Unreliable {
    pub fn new(inner: Rc<Offline>, weather: Rc<Weather>) -> Rc<Self> {
        Rc::new(Self {
            inner,
            weather,
            writes_until_crash: Cell::default(),
            write_to_deny: Cell::default(),
            writes: Cell::default(),
        })
    }

    pub fn account(self: &Rc<Self>) -> Rc<Offline> {
        self.inner.across(self.clone())
    }

    pub fn crashed(&self) -> bool {
        self.writes_until_crash.get() == Some(0)
    }

    fn read_index(&self, read: &mut dyn FnMut()) {
        let Some(frozen) = &mut *self.weather.frozen_index.borrow_mut() else { return read() };
        std::mem::swap(frozen, &mut self.inner.state.borrow_mut());
        read();
        std::mem::swap(frozen, &mut self.inner.state.borrow_mut());
    }

    /// Runs a lifecycle read that may be stale. A stale read is simulated by swapping the bucket's previous rules in,
    /// and swapping them out again afterwards.
    fn read_stale(&self, bucket: &str, read: &mut dyn FnMut()) {
        let replaced = self.weather.replaced.borrow().get(bucket).cloned();
        let is_stale = |(_, when): &(_, Instant)| when.elapsed() < self.weather.stale_for && self.weather.chance(50);
        let Some((mut other, _)) = replaced.filter(is_stale) else { return read() };
        let mut swap = || {
            std::mem::swap(&mut other, &mut self.inner.state.borrow_mut().buckets.get_mut(bucket).unwrap().lifecycle)
        };
        swap();
        read();
        swap();
    }
}

#[async_trait(?Send)]
impl Network for Unreliable {
    async fn carry(
        &self,
        place: &Place,
        call: &'static str,
        resource: &str,
        effect: &mut dyn FnMut(),
    ) -> CallResult<()> {
        let weather = &self.weather;
        if !weather.latency.is_zero() {
            let share = weather.dice.borrow_mut().0.f64() * 2.0;
            tokio::time::sleep(weather.latency.mul_f64(share)).await;
        }
        if self.crashed() {
            return Err(CallError::new(call, Fault::OutOfTime, "crashed"));
        }
        // For a `catalogue:List` call, `resource` holds the service name and the page cursor, separated by a space.
        let (service, cursor) = resource.split_once(' ').filter(|_| call == "catalogue:List").unwrap_or(("ec2", ""));
        if weather.throttles(call) || weather.rates.as_ref().is_some_and(|rates| rates.throttle(place, call, service)) {
            return Err(CallError::new(call, Fault::Throttled, "throttled"));
        }
        if ![":Get", ":List", ":Describe", ":Assume"].iter().any(|verb| call.contains(verb)) {
            if Some(self.writes.replace(self.writes.get() + 1)) == self.write_to_deny.get() {
                return Err(CallError::new(call, Fault::Denied, "denied"));
            }
            self.writes_until_crash.set(self.writes_until_crash.get().map(|left| left - 1));
        }
        *weather.calls.borrow_mut().entry(call).or_default() += 1;
        match call {
            "catalogue:List" if !cursor.is_empty() && weather.tokens_to_expire.get() > 0 => {
                weather.tokens_to_expire.set(weather.tokens_to_expire.get() - 1);
                return Err(CallError::new(call, Fault::Expired, "the token is too old"));
            }
            "tag:GetResources" => self.read_index(effect),
            "s3:GetBucketLifecycleConfiguration" => self.read_stale(resource, effect),
            "s3:PutBucketLifecycleConfiguration" => {
                weather.remember(&self.inner, resource);
                effect();
            }
            _ => effect(),
        }
        if weather.chance(weather.lost_reply_percent) {
            Err(CallError::new(call, Fault::Transient, "reply lost"))
        } else {
            Ok(())
        }
    }
}
