"""Tests that no change to a tag or a snapshot policy stops a backup, unless the rules table consents to it."""

import pytest
from support.fake_aws import ACCOUNT, REGION
from support.programs import TABLE, Function, event
from support.queues import URLS, drain
from support.safety import INSTANCE, SNAPSHOT, SWEEP, VOLUME, Account, call_event, notes, release, rules_for, serving

BACKUP = {"Backup": "daily"}
TARGET = [{"Key": "Backup", "Value": "daily"}]
SCRATCH = [{"Key": "Tier", "Value": "scratch"}]
BY_TAG = {"ListOfTags": [{"ConditionType": "STRINGEQUALS", "ConditionKey": "Backup", "ConditionValue": "daily"}]}
SCHEDULE = "{name: nightly, create_rule: {interval: 24}, retain_rule: {count: 7}%s}"
COPY = ", cross_region_copy_rule: {target: %s, encrypted: true, retain_rule: {interval: 1, interval_unit: MONTHS}}"
GUARD_READS = ("backup:", "dlm:", "rbin:")


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def selection(**fields):
    return {"backup_selections": [{"SelectionName": "nightly"} | fields]}


def unless(test, value):
    conditions = {test: [{"ConditionKey": "aws:ResourceTag/Tier", "ConditionValue": value}]}
    return selection(Resources=["*"], Conditions=conditions)


def their_policy(state="ENABLED", **details):
    return {"snapshot_policies": {"policy-1": {"definition": {"State": state, "PolicyDetails": details}}}}


def recycle_bin(resource_type, field, key, value):
    tags = [{"ResourceTagKey": key, "ResourceTagValue": value}]
    return {"recycle_bin_rules": [{"Identifier": "rule0000001", "ResourceType": resource_type, field: tags}]}


def policy(name="daily", kind="VOLUME", targets="Backup: daily", schedules=SCHEDULE % "", more=""):
    return f"{{name: {name}, resource_type: {kind}, target_tags: {{{targets}}}, schedule: [{schedules}]{more}}}"


def policies(*each):
    return f"snapshot_policies: [{', '.join(each)}]\n"


def check_held_until_released(account, type_name, change):
    """Checks that `change` is held while another tag is still written, and that the printed line releases the hold."""
    id = account.add(type_name, BACKUP)
    table = rules_for(type_name, change, "tags: {Team: web}")
    line = release(account.sweep(table)[id], "stop_backups")
    assert account.tags(id) == BACKUP | {"Team": "web"}
    account.store(table + line)
    assert "takes it out of" in account.run("plan", "--summary").stdout
    assert account.invoke(SWEEP)[id]["status"] == "changed"
    assert account.tags(id) != BACKUP | {"Team": "web"}


@pytest.mark.parametrize("type_name", ["s3:bucket", "rds:db", "dynamodb:table"])
@pytest.mark.parametrize(
    "change",
    [
        "tags: {Backup: weekly}",
        "remove_tags: Backup",
        "rename_tags: {from: Backup, to: Plan}",
        "rename_values: {tag: Backup, to: Daily}",
    ],
)
def test_every_way_of_changing_a_selected_tag_is_held(account, type_name, change):
    account.state |= selection(**BY_TAG)
    check_held_until_released(account, type_name, change)


@pytest.mark.parametrize(
    ("type_name", "protection"),
    [
        ("s3:bucket", unless("StringNotEquals", "scratch")),
        ("rds:db", unless("StringNotLike", "scr*")),
        ("ec2:volume", their_policy(ResourceType="VOLUME", Exclusions={"ExcludeTags": SCRATCH})),
        ("ec2:instance", their_policy(ResourceType="INSTANCE", Exclusions={"ExcludeTags": SCRATCH})),
        ("ec2:volume", their_policy(ResourceTypes=["INSTANCE"], Parameters={"ExcludeDataVolumeTags": SCRATCH})),
        ("ec2:snapshot", recycle_bin("EBS_SNAPSHOT", "ExcludeResourceTags", "Tier", "scratch")),
    ],
)
@pytest.mark.parametrize("field", ["tags", "tags_if_missing"])
def test_adding_a_tag_that_excludes_the_resource_is_held(account, type_name, protection, field):
    account.state |= protection
    check_held_until_released(account, type_name, f"{field}: {{Tier: scratch}}")


@pytest.mark.parametrize(
    ("type_name", "resource_type"),
    [("ec2:volume", "EBS_VOLUME"), ("ec2:snapshot", "EBS_SNAPSHOT"), ("ec2:image", "EC2_IMAGE")],
)
def test_leaving_the_recycle_bin_is_held(account, type_name, resource_type):
    account.state |= recycle_bin(resource_type, "ResourceTags", "Backup", "daily")
    check_held_until_released(account, type_name, "remove_tags: Backup")


@pytest.mark.parametrize(
    "protection",
    [
        their_policy("DISABLED", ResourceTypes=["VOLUME"], TargetTags=TARGET),
        recycle_bin("EC2_IMAGE", "ResourceTags", "Backup", "daily"),
        selection(**BY_TAG, NotResources=["arn:aws:ec2:*:*:volume/*"]),
        selection(**BY_TAG, Resources=["arn:aws:ec2:*:*:volume/*"]),
    ],
)
def test_a_change_that_stops_nothing_is_not_held(account, protection):
    account.state |= protection
    account.add("ec2:volume", BACKUP)
    account.sweep(rules_for("ec2:volume", "remove_tags: Backup"))
    assert account.tags(VOLUME) == {}


@pytest.mark.parametrize("later", ["buckets: []", "resources: [{name: a, types: 's3:bucket'}]"])
def test_deleting_the_rule_that_set_a_selected_tag_prunes_only_the_others(account, later):
    account.state |= selection(**BY_TAG)
    account.add("s3:bucket")
    held = account.sweep(rules_for("s3:bucket", "tags: {Backup: daily, Team: web}"), later)["data"]
    assert account.tags("data") == BACKUP
    account.sweep(f"{later}\n{release(held, 'stop_backups')}")
    assert account.tags("data") == {}


def test_a_tag_that_would_put_a_whole_policy_in_error_has_no_release(account):
    schedule = {"Name": "nightly", "CopyTags": True, "TagsToAdd": SCRATCH}
    account.state |= their_policy(ResourceTypes=["VOLUME"], TargetTags=TARGET, Schedules=[schedule])
    account.add("ec2:volume", BACKUP)
    untargeted = account.add("ec2:volume", id="vol-00000002")
    held = account.sweep(rules_for("ec2:volume", "tags: {Tier: gold}") + "stop_backups: ['*']")[VOLUME]
    assert (held["status"], "ERROR" in notes(held), "stop_backups" in notes(held)) == ("held", True, False)
    assert (account.tags(VOLUME), account.tags(untargeted)) == (BACKUP, {"Tier": "gold"})


def test_a_held_rename_first_offers_keep_old_and_that_works(account):
    account.state |= selection(**BY_TAG)
    account.add("s3:bucket", BACKUP)
    table = rules_for("s3:bucket", "rename_tags: {from: Backup, to: Plan%s}")
    held = account.sweep(table % "")["data"]
    assert notes(held).index("keep_old") < notes(held).index("stop_backups")
    assert account.sweep(table % f", {release(held, 'keep_old')}")["data"]["status"] == "changed"
    assert account.tags("data") == BACKUP | {"Plan": "daily"}


@pytest.mark.parametrize(
    "reader",
    [
        "match: {tags: {Backup: none}}, tags: {DeleteAfter: '30'}",
        "match: {tags: {Backup: daily}}, tags: {DeleteAfter: '30'}",
        "exclude: {tags: {Backup: none}}, tags: {DeleteAfter: '30'}",
        "tags: {DeleteAfter: '${tags.Backup}'}",
        "match: {tags: {Backup: none}}, remove_tags: Owner",
        "match: {tags: {Backup: none}}, lifecycle: {id: x, prefix: a/, expiration: {days: 1}}",
    ],
)
@pytest.mark.parametrize("cause", ["backup", "denied key"])
def test_a_rule_that_reads_a_held_key_acts_on_neither_value(account, cause, reader):
    account.state |= selection(**BY_TAG) if cause == "backup" else {}
    account.env |= {"TAGWRIGHT_DENIED_TAG_KEYS": "Backup"} if cause == "denied key" else {}
    account.add("s3:bucket", BACKUP | {"Owner": "maps"}, contents="fresh")
    held = account.sweep(rules_for("s3:bucket", "tags: {Backup: none}", reader))["data"]
    assert (held["status"], held["changes"]) == ("held", [])


def test_a_rule_that_reads_a_held_key_does_not_prune(account):
    account.state |= selection(**BY_TAG)
    account.add("rds:db", BACKUP)
    reader = "match: {tags: {Backup: daily}}, tags: {Tier: gold}"
    account.sweep(rules_for("rds:db", reader), rules_for("rds:db", "tags: {Backup: none}", reader))
    assert account.tags("orders-db") == BACKUP | {"Tier": "gold"}


@pytest.mark.parametrize("correction", ["prefix: a/, enabled: false", "prefix: b/"])
def test_a_rule_that_reads_a_held_key_can_still_stop_its_deletion(account, correction):
    account.state |= selection(**BY_TAG)
    account.add("s3:bucket", BACKUP, contents="fresh")
    reader = "match: {tags: {Backup: '*'}}, lifecycle: {id: x, %s, expiration: {days: 1}}"
    account.sweep(rules_for("s3:bucket", reader % "prefix: a/"))
    assert account.deleting() == ["tagwright:x"]
    account.sweep(rules_for("s3:bucket", "tags: {Backup: none}", reader % correction))
    assert account.deleting() == []


def test_children_do_not_act_on_a_value_that_is_held_on_their_parent(account):
    account.state |= their_policy(ResourceTypes=["INSTANCE"], TargetTags=TARGET)
    account.add("ec2:instance", BACKUP)
    account.add("ec2:volume", parent=INSTANCE)
    account.add("ec2:snapshot", parent=VOLUME)
    account.sweep("""
        resources:
          - {name: a, types: "ec2:instance", tags: {Backup: none}}
          - {name: b, types: "ec2:volume", match: {parent: {tags: {Backup: none}}}, tags: {Tier: scratch}}
          - {name: c, types: "ec2:volume", exclude: {parent: {tags: {Backup: none}}}, tags: {Kept: always}}
          - {name: d, types: "ec2:snapshot", exclude: {parent: {tags: {Kept: always}}}, tags: {DeleteAfter: "7"}}""")
    assert [account.tags(id) for id in (INSTANCE, VOLUME, SNAPSHOT)] == [BACKUP, {}, {}]


def test_the_guard_reads_only_what_can_select_the_type_and_a_failed_read_changes_nothing(fake, aws):
    fake.add_node("mi-00000000000000001", {"Team": "maps"})
    fake.add_bucket("data", {"Team": "maps"})
    fake.table(rules_for("s3:bucket", "tags: {Team: web}") + rules_for("ssm:managed-instance", "tags: {Team: web}"))
    aws.fail("backup:Read", 403, "AccessDeniedException")
    assert not fake.invoke(SWEEP).ok
    assert (fake.tags("data"), fake.tags("mi-00000000000000001")) == ({"Team": "maps"}, {"Team": "web"})
    assert {call for call in aws.calls if call.startswith(GUARD_READS)} == {"backup:Read"}


@pytest.mark.parametrize("queues", [URLS, {}], ids=["queued", "inline"])
def test_a_new_buckets_event_reads_no_backups(fake, aws, queues):
    fake.add_bucket("data")
    fake.table(rules_for("s3:bucket", "tags: {Team: web}, tags_if_missing: {Owner: '${creator}'}"))
    with Function(fake.env | queues) as function:
        assert function.invoke(event("bucket-created", bucket="data")).ok
        drain(aws, function)
    assert fake.tags("data") == {"Team": "web", "Owner": "engineer@example.com"}
    assert [call for call in aws.calls if call.startswith(GUARD_READS)] == []


@pytest.mark.parametrize("queues", [URLS, {}], ids=["queued", "inline"])
@pytest.mark.parametrize(("tags", "services"), [({}, set()), ({"Team": "maps"}, {"backup", "dlm", "rbin"})])
def test_a_new_volumes_event_reads_backups_only_to_overwrite_a_tag(queues, tags, services):
    table = rules_for("ec2:volume", "tags: {Team: web}, tags_if_missing: {Owner: '${creator}'}")
    with serving("ec2:volume") as aws, Function(aws.env | queues) as function:
        (id,) = aws.tags
        aws.tags[id] |= tags
        aws.set_parameter(TABLE, "version: 1\n" + table)
        assert function.invoke(call_event("ec2", "CreateVolume", {"volumeId": id})).ok
        drain(aws, function)
    assert (aws.tags[id]["Team"], aws.tags[id]["Owner"]) == ("web", "engineer@example.com")
    assert {call.split(":")[0] for call in aws.calls if call.startswith(GUARD_READS)} == services


EXCLUDING = ", parameters: {%s}"
STOPS = {
    "target": (policy(targets="Backup: [daily, hourly]"), policy()),
    "target with odd characters": (policy(targets="Backup: daily, 'Cost: a/b': 'x=y @z'"), policy()),
    "schedule": (policy(schedules=SCHEDULE % "" + ", " + SCHEDULE.replace("nightly", "twice a day") % ""), policy()),
    "copy": (policy(schedules=SCHEDULE % (COPY % "eu-west-1")), policy()),
    "boot volume": (policy(kind="INSTANCE"), policy(kind="INSTANCE", more=EXCLUDING % "exclude_boot_volume: true")),
    "data volumes": (
        policy(kind="INSTANCE"),
        policy(kind="INSTANCE", more=EXCLUDING % "exclude_data_volume_tags: {Tier: scratch}"),
    ),
    "location": (policy(), policy(more=", resource_locations: OUTPOST")),
    "region": (policy(), policy(more=", match: {region: eu-west-1}")),
    "account": (policy(), policy(more=f", exclude: {{account_id: '{ACCOUNT}'}}")),
}


@pytest.mark.parametrize("part", STOPS)
def test_part_of_a_policy_stops_only_with_the_exact_entry(account, part):
    before, after = map(policies, STOPS[part])
    account.sweep(before)
    live = account.policies()
    line = release(account.sweep(after + "stop_backups: ['*', 'policy:daily/*', daily]")["daily"], "stop_backups")
    assert account.policies() == live
    assert account.sweep(after + line)["daily"]["status"] == "changed"
    assert account.policies() != live


def test_additions_go_ahead_beside_a_held_stop_and_old_consent_covers_no_new_slip(account):
    account.sweep(policies(policy(targets="Backup: [daily, old]", schedules=SCHEDULE % (COPY % "eu-west-1"))))
    slips = policies(policy(targets="Backup: dialy", schedules=SCHEDULE % (COPY % "eu-west-2")))
    held = account.sweep(slips + "stop_backups: ['policy:daily/target/Backup=old']")["daily"]
    details = account.policies()["daily"]["PolicyDetails"]
    assert (held["status"], {tag["Value"] for tag in details["TargetTags"]}) == ("held", {"daily", "dialy"})
    assert {copy["Target"] for copy in details["Schedules"][0]["CrossRegionCopyRules"]} == {"eu-west-1", "eu-west-2"}


@pytest.mark.parametrize(
    ("exclusion", "state"), [(f"account_id: '{ACCOUNT}'", "DISABLED"), (f"region: {REGION}", "ENABLED")]
)
def test_an_accounts_id_releases_only_a_policy_that_the_account_no_longer_matches(account, exclusion, state):
    excluding = policies(policy(more=f", exclude: {{{exclusion}}}"))
    account.sweep(policies(policy()), excluding + f"stop_backups: ['{ACCOUNT}']")
    assert account.policies()["daily"]["State"] == state


def test_a_renamed_policy_runs_on_until_the_printed_line_disables_it(account):
    held = account.sweep(policies(policy()), policies(policy("renamed")) + "stop_backups: ['*']")["daily"]
    assert [each["State"] for each in account.policies().values()] == ["ENABLED", "ENABLED"]
    account.sweep(policies(policy("renamed"), release(held, "{name")))
    assert {name: each["State"] for name, each in account.policies().items()} == {
        "daily": "DISABLED",
        "renamed": "ENABLED",
    }


def test_a_sweep_during_an_adoption_leaves_the_policy_running(account):
    account.sweep(policies(policy("theirs")))
    (live,) = account.state["snapshot_policies"].values()
    live["tags"] = {"tagwright:policy": "daily"}
    assert account.sweep(policies())["daily"]["status"] == "held"
    account.sweep(policies(policy()))
    assert [each["definition"]["State"] for each in account.state["snapshot_policies"].values()] == ["ENABLED"]


def test_an_adopted_policy_that_covers_more_than_its_namesake_runs_until_released(account):
    account.sweep(policies(policy(), policy("theirs", targets="Backup: hourly")))
    older, adopted = sorted(account.state["snapshot_policies"])
    for id in (older, adopted):
        account.state["snapshot_policies"][id]["tags"] = {"tagwright:policy": "daily"}
    line = release(account.sweep(policies(policy()))["daily"], "stop_backups")
    assert [each["definition"]["State"] for each in account.state["snapshot_policies"].values()] == ["ENABLED"] * 2
    account.sweep(policies(policy()) + line)
    assert account.state["snapshot_policies"][adopted]["definition"]["State"] == "DISABLED"


def test_a_stored_policy_that_is_not_created_because_of_a_misspelt_exclusion_is_held(account):
    outcome = account.sweep(policies(policy(more=", exclude: {region: eu-nroth-1}")))["daily"]
    assert (outcome["status"], account.policies()) == ("held", {})


def test_a_stored_policy_whose_scripts_cannot_run_still_makes_snapshots(account):
    schedule = (SCHEDULE % "").replace("interval: 24", "interval: 24, scripts: {execution_handler: Freeze}")
    held = account.sweep(policies(policy(kind="INSTANCE", schedules=schedule)))["daily"]
    live = account.policies()["daily"]
    assert (held["status"], live["State"]) == ("held", "ENABLED")
    assert "Scripts" not in live["PolicyDetails"]["Schedules"][0]["CreateRule"]
