//! Stops a paginated listing from running for ever. Each page may be fetched by a different invocation, so the state
//! for this travels in the queue message.

use serde::{Deserialize, Serialize};

use crate::calls::{CallError, CallResult, MAX_PAGES};
use crate::table::store::pointer::sha256;

const MAX_RESTARTS: usize = 3;

/// Counts pages, and detects page tokens that repeat in a loop. A list of every token would not fit in a queue message,
/// so only one is remembered. It is replaced at pages 1, 2, 4, 8 and so on, which still finds any loop (Brent's
/// method).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageGuard {
    page: usize,
    /// The hash of one earlier page token. If that token appears again, the listing is in a loop.
    kept: String,
    #[serde(default)]
    restarts: usize,
}

impl PageGuard {
    /// Returns the guard for the next page, whose token is `token`. Fails if the tokens are looping or there are too
    /// many pages.
    pub fn follow(&self, token: &str) -> CallResult<Self> {
        let page = self.page + 1;
        let hash = sha256(token);
        if hash == self.kept || page > MAX_PAGES {
            return Err(CallError::repeated_page());
        }
        Ok(Self { page, kept: if page.is_power_of_two() { hash } else { self.kept.clone() }, ..*self })
    }

    /// Returns the guard for restarting from page one after a token has expired. Returns `None` if the listing is still
    /// on its first page, or has already restarted `MAX_RESTARTS` times.
    pub fn restart(&self) -> Option<Self> {
        (self.page > 0 && self.restarts < MAX_RESTARTS).then(|| Self { restarts: self.restarts + 1, ..Self::default() })
    }
}
