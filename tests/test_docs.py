"""Tests every rules table and every tagwright command that appears in the README and the docs."""

import json
import re
import shutil
import subprocess

import jsonschema
import pytest
import yaml
from support.programs import CLI, NOWHERE, ROLE, ROOT, cli
from support.terminal import on_terminal

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        block
        for page in pages
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    ]


STARTER = (ROOT / "examples" / "starter.yaml").read_text()
TABLES = [block for block in blocks("yaml") if block.startswith("version:")] + [
    (ROOT / "examples" / "rules.yaml").read_text(),
    (ROOT / "examples" / "standard" / "rules.yaml").read_text(),
    (ROOT / "examples" / "organization" / "rules.yaml").read_text(),
    STARTER,
    re.sub(r"^# (?=\w+:$|  )", "", STARTER, flags=re.MULTILINE),
]


@pytest.fixture(scope="module")
def schema():
    printed = json.loads(cli("schema", env=NOWHERE).stdout)
    jsonschema.Draft7Validator.check_schema(printed)
    return jsonschema.Draft7Validator(printed)


@pytest.mark.parametrize("table", TABLES, ids=range(len(TABLES)))
def test_each_table_is_valid_without_warnings_and_fits_the_schema(table, schema):
    assert cli("validate", "-", env=NOWHERE, stdin=table).stderr == ""
    schema.validate(yaml.safe_load(table))


@pytest.mark.parametrize(
    "rule",
    [
        {"nme": "a"},
        {"name": "a", "match": {"colour": "x"}},
        {"name": "a", "lifecycle": {"id": "x", "expiration": {"days": 0}}},
    ],
)
def test_the_schema_refuses_mistakes(schema, rule):
    assert not schema.is_valid({"version": 1, "buckets": [rule]})


@pytest.mark.parametrize("block", blocks("console"), ids=lambda block: block.splitlines()[0])
def test_each_transcript_is_what_the_command_prints(block):
    command, _, shown = block.removeprefix("$ ").partition("\n")
    env = NOWHERE | {"PATH": f"{CLI.parent}:{NOWHERE['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", command],
        env=env,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.stdout == shown


def commands(page):
    lines = [line.strip() for block in blocks("sh", [page]) for line in block.splitlines()]
    lines += [line for block in blocks("yaml", [page]) for line in re.findall(r"run: (.*)", block)]
    return [
        line for line in (line.replace("cargo run --", "tagwright") for line in lines) if line.startswith("tagwright ")
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_each_page_work_in_order(page, fake, stack, tmp_path):
    """Commands for `sam`, `tofu` and `doctor` are tested elsewhere, because they need a deployment or a provider."""
    for folder in ("events", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    fake.add_bucket("web-logs-prod")
    fake.table("buckets: []"), fake.table("")
    if not any("init" in command or "> rules.yaml" in command for command in commands(page)):
        shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
        (tmp_path / "rules.test.yaml").write_text(
            (ROOT / "examples" / "rules.test.yaml").read_text().replace("../", "")
        )
    (tmp_path / "config").write_text("[profile staging]\naws_access_key_id = test\naws_secret_access_key = test\n")
    env = fake.env | {"PATH": f"{CLI.parent}:{fake.env['PATH']}", "AWS_CONFIG_FILE": str(tmp_path / "config")}
    env |= {"TAGWRIGHT_DLM_ROLE_ARN": ROLE, "profile": "staging", "region": "eu-west-1"}
    env |= {"AWS_ENDPOINT_URL_EC2": stack.env["AWS_ENDPOINT_URL"]}
    for command in commands(page):
        code, screen = on_terminal(["bash", "-c", command], env, cwd=tmp_path)
        assert code == 0 or "doctor" in command and "is valid" in screen, f"{command}\n{screen}"


def test_each_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    f"{page.name}: {anchor}"
                )
