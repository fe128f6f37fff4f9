//! The time of day, for the whole program.

use chrono::{DateTime, Utc};

/// The current time by Tokio's clock. Offline accounts and the simulation pause that clock and let it jump ahead, so
/// expiries pass there too. Everywhere else this is the system's time.
#[allow(clippy::disallowed_methods)]
pub fn now() -> DateTime<Utc> {
    let tokio_time = tokio::time::Instant::now().into_std();
    let real_time = std::time::Instant::now();
    Utc::now() + tokio_time.saturating_duration_since(real_time) - real_time.saturating_duration_since(tokio_time)
}
