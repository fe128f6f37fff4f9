//! A completed backup of one resource, which the audit uses as evidence.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// The offline account file stores backups in this form too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackupRecord {
    /// The ARN of the resource that was backed up.
    pub arn: String,
    pub source: BackupSource,
    /// The moment that the backup can restore.
    pub time: DateTime<Utc>,
    /// For a database, the permanent id of the one that was backed up.
    pub unique_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackupSource {
    /// A recovery point in a vault of AWS Backup.
    AwsBackup,
    /// A snapshot or an on-demand backup in the resource's own service.
    Snapshot,
    /// The latest restorable time of RDS's automated backups.
    AutomatedBackup,
    /// The latest restorable time of a DynamoDB table.
    PointInTimeRecovery,
}
