"""Tests that `undo` and `rollback` restore what a bad table changed, without causing new damage."""

import json
import signal
import subprocess

import pytest
from support.programs import CLI, TABLE, Function, cli, event
from support.queues import URLS, drain
from support.safety import INSTANCE, SNAPSHOT, SWEEP, VOLUME, Account, deleting, rules_for, table_file
from support.samples import DAILY, THEIRS
from support.terminal import on_terminal

TYPES = ["s3:bucket", "ssm:managed-instance", "ec2:volume"]
MAPS = {"Owner": "maps"}
GOOD, BAD = (rules_for("s3:bucket", f"tags: {{{tag}}}") for tag in ("Team: web", "Team: web, Owner: typo"))
EXPIRE = "lifecycle: {id: x, prefix: tmp/, expiration: {days: 7}}"
EXPIRE_DEV = f"match: {{tags: {{Env: dev}}}}, {EXPIRE}"
IN_PROGRESS = "\n# tagwright-undo-in-progress v1: version 2\n"


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def applied(fake, *tables):
    """Stores and applies each table with the CLI, which records the changes in its local journal."""
    for table in tables:
        fake.table(table)
        cli("apply", "--yes", env=fake.env)


def newest_run(account):
    return json.loads(account.run("log", "--json").stdout)["entries"][0]["run"]


@pytest.mark.parametrize("type_name", TYPES)
@pytest.mark.parametrize("flags", [[], ["--summary"]], ids=["whole", "summary"])
def test_undo_fails_and_names_the_next_step_if_a_later_table_sets_the_value_too(account, type_name, flags):
    id = account.add(type_name, MAPS | {"Team": "maps"})
    good = rules_for(type_name, "tags: {Env: prod}")
    account.sweep(
        good, rules_for(type_name, "tags: {Owner: typo, Team: typo}"), rules_for(type_name, "tags: {Owner: typo}")
    )
    done = account.undo(2, *flags, code=1)
    assert "Owner" in done.stdout and "Owner" in done.stderr and "`tagwright undo 2` again" in done.stderr
    assert (account.tags(id)["Owner"], account.tags(id)["Team"]) == ("typo", "maps")
    account.sweep(good)
    account.undo(2)
    assert account.tags(id) == MAPS | {"Team": "maps", "Env": "prod"}


def test_a_hold_in_an_undo_is_no_failure(account):
    account.add("s3:bucket")
    account.sweep(GOOD, rules_for("s3:bucket", "tags: {Backup: daily, Owner: typo}"))
    selected = [{"ConditionType": "STRINGEQUALS", "ConditionKey": "Backup", "ConditionValue": "daily"}]
    account.state["backup_selections"] = [{"SelectionName": "nightly", "ListOfTags": selected}]
    assert "stop_backups: [data]" in account.undo(2).stdout
    assert (account.tags("data"), account.versions[-1]) == ({"Backup": "daily", "Team": "web"}, account.versions[0])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("snapshot_policies: []", DAILY),
        (DAILY, DAILY.replace("[TRUE, true]", "[TRUE, true, daily]")),
        (DAILY, DAILY + "      - {name: often, create_rule: {interval: 1}, retain_rule: {count: 5}}"),
    ],
    ids=["policy", "target", "schedule"],
)
def test_undo_does_not_stop_the_backups_that_the_bad_table_started(account, before, after):
    account.sweep(before, after)
    live = account.policies()
    assert "held" in account.undo(2).stdout
    assert account.policies() == live


@pytest.mark.parametrize(("first", "kept"), [("tags_if_missing: {Owner: '${creator}'}", True), ("tags: {A: b}", False)])
def test_a_creator_stays_if_the_restored_table_would_have_written_it(account, first, kept):
    account.sweep(rules_for("s3:bucket", first))
    account.store(rules_for("s3:bucket", "tags_if_missing: {Owner: '${creator}', Creator: '${creator}'}"))
    account.invoke(event("bucket-created", bucket="data"))
    assert account.tags("data")["Owner"] == "engineer@example.com"
    account.undo(2)
    assert account.tags("data") == ({"Owner": "engineer@example.com"} if kept else {})


def test_undo_gives_back_the_creator_that_the_bad_table_wrote_over_at_creation(account):
    account.sweep(rules_for("s3:bucket", "tags_if_missing: {Owner: '${creator}'}"))
    account.store(BAD)
    account.invoke(event("bucket-created", bucket="data"))
    account.undo(2)
    assert account.tags("data") == {"Owner": "engineer@example.com"}


@pytest.mark.parametrize("type_name", TYPES)
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("tags_if_missing: {Owner: nobody}", "remove_tags: Owner"),
        ("tags_if_missing: {Owner: nobody}", "rename_tags: {from: Owner, to: Onwer}"),
        ("rename_values: {tag: Owner, from: typo, to: Typo}", "tags: {Owner: typo}"),
    ],
    ids=["default after removal", "default after rename", "respelt value"],
)
def test_undo_goes_back_through_a_write_that_only_followed_from_the_bad_table(account, type_name, good, bad):
    id = account.add(type_name, MAPS)
    account.sweep(*(rules_for(type_name, rule) for rule in (good, bad, good)))
    assert account.tags(id)["Owner"] != "maps"
    account.undo(2)
    assert account.tags(id) == MAPS


def test_undo_leaves_a_value_that_a_later_table_or_a_person_chose(account):
    for name in ("data", "edited"):
        account.add("s3:bucket", MAPS, id=name)
    account.sweep(GOOD, BAD, rules_for("s3:bucket", "match: {name: data}, tags: {Owner: legal}"), GOOD)
    account.set_tags("edited", {"Owner": "billing"})
    account.undo(2)
    assert [account.tags(name)["Owner"] for name in ("data", "edited")] == ["legal", "billing"]


def test_a_write_that_two_functions_recorded_is_undone_all_the_way(account):
    account.add("s3:bucket", MAPS | {"Contact": "ada"})
    account.sweep(GOOD, rules_for("s3:bucket", "tags: {Owner: '${tags.Contact}'}"))
    account.set_tags("data", {"Contact": "grace"})
    account.invoke(SWEEP)
    (entries,) = account.state["journal"].values()
    for key, text in list(entries.items()):
        serial = json.loads(text)["serial"]
        entries[key.replace(serial, serial[::-1])] = text.replace(serial, serial[::-1])
    account.undo(2)
    assert account.tags("data")["Owner"] == "maps"


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "copy",
    ["dry_run: true\n" + BAD, BAD.replace("tags:", "dry_run: true, tags:"), BAD + "# reviewed"],
    ids=["dry table", "dry rule", "comment"],
)
def test_undoing_the_bad_version_or_its_copy_does_the_work(account, copy, version):
    account.add("s3:bucket", MAPS)
    account.sweep(GOOD, BAD)
    account.store(copy)
    if version == 3 and "dry_run: true, tags:" in copy:
        assert "run `tagwright undo 2`" in account.undo(version, code=1).stderr
        version = 2
    account.undo(version)
    assert (account.tags("data"), account.versions[-1]) == (MAPS | {"Team": "web"}, account.versions[0])


def test_an_undo_that_was_taken_back_can_be_made_again(account):
    account.add("s3:bucket", MAPS)
    account.sweep(GOOD, BAD)
    for _ in range(2):
        account.undo(2)
        assert account.tags("data")["Owner"] == "maps"
        account.undo("--run", newest_run(account))
        assert account.tags("data")["Owner"] == "typo"


@pytest.mark.parametrize("type_name", TYPES)
def test_a_rename_that_cannot_return_does_not_block_another(account, type_name):
    id = account.add(type_name, {"env": "prod", "team": "prod"})
    account.sweep(rules_for(type_name, "rename_tags: [{from: env, to: Stage}, {to: Team}]"), "")
    account.set_tags(id, {"env": "reused"})
    assert "Stage" in account.undo(1).stdout
    assert account.tags(id) == {"env": "reused", "Stage": "prod", "team": "prod"}


def test_while_an_undo_is_unfinished_the_older_table_only_stops_deletions(account):
    account.add("s3:bucket", {"Env": "prod"}, contents="fresh")
    account.add("ec2:instance", {"Team": "maps"})
    good = rules_for("s3:bucket", EXPIRE_DEV) + rules_for(
        "ec2:volume", "tags_if_missing: {Team: '${parent.tags.Team}'}"
    )
    bad = rules_for("s3:bucket", "tags: {Env: dev}, " + EXPIRE.replace("id: x", "id: bad"))
    account.sweep(good, bad + rules_for("ec2:instance", "tags: {Team: typo}"))
    account.add("ec2:volume", parent=INSTANCE)
    account.versions.append(account.versions[0] + IN_PROGRESS)

    account.invoke(SWEEP)
    assert (account.deleting(), account.tags("data"), account.tags(VOLUME)) == ([], {"Env": "dev"}, {})
    assert "run `tagwright undo 2` first" in account.undo(1, code=1).stderr
    account.undo(2)
    assert account.versions[3:] == [account.versions[0]]
    account.invoke(SWEEP)
    assert (account.deleting(), account.tags("data"), account.tags(VOLUME)) == ([], {"Env": "prod"}, {"Team": "maps"})


def test_a_bucket_that_is_created_during_an_undo_gets_its_creator_afterwards(fake, aws):
    good = rules_for("s3:bucket", "tags: {Team: web}, tags_if_missing: {Owner: '${creator}'}")
    fake.add_bucket("data")
    fake.table(good + IN_PROGRESS)
    with Function(fake.env | URLS) as function:
        assert function.invoke(event("bucket-created", bucket="data")).ok
    assert aws.writes() == []
    fake.table(good)
    with Function(fake.env | URLS) as function:
        drain(aws, function)
    assert fake.tags("data") == {"Team": "web", "Owner": "engineer@example.com"}


@pytest.mark.parametrize(
    "older",
    ["", "dry_run: true\nbuckets: []", "ignore: {buckets: data}\nbuckets: []", "ignore: {buckets: 's3://data'}"],
    ids=["no section", "dry table", "ignored bucket", "table with an error"],
)
def test_undo_stops_a_deletion_that_the_older_table_would_leave_running(account, older):
    account.add("s3:bucket", contents="fresh")
    account.store(older)
    account.sweep(rules_for("s3:bucket", EXPIRE))
    assert account.deleting() == ["tagwright:x"]
    account.undo(2)
    assert (account.deleting(), account.versions[-1]) == ([], account.versions[0])


def test_undo_reaches_the_children_that_inherited_a_wrong_value(account):
    account.add("ec2:instance", {"Team": "maps"})
    good = "resources:\n  - {name: a, types: ['ec2:volume', 'ec2:snapshot'], tags_if_missing: {Team: '${parent.tags.Team}'}}"
    account.sweep(good)
    account.add("ec2:volume", parent=INSTANCE)
    account.add("ec2:snapshot", parent=VOLUME)
    account.sweep(good + "\n  - {name: b, types: 'ec2:instance', tags: {Team: typo}}")
    assert account.tags(SNAPSHOT) == {"Team": "typo"}
    account.undo(2)
    account.invoke(SWEEP)
    assert [account.tags(id) for id in (INSTANCE, VOLUME, SNAPSHOT)] == [{"Team": "maps"}] * 3


@pytest.mark.parametrize("command", ["push", "rollback"])
def test_an_unfinished_undo_is_reported_and_blocks_a_new_table(fake, aws, tmp_path, command):
    for table in (GOOD, BAD, GOOD + IN_PROGRESS):
        fake.table(table)
    assert "tagwright undo 2" in cli("doctor", env=fake.env, code=1).stdout
    arguments = [table_file(tmp_path, GOOD)] if command == "push" else ["--to", 1]
    assert "tagwright undo 2" in cli(command, *arguments, "--yes", env=fake.env, code=1).stderr
    assert len(aws.parameters[TABLE]) == 3
    cli(command, *arguments, "--yes", "--abandon-undo", env=fake.env)
    assert "undo" not in aws.parameters[TABLE][3]


@pytest.mark.parametrize(
    ("third", "reason"),
    [
        (GOOD, "was rolled back"),
        ("dry_run: true\n" + BAD, "was stopped"),
        (BAD.replace("tags:", "dry_run: true, tags:"), "was stopped"),
    ],
)
def test_a_bare_rollback_does_not_bring_the_bad_table_back(fake, aws, third, reason):
    for table in (GOOD, BAD, third):
        fake.table(table)
    said = cli("rollback", "--yes", env=fake.env, code=1).stderr
    assert f"version 2 {reason}" in said and "--to" in said and len(aws.parameters[TABLE]) == 3


def test_rollback_refuses_to_start_a_deletion_on_a_tag_that_the_bad_table_changed(fake, aws):
    fake.add_bucket("data", {"Env": "prod"})
    applied(fake, rules_for("s3:bucket", EXPIRE_DEV), rules_for("s3:bucket", "tags: {Env: dev}"))
    assert "tagwright undo 2" in cli("rollback", "--yes", "--no-plan", env=fake.env, code=1).stderr
    assert len(aws.parameters[TABLE]) == 2


def test_ctrl_c_while_push_stores_the_table_still_says_that_it_was_stored(fake, aws, tmp_path):
    command = [CLI, "push", table_file(tmp_path, GOOD), "--yes"]
    aws.meddle("ssm:PutParameter", lambda _: process.send_signal(signal.SIGINT))
    process = subprocess.Popen(command, env=fake.env, stdout=subprocess.PIPE, text=True)
    assert "Stored as version 1" in process.communicate(timeout=60)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "older",
    [
        "managed_instances: []",
        "dry_run: true\nbuckets: []",
        "ignore: {buckets: data}\n" + rules_for("s3:bucket", f"dry_run: true, {EXPIRE}"),
    ],
    ids=["no section", "dry table", "ignored bucket and dry rule"],
)
def test_rollback_disables_the_deletions_that_the_older_table_would_leave_running(fake, aws, older):
    buckets = [fake.add_bucket(name, lifecycle=[THEIRS]) for name in ("data", "more")]
    fake.table(older)
    applied(fake, rules_for("s3:bucket", EXPIRE))
    assert [deleting(bucket.rules) for bucket in buckets] == [["tagwright:x", "theirs"]] * 2
    assert "tagwright:x" in cli("rollback", "--yes", "--no-plan", env=fake.env).stdout
    assert [deleting(bucket.rules) for bucket in buckets] == [["theirs"]] * 2
    assert aws.parameters[TABLE][2] == aws.parameters[TABLE][0]


@pytest.mark.slow
def test_an_interrupted_undo_says_how_to_finish_and_running_it_again_does(fake, aws):
    fake.add_bucket("data", MAPS)
    applied(fake, GOOD, BAD)
    aws.meddle("ssm:PutParameter", lambda _: process.send_signal(signal.SIGINT))
    command = [CLI, "undo", "2", "--yes"]
    process = subprocess.Popen(command, env=fake.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    said = process.communicate(timeout=60)[1]
    assert (process.returncode, "as version 3" in said, "To finish the undo, run `tagwright undo 2`" in said) == (
        130,
        True,
        True,
    )
    aws.heal()
    cli("undo", 2, "--yes", env=fake.env)
    assert (fake.tags("data"), aws.parameters[TABLE][3:]) == (MAPS | {"Team": "web"}, aws.parameters[TABLE][:1])


@pytest.mark.slow
def test_undo_makes_only_the_changes_it_showed_and_those_that_the_bad_table_made_since(fake):
    shown, edited = fake.add_bucket("shown", MAPS), fake.add_bucket("edited", MAPS)
    applied(fake, GOOD, BAD)
    edited.tags["Owner"] = "billing"

    def meanwhile():
        edited.tags["Owner"] = "typo"
        fake.add_bucket("late", MAPS)
        cli("apply", "late", "--yes", env=fake.env)

    code, screen = on_terminal([CLI, "undo", 2], fake.env, meanwhile=meanwhile)
    assert [shown.tags["Owner"], fake.tags("late")["Owner"], edited.tags["Owner"]] == ["maps", "maps", "typo"]
    assert code == 1 and "tagwright undo 2" in screen


@pytest.mark.slow
def test_undo_fails_if_the_stacks_journal_may_have_more_than_the_local_one(fake, aws):
    fake.add_bucket("data", MAPS)
    applied(fake, GOOD, BAD, GOOD)
    aws.fail("cloudformation:DescribeStacks", 403, "AccessDenied")
    assert "TAGWRIGHT_JOURNAL_TABLE" in cli("undo", 2, "--yes", env=fake.env, code=1).stderr
    assert fake.tags("data")["Owner"] == "maps"
