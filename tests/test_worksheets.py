"""Tests the worksheets that `audit --split-by` writes, and how `fill` takes the answers back."""

import csv
import json
import re

import pytest
import yaml
from support.programs import NOWHERE, ROOT, cli
from support.worlds import offline_files

TABLE = """
resources:
  - {name: standard, types: [ec2:volume, sqs, s3:bucket], require_tags: {Owner: '?*', Env: [prod, test]}}
  - {name: fixed, types: sqs, tags: {Tier: queue}}
buckets:
  - name: scratch
    match: {tags: {Env: test}}
    lifecycle: {id: scratch, prefix: tmp/, expiration: {days: 7}}
"""
QUEUE, VOLUME = "arn:aws:sqs:eu-north-1:111122223333:", "arn:aws:ec2:eu-north-1:111122223333:volume/"
JOBS, MAIL, DISK = QUEUE + "jobs", QUEUE + "mail", "vol-0a1b2c3d4e5f60718"


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def answer(path, cells):
    rows = [row | cells for row in read(path)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


class Account:
    """An offline account that keeps its changes from one command to the next."""

    def __init__(self, folder, table=TABLE, queues=None, volumes=None, buckets=None, **more):
        queues, volumes, buckets = (
            {name: {"tags": tags} for name, tags in (each or {}).items()} for each in (queues, volumes, buckets)
        )
        resources = {"sqs": queues, "ec2:volume": volumes}
        more["parameters"] = {"/tagwright/rules": ["version: 1\n" + table]}
        self.files = offline_files(folder, table, resources=resources, buckets=buckets, journal={}, **more)[:2]
        self.folder = folder

    def cli(self, *arguments, code=0):
        return cli(*arguments, *self.files, env=NOWHERE, cwd=self.folder, code=code)

    def write(self, *arguments, code=0):
        return self.cli(*arguments, "--yes", "--save", self.files[1], code=code).stdout

    def fill(self, text, *arguments, code=0, encoding="utf-8"):
        (self.folder / "sheet.csv").write_bytes(text.encode(encoding))
        return self.write("fill", "sheet.csv", *arguments, code=code)

    def sweep(self, *arguments):
        (self.folder / "sweep.json").write_text('{"sweep": true}')
        self.cli("invoke", "sweep.json", "--save", self.files[1], *arguments)

    def split(self, *arguments):
        self.cli("audit", "--split-by", "tags.Team", "--out", "todo", *arguments)
        return {path.name: path for path in (self.folder / "todo").iterdir()}

    def tags(self, name):
        state = yaml.safe_load(self.files[1].read_text())
        kinds = [state.get("buckets", {}), *state.get("resources", {}).values()]
        return next(kind[name] for kind in kinds if name in kind).get("tags", {})


def test_split_answer_fill_audit_and_undo(tmp_path):
    before = {"jobs": {"Team": "web", "Env": "prd"}, DISK: {"Team": "web", "Name": "db"}, "data": {}}
    queues = {"jobs": before["jobs"], "mail": {"Team": "maps", "Owner": "bo", "Env": "prod"}}
    account = Account(tmp_path, queues=queues, volumes={DISK: before[DISK]}, buckets={"data": {}})
    sheets = account.split("--costs", ROOT / "examples" / "bill.csv")
    assert sorted(sheets) == ["no-Team.csv", "web.csv"]
    rows = read(sheets["web.csv"])
    assert list(rows[0]) == ["ARN", "Name", "Account", "Region", "Type", "Cost", "Problems", "Tag: Env", "Tag: Owner"]
    assert [(row["ARN"], row["Name"], row["Tag: Env"]) for row in rows] == [
        (VOLUME + DISK, "db", ""),
        (JOBS, "", "prd"),
    ]
    assert rows[0]["Cost"] == "164.80"

    for path in sheets.values():
        answer(path, {"Tag: Env": "prod", "Tag: Owner": "ann"})
    account.cli("audit", "--check", code=3)
    for _ in range(2):
        account.write("fill", *sheets.values())
        assert all(account.tags(name) == tags | {"Env": "prod", "Owner": "ann"} for name, tags in before.items())
    account.cli("audit", "--check")

    (run,) = set(re.findall(r'"run": ?"(\w+)"', account.cli("log", "--json").stdout))
    account.write("undo", "--run", run)
    assert {name: account.tags(name) for name in before} == before


def test_a_finding_that_apply_fixes_needs_no_row_and_answers_are_never_pruned(tmp_path):
    table = "resources: [{name: a, types: sqs, tags: {Tier: queue}, require_tags: {Tier: queue, Owner: '?*'}}]"
    account = Account(tmp_path, table, queues={"jobs": {}, "mail": {"Owner": "bo"}})
    assert [row["ARN"] for row in read(account.split()["no-Team.csv"])] == [JOBS]
    account.sweep()
    account.fill(f"ARN,Tag: Owner\n{JOBS},ann\n")
    (tmp_path / "rules.yaml").write_text("version: 1\nresources: [{name: a, types: sqs}]")
    account.sweep("--rules", "rules.yaml")
    assert account.tags("jobs") == {"Owner": "ann"}


@pytest.mark.parametrize(
    ("arn", "key", "value", "reason"),
    [
        (JOBS, "Env", "live", "fails the table's requirements"),
        (JOBS, "Note", "x" * 257, "256"),
        (JOBS, "aws:note", "x", "aws:"),
        (JOBS, "tagwright:ignore", "true", "belongs to tagwright"),
        (JOBS, "Tier", "gold", "rule fixed would change it"),
        (QUEUE + "gone", "Env", "prod", "not used"),
        (JOBS.replace("eu-north-1", "us-west-2"), "Env", "prod", "outside the table's"),
        (JOBS.replace("111122223333", "999999999999"), "Env", "prod", "outside the table's"),
        ("jobs", "Env", "prod", "is not the ARN"),
        ("arn:aws:s3:::data", "Env", "test", "start deleting objects"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_rejection_names_its_row_and_the_other_cells_are_written(tmp_path, arn, key, value, reason):
    account = Account(tmp_path, queues={"jobs": {}, "mail": {}}, buckets={"data": {}})
    printed = account.fill(f"ARN,Tag: Owner,Tag: {key}\n{MAIL},bo,\n{arn},,{value}\n", code=1)
    assert "sheet.csv:3" in printed and reason in printed, printed
    assert [account.tags(name) for name in ("mail", "jobs", "data")] == [{"Owner": "bo"}, {}, {}]


def test_only_the_value_that_would_start_a_deletion_is_rejected(tmp_path):
    account = Account(tmp_path, buckets={"data": {"Env": "prod"}})
    account.fill("ARN,Tag: Owner,Tag: Env\narn:aws:s3:::data,ann,test\n", "--overwrite", code=1)
    assert account.tags("data") == {"Env": "prod", "Owner": "ann"}


def test_an_answer_cannot_start_a_deletion_through_a_tag_that_a_rule_sets(tmp_path):
    table = TABLE.replace(
        "buckets:", "  - {name: b, types: s3:bucket, match: {tags: {Owner: qa}}, tags: {Env: test}}\nbuckets:"
    )
    account = Account(tmp_path, table, buckets={"data": {}})
    assert "start deleting objects" in account.fill("ARN,Tag: Owner\narn:aws:s3:::data,qa\n", code=1)
    assert account.tags("data") == {}


def test_the_backup_guard_stops_an_answer(tmp_path):
    details = {"ResourceTypes": ["VOLUME"], "TargetTags": [{"Key": "Env", "Value": "live"}]}
    policies = {"policy-1": {"definition": {"State": "ENABLED", "PolicyDetails": details}}}
    account = Account(tmp_path, volumes={DISK: {"Env": "live"}}, snapshot_policies=policies)
    assert "policy-1" in account.fill(f"ARN,Tag: Env,Tag: Owner\n{VOLUME}{DISK},prod,ann\n", code=1)
    assert account.tags(DISK) == {"Env": "live", "Owner": "ann"}


def test_two_rows_that_disagree_are_both_rejected(tmp_path):
    account = Account(tmp_path, queues={"jobs": {}})
    printed = account.fill(f"ARN,Tag: Owner,Tag: Env\n{JOBS},ann,prod\n{JOBS},bo,prod\n", code=1)
    assert "sheet.csv:2" in printed and "sheet.csv:3" in printed
    assert account.tags("jobs") == {"Env": "prod"}


def test_an_old_sheet_cannot_undo_newer_work(tmp_path):
    sheet = Account(tmp_path, queues={"jobs": {"Owner": "ann", "Env": "prd"}}).split()["no-Team.csv"]
    newer = {"Owner": "bo", "Env": "prod"}
    account = Account(tmp_path, queues={"jobs": newer})
    assert "--overwrite" in account.write("fill", sheet)
    account.fill(f"ARN,Tag:Owner,Tag:Env\n{JOBS},(not tagged),\n", "--overwrite")
    assert account.tags("jobs") == newer
    account.write("fill", sheet, "--overwrite", code=1)
    assert account.tags("jobs") == {"Owner": "ann", "Env": "prod"}


RENAMING = "resources: [{name: a, types: sqs, rename_tags: [{from: owner, to: Owner}]}]"


def test_an_answer_cannot_contradict_a_value_that_waits_to_be_renamed(tmp_path):
    account = Account(tmp_path, RENAMING, queues={"jobs": {"owner": "ann"}, "mail": {"owner": "bo"}})
    assert "run `apply` first" in account.fill(f"ARN,Tag: Owner\n{JOBS},cy\n{MAIL},bo\n", code=1)
    assert (account.tags("jobs"), account.tags("mail")) == ({"owner": "ann"}, {"owner": "bo", "Owner": "bo"})


def test_a_sheet_that_has_only_conflicts_can_be_filled(tmp_path):
    account = Account(tmp_path, RENAMING, queues={"jobs": {"owner": "ann", "Owner": "bo"}})
    sheet = account.split()["no-Team.csv"]
    account.write("fill", sheet)
    answer(sheet, {"Tag: Owner": "ann"})
    account.write("fill", sheet, "--overwrite")
    assert account.tags("jobs") == {"owner": "ann", "Owner": "ann"}


def test_the_rejection_of_a_global_resource_names_its_region(tmp_path):
    account = Account(tmp_path, "resources: [{name: a, types: '*', require_tags: {Owner: '?*'}}]")
    row = "arn:aws:cloudfront::111122223333:distribution/E1A2B3C4D5E6F7,ann"
    assert "only if us-east-1 is among" in account.fill(f"ARN,Tag: Owner\n{row}\n", code=1)


def test_a_bucket_is_searched_for_in_the_tables_regions(tmp_path):
    table = "accounts: {regions: [eu-north-1, us-east-1]}\n" + TABLE
    places = {"111122223333/us-east-1": {"buckets": {"far": {}}}}
    account = Account(tmp_path, table, places=places, organization={"111122223333": {"name": "main"}})
    assert "sheet.csv:3" in account.fill("ARN,Tag: Owner\narn:aws:s3:::far,ann\narn:aws:s3:::gone,bo\n", code=1)
    assert [each["key"] for each in json.loads(account.cli("audit", "--json").stdout)["findings"]] == ["Env"]


def test_each_group_gets_a_safe_file_of_its_own(tmp_path):
    teams = ["web", "Web", "web-2", "a/b", "a_b", "../up", "/", "..", "-rf", "CON", "no-Team", "", "é" * 200, "é" * 201]
    volumes = {f"vol-{number:08}": {"Team": team} for number, team in enumerate(teams)} | {DISK: {}}
    account = Account(tmp_path, volumes=volumes)
    sheets = account.split()
    assert len({name.casefold() for name in sheets}) == len(volumes)
    assert all(re.fullmatch(r"\w[\w-]*\.csv", name) and name != "CON.csv" for name in sheets)
    assert sorted(row["ARN"] for path in sheets.values() for row in read(path)) == sorted(VOLUME + id for id in volumes)
    assert "not an empty folder" in account.cli("audit", "--split-by", "tags.Team", "--out", "todo", code=1).stderr


@pytest.mark.parametrize("text", ["=1+1", "@ann", "-x", "+46 8", "a;=1", " =1", "'=1", "'ann", "a\tb", "prod "])
def test_no_cell_is_a_formula_and_an_unedited_sheet_changes_nothing(tmp_path, text):
    tags = {"Name": text, "Owner": text, "Env": text}
    account = Account(tmp_path, volumes={DISK: tags})
    sheet = account.split()["no-Team.csv"]
    assert not any(re.search(r"(^|;) *[-=+@]", cell) for cell in read(sheet)[0].values())
    account.write("fill", sheet, "--overwrite")
    assert account.tags(DISK) == tags


CLEAN = f"ARN,Name,Tag: Owner,Tag: Centre\n{JOBS},,Åsa,0089\n{MAIL},,'@bo,12\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(",", ";").replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Tags to fix,,,\n\n" + CLEAN.replace("\n", "\n,,,\n"), "utf-8"),
        (CLEAN.replace(",", " , ").replace("ARN", "arn").replace("Tag: ", "TAG:"), "utf-8"),
        (CLEAN.replace("Å", "A\u030a"), "utf-8"),
    ],
    ids=["clean", "semicolons", "tabs", "title and blank rows", "spaces and case", "decomposed accent"],
)
def test_a_sheet_fills_the_same_tags_however_it_was_saved(tmp_path, text, encoding):
    account = Account(tmp_path, queues={"jobs": {}, "mail": {}})
    account.fill(text, encoding=encoding)
    assert account.tags("jobs") == {"Owner": "Åsa", "Centre": "0089"}
    assert account.tags("mail") == {"Owner": "@bo", "Centre": "12"}
