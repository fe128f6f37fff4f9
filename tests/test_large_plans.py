"""Tests that a plan stays readable when it covers many resources."""

import json

import pytest
from support.estates import STANDARD, estate
from support.programs import NOWHERE, TABLE, cli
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
