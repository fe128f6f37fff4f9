//! Keeps one account from taking all the time of the functions that do follow-ups.
//!
//! A FIFO queue is not fair between its groups. So each process counts the time that it spends on each account, and
//! passes the follow-ups of one that is over its share to the sweep queue, which takes far less time than doing them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// An account may take this much at a stretch, and after that one part of the time in `PARTS`.
const BURST: Duration = Duration::from_secs(5);
const PARTS: u32 = 10;
/// How long one place's follow-ups in a batch may go on trying calls again. What still fails is delivered again later.
pub const FOLLOW_UP_PATIENCE: Duration = Duration::from_secs(10);
/// The same for an event, which then leaves the work to its follow-up. If a flood of events each waited its turn, they
/// would use up Lambda's concurrency, and the new processes Organizations' rates.
pub const EVENT_PATIENCE: Duration = Duration::from_secs(1);

/// For each account, when all the time that it has taken will have been made up for.
#[derive(Default)]
pub struct Shares(RefCell<HashMap<String, Instant>>);

impl Shares {
    pub fn charge(&self, account: &str, spent: Duration) {
        let (now, mut all) = (Instant::now(), self.0.borrow_mut());
        all.retain(|_, even| *even > now);
        *all.entry(account.into()).or_insert(now) += spent * PARTS;
    }

    pub fn is_used_up(&self, account: &str) -> bool {
        self.0.borrow().get(account).is_some_and(|even| *even > Instant::now() + BURST * PARTS)
    }
}
