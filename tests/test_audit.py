"""Tests the problems that `audit` finds, and how it reports them."""

import csv
import io
import json

import pytest
from support.moto import beside_moto, moto
from support.programs import NOWHERE, ROLE, Function, cli
from support.worlds import offline_files

NOW, HOUR_AGO, LONG_AGO = "2026-12-01T12:00:00Z", "2026-12-01T11:00:00Z", "2026-11-01T12:00:00Z"
INSTANCE, VOLUME, SNAPSHOT = "i-00000001", "vol-00000001", "snap-00000001"
BACKED_UP = "resources: [{name: a, types: ec2:volume, require_backup: {within_hours: 26}}]\n"
OWNED = "buckets: [{name: a, require_tags: {Owner: '?*'}}]\n"


def audit(*arguments, env=NOWHERE, code=0):
    return json.loads(cli("audit", "--json", *arguments, env=env, code=code).stdout)


def problems(report):
    return {(each["id"], each["problem"], each["key"]) for each in report["findings"]}


def policy(kind="VOLUME", state="ENABLED", **parameters):
    details = {"ResourceTypes": [kind], "TargetTags": [{"Key": "Backup", "Value": "true"}], "Parameters": parameters}
    return {"policy-1": {"definition": {"State": state, "PolicyDetails": details}}}


TARGETED = {"tags": {"Backup": "true"}}
YOUNG = {"since": HOUR_AGO}
NO_DATA = {"ExcludeDataVolumeTags": [{"Key": "Scratch", "Value": "yes"}]}


@pytest.mark.parametrize(
    ("volume", "snapshot", "policies", "detail"),
    [
        ({}, {"since": "2026-11-30T10:00:00Z"}, {}, None),
        ({}, {"since": "2026-11-30T09:00:00Z"}, {}, "is 27 hours old; no enabled policy targets it"),
        ({}, {"since": HOUR_AGO, "unfinished": True}, {}, "it has no completed snapshot"),
        (TARGETED, None, policy(), "the policy policy-1 targets it"),
        (TARGETED | YOUNG, None, policy(), None),
        (TARGETED | YOUNG, None, policy(state="ERROR"), "would target it, but is in ERROR"),
        (TARGETED | YOUNG, None, policy(state="DISABLED"), "would target it, but is disabled"),
        (
            {"tags": {"Backup": "True"}} | YOUNG,
            None,
            policy(),
            "`Backup=True` where the policy policy-1 wants `Backup=true`",
        ),
        (YOUNG, None, policy("INSTANCE"), None),
        (YOUNG | {"device": "/dev/sdf"}, None, policy("INSTANCE", ExcludeBootVolume=True), None),
        (YOUNG | {"device": "/dev/xvda"}, None, policy("INSTANCE", ExcludeBootVolume=True), "leaves this volume out"),
        (
            YOUNG | {"device": "/dev/sdf", "tags": {"Scratch": "yes"}},
            None,
            policy("INSTANCE", **NO_DATA),
            "leaves this",
        ),
    ],
)
def test_what_counts_as_a_backup(tmp_path, volume, snapshot, policies, detail):
    resources = {
        "ec2:instance": {INSTANCE: TARGETED | {"device": "/dev/xvda"}},
        "ec2:volume": {VOLUME: {"since": LONG_AGO, "parent": INSTANCE} | volume},
        "ec2:snapshot": {SNAPSHOT: snapshot | {"parent": VOLUME}} if snapshot else {},
    }
    report = audit(
        *offline_files(tmp_path, BACKED_UP, captured_at=NOW, resources=resources, snapshot_policies=policies)
    )
    assert (report["resources"], report["compliant"]) == (1, int(detail is None))
    assert [detail in each["detail"] for each in report["findings"]] == [True] * (detail is not None)


@pytest.mark.parametrize(
    ("since", "top", "mends"), [(HOUR_AGO, "", True), (LONG_AGO, "", False), (HOUR_AGO, "dry_run: true", False)]
)
def test_apply_mends_a_missing_backup_only_for_a_young_volume(tmp_path, since, top, mends):
    table = BACKED_UP.replace("require_", "tags: {Backup: true}, require_") + top
    resources = {"ec2:volume": {VOLUME: {"since": since}}}
    report = audit(*offline_files(tmp_path, table, captured_at=NOW, resources=resources, snapshot_policies=policy()))
    assert [each["apply_mends"] for each in report["findings"]] == [mends]


def test_apply_does_not_mend_what_is_held(tmp_path):
    table = "resources: [{name: a, types: ec2:volume, tags: {Backup: daily}, require_tags: {Backup: daily}}]"
    files = offline_files(tmp_path, table, resources={"ec2:volume": {VOLUME: TARGETED}}, snapshot_policies=policy())
    assert [(each["problem"], each["apply_mends"]) for each in audit(*files)["findings"]] == [("wrong_value", False)]


@pytest.mark.parametrize(
    ("tags", "detail"),
    [
        ({"cost-centre": "1"}, "it is absent, but there is `cost-centre=1`"),
        ({"CostCenter": "1"}, "it is absent, but there is `CostCenter=1`"),
        ({"Cost": "1"}, "it is absent"),
        ({"CostCentre": "Web "}, "the value is `Web `, not `web`, which differs only in case or spaces"),
        ({"CostCentre": "x"}, "the value is `x`, not `maps` or `web`"),
    ],
)
def test_a_finding_names_a_near_miss(tmp_path, tags, detail):
    files = offline_files(
        tmp_path, "buckets: [{name: a, require_tags: {CostCentre: [maps, web]}}]", buckets={"data": {"tags": tags}}
    )
    assert [each["detail"] for each in audit(*files)["findings"]] == [detail]


def test_a_resource_with_no_parent_is_counted_apart(tmp_path):
    table = (
        "resources: [{name: a, types: ec2:volume, match: {parent: {tags: {Env: prod}}}, require_tags: {Owner: '*'}}]"
    )
    report = audit("--check", *offline_files(tmp_path, table, resources={"ec2:volume": {VOLUME: {}}}))
    assert (report["resources"], report["without_parent"], report["findings"]) == (0, 1, [])


def test_opting_out_of_changes_is_no_way_out_of_an_audit(tmp_path):
    buckets = {"opted-out": {"tags": {"tagwright:ignore": "true"}}, "listed": {}}
    report = audit(*offline_files(tmp_path, OWNED + "ignore: {buckets: listed}", buckets=buckets))
    assert problems(report) == {("opted-out", "missing", "Owner")}


@pytest.mark.parametrize(
    ("fact", "groups"), [("parent.tags.Team", ["(none)", "maps"]), ("volume_type", ["(none)", "gp3"])]
)
def test_it_groups_by_a_fact_that_no_rule_reads(tmp_path, fact, groups):
    resources = {
        "ec2:instance": {INSTANCE: {"tags": {"Team": "maps"}}},
        "ec2:volume": {VOLUME: {"parent": INSTANCE, "volume_type": "gp3"}, "vol-00000002": {}},
    }
    assert (
        list(audit("--group-by", fact, *offline_files(tmp_path, BACKED_UP, resources=resources))["coverage"]["group"])
        == groups
    )


@pytest.mark.parametrize(
    ("operation", "table", "found"),
    [
        ("s3:ListBuckets", OWNED, "*"),
        ("s3control:ListTagsForResource", OWNED, "data"),
        ("s3:GetBucketVersioning", OWNED.replace("name: a,", "name: a, match: {versioning: never},"), "data"),
    ],
)
def test_what_cannot_be_read_is_unknown(fake, aws, operation, table, found):
    fake.add_bucket("data", {"Owner": "maps"})
    fake.table(table)
    assert audit("--check", env=fake.env)["compliant"] == 1
    aws.fail(operation, 403, "AccessDenied")
    report = audit("--check", env=fake.env, code=1)
    assert (report["compliant"], report["unknown"], problems(report)) == (0, 1, {(found, "unknown", None)})


@pytest.mark.parametrize("narrowing", [["web-1"], ["--type", "sqs"]])
def test_a_check_that_is_narrowed_to_nothing_fails(tmp_path, narrowing):
    files = offline_files(tmp_path, BACKED_UP, resources={"ec2:volume": {VOLUME: {}}})
    assert "could never fail" in cli("audit", "--check", *narrowing, *files, env=NOWHERE, code=1).stderr
    assert "the bucket `web-1`" in cli("audit", "--check", "web-1", VOLUME, *files, env=NOWHERE, code=3).stderr


def test_it_says_when_it_cannot_tell_what_apply_mends(fake, aws):
    fake.add_bucket("data", {"Env": "prd"})
    fake.table("resources: [{name: a, types: s3:bucket, tags: {Env: prod}, require_tags: {Env: prod}}]")
    aws.fail("backup:Read", 403, "AccessDenied")
    assert "`apply` may fix more" in cli("audit", env=fake.env).stderr


def test_it_makes_no_call_that_a_plan_does_not(fake, aws):
    fake.add_bucket("data")
    fake.table(OWNED.replace("name: a,", "name: a, tags: {Owner: maps},"))
    calls = {}
    for command in ("plan", "audit"):
        aws.calls.clear()
        cli(command, env=fake.env)
        calls[command] = sorted(aws.calls)
    checks = ("iam:GetAccountAuthorizationDetails", "organizations:DescribeEffectivePolicy")
    assert [call for call in calls["plan"] if call not in checks] == calls["audit"]
    assert aws.writes() == []


def test_a_sweep_counts_what_it_leaves_in_breach(fake):
    for name in ("mended", "broken"):
        fake.add_bucket(name)
    fake.table("buckets: [{name: a, require_tags: {Owner: '*'}}, {name: b, match: {name: mended}, tags: {Owner: x}}]")
    with Function(fake.env) as function:
        function.invoke({"sweep": True})
        function.invoke({"buckets": ["broken"]})
        assert [line.get("Noncompliant") for line in function.log() if "_aws" in line] == [1, None]


def test_no_cell_starts_a_formula(tmp_path):
    table = "resources: [{name: '@rule', types: ec2:volume, require_tags: {'=1+1': x, ' -2': x, 'a,\"b\"': x}}]"
    files = offline_files(tmp_path, table, resources={"ec2:volume": {VOLUME: {"tags": {" -2": "\x1b[2J\n=cmd"}}}})
    printed = cli("audit", "--csv", *files, env=NOWHERE).stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert {(row["rule"], row["key"]) for row in rows} == {("'@rule", key) for key in ("'=1+1", "' -2", 'a,"b"')}
    assert list(rows[0]) == list(audit(*files)["findings"][0])
    assert (printed.count("\n"), "\x1b" in printed) == (4, False)


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["--group-by", "regoin"], 2, "did you mean `region`?"),
        (["--html", "examples/rules.yaml"], 1, "already exists and would be overwritten"),
        (["no-such-bucket"], 1, "was not found"),
        (["--csv", "out.csv"], 2, "`--csv > out.csv`"),
    ],
)
def test_bad_input_names_the_mend(arguments, code, said):
    assert said in cli("audit", "--demo", *arguments, env=NOWHERE, code=code).stderr


@pytest.mark.slow
def test_backups_on_moto_and_in_its_capture(aws, tmp_path):
    (tmp_path / "rules.yaml").write_text("version: 1\n" + BACKED_UP)
    with moto() as server:
        ec2 = server.client("ec2")
        saved, bare = (ec2.create_volume(Size=1, AvailabilityZone=ec2.meta.region_name + "a")["VolumeId"] for _ in "ab")
        ec2.create_snapshot(VolumeId=saved)
        env = server.env | beside_moto(aws) | {"TAGWRIGHT_DLM_ROLE_ARN": ROLE}
        live = audit("--rules", tmp_path / "rules.yaml", env=env)
        assert (live["resources"], problems(live)) == (2, {(bare, "no_backup", None)})
        # moto has no hybrid nodes.
        cli(
            "capture",
            tmp_path / "account.yaml",
            "--rules",
            tmp_path / "rules.yaml",
            env=env | {"AWS_ENDPOINT_URL_SSM": aws.url},
        )
        aws.fail("dlm:GetLifecyclePolicies", 403, "AccessDeniedException")
        assert problems(audit("--rules", tmp_path / "rules.yaml", env=env, code=1)) == {(bare, "unknown", None)}
    assert audit("--rules", tmp_path / "rules.yaml", "--offline", tmp_path / "account.yaml") == live
