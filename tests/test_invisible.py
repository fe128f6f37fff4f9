"""Tests that invisible characters are escaped in all output, and that no CSV cell becomes a formula."""

import csv
import io
import json

import pytest
from support.programs import CLI, NOWHERE, TABLE, Function, cli
from support.terminal import on_terminal
from support.worlds import offline_files

VOLUME = "vol-00000001"
# Invisible characters: controls, format characters (inside and outside the Basic Multilingual Plane), fillers,
# variation selectors and unusual spaces.
HIDDEN = "\x7f\x9b\xa0\xad\u034f\u061c\u180e\u200b\u2028\u202e\u2060\u2066\u2800\u3164\ufe00\ufeff\U000e0041\U000e0100"
VALUE = f"é{HIDDEN}😀"
RULES = "resources: [{name: a, types: ec2:volume, tags: {Env: prod}, require_tags: {Env: prod}}]"


@pytest.fixture
def files(tmp_path):
    return offline_files(tmp_path, RULES, resources={"ec2:volume": {VOLUME: {"tags": {"Env": VALUE, VALUE: "x"}}}})


def assert_escaped(text):
    assert not set(text) & set(HIDDEN)
    assert "202e" in text and "é" in text and "😀" in text


@pytest.mark.parametrize(
    "command",
    [
        ["plan", "--full"],
        ["plan", "--markdown"],
        ["plan", "--json"],
        ["explain", VOLUME],
        ["explain", VOLUME, "--json"],
        ["audit", "--full", "--group-by", "tags.Env"],
        ["audit", "--json"],
        ["audit", "--csv"],
    ],
    ids=" ".join,
)
def test_a_command_shows_them_escaped(files, command):
    done = cli(*command, *files, env=NOWHERE)
    assert_escaped(done.stdout + done.stderr)


def test_escaped_json_has_the_same_value(files):
    (resource,) = json.loads(cli("plan", "--json", *files, env=NOWHERE).stdout)["resources"]
    assert [change["before"] for change in resource["changes"]] == [VALUE]


def strings_in(value):
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in strings_in(item)]
    return [str(value)]


def test_the_audits_page_shows_them_escaped(files, tmp_path):
    cli("audit", "--html", tmp_path / "audit.html", "--group-by", "tags.Env", *files, env=NOWHERE)
    page = (tmp_path / "audit.html").read_text()
    assert_escaped(page)
    data = json.loads(page.split('type="application/json">')[1].split("</script>")[0])
    assert_escaped("".join(strings_in(data)))


def test_a_saved_account_escapes_them_and_reads_back_the_same(files, tmp_path):
    saved = tmp_path / "saved.yaml"
    cli("invoke", '{"sweep": true}', "--dry-run", "--save", saved, *files, env=NOWHERE)
    assert_escaped(saved.read_text())
    plans = [
        cli("plan", "--json", *given, env=NOWHERE).stdout
        for given in (files, ["--rules", tmp_path / "rules.yaml", "--offline", saved])
    ]
    assert plans[0] == plans[1]


def test_the_functions_log_escapes_them_and_keeps_their_value(fake):
    fake.add_bucket("data").tags["Env"] = "é\u202e\u00ad\U000e0041😀"
    fake.table("buckets: [{name: a, tags: {Env: prod}}]")
    with Function(fake.env) as function:
        assert function.invoke({"buckets": ["data"]}).ok
        # This invalid event makes the Lambda runtime library log the error, rather than tagwright's own code.
        assert not function.invoke({"source": "a", "detail-type": "b", "time": VALUE}).ok
        assert_escaped(function.text())
        assert json.dumps("é\u202e\u00ad\U000e0041😀") in json.dumps(function.log())


def test_escapes_do_not_push_a_log_line_past_cloudwatchs_limit(fake):
    fake.table("managed_instances: []")
    event = {"source": "aws.ssm", "detail-type": "SSM Managed Instance Registration", "detail": {"a": "\x7f" * 90_000}}
    with Function(fake.env) as function:
        assert function.invoke(event).ok
        assert 100_000 < max(len(line.encode()) for line in function.text().splitlines()) < 256_000


def test_pull_escapes_them_only_on_a_terminal(fake, aws):
    text = "version: 1\n# é\u202e😀\n"
    aws.set_parameter(TABLE, text)
    assert cli("pull", env=fake.env).stdout == text
    assert_escaped(on_terminal([CLI, "pull"], fake.env)[1])


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits(tmp_path, separator):
    values = ["a;=1+1", "a; +1", 'a;"=1+1"', "a;;@b;-c", "a\t=1+1", "a,=1+1", "a\n=1+1", "a;\u200b=1"]
    volumes = {f"vol-0000000{number}": {"tags": {"Env": value}} for number, value in enumerate(values)}
    printed = cli("audit", "--csv", *offline_files(tmp_path, RULES, resources={"ec2:volume": volumes}), env=NOWHERE)
    rows = list(csv.reader(io.StringIO(printed.stdout), delimiter=separator))
    assert len(rows) == len(values) + 1
    assert [cell for row in rows for cell in row if cell.lstrip(' "').startswith(tuple("=+-@"))] == []
