"""Tests which changes tagwright leaves to Terraform, given a state, and when it gives a rename up."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from support.fake_aws import ACCOUNT, REGION
from support.safety import SWEEP, VOLUME, Account, by_id, notes, rules_for
from support.states import bucket, managed, state_text, volume

RENAME = "rename_tags: {from: env, to: Environment}"
EXPIRY = "lifecycle: {id: e, prefix: tmp/, expiration: {days: 7}}"
SECRET = "hunter2-made-up"


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def planned(account, *resources, id=VOLUME):
    """Returns one resource's outcome, its own changes and the changes that are left to Terraform."""
    outcome = by_id(account.run("plan", "--json", "--terraform-state", "-", stdin=state_text(*resources)))[id]
    sides = outcome["changes"], outcome.get("terraform", {}).get("changes", [])
    return outcome, *({change["key"]: change["after"] for change in changes} for changes in sides)


@pytest.mark.parametrize(
    ("ignored", "own", "in_source"),
    [
        ("Environment", {"Environment": "prod"}, {"env": None}),
        ("env", {}, {"Environment": "prod"}),
        ("env, Environment", {"Environment": "prod", "env": None}, {}),
    ],
)
def test_a_rename_with_an_ignored_key_loses_no_value(account, ignored, own, in_source):
    account.add("ec2:volume", {"env": "prod"})
    account.store(f"terraform: {{ignored_keys: [{ignored}]}}\n" + rules_for("ec2:volume", RENAME))
    assert planned(account, volume(VOLUME))[1:] == (own, in_source)


def test_nothing_that_is_written_relies_on_an_edit_that_may_never_be_made(account):
    account.add("s3:bucket", {"Env": "prod"}, contents="fresh")
    archive = "lifecycle: {id: a, prefix: a/, transition: {days: 1, storage_class: DEEP_ARCHIVE}}"
    rules = rules_for(
        "s3:bucket",
        "tags: {Env: dev}",
        "exclude: {tags: {Env: test}}, tags: {Tier: '${tags.Env}', Site: north}",
        "exclude: {tags: {Tier: prod}}, " + EXPIRY,
        "match: {tags: {Env: dev}}, " + archive,
    )
    account.store("terraform: {ignored_keys: [Tier, Site]}\n" + rules)
    assert planned(account, bucket(), id="data")[1:] == ({"Site": "north"}, {"Env": "dev"})


@pytest.mark.parametrize(
    ("type_name", "id", "in_state"),
    [
        ("ssm:maintenancewindow", "mw-0123456789abcdef0", {"type_name": "aws_ssm_maintenance_window"}),
        ("ds:directory", "d-1234567890", {"type_name": "aws_directory_service_directory"}),
        ("ec2:natgateway", "nat-0123456789abcdef0", {"type_name": "aws_nat_gateway"}),
        (
            "ec2:key-pair",
            "key-0123456789abcdef0",
            {
                "type_name": "aws_key_pair",
                "arn": f"arn:aws:ec2:{REGION}:{ACCOUNT}:key-pair/deploy-20240101",
                "key_pair_id": "key-0123456789abcdef0",
            },
        ),
    ],
)
def test_a_resource_is_found_by_its_type_and_id(account, type_name, id, in_state):
    account.add(type_name, id=id)
    account.store(rules_for(type_name, "tags: {Team: web}"))
    assert planned(account, managed(name="a", id=id, tags={}, **in_state), id=id)[1:] == ({}, {"Team": "web"})


def test_a_marker_from_before_the_record_is_left_as_it_is(account):
    account.add("ec2:volume")
    account.sweep(rules_for("ec2:volume", "tags: {Team: web}"))
    account.set_tags(VOLUME, {"Team": "maps"})
    account.store(rules_for("ec2:volume", "tags: {Site: north}"))
    assert planned(account, volume(VOLUME))[1:] == ({}, {"Site": "north"})


def test_a_record_from_another_account_protects_nothing(account):
    account.add("ec2:volume")
    account.store(rules_for("ec2:volume", "tags: {Team: web}"))
    assert planned(account, volume(VOLUME, account="444455556666"))[1:] == ({"Team": "web"}, {})


def test_a_secrets_single_tag_is_found_by_its_name(account):
    id = account.add("secretsmanager:secret", id="db-login-AbC123")
    account.store(rules_for("secretsmanager:secret", "tags: {Team: web, Site: north}"))
    tag = managed("aws_secretsmanager_tag", "team", secret_id="db-login", key="Team", region=REGION)
    assert planned(account, tag, id=id)[1:] == ({"Site": "north"}, {"Team": "web"})


def test_a_secrets_partial_arn_does_not_claim_a_shorter_name(account):
    id = account.add("secretsmanager:secret", id="prod-AbC123")
    account.store(rules_for("secretsmanager:secret", "tags: {Team: web}"))
    other = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:prod-db"
    tag = managed("aws_secretsmanager_tag", "team", secret_id=other, key="Team")
    assert planned(account, tag, id=id)[1:] == ({"Team": "web"}, {})


def test_an_edit_that_would_stop_a_backup_is_held_and_one_that_starts_a_backup_is_named(account):
    account.add("ec2:volume", {"env": "prod"})
    selects = [{"ListOfTags": [{"ConditionKey": key, "ConditionValue": "prod"}]} for key in ("env", "Backup")]
    account.state["backup_selections"] = selects
    account.store(rules_for("ec2:volume", RENAME + ", tags: {Backup: prod}"))
    outcome, own, in_source = planned(account, volume(VOLUME))
    assert (outcome["status"], own, in_source) == ("held", {}, {"Backup": "prod"})
    assert "does not cover it until the edit is made" in notes(outcome)


@pytest.mark.parametrize(
    ("tags", "condition", "deletes"),
    [
        ({"env": "dev"}, "match: {tags: {Environment: dev}}", False),
        ({"env": "prod"}, "exclude: {tags: {Environment: prod}}", False),
        ({"env": "dev", "Tier": "tin"}, "match: {tags: {Tier: tin}}", True),
    ],
)
def test_a_deletion_must_match_before_and_after_the_edits(account, tags, condition, deletes):
    account.add("s3:bucket", tags, contents="fresh")
    account.store(rules_for("s3:bucket", RENAME, f"{condition}, {EXPIRY}"))
    assert list(planned(account, bucket(), id="data")[1]) == ["tagwright:e"] * deletes


@pytest.mark.parametrize(("retain", "statuses"), [("yes", ["Disabled"]), ("maybe", [])])
def test_a_running_deletion_stops_if_the_real_tags_exclude_the_bucket(account, retain, statuses):
    account.add("s3:bucket", contents="fresh")
    table = rules_for("s3:bucket", "tags: {Retain: 'no'}", f"exclude: {{tags: {{Retain: 'yes'}}}}, {EXPIRY}")
    account.sweep(table)
    account.set_tags("data", {"Retain": retain})
    assert [rule["Status"] for rule in planned(account, bucket(), id="data")[1].values()] == statuses


def test_the_lifecycle_rules_of_a_cloud_control_bucket_are_terraforms(account):
    account.add("s3:bucket", contents="fresh")
    account.store(rules_for("s3:bucket", EXPIRY))
    theirs = managed("awscc_s3_bucket", "data", bucket_name="data", lifecycle_configuration={"rules": [{"id": "a"}]})
    assert [list(changes) for changes in planned(account, theirs, id="data")[1:]] == [[], ["tagwright:e"]]


@pytest.mark.parametrize(("inline", "is_written"), [("theirs", False), ("tagwright:old", True)])
def test_a_buckets_inline_lifecycle_rules_are_terraforms_unless_they_are_tagwrights(account, inline, is_written):
    account.add("s3:bucket", contents="fresh")
    account.store(rules_for("s3:bucket", EXPIRY))
    _, own, in_source = planned(account, bucket(lifecycle_rule=[{"id": inline}]), id="data")
    assert ("tagwright:e" in own, "tagwright:e" in in_source) == (is_written, not is_written)


def test_a_lifecycle_edit_that_has_been_made_is_no_longer_reported(account):
    twin = {"ID": "theirs", "Status": "Enabled", "Filter": {"Prefix": "tmp/"}, "Expiration": {"Days": 7}}
    account.add("s3:bucket", lifecycle=[twin])
    account.store(rules_for("s3:bucket", EXPIRY))
    outcome, *changes = planned(
        account, managed("aws_s3_bucket_lifecycle_configuration", "l", bucket="data"), id="data"
    )
    assert (outcome["status"], changes) == ("unchanged", [{}, {}])


def test_the_plan_shows_a_rename_as_one_edit_and_a_common_addition_once(account):
    ids = [account.add("ec2:volume", {"env": "a ${b}"} if n == 0 else {}, f"vol-0000000{n}") for n in range(5)]
    account.store(rules_for("ec2:volume", RENAME + ", tags: {Site: north}"))
    state = state_text(*[volume(id) | {"name": f"d{n}"} for n, id in enumerate(ids)])
    lines = [
        " ".join(line.split())
        for line in account.run("plan", "--terraform-state", "-", stdin=state).stdout.splitlines()
    ]
    assert 'aws_ebs_volume.d0 env = "a $${b}" -> Environment = "a $${b}"' in lines
    assert '5 resources in standard input add Site = "north" (default_tags would do, if all may have it)' in lines


def test_fill_and_survey_leave_a_managed_resource_to_the_source(account, tmp_path):
    for n, key in enumerate(["team", "Team", "Team"]):
        account.add("ec2:volume", {key: "web"}, f"vol-0000000{n}")
    account.store(rules_for("ec2:volume", "require_tags: {Owner: '*'}"))
    (tmp_path / "s.tfstate").write_bytes(state_text(volume("vol-00000000")).encode("utf-16"))
    (tmp_path / "a.csv").write_text(f"ARN,Tag: Owner\narn:aws:ec2:{REGION}:{ACCOUNT}:volume/vol-00000000,kim\n")
    flags = "--terraform-state", tmp_path / "s.tfstate"
    outcome = by_id(account.run("fill", tmp_path / "a.csv", "--yes", "--json", *flags))["vol-00000000"]
    assert (outcome["changes"], outcome["terraform"]["changes"][0]["after"]) == ([], "kim")
    said = account.run("survey", "--write", tmp_path / "draft.yaml", *flags).stderr
    assert "Terraform manages 1 resource" in said and "It changes no tag" in said


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (state_text(volume(VOLUME), {"mode": SECRET})[:-9], "cut short"),
        (json.dumps({"version": 4, "resources": SECRET}), "not in the form"),
        (json.dumps({"version": 3, "modules": [SECRET]}), "version 4"),
        (json.dumps({"format_version": "1.2", "planned_values": {"a": SECRET}}), "saved plan"),
        (json.dumps({"lineage": "a", "serial": 1, "encrypted_data": SECRET}), "encrypted"),
        (f"password = {SECRET}", "not valid JSON"),
    ],
)
def test_input_that_is_no_state_is_an_error_that_quotes_none_of_it(account, text, why):
    errors = account.run("plan", "--terraform-state", "-", stdin=text, code=1).stderr
    assert why in errors and SECRET not in errors


def test_a_state_past_the_limit_is_refused_without_being_read(account, tmp_path):
    with (tmp_path / "large.tfstate").open("wb") as sparse:
        sparse.truncate(257 << 20)
    assert "256 MiB" in account.run("plan", "--terraform-state", tmp_path / "large.tfstate", code=1).stderr


def test_a_value_that_keeps_coming_back_is_left_alone_for_thirty_days(account):
    account.add("ec2:volume")
    account.store(rules_for("ec2:volume", "rename_values: {tag: Env, from: prod, to: production}"))
    for expected in ("production", "production", "prod"):
        account.set_tags(VOLUME, {"Env": "prod"})
        account.invoke(SWEEP)
        assert account.tags(VOLUME) == {"Env": expected}
    (finding,) = json.loads(account.run("audit", "--json").stdout)["findings"]
    assert finding["problem"] == "conflict" and "keeps restoring Env=prod" in finding["detail"]

    (entries,) = account.state["journal"].values()
    for number, (key, text) in enumerate(entries.items()):
        time = datetime.now(UTC) - timedelta(days=32 - number)
        entries[key] = json.dumps(json.loads(text) | {"time": time.isoformat()})
    account.invoke(SWEEP)
    assert account.tags(VOLUME) == {"Env": "production"}
