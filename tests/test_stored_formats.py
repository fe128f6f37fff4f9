"""Tests that data from earlier releases can still be read. Never rewrite the files in fixtures/v1 and fixtures/v2."""

import json
import shutil

import pytest
import yaml
from support.moto import moto
from support.programs import ACTIVATION, NOWHERE, ROLE, ROOT, TABLE, Function, cli
from support.queues import URLS, batch, drain
from support.templates import journal_keys

V1 = ROOT / "tests" / "fixtures" / "v1"
V2 = ROOT / "tests" / "fixtures" / "v2"


def test_a_table_in_parts(fake, aws):
    aws.parameters.update(json.loads((V1 / "parameters.json").read_text()))
    assert cli("pull", env=fake.env).stdout == (V1 / "rules.yaml").read_text()


def test_an_account_with_markers_rule_ids_and_policy_tags_is_settled_and_can_be_pruned(tmp_path):
    account = yaml.safe_load((V1 / "account.yaml").read_text())
    account["parameters"] = {TABLE: [(V1 / "rules.yaml").read_text()]}
    (tmp_path / "account.json").write_text(json.dumps(account, default=str))
    stored = cli(
        "plan", "--offline", tmp_path / "account.json", "--json", env=NOWHERE | {"TAGWRIGHT_DLM_ROLE_ARN": ROLE}
    )
    planned = json.loads(stored.stdout)
    offline = ("--offline", V1 / "account.yaml", "--json")
    assert [change for each in planned["resources"] for change in each["changes"]] == []
    empty = "{version: 1, buckets: [], managed_instances: [], snapshot_policies: {name: daily, state: disabled}}"
    cli("invoke", '{"sweep": true}', *offline, "--rules", "-", "--save", tmp_path / "after", env=NOWHERE, stdin=empty)
    after = yaml.safe_load((tmp_path / "after").read_text())
    assert after["buckets"]["web-logs-prod"]["tags"] == {"Owner": "web"}
    assert "lifecycle" not in after["buckets"]["web-logs-prod"]
    assert "tags" not in after["managed_instances"]["mi-0123456789abcdef0"]
    assert [each["definition"]["State"] for each in after["snapshot_policies"].values()] == ["DISABLED"]


def test_a_test_file_passes_once_its_table_has_the_fix_that_the_error_names(tmp_path):
    assert "add `covers: {prefix: log/}`" in cli("test", V1 / "rules.test.yaml", env=NOWHERE, code=1).stderr
    shutil.copytree(ROOT / "events", tmp_path / "events")
    copy = shutil.copytree(V1, tmp_path / V1.relative_to(ROOT))
    fixed = (V1 / "rules.yaml").read_text().replace("min_days: 90}", "min_days: 90, covers: {prefix: log/}}")
    (copy / "rules.yaml").write_text(fixed)
    assert cli("test", copy / "rules.test.yaml", env=NOWHERE).stdout.endswith("3 passed, 0 failed\n")


def test_messages_that_were_in_flight(fake, aws):
    fake.store((V1 / "rules.yaml").read_text())
    fake.add_bucket("web-logs-prod")
    nodes = [aws.add_node(number, ACTIVATION) for number in range(51)]
    with Function(fake.env | URLS | {"TAGWRIGHT_DLM_ROLE_ARN": ROLE}) as function:
        for body in (V1 / "messages.jsonl").read_text().splitlines():
            assert function.invoke(batch(("group", body))).body["batchItemFailures"] == [], body
        drain(aws, function)
    assert fake.tags("web-logs-prod") == {"DataClass": "logs", "Team": "web", "Owner": "engineer@example.com"}
    assert ({fake.tags(node)["Location"] for node in nodes}, len(aws.policies)) == ({"warehouse"}, 1)


def changes(report):
    return [change for each in json.loads(report.stdout)["resources"] for change in each["changes"]]


def test_an_organization_with_markers_on_every_type_is_settled():
    assert changes(cli("plan", "--json", "--offline", V2 / "organization.yaml", env=NOWHERE)) == []


def test_markers_on_other_types_still_claim_their_tags():
    places = "accounts: {regions: [eu-north-1, us-east-1], ids: '200000000001'}"
    table = f"version: 1\n{places}\nresources: [{{name: prune, types: ['ec2:*', sqs]}}]"
    plan = cli("plan", "--json", "--offline", V2 / "organization.yaml", "--rules", "-", env=NOWHERE, stdin=table)
    pruned = {
        (each["type"], change["key"]) for each in json.loads(plan.stdout)["resources"] for change in each["changes"]
    }
    # The SQS queue's `Account` tag is not pruned. It existed before tagwright overwrote it, so the marker omits it.
    assert pruned == {("ec2:instance", "Account"), ("ec2:volume", "Account")}


def test_an_offline_journal_undoes_a_whole_organization(tmp_path):
    cli("undo", 2, "--yes", "--offline", V2 / "organization.yaml", "--save", tmp_path / "after", env=NOWHERE)
    before, after = (yaml.safe_load(path.read_text())["places"] for path in (V2 / "untouched.yaml", tmp_path / "after"))
    for place in before:
        assert after[place]["resources"] == before[place]["resources"]
        assert after[place]["buckets"] == before[place]["buckets"]


@pytest.mark.slow
def test_items_in_dynamodb_are_listed_and_undone(fake):
    recorded = json.loads((V2 / "journal-items.json").read_text())
    fake.add_bucket("data", recorded["tags"])
    for text in recorded["tables"]:
        fake.store(text)
    with moto() as server:
        dynamo = server.client("dynamodb")
        dynamo.create_table(TableName="journal", BillingMode="PAY_PER_REQUEST", **journal_keys())
        for item in recorded["items"]:
            dynamo.put_item(TableName="journal", Item=item)
        env = fake.env | {"AWS_ENDPOINT_URL_BACKUP": server.url}
        env |= {"AWS_ENDPOINT_URL_DYNAMODB": server.url, "TAGWRIGHT_JOURNAL_TABLE": "journal"}
        assert "Owner=robin -> typo" in cli("log", "--at", 2, env=env).stdout
        cli("undo", 2, "--yes", env=env)
    assert fake.all_tags("data") == {"Owner": "robin", "squad": "web"}


def test_messages_for_another_account_that_were_in_flight(fake, aws):
    fake.store((V2 / "queued-rules.yaml").read_text())
    aws.add_member("200000000001", "web", "Workloads")
    nodes = [aws.add_node(number, ACTIVATION) for number in (1, 2)]
    with Function(fake.env | URLS) as function:
        for body in (V2 / "messages.jsonl").read_text().splitlines():
            assert function.invoke(batch(("group", body))).body["batchItemFailures"] == [], body
        drain(aws, function)
    assert [fake.tags(node) for node in nodes] == [{"Account": "web"}] * 2


def without_new_fields(new, old):
    if isinstance(old, dict):
        return {field: without_new_fields(new[field], old[field]) for field in old}
    if isinstance(old, list):
        return [without_new_fields(*pair) for pair in zip(new, old, strict=True)]
    return new


def test_an_audit_keeps_every_field_and_value():
    recorded = json.loads((V2 / "audit.json").read_text())
    audit = json.loads(cli("audit", "--json", "--offline", V2 / "organization.yaml", env=NOWHERE).stdout)
    assert without_new_fields(audit, recorded) == recorded
