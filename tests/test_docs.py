"""Tests every rules table and every tagwright command that appears in the README and the docs."""

import json
import re
import shutil
import subprocess

import jsonschema
import pytest
import yaml
from support.programs import CLI, NOWHERE, ROLE, ROOT, cli
from support.states import bucket, state_text
from support.terminal import on_terminal

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
TEACHING = [ROOT / "README.md", ROOT / "docs" / "tutorial.md", *sorted((ROOT / "docs" / "guides").glob("*.md"))]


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
def test_each_transcript_is_what_the_command_prints(block, tmp_path):
    """A line with only `…` stands for any lines."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if "--rules draft.yaml" in block:
        cli("survey", "--demo", "--write", tmp_path / "draft.yaml", env=NOWHERE)
    command, _, shown = block.removeprefix("$ ").partition("\n")
    env = NOWHERE | {"PATH": f"{CLI.parent}:{NOWHERE['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", command],
        env=env,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert re.fullmatch(re.escape(shown).replace("…\\\n", "(?:.*\n)*"), done.stdout), done.stdout


def commands(page):
    """The page's tagwright commands in order, from its shell blocks, transcripts and workflow."""
    found = re.findall(r"^```(sh|console|yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    leads = {"sh": "^", "console": r"^\$ ", "yaml": "run: "}
    pattern = r"((?:tagwright|cargo run --|terraform state pull \|) .*)"
    lines = [line for kind, block in found for line in re.findall(leads[kind] + pattern, block, re.MULTILINE)]
    lines = [line.replace("cargo run --", "tagwright") for line in lines if "mistakes.yaml" not in line]
    return [line.replace("terraform state pull", "cat terraform.tfstate") for line in lines]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_commands_of_each_page_work_in_order(page, fake, stack, tmp_path):
    """Commands for `sam` and `terraform` are tested elsewhere, because they need a deployment or a provider."""
    for folder in ("events", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    if not any(re.search("(init|--write|>) rules.yaml", command) for command in commands(page)):
        shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
        (tmp_path / "rules.test.yaml").write_text((ROOT / "examples/rules.test.yaml").read_text().replace("../", ""))
        own_tables = [block for block in blocks("yaml", [page]) if block.startswith("version:")]
        if page in TEACHING and own_tables:
            (tmp_path / "rules.yaml").write_text(own_tables[0])
    (tmp_path / "terraform.tfstate").write_text(state_text(bucket()))
    env = fake.env | {"PATH": f"{CLI.parent}:{fake.env['PATH']}", "TAGWRIGHT_DLM_ROLE_ARN": ROLE}
    env |= {"AWS_ENDPOINT_URL_EC2": stack.env["AWS_ENDPOINT_URL"]}
    fake.add_bucket("web-logs-prod", {"Owner": "web", "Team": "web"})
    for owner in ("web", "platfrom"):
        fake.table(f"buckets: [{{name: a, tags: {{Owner: {owner}}}, require_tags: {{Site: '*'}}}}]")
        cli("apply", "--yes", env=env)
    for command in commands(page):
        # The fake server has only a few of the services that a whole survey reads.
        narrowed = command.replace("survey --write", "survey --type s3:bucket --type ec2:volume --write")
        narrowed = narrowed.replace("s3://billing/exports/cur2", "examples/bill.csv")
        code, screen = on_terminal(["bash", "-c", narrowed], env, cwd=tmp_path)
        is_expected = "doctor" in command and "is valid" in screen or "you need no other stack" in screen
        assert code == 0 or is_expected, f"{command}\n{screen}"


def test_each_command_in_the_running_text_has_real_flags():
    for page in PAGES:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
        for command, rest in set(re.findall(r"`tagwright\s+(?!help)(terraform record|[a-z]+)([^`]*)`", prose)):
            known = cli(*command.split(), "--help", env=NOWHERE).stdout
            assert [flag for flag in re.findall(r"--[a-z-]+", rest) if flag not in known] == [], (
                f"{page.name}: {command}"
            )


def test_the_readme_tutorial_and_guides_stay_short():
    assert sum(len(page.read_text().split()) for page in TEACHING) < 7000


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
