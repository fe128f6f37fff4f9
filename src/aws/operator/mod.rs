//! The calls that only a person's commands make. The function's role has none of them.

mod connect;
pub mod letters;
pub mod stack;
mod throwaway;
mod trail;
mod versions;

pub use connect::connect;

use serde_json::Value;

use super::client::ApiCall;
use super::{Aws, Called};
use crate::calls::{CallResult, Deadline};
use crate::kinds::resources::catalogue::wire::Service;

static LAMBDA: Service = Service::rest("Lambda", "lambda");

impl Aws {
    async fn read_patiently(&self, request: ApiCall, paths: &[&str]) -> CallResult<Value> {
        Deadline::distant().retry(|| self.read(request.clone(), paths)).await
    }
}

/// A call that is safe to repeat, made with no deadline.
async fn patiently<T, R, F>(name: &'static str, send: impl Fn() -> F) -> CallResult<T>
where
    F: Future<Output = R>,
    R: Called<T>,
{
    Deadline::distant().retry(|| async { send().await.called(name) }).await
}
