"""Tests the messages that the function sends to SQS, and how it handles a batch of them."""

import json

import pytest
from support.programs import TABLE, Function, event
from support.queues import URLS, batch, drain
from support.samples import BASELINE, NODE, NODES


@pytest.fixture
def function(fake):
    fake.table(BASELINE + NODES)
    with Function(fake.env | URLS) as running:
        yield running


def metrics(function):
    return [line for line in function.log() if "_aws" in line]


def test_a_duplicated_creation_event_gets_tags_now_and_one_follow_up(fake, aws, function):
    bucket, created = fake.add_bucket("data"), event("bucket-created", bucket="data")
    assert [function.invoke(created).statuses for _ in range(2)] == [["changed"], ["unchanged"]]
    assert (fake.tags("data"), bucket.rules) == ({"Env": "prod"}, [])
    assert [each["QueueUrl"] for each in aws.queue] == [URLS["TAGWRIGHT_QUEUE_URL"]]
    assert (drain(aws, function), len(bucket.rules)) == (["bucket"], 1)


def test_a_node_that_never_reports_gets_five_follow_ups(fake, aws, function):
    fake.add_node(NODE)
    for payload in (event("node-registered", node=NODE), {"managed_instances": [NODE]}):
        assert function.invoke(payload).statuses == ["deferred"]
        assert drain(aws, function) == ["managed_instance"] * 5


def test_a_failure_holds_back_only_its_own_group(fake, function):
    fake.add_bucket("full", tags={f"k{n}": "v" for n in range(50)})
    fake.add_bucket("behind"), fake.add_bucket("beside")
    full, behind, beside = (json.dumps({"buckets": [name]}) for name in ("full", "behind", "beside"))
    newer = json.dumps({"version": 4, "work": {}})
    reply = function.invoke(batch(("a", full), ("a", behind), ("b", beside), ("c", "not JSON"), ("d", newer)))
    assert sorted(each["itemIdentifier"] for each in reply.body["batchItemFailures"]) == ["0", "1", "3", "4"]
    assert (fake.tags("behind"), fake.tags("beside")) == ({}, {"Env": "prod"})


def test_a_sweep_uses_its_own_queue_and_resends_what_it_refuses(fake, aws, function):
    buckets = [fake.add_bucket(f"data-{number}") for number in range(25)]
    function.invoke(event("scheduled-sweep"))
    assert {each["QueueUrl"] for each in aws.queue} == {URLS["TAGWRIGHT_SWEEP_QUEUE_URL"]}
    aws.entries_to_refuse = 3
    assert (drain(aws, function).count("bucket"), all(bucket.rules for bucket in buckets)) == (25, True)


def test_a_table_change_that_is_read_stale_is_swept_by_the_later_check(fake, aws, function):
    fake.add_bucket("data")
    function.invoke(event("table-changed"))
    check = next(each for each in aws.queue if each["QueueUrl"] == URLS["TAGWRIGHT_QUEUE_URL"])
    aws.queue.remove(check)
    drain(aws, function)
    fake.table(BASELINE.replace("prod", "test"))
    aws.queue.append(check)
    with Function(fake.env | URLS) as later:
        drain(aws, later)
    assert fake.tags("data") == {"Env": "test"}


def test_a_write_under_a_replaced_table_is_followed_up(fake, aws, function):
    fake.add_bucket("data")
    function.invoke(event("bucket-tags-changed", bucket="data"))
    fake.table(BASELINE.replace("prod", "test"))
    drain(aws, function)
    assert fake.tags("data") == {"Env": "test"}


def test_metrics_count_statuses_repairs_and_an_invalid_table(fake, aws, function):
    fake.add_bucket("data")
    function.invoke(event("bucket-lifecycle-deleted", bucket="data"))
    drain(aws, function)
    fake.table("buckets: [{}]")
    assert not function.invoke(event("table-changed")).ok
    counted = []
    for line in metrics(function):
        (directive,) = line["_aws"]["CloudWatchMetrics"]
        assert (directive["Dimensions"], line["FunctionName"]) == ([["FunctionName"]], "tagwright")
        counted.append({metric["Name"]: line[metric["Name"]] for metric in directive["Metrics"]})
    assert counted == [{"Deferred": 1}, {"Changed": 1, "DriftRepaired": 1}, {"InvalidTable": 1}]


def test_under_sam_local_the_queue_is_not_used(fake, aws, function):
    bucket = fake.add_bucket("data")
    with Function(fake.env | URLS | {"AWS_SAM_LOCAL": "true"}) as local:
        local.invoke(event("bucket-created", bucket="data"))
    assert (aws.queue, len(bucket.rules)) == ([], 1)


@pytest.mark.parametrize("recreated, expected", [(False, "test"), (True, "prod")])
def test_queued_work_is_not_done_with_a_stale_table(fake, aws, function, recreated, expected):
    fake.add_bucket("data")
    fake.table(BASELINE.replace("prod", "test"))
    function.invoke(event("table-changed"))
    if recreated:
        aws.parameters[TABLE].pop()
    else:
        read = aws._parameter
        aws._parameter = lambda name: read(name if ":" in name else f"{name}:1")
    with Function(fake.env | URLS) as worker:
        drain(aws, worker)
    assert fake.tags("data") == {"Env": expected}
