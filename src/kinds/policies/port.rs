//! What tagwright asks of Data Lifecycle Manager.

use async_trait::async_trait;

use super::Policy;
use super::model::Definition;
use crate::calls::CallResult;
use crate::model::Tags;
use crate::rules::TagWrite;

#[async_trait(?Send)]
pub trait Reads {
    /// Every policy's id and tags. DLM does not page this.
    async fn list_policies(&self) -> CallResult<Vec<(String, Tags)>>;
    async fn policy(&self, id: &str) -> CallResult<Policy>;
    /// For policies that name no role.
    async fn default_role(&self) -> CallResult<Option<String>>;
}

#[async_trait(?Send)]
pub trait Writes {
    /// Returns the id. Each call makes another policy.
    async fn create_policy(&self, definition: &Definition, tags: &Tags) -> CallResult<String>;
    async fn update_policy(&self, id: &str, definition: &Definition) -> CallResult<()>;
    async fn disable_policy(&self, id: &str) -> CallResult<()>;
    async fn delete_policy(&self, id: &str) -> CallResult<()>;
    async fn retag_policy(&self, id: &str, write: &TagWrite) -> CallResult<()>;
}
