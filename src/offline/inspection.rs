//! Implements `Inspection` for the offline account.

use async_trait::async_trait;

use super::{AccountFile, Offline};
use crate::calls::{CallError, CallResult, Fault};
use crate::kinds::resources::Type;
use crate::table::backup_records::{BackupRecord, BackupSource};
use crate::table::inspection::{AccessPolicy, FoundBackups, Inspection};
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

    async fn access_policies(&self) -> CallResult<Vec<AccessPolicy>> {
        let policies =
            self.call("iam:GetAccountAuthorizationDetails", "", |file| Ok(file.iam_policies.clone())).await?;
        Ok(policies.into_iter().map(|(name, document)| AccessPolicy { name, document }).collect())
    }

    async fn cost_allocation_tags(&self) -> CallResult<Vec<String>> {
        self.call("ce:ListCostAllocationTags", "", |file| Ok(file.cost_allocation_tags.clone())).await
    }

    async fn recovery_points(&self) -> FoundBackups {
        let in_vaults = |file: &mut AccountFile| {
            Ok(file.backups.iter().filter(|backup| backup.source == BackupSource::AwsBackup).cloned().collect())
        };
        let mut found = FoundBackups::default();
        found.add(self.call("backup:ListBackupVaults", "", in_vaults).await);
        found
    }

    async fn own_backups(&self, type_name: &str, _: &[&str]) -> FoundBackups {
        let own = |file: &mut AccountFile| {
            let listed = file.backups.iter().filter(|backup| backup.source != BackupSource::AwsBackup).cloned();
            Ok(listed.chain(self.database_snapshots(file, type_name)).collect())
        };
        let mut found = FoundBackups::default();
        found.add(self.call("catalogue:List", type_name, own).await);
        found
    }
}

impl Offline {
    /// The snapshots that the file lists as resources, such as those of the type `rds:snapshot` for `rds:db`.
    fn database_snapshots(&self, file: &AccountFile, type_name: &str) -> Vec<BackupRecord> {
        let snapshots = match type_name {
            "rds:db" => file.resources.0.get("rds:snapshot"),
            "rds:cluster" => file.resources.0.get("rds:cluster-snapshot"),
            _ => None,
        };
        let completed = snapshots.into_iter().flat_map(|all| all.values()).filter(|each| each.unfinished != Some(true));
        let records = completed.filter_map(|snapshot| {
            Some(BackupRecord {
                arn: Type::named(type_name)?.taggable.arn(&self.place, snapshot.parent.as_ref()?),
                source: BackupSource::Snapshot,
                time: snapshot.since?,
                unique_id: snapshot.parents_unique_id.clone(),
            })
        });
        records.collect()
    }
}
