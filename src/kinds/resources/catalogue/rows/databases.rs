//! Databases, caches and search.

use super::*;

const RDS: Service = Service::query("RDS", "rds", "2014-10-31");
const DYNAMODB: Service = Service::json("DynamoDB", "dynamodb", "1.0", "DynamoDB_20120810").errors(&[(
    "LimitExceededException",
    "",
    Fault::Throttled,
)]);
const ELASTICACHE: Service = Service::query("ElastiCache", "elasticache", "2015-02-02");
const REDSHIFT: Service = Service::query("Redshift", "redshift", "2012-12-01");
const OPENSEARCH: Service =
    Service::rest("OpenSearch", "es").errors(&[("ValidationException", "not found", Fault::Gone)]);

const NAME: &str = "[A-Za-z][A-Za-z0-9-]*";
/// The name of a snapshot that AWS takes automatically starts with the service and a colon, such as `rds:`.
const SNAPSHOT_NAME: &str = "([a-z]+:)?[A-Za-z][A-Za-z0-9-]*";

const fn paged(list: Read) -> Read {
    list.size("MaxRecords", 100).token("Marker", "Marker")
}

const fn rds_listing(list: Read) -> Read {
    paged(list).tags(pairs("TagList.Tag"))
}

const fn rds(ids: &'static str, list: Read, lookup: Lookup) -> Way {
    const WRITES: [Call; 2] = [
        RDS.call("rds:AddTagsToResource", &[("ResourceName", ARN), ("Tags.Tag", PAIRS)]),
        RDS.call("rds:RemoveTagsFromResource", &[("ResourceName", ARN), ("TagKeys.member", Keys)]),
    ];
    Way::new(Like(ids), rds_listing(list), lookup, WRITES)
}

/// A single RDS snapshot is looked up with a filter. A lookup by identifier finds an automated snapshot only if the
/// request also has its `SnapshotType`, which is not known beforehand.
const FILTER_NAME: &str = "Filters.Filter.1.Name";
const FILTER_VALUE: &str = "Filters.Filter.1.Values.Value.1";
const SNAPSHOT_ENDED: &[Sign] = &[Ended("Status", &["deleting", "deleted"])];

const fn db_snapshots(input: &'static [(&'static str, CallInput)]) -> Read {
    let call = RDS.call("rds:DescribeDBSnapshots", input).on(On::Everything);
    call.lists("DBSnapshots.DBSnapshot", Arn("DBSnapshotArn")).signs(SNAPSHOT_ENDED)
}

const fn cluster_snapshots(input: &'static [(&'static str, CallInput)]) -> Read {
    let call = RDS.call("rds:DescribeDBClusterSnapshots", input).on(On::Everything);
    call.lists("DBClusterSnapshots.DBClusterSnapshot", Arn("DBClusterSnapshotArn")).signs(SNAPSHOT_ENDED)
}

const CACHE_ENDED: &[&str] = &["deleting", "deleted", "create-failed"];
/// ElastiCache's ListTagsForResource answers "not found" for a resource that exists but is not `available`. So the rows
/// describe the resource first, to learn whether it exists.
const CACHE_TAGS: Read =
    ELASTICACHE.call("elasticache:ListTagsForResource", &[("ResourceName", ARN)]).gives_tags(pairs("TagList.Tag"));
const CACHE_WRITES: [Call; 2] = [
    ELASTICACHE.call("elasticache:AddTagsToResource", &[("ResourceName", ARN), ("Tags.Tag", PAIRS)]),
    ELASTICACHE.call("elasticache:RemoveTagsFromResource", &[("ResourceName", ARN), ("TagKeys.member", Keys)]),
];

const fn cache_clusters(input: &'static [(&'static str, CallInput)]) -> Read {
    let call = ELASTICACHE.call("elasticache:DescribeCacheClusters", input);
    call.lists("CacheClusters.CacheCluster", Id("CacheClusterId"))
        .signs(&[Ended("CacheClusterStatus", CACHE_ENDED), ReplicationGroup("ReplicationGroupId")])
}

const fn replication_groups(input: &'static [(&'static str, CallInput)]) -> Read {
    let call = ELASTICACHE.call("elasticache:DescribeReplicationGroups", input);
    call.lists("ReplicationGroups.ReplicationGroup", Id("ReplicationGroupId")).signs(&[Ended("Status", CACHE_ENDED)])
}

pub const ROWS: &[Type] = &[
    Type::new(
        "rds:db",
        "db:",
        &[
            by("CreateDBInstance", Arn("responseElements.dBInstanceArn")),
            by("CreateDBInstanceReadReplica", Arn("responseElements.dBInstanceArn")),
            by("RestoreDBInstanceFromDBSnapshot", Arn("responseElements.dBInstanceArn")),
            by("RestoreDBInstanceToPointInTime", Arn("responseElements.dBInstanceArn")),
            by("RestoreDBInstanceFromS3", Arn("responseElements.dBInstanceArn")),
        ],
        rds(
            NAME,
            RDS.call("rds:DescribeDBInstances", &[])
                .lists("DBInstances.DBInstance", Arn("DBInstanceArn"))
                .signs(&[Ended("DBInstanceStatus", &["deleting"])]),
            Parameter("DBInstanceIdentifier"),
        ),
    )
    .backed_up(),
    Type::new(
        "rds:cluster",
        "cluster:",
        &[
            by("CreateDBCluster", Arn("responseElements.dBClusterArn")),
            by("RestoreDBClusterFromSnapshot", Arn("responseElements.dBClusterArn")),
            by("RestoreDBClusterToPointInTime", Arn("responseElements.dBClusterArn")),
            by("RestoreDBClusterFromS3", Arn("responseElements.dBClusterArn")),
        ],
        rds(
            NAME,
            RDS.call("rds:DescribeDBClusters", &[])
                .lists("DBClusters.DBCluster", Arn("DBClusterArn"))
                .signs(&[Ended("Status", &["deleting"])]),
            Parameter("DBClusterIdentifier"),
        ),
    )
    .backed_up(),
    Type::new(
        "rds:snapshot",
        "snapshot:",
        &[
            by("CreateDBSnapshot", Arn("responseElements.dBSnapshotArn")),
            by("CopyDBSnapshot", Arn("responseElements.dBSnapshotArn")),
        ],
        rds(
            SNAPSHOT_NAME,
            db_snapshots(&[]),
            Calls(&[rds_listing(db_snapshots(&[(FILTER_NAME, Text("db-snapshot-id")), (FILTER_VALUE, ID)]))]),
        ),
    ),
    Type::new(
        "rds:cluster-snapshot",
        "cluster-snapshot:",
        &[
            by("CreateDBClusterSnapshot", Arn("responseElements.dBClusterSnapshotArn")),
            by("CopyDBClusterSnapshot", Arn("responseElements.dBClusterSnapshotArn")),
        ],
        rds(
            SNAPSHOT_NAME,
            cluster_snapshots(&[]),
            Calls(&[rds_listing(cluster_snapshots(&[
                (FILTER_NAME, Text("db-cluster-snapshot-id")),
                (FILTER_VALUE, ID),
            ]))]),
        ),
    ),
    Type::new(
        "dynamodb:table",
        "table/",
        &[
            by("CreateTable", Arn("responseElements.tableDescription.tableArn")),
            by("RestoreTableFromBackup", Arn("responseElements.tableDescription.tableArn")),
            by("RestoreTableToPointInTime", Arn("responseElements.tableDescription.tableArn")),
            by("ImportTable", Arn("responseElements.importTableDescription.tableArn")),
        ],
        Way::new(
            Like(r"[\w.-]+"),
            DYNAMODB
                .call("dynamodb:ListTables", &[])
                .lists("TableNames", Id(""))
                .size("Limit", 100)
                .token("ExclusiveStartTableName", "LastEvaluatedTableName"),
            Calls(&[DYNAMODB
                .call("dynamodb:ListTagsOfResource", &[("ResourceArn", ARN)])
                .gives_tags(pairs("Tags"))
                .token("NextToken", "NextToken")]),
            [
                DYNAMODB.call("dynamodb:TagResource", &[("ResourceArn", ARN), ("Tags", PAIRS)]),
                DYNAMODB.call("dynamodb:UntagResource", &[("ResourceArn", ARN), ("TagKeys", Keys)]),
            ],
        ),
    )
    .slow_to_appear()
    .backed_up(),
    Type::new(
        "elasticache:cluster",
        "cluster:",
        &[by("CreateCacheCluster", Arn("responseElements.aRN"))],
        Way::new(
            Like(NAME),
            paged(cache_clusters(&[])),
            Calls(&[cache_clusters(&[("CacheClusterId", ID)]), CACHE_TAGS]),
            CACHE_WRITES,
        ),
    )
    .slow_to_appear(),
    Type::new(
        "elasticache:replicationgroup",
        "replicationgroup:",
        &[by("CreateReplicationGroup", Arn("responseElements.aRN"))],
        Way::new(
            Like(NAME),
            paged(replication_groups(&[])),
            Calls(&[replication_groups(&[("ReplicationGroupId", ID)]), CACHE_TAGS]),
            CACHE_WRITES,
        ),
    )
    .slow_to_appear(),
    Type::new(
        "redshift:cluster",
        "cluster:",
        &[
            by("CreateCluster", Id("responseElements.clusterIdentifier")),
            by("RestoreFromClusterSnapshot", Id("responseElements.clusterIdentifier")),
        ],
        Way::new(
            Like(NAME),
            paged(REDSHIFT.call("redshift:DescribeClusters", &[]).lists("Clusters.Cluster", Id("ClusterIdentifier")))
                .tags(pairs("Tags.Tag"))
                .signs(&[Ended("ClusterStatus", &["deleting", "final-snapshot"])]),
            Parameter("ClusterIdentifier"),
            [
                REDSHIFT.call("redshift:CreateTags", &[("ResourceName", ARN), ("Tags.Tag", PAIRS)]),
                REDSHIFT.call("redshift:DeleteTags", &[("ResourceName", ARN), ("TagKeys.TagKey", Keys)]),
            ],
        ),
    )
    .backed_up(),
    Type::new(
        "es:domain",
        "domain/",
        &[
            by("CreateDomain", Arn("responseElements.domainStatus.aRN")),
            by("CreateElasticsearchDomain", Arn("responseElements.domainStatus.aRN")),
        ],
        Way::new(
            Like("[a-z][a-z0-9-]+"),
            OPENSEARCH
                .route("es:ListDomainNames", "GET /2021-01-01/domain", &[])
                .lists("DomainNames", Id("DomainName")),
            Calls(&[OPENSEARCH
                .route("es:ListTags", "GET /2021-01-01/tags/", &[("?arn", ARN)])
                .gives_tags(pairs("TagList"))]),
            [
                OPENSEARCH.route("es:AddTags", "POST /2021-01-01/tags", &[("ARN", ARN), ("TagList", PAIRS)]),
                OPENSEARCH.route("es:RemoveTags", "POST /2021-01-01/tags-removal", &[("ARN", ARN), ("TagKeys", Keys)]),
            ],
        ),
    )
    // The OpenSearch guide allows 50 tags on a domain. The API reference says 10, which is taken as the limit per call.
    .limits(TagLimits { in_a_call: 10, ..TagLimits::USUAL }),
];
