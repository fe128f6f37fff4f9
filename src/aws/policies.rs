//! The Data Lifecycle Manager (DLM) calls that read and write snapshot policies.

use async_trait::async_trait;
use aws_sdk_dlm::types::SettablePolicyStateValues;

use super::call_names::{self, CallName};
use super::errors::Called;
use super::replies::WholeReplies;
use super::{Aws, dlm_dates, dlm_shapes, to_chrono};
use crate::calls::{CallError, CallResult, Fault};
use crate::engine::settings::variable;
use crate::kinds::policies;
use crate::kinds::policies::model::Definition;
use crate::kinds::policies::{Policy, State};
use crate::model::Tags;
use crate::rules::TagWrite;

impl Aws {
    fn dlm(&self) -> &aws_sdk_dlm::Client {
        self.dlm.get_or_init(|| {
            let mut config = aws_sdk_dlm::config::Builder::from(&self.config);
            config.set_http_client(self.config.http_client().map(dlm_dates::tolerant));
            aws_sdk_dlm::Client::from_conf(config.interceptor(WholeReplies).interceptor(self.silence.clone()).build())
        })
    }
}

fn state(definition: &Definition) -> SettablePolicyStateValues {
    if definition.state == State::Enabled {
        SettablePolicyStateValues::Enabled
    } else {
        SettablePolicyStateValues::Disabled
    }
}

fn no_policy_in_reply(call: CallName) -> CallError {
    CallError::new(call, Fault::Transient, "the reply has no policy")
}

#[async_trait(?Send)]
impl policies::Reads for Aws {
    async fn list_policies(&self) -> CallResult<Vec<(String, Tags)>> {
        let reply = self.dlm().get_lifecycle_policies().send().await.called(call_names::DLM_GET_LIFECYCLE_POLICIES)?;
        let summaries = reply.policies.into_iter().flatten();
        Ok(summaries
            .filter_map(|summary| Some((summary.policy_id?, summary.tags.into_iter().flatten().collect())))
            .collect())
    }

    async fn policy(&self, id: &str) -> CallResult<Policy> {
        const CALL: CallName = call_names::DLM_GET_LIFECYCLE_POLICY;
        let policy = self
            .dlm()
            .get_lifecycle_policy()
            .policy_id(id)
            .send()
            .await
            .called(CALL)?
            .policy
            .ok_or_else(|| no_policy_in_reply(CALL))?;
        Ok(Policy {
            created: policy.date_created().and_then(to_chrono),
            status_message: policy.status_message,
            tags: policy.tags.into_iter().flatten().collect(),
            definition: Definition {
                description: policy.description.unwrap_or_default(),
                state: match policy.state.as_ref().map(|state| state.as_str()) {
                    Some("ENABLED") => State::Enabled,
                    Some("DISABLED") => State::Disabled,
                    _ => State::Error,
                },
                execution_role_arn: policy.execution_role_arn.unwrap_or_default(),
                policy_details: policy.policy_details.as_ref().map(dlm_shapes::from_sdk).unwrap_or_default(),
            },
        })
    }

    /// Returns the IAM role for snapshot policies that do not set `execution_role_arn`. It comes from
    /// TAGWRIGHT_DLM_ROLE_ARN or the stack's outputs, or in a member account from an SSM parameter. If this returns
    /// `None`, existing policies keep their roles, and new policies cannot be created.
    async fn default_role(&self) -> CallResult<Option<String>> {
        match &self.visit {
            Some(visit) if visit.hub.place.account_id == self.place.account_id => {
                return visit.hub.default_role().await;
            }
            Some(visit) => return self.members_dlm_role(visit).await.map(Some),
            None => {}
        }
        let named = variable("TAGWRIGHT_DLM_ROLE_ARN");
        #[cfg(feature = "cli")]
        if let (None, Some(stack)) = (&named, &self.stack) {
            return Ok(self.stack(stack).await.ok().and_then(|stack| stack.output("DlmRoleArn").ok().map(Into::into)));
        }
        Ok(named)
    }
}

#[async_trait(?Send)]
impl policies::Writes for Aws {
    async fn create_policy(&self, definition: &Definition, tags: &Tags) -> CallResult<String> {
        const CALL: CallName = call_names::DLM_CREATE_LIFECYCLE_POLICY;
        let call = self
            .dlm()
            .create_lifecycle_policy()
            .description(&definition.description)
            .state(state(definition))
            .execution_role_arn(&definition.execution_role_arn)
            .policy_details(dlm_shapes::to_sdk(&definition.policy_details))
            .set_tags(Some(tags.clone().into_iter().collect()));
        call.send().await.called(CALL)?.policy_id.ok_or_else(|| no_policy_in_reply(CALL))
    }

    async fn update_policy(&self, id: &str, definition: &Definition) -> CallResult<()> {
        let call = self.dlm().update_lifecycle_policy().policy_id(id).state(state(definition));
        let call = call.description(&definition.description).execution_role_arn(&definition.execution_role_arn);
        call.policy_details(dlm_shapes::to_sdk(&definition.policy_details))
            .send()
            .await
            .called(call_names::DLM_UPDATE_LIFECYCLE_POLICY)
            .map(drop)
    }

    async fn disable_policy(&self, id: &str) -> CallResult<()> {
        let call = self.dlm().update_lifecycle_policy().policy_id(id).state(SettablePolicyStateValues::Disabled);
        call.send().await.called(call_names::DLM_UPDATE_LIFECYCLE_POLICY).map(drop)
    }

    async fn delete_policy(&self, id: &str) -> CallResult<()> {
        match self
            .dlm()
            .delete_lifecycle_policy()
            .policy_id(id)
            .send()
            .await
            .called(call_names::DLM_DELETE_LIFECYCLE_POLICY)
        {
            Err(error) if error.fault != Fault::Gone => Err(error),
            _ => Ok(()),
        }
    }

    async fn retag_policy(&self, id: &str, write: &TagWrite) -> CallResult<()> {
        let arn = format!("arn:{}:dlm:{}:{}:policy/{id}", self.partition, self.place.region, self.place.account_id);
        match write {
            TagWrite::Remove(keys) => {
                let call =
                    self.dlm().untag_resource().resource_arn(arn).set_tag_keys(Some(keys.keys().cloned().collect()));
                call.send().await.called(call_names::DLM_UNTAG_RESOURCE).map(drop)
            }
            TagWrite::Set(tags) => {
                let call =
                    self.dlm().tag_resource().resource_arn(arn).set_tags(Some(tags.clone().into_iter().collect()));
                call.send().await.called(call_names::DLM_TAG_RESOURCE).map(drop)
            }
        }
    }
}
