//! A circuit breaker for each API operation. After several attempts in a row get no reply, later calls to that
//! operation fail at once. The CLI needs this because it has no deadline. With the network down, it would wait through
//! every retry for every resource.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeTransmitInterceptorContextRef, FinalizerInterceptorContextRef,
};
use aws_smithy_runtime_api::client::orchestrator::Metadata;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;

/// How many attempts in a row must get no reply before tagwright gives up on an operation. One call makes at most five
/// such attempts, so a single unreachable bucket is not enough to reach this limit.
const MAX_UNANSWERED: usize = 6;
const MIN_WAIT: Duration = Duration::from_secs(9);

#[derive(Debug, thiserror::Error)]
#[error("not tried, because AWS has stopped answering this call; check the network, any proxy and AWS_ENDPOINT_URL")]
pub struct GaveUp;

#[derive(Clone, Debug, Default)]
pub struct Silence {
    pub gives_up: bool,
    /// The operations that are waiting for a reply, by name. The `Instant` is when the wait began, and the `usize`
    /// counts the attempts that have got no reply since then.
    waiting: Arc<Mutex<HashMap<String, (Instant, usize)>>>,
}

fn operation(config: &ConfigBag) -> String {
    config.load::<Metadata>().map(|call| [call.service(), call.name()].concat()).unwrap_or_default()
}

impl Intercept for Silence {
    fn name(&self) -> &'static str {
        "Silence"
    }

    fn read_before_transmit(
        &self,
        _: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if !self.gives_up {
            return Ok(());
        }
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let (since, unanswered) = waiting.entry(operation(config)).or_insert((Instant::now(), 0));
        if *unanswered >= MAX_UNANSWERED && since.elapsed() >= MIN_WAIT { Err(GaveUp.into()) } else { Ok(()) }
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if !self.gives_up {
            return Ok(());
        }
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        if context.response().is_some() {
            waiting.remove(&operation(config));
        } else if let Some((_, unanswered)) = waiting.get_mut(&operation(config)) {
            *unanswered += 1;
        }
        Ok(())
    }
}
