//! The AWS reads that only the CLI makes. The function neither links them nor has the rights for them.

use async_trait::async_trait;

use super::tag_policy::TagPolicy;
use crate::calls::CallResult;

/// Each implementation does its own retries.
#[async_trait(?Send)]
pub trait Inspection {
    /// The account's effective tag policy. It has no keys if the account has no policy, or is in no organization.
    async fn tag_policy(&self) -> CallResult<TagPolicy>;
}
