//! Data Lifecycle Manager policies, which make and retire EBS snapshots and AMIs.

pub mod cron;
pub mod lifetime;
pub mod model;
pub mod plan;
pub mod read;
pub mod read_schedules;
pub mod reconcile;

use async_trait::async_trait;
use model::{Definition, Policy};
pub use reconcile::reconcile;

use crate::calls::CallResult;
use crate::model::tags::Tags;

#[async_trait(?Send)]
pub trait SnapshotPolicies {
    /// Every policy's id and tags. DLM does not page this.
    async fn list_policies(&self) -> CallResult<Vec<(String, Tags)>>;
    async fn policy(&self, id: &str) -> CallResult<Policy>;
    /// Returns the id. Each call makes another policy.
    async fn create_policy(&self, definition: &Definition, tags: &Tags) -> CallResult<String>;
    async fn update_policy(&self, id: &str, definition: &Definition) -> CallResult<()>;
    async fn disable_policy(&self, id: &str) -> CallResult<()>;
    async fn delete_policy(&self, id: &str) -> CallResult<()>;
    async fn tag_policy(&self, id: &str, tags: &Tags) -> CallResult<()>;
    async fn untag_policy(&self, id: &str, keys: &[String]) -> CallResult<()>;
}
