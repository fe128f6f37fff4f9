//! Errors of AWS calls, and the deadlines, retries and pacing that apply to those calls.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

/// The maximum age of the read behind a write to a lifecycle configuration or snapshot policy. AWS has no conditional
/// write for either. If someone makes a change between tagwright's read and its write, that change is lost.
pub const RECENT: Duration = Duration::from_secs(2);
/// The most pages that one listing may have. It prevents an endless loop if AWS keeps returning new page tokens.
pub const MAX_PAGES: usize = 100_000;

/// The class of a failed call, which decides whether and how the call is retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Throttled,
    /// A conflict, a server error or a lost reply. The call may have taken effect.
    Transient,
    /// The resource was not found. It may be deleted, not visible yet, or in another region.
    Gone,
    /// The resource is still being created or changed, and cannot be tagged until that ends.
    NotReady,
    /// The page token is too old, so the listing must start again.
    Expired,
    Denied,
    /// The resource already has as many tags as AWS allows.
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
    /// AWS's error code, such as `AccessDenied`. None if AWS sent no code.
    pub code: Option<String>,
    /// True if the error shows that AWS does not offer the service in this region, or to this account.
    pub service_is_missing: bool,
}

impl CallError {
    pub fn new(call: impl Into<&'static str>, fault: Fault, cause: impl Into<String>) -> Self {
        Self { call: call.into(), fault, cause: cause.into(), code: None, service_is_missing: false }
    }

    pub fn repeated_page() -> Self {
        Self::new("listing", Fault::Invalid, "AWS's page tokens repeat or never end, so the listing was stopped")
    }

    /// True if AWS did not recognise the credentials.
    pub fn rejects_the_keys(&self) -> bool {
        matches!(self.code.as_deref(), Some("AuthFailure" | "InvalidClientTokenId" | "UnrecognizedClientException"))
    }

    pub fn too_slow() -> Self {
        Self::new(
            "reading",
            Fault::Transient,
            "AWS took over 2 s to answer, so the write was skipped to avoid overwriting a newer change; try again",
        )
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

/// The time by which all the AWS calls and waits of one invocation must end. Its methods also retry failed calls. The
/// SDK's own retries are off, because some calls are unsafe to repeat blindly. For example, repeating the creation of a
/// snapshot policy could create two.
#[derive(Clone, Copy)]
pub struct Deadline {
    began: Instant,
    /// No retry starts after this time.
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

    /// A deadline that is never reached, for use outside Lambda. Each call's own timeout still applies.
    pub fn distant() -> Self {
        Self::after(Duration::from_secs(365 * 86_400))
    }

    /// A deadline halfway between now and this one, which leaves the other half of the time for later work.
    pub fn half(self) -> Self {
        let now = Instant::now();
        Self { ends: now + self.ends.saturating_duration_since(now) / 2, ..self }
    }

    /// Returns a copy of this deadline that stops retrying once `time` has passed. A call that is already running may
    /// still finish.
    pub fn patient_for(self, time: Duration) -> Self {
        Self { patience_ends: Instant::now() + time, ..self }
    }

    pub fn backoff(self) -> Backoff {
        Backoff { deadline: self, waits: 0 }
    }

    /// Makes the call without retries, and fails if the deadline passes first.
    pub async fn once<T>(self, call: impl Future<Output = CallResult<T>>) -> CallResult<T> {
        let late = || CallError::new("Lambda", Fault::OutOfTime, "the invocation ran out of time before AWS answered");
        if Instant::now() >= self.ends {
            return Err(late());
        }
        timeout_at(self.ends, call).await.unwrap_or_else(|_| Err(late()))
    }

    /// Makes the call, and retries after throttling or a transient error. The call must be safe to repeat unchanged.
    pub async fn retry<T, F: Future<Output = CallResult<T>>>(self, call: impl Fn() -> F) -> CallResult<T> {
        let mut backoff = self.backoff();
        loop {
            match self.once(call()).await {
                Err(error) if backoff.after(&error).await => {}
                result => return result,
            }
        }
    }

    /// Fetches every page of a listing, with retries, and returns all the items.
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

    /// Decides whether to retry after `error`. If so, sleeps and then returns true. Returns false if a retry cannot
    /// help, or if the retries or the time have run out.
    pub async fn after(&mut self, error: &CallError) -> bool {
        match error.fault {
            Fault::Throttled => self.wait(Self::THROTTLE_WAITS).await,
            Fault::Transient => self.wait(Self::FAULT_WAITS).await,
            _ => false,
        }
    }

    /// Waits briefly for a new resource to become visible. Returns false once the retries or the time have run out.
    pub async fn until_visible(&mut self) -> bool {
        self.wait(Self::FAULT_WAITS).await
    }

    async fn wait(&mut self, max_waits: u32) -> bool {
        let ceiling = Duration::from_millis(150 << self.waits.min(4));
        let pause = ceiling.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.waits += 1;
        if self.waits > max_waits || Instant::now() + pause >= self.deadline.ends.min(self.deadline.patience_ends) {
            return false;
        }
        sleep(pause).await;
        true
    }
}

/// Adds a pause between the calls to one service after it throttles, and shortens the pause as calls succeed. SSM's
/// rate limit is low and shared by the whole account, so retrying at full speed would get other programs throttled too.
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
