//! How a call to an account can fail, and how long to keep trying.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

/// AWS has no conditional write for what tagwright replaces whole, so such a write rests only on reads this new.
pub const RECENT: Duration = Duration::from_secs(2);
/// For one listing. Tokens that never repeat and never end must not keep it going for ever.
pub const MAX_PAGES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Throttled,
    /// A conflict, a server error or a lost reply. The call may have taken effect.
    Transient,
    /// Not there: deleted, not visible yet, or in another region.
    Gone,
    /// The resource is still being created or changed, and takes no tags until that ends.
    NotReady,
    /// The page token is too old, so the listing must start again.
    Expired,
    Denied,
    /// There is no room for another tag.
    Full,
    Invalid,
    /// The invocation has no time left for the call.
    OutOfTime,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{call}: {cause}")]
pub struct CallError {
    pub call: &'static str,
    pub fault: Fault,
    pub cause: String,
    /// AWS's own name for the error, if it answered.
    pub code: Option<String>,
}

impl CallError {
    pub fn new(call: impl Into<&'static str>, fault: Fault, cause: impl Into<String>) -> Self {
        Self { call: call.into(), fault, cause: cause.into(), code: None }
    }

    pub fn repeated_page() -> Self {
        Self::new("listing", Fault::Invalid, "AWS's page tokens go round in a circle, or never end")
    }

    /// Whether AWS says that it does not know the credentials.
    pub fn rejects_the_keys(&self) -> bool {
        matches!(self.code.as_deref(), Some("AuthFailure" | "InvalidClientTokenId" | "UnrecognizedClientException"))
    }

    pub fn too_slow() -> Self {
        Self::new("reading", Fault::Transient, "AWS answered too slowly for a write to rest on the answers")
    }
}

pub type CallResult<T> = Result<T, CallError>;

/// One page of a listing.
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}

/// Bounds every call and every wait of one invocation. The SDK's own retries are off, because a lifecycle
/// write or a policy's creation must not be repeated without reading again.
#[derive(Clone, Copy)]
pub struct Deadline {
    began: Instant,
    /// No call is tried again after this.
    patience_ends: Instant,
    ends: Instant,
}

impl Deadline {
    pub fn after(time: Duration) -> Self {
        let began = Instant::now();
        Self { began, patience_ends: began + time, ends: began + time }
    }

    pub fn began(self) -> Instant {
        self.began
    }

    /// Outside Lambda, where only each call's own timeout applies.
    pub fn distant() -> Self {
        Self::after(Duration::from_secs(365 * 86_400))
    }

    /// Leaves as much time again for what must follow.
    pub fn half(self) -> Self {
        let now = Instant::now();
        Self { ends: now + self.ends.saturating_duration_since(now) / 2, ..self }
    }

    /// After this time it waits to try no call again, though it cuts none short.
    pub fn patient_for(self, time: Duration) -> Self {
        Self { patience_ends: Instant::now() + time, ..self }
    }

    pub fn backoff(self) -> Backoff {
        Backoff { deadline: self, waits: 0 }
    }

    pub async fn once<T>(self, call: impl Future<Output = CallResult<T>>) -> CallResult<T> {
        let late = || CallError::new("Lambda", Fault::OutOfTime, "the invocation ran out of time before AWS answered");
        if Instant::now() >= self.ends {
            return Err(late());
        }
        timeout_at(self.ends, call).await.unwrap_or_else(|_| Err(late()))
    }

    /// For calls that are safe to repeat as they are.
    pub async fn retry<T, F: Future<Output = CallResult<T>>>(self, call: impl Fn() -> F) -> CallResult<T> {
        let mut backoff = self.backoff();
        loop {
            match self.once(call()).await {
                Err(error) if backoff.after(&error).await => {}
                result => return result,
            }
        }
    }

    /// Every item of a listing.
    pub async fn all_pages<T, F>(self, list: impl Fn(Option<String>) -> F) -> CallResult<Vec<T>>
    where
        F: Future<Output = CallResult<Page<T>>>,
    {
        let mut items = Vec::new();
        let mut cursor = None;
        let mut tokens = HashSet::new();
        loop {
            let page = self.retry(|| list(cursor.clone())).await?;
            items.extend(page.items);
            if page.next.is_none() {
                return Ok(items);
            }
            if !tokens.insert(page.next.clone()) || tokens.len() > MAX_PAGES {
                return Err(CallError::repeated_page());
            }
            cursor = page.next;
        }
    }
}

pub struct Backoff {
    deadline: Deadline,
    waits: u32,
}

impl Backoff {
    const FAULT_WAITS: u32 = 4;
    const THROTTLE_WAITS: u32 = 9;

    /// Waits and returns true if the call is worth making again.
    pub async fn after(&mut self, error: &CallError) -> bool {
        match error.fault {
            Fault::Throttled => self.wait(Self::THROTTLE_WAITS).await,
            Fault::Transient => self.wait(Self::FAULT_WAITS).await,
            _ => false,
        }
    }

    /// Waits briefly for a new resource to become visible; false once that has been tried enough.
    pub async fn until_visible(&mut self) -> bool {
        self.wait(Self::FAULT_WAITS).await
    }

    async fn wait(&mut self, most: u32) -> bool {
        let ceiling = Duration::from_millis(150 << self.waits.min(4));
        let pause = ceiling.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.waits += 1;
        if self.waits > most || Instant::now() + pause >= self.deadline.ends.min(self.deadline.patience_ends) {
            return false;
        }
        sleep(pause).await;
        true
    }
}

/// Spaces out the calls to one service once it throttles, and speeds up again as they succeed.
/// SSM's limit is low and shared with the whole account, so retrying alone would crowd others out.
#[derive(Default)]
pub struct Pace {
    gap: Cell<Duration>,
    next: Cell<Option<Instant>>,
}

impl Pace {
    pub async fn call<T>(&self, call: impl Future<Output = CallResult<T>>) -> CallResult<T> {
        if !self.gap.get().is_zero() {
            let slot = self.next.get().map_or(Instant::now(), |next| next.max(Instant::now()));
            self.next.set(Some(slot + self.gap.get()));
            sleep_until(slot).await;
        }
        let result = call.await;
        let gap = self.gap.get();
        self.gap.set(match &result {
            Err(error) if error.fault == Fault::Throttled => {
                gap.mul_f64(1.5).clamp(Duration::from_millis(100), Duration::from_secs(1))
            }
            _ if gap < Duration::from_millis(20) => Duration::ZERO,
            _ => gap.mul_f64(0.97),
        });
        result
    }
}
