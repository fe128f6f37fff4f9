"""Tests that an empty or damaged reply from AWS is never read as "there are no tags" or "there are no rules"."""

import pytest
from support.programs import ACTIVATION, NOWHERE, cli
from support.samples import DAILY, NODE

TABLE = f"""
buckets:
  name: a
  match: {{versioning: never}}
  lifecycle: {{id: x, prefix: a/, expiration: {{days: 1}}}}
managed_instances: {{name: a, exclude: {{activation_name: spare}}, tags: {{Env: prod}}}}
{DAILY}"""
DAMAGE = {
    "empty": lambda body: "",
    "cut short": lambda body: body[: body.rindex("</" if body.startswith("<") else "}")],
    "another document": lambda body: "<html><body>Signed out</body></html>" if body.startswith("<") else "{}",
}
READS = {
    "s3:ListBuckets": {"sweep": True},
    "s3control:ListTagsForResource": {"buckets": "data"},
    "s3:GetBucketLifecycle": {"buckets": "data"},
    "s3:GetBucketVersioning": {"buckets": "data"},
    "s3:ListObjectVersions": {"buckets": "data"},
    "ssm:GetParameter": {"buckets": "data"},
    "ssm:ListTagsForResource": {"managed_instances": NODE},
    "ssm:DescribeInstanceInformation": {"activations": ACTIVATION},
    "ssm:DescribeActivations": {"managed_instances": NODE},
    "dlm:GetLifecyclePolicies": {"snapshot_policies": True},
    "dlm:GetLifecyclePolicy": {"snapshot_policies": True},
}


@pytest.mark.parametrize("call", READS)
def test_a_damaged_reply_fails_and_decides_no_write(fake, aws, call):
    fake.table(DAILY)
    fake.invoke({"snapshot_policies": True})
    fake.table(TABLE.replace("managed_instances", "x-nodes") if call == "s3:ListBuckets" else TABLE)
    abort = {"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}}
    fake.add_bucket("data", lifecycle=[{"ID": "theirs", "Status": "Enabled", "Filter": {}} | abort])
    fake.add_node(NODE)
    # tagwright tries the call five times, and the attempts cycle through the kinds of damaged reply.
    damages = iter([*DAMAGE.values()] * 2)
    aws.meddle(call, lambda body: next(damages)(body))
    aws.calls.clear()
    reply = fake.invoke(READS[call])
    assert (reply.ok, aws.calls.count(call), aws.writes()) == (False, 5, []), reply.text


def test_a_check_of_a_resource_that_does_not_exist_is_no_pass():
    for name in ("tpyo", NODE, "99999999-2222-4333-8444-555555555555"):
        assert name in cli("plan", "--demo", "--check", "terraform-state", name, env=NOWHERE, code=1).stderr
        cli("plan", "--demo", name, env=NOWHERE)


def test_undecided_resources_are_counted(fake, aws):
    fake.table(TABLE)
    fake.add_node(NODE)
    aws.activations.clear()
    assert fake.invoke({"managed_instances": NODE}).body["summary"]["undecided"] == 1
    assert cli("plan", NODE, env=fake.env).stdout.endswith("1 unchanged. A rule is undecided on 1 resource.\n")
