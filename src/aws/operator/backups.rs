//! Lists the completed backups that `require_backup` accepts as evidence.

use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::aws::Aws;
use crate::aws::client::ApiCall;
use crate::calls::{CallResult, Deadline, Fault, Page};
use crate::kinds::resources::Type;
use crate::kinds::resources::catalogue::paths::{all, text, time};
use crate::table::backup_records::{BackupRecord, BackupSource};
use crate::table::inspection::FoundBackups;

const TABLES_AT_ONCE: usize = 4;

/// One call that lists backups. The texts after `items` are paths in each item.
struct Listing {
    type_name: &'static str,
    source: BackupSource,
    call: &'static str,
    /// The request's parameter for the page token, and the reply's field that has the next one.
    token: [&'static str; 2],
    items: &'static str,
    id: &'static str,
    unique_id: &'static str,
    /// Where a path has alternatives, the first that is present wins.
    time: &'static str,
    /// A field, and the value that it has if the backup can be restored. `None` if having a time is enough.
    is_complete: Option<[&'static str; 2]>,
}

const RDS: Listing = Listing {
    type_name: "rds:db",
    source: BackupSource::AutomatedBackup,
    call: "rds:DescribeDBInstances",
    token: ["Marker", "Marker"],
    items: "DBInstances.DBInstance",
    id: "DBInstanceIdentifier",
    unique_id: "DbiResourceId",
    time: "LatestRestorableTime",
    is_complete: None,
};
const RDS_CLUSTERS: Listing = Listing {
    type_name: "rds:cluster",
    call: "rds:DescribeDBClusters",
    items: "DBClusters.DBCluster",
    id: "DBClusterIdentifier",
    unique_id: "DbClusterResourceId",
    ..RDS
};
const RDS_SNAPSHOTS: Listing = Listing {
    source: BackupSource::Snapshot,
    call: "rds:DescribeDBSnapshots",
    items: "DBSnapshots.DBSnapshot",
    // A copy of an old snapshot is created today, but holds old data.
    time: "OriginalSnapshotCreateTime|SnapshotCreateTime",
    is_complete: Some(["Status", "available"]),
    ..RDS
};
const LISTINGS: [Listing; 8] = [
    RDS,
    RDS_SNAPSHOTS,
    RDS_CLUSTERS,
    Listing {
        type_name: RDS_CLUSTERS.type_name,
        call: "rds:DescribeDBClusterSnapshots",
        items: "DBClusterSnapshots.DBClusterSnapshot",
        id: RDS_CLUSTERS.id,
        unique_id: RDS_CLUSTERS.unique_id,
        ..RDS_SNAPSHOTS
    },
    Listing {
        type_name: "redshift:cluster",
        call: "redshift:DescribeClusterSnapshots",
        items: "Snapshots.Snapshot",
        id: "ClusterIdentifier",
        ..RDS_SNAPSHOTS
    },
    Listing {
        type_name: "dynamodb:table",
        call: "dynamodb:ListBackups",
        token: ["ExclusiveStartBackupArn", "LastEvaluatedBackupArn"],
        items: "BackupSummaries",
        id: "TableName",
        time: "BackupCreationDateTime",
        is_complete: Some(["BackupStatus", "AVAILABLE"]),
        ..RDS_SNAPSHOTS
    },
    FSX,
    Listing { type_name: "fsx:volume", id: "Volume.ResourceARN", ..FSX },
];
const FSX: Listing = Listing {
    type_name: "fsx:file-system",
    call: "fsx:DescribeBackups",
    token: ["NextToken", "NextToken"],
    items: "Backups",
    id: "FileSystem.ResourceARN",
    time: "CreationTime",
    is_complete: Some(["Lifecycle", "AVAILABLE"]),
    ..RDS_SNAPSHOTS
};

impl Aws {
    /// Reads every page of a listing, and converts each item. `fields` starts with the path to the items.
    pub(super) async fn every_item<T>(
        &self,
        call: ApiCall,
        [send, next]: [&'static str; 2],
        fields: &[&str],
        convert: impl Fn(&Value) -> Option<T>,
    ) -> CallResult<Vec<T>> {
        let paths = [fields, &[next]].concat();
        let page = |cursor| async {
            let reply = self.read(call.clone().with(send, cursor), &paths).await?;
            let items = all(&reply, fields[0]).into_iter().filter_map(&convert).collect();
            Ok(Page { items, next: text(&reply, next).map(Into::into) })
        };
        Deadline::distant().all_pages(page).await
    }

    /// `ListProtectedResources` would be quicker, but it counts recovery points that failed or have expired.
    pub(super) async fn backups_in_vaults(&self) -> FoundBackups {
        const TOKEN: [&str; 2] = ["?nextToken", "NextToken"];
        let call = ApiCall::new("backup", "backup:ListBackupVaults").at("GET /backup-vaults/");
        let name = |vault: &Value| text(vault, "BackupVaultName").map(String::from);
        let vaults = match self.every_item(call, TOKEN, &["BackupVaultList"], name).await {
            Ok(vaults) => vaults,
            Err(error) => return FoundBackups { records: Vec::new(), failure: Some(error) },
        };
        let record = |point: &Value| {
            text(point, "Status").filter(|status| ["COMPLETED", "AVAILABLE"].contains(status))?;
            let arn = text(point, "ResourceArn")?.into();
            Some(BackupRecord {
                arn,
                source: BackupSource::AwsBackup,
                time: time(point, "CreationDate")?,
                unique_id: None,
            })
        };
        let mut found = FoundBackups::default();
        for vault in vaults {
            let route = format!("GET /backup-vaults/{}/recovery-points/", ApiCall::encoded(&vault));
            let call = ApiCall::new("backup", "backup:ListRecoveryPointsByBackupVault").at(route);
            found.add(self.every_item(call, TOKEN, &["RecoveryPoints"], record).await);
        }
        found
    }

    pub(super) async fn backups_in_the_service(&self, type_name: &str, ids: &[&str]) -> FoundBackups {
        let mut found = FoundBackups::default();
        let Some(kind) = Type::named(type_name) else { return found };
        for listing in LISTINGS.iter().filter(|listing| listing.type_name == type_name) {
            found.add(self.listed_backups(kind, listing).await);
        }
        if type_name == "dynamodb:table" {
            let mut each = stream::iter(ids).map(|table| self.restorable_time(kind, table)).buffered(TABLES_AT_ONCE);
            while let Some(read) = each.next().await {
                found.add(read);
            }
        }
        found
    }

    async fn listed_backups(&self, kind: &Type, listing: &Listing) -> CallResult<Vec<BackupRecord>> {
        let status = listing.is_complete.map_or("", |[field, _]| field);
        let record = |item: &Value| {
            let is_complete = listing.is_complete.is_none_or(|[field, wanted]| text(item, field) == Some(wanted));
            // RDS may go on showing a restorable time for a while after automated backups are turned off.
            if !is_complete || text(item, "BackupRetentionPeriod") == Some("0") {
                return None;
            }
            let id = text(item, listing.id)?;
            Some(BackupRecord {
                arn: if id.starts_with("arn:") { id.into() } else { kind.taggable.arn(&self.place, id) },
                source: listing.source,
                time: time(item, listing.time)?,
                unique_id: text(item, listing.unique_id).map(Into::into),
            })
        };
        let fields = [listing.items, listing.id, listing.unique_id, listing.time, status, "BackupRetentionPeriod"];
        self.every_item(ApiCall::new(kind.taggable.service, listing.call), listing.token, &fields, record).await
    }

    async fn restorable_time(&self, kind: &Type, table: &str) -> CallResult<Vec<BackupRecord>> {
        let call = ApiCall::new("dynamodb", "dynamodb:DescribeContinuousBackups").with("TableName", table);
        let reply = match self.read_with_retries(call, &["ContinuousBackupsDescription"]).await {
            Err(error) if error.fault == Fault::Gone => return Ok(Vec::new()),
            reply => reply?,
        };
        let recovery = &reply["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"];
        let latest =
            time(recovery, "LatestRestorableDateTime").filter(|_| recovery["PointInTimeRecoveryStatus"] == "ENABLED");
        let arn = kind.taggable.arn(&self.place, table);
        Ok(Vec::from_iter(latest.map(|time| BackupRecord {
            arn,
            source: BackupSource::PointInTimeRecovery,
            time,
            unique_id: None,
        })))
    }
}
