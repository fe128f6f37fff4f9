"""Compares each command's output with a stored snapshot. UPDATE_SNAPSHOTS=1 rewrites the snapshots."""

import os
import re
import shlex

import pytest
from support.programs import CLI, NOWHERE, ROOT, TABLE, cli
from support.samples import BASELINE, DAILY, EXPIRY
from support.terminal import on_terminal


def matches_snapshot(name, *runs):
    text = ""
    for command, done in runs:
        said = "".join(f"stderr: {line}".rstrip() + "\n" for line in done.stderr.splitlines())
        text += f"$ tagwright {command}\n{done.stdout}{said}exit {done.returncode}\n"
    text = re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "YYYY-MM-DDThh:mm:ssZ", text)
    text = re.sub(r"run [0-9a-f]{12}", "run RUN", text)
    path = ROOT / "tests" / "snapshots" / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text)
    assert text == path.read_text()


def run(command, env=NOWHERE, cwd=ROOT):
    return command, cli(*shlex.split(command), env=env, cwd=cwd, code=None)


@pytest.mark.parametrize(
    "name, commands",
    [
        ("help", ["--help"]),
        (
            "validate",
            [
                "validate examples/rules.yaml examples/starter.yaml",
                "validate examples/mistakes.yaml --json",
                "validate absent.yaml",
            ],
        ),
        (
            "plan",
            [
                "plan --demo --check",
                "plan --demo --check terraform-state",
                "plan --demo 'logs-*'",
                "plan --demo examples/rules.yaml",
            ],
        ),
        ("undo", ["log --demo --at 2", "undo --demo", "undo --demo 2 --yes", "undo --demo 7"]),
        ("plan-summary", ["plan --demo --summary"]),
        (
            "audit",
            ["audit --demo --check --group-by tags.Owner", "audit --demo --csv", "audit --demo --json terraform-state"],
        ),
        ("plan-markdown", ["plan --demo --markdown"]),
        ("plan-json", ["plan --demo --json billing-logs-2019"]),
        ("apply", ["apply --demo web-logs-prod", "apply --demo --yes 11111111-2222-4333-8444-555555555555"]),
        (
            "explain",
            [
                "explain --demo web-logs-prod",
                "explain --demo terraform-state",
                "explain --demo mi-0fedcba9876543210",
                "explain --demo vol-0a1b2c3d4e5f60718",
                "explain --demo daily",
                "explain --demo absent",
            ],
        ),
        (
            "invoke",
            [
                "invoke --demo events/bucket-created.json events/queue-follow-up.json",
                """invoke --demo '{"bucket": "a"}'""",
            ],
        ),
        ("capture", ["capture --demo"]),
        ("test", ["test examples/rules.test.yaml", "test examples/rules.test.yaml --rules examples/starter.yaml"]),
        ("doctor", ["doctor --demo"]),
        ("import", ["import examples/terraform", "import examples/terraform --var keep=soon"]),
        ("live-only", ["redrive --demo", "history --demo"]),
    ],
)
def test_offline_commands(name, commands):
    matches_snapshot(name, *map(run, commands))


def test_shipping(fake, tmp_path):
    fake.add_bucket("data")
    for name, env in (("one", "prod"), ("two", "test")):
        (tmp_path / f"{name}.yaml").write_text(f"version: 1\nbuckets:\n  - name: all\n    tags: {{Env: {env}}}\n")
    commands = [
        "pull",
        "init starter.yaml",
        "push one.yaml",
        "push one.yaml --yes",
        "push one.yaml",
        "rollback",
        "push two.yaml --yes",
    ]
    commands += ["rollback --yes --no-plan", "history", "pull --at 2", "rollback --to 9"]
    matches_snapshot("shipping", *(run(command, fake.env, tmp_path) for command in commands))


@pytest.mark.slow
def test_a_large_plan_is_grouped_with_its_dangers_first(fake):
    fake.table(DAILY)
    fake.converge({"snapshot_policies": True})
    for number in range(412):
        fake.add_bucket(f"data-{number:03}").object_ages = [10**7] * (number > 7)
    fake.aws.buckets["data-000"].tags = {"Env": "\x9b2Jdev"}
    fake.table(
        (EXPIRY % "prefix: tmp/, expiration: {days: 7}").replace("name: a", "name: a, tags: {Env: prod}")
        + DAILY.replace("nightly", "daily")
    )
    matches_snapshot("plan-grouped", run("plan", fake.env))


def test_init_schema_and_completions_print_their_files():
    assert cli("init", env=NOWHERE).stdout == (ROOT / "examples" / "starter.yaml").read_text()
    assert '"description": "Matches only objects with all of these tags."' in cli("schema", env=NOWHERE).stdout
    for shell in ("bash", "zsh", "fish"):
        assert "rollback" in cli("completions", shell, env=NOWHERE).stdout


def test_colour_and_progress_are_for_terminals_only(fake):
    fake.table(BASELINE)
    fake.add_bucket("data")
    _, screen = on_terminal([CLI, "plan"], fake.env)
    assert "\x1b[32m+ Env=prod" in screen and "Planning" in screen
    assert not re.search(r"\x1b\[\d+m", on_terminal([CLI, "plan"], fake.env | {"NO_COLOR": "1"})[1])
    piped = cli("plan", env=fake.env)
    assert ("\x1b" in piped.stdout, piped.stderr) == (False, "")


def test_markdown_keeps_users_text_inside_its_fence(fake):
    fake.table(BASELINE)
    fake.add_bucket("data", tags={"Env": "```\n@everyone"})
    comment = cli("plan", "--markdown", env=fake.env).stdout
    assert "\n````diff\n" in comment and "! Env=```\\n@everyone -> prod" in comment


def test_an_invalid_stored_table_is_shown_with_its_line(fake):
    fake.table("bukets: []")
    assert f"{TABLE}:2:1: unknown key" in cli("plan", env=fake.env, code=1).stderr


def test_a_dry_run_flag_that_does_not_exist_points_to_plan():
    said = cli("apply", "--demo", "--dry-run", env=NOWHERE, code=2).stderr
    assert "`tagwright plan` only reads" in said and "-- --dry-run" not in said
