"""Life beside the real OpenTofu and its AWS provider, against ministack."""

import base64
import json
import os
import re
import subprocess

import pytest
import yaml
from support.expressions import DEFINITIONS, EVERYDAY, HIDDEN, TRICKY, random_expressions
from support.ministack import ministack
from support.programs import ROLE, cli, event, sealed
from support.tofu import PROVIDER, opentofu, tofu_home
from support.worlds import MinistackWorld

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tofu")]  # one worker installs OpenTofu

NOWHERE = sealed("http://127.0.0.1:1")
RESOURCES = """
resource "aws_s3_bucket" "plain" {
  bucket = "plain"
  tags   = { Team = "maps" }
}
resource "aws_s3_bucket" "logs" {
  for_each = toset(["web"])
  bucket   = "${each.key}-logs"
}
resource "aws_s3_bucket_lifecycle_configuration" "logs" {
  for_each = toset(["web"])
  bucket   = aws_s3_bucket.logs[each.key].id
  rule {
    id     = "log"
    status = "Enabled"
    filter { prefix = "log/" }
    expiration { days = 90 }
    transition {
      days          = 30
      storage_class = "GLACIER"
    }
  }
  rule {
    id     = "uploads"
    status = "Disabled"
    filter {}
    abort_incomplete_multipart_upload { days_after_initiation = 3 }
    noncurrent_version_expiration { noncurrent_days = 5 }
  }
}
"""
IMPORTED = [
    {
        "name": "logs-web",
        "match": {"name": "web-logs"},
        "lifecycle": [
            {
                "id": "log",
                "prefix": "log/",
                "transition": [{"days": 30, "storage_class": "GLACIER"}],
                "expiration": {"days": 90},
            },
            {
                "id": "uploads",
                "enabled": False,
                "all_objects": True,
                "noncurrent_version_expiration": {"days": 5},
                "abort_incomplete_multipart_upload_days": 3,
            },
        ],
    }
]


@pytest.fixture(scope="module")
def home():
    return tofu_home()


def test_terraform_finds_no_changes_after_tagwright_and_its_json_imports(tmp_path):
    with ministack() as stack, opentofu(stack, tmp_path, s3=stack) as tofu:

        def imported(source, text=""):
            return yaml.safe_load(cli("import", source, env=NOWHERE, stdin=text).stdout)["buckets"]

        (tmp_path / "main.tf").write_text(RESOURCES)
        (tmp_path / "provider.tf").write_text(PROVIDER % "")
        tofu("init")
        tofu("plan", "-out=first")
        assert imported("-", tofu("show", "-json", "first")) == imported(tmp_path) == IMPORTED
        tofu("apply", "first")

        world = MinistackWorld(stack)
        # One enforced tag more than the starter has, so that the marker is there too.
        world.store(
            cli("init", env=NOWHERE).stdout.replace("\nbuckets:\n", "\nbuckets:\n  - {name: all, tags: {Env: prod}}\n")
        )
        for name in ("plain", "web-logs"):
            assert world.converge(event("bucket-created", bucket=name)).statuses == ["changed"]
        assert [[rule["ID"] for rule in world.lifecycle(name)] for name in ("plain", "web-logs")] == [
            ["tagwright:abort-uploads"],
            ["log", "uploads"],
        ]
        assert "tagwright:managed" in tofu("plan", "-detailed-exitcode", code=2)

        block = json.loads(cli("doctor", "--json", env=stack.env, code=None).stdout)["terraform_ignore_tags"]
        (tmp_path / "provider.tf").write_text(PROVIDER % block)
        tofu("plan", "-detailed-exitcode")
        tofu("apply", "-refresh-only", "-auto-approve")
        assert imported("-", tofu("show", "-json")) == IMPORTED


def test_a_folder_is_read_with_its_variable_files_and_local_modules(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "main.tf").write_text(
        'variable "days" { default = 1 }\nmodule "logs" {\n source = "./store"\n days = var.days\n}\n'
    )
    (tmp_path / "terraform.tfvars").write_bytes("days = 90\r\n".encode("utf-8-sig"))
    (tmp_path / "store" / "main.tf").write_text(
        'variable "days" {}\n' + RESOURCES.replace("days = 90", "days = var.days")
    )
    (rule,) = yaml.safe_load(cli("import", tmp_path, env=NOWHERE).stdout)["buckets"]
    assert rule["lifecycle"] == IMPORTED[0]["lifecycle"]


def test_each_folder_keeps_its_own_variable_files_and_an_override_is_noticed(tmp_path):
    for name, days in (("a", 40), ("b", 365)):
        (tmp_path / name).mkdir()
        text = RESOURCES.replace("days = 90", "days = var.days").replace("-logs", f"-{name}-logs")
        (tmp_path / name / "main.tf").write_text('variable "days" {}\n' + text)
        (tmp_path / name / "terraform.tfvars").write_text("days = 31")
        (tmp_path / name / "live.auto.tfvars").write_text(f"days = {days}")
    rules = yaml.safe_load(cli("import", *sorted(tmp_path.glob("*/*")), env=NOWHERE).stdout)["buckets"]
    assert [rule["lifecycle"][0]["expiration"]["days"] for rule in rules] == [40, 365]
    (tmp_path / "a" / "override.tf").write_text("")
    assert "override" in cli("import", tmp_path / "a" / "main.tf", env=NOWHERE, code=1).stderr


# An unresolved role is only a warning, so one run tells of many expressions which are evaluated, and to what.
CARRIER = """
resource "aws_dlm_lifecycle_policy" "e%d" {
  execution_role_arn = "%s${replace(jsonencode([%s]), " ", "␣")}"
  policy_details = local.details
}
"""
MAX_POLICIES = 100
DETAILS = """
locals {
  details = {
    resource_types = ["VOLUME"]
    target_tags    = { a = "b" }
    schedule       = { name = "s", create_rule = { interval = 24 }, retain_rule = { count = 1 } }
  }
}
"""


def by_import(expressions):
    """Each value as JSON text, or None where import refuses."""
    if len(expressions) > MAX_POLICIES:
        return by_import(expressions[:MAX_POLICIES]) + by_import(expressions[MAX_POLICIES:])
    text = DEFINITIONS + DETAILS + "".join(CARRIER % (index, ROLE, each) for index, each in enumerate(expressions))
    table = yaml.load(cli("import", "-", env=NOWHERE, stdin=text).stdout, yaml.CSafeLoader)
    roles = [policy.get("execution_role_arn") for policy in table["snapshot_policies"]]
    return [role and role.removeprefix(ROLE).replace("$${", "${").replace("␣", " ") for role in roles]


def by_tofu(home, folder, expressions):
    """Each value as JSON text, or None where OpenTofu has none."""
    answers = "".join(f'try(base64encode(jsonencode([{each}])), ""),\n' for each in expressions)
    (folder / "main.tf").write_bytes(f"{DEFINITIONS}locals {{\nanswers = [\n{answers}]\n}}\n".encode())
    (folder / "terraform.tfvars.json").write_text(json.dumps(HIDDEN))
    done = subprocess.run(
        [home / "bin" / "tofu", "console", "-no-color"],
        input="local.answers\n",
        cwd=folder,
        env=NOWHERE | {"HOME": str(folder), "TF_CLI_CONFIG_FILE": os.devnull},
        capture_output=True,
        text=True,
        check=False,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    printed = re.findall(r'^  (?:"(.*)"|.*known after apply.*),$', done.stdout, re.MULTILINE)
    return [base64.b64decode(each).decode() or None for each in printed]


def refused(home, folder, expressions):
    """Those that OpenTofu evaluates and import does not. Any other difference fails the test."""
    rows = list(zip(expressions, by_import(expressions), by_tofu(home, folder, expressions), strict=True))
    # Import cannot see that a hidden value makes a whole configuration fail, but such a one was never deployed.
    rows = [(each, ours, theirs) for each, ours, theirs in rows if theirs or "var.hidden" not in each]
    wrong = [f"{each}: {ours}, and not {theirs}" for each, ours, theirs in rows if ours not in (None, theirs)]
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)
    return [each for each, ours, theirs in rows if ours != theirs]


def guarded(expressions):
    return [form % each for each in expressions for form in ("%s", 'try(%s, "failed")', "can(%s)")]


def test_everyday_expressions_have_the_value_that_opentofu_gives(home, tmp_path):
    assert refused(home, tmp_path, EVERYDAY) == []
    assert None not in by_import(EVERYDAY)


def test_tricky_expressions_have_that_value_or_are_refused(home, tmp_path):
    assert len(refused(home, tmp_path, guarded(TRICKY))) < len(TRICKY) * 2


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXPRESSION_SEEDS", "3"))))
def test_random_expressions_have_that_value_or_are_refused(home, tmp_path, seed):
    expressions = guarded(random_expressions(seed, 300))
    assert len(refused(home, tmp_path, expressions)) < len(expressions) / 3
