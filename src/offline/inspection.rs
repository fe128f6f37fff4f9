//! Implements `Inspection` for the offline account.

use async_trait::async_trait;

use super::Offline;
use crate::calls::{CallError, CallResult, Fault};
use crate::table::inspection::Inspection;
use crate::table::tag_policy::TagPolicy;

#[async_trait(?Send)]
impl Inspection for Offline {
    async fn tag_policy(&self) -> CallResult<TagPolicy> {
        const CALL: &str = "organizations:DescribeEffectivePolicy";
        let Some(policy) = self.call(CALL, "", |file| Ok(file.tag_policy.clone())).await? else {
            return Ok(TagPolicy::default());
        };
        TagPolicy::parse(&policy.to_string()).map_err(|why| CallError::new(CALL, Fault::Invalid, why))
    }
}
