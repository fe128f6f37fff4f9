//! Makes sure that a listing ends, even though its pages are fetched by different invocations.

use serde::{Deserialize, Serialize};

use crate::calls::{CallError, CallResult, MAX_PAGES};
use crate::table::store::pointer::sha256;

const MAX_RESTARTS: usize = 3;

/// Counts pages and detects page tokens that repeat in a loop. It remembers the token of page 1, 2, 4, 8 and so on
/// (Brent's method), so it fits in a queue message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageGuard {
    page: usize,
    /// The hash of the remembered token.
    kept: String,
    #[serde(default)]
    restarts: usize,
}

impl PageGuard {
    /// The guard for the page that this token leads to.
    pub fn follow(&self, token: &str) -> CallResult<Self> {
        let page = self.page + 1;
        let hash = sha256(token);
        if hash == self.kept || page > MAX_PAGES {
            return Err(CallError::repeated_page());
        }
        Ok(Self { page, kept: if page.is_power_of_two() { hash } else { self.kept.clone() }, ..*self })
    }

    /// The guard for starting again after a token has expired. None if that has happened too often.
    pub fn restart(&self) -> Option<Self> {
        (self.page > 0 && self.restarts < MAX_RESTARTS).then(|| Self { restarts: self.restarts + 1, ..Self::default() })
    }
}
