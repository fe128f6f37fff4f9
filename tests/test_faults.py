"""Tests the function when AWS refuses a call, stalls, returns stale data or returns something unknown."""

import copy
import json
import threading
import time
from http.server import BaseHTTPRequestHandler

import pytest
from support.fake_aws import AwsError, QuietServer
from support.programs import Function, cli, event
from support.samples import BASELINE, DAILY, DATA, EXPIRY, NODE, NODES, POLICIES, THEIRS


@pytest.fixture
def bucket(fake):
    fake.table(BASELINE + NODES + DAILY)
    return fake.add_bucket("data")


def test_after_a_conflict_the_lifecycle_is_read_again(fake, aws, bucket):
    put = aws.s3_PutBucketLifecycle

    def someone_else_wins(_):
        bucket.rules, aws.s3_PutBucketLifecycle = [THEIRS], put
        raise AwsError(409, "OperationAborted")

    aws.s3_PutBucketLifecycle = someone_else_wins
    fake.converge(DATA)
    assert [rule["ID"] for rule in bucket.rules] == ["theirs", "tagwright:abort"]


@pytest.mark.parametrize("call", ["s3:PutBucketLifecycle", "s3control:TagResource", "dlm:CreateLifecyclePolicy"])
def test_a_write_whose_reply_is_lost_is_made_and_reported_once(fake, aws, bucket, call):
    aws.fail(call, 500, "InternalError", times=1, after_effect=True)
    reply = fake.converge(DATA | POLICIES)
    assert [len(each["changes"]) for each in reply.body["resources"]] == [2, 1]
    assert (len(bucket.rules), len(aws.policies)) == (1, 1)


@pytest.mark.parametrize(
    "call, code",
    [
        ("ssm:GetParameter", "ThrottlingException"),
        ("ssm:AddTagsToResource", "TooManyUpdates"),
        ("ssm:ListTagsForResource", "InvalidResourceId"),
        ("ssm:DescribeInstanceInformation", "InvalidInstanceId"),
    ],
)
def test_passing_faults_of_ssm_are_retried(fake, aws, bucket, call, code):
    fake.add_node(NODE, platform_type="Linux")
    aws.fail(call, 400, code, times=2)
    assert fake.converge(event("node-registered", node=NODE)).statuses == ["changed"]


def test_a_new_bucket_that_is_not_visible_is_retried_and_then_deferred(fake, aws, bucket):
    aws.fail("s3control:ListTagsForResource", 404, "NoSuchResource", times=2)
    assert fake.invoke(event("bucket-created", bucket="data")).statuses == ["changed"]
    assert fake.invoke(event("bucket-created", bucket="unseen")).statuses == ["deferred"]


def test_denial_fails_unless_the_name_is_now_someone_elses(fake, aws, bucket):
    aws.fail("s3control:ListTagsForResource", 403, "AccessDenied")
    reply = fake.invoke(DATA)
    assert not reply.ok and "bucket data failed: s3control:ListTagsForResource: AccessDenied" in reply.text
    del aws.buckets["data"]
    assert (fake.invoke(DATA).statuses, aws.writes()) == (["skipped"], [])


def test_a_failed_read_of_a_fact_leaves_what_depends_on_it(fake, aws, bucket):
    rules = "buckets: [{name: a, match: {versioning: never}, tags: {Env: prod}}, {name: b, tags: {Tier: %s}}]"
    fake.table(rules % "low")
    fake.converge(DATA)
    fake.table(rules % "high")
    aws.fail("s3:GetBucketVersioning", 403, "AccessDenied")
    assert (fake.invoke(DATA).ok, fake.tags("data")) == (False, {"Env": "prod", "Tier": "high"})


def test_a_denied_listing_holds_expiry(fake, aws, bucket):
    fake.table(EXPIRY % "prefix: a/, expiration: {days: 1}")
    aws.fail("s3:ListObjectVersions", 403, "AccessDenied")
    assert (fake.invoke(DATA).statuses, aws.writes()) == (["held"], [])


@pytest.mark.parametrize(
    "region, created_at, status",
    [("eu-north-1", None, "changed"), ("us-east-1", None, "held"), ("eu-north-1", "2020-01-01T00:00:00Z", "held")],
)
def test_many_young_objects_are_fresh_only_for_a_recent_creation_outside_us_east_1(
    fake, bucket, region, created_at, status
):
    fake.table(EXPIRY % "prefix: a/, expiration: {days: 1}")
    bucket.region, bucket.object_ages = region, [60] * 1001
    created = event("bucket-created", bucket="data")
    created["detail"]["eventTime"] = created_at or created["time"]
    assert fake.invoke(created).statuses == [status]


def test_a_rule_with_an_unknown_element_is_never_written_back_without_it(fake, aws, bucket):
    bucket.rules = [THEIRS | {"Filter": {"ObjectOwner": "partner"}}]
    reply = fake.invoke(DATA)
    assert not reply.ok and "<ObjectOwner>" in reply.text
    assert (aws.writes(), fake.tags("data")) == (["s3control:TagResource"], {"Env": "prod"})


def test_other_rules_go_back_as_they_were_spelt(fake, bucket):
    theirs = [
        THEIRS | {"Filter": {"Prefix": ""}},
        THEIRS | {"ID": "two", "Filter": {}, "Transitions": [{"Days": 0, "StorageClass": "NEWER_CLASS"}]},
    ]
    bucket.rules, bucket.min_size = copy.deepcopy(theirs), "varies_by_storage_class"
    fake.converge(DATA)
    assert ([bucket.rule("theirs"), bucket.rule("two")], bucket.min_size) == (theirs, "varies_by_storage_class")


def test_a_marker_from_a_newer_version_prunes_nothing_and_stays(fake, bucket):
    bucket.tags = {"Old": "x", "tagwright:managed": "2:opaque"}
    assert "newer tagwright" in fake.converge(DATA).text
    assert bucket.tags == {"Old": "x", "Env": "prod", "tagwright:managed": "2:opaque"}


def test_the_marker_of_version_1_still_claims_its_tag(fake, bucket):
    # The marker's entry is the first ten characters of base64url(sha256("data\0Env\0prod")).
    bucket.tags = {"Env": "prod", "tagwright:managed": "1:a:mG2cr8IjsR"}
    fake.table("buckets: []")
    fake.converge(DATA)
    assert bucket.tags == {}


def test_a_stalled_service_ends_in_an_error_before_lambdas_deadline(fake, aws, bucket):
    aws.latency = 20
    with Function(fake.env) as function:
        assert "ran out of time" in function.invoke(DATA, seconds=5).text


def test_a_listing_that_lags_a_create_makes_no_twin(fake, aws, bucket):
    aws.dlm_GetLifecyclePolicies = lambda _: {"Policies": []}
    assert (fake.invoke(POLICIES).statuses, len(aws.policies)) == (["changed"], 1)


def test_the_policy_quota_is_not_retried_and_a_policy_in_error_fails(fake, aws, bucket):
    aws.fail("dlm:CreateLifecyclePolicy", 429, "LimitExceededException", times=1)
    assert (fake.invoke(POLICIES).ok, len(aws.writes())) == (False, 1)
    fake.converge(POLICIES)
    fake.policies()[0].update(State="ERROR", StatusMessage="the role lacks ec2:CreateSnapshot")
    assert "lacks ec2:CreateSnapshot" in fake.invoke(event("policy-state-changed")).body["errorMessage"]


def test_a_misspelt_dry_run_variable_stops_everything(fake, aws, bucket):
    with Function(fake.env | {"TAGWRIGHT_DRY_RUN": "ture"}) as function:
        assert ("TAGWRIGHT_DRY_RUN" in function.invoke(DATA).body["errorMessage"], aws.calls) == (True, [])


def test_each_write_logs_enough_to_put_it_back(fake, aws, bucket):
    bucket.tags = {"Env": 'dev"\n'}
    with Function(fake.env) as function:
        function.invoke(DATA)
        writes = {line["kind"]: line for line in function.log() if line.get("message") == "write"}
    assert len(writes) == len(aws.writes()) == 2
    assert (
        writes["tag"].items()
        >= {
            "id": "data",
            "before": {"Env": 'dev"\n'},
            "after": {"Env": "prod"},
            "rule": {"Env": "all"},
            "rules_version": 1,
        }.items()
    )
    assert writes["lifecycle"]["after"] == {"tagwright:abort": bucket.rule("tagwright:abort")}


def test_without_a_custom_endpoint_the_calls_go_to_the_hosts_of_aws(fake, aws, bucket):
    """`sam local` passes an unset endpoint as an empty string.

    A local proxy records each host that the function asks for, and refuses the connection.
    """
    hosts = set()

    class Refuse(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            hosts.add(self.path)
            self.send_error(403)

    with QuietServer(("127.0.0.1", 0), Refuse) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        routes = {
            "AWS_ENDPOINT_URL": "",
            "AWS_ENDPOINT_URL_SSM": aws.url,
            "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_port}",
        }
        with Function(fake.env | routes) as function:
            assert not function.invoke(DATA).ok
        proxy.shutdown()
    assert hosts == {"111122223333.s3-control.eu-north-1.amazonaws.com:443", "data.s3.eu-north-1.amazonaws.com:443"}


def test_a_slow_read_of_the_tags_does_not_leave_the_lifecycle_read_stale(fake, aws, bucket):
    answer = aws.serve

    def slow(request):
        if request.method == "GET" and "/tags/" in request.path:
            time.sleep(2.2)
            bucket.rules.append(THEIRS | {"ID": f"theirs-{len(bucket.rules)}"})
        return answer(request)

    aws.serve = slow
    assert fake.invoke(DATA).ok
    assert [rule["ID"] for rule in bucket.rules] == ["theirs-1", "theirs-0", "tagwright:abort"]


def test_dates_that_dlm_sends_as_numbers_are_read(fake, aws, bucket):
    fake.converge(POLICIES)
    fake.policies()[0].update(DateCreated=1790000000.5, DateModified=1790000001)
    assert fake.converge(POLICIES).statuses == ["unchanged"]


def test_a_bucket_in_another_region_is_followed_there(fake, bucket):
    bucket.region = "eu-west-1"
    assert ("the bucket is in eu-west-1" in fake.converge(DATA).text, fake.tags("data")) == (True, {"Env": "prod"})


def test_a_bucket_of_another_owner_is_skipped_and_a_real_refusal_fails(fake, aws, bucket):
    aws.fail("s3control:ListTagsForResource", 400, "InvalidRequest")
    assert "InvalidRequest" in fake.invoke(DATA).body["errorMessage"]
    assert fake.invoke(event("bucket-created", bucket="theirs")).statuses == ["skipped"]


@pytest.mark.parametrize("removes, succeeds", [("junk", True), ("absent", False)])
def test_too_many_tags_is_retried_only_just_after_a_removal(fake, aws, bucket, removes, succeeds):
    bucket.tags = {"junk": "1"}
    fake.table(f"buckets: {{name: a, tags: {{Env: prod}}, remove_tags: {removes}}}")
    aws.fail("s3control:TagResource", 400, "TooManyTags", times=2)
    assert fake.invoke(DATA).ok == succeeds


def test_a_stored_rule_that_aws_would_refuse_fails_only_what_it_touches(fake, aws, bucket):
    fake.add_bucket("other")
    refused = "  - {name: b, match: {name: data}, lifecycle: {id: x, abort_incomplete_multipart_upload_days: 0}}"
    copied = "        copy_tags: true\n        tags_to_add: {Backup: x}"
    fake.table("buckets:\n  - " + BASELINE.removeprefix("buckets: [")[:-2] + f"\n{refused}{DAILY}{copied}")
    report = json.loads(cli("invoke", '{"sweep": true}', "--json", env=fake.env, code=1).stdout)
    assert {each["id"]: each["status"] for each in report["resources"]} == {
        "data": "failed",
        "other": "changed",
        "daily": "failed",
    }
    assert (fake.tags("data"), [rule["ID"] for rule in bucket.rules]) == ({"Env": "prod"}, ["tagwright:abort"])
    assert aws.policies == {} and "line 4 has an error" in cli("doctor", env=fake.env, code=1).stdout
