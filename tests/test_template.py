"""The template against the code."""

import json
import re

from cfnlint.decode import cfn_yaml
from support.programs import ROOT

TEMPLATE = cfn_yaml.load(ROOT / "template.yaml")

# Calls whose IAM action has another name. GetCallerIdentity needs no permission.
ACTIONS = {
    "s3:ListBuckets": "s3:ListAllMyBuckets",
    "s3:GetBucketLifecycleConfiguration": "s3:GetLifecycleConfiguration",
    "s3:PutBucketLifecycleConfiguration": "s3:PutLifecycleConfiguration",
    "s3:DeleteBucketLifecycle": "s3:PutLifecycleConfiguration",
    "s3:ListObjectVersions": "s3:ListBucketVersions",
    "sqs:SendMessageBatch": "sqs:SendMessage*",
}
# What Lambda itself does with the role, and what creating a policy implies.
IMPLIED = {
    "logs:CreateLogStream",
    "logs:PutLogEvents",
    "sqs:SendMessage",
    "sqs:ReceiveMessage",
    "sqs:DeleteMessage",
    "sqs:GetQueueAttributes",
    "iam:PassRole",
}


def test_the_role_grants_exactly_the_calls_that_the_function_makes():
    """Every call of any service is named in aws/, and those in aws/operator/ are not the function's."""
    adapters = ROOT / "src" / "aws"
    files = [path for path in adapters.rglob("*.rs") if path.parent != adapters / "operator"]
    calls = set(re.findall(r'"([a-z0-9-]+:[A-Z]\w+)"', "".join(path.read_text() for path in files)))
    needed = {ACTIONS.get(call, call).replace("s3control:", "s3:") for call in calls - {"sts:GetCallerIdentity"}}
    role = TEMPLATE["Resources"]["FunctionRole"]["Properties"]
    assert set(role) <= {"AssumeRolePolicyDocument", "Policies", "Description"}, "it may grant more in another way"
    assert set(actions(role["Policies"])) == needed | IMPLIED


def actions(part):
    if isinstance(part, dict) and "Action" in part:
        yield from part["Action"] if isinstance(part["Action"], list) else [part["Action"]]
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from actions(inner)


def test_the_dashboard_is_json_and_shows_every_metric():
    body = json.loads(TEMPLATE["Resources"]["Dashboard"]["Properties"]["DashboardBody"]["Fn::Sub"])
    shown = {
        metric[1]
        for widget in body["widgets"]
        for metric in widget["properties"]["metrics"]
        if metric[0] == "tagwright"
    }
    emitted = set(
        re.findall(
            r'"([A-Z][A-Za-z]+)"', (ROOT / "src" / "function" / "metrics.rs").read_text().split("let metrics")[0]
        )
    )
    assert shown == emitted
