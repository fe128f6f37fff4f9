//! The AWS reads that only the CLI makes. The function neither links them nor has the rights for them.

use async_trait::async_trait;

use super::backup_records::BackupRecord;
use super::tag_policy::TagPolicy;
use crate::calls::{CallError, CallResult};

/// The backups that could be read, and the first error among those that could not.
#[derive(Default)]
pub struct FoundBackups {
    pub records: Vec<BackupRecord>,
    pub failure: Option<CallError>,
}

impl FoundBackups {
    pub fn add(&mut self, read: CallResult<Vec<BackupRecord>>) {
        match read {
            Ok(records) => self.records.extend(records),
            Err(error) => drop(self.failure.get_or_insert(error)),
        }
    }
}

pub struct AccessPolicy {
    pub name: String,
    pub document: serde_json::Value,
}

/// Each implementation does its own retries.
#[async_trait(?Send)]
pub trait Inspection {
    /// The account's effective tag policy. It has no keys if the account has no policy, or is in no organization.
    async fn tag_policy(&self) -> CallResult<TagPolicy>;
    /// The IAM policies that are in force for the account's users, groups and roles.
    async fn access_policies(&self) -> CallResult<Vec<AccessPolicy>>;
    /// The keys of the active cost allocation tags. Only the account that pays the bill can read them.
    async fn cost_allocation_tags(&self) -> CallResult<Vec<String>>;
    /// The completed recovery points in all the region's AWS Backup vaults.
    async fn recovery_points(&self) -> FoundBackups;
    /// The backups that a type's own service keeps, such as RDS's snapshots. It may also return backups of resources
    /// that are not in `ids`. EBS snapshots are not included, because the catalogue lists them.
    async fn own_backups(&self, type_name: &str, ids: &[&str]) -> FoundBackups;
}
