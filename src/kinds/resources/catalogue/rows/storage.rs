//! File systems, images and vaults.

use super::*;

const EFS: Service = Service::rest("EFS", "elasticfilesystem");
const FSX: Service = Service::json("FSx", "fsx", "1.1", "AWSSimbaAPIService_v20180301");
const ECR: Service =
    Service { host: "api.ecr", ..Service::json("ECR", "ecr", "1.1", "AmazonEC2ContainerRegistry_V20150921") };
const BACKUP: Service = Service::rest("Backup", "backup");

/// The id of an EFS or FSx file system. Both start with `fs-`, so a bare id does not identify the type.
const FILE_SYSTEM: &str = "fs-[0-9a-f]{8,40}";

pub const ROWS: &[Type] = &[
    Type::new(
        "elasticfilesystem:file-system",
        "file-system/",
        &[by("CreateFileSystem", Id("responseElements.fileSystemId"))],
        Way::new(
            Like(FILE_SYSTEM),
            EFS.route("elasticfilesystem:DescribeFileSystems", "GET /2015-02-01/file-systems", &[])
                .lists("FileSystems", Id("FileSystemId"))
                .tags(pairs("Tags"))
                .signs(&[Ended("LifeCycleState", &["deleting", "deleted"]), Owner("OwnerId")])
                .size("?MaxItems", 100)
                .token("?Marker", "NextMarker"),
            Parameter("?FileSystemId"),
            [
                EFS.route("elasticfilesystem:TagResource", "POST /2015-02-01/resource-tags/{id}", &[("Tags", PAIRS)]),
                EFS.route(
                    "elasticfilesystem:UntagResource",
                    "DELETE /2015-02-01/resource-tags/{id}",
                    &[("?tagKeys", Keys)],
                ),
            ],
        ),
    )
    .backed_up(),
    Type::new(
        "fsx:file-system",
        "file-system/",
        &[
            by("CreateFileSystem", Arn("responseElements.fileSystem.resourceARN")),
            by("CreateFileSystemFromBackup", Arn("responseElements.fileSystem.resourceARN")),
        ],
        Way::new(
            Like(FILE_SYSTEM),
            FSX.call("fsx:DescribeFileSystems", &[])
                .lists("FileSystems", Id("FileSystemId"))
                .signs(&[Ended("Lifecycle", &["DELETING"])])
                .token("NextToken", "NextToken"),
            Calls(&[FSX
                .call("fsx:ListTagsForResource", &[("ResourceARN", ARN)])
                .gives_tags(pairs("Tags"))
                .token("NextToken", "NextToken")]),
            [
                FSX.call("fsx:TagResource", &[("ResourceARN", ARN), ("Tags", PAIRS)]),
                FSX.call("fsx:UntagResource", &[("ResourceARN", ARN), ("TagKeys", Keys)]),
            ],
        ),
    )
    .backed_up(),
    Type::new(
        "ecr:repository",
        "repository/",
        &[by("CreateRepository", Arn("responseElements.repository.repositoryArn"))],
        Way::new(
            Like("[a-z0-9][a-z0-9._/-]*"),
            ECR.call("ecr:DescribeRepositories", &[])
                .lists("repositories", Id("repositoryName"))
                .size("maxResults", 1000)
                .token("nextToken", "nextToken"),
            Calls(&[ECR.call("ecr:ListTagsForResource", &[("resourceArn", ARN)]).gives_tags(pairs("tags"))]),
            [
                ECR.call("ecr:TagResource", &[("resourceArn", ARN), ("tags", PAIRS)]),
                ECR.call("ecr:UntagResource", &[("resourceArn", ARN), ("tagKeys", Keys)]),
            ],
        ),
    ),
    Type::new(
        "backup:backup-vault",
        "backup-vault:",
        &[
            by("CreateBackupVault", Arn("responseElements.backupVaultArn")),
            by("CreateLogicallyAirGappedBackupVault", Arn("responseElements.backupVaultArn")),
        ],
        Way::new(
            // Only the vault that EFS keeps for its automatic backups has slashes in its name.
            Like(r"[\w.-]+|aws/efs/automatic-backup-vault"),
            BACKUP
                .route("backup:ListBackupVaults", "GET /backup-vaults/", &[])
                .lists("BackupVaultList", Id("BackupVaultName"))
                .size("?maxResults", 1000)
                .token("?nextToken", "NextToken"),
            Calls(&[BACKUP
                .route("backup:ListTags", "GET /tags/{arn}/", &[])
                .gives_tags(Object("Tags"))
                .token("?nextToken", "NextToken")]),
            [
                BACKUP.route("backup:TagResource", "POST /tags/{arn}", &[("Tags", Map)]),
                BACKUP.route("backup:UntagResource", "POST /untag/{arn}", &[("TagKeyList", Keys)]),
            ],
        ),
    )
    .aws_manages("aws/efs/automatic-backup-vault"),
];
