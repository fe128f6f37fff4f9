//! The offline account behind a network that throttles, loses replies, reads stale data and stops.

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
    pub rates: Option<Rates>,
    /// Served, and throttled.
    pub ssm_calls: Cell<[usize; 2]>,
    pub replaced: RefCell<HashMap<String, (Vec<LifecycleRule>, Instant)>>,
    /// The account as the index still sees it.
    pub frozen_index: RefCell<Option<AccountFile>>,
    /// How many more of the catalogue's page tokens are refused as too old.
    pub tokens_to_expire: Cell<usize>,
    /// Those that were served, by name.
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

    /// Call this before anyone replaces a bucket's lifecycle.
    pub fn remember(&self, account: &Offline, bucket: &str) {
        if let Some(state) = account.state.borrow().buckets.get(bucket).filter(|_| !self.stale_for.is_zero()) {
            self.replaced.borrow_mut().insert(bucket.into(), (state.lifecycle.clone(), Instant::now()));
        }
    }
}

/// One process's view of the account.
pub struct Unreliable {
    pub inner: Rc<Offline>,
    pub weather: Rc<Weather>,
    /// Once this many more writes have happened, the process is dead and no call goes out.
    pub writes_until_crash: Cell<Option<usize>>,
    /// Counted from 0. Only that one fails, so whatever does not wait for it goes ahead.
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

    /// For the length of one read, the bucket has the rules that it had before.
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
        if weather.throttles(call) || weather.rates.as_ref().is_some_and(|rates| rates.throttle(place, call)) {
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
            "catalogue:List" if !resource.is_empty() && weather.tokens_to_expire.get() > 0 => {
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
