"""Tests that each recipe in the README and the guides does what its text says, on the demo account."""

import json
import re

import pytest
import yaml
from support.programs import NOWHERE, ROOT, cli

VOLUME = "vol-0a1b2c3d4e5f60718"


@pytest.fixture
def follow(tmp_path):
    """Returns a function that invokes a payload with the table below one heading.

    That function returns the resulting account, and the CLI flags that select the account and the table.
    """

    def serve(heading, payload='{"sweep": true}'):
        pages = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/guides/*.md")])
        section = pages.split(f"# {heading}\n")[1].split("\n#")[0]
        rules, account = tmp_path / "rules.yaml", tmp_path / "account.yaml"
        rules.write_text(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
        cli("invoke", payload, "--offline", "examples/account.yaml", "--rules", rules, "--save", account, env=NOWHERE)
        return yaml.safe_load(account.read_text()), ("--offline", account, "--rules", rules)

    return serve


def test_one_policy_takes_every_value(follow):
    account, _ = follow("One snapshot policy for several values of a tag")
    (policy,) = account["snapshot_policies"].values()
    assert {tag["Value"] for tag in policy["definition"]["PolicyDetails"]["TargetTags"]} == {"TRUE", "true", "True"}


def test_only_the_bucket_with_consent_starts_deleting(follow):
    account, _ = follow("Lifecycle rules as plain data")
    assert account["buckets"]["web-logs-prod"]["lifecycle"][0]["Expiration"] == {"Days": 90}
    assert "Expiration" not in json.dumps(account["buckets"]["billing-logs-2019"])


def test_an_activations_nodes_are_retagged(follow):
    account, _ = follow("Retag hybrid nodes by activation")
    assert [node["tags"]["Location"] for node in account["managed_instances"].values()] == ["warehouse"] * 2


def test_a_launchs_volume_gets_its_target_tag(follow):
    account, _ = follow("Back up volumes from launch", "events/instance-launched.json")
    tags = account["resources"]["ec2:volume"][VOLUME]["tags"]
    assert tags["Backup"] == "true"


def test_placeholders_are_filled_and_the_audit_finds_the_rest(follow):
    account, flags = follow("Fill in missing values")
    assert account["resources"]["ec2:instance"]["i-0a1b2c3d4e5f60718"]["tags"]["Owner"] == "robin"
    findings = json.loads(cli("audit", "--json", *flags, env=NOWHERE).stdout)["findings"]
    assert ("import-test", "Owner", "missing") in [(each["id"], each["key"], each["problem"]) for each in findings]


def test_the_bad_push_is_undone(tmp_path):
    cli("undo", "--demo", 2, "--yes", "--save", tmp_path / "account.yaml", env=NOWHERE)
    buckets = yaml.safe_load((tmp_path / "account.yaml").read_text())["buckets"]
    assert buckets["billing-logs-2019"]["tags"]["Owner"] == "billing"


def test_a_members_bucket_gets_its_accounts_cost_centre(follow):
    account, _ = follow("1. Choose the accounts")
    assert account["places"]["444455556666/eu-north-1"]["buckets"]["shop-orders"]["tags"]["CostCentre"] == "1060"
    assert "CostCentre" not in account["buckets"]["web-logs-prod"]["tags"]
