//! The AWS calls that only CLI commands make. The function's role has no permission for them.

mod backups;
mod connect;
mod iam;
mod inspection;
pub mod letters;
pub mod objects;
pub mod stack;
mod throwaway;
mod trail;
mod versions;

pub use connect::connect;

use serde_json::Value;

use super::client::ApiCall;
use super::{Aws, Called};
use crate::calls::{CallResult, Deadline};

impl Aws {
    async fn read_with_retries(&self, request: ApiCall, paths: &[&str]) -> CallResult<Value> {
        Deadline::distant().retry(|| self.read(request.clone(), paths)).await
    }
}

/// Makes a call with retries and no deadline. The call must be safe to repeat.
async fn with_retries<T, R, F>(name: &'static str, send: impl Fn() -> F) -> CallResult<T>
where
    F: Future<Output = R>,
    R: Called<T>,
{
    Deadline::distant().retry(|| async { send().await.called(name) }).await
}
