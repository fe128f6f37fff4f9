"""Tests `terraform record`, and how the function and the CLI read the records."""

import json
import uuid

import pytest
from support.programs import ROOT, cli
from support.states import bucket, state_text
from support.templates import journal_keys

SWEEP = {"sweep": True}
RULES = "buckets: [{name: a, tags: {Team: web}}]"


@pytest.fixture
def dynamo(fake, stack):
    """Gives the account a journal in ministack's DynamoDB."""
    client, name = stack.client("dynamodb"), f"journal-{uuid.uuid4()}"
    client.create_table(TableName=name, BillingMode="PAY_PER_REQUEST", **journal_keys())
    fake.env |= {"AWS_ENDPOINT_URL_DYNAMODB": stack.url, "TAGWRIGHT_JOURNAL_TABLE": name}
    fake.table(RULES)
    return client


def record(fake, *names, flags=(), code=0, **version):
    state = state_text(*map(bucket, names), **version)
    return cli("terraform", "record", "-", *flags, env=fake.env, stdin=state, code=code)


def tagged_by_a_sweep(fake, *names):
    for name in names:
        fake.add_bucket(name)
    assert fake.invoke(SWEEP).ok
    return [name for name in names if fake.tags(name)]


def test_a_record_replaces_only_its_own_states_and_never_a_newer_one(fake, dynamo):
    record(fake, "one", "two", serial=4)
    record(fake, "three", lineage="other")
    record(fake, "two", serial=5)
    assert "serial is 5" in record(fake, "one", serial=4, code=1).stderr
    assert tagged_by_a_sweep(fake, "one", "two", "three") == ["one"]
    name = record(fake, "two", serial=5).stdout.split()[-1].rstrip(".")
    assert name in cli("doctor", env=fake.env, code=None).stdout
    cli("terraform", "record", "--forget", "--name", name, env=fake.env)
    assert tagged_by_a_sweep(fake, "one", "two", "three") == ["one", "two"]
    assert "is not recorded" in record(fake, flags=["--forget"], code=1).stderr
    assert len(json.loads(cli("log", "--json", env=fake.env).stdout)["entries"]) == 3


def test_a_named_state_keeps_its_serial_and_is_forgotten_by_its_name(fake, dynamo):
    record(fake, "one", flags=["--name", "prod"], serial=9)
    shown = json.dumps({"format_version": "1.0", "values": {"root_module": {}}})
    cli("terraform", "record", "-", "--name", "prod", env=fake.env, stdin=shown)
    assert "serial is 9" in record(fake, flags=["--name", "prod"], serial=2, code=1).stderr
    assert "pass --name prod" in record(fake, flags=["--forget"], code=1).stderr


def test_a_name_that_two_states_have_forgets_neither(fake, dynamo, tmp_path):
    for name in ("one", "two"):
        (tmp_path / "terraform.tfstate").write_text(state_text(bucket(name), lineage=name))
        cli("terraform", "record", "terraform.tfstate", env=fake.env, cwd=tmp_path)
    done = cli("terraform", "record", "--forget", "--name", "terraform.tfstate", env=fake.env, code=1)
    assert ("several recorded states" in done.stderr, tagged_by_a_sweep(fake, "one", "two")) == (True, [])


def test_records_of_format_1_still_protect_and_a_later_format_stops_all_changes(fake, dynamo):
    table = fake.env["TAGWRIGHT_JOURNAL_TABLE"]
    items = json.loads((ROOT / "tests/fixtures/terraform-records-v1.json").read_text())
    for item in items:
        dynamo.put_item(TableName=table, Item=item)
    assert tagged_by_a_sweep(fake, "data", "free") == ["free"]
    for item in items:
        dynamo.put_item(
            TableName=table, Item=item | {"entry": {"S": item["entry"]["S"].replace('"format":1', '"format":2')}}
        )
    assert "upgrade tagwright" in fake.invoke({"buckets": ["data"]}).text and fake.tags("data") == {}


def test_a_record_in_aws_replaces_the_copy_on_this_machine(fake, dynamo):
    journal = fake.env.pop("TAGWRIGHT_JOURNAL_TABLE")
    assert "no function sees them" in record(fake, "data").stderr
    fake.env["TAGWRIGHT_JOURNAL_TABLE"] = journal
    fake.add_bucket("data")
    cli("plan", "--check", env=fake.env)
    record(fake, serial=2)
    cli("plan", "--check", env=fake.env, code=3)


@pytest.mark.parametrize(("section", "code", "tags"), [("", 0, {"Team": "web"}), ("terraform: {}\n", 1, {})])
def test_a_stack_that_cannot_be_asked_stops_only_a_table_with_a_terraform_section(fake, aws, section, code, tags):
    fake.add_bucket("data")
    fake.table(section + RULES)
    aws.fail("cloudformation:DescribeStacks", 403, "AccessDenied")
    assert "not checked" in cli("plan", env=fake.env).stderr
    cli("apply", "--yes", env=fake.env, code=code)
    assert fake.tags("data") == tags


def test_records_cost_one_call_for_a_change_and_none_otherwise(fake, aws):
    aws.dynamodb_Query = lambda request: {"Items": [], "Count": 0}
    aws.dynamodb_PutItem = lambda request: {}
    fake.env["TAGWRIGHT_JOURNAL_TABLE"] = "journal"
    fake.table(RULES)
    fake.add_bucket("data")
    # The other query looks for a contested key, at the same time as the change is journalled.
    for queries in (2, 0):
        aws.calls.clear()
        assert fake.invoke({"buckets": ["data"]}).ok
        assert aws.calls.count("dynamodb:Query") == queries
