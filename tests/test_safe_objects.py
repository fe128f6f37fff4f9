"""Tests that a mistake in the rules table cannot delete or archive objects, or leave a deleting rule running."""

import json

import pytest
from support.fake_aws import ACCOUNT, REGION
from support.programs import CLI, NOWHERE, TABLE, cli, event
from support.safety import Account, by_id, deleting, is_refused_as_a_file, notes, release, rules_for, table_file
from support.samples import DATA, EXPIRY, THEIRS
from support.terminal import on_terminal

EXPIRE = "lifecycle: {id: x, prefix: tmp/, expiration: {days: 7}}"
RUNNING = rules_for("s3:bucket", EXPIRE)
OURS = {"ID": "tagwright:x", "Status": "Enabled", "Filter": {"Prefix": "tmp/"}, "Expiration": {"Days": 7}}
ABANDONING = {
    "no section": "managed_instances: []",
    "only tag rules": "resources: [{name: a, types: 's3:bucket', tags: {Team: web}}]",
    "dry table": "dry_run: true\n" + RUNNING,
    "dry rule": rules_for("s3:bucket", f"dry_run: true, {EXPIRE}"),
    "ignored name": "ignore: {buckets: 'da*'}\n" + RUNNING,
    "ignored ARN": "ignore: {resources: 'arn:aws:s3:::data'}\n" + RUNNING,
    "dropped region": f"accounts: {{ids: ['{ACCOUNT}'], regions: [eu-west-1]}}\n" + RUNNING,
    "dropped account": f"accounts: {{ids: ['444455556666'], regions: [{REGION}]}}\n" + RUNNING,
}


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


@pytest.fixture
def running(fake):
    """Returns a bucket that already has the stored table's deleting lifecycle rule."""
    fake.table(RUNNING)
    return fake.add_bucket("data", lifecycle=[OURS])


@pytest.mark.parametrize(
    ("first", "exclusion", "tags"),
    [
        ("rename_values: {tag: Stage, from: live, to: production}", "tags: {Stage: live}", {"Stage": "live"}),
        ("rename_values: {tag: Stage, to: live}", "tags: {Stage: {regex: 'LIVE|UAT'}}", {"Stage": "LIVE"}),
        ("rename_tags: {from: keep, to: Retain}", "tags: {keep: '*'}", {"keep": "always"}),
        ("rename_tags: {to: Retain}", "tags: {retain: always}", {"retain": "always"}),
        ("match: {name: data}, remove_tags: keep", "tags: {keep: '*'}", {"keep": "always"}),
        ("tags: {Team: web}", "tags: {'Keep*': '*'}", {"KeepUntil": "2040"}),
        ("tags: {Team: web}", "name: 's3://data/'", {}),
        ("tags: {Team: web}", "name: 'arn:aws:s3:::data'", {}),
        ("tags: {Team: web}", "name: 'other, data'", {}),
        ("tags: {Team: web}", "arn: data", {}),
    ],
)
@pytest.mark.parametrize("section", ["buckets", "resources"])
def test_a_stored_exclusion_that_cannot_match_still_spares_its_bucket(account, section, first, exclusion, tags):
    account.add("s3:bucket", tags, contents="fresh")
    account.add("s3:bucket", id="scratch", contents="fresh")
    expiry = f"exclude: {{{exclusion}}}, {EXPIRE}"
    if section == "buckets":
        table = rules_for("s3:bucket", first, expiry)
    else:
        table = f"resources: [{{name: first, types: 's3:bucket', {first}}}]\n" + rules_for("s3:bucket", expiry)
    assert is_refused_as_a_file(table)
    report = account.sweep(table)
    assert (report["data"]["status"], account.deleting()) == ("held", [])
    assert account.deleting("scratch") == ["tagwright:x"]


@pytest.mark.parametrize("entry", ["buckets: 's3://data'", "buckets: 'arn:aws:s3:::data'", "resources: 's3://data'"])
def test_a_stored_ignore_entry_that_cannot_match_still_spares_its_bucket(account, entry):
    for name in ("data", "scratch"):
        account.add("s3:bucket", {"Team": "maps"}, id=name, contents="fresh")
    report = account.sweep(f"ignore: {{{entry}}}\n" + rules_for("s3:bucket", f"tags: {{Team: web}}, {EXPIRE}"))
    assert (report["data"]["status"], account.deleting(), account.tags("data")) == ("held", [], {"Team": "maps"})
    assert (account.deleting("scratch"), account.tags("scratch")) == (["tagwright:x"], {"Team": "web"})


@pytest.mark.parametrize(
    "mistake",
    [
        "exclude: {name: 's3://data'}, tags: {Team: web}",
        "exclude: {tags: {'Legal*': '*'}}, tags: {Team: web}",
        "lifecycle: {id: y, transition: {days: 30, storage_class: GLACIER}}",
        "lifecycle: {id: y, prefix: a/, expiration: {days: 9}, expire_existing: {buckets: data, min_days: 9}}",
        "lifecycle: [{id: y, prefix: a/, expiration: {days: 9}}, {id: z, prefix: a/b/, expiration: {days: 99}}]",
    ],
)
def test_a_stored_table_with_an_error_still_stops_a_deletion_and_doctor_lists_the_error(fake, running, mistake):
    fake.age("data")
    fake.table(rules_for("s3:bucket", "tags: {Checked: today}", mistake))
    fake.converge(DATA)
    assert (deleting(running.rules), running.tags["Checked"]) == ([], "today")
    assert "line 2 has an error" in cli("doctor", env=fake.env, code=1).stdout


def test_doctor_does_not_call_a_stored_table_with_an_error_valid(fake):
    fake.table("ignore: {buckets: 's3://data'}")
    assert "is valid" not in cli("doctor", env=fake.env, code=1).stdout


@pytest.mark.parametrize("contents", ["old", "fresh"])
@pytest.mark.parametrize("storage_class", ["GLACIER", "DEEP_ARCHIVE"])
@pytest.mark.parametrize("no_filter", ["", "prefix: '', ", "object_size_greater_than: 0, "])
def test_archiving_a_whole_bucket_is_held_until_all_objects_is_added(account, no_filter, storage_class, contents):
    account.add("s3:bucket", contents=contents)
    fields = f"{no_filter}transition: {{days: 30, storage_class: {storage_class}}}"
    line = release(account.sweep(EXPIRY % fields)["data"], "all_objects")
    assert "lifecycle" not in account.resource("data")
    account.sweep(EXPIRY % f"{fields}, {line}")
    assert account.resource("data")["lifecycle"][0]["Transitions"][0]["StorageClass"] == storage_class


def test_consent_without_covers_keeps_a_running_rule_and_starts_no_other(account):
    account.add("s3:bucket", lifecycle=[OURS])
    account.add("s3:bucket", id="other")
    fields = "prefix: tmp/, expiration: {days: 7}, expire_existing: {buckets: '*', min_days: 7}"
    report = account.sweep(EXPIRY % fields)
    assert (report["data"]["status"], account.deleting()) == ("unchanged", ["tagwright:x"])
    assert (report["other"]["status"], account.deleting("other")) == ("held", [])
    account.sweep((EXPIRY % fields).replace("id: x", "id: renamed").replace("tmp/", "data/"))
    assert account.deleting() == []


@pytest.mark.parametrize(("current", "noncurrent"), [(20, 3), (200, 2)])
def test_the_printed_consent_limits_current_objects_and_old_versions_apart(account, current, noncurrent):
    account.add("s3:bucket", versioning="enabled")
    fields = "prefix: a/, expiration: {days: %d}, noncurrent_version_expiration: {days: %d}"
    line = release(account.sweep(EXPIRY % (fields % (200, 3)))["data"], "expire_existing")
    assert "min_days: 200, min_noncurrent_days: 3" in line
    account.sweep(EXPIRY % f"{fields % (200, 3)}, {line}")
    (agreed,) = account.resource("data")["lifecycle"]
    account.store(EXPIRY % f"{fields % (current, noncurrent)}, {line}")
    account.invoke(DATA, code=None)
    assert (account.deleting(), account.resource("data")["lifecycle"]) == (["tagwright:x"], [agreed])


def test_consent_for_old_versions_does_not_cover_current_objects(account):
    account.add("s3:bucket", versioning="enabled")
    fields = "prefix: a/, noncurrent_version_expiration: {days: 3}"
    fields += ", " + release(account.sweep(EXPIRY % fields)["data"], "expire_existing")
    account.sweep(EXPIRY % fields)
    assert account.deleting() == ["tagwright:x"]
    account.store(EXPIRY % f"{fields}, expiration: {{days: 30}}")
    account.invoke(DATA, code=None)
    assert "Expiration" not in account.resource("data")["lifecycle"][0]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, "prefix: raw/2031/, expiration: {days: 399}"),
        ({}, "all_objects: true, expiration: {days: 30}"),
        ({}, "tags: {Temporary: 'yes'}, expiration: {days: 30}"),
        ({"Filter": {"Tag": {"Key": "Keep", "Value": "yes"}}}, "prefix: a/, expiration: {days: 30}"),
        ({"Expiration": {"Date": "2090-01-01T00:00:00Z"}}, "prefix: raw/, expiration: {days: 30}"),
        (
            {"NoncurrentVersionExpiration": {"NoncurrentDays": 90}},
            "prefix: r, noncurrent_version_expiration: {days: 1}",
        ),
    ],
)
def test_a_new_bucket_keeps_its_owners_longer_rule_until_the_table_consents(account, theirs, ours):
    account.add("s3:bucket", contents="fresh", lifecycle=[THEIRS | theirs])
    account.store(EXPIRY % ours)
    held = account.invoke(event("bucket-created", bucket="data"))["data"]
    assert account.deleting() == ["theirs"] and "someone else's rule theirs" in notes(held)
    account.sweep(EXPIRY % f"{ours}, {release(held, 'expire_existing')}")
    assert account.deleting() == ["tagwright:x", "theirs"]


@pytest.mark.parametrize("theirs", [{"Status": "Disabled"}, {"Filter": {"Prefix": "b/"}}, {"Expiration": {"Days": 7}}])
def test_an_owners_rule_that_loses_nothing_holds_nothing(account, theirs):
    account.add("s3:bucket", contents="fresh", lifecycle=[THEIRS | theirs])
    account.sweep(EXPIRY % "prefix: raw/, expiration: {days: 7}")
    assert "tagwright:x" in account.deleting()


def test_the_shorter_of_two_rules_is_held_only_on_the_buckets_that_get_both(account):
    for name in ("data", "docs"):
        account.add("s3:bucket", id=name, contents="fresh")
    longer = "match: {name: '*a'}, lifecycle: {id: legal, prefix: tmp/legal/, expiration: {days: 365}}"
    report = account.sweep(rules_for("s3:bucket", f"match: {{name: 'd*'}}, {EXPIRE}", longer))
    assert (report["data"]["status"], account.deleting()) == ("held", ["tagwright:legal"])
    assert account.deleting("docs") == ["tagwright:x"]


@pytest.mark.parametrize("tag", [{"tagwright:ignore": ""}, {"Tagwright_Ignore": "legal hold"}])
def test_the_ignore_tag_disables_our_deleting_rules_and_changes_nothing_else(account, tag):
    old_versions = {"ID": "tagwright:v", "Status": "Enabled", "Filter": {"Prefix": "v/"}}
    abort = old_versions | {"ID": "tagwright:abort", "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}}
    old_versions["NoncurrentVersionExpiration"] = {"NoncurrentDays": 1}
    account.add("s3:bucket", tag, lifecycle=[OURS, old_versions, abort, THEIRS])
    account.sweep(rules_for("s3:bucket", f"tags: {{Team: web}}, {EXPIRE}"))
    bucket = account.resource("data")
    assert (account.deleting(), bucket["tags"], len(bucket["lifecycle"])) == (["theirs"], tag, 4)
    assert abort in bucket["lifecycle"]


@pytest.mark.parametrize("flags", [[], ["--no-plan"]], ids=["plan", "no plan"])
@pytest.mark.parametrize("way", ABANDONING)
def test_push_refuses_to_abandon_a_deleting_rule_unless_told_to(fake, aws, running, tmp_path, way, flags):
    file = table_file(tmp_path, ABANDONING[way])
    done = cli("push", file, "--yes", *flags, env=fake.env, code=1)
    assert "--leave-running" in done.stderr and f"bucket data in {ACCOUNT}/{REGION}: tagwright:x" in done.stdout
    assert len(aws.parameters[TABLE]) == 1
    cli("push", file, "--yes", "--leave-running", *flags, env=fake.env)
    assert (len(aws.parameters[TABLE]), aws.writes()) == (2, [])


def test_push_accepts_the_table_once_the_rule_is_stopped_as_it_advises(fake, aws, running, tmp_path):
    running.rules.append(THEIRS)
    cli("push", table_file(tmp_path, RUNNING.replace("id: x", "id: x, enabled: false")), "--yes", env=fake.env)
    cli("push", table_file(tmp_path, ABANDONING["no section"]), "--yes", env=fake.env, code=1)
    cli("apply", "--yes", env=fake.env)
    cli("push", table_file(tmp_path, ABANDONING["no section"]), "--yes", env=fake.env)
    assert (len(aws.parameters[TABLE]), deleting(running.rules)) == (3, ["theirs"])


def test_push_does_not_take_an_unreadable_bucket_for_one_without_rules(fake, aws, running, tmp_path):
    aws.fail("s3:GetBucketLifecycle", 403, "AccessDenied")
    done = cli("push", table_file(tmp_path, ABANDONING["no section"]), "--yes", "--no-plan", env=fake.env, code=1)
    assert "cannot be checked" in done.stderr and len(aws.parameters[TABLE]) == 1


@pytest.mark.parametrize(
    ("wrong", "right"), [("ou: /Prodution", "ou: /Production"), ("account_name: [play, shopp]", "account_name: shop")]
)
@pytest.mark.parametrize(
    "table",
    [f"accounts: {{regions: [{REGION}], exclude: {{%s}}}}", rules_for("sqs", "exclude: {%s}, tags: {Team: web}")],
    ids=["accounts", "rule"],
)
def test_push_refuses_an_exclusion_that_fits_no_account(fake, aws, tmp_path, table, wrong, right):
    aws.add_member(ACCOUNT, "play", "Sandbox")
    aws.add_member("444455556666", "shop", "Production")
    done = cli("push", table_file(tmp_path, table % wrong), "--yes", "--no-plan", env=fake.env, code=1)
    assert "matches no account" in done.stderr and TABLE not in aws.parameters
    cli("push", table_file(tmp_path, table % right), "--yes", "--no-plan", env=fake.env)


def test_invoke_with_a_draft_table_asks_before_it_changes_a_live_account(fake, aws, tmp_path):
    bucket = fake.add_bucket("data")
    command = ["invoke", json.dumps(DATA), "--rules", table_file(tmp_path, RUNNING)]
    assert "--yes" in cli(*command, env=fake.env, code=1).stderr
    assert "tagwright:x" in cli(*command, "--dry-run", env=fake.env).stdout
    code, screen = on_terminal([CLI, *command], fake.env, answer="no")
    assert (code, "tagwright:x" in screen, aws.writes()) == (1, True, [])
    cli(*command, "--yes", env=fake.env)
    assert deleting(bucket.rules) == ["tagwright:x"]


def imported(*rules):
    """Imports the lifecycle rules and validates the result.

    Returns the table without its `version` line, and the warnings.
    """
    source = {"Bucket": "data", "Rules": [{"Status": "Enabled", "Filter": {}} | rule for rule in rules]}
    done = cli("import", "-", env=NOWHERE, stdin=json.dumps(source))
    cli("validate", "-", env=NOWHERE, stdin=done.stdout)
    return done.stdout.removeprefix("version: 1\n"), done.stderr


@pytest.mark.parametrize("storage_class", ["GLACIER", "DEEP_ARCHIVE"])
@pytest.mark.parametrize("no_filter", [{}, {"Prefix": ""}, {"ObjectSizeGreaterThan": 0}])
def test_import_adds_all_objects_to_a_rule_that_archives_everything(no_filter, storage_class):
    table, _ = imported({"Filter": no_filter, "Transitions": [{"Days": 30, "StorageClass": storage_class}]})
    assert "all_objects: true" in table


def test_import_suggests_both_limits_and_they_release_the_rule(account):
    table, _ = imported({"ID": "x", "Expiration": {"Days": 200}, "NoncurrentVersionExpiration": {"NoncurrentDays": 3}})
    assert "min_days: 200, min_noncurrent_days: 3" in table
    account.add("s3:bucket")
    account.sweep(table.replace("# expire_existing", "expire_existing"))
    assert account.deleting() == ["tagwright:x"]


@pytest.mark.parametrize(
    ("action", "field"), [("Expiration", "Days"), ("NoncurrentVersionExpiration", "NoncurrentDays")]
)
def test_import_writes_a_longer_rule_that_never_applied_as_a_comment(account, action, field):
    table, warnings = imported(
        {"ID": "legal", "Filter": {"Prefix": "a/legal/"}, action: {field: 900}},
        {"ID": "all", "Filter": {"Prefix": "a/"}, action: {field: 30}},
        {"ID": "tmp", "Filter": {"Prefix": "a/tmp/"}, action: {field: 2}},
    )
    assert "a/legal/" in table and "legal" in warnings and "never applied" in warnings
    account.add("s3:bucket", contents="fresh")
    plan = by_id(account.run("plan", "--json", "--rules", "-", stdin="version: 1\n" + table))
    assert [change["key"] for change in plan["data"]["changes"]] == ["tagwright:all", "tagwright:tmp"]


def test_a_stored_table_does_not_remove_the_tag_that_a_later_exclusion_needs(account):
    account.add("s3:bucket", {"keep": "yes", "old": "x"})
    account.sweep(
        "buckets: [{name: a, remove_tags: [keep, old]}, {name: b, exclude: {tags: {keep: '*'}}, tags: {Team: web}}]"
    )
    assert account.tags("data") == {"keep": "yes"}
