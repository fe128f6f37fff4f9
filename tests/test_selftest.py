"""Tests `selftest` against the fake AWS server and ministack."""

import copy
import json
import signal
import subprocess
import threading

import pytest
from support.fake_aws import ACCOUNT
from support.programs import CLI, ROLE, cli
from support.terminal import on_terminal

COMMAND = ("selftest", ACCOUNT, "--dlm-role", ROLE, "--patience", "1")


def failures(env, code=1):
    report = json.loads(cli(*COMMAND, "--yes", "--json", env=env, code=code).stdout)
    return {each["check"]: each["failure"] for each in report["bucket"] + report["snapshot_policy"] if each["failure"]}


@pytest.mark.parametrize("region", ["eu-north-1", "us-east-1"])
def test_it_passes_and_leaves_the_account_as_it_was(fake, region):
    fake.add_bucket("theirs", {"tagwright:managed": "1:a:AAAAAAAAAA"})
    fake.table("""
        snapshot_policies:
          - {name: daily, resource_type: VOLUME, target_tags: {A: b},
             schedule: {name: a, create_rule: {interval: 24, interval_unit: HOURS}, retain_rule: {count: 1}}}
    """)
    assert fake.invoke({"snapshot_policies": True}).ok
    before = copy.deepcopy((fake.aws.buckets, fake.aws.policies, fake.aws.parameters))
    code, screen = on_terminal([CLI, *COMMAND, "--region", region], fake.env)
    assert (code, screen.count("\nok  ") + screen.count("mok  ")) == (0, 22), screen
    assert (fake.aws.buckets, fake.aws.policies, fake.aws.parameters) == before


def test_the_bucket_is_tagged_and_pruned_on_ministack(emulated, aws):
    failed = failures(emulated.env | {"AWS_ENDPOINT_URL_DLM": aws.url})
    # The selftest must notice three ways in which ministack differs from S3. ministack adds a size to a lifecycle
    # filter, forgets the minimum transition size, and accepts invalid rules.
    assert set(failed.values()) == {"it wrote again", "the minimum size has changed", "AWS accepted it"}
    assert "an empty table removes the tag, the marker and the rule" not in failed
    assert emulated.s3.list_buckets()["Buckets"] == []


@pytest.mark.parametrize(
    "call",
    [
        "s3:PutBucket",
        "s3control:TagResource",
        "s3control:UntagResource",
        "s3:PutBucketLifecycle",
        "dlm:CreateLifecyclePolicy",
        "dlm:UpdateLifecyclePolicy",
    ],
)
def test_after_a_failure_nothing_is_left_and_the_report_has_no_account_details(fake, call):
    message = f"User: arn:aws:iam::{ACCOUNT}:user/operator is not authorized"
    fake.aws.fail(call, 403, "AccessDenied", after_effect=True, message=message)
    done = cli(*COMMAND, "--yes", env=fake.env, code=1)
    assert "AccessDenied" in done.stdout and "user/operator" in done.stderr
    assert not any(detail in done.stdout for detail in (ACCOUNT, "operator", "arn:"))
    assert (fake.aws.buckets, fake.aws.policies) == ({}, {})


def test_it_notices_when_aws_differs(fake):
    fake.aws.meddle("dlm:GetLifecyclePolicy", lambda body: body.replace('"CopyTags": false', '"CopyTags": true'))
    fake.aws.meddle("s3control:ListTagsForResource", lambda body: body.replace("tagwright:ignore", "other"))
    assert sorted(failures(fake.env).values()) == ["it wrote again", "the tag is gone"]


def test_what_cannot_be_removed_is_named(fake):
    fake.aws.fail("s3:DeleteBucket", 403, "AccessDenied")
    done = cli(*COMMAND, "--yes", env=fake.env, code=1)
    (name,) = fake.aws.buckets
    assert f"aws s3 rb s3://{name}" in done.stderr and "FAIL nothing is left behind" in done.stdout


def test_an_interruption_removes_both(fake):
    reached = threading.Event()
    fake.aws.meddle("dlm:CreateLifecyclePolicy", lambda _: reached.set())
    with subprocess.Popen([CLI, *COMMAND[:-1], "300", "--yes"], env=fake.env, stdout=subprocess.DEVNULL) as process:
        assert reached.wait(30)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert (fake.aws.buckets, fake.aws.policies) == ({}, {})


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (("selftest", "999988887777", "--yes"), {}, f"for account {ACCOUNT}, not 999988887777"),
        (COMMAND, {}, "pass --yes"),
        (("selftest", ACCOUNT, "--yes"), {}, "pass --dlm-role"),
        ((*COMMAND, "--yes"), {"TAGWRIGHT_DRY_RUN": "true"}, "TAGWRIGHT_DRY_RUN"),
        ((*COMMAND, "--yes", "--demo"), {}, "needs a live account"),
    ],
)
def test_it_writes_nothing_unless_all_is_in_order(fake, arguments, variables, message):
    done = cli(*arguments, env=fake.env | variables, code=None)
    assert done.returncode != 0 and message in done.stderr and fake.aws.writes() == []


def test_a_policy_whose_reply_was_lost_is_removed_though_the_listing_lags(fake):
    lagging = iter(range(3))

    def hide(body):
        return '{"Policies": []}' if fake.aws.policies and next(lagging, None) is not None else body

    fake.aws.fail("dlm:CreateLifecyclePolicy", 403, "AccessDenied", after_effect=True)
    fake.aws.meddle("dlm:GetLifecyclePolicies", hide)
    assert "nothing is left behind" not in failures(fake.env) and fake.aws.policies == {}
