"""Tests payloads that are a bare CloudTrail record, without EventBridge's envelope."""

import json

import pytest
from support.programs import NOWHERE, cli, event

RULES = "buckets: [{name: a, tags_if_missing: {Owner: '${creator}'}}]"


@pytest.fixture
def record(fake):
    fake.add_bucket("data")
    fake.table(RULES)
    return event("bucket-created", bucket="data")["detail"]


def statuses(payload, env, *more):
    report = json.loads(cli("invoke", "-", "--json", *more, env=env, stdin=json.dumps(payload)).stdout)
    return [resource["status"] for resource in report["resources"]]


def test_a_record_is_handled_like_its_event(fake, record):
    assert statuses(record | {"dry_run": True}, fake.env) == ["changed"] and fake.tags("data") == {}
    assert statuses(record, fake.env) == ["changed"]
    assert fake.tags("data") == {"Owner": "engineer@example.com"}


@pytest.mark.parametrize("change", [{"recipientAccountId": "444455556666"}, {"errorCode": "AccessDenied"}])
def test_another_accounts_record_and_a_failed_call_are_skipped(fake, record, change):
    assert statuses(record | change, fake.env) == ["skipped"] and fake.tags("data") == {}


@pytest.mark.parametrize("field", ["eventSource", "eventName", "eventTime", "awsRegion"])
def test_part_of_a_record_is_an_invalid_payload(fake, record, field):
    del record[field]
    assert "the payload is invalid" in cli("invoke", "-", env=fake.env, stdin=json.dumps(record), code=1).stderr


def test_offline_a_record_creates_its_resource_wherever_it_was_copied_from():
    record = event("bucket-created", bucket="new-logs-dev")["detail"] | {"recipientAccountId": "999988887777"}
    assert statuses(record, NOWHERE, "--demo") == ["changed"]
