"""Tests the import of AWS Organizations tag policies."""

import json

import pytest
import yaml
from support.programs import NOWHERE, cli

OWNER = {"tags": {"owner": {"tag_key": {"@@assign": "Owner"}}}}


def imported(folder, *policies, code=0):
    paths = [folder / f"policy-{number}.json" for number in range(len(policies))]
    for path, policy in zip(paths, policies, strict=True):
        path.write_text(json.dumps(policy, indent=1))
    done = cli("import", *paths, env=NOWHERE, code=code)
    return (yaml.safe_load(done.stdout) or {}).get("resources"), done.stderr


@pytest.mark.parametrize(
    "policy",
    [OWNER, {"EffectivePolicy": {"PolicyContent": json.dumps(OWNER)}}, {"Policy": {"Content": json.dumps(OWNER)}}],
)
def test_a_policy_is_read_as_written_and_as_the_aws_cli_prints_it(tmp_path, policy):
    assert imported(tmp_path, policy)[0] == [{"name": "Owner", "types": "*", "rename_tags": {"to": "Owner"}}]


def test_values_become_patterns_and_only_their_case_is_renamed(tmp_path):
    values = ["Sales", "prod", "Prod", "30?*", "R&D", "100"]
    rules, warnings = imported(tmp_path, {"tags": {"Unit": {"tag_value": values}, "secret": {"tag_value": []}}})
    assert rules[0]["rename_tags"] == {"to": "unit"} and rules[0]["rename_values"] == [{"tag": "unit", "to": "Sales"}]
    assert rules[0]["allow_values"] == {"unit": ["Sales", "prod", "Prod", "30\\?*", "R&D", "100"]}
    assert rules[1]["allow_values"] == {"secret": []} and "`R&D` is not corrected" in warnings


def test_required_types_get_tagwrights_names_and_unknown_ones_a_warning(tmp_path):
    types = ["sqs:queue", "sns:*", "rds:ALL_SUPPORTED", "ec2:instance", "iam:role"]
    rules, warnings = imported(tmp_path, {"tags": {"owner": {"report_required_tag_for": types}}})
    assert rules[1]["types"] == ["ec2:instance", "rds:*", "sns", "sqs"] and "`iam:role`" in warnings


@pytest.mark.parametrize(
    ("entry", "line", "fix"),
    [
        ({"tag_value": {"@@append": ["a"]}}, 5, "describe-effective-policy"),
        ({"tag_values": ["a"]}, 4, "did you mean `tag_value`"),
        ({"tag_key": "Team"}, 4, "the capitals that you want"),
        ({"tag_value": {"@@asign": ["a"]}}, 5, "use `@@assign`"),
        ({"tag_value": [None]}, 5, "in quotes"),
        ("Owner", 3, "write it as in"),
    ],
)
def test_a_bad_policy_gets_its_line_and_the_fix_and_no_table(tmp_path, entry, line, fix):
    rules, errors = imported(tmp_path, {"tags": {"owner": entry}}, code=1)
    assert rules is None and f"policy-0.json:{line}:" in errors and fix in errors


def test_two_policies_for_one_key_are_not_merged(tmp_path):
    assert "describe-effective-policy" in imported(tmp_path, OWNER, OWNER, code=1)[1]
