"""Tests which backups satisfy `require_backup`, and the evidence that the audit lists for each resource."""

import json
import time

import pytest
from support import making
from support.fake_aws import ACCOUNT, REGION, AwsError, iso
from support.moto import beside_moto, moto
from support.programs import NOWHERE, cli
from support.worlds import offline_files

NOW, HOUR_AGO, LAST_NIGHT = "2026-12-01T12:00:00Z", "2026-12-01T11:00:00Z", "2026-12-01T03:00:00Z"
JUST_IN_TIME, TOO_OLD, LONG_AGO = "2026-11-30T10:00:00Z", "2026-11-30T09:59:00Z", "2026-11-01T12:00:00Z"
RDS = "arn:aws:rds:eu-north-1:111122223333:"
NOTHING = (False, None)


def table(types):
    return f"resources: [{{name: a, types: [{types}], require_backup: {{within_hours: 26}}}}]"


def audit(*arguments, env=NOWHERE, code=0):
    return json.loads(cli("audit", "--json", *arguments, env=env, code=code).stdout)


def evidence(report, fields=("ok", "source")):
    return {each["id"]: tuple(each[field] for field in fields) for each in report["backups"]["evidence"]}


def problems(report):
    return {each["id"]: each["problem"] for each in report["findings"]}


def backup(name, time, source="aws_backup", **more):
    return {"arn": RDS + name, "source": source, "time": time} | more


@pytest.mark.parametrize(
    ("backups", "expected"),
    [
        ([], (False, None, None)),
        ([backup("db:orders", JUST_IN_TIME)], (True, "aws_backup", JUST_IN_TIME)),
        ([backup("db:orders", TOO_OLD)], (False, "aws_backup", TOO_OLD)),
        ([backup("db:orders", HOUR_AGO, "snapshot"), backup("db:orders", TOO_OLD)], (True, "snapshot", HOUR_AGO)),
        ([backup("cluster:main", HOUR_AGO, "automated_backup")], (True, "automated_backup", HOUR_AGO)),
        ([backup("cluster:orders", HOUR_AGO), backup("db:orders-2", HOUR_AGO)], (False, None, None)),
        ([backup("db:orders", HOUR_AGO, "snapshot", unique_id="db-OLD")], (False, None, None)),
    ],
    ids=["none", "in time", "stale", "newest", "its cluster", "of others", "of an earlier database with this name"],
)
def test_a_database_in_an_offline_file(tmp_path, backups, expected):
    resources = {"rds:db": {"orders": {"parent": "main", "unique_id": "db-NEW"}}, "rds:cluster": {"main": {}}}
    report = audit(*offline_files(tmp_path, table("rds:db"), captured_at=NOW, resources=resources, backups=backups))
    assert evidence(report, ("arn", "ok", "source", "time")) == {"orders": (RDS + "db:orders", *expected)}
    assert problems(report) == ({} if expected[0] else {"orders": "no_backup"})


@pytest.mark.parametrize(
    ("snapshots", "expected"),
    [
        ([{"since": HOUR_AGO}, {"since": LAST_NIGHT}], (True, "volumes", LAST_NIGHT)),
        ([{"since": HOUR_AGO}, {"since": TOO_OLD}], (False, None, None)),
        ([{"since": HOUR_AGO}, {"since": HOUR_AGO, "unfinished": True}], (False, None, None)),
        ([], (False, None, None)),
    ],
)
def test_an_instance_passes_if_all_its_volumes_do(tmp_path, snapshots, expected):
    resources = {
        "ec2:instance": {"i-00000001": {}},
        "ec2:volume": {f"vol-{n:08}": {"parent": "i-00000001", "since": LONG_AGO} for n in range(len(snapshots))},
        "ec2:snapshot": {f"snap-{n:08}": each | {"parent": f"vol-{n:08}"} for n, each in enumerate(snapshots)},
    }
    report = audit(*offline_files(tmp_path, table("ec2:instance"), captured_at=NOW, resources=resources))
    assert evidence(report, ("ok", "source", "time")) == {"i-00000001": expected}


def test_a_type_that_aws_backup_lacks_is_left_out_and_the_audit_says_so(tmp_path):
    files = offline_files(tmp_path, table("sqs, rds:db"), resources={"sqs": {"jobs": {}}, "rds:db": {"orders": {}}})
    assert evidence(audit(*files)) == {"orders": NOTHING}
    assert "AWS Backup" in cli("audit", *files, env=NOWHERE).stdout


@pytest.fixture
def vaults(aws):
    """The recovery points in each vault of the fake AWS Backup, one to a page. Reading a vault that is None is denied."""
    points, other_reads = {}, aws.backup_Read

    def read(request):
        match request.path.strip("/").split("/"):
            case ["backup-vaults"]:
                return {"BackupVaultList": [{"BackupVaultName": name} for name in points]}
            case ["backup-vaults", name, "recovery-points"]:
                if points[name] is None:
                    raise AwsError(403, "AccessDeniedException")
                n = int(request.param("nextToken", 0))
                more = str(n + 1) if n + 1 < len(points[name]) else None
                return {"RecoveryPoints": points[name][n : n + 1], "NextToken": more}
        return other_reads(request)

    aws.backup_Read = read
    return points


def point(arn, status="COMPLETED", hours=1):
    return {"ResourceArn": arn, "Status": status, "CreationDate": int(time.time()) - hours * 3600}


def test_only_a_recent_and_completed_recovery_point_counts(fake, vaults):
    cases = {name: (name.upper(), 1) for name in ("partial", "expired", "creating", "completed")}
    cases["stale"] = ("COMPLETED", 27)
    vaults["main"] = [point(f"arn:aws:s3:::{name}", *case) for name, case in cases.items()]
    for name in cases:
        fake.add_bucket(name)
    fake.table(table("s3:bucket"))
    report = audit("--check", env=fake.env, code=3)
    assert problems(report) == dict.fromkeys(cases.keys() - {"completed"}, "no_backup")
    assert evidence(report, ("source", "time"))["completed"] == ("aws_backup", iso(vaults["main"][3]["CreationDate"]))


def test_a_vault_that_cannot_be_read_means_unknown_unless_another_has_a_backup(fake, vaults):
    vaults |= {"locked": None, "main": [point("arn:aws:s3:::saved")]}
    for name in ("saved", "other"):
        fake.add_bucket(name)
    fake.table(table("s3:bucket"))
    report = audit("--check", env=fake.env, code=1)
    assert (evidence(report), problems(report)) == (
        {"saved": (True, "aws_backup"), "other": NOTHING},
        {"other": "unknown"},
    )


@pytest.fixture(scope="module")
def server():
    with moto() as running:
        yield running


@pytest.fixture
def on_moto(server, aws, vaults, tmp_path):
    """Returns a function that audits some types. moto has no recovery points, so the fake server plays AWS Backup."""

    def run(types, code=0, **more):
        (tmp_path / "rules.yaml").write_text("version: 1\n" + table(types))
        env = server.env | beside_moto(aws) | {"AWS_ENDPOINT_URL_BACKUP": aws.url} | more
        return audit("--rules", tmp_path / "rules.yaml", env=env, code=code)

    return run


@pytest.mark.slow
@pytest.mark.xdist_group("backups")
class TestOnMoto:
    def test_databases_and_clusters(self, server, on_moto):
        rds, size = server.client("rds"), {"DBInstanceClass": "db.t3.micro", "AllocatedStorage": 20}
        for name, days in (("automated", 7), ("manual", 0), ("bare", 0)):
            rds.create_db_instance(DBInstanceIdentifier=name, Engine="postgres", BackupRetentionPeriod=days, **size)
        cluster = making.database_cluster(rds)["DBClusterIdentifier"]
        member = {"DBClusterIdentifier": cluster, "Engine": "aurora-postgresql", "DBInstanceClass": "db.r6g.large"}
        rds.create_db_instance(DBInstanceIdentifier="member", **member)
        # moto takes a snapshot of every new database, even if its automated backups are off.
        for snapshot in rds.describe_db_snapshots()["DBSnapshots"]:
            rds.delete_db_snapshot(DBSnapshotIdentifier=snapshot["DBSnapshotIdentifier"])
        rds.create_db_snapshot(DBSnapshotIdentifier="manual-1", DBInstanceIdentifier="manual")
        automated = dict.fromkeys(["automated", "member", cluster], (True, "automated_backup"))
        assert evidence(on_moto("rds:db, rds:cluster")) == automated | {"manual": (True, "snapshot"), "bare": NOTHING}

        # With no restorable time, the cluster passes by its snapshot.
        rds.modify_db_cluster(DBClusterIdentifier=cluster, BackupRetentionPeriod=0)
        assert evidence(on_moto("rds:db, rds:cluster"))[cluster] == (True, "snapshot")

    def test_dynamodb_tables_with_and_without_access_to_aws_backup(self, server, aws, vaults, on_moto):
        dynamodb = server.client("dynamodb")
        continuous, on_demand, in_vault, bare = (making.table(dynamodb).split("/")[1] for _ in range(4))
        enabled = {"PointInTimeRecoveryEnabled": True}
        dynamodb.update_continuous_backups(TableName=continuous, PointInTimeRecoverySpecification=enabled)
        dynamodb.create_backup(TableName=on_demand, BackupName="nightly")
        vaults["main"] = [point(f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{in_vault}")]
        assert evidence(on_moto("dynamodb:table")) == {
            continuous: (True, "point_in_time_recovery"),
            on_demand: (True, "snapshot"),
            in_vault: (True, "aws_backup"),
            bare: NOTHING,
        }
        aws.fail("backup:Read", 403, "AccessDeniedException")
        assert problems(on_moto("dynamodb:table", code=1)) == {in_vault: "unknown", bare: "unknown"}

    def test_redshift_clusters(self, server, on_moto):
        redshift, login = server.client("redshift"), {"MasterUsername": "test", "MasterUserPassword": "not-a-password"}
        redshift.create_cluster(ClusterIdentifier="sales", NodeType="ra3.large", ClusterType="single-node", **login)
        redshift.create_cluster_snapshot(SnapshotIdentifier="sales-1", ClusterIdentifier="sales")
        assert evidence(on_moto("redshift:cluster")) == {"sales": (True, "snapshot")}

    def test_fsx_file_systems(self, server, aws, on_moto):
        fsx, shape = server.client("fsx"), {"FileSystemType": "LUSTRE", "SubnetIds": ["subnet-0123abcd"]}
        systems = [fsx.create_file_system(**shape)["FileSystem"] for _ in range(2)]
        saved, failed = (each["FileSystemId"] for each in systems)
        fsx.create_backup(FileSystemId=saved)
        assert evidence(on_moto("fsx:file-system")) == {saved: NOTHING, failed: NOTHING}

        # moto's backups stay in CREATING, so the fake server supplies finished ones.
        backups = [
            {"FileSystem": system, "Lifecycle": state, "CreationTime": time.time()}
            for system, state in zip(systems, ("AVAILABLE", "FAILED"), strict=True)
        ]
        aws.fsx_DescribeFileSystems = lambda _: {"FileSystems": systems}
        aws.fsx_ListTagsForResource = lambda _: {"Tags": []}
        aws.fsx_DescribeBackups = lambda _: {"Backups": backups}
        faked = {"AWS_ENDPOINT_URL_FSX": aws.url}
        assert evidence(on_moto("fsx:file-system", **faked)) == {saved: (True, "snapshot"), failed: NOTHING}
        aws.fail("fsx:DescribeBackups", 403, "AccessDeniedException")
        assert problems(on_moto("fsx:file-system", code=1, **faked)) == {saved: "unknown", failed: "unknown"}
