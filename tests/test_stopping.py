"""Tests that a change which stops a deletion always gets through, and that starting a deletion needs fresh reads."""

import time

import pytest
from support.fake_aws import AwsError
from support.programs import CLI, ROLE, TABLE, Function, cli
from support.queues import URLS, drain
from support.samples import DAILY, DATA, POLICIES
from support.terminal import on_terminal

pytestmark = pytest.mark.slow

GUARDED = """
buckets:
  - name: a
    exclude: {tags: {LegalHold: "*"}}
    tags: {Edition: %(prefix)s}
    lifecycle:
      - {id: %(id)s, prefix: %(prefix)s, expiration: {days: 7}}
      - {id: abort, prefix: %(prefix)s, abort_incomplete_multipart_upload_days: 7}
"""
WRONG = GUARDED % {"id": "x", "prefix": "wrong/"}


def deleting(bucket):
    return [rule["Filter"]["Prefix"] for rule in bucket.rules if rule["Status"] == "Enabled" and "Expiration" in rule]


@pytest.fixture
def bucket(fake):
    fake.table(WRONG)
    return fake.add_bucket("data")


@pytest.mark.parametrize("rule_id", ["x", "renamed"])
@pytest.mark.parametrize("obstacle", ["s3control:TagResource", "s3:ListObjectVersions", "50 tags", "the table"])
def test_while_a_new_deletion_waits_the_old_one_stops_and_the_rest_goes_ahead(fake, aws, bucket, obstacle, rule_id):
    fake.converge(DATA)
    fake.table(GUARDED % {"id": rule_id, "prefix": "right/"})
    if obstacle == "50 tags":
        bucket.tags = {f"k{number}": "v" for number in range(50)}
    elif obstacle == "the table":
        aws.meddle("s3:ListObjectVersions", lambda _: (aws.fail("ssm:GetParameter", 403, "Denied"), time.sleep(2.1))[1])
    else:
        aws.fail(obstacle, 400, "Refused")
    assert (fake.invoke(DATA).ok, deleting(bucket)) == (False, [])
    assert bucket.rule("tagwright:abort")["Filter"] == {"Prefix": "right/"}


def test_a_stop_gets_past_a_document_that_s3_refuses(fake, aws, bucket):
    fake.converge(DATA)
    fake.table(GUARDED % {"id": "x", "prefix": "right/"})
    aws.fail("s3:PutBucketLifecycle", 400, "InvalidArgument", times=1)
    assert ("InvalidArgument" in fake.invoke(DATA).text, deleting(bucket)) == (True, [])


def test_a_stop_gets_past_the_limit_of_1000_rules(fake, bucket):
    fake.converge(DATA)
    abort = bucket.rule("tagwright:abort")
    bucket.rules += [abort | {"ID": f"theirs-{number}"} for number in range(998)]
    more = ", ".join(f"{{id: {name}, abort_incomplete_multipart_upload_days: 1}}" for name in "abc")
    fake.table(f"buckets: {{name: a, lifecycle: [{more}]}}")
    assert ("1001 rules" in fake.invoke(DATA).text, deleting(bucket), len(bucket.rules)) == (True, [], 998)


def test_a_deletion_waits_for_the_tag_that_it_rests_on(fake, aws, bucket):
    bucket.tags = {"Keep": "true"}
    fake.table("""
        buckets:
          - {name: a, tags: {Keep: false}}
          - {name: b, exclude: {tags: {Keep: true}}, lifecycle: {id: x, prefix: a/, expiration: {days: 1}}}""")
    aws.fail("s3control:TagResource", 403, "AccessDenied", times=1)
    assert (fake.invoke(DATA).ok, bucket.rules) == (False, [])
    assert [change["kind"] for change in fake.converge(DATA).body["resources"][0]["changes"]] == ["tag", "lifecycle"]


@pytest.mark.parametrize("variables", [URLS, {}], ids=["queued", "inline"])
def test_a_warm_function_does_not_bring_back_a_withdrawn_deletion(fake, aws, bucket, variables):
    with Function(fake.env | variables) as warm:
        warm.invoke(DATA)
        fake.table("buckets: []")
        fake.converge(DATA)
        assert (warm.invoke(DATA).ok, deleting(bucket)) == (True, [])
        drain(aws, warm)
    assert deleting(bucket) == []


def test_a_warm_function_does_not_lower_a_count_whose_consent_was_withdrawn(fake):
    fake.table(DAILY)
    fake.converge(POLICIES)
    fake.table(DAILY.replace("count: 14}", "count: 2}\n        reduce_count_to: 2"))
    with Function(fake.env | {"TAGWRIGHT_DLM_ROLE_ARN": ROLE}) as warm:
        warm.invoke(DATA)
        fake.table(DAILY)
        warm.invoke(POLICIES)
    assert fake.policies()[0]["PolicyDetails"]["Schedules"][0]["RetainRule"]["Count"] == 14


@pytest.mark.parametrize("slow", ["s3:GetBucketLifecycle", "s3:ListObjectVersions", "s3control:TagResource"])
def test_a_hold_that_is_placed_during_a_wait_is_seen(fake, aws, bucket, slow):
    def place_hold(_):
        aws.heal()
        time.sleep(2.1)
        bucket.tags["LegalHold"] = "case-1"

    bucket.rules = [{"ID": "a", "Status": "Enabled", "Filter": {}, "Transitions": [{"Days": 1, "StorageClass": "X"}]}]
    aws.meddle(slow, place_hold)
    assert (fake.invoke(DATA).ok, deleting(bucket)) == (True, [])


def test_old_objects_that_arrive_during_a_wait_are_seen(fake, aws, bucket):
    def restore_old_objects(_):
        aws.heal()
        fake.age("data")
        time.sleep(2.1)

    aws.meddle("s3:ListObjectVersions", restore_old_objects)
    assert (fake.invoke(DATA).statuses, deleting(bucket)) == (["held"], [])


def test_a_policy_is_read_again_before_its_update_is_repeated(fake, aws):
    fake.table(DAILY)
    fake.converge(POLICIES)
    fake.table(DAILY.replace("count: 14", "count: 20"))
    retention = fake.policies()[0]["PolicyDetails"]["Schedules"][0]["RetainRule"]

    def someone_keeps_more(_):
        del aws.dlm_UpdateLifecyclePolicy
        retention["Count"] = 90
        raise AwsError(500, "InternalServerException")

    aws.dlm_UpdateLifecyclePolicy = someone_keeps_more
    assert fake.invoke(POLICIES).statuses == ["held"]


def test_a_dry_table_says_that_deletions_go_on(fake, aws, bucket, tmp_path):
    fake.converge(DATA)
    (tmp_path / "dry.yaml").write_text(f"version: 1\ndry_run: true{WRONG}")
    push = ("push", tmp_path / "dry.yaml", "--yes", "--no-plan")
    assert "--leave-running" in cli(*push, env=fake.env, code=1).stderr
    assert "go on deleting" in cli(*push, "--leave-running", env=fake.env).stderr
    for flags in ([], ["--json"], ["--markdown"]):
        assert "tagwright:x stays, and goes on deleting" in cli("plan", *flags, env=fake.env).stdout
    code, screen = on_terminal([CLI, "rollback", "--no-plan"], fake.env, answer="no")
    assert (code, "name it with --to" in screen, len(aws.parameters[TABLE])) == (1, True, 2)


def test_a_dry_rule_says_that_its_deletion_goes_on(fake, bucket):
    fake.converge(DATA)
    fake.table(WRONG + "    dry_run: true")
    assert "tagwright:x stays, and goes on deleting" in fake.converge(DATA).text


@pytest.mark.parametrize(
    "key, value, status",
    [
        ("Tagwright:Ignore", "yes", "skipped"),
        ("tagwright:ignore ", "true ", "skipped"),
        ("TAGWRIGHT_IGNORE", "until March", "skipped"),
        ("tagwright:ignore", " No ", "changed"),
        ("tagwright:ignore", "", "skipped"),
        ("other:ignore", "true", "changed"),
    ],
)
def test_the_opt_out_is_honoured_however_it_is_typed(fake, bucket, key, value, status):
    bucket.tags = {"TagWright:ignore": "0", key: value}
    assert fake.invoke(DATA).statuses == [status]
