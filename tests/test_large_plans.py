"""Tests that a plan stays readable when it covers many resources."""

import json

import pytest
from support.estates import STANDARD, estate
from support.messy import REGIONS, TYPES, messy_organization
from support.programs import NOWHERE, TABLE, cli, sealed
from support.safety import Account
from support.worlds import offline_files

BUCKETS = {f"data-{number}": {"tags": {"env": "prod", "Owner": "maps", "Old": "x"}} for number in range(10)}
DRIFT = "buckets:\n  - {name: drift, tags: {Owner: platform}, remove_tags: Old}\n"
NEW = (
    DRIFT
    + "  - {name: new, rename_tags: {from: env, to: Environment}}\n  - {name: idle, match: {name: no}, tags: {A: b}}\n"
)


def plan(tmp_path, *flags, stored=None, code=0):
    parameters = {TABLE: ["version: 1\n" + stored]} if stored else {}
    return cli(
        "plan", *flags, *offline_files(tmp_path, NEW, buckets=BUCKETS, parameters=parameters), env=NOWHERE, code=code
    ).stdout


def test_peoples_losses_stand_apart_from_renames_and_are_counted(tmp_path):
    losses, renames = plan(tmp_path).split("\nRenames\n")
    assert "PEOPLE'S VALUES" in losses and "Owner=maps -> platform" in losses and "- Old=x" in losses
    assert "- env=prod" in renames and "Rules that matched nothing\n  idle\n" in renames
    assert "Tags: 10 added, 10 overwritten, 20 removed. People lose 20 values." in renames
    report = json.loads(plan(tmp_path, "--json"))
    assert (report["tag_changes"], report["unmatched_rules"]) == (
        {"added": 10, "overwritten": 10, "removed": 20},
        ["idle"],
    )


def test_a_plan_of_named_resources_calls_no_rule_idle(tmp_path):
    assert "matched nothing" not in plan(tmp_path, "data-1")


@pytest.mark.parametrize("form", [[], ["--markdown"]])
def test_full_names_every_resource(tmp_path, form):
    assert "and 5 more" in plan(tmp_path, *form)
    assert ", ".join(BUCKETS) in plan(tmp_path, "--full", *form)


def test_a_summary_of_800_resources_fits_a_screen(tmp_path):
    (tmp_path / "account.json").write_text(json.dumps(estate(800)))
    shown = cli("plan", "--summary", "--rules", STANDARD, "--offline", tmp_path / "account.json", env=NOWHERE).stdout
    assert 10 < len(shown.splitlines()) < 25


@pytest.mark.parametrize(
    ("stored", "said", "shows_drift"),
    [
        (DRIFT, "Left out: 20 changes that the stored table, version 1, would make too", False),
        (DRIFT + "dry_run: true", "is a dry run, so nothing is left out", True),
        ("bukets: []", "is invalid, so nothing is left out", True),
        (None, "No table is stored", True),
    ],
)
def test_against_the_stored_table_only_what_is_new_is_shown(tmp_path, stored, said, shows_drift):
    shown = plan(tmp_path, "--against-stored", "--markdown", "--check", stored=stored, code=3)
    assert "Account 111122223333, eu-north-1" in shown and said in shown and "+ Environment=prod" in shown
    assert ("Owner=maps" in shown) == shows_drift


def test_a_table_that_changes_nothing_new_passes_the_check(tmp_path):
    assert "10 unchanged" in plan(tmp_path, "--against-stored", "--check", stored=NEW)


def test_explain_folds_the_rules_that_did_not_match(tmp_path):
    table = "buckets:\n" + "".join(f"  - {{name: team-{n}, match: {{name: t{n}}}, tags: {{A: b}}}}\n" for n in range(9))
    files = offline_files(tmp_path, table, buckets=BUCKETS)
    folded, full = (cli("explain", "data-1", *flags, *files, env=NOWHERE).stdout for flags in ([], ["--full"]))
    assert ("9 rules  no match" in folded, "team-8" in folded, "team-8" in full) == (True, False, True)


@pytest.mark.parametrize(
    ("expected", "miss"),
    [
        ("daily: {targets: [Backup=true]}", 'but they are ["Backup=daily"]'),
        ("daily: {retention: {two weeks: {interval: 14, interval_unit: days}}}", "but it keeps {count: 14}"),
        ("daily: {retention: {weekly: {count: 14}}}", "expected a schedule `weekly`, but there is none"),
        ("data-1: {retention: {weekly: {count: 14}}}", "are for a snapshot policy"),
        ("data-1: {findings: []}", "{problem: missing, key: Team}"),
    ],
)
def test_a_test_file_says_what_it_found_instead(tmp_path, expected, miss):
    (tmp_path / "a.yaml").write_text(f"version: 1\ntests: [{{name: a, expect: {{{expected}}}}}]")
    account = offline_files(tmp_path, "", buckets=BUCKETS)[:2]
    assert miss in cli("test", tmp_path / "a.yaml", "--rules", STANDARD, *account, env=NOWHERE, code=1).stdout


@pytest.fixture
def organization(tmp_path):
    """An organization whose plan has hundreds of causes, and holds that differ only in their accounts."""
    account = Account(tmp_path)
    account.state |= messy_organization(1500, accounts=25).account
    account.state["places"]["222200000024/us-east-1"]["buckets"] = {"scratch": {"contents": "fresh"}}
    for place in account.state["places"].values():
        place["resources"].setdefault("rds:db", {})["orders"] = {"tags": {"data_class": "internal"}}
    ids = list(account.state["organization"])
    rules = [
        {"name": f"r{n}", "types": TYPES, "match": {"id": f"app-{n}"}, "tags": {f"K{n}": "x" * 200}} for n in range(900)
    ]
    rules.append({"name": "spelling", "types": TYPES, "rename_tags": {"from": ["data_class", "env"], "to": "Class"}})
    expiry = {"name": "tidy", "lifecycle": {"id": "tmp", "prefix": "tmp/", "expiration": {"days": 7}}}
    table = {"version": 1, "accounts": {"regions": REGIONS, "ids": ids}, "resources": rules, "buckets": [expiry]}
    account.versions.append(json.dumps(table))
    return account


@pytest.mark.slow
def test_a_large_plan_is_grouped_by_cause_and_leaves_out_no_harm(organization):
    held = json.loads(organization.run("plan", "--json").stdout)["summary"]["held"]
    text = organization.run("plan").stdout
    assert len(text.splitlines()) < 150 and text.splitlines()[1].startswith(f"Plan: {held} held")
    assert "more causes; --full shows them" in text and text.count("stop those backups") == 1
    for form in (text, *(organization.run("plan", "--markdown", *flags).stdout for flags in ([], ["--full"]))):
        assert len(form) < 65_536 and f"{held} resources in" in form
        assert "bucket scratch in 222200000024 (shop-24) us-east-1" in form
    assert "Changes by rule and key" in form
    assert "K899=" in organization.run("plan", "--full").stdout


def test_failures_with_one_cause_are_one_entry(fake, aws):
    for number in range(200):
        fake.add_bucket(f"data-{number}", {"Team": f"team-{number}"})
    fake.table(
        "buckets: [{name: a, tags: {Unit: '${tags.Team}'}, lifecycle: {id: a, abort_incomplete_multipart_upload_days: 7}}]"
    )
    aws.fail("s3:GetBucketLifecycle", 400, "InvalidRequest")
    text = cli("plan", env=sealed(aws.url), code=1).stdout
    assert text.count("InvalidRequest") == 1 and "and 197 other values" in text and len(text.splitlines()) < 15


def test_explain_and_in_find_things_by_name_across_accounts(tmp_path):
    account = Account(tmp_path)
    account.state |= messy_organization(0, accounts=3).account
    volume = {"vol-0000000a": {"tags": {"Name": "orders"}}}
    account.state["places"]["222200000001/eu-west-1"]["resources"] = {"ec2:volume": volume}
    account.state["places"]["222200000002/us-east-1"]["resources"] = {"rds:db": {"orders": {}}}
    account.store(
        f"accounts: {{regions: {REGIONS}}}\nresources: [{{name: a, types: '*', tags: {{Kind: '${{type}}'}}}}]"
    )
    assert "Kind=ec2:volume" in account.run("explain", "vol-0000000a").stdout
    assert "Kind=rds:db" in account.run("explain", "orders", "--in", "Shop-2").stdout
    listed = account.run("explain", "orders", code=1).stderr
    assert "volume/vol-0000000a" in listed and "db:orders" in listed and "(shop-1)" in listed
    assert "did you mean `shop-0`" in account.run("plan", "--in", "shop-O", code=1).stderr
