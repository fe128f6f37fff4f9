"""Tests that people's tag values are recorded before they change, and that nobody is wrongly named as a creator."""

import json
import time

import pytest
from support.applying import apply, statuses, unmarked
from support.fake_aws import ACCOUNT, REGION, iso
from support.programs import TABLE, Function, cli, event
from support.queues import URLS, drain
from support.safety import (
    INSTANCE,
    SNAPSHOT,
    SWEEP,
    VOLUME,
    Account,
    call_event,
    is_refused_as_a_file,
    notes,
    rules_for,
    serving,
    table_file,
)
from support.samples import DATA, NODE

OVERWRITE = rules_for("s3:bucket", "tags: {Owner: typo}")
CREATOR = "tags_if_missing: {Owner: '${creator}'}"
ENGINEER = {"Owner": "engineer@example.com"}
DAY = 24 * 3600


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def logged(env):
    return json.loads(cli("log", "--json", env=env).stdout)["entries"]


@pytest.mark.parametrize("stack", ["absent", "without a journal", "unreadable"])
@pytest.mark.parametrize("command", [["apply", "--yes"], ["invoke", json.dumps(DATA)]], ids=["apply", "invoke"])
def test_with_no_journal_in_aws_the_old_value_is_recorded_on_this_machine(fake, aws, command, stack):
    fake.add_bucket("data", {"Owner": "maps"})
    fake.table(OVERWRITE)
    aws.stack_parameters = {"Journal": "false"} if stack == "without a journal" else None
    if stack == "unreadable":
        aws.fail("cloudformation:DescribeStacks", 403, "AccessDenied")
    said = cli(*command, env=fake.env).stderr
    assert fake.env["XDG_STATE_HOME"] in said and ("warning" in said) == (stack == "unreadable")
    (entry,) = logged(fake.env)
    assert [(each["key"], each["before"], each["after"]) for each in entry["changes"]] == [("Owner", "maps", "typo")]


@pytest.mark.parametrize("flags", [["--parameter", "/other/rules"], ["--region", "eu-west-1"], ["--owner", "other"]])
def test_each_stored_table_has_its_own_local_journal(fake, aws, flags):
    fake.add_bucket("data", {"Owner": "maps"})
    fake.table(OVERWRITE)
    aws.set_parameter("/other/rules", "version: 1")
    cli("apply", "--yes", env=fake.env)
    assert len(logged(fake.env)) == 1
    assert "there is no journal" in cli("log", *flags, env=fake.env, code=1).stderr


@pytest.mark.parametrize("command", [["apply", "--yes"], ["invoke", json.dumps(DATA)]], ids=["apply", "invoke"])
def test_nothing_changes_if_the_record_cannot_be_written(fake, aws, tmp_path, command):
    fake.add_bucket("data", {"Owner": "maps"})
    fake.table(OVERWRITE)
    (tmp_path / "a-file").touch()
    env = fake.env | {"XDG_STATE_HOME": str(tmp_path / "a-file")}
    assert "XDG_STATE_HOME" in cli(*command, env=env, code=1).stderr
    assert "typo" in cli("plan", env=env).stdout
    assert aws.writes() == []


@pytest.mark.parametrize("type_name", ["s3:bucket", "ssm:managed-instance", "ec2:volume", "sqs"])
@pytest.mark.parametrize("later", ["${creator}", "${tags.Contact}", "${tags.Team | lookup('leads')}"])
def test_an_earlier_default_stands_if_the_later_one_has_no_value(account, type_name, later):
    id = account.add(type_name, {"Team": "maps"})
    defaults = rules_for(type_name, "tags_if_missing: {Owner: nobody}", f'tags_if_missing: {{Owner: "{later}"}}')
    account.sweep("lookups: {leads: {web: ada}}\n" + defaults)
    assert account.tags(id) == {"Team": "maps", "Owner": "nobody"}


@pytest.mark.parametrize("queues", [URLS, {}], ids=["queued", "inline"])
def test_the_creator_wins_over_an_earlier_default(fake, aws, queues):
    fake.add_bucket("data")
    fake.table(
        "resources: [{name: a, types: 's3:*', tags_if_missing: {Owner: nobody}}]\n" + rules_for("s3:bucket", CREATOR)
    )
    with Function(fake.env | queues) as function:
        function.invoke(event("bucket-created", bucket="data"))
        drain(aws, function)
    assert fake.tags("data") == ENGINEER


def test_a_stored_default_that_is_always_replaced_holds_only_its_own_key(account):
    table = rules_for("s3:bucket", CREATOR, "tags_if_missing: {Owner: nobody, Team: web}")
    assert is_refused_as_a_file(table)
    account.add("s3:bucket")
    account.store(table)
    created = account.invoke(event("bucket-created", bucket="data"))["data"]
    assert (created["status"], account.tags("data")) == ("held", {"Team": "web"})


def role(name, invoked_by=None, path=""):
    identity = {
        "type": "AssumedRole",
        "arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/{name}/session",
        "sessionContext": {"sessionIssuer": {"arn": f"arn:aws:iam::{ACCOUNT}:role/{path}{name}", "userName": name}},
    }
    return identity | ({"invokedBy": invoked_by} if invoked_by else {})


@pytest.mark.parametrize(
    ("identity", "owner"),
    [
        (role("nightly-backups", "backup.amazonaws.com"), None),
        (role("AWSDataLifecycleManagerDefaultRole", "dlm.amazonaws.com"), None),
        (role("AWSServiceRoleForAutoScaling", path="aws-service-role/autoscaling.amazonaws.com/"), None),
        ({"type": "AWSService", "invokedBy": "backup.amazonaws.com"}, None),
        (role("deployer", "cloudformation.amazonaws.com"), "deployer"),
        ({"type": "IAMUser", "userName": "ada", "invokedBy": "cloudformation.amazonaws.com"}, "ada"),
        (role("deployer"), "deployer"),
    ],
)
@pytest.mark.parametrize(
    ("id", "call", "field"), [(SNAPSHOT, "CreateSnapshot", "snapshotId"), (VOLUME, "CreateVolume", "volumeId")]
)
def test_a_service_that_acts_for_itself_is_not_a_creator(account, id, call, field, identity, owner):
    account.store(f"resources: [{{name: a, types: 'ec2:*', tags: {{Team: web}}, {CREATOR}}}]")
    account.invoke(call_event("ec2", call, {field: id}, identity))
    assert account.tags(id) == {"Team": "web"} | ({"Owner": owner} if owner else {})


def test_a_bucket_that_a_service_creates_still_names_the_service(account):
    account.store(rules_for("s3:bucket", CREATOR))
    created = event("bucket-created", bucket="data")
    created["detail"]["userIdentity"] = {"type": "AWSService", "invokedBy": "athena.amazonaws.com"}
    account.invoke(created)
    assert account.tags("data") == {"Owner": "athena.amazonaws.com"}


@pytest.mark.parametrize("queues", [URLS, {}], ids=["queued", "inline"])
@pytest.mark.parametrize(("age", "expected"), [(5, ENGINEER), (600, {})])
def test_creating_a_queue_that_exists_makes_nobody_its_creator(queues, age, expected):
    with serving("sqs") as aws, Function(aws.env | queues) as function:
        (id,) = aws.tags
        aws.created -= age
        aws.set_parameter(TABLE, "version: 1\n" + rules_for("sqs", f"tags: {{Team: web}}, {CREATOR}"))
        assert function.invoke(creation_of(aws, id)).ok
        drain(aws, function)
    assert unmarked(aws.tags[id]) == {"Team": "web"} | expected


@pytest.mark.parametrize("queues", [URLS, {}], ids=["queued", "inline"])
@pytest.mark.parametrize(("age", "expected"), [(5, ENGINEER), (600, {})])
def test_creating_a_bucket_that_exists_in_us_east_1_makes_nobody_its_creator(fake, aws, queues, age, expected):
    bucket = fake.add_bucket("data")
    bucket.region, bucket.created = "us-east-1", time.time() - age
    fake.table(rules_for("s3:bucket", f"tags: {{Team: web}}, {CREATOR}"))
    created = json.loads(json.dumps(event("bucket-created", bucket="data")).replace(REGION, "us-east-1"))
    with Function(fake.env | queues | {"AWS_REGION": "us-east-1"}) as function:
        assert function.invoke(created).ok
        drain(aws, function)
    assert fake.tags("data") == {"Team": "web"} | expected


def creation_of(aws, id, identity=None):
    call = {
        "sqs": ("sqs", "CreateQueue", {"queueUrl": f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{id}"}),
        "sns": ("sns", "CreateTopic", {"topicArn": aws.arn(id)}),
        "ecr:repository": (
            "ecr",
            "CreateRepository",
            {"repository": {"repositoryName": id, "repositoryArn": aws.arn(id)}},
        ),
    }[aws.row["type"]]
    body = call_event(*call, identity)
    body["detail"]["requestParameters"] = {"queueName": id, "name": id, "repositoryName": id}
    return body


@pytest.mark.parametrize(
    ("type_name", "age_in_days", "owner"),
    [("sns", 30, "first"), ("sqs", 30, "first"), ("sqs", 400, None), ("ecr:repository", 1, "last")],
)
def test_history_takes_the_oldest_call_only_where_a_call_can_be_repeated(type_name, age_in_days, owner):
    with serving(type_name) as aws:
        (id,) = aws.tags
        aws.created -= age_in_days * DAY
        for name, days_ago in (("last", 1), ("second", 9), ("first", 30)):
            record = creation_of(aws, id, role(name))["detail"]
            aws.history.append(record | {"eventTime": iso(time.time() - days_ago * DAY)})
        apply(aws.env, type_name, "--find-creators", tags_if_missing={"Owner": "${creator}"})
    assert aws.tags[id].get("Owner") == owner


@pytest.mark.parametrize(
    "key", ["KubernetesCluster", "CSIVolumeName", "cluster.k8s.amazonaws.com/name", "map-migrated"]
)
def test_a_controllers_key_is_never_renamed(account, key):
    account.add("ec2:volume", {key: "a", "team": "web"})
    account.sweep(rules_for("ec2:volume", f"rename_tags: [{{to: Team}}, {{from: {key.upper()}, to: Tidy}}]"))
    assert account.tags(VOLUME) == {key: "a", "Team": "web"}


@pytest.mark.parametrize("type_name", ["s3:bucket", "ssm:managed-instance", "route53:hostedzone"])
@pytest.mark.parametrize(
    ("tags", "change"),
    [
        ({}, "tags_if_missing: {access: admin}"),
        ({"ACCESS": "reader"}, "tags: {ACCESS: admin}"),
        ({"access": "reader"}, "remove_tags: access"),
        ({"access": "reader"}, "rename_tags: {from: access, to: Level}"),
        ({"level": "admin"}, "rename_tags: {from: level, to: access}"),
        ({"access": "Admin"}, "rename_values: {tag: access, to: admin}"),
    ],
)
def test_every_change_to_a_denied_key_is_held_and_the_other_keys_are_written(account, type_name, tags, change):
    account.state["region"] = "us-east-1"
    account.env["TAGWRIGHT_DENIED_TAG_KEYS"] = "project, access"
    id = account.add(type_name, tags)
    held = account.sweep(rules_for(type_name, change, "tags: {Team: web}"))[id]
    assert (held["status"], account.tags(id)) == ("held", tags | {"Team": "web"})
    assert "DeniedTagKeys" in notes(held)


def test_a_key_that_is_denied_later_is_neither_pruned_nor_undone(account):
    account.add("ec2:instance")
    account.sweep(rules_for("ec2:instance", "tags: {access: admin, Team: web}"))
    account.env["TAGWRIGHT_DENIED_TAG_KEYS"] = "access"
    assert "DeniedTagKeys" in account.undo(1).stdout
    assert account.sweep("resources: [{name: a, types: 'ec2:instance'}]")[INSTANCE]["status"] == "held"
    assert account.tags(INSTANCE) == {"access": "admin"}


def test_apply_takes_the_denied_keys_from_the_stack():
    with serving("route53:hostedzone") as aws:
        aws.stack_parameters = {"DeniedTagKeys": "project,access"}
        done = apply(aws.env, "route53:hostedzone", tags={"Access": "admin", "Team": "web"})
    assert list(statuses(done).values()) == ["held"]
    assert [unmarked(tags) for tags in aws.tags.values()] == [{"Team": "web"}]


@pytest.mark.parametrize("command", [["plan"], ["push", "--yes"], ["explain", "data"]], ids=lambda each: each[0])
def test_a_preview_shows_the_hold_that_the_stack_would_cause(fake, aws, tmp_path, command):
    aws.stack_parameters = {"DeniedTagKeys": "Owner"}
    fake.add_bucket("data")
    file = table_file(tmp_path, OVERWRITE)
    table = [file] if command[0] == "push" else ["--rules", file]
    assert "Owner is in the stack's DeniedTagKeys" in cli(*command, *table, env=fake.env).stdout


def test_the_function_takes_the_denied_keys_from_its_variable(fake):
    fake.add_node(NODE, {"Owner": "maps"})
    fake.table(rules_for("ssm:managed-instance", "tags: {Owner: typo, Team: web}"))
    fake.env["TAGWRIGHT_DENIED_TAG_KEYS"] = "owner"
    assert (fake.converge(SWEEP).statuses, fake.tags(NODE)) == (["held"], {"Owner": "maps", "Team": "web"})


def test_a_hubs_denied_keys_hold_in_its_members(account):
    member = f"444455556666/{REGION}"
    account.state["places"] = {member: {"buckets": {"data": {"tags": {"Owner": "maps"}}}}}
    account.env["TAGWRIGHT_DENIED_TAG_KEYS"] = "Owner"
    report = account.sweep(f"accounts: {{ids: ['444455556666'], regions: [{REGION}]}}\n" + OVERWRITE)
    assert report["data"]["status"] == "held"
    assert account.state["places"][member]["buckets"]["data"]["tags"] == {"Owner": "maps"}


def test_a_snapshot_policy_gets_a_denied_key_neither_for_itself_nor_for_its_snapshots(account):
    account.env["TAGWRIGHT_DENIED_TAG_KEYS"] = "access"
    report = account.sweep("""
        snapshot_policies:
          - name: daily
            resource_type: VOLUME
            target_tags: {Backup: daily}
            tags: {access: admin}
            schedule: {name: a, create_rule: {interval: 24}, retain_rule: {count: 7}, tags_to_add: {access: admin}}""")
    assert (report["daily"]["status"], account.policies()["daily"]["State"]) == ("held", "ENABLED")
    assert "admin" not in str(account.state["snapshot_policies"])
