//! Keeps one busy account from delaying every other account's follow-ups.
//!
//! A FIFO queue does not share time fairly between its message groups. So each process counts the time that it spends
//! on each account. If an account has used more than its share, its follow-ups are moved to the sweep queue to run
//! later. Moving a follow-up takes much less time than running it, so other accounts get their turn sooner.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// Each account may use 5 s of processing time in a burst. After that, it gets 10% of the time.
const BURST: Duration = Duration::from_secs(5);
const SHARE_DIVISOR: u32 = 10;
/// How long a hub (a function that serves many accounts) retries AWS calls for the follow-ups of one account and
/// region. If a follow-up still fails, SQS delivers it again later.
pub const FOLLOW_UP_PATIENCE: Duration = Duration::from_secs(10);
/// How long a hub (a function that serves many accounts) retries AWS calls while it handles an event. After that, it
/// leaves the work to a queued job. Longer retries during a flood of events would use up Lambda's concurrency and the
/// rate limits of AWS Organizations.
pub const EVENT_PATIENCE: Duration = Duration::from_secs(1);

/// Treats the time spent on each account as a debt that is paid off by waiting. One second of work takes
/// `SHARE_DIVISOR` seconds to pay off. The map holds the moment at which each account's debt will reach zero.
#[derive(Default)]
pub struct TimeShares(RefCell<HashMap<String, Instant>>);

impl TimeShares {
    pub fn charge(&self, account: &str, spent: Duration) {
        let now = Instant::now();
        let mut accounts = self.0.borrow_mut();
        accounts.retain(|_, paid_off| *paid_off > now);
        *accounts.entry(account.into()).or_insert(now) += spent * SHARE_DIVISOR;
    }

    pub fn is_used_up(&self, account: &str) -> bool {
        self.0.borrow().get(account).is_some_and(|paid_off| *paid_off > Instant::now() + BURST * SHARE_DIVISOR)
    }
}
