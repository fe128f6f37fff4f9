//! Implements `Inspection` with calls to AWS.

use async_trait::async_trait;

use crate::aws::Aws;
use crate::aws::client::{ApiCall, damaged};
use crate::calls::{CallError, CallResult, Fault};
use crate::kinds::resources::catalogue::paths::text;
use crate::table::inspection::{AccessPolicy, FoundBackups, Inspection};
use crate::table::tag_policy::TagPolicy;

#[async_trait(?Send)]
impl Inspection for Aws {
    async fn tag_policy(&self) -> CallResult<TagPolicy> {
        const CALL: &str = "organizations:DescribeEffectivePolicy";
        const NO_POLICY: [&str; 2] = ["EffectivePolicyNotFoundException", "AWSOrganizationsNotInUseException"];
        let call = ApiCall::new("organizations", CALL).with("PolicyType", "TAG_POLICY");
        let reply = match self.read_with_retries(call, &["EffectivePolicy"]).await {
            Err(error) if error.code.as_deref().is_some_and(|code| NO_POLICY.contains(&code)) => {
                return Ok(TagPolicy::default());
            }
            reply => reply?,
        };
        let content = text(&reply, "EffectivePolicy.PolicyContent").ok_or_else(|| damaged(CALL))?;
        TagPolicy::parse(content).map_err(|why| CallError::new(CALL, Fault::Invalid, why))
    }

    async fn access_policies(&self) -> CallResult<Vec<AccessPolicy>> {
        self.policies_in_force().await
    }

    async fn cost_allocation_tags(&self) -> CallResult<Vec<String>> {
        let call = ApiCall::new("ce", "ce:ListCostAllocationTags").with("Status", "Active");
        self.every_item(call, ["NextToken"; 2], &["CostAllocationTags"], |tag| text(tag, "TagKey").map(Into::into))
            .await
    }

    async fn recovery_points(&self) -> FoundBackups {
        self.backups_in_vaults().await
    }

    async fn own_backups(&self, type_name: &str, ids: &[&str]) -> FoundBackups {
        self.backups_in_the_service(type_name, ids).await
    }
}
