//! Keeps one busy account from delaying every other account's follow-ups.
//!
//! A FIFO queue does not share time fairly between its message groups. So each process counts the time that it spends
//! on each account. If an account is over its share, its follow-ups are moved to the sweep queue, which is much
//! quicker than running them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// Each account gets a 5 s burst, and then a tenth of the time.
const BURST: Duration = Duration::from_secs(5);
const SHARE_DIVISOR: u32 = 10;
/// How long a hub retries calls for one place's follow-ups. SQS delivers whatever still fails again later.
pub const FOLLOW_UP_PATIENCE: Duration = Duration::from_secs(10);
/// How long a hub retries calls for an event, before it leaves the work to the follow-up. If a flood of events all
/// kept retrying, they would use up Lambda's concurrency and Organizations' rate limits.
pub const EVENT_PATIENCE: Duration = Duration::from_secs(1);

/// For each account, the moment at which the time that it has used will be paid off.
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
