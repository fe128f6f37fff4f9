"""What version 1 of each format holds still opens. The files in fixtures/v1 are never rewritten."""

import json

import yaml
from support.programs import ACTIVATION, NOWHERE, ROLE, ROOT, Function, cli
from support.queues import URLS, batch, drain

V1 = ROOT / "tests" / "fixtures" / "v1"


def test_a_table_in_parts(fake, aws):
    aws.parameters.update(json.loads((V1 / "parameters.json").read_text()))
    assert cli("pull", env=fake.env).stdout == (V1 / "rules.yaml").read_text()


def test_an_account_with_markers_rule_ids_and_policy_tags_is_settled_and_can_be_pruned(tmp_path):
    offline = ("--offline", V1 / "account.yaml", "--json")
    planned = json.loads(
        cli("plan", *offline, "--rules", V1 / "rules.yaml", env=NOWHERE | {"TAGWRIGHT_DLM_ROLE_ARN": ROLE}).stdout
    )
    assert [change for each in planned["resources"] for change in each["changes"]] == []
    empty = "{version: 1, buckets: [], managed_instances: [], snapshot_policies: []}"
    cli("invoke", '{"sweep": true}', *offline, "--rules", "-", "--save", tmp_path / "after", env=NOWHERE, stdin=empty)
    after = yaml.safe_load((tmp_path / "after").read_text())
    assert after["buckets"]["web-logs-prod"]["tags"] == {"Owner": "web"}
    assert "lifecycle" not in after["buckets"]["web-logs-prod"]
    assert "tags" not in after["managed_instances"]["mi-0123456789abcdef0"]
    assert [each["definition"]["State"] for each in after["snapshot_policies"].values()] == ["DISABLED"]


def test_a_test_file():
    assert cli("test", V1 / "rules.test.yaml", env=NOWHERE).stdout.endswith("3 passed, 0 failed\n")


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
