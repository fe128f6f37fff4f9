"""Tests lookups from CSV files: how the files are read, and that each version of the table keeps its own rows."""

import json
import random

import pytest
from support.programs import NOWHERE, TABLE, cli, sealed
from support.safety import Account, whole
from support.worlds import offline_files

RULES = """
lookup_files: {leads: {path: teams.csv, key: Team, value: Lead}}
buckets: [{name: owners, tags: {Owner: "${tags.Team | lookup('leads')}"}}]
"""
CLEAN = "Team,Lead\nweb,0089\nmaps,Zoë\n"


def write(folder, rows):
    (folder / "teams.csv").write_bytes(rows if isinstance(rows, bytes) else rows.encode())
    (folder / "rules.yaml").write_text(whole(RULES))
    return folder / "rules.yaml"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r").rstrip(),
        'Team, Lead\nweb, "0089"\nmaps,\nmaps, "Zoë"\nweb,\n',
        "sep=;\r\n" + CLEAN.replace(",", ";"),
        'Leads, 2031\n\n lead ,Notes,TEAM,,\n"0089","a\nb",web\n,,,,\nZoe\u0308\u00a0,,maps,,\nkim,,\n0089,,web',
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    buckets = {name: {"tags": {"Team": name}} for name in ("maps", "web")}
    files = offline_files(tmp_path, "", buckets=buckets)[:2]
    plan = json.loads(cli("plan", "--json", "--rules", write(tmp_path, content), *files, env=NOWHERE).stdout)
    assert [each["changes"][0]["after"] for each in plan["resources"]] == ["Zoë", "0089"]


@pytest.mark.parametrize(
    ("content", "where", "fix"),
    [
        ("", "teams.csv:1", "add a header row"),
        ("Team,Manager\nweb,kim\n", "teams.csv:1", "`Team` and `Lead`"),
        ("Team,Lead,lead\nweb,kim,sam\n", "teams.csv:1", "exactly one column"),
        ("Title\nTeam,Lead\n,\n", "teams.csv:2", "add the rows"),
        ("Team,Lead\r\rweb,kim\rweb,sam", "teams.csv:4", "on line 3"),
        ("Team,Lead\r\nweb,kim\r\n\r\nmaps,Doe, Jo\r\n", "teams.csv:4", "quotation marks"),
        ('Team,Lead,Notes\nweb,kim,"open\nmaps,sam,\n', "teams.csv:2", "never closed"),
        ("Lead,Team\nTeam,Lead\nweb,kim\n", "teams.csv:2", "above the real header"),
        ("Team,Lead\nweb\u200b,kim\n", "teams.csv:2", "type the cell again"),
        ("Team,Lead\nweb," + "x" * 257, "teams.csv:2", "shorten it"),
        ("Team,Lead\nweb,kim\nlab,R&D\n", "teams.csv:3", "`replace` filter"),
        (CLEAN.encode("cp1252"), "teams.csv:3", "save it as UTF-8"),
        ("Team,Lead\n" + "".join(f"{n:060},kim\n" for n in range(40_000)), "with teams.csv", "remove the rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_its_line_and_the_fix_and_nothing_is_stored(aws, tmp_path, content, where, fix):
    errors = cli("push", write(tmp_path, content), "--yes", env=sealed(aws.url), code=1).stderr
    assert where in errors and fix in errors and aws.parameters == {}


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_list_with_one_header_and_two_cells_is_refused(tmp_path, delimiter):
    rules = write(tmp_path, f"Team\nweb{delimiter}kim\n")
    rules.write_text(rules.read_text().replace(", value: Lead", "").split("buckets")[0])
    assert "more cells than the header" in cli("validate", rules, env=NOWHERE, code=1).stderr


def test_each_version_has_its_own_rows_through_push_undo_and_rollback(fake, aws, tmp_path):
    env = sealed(aws.url)
    fake.add_bucket("data", {"Team": "web"})

    def owner_after(*command):
        shown = cli(*command, "--yes", env=env).stdout
        cli("apply", "--yes", env=env)
        return fake.tags("data")["Owner"], shown

    assert owner_after("push", write(tmp_path, "Team,Lead\nweb,kim\nlab,jo\n"))[0] == "kim"
    assert "already holds" in owner_after("push", write(tmp_path, "Lead;Pay;Team\njo;1;lab\nkim;2;web\n"))[1]
    owner, shown = owner_after("push", write(tmp_path, "Team,Lead\nweb,sam\n"))
    assert owner == "sam" and "- lab: jo\n- web: kim\n+ web: sam" in shown and "tagwright-lookup" not in shown
    assert cli("pull", env=env).stdout == cli("pull", "--at", "1", env=env).stdout == whole(RULES)
    assert owner_after("rollback")[0] == "kim"
    assert owner_after("rollback", "--to", "2")[0] == "sam"


def test_undo_goes_back_to_the_earlier_rows(tmp_path, aws):
    account = Account(tmp_path)
    account.add("s3:bucket", {"Team": "web"})
    for lead in ("kim", "sam"):
        cli("push", write(tmp_path, f"Team,Lead\nweb,{lead}\n"), "--yes", env=sealed(aws.url))
        account.versions.append(aws.parameters[TABLE][-1])
        account.invoke({"sweep": True})
    account.undo("2")
    assert (account.tags("data")["Owner"], account.versions[-1]) == ("kim", account.versions[0])


def test_a_large_file_is_stored_in_parts_and_the_function_reads_it(fake, aws, tmp_path):
    dice = random.Random(1)
    rows = "".join(f"team-{n}-{'x' * 30},{dice.choice(['kim', 'sam'])}\n" for n in range(30_000))
    fake.add_bucket("data", {"Team": "web"})
    cli("push", write(tmp_path, f"Team,Lead\n{rows}web,robin\n"), "--yes", "--no-plan", env=sealed(aws.url))
    fake.invoke({"sweep": True})
    assert fake.tags("data")["Owner"] == "robin"


def test_a_table_that_was_stored_without_its_rows_is_invalid(fake, aws):
    fake.table(RULES)
    assert "were not stored with this table" in cli("plan", env=sealed(aws.url), code=1).stderr
