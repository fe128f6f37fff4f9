"""Tests the journal, using moto for DynamoDB and the fake AWS server for the other services."""

import json
import shutil
import time
import uuid

import pytest
import yaml
from support.fake_aws import iso
from support.moto import moto
from support.programs import NOWHERE, ROOT, TABLE, Function, cli, event
from support.queues import URLS, drain
from support.templates import journal_keys

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("journal")]
SWEEP = {"sweep": True}
GOOD, BAD = "buckets: [{name: a, tags: {Env: prod}}]", "buckets: [{name: a, tags: {Env: prod, Owner: typo}}]"
ABORT = "buckets: [{name: a, lifecycle: {id: a, abort_incomplete_multipart_upload_days: 7}}]"


@pytest.fixture(scope="module")
def server():
    with moto() as running:
        yield running


class Journal:
    def __init__(self, fake, server):
        self.fake, self.dynamo, self.name = fake, server.client("dynamodb"), f"journal-{uuid.uuid4()}"
        self.dynamo.create_table(TableName=self.name, BillingMode="PAY_PER_REQUEST", **journal_keys())
        fake.env |= {"AWS_ENDPOINT_URL_DYNAMODB": server.url, "AWS_ENDPOINT_URL_BACKUP": server.url}
        fake.env |= {"TAGWRIGHT_JOURNAL_TABLE": self.name}

    def swept(self, *tables):
        for table in tables:
            self.fake.table(table)
            assert self.fake.invoke(SWEEP).ok

    def cli(self, *arguments, code=0):
        return cli(*arguments, env=self.fake.env, code=code)

    def entries(self, *arguments):
        return json.loads(self.cli("log", "--json", *arguments).stdout)["entries"]

    def items(self):
        return [
            item for page in self.dynamo.get_paginator("scan").paginate(TableName=self.name) for item in page["Items"]
        ]

    def edit_entries(self, **fields):
        for item in self.items():
            item["entry"]["S"] = json.dumps(json.loads(item["entry"]["S"]) | fields)
            self.dynamo.put_item(TableName=self.name, Item=item)


@pytest.fixture
def journal(fake, server):
    return Journal(fake, server)


@pytest.fixture
def harmed(journal, fake):
    """A journal in which table version 2 overwrote a bucket's Owner tag, and version 3 is the good table again."""
    fake.add_bucket("data", {"Owner": "maps"})
    journal.swept(GOOD, BAD, GOOD)
    return journal


def test_an_undo_refuses_to_store_a_table_that_was_undone(harmed):
    harmed.cli("undo", 2, "--yes")
    done = harmed.cli("undo", 3, code=1)
    assert "would store version 2 again, and that table was undone before" in done.stderr


def test_each_way_of_looking_finds_its_entries_and_a_sweep_spreads_over_the_shards(journal, fake):
    for number in range(40):
        fake.add_bucket(f"data-{number}")
    journal.swept(GOOD, BAD)
    (run,) = {entry["run"] for entry in journal.entries("--at", 2)}
    assert [len(journal.entries(*way)) for way in ([], ["--run", run], ["data-7"], ["data-7", "--at", 1])] == [
        80,
        40,
        2,
        1,
    ]
    assert journal.entries("--since", iso(time.time() + 60)) == []
    for key in ("time_shard", "version_shard", "run_shard"):
        assert len({item[key]["S"][-1] for item in journal.items()}) > 5
    assert "40 changes" in journal.cli("undo", code=2).stdout


def test_a_bucket_with_a_thousand_lifecycle_rules_is_recorded_and_undone(journal, fake):
    fake.add_bucket("data")
    move = {"days": 30, "storage_class": "GLACIER"}
    rules = [{"id": f"r{n}", "prefix": f"{n}/" + "x" * 700, "transition": move} for n in range(1000)]
    journal.swept("buckets: " + json.dumps([{"name": "a", "lifecycle": rules}]), "")
    assert [len(entry["changes"]) for entry in journal.entries("data")] == [1000]
    journal.cli("undo", 1, "--yes")
    assert fake.lifecycle("data") == []


def test_undo_stores_the_last_table_with_other_rules(journal, fake, aws):
    fake.add_bucket("data", {"Owner": "maps"})
    journal.swept(GOOD)
    fake.table("bukets: []")
    journal.swept("dry_run: true\n" + BAD, BAD + " # live")
    assert "version 1 replaces it" in journal.cli("undo", 4, "--yes").stdout
    assert (aws.parameters[TABLE][-1], fake.tags("data")) == (
        aws.parameters[TABLE][0],
        {"Env": "prod", "Owner": "maps"},
    )


def test_a_run_from_a_file_is_undone_by_its_id_and_so_is_that_undo(journal, fake, tmp_path):
    fake.add_bucket("data", {"Owner": "maps"})
    (tmp_path / "bad.yaml").write_text("version: 1\n" + BAD)
    journal.cli("apply", "--yes", "--rules", tmp_path / "bad.yaml")
    for owner in ("maps", "typo"):
        journal.cli("undo", "--yes", "--run", journal.entries()[0]["run"])
        assert fake.tags("data")["Owner"] == owner


def test_what_the_stored_table_ignores_is_put_back_too(journal, fake):
    fake.add_bucket("data", {"Owner": "maps"})
    journal.swept(BAD, BAD + "\nignore: {buckets: data}")
    journal.cli("undo", 1, "--yes")
    assert fake.all_tags("data") == {"Owner": "maps"}


def test_a_renamed_value_stays_if_its_old_key_cannot_return(journal, fake, aws):
    for name in ("plain", "reused"):
        fake.add_bucket(name, {"env": "prod"})
    journal.swept("buckets: [{name: a, rename_tags: {from: env, to: Environment}}]", "")
    aws.buckets["reused"].tags["env"] = "other"
    journal.cli("undo", 1, "--yes")
    assert (fake.tags("plain"), fake.tags("reused")) == ({"env": "prod"}, {"env": "other", "Environment": "prod"})


def test_a_copy_stays_if_it_is_the_last_one(journal, fake, aws):
    for name in ("plain", "tidied"):
        fake.add_bucket(name, {"env": "prod"})
    journal.swept("buckets: [{name: a, rename_tags: {from: env, to: Environment, keep_old: true}}]", "")
    del aws.buckets["tidied"].tags["env"]
    journal.cli("undo", 1, "--yes")
    assert (fake.tags("plain"), fake.tags("tidied")) == ({"env": "prod"}, {"Environment": "prod"})


def test_a_second_undo_leaves_a_value_that_someone_set_again(harmed, fake, aws):
    harmed.cli("undo", 2, "--yes")
    aws.buckets["data"].tags["Owner"] = "typo"
    harmed.cli("undo", 2, "--yes")
    assert fake.tags("data")["Owner"] == "typo"


def test_undo_says_what_the_table_that_it_stores_will_do(journal, fake):
    journal.swept("buckets: [{name: a, match: {name: new}, tags: {Env: prod}}]")
    fake.add_bucket("data", {"Owner": "maps"})
    journal.swept(
        "buckets: [{name: a, tags: {Owner: typo}}]", "dry_run: true\nbuckets: [{name: a, tags: {Owner: typo}}]"
    )
    fake.add_bucket("new")
    asked = journal.cli("undo", 2, code=1)
    assert "version 1 does not, so it will act" in asked.stderr
    assert "Env" in asked.stdout.partition("version 1 also does this")[2]


def test_explain_and_rollback_know_what_was_overwritten(journal, fake):
    fake.add_bucket("data", {"Owner": "maps"})
    journal.swept(GOOD, BAD)
    (row,) = [line for line in journal.cli("explain", "data").stdout.splitlines() if "Owner=typo" in line]
    assert "overwritten" in row and "under version 2, over `maps`" in row
    assert "the 1 change that version 2 made" in journal.cli("rollback", "--yes").stderr


@pytest.mark.parametrize(
    ("arguments", "fields", "said"),
    [
        ([9], {}, "there is no version 9"),
        (["--run", "0123456789ab"], {}, "no change made by run `0123456789ab`"),
        ([2], {"format": 2}, "a newer tagwright wrote"),
        ([2], {"type": "quantum:widget"}, "does not know"),
        ([2], {"expires": "2020-01-01T00:00:00Z"}, "they have expired"),
        ([2], {"rules_hash": "of a namesake"}, "no change by version 2"),
    ],
)
def test_nothing_is_written_on_a_guess(harmed, fake, aws, arguments, fields, said):
    harmed.edit_entries(**fields)
    assert said in harmed.cli("undo", "--yes", *arguments, code=1).stderr
    assert (fake.tags("data")["Owner"], len(aws.parameters[TABLE])) == ("typo", 3)


@pytest.mark.parametrize(("kept_from", "said"), [(3, "no longer keeps version 2"), (2, "from before version 2")])
def test_a_version_that_parameter_store_has_dropped(journal, fake, aws, kept_from, said):
    fake.add_bucket("data", {"Owner": "maps"})
    journal.swept(GOOD, BAD, BAD + " # again")

    def without_the_oldest(body):
        return json.dumps(
            {"Parameters": [each for each in json.loads(body)["Parameters"] if each["Version"] >= kept_from]}
        )

    aws.meddle("ssm:GetParameterHistory", without_the_oldest)
    assert said in journal.cli("undo", 2, "--yes", code=1).stderr
    assert (fake.tags("data")["Owner"], len(aws.parameters[TABLE])) == ("typo", 3)


def test_a_journal_that_is_not_there_fails_and_nothing_is_written(journal, fake):
    fake.add_bucket("data")
    fake.table(GOOD)
    journal.dynamo.delete_table(TableName=journal.name)
    reply = fake.invoke(SWEEP)
    assert (reply.ok, "skipped, because the journal must" in reply.text, fake.tags("data")) == (False, True, {})
    assert "the journal's table does not exist" in journal.cli("doctor", code=1).stdout


def test_a_change_that_cannot_be_recorded_is_not_made(fake, aws):
    aws.dynamodb_Query = lambda request: {"Items": [], "Count": 0}
    aws.fail("dynamodb:PutItem", 400, "AccessDeniedException")
    fake.env["TAGWRIGHT_JOURNAL_TABLE"] = "journal"
    fake.add_bucket("data")
    fake.table(GOOD)
    reply = fake.invoke(SWEEP)
    assert (reply.ok, "must record it first" in reply.text, fake.tags("data")) == (False, True, {})


@pytest.mark.parametrize(
    ("status", "code", "results"), [(403, "AccessDenied", []), (500, "InternalError", ["unknown"])]
)
def test_a_refused_write_is_no_change_and_an_unanswered_one_may_be(journal, fake, aws, status, code, results):
    fake.add_bucket("data")
    fake.table(GOOD)
    aws.fail("s3control:TagResource", status, code)
    assert not fake.invoke(SWEEP).ok
    assert [change["result"] for entry in journal.entries() for change in entry["changes"]] == results


def test_a_contested_key_is_held_for_an_hour_and_the_others_go_on(journal, fake, aws):
    fake.add_bucket("data")
    fake.table(BAD)
    with Function(fake.env) as function:
        for _ in range(6):
            assert function.invoke(SWEEP).statuses == ["changed"]
            aws.buckets["data"].tags["Owner"] = "theirs"
        del aws.buckets["data"].tags["Env"]
        assert function.invoke(SWEEP).statuses == ["held"]
        assert fake.tags("data") == {"Env": "prod", "Owner": "theirs"}
        assert [line["Contested"] for line in function.log() if "Contested" in line] == [1]
        journal.edit_entries(time=iso(time.time() - 3601))
        assert function.invoke(SWEEP).statuses == ["changed"]


THEIRS = {
    "ID": "keep",
    "Status": "Enabled",
    "Filter": {"Prefix": "a/"},
    "Transitions": [{"Days": 30, "StorageClass": "GLACIER"}],
}
AS_RECORDED = {
    "ID": "keep",
    "Status": "Enabled",
    "Filter": {"Prefix": "a/"},
    "Transition": {"Days": "30", "StorageClass": "GLACIER"},
}


@pytest.mark.parametrize(
    ("call", "written", "seconds_ago", "said"),
    [
        ("PutBucketLifecycle", AS_RECORDED, 5, None),
        ("PutBucketLifecycle", AS_RECORDED | {"Status": "Disabled"}, 5, "lacks their lifecycle rules"),
        ("PutBucketLifecycle", [AS_RECORDED, AS_RECORDED | {"ID": "more"}], 290, "more"),
        ("PutBucketLifecycle", AS_RECORDED | {"ID": "more"}, 310, None),
        ("PutBucketLifecycle", AS_RECORDED | {"ID": "more"}, -5, None),
        ("PutBucketLifecycle", None, 5, "CloudTrail does not say"),
        ("DeleteBucketLifecycle", None, 5, "which they left out"),
    ],
)
def test_a_lost_lifecycle_change_is_reported_by_its_follow_up(journal, fake, aws, call, written, seconds_ago, said):
    fake.add_bucket("data", lifecycle=[THEIRS])
    journal.swept(ABORT)
    change = event("bucket-lifecycle-deleted", bucket="data")
    change["detail"] |= {"eventName": call, "eventTime": iso(time.time() - seconds_ago)}
    change["detail"]["requestParameters"] |= {"LifecycleConfiguration": {"Rule": written}} if written else {}
    with Function(fake.env | URLS) as function:
        function.invoke(change)
        drain(aws, function)
        notes = [note for line in function.log() for note in line.get("notes", []) if "may have replaced" in note]
        assert [said in note for note in notes] == [True] * (said is not None)
        assert sum(line.get("LostLifecycleChange", 0) for line in function.log()) == len(notes)


def test_max_overwrites_needs_a_whole_plan(fake, aws):
    fake.add_bucket("data")
    fake.add_bucket("unread")
    fake.table(GOOD)
    aws.fail("s3control:ListTagsForResource", 400, "InvalidArgument", times=1)
    assert "could not read everything" in cli("apply", "--yes", "--max-overwrites", 9, env=fake.env, code=1).stderr
    assert aws.writes() == []
    assert "recorded on this machine" in cli("apply", "--yes", "--max-overwrites", 0, env=fake.env).stderr


def test_an_offline_journal_of_format_1_opens_and_is_undone(tmp_path):
    account = shutil.copy(ROOT / "tests" / "fixtures" / "journal-1.yaml", tmp_path)
    cli("undo", 2, "--yes", "--offline", account, "--save", account, env=NOWHERE)
    after = yaml.safe_load((tmp_path / "journal-1.yaml").read_text())
    assert (after["buckets"]["data"]["tags"]["Owner"], len(after["parameters"][TABLE])) == ("maps", 4)
    assert [rule["ID"] for rule in after["buckets"]["data"]["lifecycle"]] == ["tagwright:a"]
    assert "Plan: 1 unchanged" in cli("undo", 2, "--offline", account, env=NOWHERE).stdout


@pytest.mark.parametrize(("local", "written"), [({"AWS_SAM_LOCAL": "true"}, {"Env": "prod"}), ({}, {})])
def test_sam_locals_placeholder_for_the_table_is_no_journal(fake, local, written):
    fake.add_bucket("data")
    fake.table("buckets: [{name: a, tags: {Env: prod}}]")
    with Function(fake.env | {"TAGWRIGHT_JOURNAL_TABLE": "JournalTable"} | local) as function:
        function.invoke({"buckets": ["data"]})
    assert fake.tags("data") == written
