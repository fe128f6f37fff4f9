//! Decides why a service's host name cannot be resolved: the region lacks the service, or the network is down.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Aws;
use crate::calls::{CallError, Fault};
use crate::table::Lookups;

/// How long one check of the network is trusted. A sweep meets many missing hosts at once.
const CHECK_LASTS: Duration = Duration::from_secs(2);
/// The words with which the HTTP client reports a failed lookup. It has no error type for that.
const LOOKUP_FAILED: &str = "dns error";
/// The words with which Linux, macOS and Windows say that a name does not exist, as opposed to a lookup timing out.
const NO_SUCH_NAME: [&str; 3] = ["not known", "No address associated", "No such host"];

/// The time and the result of the last check that other hosts in the region answer.
#[derive(Default)]
pub struct NetworkCheck(Mutex<Option<(Instant, bool)>>);

impl Aws {
    /// Sets `service_is_missing` if the service's host name could not be resolved, but the region's STS still answers.
    pub(super) async fn note_missing_host(&self, error: CallError) -> CallError {
        if error.code.is_some() || !error.cause.contains(LOOKUP_FAILED) || !self.region_answers().await {
            return error;
        }
        // A lookup that timed out is still retried, so the service counts as missing only if every try fails.
        let is_certain = NO_SUCH_NAME.iter().any(|words| error.cause.contains(words));
        CallError { service_is_missing: true, fault: if is_certain { Fault::Invalid } else { error.fault }, ..error }
    }

    /// Checks the network by calling STS, which is in every region. STS's host name is also looked up, because a call
    /// over an open connection would succeed even while DNS is down.
    async fn region_answers(&self) -> bool {
        let mut last = self.network_check.0.lock().await;
        if let Some((_, answered)) = last.filter(|(time, _)| time.elapsed() < CHECK_LASTS) {
            return answered;
        }
        let answered = self.can_resolve_sts().await && self.check_region().await.is_ok();
        *last = Some((Instant::now(), answered));
        answered
    }

    async fn can_resolve_sts(&self) -> bool {
        let Some(url) = self.url_of("sts") else { return false };
        let authority = url.split('/').nth(2).unwrap_or_default();
        let with_port = if authority.contains(':') { authority.into() } else { format!("{authority}:443") };
        tokio::net::lookup_host(with_port).await.is_ok()
    }
}
