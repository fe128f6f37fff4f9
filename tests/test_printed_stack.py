"""Checks the templates that `tagwright stack` prints: their rights, their event rules, and AWS's limits."""

import fnmatch
import json
import random
import re
import subprocess

import pytest
from support import models
from support.fake_aws import ACCOUNT
from support.models import catalogue
from support.programs import NOWHERE, cli
from support.templates import LONG_REGION, Stack, listed

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("printed stack")]
WRITES, AUDITS = {"tags": {"Env": "prod"}}, {"require_tags": {"Env": "?*"}}
MEMBER = {"HubAccountId": "999988887777", "HubRegion": LONG_REGION}


def some_types(share):
    return sorted(random.Random(share).sample(sorted(catalogue()), int(len(catalogue()) * share)))


# Each table has the rules that it consists of.
TABLES = {
    "one type": [{"types": "glue:crawler"} | WRITES],
    "everything": [{"types": "*"} | WRITES],
    "nearly everything": [{"types": ["*", "!sagemaker:model", "!ec2:vpc", "!quicksight:*"]} | WRITES],
    "a tenth": [{"types": some_types(0.1)} | WRITES],
    "half": [{"types": some_types(0.5)} | WRITES],
    "half, and an audit of everything": [{"types": some_types(0.55)} | WRITES, {"types": "*"} | AUDITS],
    "most": [{"types": some_types(0.9)} | WRITES],
}


def print_stack(folder, rules, *arguments, **more):
    named = [{"name": f"rule{n}"} | rule for n, rule in enumerate(rules)]
    text = json.dumps({"version": 1, "catalogue": 2, "resources": named} | more)
    path = folder / f"{len(list(folder.iterdir()))}.yaml"
    path.write_text(cli("stack", "--rules", "-", *arguments, env=NOWHERE, stdin=text).stdout)
    return path


def deployed(path, **parameters):
    """Evaluates a template with API Gateway included, if it has that choice."""
    has_apis = "\n  TagApis:" in path.read_text()
    return Stack(path, **({"TagApis": "true"} if has_apis else {}) | parameters)


def rights_of(stack):
    """Returns a function that says whether the stack's policies allow an action on a resource."""
    policies = stack.of_type("AWS::IAM::ManagedPolicy") | stack.of_type("AWS::IAM::Policy")
    by_service = {}
    for statement in (each for policy in policies.values() for each in policy["PolicyDocument"]["Statement"]):
        for action in statement["Action"]:
            by_service.setdefault(action.split(":")[0], []).append((action, statement))

    def covers(statement, arn):
        is_named = any(
            fnmatch.fnmatchcase(arn, each) for each in listed(statement.get("Resource") or statement["NotResource"])
        )
        return is_named == ("Resource" in statement)

    def allows(action, arn):
        fitting = (
            each for pattern, each in by_service.get(action.split(":")[0], []) if fnmatch.fnmatchcase(action, pattern)
        )
        return {each["Effect"] for each in fitting if covers(each, arn)} == {"Allow"}

    return allows


def needs(name, purpose):
    """Returns each action that a type needs, with an ARN to try it on."""
    row = catalogue()[name]
    own = models.arn(row, re.sub(r"\$\{.*?\}", "x", models.id_template(row)), ACCOUNT, LONG_REGION)
    other = {"${Partition}": "aws", "${Region}": LONG_REGION, "*": "x"}
    for grant in row["iam"][purpose]:
        for resource in grant["resources"]:
            is_another = name.startswith("apigateway:") and resource != "*"
            arn = re.sub(r"\$\{\w+\}|\*", lambda found: other[found[0]], resource) if is_another else own
            yield from ((action, "*" if resource == "*" else arn) for action in grant["actions"])


def selected(rule):
    entries = listed(rule["types"])
    chosen = {
        name for name, row in catalogue().items() if name in entries or "*" in entries and not row["by_name_only"]
    }
    return {
        name for name in chosen if not any(fnmatch.fnmatchcase(f"!{name}", entry) for entry in entries if entry != "*")
    }


@pytest.mark.parametrize("member", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_a_stack_fits_awss_limits_and_allows_what_the_table_needs(tmp_path, name, member):
    path = print_stack(tmp_path, TABLES[name], *["--member"] * member)
    stack = deployed(path, **MEMBER if member else {})
    managed = stack.of_type("AWS::IAM::ManagedPolicy")
    assert len(managed) <= 10 - member
    assert all(len(json.dumps(each["PolicyDocument"], separators=",:")) <= 6144 for each in managed.values())
    patterns = [rule["EventPattern"] for rule in stack.of_type("AWS::Events::Rule").values()]
    assert patterns and all(len(json.dumps(each, separators=",:")) <= 2048 for each in patterns)
    assert len(stack.made) <= 500 and len(stack.template["Outputs"]) <= 200 and path.stat().st_size <= 1_000_000

    allows, written = rights_of(stack), selected(TABLES[name][0])
    for type in written:
        assert all(allows(*each) for each in [*needs(type, "read"), *needs(type, "write")]), type
    for type in selected(TABLES[name][-1]):
        assert all(allows(*each) for each in needs(type, "read")), type


@pytest.mark.parametrize("name", TABLES)
def test_a_type_that_the_table_does_not_write_cannot_be_tagged(tmp_path, name):
    allows, written = rights_of(deployed(print_stack(tmp_path, TABLES[name]))), selected(TABLES[name][0])
    by_iam = [(type, need) for type in catalogue().keys() - written for need in needs(type, "write")]
    # IAM cannot limit an action that takes no resource. Nor can it tell two types apart if a wildcard in the ARN of one
    # also fits the other.
    shared = {need for type in written for need in needs(type, "write")}
    patterns = {grant["resources"][0] for type in written for grant in catalogue()[type]["iam"]["write"]}
    overlapping = {each.split(":")[2] for each in patterns if each.count("*") > 1}
    leaks = [
        type
        for type, need in by_iam
        if allows(*need)
        and need not in shared
        and need[1].split(":")[2:3] != []
        and need[1].split(":")[2] not in overlapping
    ]
    assert leaks == []


def test_every_creation_has_a_rule_and_no_tag_call_has_one(tmp_path):
    stack = deployed(print_stack(tmp_path, TABLES["everything"]))
    matched = set()
    for rule in stack.of_type("AWS::Events::Rule").values():
        detail = rule["EventPattern"]["detail"]
        for choice in (detail | each for each in detail.get("$or", [{}])):
            names = [each if isinstance(each, str) else each["prefix"] for each in choice.get("eventName", [])]
            matched |= {(source, name) for source in choice.get("eventSource", []) for name in names}
    rows = [catalogue()[name] for name in selected({"types": "*"})]
    assert matched == {
        (call["event_source"], call["name"]) for row in rows for call in row["creations"] + row["attachments"]
    }
    tag_calls = {way[part]["name"].split(":")[1] for row in rows for way in row["wire"] for part in ("tag", "untag")}
    assert not tag_calls & {name for _, name in matched}


def test_an_audit_needs_only_reads_and_a_parent_is_only_read(tmp_path):
    inherits = {"types": "logs:log-group", "tags": {"Team": "${parent.tags.Team}"}}
    allows = rights_of(
        deployed(print_stack(tmp_path, [inherits, {"types": "glue:crawler"} | AUDITS, {"types": "sqs"}]))
    )
    for type, may_write in [
        ("logs:log-group", True),
        ("sqs", True),
        ("lambda:function", False),
        ("glue:crawler", False),
    ]:
        assert all(allows(*each) for each in needs(type, "read"))
        assert {allows(*each) for each in needs(type, "write")} == {may_write}


def test_only_a_stack_that_may_write_needs_the_journal(tmp_path):
    for rule, needs_journal in [(WRITES, True), (AUDITS, False)]:
        stack = Stack(print_stack(tmp_path, [{"types": "glue:crawler"} | rule]))
        assert ("<tagwright-JournalTable>" in json.dumps(stack.resources)) == needs_journal


def test_api_gateway_needs_its_parameter(tmp_path):
    path = print_stack(tmp_path, [{"types": ["apigateway:restapis", "sqs"]} | WRITES])
    assert not any(rights_of(Stack(path))(*each) for each in needs("apigateway:restapis", "write"))


def test_the_templates_pass_cfn_lint(tmp_path):
    hub = {"accounts": {"regions": ["eu-north-1", "us-east-1"], "match": {"ou": "/*"}}}
    paths = [
        print_stack(tmp_path, rules, *flags, **more)
        for rules in (TABLES["one type"], TABLES["everything"], [{"types": "glue:*"} | AUDITS])
        for flags, more in [([], {}), ([], hub), (["--member"], hub)]
    ]
    done = subprocess.run(["cfn-lint", *paths], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
