//! The Data Lifecycle Manager (DLM) calls that tagwright makes.

use async_trait::async_trait;

use super::Policy;
use super::model::Definition;
use crate::calls::CallResult;
use crate::model::Tags;
use crate::rules::TagWrite;

#[async_trait(?Send)]
pub trait Reads {
    /// Lists the ID and tags of every policy. DLM does not paginate this call.
    async fn list_policies(&self) -> CallResult<Vec<(String, Tags)>>;
    async fn policy(&self, id: &str) -> CallResult<Policy>;
    /// The execution role to use for policies that have no `execution_role_arn` in the table.
    async fn default_role(&self) -> CallResult<Option<String>>;
}

#[async_trait(?Send)]
pub trait Writes {
    /// Creates a policy and returns its ID. The call is not idempotent: repeating it creates a duplicate.
    async fn create_policy(&self, definition: &Definition, tags: &Tags) -> CallResult<String>;
    async fn update_policy(&self, id: &str, definition: &Definition) -> CallResult<()>;
    async fn disable_policy(&self, id: &str) -> CallResult<()>;
    async fn delete_policy(&self, id: &str) -> CallResult<()>;
    async fn retag_policy(&self, id: &str, write: &TagWrite) -> CallResult<()>;
}
