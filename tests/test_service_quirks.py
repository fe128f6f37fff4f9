"""Tests resources that their service treats specially, such as those that cannot be tagged or need extra reads."""

import json

import pytest
from support import requests
from support.applying import apply, statuses, table, unmarked
from support.fake_aws import REGION
from support.programs import NOWHERE, TABLE, Function, cli
from support.queues import URLS, drain

ENV = {"Env": "prod"}
EFS_VAULT = "aws/efs/automatic-backup-vault"
# Each entry has a type, the reply fields that make a resource unmanageable, and words that the report must contain.
UNMANAGEABLE = [
    ("secretsmanager:secret", {"PrimaryRegion": "ap-south-1"}, "it is a replica"),
    ("elasticache:cluster", {"ReplicationGroupId": "sessions"}, "replication group"),
    ("ec2:volume", {"ownerId": "444455556666"}, "another account"),
    ("ec2:instance", {"operator.managed": "true"}, "an AWS service manages it"),
    ("events:rule", {"ManagedBy": "schemas.amazonaws.com"}, "an AWS service manages it"),
]


def reason_for_skipping(done, id):
    (resource,) = (each for each in json.loads(done.stdout)["resources"] if each["id"] == id)
    assert resource["status"] == "skipped"
    return json.dumps(resource["notes"])


def requests_for(aws, name):
    return [request for request in aws.seen if getattr(request, "call", {}).get("name") == name]


@pytest.mark.parametrize(("name", "facts", "reason"), UNMANAGEABLE)
def test_an_unmanageable_resource_is_reported_with_its_reason_whether_listed_or_named(serving, name, facts, reason):
    aws = serving(name, 2)
    first, _ = aws.tags
    aws.facts[first] = facts
    assert reason in reason_for_skipping(apply(aws.env, name, tags=ENV), first)
    assert reason in reason_for_skipping(apply(aws.env, name, aws.arn(first), tags=ENV, code=None), first)
    assert [unmarked(tags) for tags in aws.tags.values()] == [{}, ENV]


@pytest.mark.parametrize(("name", "facts", "reason"), UNMANAGEABLE)
def test_a_queued_sweep_logs_an_unmanageable_resource_and_queues_nothing_for_it(serving, name, facts, reason):
    aws = serving(name, 1)
    aws.facts = dict.fromkeys(aws.tags, facts)
    aws.set_parameter(TABLE, table(name, tags=ENV))
    with Function(aws.env | URLS) as function:
        assert function.invoke({"sweep": True}).ok
        work = drain(aws, function)
        (line,) = (line for line in function.log() if line.get("id") in aws.tags)
    assert line["status"] == "skipped" and reason in json.dumps(line["notes"])
    assert work and "resource" not in work


@pytest.mark.parametrize(("name", "facts", "reason"), UNMANAGEABLE)
def test_a_capture_keeps_the_reason_for_an_offline_plan(serving, tmp_path, name, facts, reason):
    aws = serving(name, 2)
    first, second = aws.tags
    aws.facts[first] = facts
    aws.set_parameter(TABLE, table(name, tags=ENV))
    (tmp_path / "account.yaml").write_text(cli("capture", env=aws.env).stdout)
    done = cli("plan", "--json", "--offline", tmp_path / "account.yaml", env=NOWHERE)
    assert reason in reason_for_skipping(done, first) and statuses(done)[second] == "changed"


def test_a_primary_secret_is_tagged_and_a_terminated_instance_is_not_listed(serving):
    secrets = serving("secretsmanager:secret", 1)
    secrets.facts = {id: {"PrimaryRegion": REGION} for id in secrets.tags}
    assert list(statuses(apply(secrets.env, "secretsmanager:secret", tags=ENV)).values()) == ["changed"]
    instances = serving("ec2:instance", 1)
    instances.facts = {id: {"instanceState.name": "terminated"} for id in instances.tags}
    assert statuses(apply(instances.env, "ec2:instance", tags=ENV)) == {}


def test_ecs_services_with_old_arns_are_reported_under_their_clusters(serving):
    aws = serving("ecs:service", 3)
    for call in ("ecs:ListServices", "ecs:DescribeServices"):
        aws.meddle(
            call, lambda body: body.replace("service/cluster-0/", "service/").replace("service/cluster-1/", "service/")
        )
    done = apply(aws.env, "ecs:service", tags=ENV)
    assert statuses(done) == {"cluster-0/web": "skipped", "cluster-1/web": "skipped", "cluster-2/web": "changed"}
    assert "old format" in reason_for_skipping(done, "cluster-1/web")
    named = apply(aws.env, "ecs:service", aws.arn("cluster-0/web"), tags=ENV, code=None)
    assert "old format" in reason_for_skipping(named, "cluster-0/web")


def test_the_vault_that_efs_runs_is_reported_and_never_read(serving):
    aws = serving("backup:backup-vault", 0)
    aws.tags[EFS_VAULT], aws.ways[EFS_VAULT] = {}, aws.row["wire"][0]
    for arguments in ([], [aws.arn(EFS_VAULT)]):
        done = apply(aws.env, "backup:backup-vault", *arguments, tags=ENV, code=None)
        assert "an AWS service manages it" in reason_for_skipping(done, EFS_VAULT)
    assert "backup:ListTags" not in aws.calls


def test_a_deleted_alarm_is_not_taken_for_an_untagged_one(serving):
    aws = serving("cloudwatch:alarm", 1)
    (alarm,) = aws.tags
    # The alarm is missing from DescribeAlarms but its tags can still be read, as happens at AWS for a deleted alarm.
    aws.meddle("cloudwatch:DescribeAlarms", lambda body: '{"MetricAlarms": []}')
    assert statuses(apply(aws.env, "cloudwatch:alarm", aws.arn(alarm), tags=ENV, code=None)) == {alarm: "skipped"}
    assert aws.tag_writes() == []


@pytest.mark.parametrize("kind", ["CompositeAlarm", "LogAlarm"])
def test_every_type_of_alarm_is_listed_and_read(serving, kind):
    aws = serving("cloudwatch:alarm", 1)
    aws.meddle("cloudwatch:DescribeAlarms", lambda body: body.replace("MetricAlarm", kind))
    assert list(statuses(apply(aws.env, "cloudwatch:alarm", tags=ENV)).values()) == ["changed"]
    assert all(kind in each.json()["AlarmTypes"] for each in requests_for(aws, "cloudwatch:DescribeAlarms"))


@pytest.mark.parametrize("name", ["rds:snapshot", "rds:cluster-snapshot"])
def test_an_automated_snapshot_is_read_with_a_filter(serving, name):
    aws, snapshot = serving(name, 0), "rds:orders-2026-01-01"
    aws.tags[snapshot], aws.ways[snapshot] = {}, aws.row["wire"][0]
    assert statuses(apply(aws.env, name, aws.arn(snapshot), tags=ENV)) == {snapshot: "changed"}
    form = requests.form_of(requests_for(aws, aws.row["wire"][0]["list"]["call"]["name"])[0])
    assert [field for field, value in form.items() if value == snapshot] == ["Filters.Filter.1.Values.Value.1"]


def test_a_filtered_ec2_call_is_paged_past_any_number_of_empty_pages(serving):
    aws, call = serving("ec2:network-interface", 1), "ec2:DescribeNetworkInterfaces"
    (interface,) = aws.tags

    def empty_pages_first(request):
        number = int(requests.form_of(request).get("NextToken", 0))
        found = f"<item><networkInterfaceId>{interface}</networkInterfaceId></item>" if number == 120 else ""
        more = "" if found else f"<nextToken>{number + 1}</nextToken>"
        root = "DescribeNetworkInterfacesResponse"
        return 200, {}, f"<{root}><networkInterfaceSet>{found}</networkInterfaceSet>{more}</{root}>"

    answer = aws._answer
    aws._answer = lambda request: empty_pages_first(request) if request.call["name"] == call else answer(request)
    assert statuses(apply(aws.env, "ec2:network-interface", interface, tags=ENV)) == {interface: "changed"}
    assert {requests.form_of(request).get("MaxResults") for request in requests_for(aws, call)} == {"1000"}


def test_opensearch_takes_fifty_tags_in_calls_of_ten(serving):
    aws, many = serving("es:domain", 1), {f"Key{number}": "value" for number in range(49)}
    apply(aws.env, "es:domain", tags=many)
    assert ([unmarked(tags) for tags in aws.tags.values()], len(aws.tag_writes())) == ([many], 5)
