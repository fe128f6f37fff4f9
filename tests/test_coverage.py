"""Tests the warnings from `doctor`, `push` and `rollback` when a table needs more than the stack allows, or stops
managing a type.
"""

import json

import pytest
from support.programs import NOWHERE, TABLE, cli

pytestmark = pytest.mark.slow

VOLUMES = "resources: [{name: disks, types: [ec2:volume], tags: {Env: prod}}]"
MIXED = "resources: [{name: some, types: [ec2:volume, rds:db, s3:bucket], tags: {Env: prod}}]"
BUCKETS = "buckets: [{name: data, tags: {Env: prod}}]"
NODES = "managed_instances: [{name: hosts, tags: {Host: any}}]"


class Account:
    """A ministack account with a dummy stack, which has tagwright's parameters but none of its resources."""

    def __init__(self, world, stack, folder):
        self.world, self.env, self.folder = world, stack.env, folder
        self.cloudformation, self.name = stack.client("cloudformation"), folder.name.replace("_", "-")

    def deploy(self, **parameters):
        template = {
            "Parameters": {
                name: {"Type": "String", "Default": value}
                for name, value in ({"RulesParameter": TABLE, "Reach": "none"} | parameters).items()
            },
            "Resources": {"Nothing": {"Type": "AWS::CloudFormation::WaitConditionHandle"}},
        }
        self.cloudformation.create_stack(StackName=self.name, TemplateBody=json.dumps(template))

    def roll_back(self):
        """Rolls back one version.

        This needs `--to`, because the tests share one parameter, whose history already contains these tables.
        """
        previous = json.loads(cli("history", "--json", env=self.env).stdout)[1]["version"]
        return self.ship("rollback", "--to", previous)

    def ship(self, *arguments):
        """Runs `push` or `rollback` and returns its warnings. Asserts that the table was stored despite them."""
        done = cli(*arguments, "--yes", "--no-plan", "--stack", self.name, env=self.env)
        assert "Stored as version" in done.stdout
        return [
            line for line in done.stderr.splitlines() if line.startswith("warning: ") and "tagwright undo" not in line
        ]

    def push(self, table):
        (self.folder / "rules.yaml").write_text(f"version: 1\n{table}\n")
        return self.ship("push", self.folder / "rules.yaml")

    def findings(self, word):
        said = json.loads(cli("doctor", "--json", "--stack", self.name, env=self.env, code=None).stdout)
        return [each for each in said["findings"] if word in each["finding"]]


@pytest.fixture
def account(emulated, stack, tmp_path):
    emulated.table("")
    return Account(emulated, stack, tmp_path)


@pytest.mark.parametrize(
    ("parameters", "table", "denied", "mend"),
    [
        ({"Reach": "none"}, VOLUMES, "ec2:volume", "Reach=ec2"),
        ({"Reach": "none"}, MIXED, "ec2:volume, rds:db", "Reach=all"),
        ({"Reach": "ec2"}, MIXED, "rds:db", "Reach=all"),
        ({"Reach": "ec2"}, "resources: [{name: all, types: '*'}]", " more", "Reach=all"),
    ],
)
def test_a_type_out_of_reach_is_named_with_the_reach_that_it_needs(account, parameters, table, denied, mend):
    account.deploy(**parameters)
    (warning,) = account.push(table)
    (found,) = account.findings("Reach")
    assert found["health"] == "failed" and found["finding"].endswith(denied) and mend in found["mend"]
    assert warning == f"warning: {found['finding']}; {found['mend']}"


@pytest.mark.parametrize(
    ("parameters", "table"),
    [
        ({}, f"{NODES}\nresources: [{{name: own, types: [s3:bucket, ssm:managed-instance], tags: {{Env: prod}}}}]"),
        ({"Reach": "ec2", "DeniedTagKeys": ""}, VOLUMES),
        ({"Reach": "all", "DeniedTagKeys": "Environment,Team"}, MIXED),
        ({"DeniedTagKeys": "Env"}, "buckets: [{name: trial, dry_run: true, tags: {Env: prod}}]"),
        ({"DeniedTagKeys": "Env"}, "buckets: [{name: reads, match: {tags: {Env: prod}}, tags: {Tier: gold}}]"),
        ({"DeniedTagKeys": "tagwright:managed"}, f"prune: false\n{BUCKETS}"),
    ],
)
def test_a_table_that_the_stack_can_serve_passes(account, parameters, table):
    account.deploy(**parameters)
    assert account.push(table) == []
    assert [each["health"] for each in account.findings("Reach")] == ["ok"]


@pytest.mark.parametrize(
    ("denied", "table", "rule"),
    [
        ("env", VOLUMES, "disks"),
        ("Env", BUCKETS, "data"),
        ("Host", NODES, "hosts"),
        ("Env", "buckets: [{name: once, tags_if_missing: {Env: prod}}]", "once"),
        ("Env", "buckets: [{name: tidy, remove_tags: [Env]}]", "tidy"),
        ("tagwright:managed", BUCKETS, "data"),
    ],
)
def test_a_denied_key_is_named_with_its_rule(account, denied, table, rule):
    account.deploy(Reach="all", DeniedTagKeys=f"Other,{denied}")
    (warning,) = account.push(table)
    (found,) = account.findings("DeniedTagKeys")
    assert found["health"] == "failed" and f"the rule `{rule}` changes the tag `{denied}`" in found["finding"]
    assert found["finding"] in warning


def test_push_says_nothing_of_a_stack_that_is_absent_or_reads_another_table(account):
    assert account.push(VOLUMES) == []
    account.deploy(RulesParameter="/other/rules")
    assert account.push(MIXED) == []


def test_push_and_rollback_say_which_types_become_unmanaged_and_how_to_prune_them(account):
    account.deploy(Reach="all")
    account.push(BUCKETS), account.push(MIXED)
    (warning,) = account.roll_back()
    assert "stops managing ec2:volume, rds:db, whose tags will stay" in warning
    (warning,) = account.push(VOLUMES)
    assert "stops managing s3:bucket," in warning
    (warning,) = account.push("")
    account.push(VOLUMES)
    assert account.push(f"resources: [{warning.split('such as ')[1]}]") == []


def test_rollback_warns_of_a_type_out_of_reach(account):
    account.deploy()
    account.push(VOLUMES), account.push("")
    (warning,) = account.roll_back()
    assert "Reach=ec2" in warning


@pytest.mark.parametrize(("table", "is_needed"), [(VOLUMES, True), (BUCKETS, True), (NODES, False)])
def test_doctor_checks_the_trail_if_a_managed_type_needs_one(account, table, is_needed):
    account.world.table(table)
    assert [each["health"] for each in account.findings("no trail")] == ["failed"] * is_needed


def test_terraform_is_told_to_ignore_the_keys_of_resources_rules(tmp_path):
    rules = [
        {"name": "disks", "types": ["ec2:volume"], "tags": {'a"\\%{b}': "x"}, "remove_tags": ["Old"]},
        {"name": "queues", "types": ["sqs"], "tags_if_missing": {"Owner": "${creator}"}},
        {"name": "hosts", "types": ["ssm:managed-instance"], "tags": {"Host": "any"}},
    ]
    (tmp_path / "rules.json").write_text(json.dumps({"version": 1, "resources": rules}))
    said = json.loads(cli("doctor", "--demo", "--rules", tmp_path / "rules.json", "--json", env=NOWHERE).stdout)
    keys = [line.strip() for line in said["terraform_ignore_tags"].splitlines()[2:-2]]
    assert keys == ['"Owner",', r'"a\"\\%%{b}",', '"tagwright:managed",']
