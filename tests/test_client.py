"""Tests tagwright's own small AWS client against a fake service that is built from botocore's API models."""

import json
import time

import pytest
from support import requests
from support.applying import apply, statuses, table, unmarked
from support.fake_aws import ACCOUNT, iso
from support.models import SESSION, calls_of
from support.programs import TABLE, Function, sealed
from support.queues import URLS, drain

ENV = {"Env": "prod"}
# One resource type for each AWS protocol, with the call that reads that type's tags.
PROTOCOLS = {
    "ec2:vpc": "ec2:DescribeVpcs",
    "sns": "sns:ListTagsForResource",
    "logs:log-group": "logs:ListTagsForResource",
    "lambda:function": "lambda:ListTags",
    "route53:hostedzone": "route53:ListTagsForResource",
}


def tags_of(aws):
    return [unmarked(tags) for tags in aws.tags.values()]


def check_as(service, protocol, request):
    model = SESSION.get_service_model(service)
    (operation,) = (
        each for each in map(model.operation_model, model.operation_names) if requests.is_for(each, protocol, request)
    )
    requests.check(operation, protocol, request)
    return operation.name


def test_every_plan_of_aws_backup_is_read(serving):
    aws = serving("dynamodb:table", 1)
    condition = {"ConditionType": "STRINGEQUALS", "ConditionKey": "Env", "ConditionValue": "live"}
    aws.selections = [{"ListOfTags": [condition | {"ConditionKey": "Other"}]}, {"ListOfTags": [condition]}]
    aws.tags["web-0"]["Env"] = "live"
    assert statuses(apply(aws.env, "dynamodb:table", tags=ENV)) == {"web-0": "held"}
    made = {check_as("backup", "rest-json", request) for request in aws.seen if request.service == "backup"}
    assert made == {"ListBackupPlans", "ListBackupSelections", "GetBackupSelection"}


def test_a_sweep_asks_the_index_as_botocore_would(serving):
    aws = serving("sns")
    apply(aws.env, "sns", tags=ENV)
    aws.set_parameter(TABLE, table("sns", tags=ENV))
    aws.calls.clear()
    with Function(aws.env | URLS) as function:
        assert function.invoke({"sweep": True}).ok
        drain(aws, function)
    assert "sns:ListTagsForResource" not in aws.calls
    asked = [request for request in aws.seen if request.service == "tagging"]
    assert {check_as("resourcegroupstaggingapi", "json", request) for request in asked} == {"GetResources"}


def test_every_page_of_cloudtrails_history_is_read(serving):
    aws = serving("ec2:vpc")
    call = {"eventSource": "ec2.amazonaws.com", "eventName": "CreateVpc", "eventTime": iso(time.time() - 60)}
    robin = {"type": "IAMUser", "userName": "robin", "arn": f"arn:aws:iam::{ACCOUNT}:user/robin"}
    aws.history = [call | {"userIdentity": robin, "responseElements": {"vpc": {"vpcId": id}}} for id in aws.tags]
    apply(aws.env, "ec2:vpc", "--find-creators", tags_if_missing={"Owner": "${creator}"})
    assert tags_of(aws) == [{"Owner": "robin"}] * 3
    asked = [request for request in aws.seen if request.service == "cloudtrail"]
    # There are three lookups: two pages for CreateVpc, and one for CreateDefaultVpc.
    assert [check_as("cloudtrail", "json", request) for request in asked] == ["LookupEvents"] * 3


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("ec2:snapshot", {"volumeId": "vol-ffffffff"}),
        ("ec2:volume", {"attachmentSet.item": [{"instanceId": "i-0000000a"}, {"instanceId": "i-0000000b"}]}),
    ],
)
def test_a_copied_snapshot_and_a_shared_volume_have_no_parent(serving, name, facts):
    """The fake service knows only one type, so this test fails if tagwright tries to look up a parent."""
    aws = serving(name, 1)
    aws.facts = dict.fromkeys(aws.tags, facts)
    apply(aws.env, name, tags={"Env": "prod", "From": "${parent.id}"})
    assert tags_of(aws) == [ENV]


def test_ec2s_tags_keep_every_character(serving):
    aws, odd = serving("ec2:vpc", 1), " <a> &amp; 'b' \"c\"\t%20+\r\n\x01\u2028😀 "
    (tags,) = aws.tags.values()
    tags |= {"Old": odd, odd: ""}
    apply(aws.env, "ec2:vpc", tags={"New": "${tags.Old}"})
    assert unmarked(tags) == {"Old": odd, "New": odd, odd: ""}


def test_ec2_is_told_the_value_of_each_tag_that_it_should_delete(serving):
    aws = serving("ec2:vpc", 1)
    (tags,) = aws.tags.values()
    apply(aws.env, "ec2:vpc", tags=ENV)
    apply(aws.env, "ec2:vpc")
    (removal,) = (requests.form_of(request) for request in aws.seen if request.call["name"] == "ec2:DeleteTags")
    assert (removal["Tag.1.Key"], removal["Tag.1.Value"], tags) == ("Env", "prod", {})


DAMAGE = [
    lambda body: "",
    lambda body: body[: body.rindex("</" if body.startswith("<") else "}")],
    lambda body: "<html><body>Signed out</body></html>",
    lambda body: "{}",
    lambda body: "<OtherResponse><OtherResult/></OtherResponse>" if body.startswith("<") else '{"message": "ok"}',
]


@pytest.mark.slow
@pytest.mark.parametrize("listing", [False, True])
@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_damaged_reply_is_neither_no_tags_nor_no_resources(serving, name, listing):
    aws = serving(name, 1)
    call = aws.row["wire"][0]["list"]["call"]["name"] if listing else PROTOCOLS[name]
    # tagwright tries the call five times, and the attempts cycle through the kinds of damaged reply.
    aws.meddle(call, lambda body: DAMAGE[aws.calls.count(call) % len(DAMAGE)](body))
    done = apply(aws.env, name, *([] if listing else map(aws.arn, aws.tags)), tags=ENV, code=1)
    assert "cut short or another document" in done.stdout + done.stderr
    assert (aws.calls.count(call) >= len(DAMAGE), aws.tag_writes()) == (True, [])


@pytest.mark.slow
@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_proxys_page_confirms_no_write(serving, name):
    aws = serving(name, 1)
    aws.meddle(aws.row["wire"][0]["tag"]["name"], lambda body: "<html><body>Signed out</body></html>")
    assert list(statuses(apply(aws.env, name, tags=ENV, code=1)).values()) == ["failed"]


@pytest.mark.parametrize(
    ("name", "status", "code"),
    [
        ("ec2:vpc", 503, "RequestLimitExceeded"),
        ("sns", 400, "Throttling"),
        ("kinesis:stream", 400, "LimitExceededException"),
        ("lambda:function", 429, "TooManyRequestsException"),
        ("route53:hostedzone", 400, "PriorRequestNotComplete"),
    ],
)
def test_throttling_is_waited_out(serving, name, status, code):
    aws = serving(name, 1)
    for call in calls_of(aws.row["wire"][0]):
        aws.fail(call["name"], status, code, times=1)
    apply(aws.env, name, tags=ENV)
    assert (tags_of(aws), len(aws.tag_writes())) == ([ENV], 2)


@pytest.mark.parametrize(
    ("name", "call", "status", "code", "outcome"),
    [
        ("ec2:vpc", "ec2:CreateTags", 403, "UnauthorizedOperation", "failed"),
        # The VPC was just described, so NotFound only means that EC2 is eventually consistent. Retry later.
        ("ec2:vpc", "ec2:CreateTags", 400, "InvalidVpcID.NotFound", "deferred"),
        ("sns", "sns:ListTagsForResource", 404, "ResourceNotFound", "skipped"),
        ("sqs", "sqs:ListQueueTags", 400, "QueueDoesNotExist", "skipped"),
        ("route53:hostedzone", "route53:ListTagsForResource", 404, "NoSuchHostedZone", "skipped"),
        ("lambda:function", "lambda:TagResource", 409, "ResourceConflictException", "deferred"),
        # The previous call showed that the cluster exists, so NotFound means that it is being modified.
        ("elasticache:cluster", "elasticache:ListTagsForResource", 404, "CacheClusterNotFound", "deferred"),
    ],
)
def test_an_error_is_sorted_by_what_it_means(serving, name, call, status, code, outcome):
    aws = serving(name, 1)
    aws.fail(call, status, code)
    done = apply(aws.env, name, *map(aws.arn, aws.tags), tags=ENV, code=None)
    assert list(statuses(done).values()) == [outcome]
    assert outcome != "failed" or code in done.stdout


def test_a_listing_starts_again_when_its_token_has_expired(serving):
    aws = serving("ec2:vpc", 5)
    aws.meddle(
        "ec2:DescribeVpcs",
        lambda body: aws.heal() or aws.fail("ec2:DescribeVpcs", 400, "InvalidPaginationToken", times=1),
    )
    apply(aws.env, "ec2:vpc", tags=ENV)
    assert tags_of(aws) == [ENV] * 5


def test_a_cluster_that_has_gone_does_not_end_the_listing(serving):
    aws = serving("ecs:service")
    aws.fail("ecs:ListServices", 400, "ClusterNotFoundException", times=1)
    apply(aws.env, "ecs:service", tags=ENV)
    assert tags_of(aws) == [{}, ENV, ENV]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("ec2:instance", {"instanceState.name": "terminated"}),
        ("ec2:volume", {"operator.managed": "true"}),
        ("ec2:subnet", {"ownerId": "444455556666"}),
        ("ec2:network-interface", {"requesterManaged": "true"}),
        ("ec2:vpc-endpoint", {"state": "Deleted"}),
        ("kms:key", {"KeyManager": "AWS"}),
        ("secretsmanager:secret", {"OwningService": "rds"}),
        ("events:rule", {"ManagedBy": "schemas.amazonaws.com"}),
        ("elasticmapreduce:cluster", {"Status.State": "TERMINATED"}),
    ],
)
def test_what_cannot_be_managed_is_skipped(serving, name, facts):
    aws = serving(name, 2)
    first, _ = aws.tags
    aws.facts[first] = facts
    apply(aws.env, name, tags=ENV)
    assert statuses(apply(aws.env, name, aws.arn(first), tags=ENV, code=None)) == {first: "skipped"}
    assert tags_of(aws) == [{}, ENV]


def test_route_53_is_given_ten_tags_at_a_time(serving):
    aws, many = serving("route53:hostedzone", 1), {f"Key{n}": "value" for n in range(15)}
    apply(aws.env, "route53:hostedzone", tags=many)
    assert (tags_of(aws), len(aws.tag_writes())) == ([many], 2)


def test_a_service_can_have_an_endpoint_of_its_own(serving, aws):
    logs = serving("logs:log-group", 1)
    apply(sealed(aws.url) | {"AWS_ENDPOINT_URL_CLOUDWATCH_LOGS": logs.url}, "logs:log-group", tags=ENV)
    assert tags_of(logs) == [ENV]
    assert {call.split(":")[0] for call in aws.calls} == {"sts", "cloudformation", "iam", "organizations"}


def test_one_set_of_credentials_serves_every_client(serving, tmp_path):
    aws, runs = serving("sns"), tmp_path / "runs"
    keys = json.dumps({"Version": 1, "AccessKeyId": "AKIAEXAMPLE", "SecretAccessKey": "test", "SessionToken": "token"})
    (tmp_path / "keys.sh").write_text(f"echo run >> {runs}\necho '{keys}'\n")
    (tmp_path / "config").write_text(f"[default]\ncredential_process = sh {tmp_path / 'keys.sh'}\n")
    env = {name: value for name, value in aws.env.items() if "ACCESS_KEY" not in name}
    apply(env | {"AWS_CONFIG_FILE": str(tmp_path / "config")}, "sns", tags=ENV)
    assert runs.read_text() == "run\n"
    assert {request.headers["x-amz-security-token"] for request in aws.seen} == {"token"}
