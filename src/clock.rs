//! The one source of the current date and time.

use chrono::{DateTime, Utc};

/// The current time. Normally this is the system's time.
///
/// Offline accounts and the simulation do not really wait: they pause Tokio's clock and make it jump ahead. `now()`
/// jumps ahead by the same amount, so that expiry times are still reached.
#[allow(clippy::disallowed_methods)]
pub fn now() -> DateTime<Utc> {
    let tokio_time = tokio::time::Instant::now().into_std();
    let real_time = std::time::Instant::now();
    Utc::now() + tokio_time.saturating_duration_since(real_time) - real_time.saturating_duration_since(tokio_time)
}
