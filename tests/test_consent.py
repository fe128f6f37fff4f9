"""Tests that existing data is never deleted, or deleted sooner, unless the rules table consents to that deletion."""

import json

import pytest
from support.programs import event
from support.samples import DATA, EXPIRY, POLICIES
from support.worlds import beyond_ministack

MONTHLY = {"cron_expression": "cron(0 3 1 * ? *)"}
HALF_A_YEAR = {"interval": 6, "interval_unit": "MONTHS"}
DROP_S = "policy:p/schedule/s"


def expire(world, fields, consent=None):
    consent = "" if consent is None else f", expire_existing: {{buckets: data, min_days: 30, {consent}}}"
    world.table(EXPIRY % f"{fields}, expiration: {{days: 30}}{consent}")
    return world.converge(DATA).body["resources"][0]


def running(world):
    return [rule["Filter"] for rule in world.lifecycle("data") if rule["Status"] == "Enabled"]


@pytest.fixture
def old(world):
    world.add_bucket("data")
    world.age("data")
    return world


@beyond_ministack
@pytest.mark.parametrize(
    "fields",
    [
        "prefix: a/",
        "all_objects: true, object_size_greater_than: 0",
        """prefix: 'a: "b" $${c}', tags: {k: 010}, object_size_greater_than: 5, object_size_less_than: 9""",
    ],
)
def test_expiry_on_old_data_waits_for_the_line_that_the_report_gives(old, fields):
    old.table(EXPIRY % f"{fields}, expiration: {{days: 30}}")
    (resource,) = old.converge(event("bucket-created", bucket="data")).body["resources"]
    assert (resource["status"], old.lifecycle("data")) == ("held", [])
    line = resource["notes"][0].split("`")[1]
    assert "covers" in line
    assert expire(old, f"{fields}, {line}")["changes"][0]["deletes_data"]
    assert old.rule("data", "tagwright:x")["Expiration"] == {"Days": 30}


@beyond_ministack
def test_a_corrected_prefix_is_held_and_stops_the_wrong_deletion(world):
    world.add_bucket("data")
    expire(world, "prefix: wrong/")
    world.age("data")
    assert (expire(world, "prefix: right/")["status"], running(world)) == ("held", [])


@beyond_ministack
@pytest.mark.parametrize("before", ["prefix: tmp/", "prefix: tmp/, enabled: false"])
def test_a_stored_consent_without_covers_starts_nothing_and_keeps_what_runs(old, before):
    assert expire(old, before, "covers: {prefix: tmp/}")["status"] == "changed"
    assert expire(old, before, "")["status"] == "unchanged"
    for wider in ("prefix: data/", "all_objects: true", "prefix: tmp", "tags: {a: b}"):
        assert (expire(old, wider, "")["status"], running(old)) == ("held", []), wider


@pytest.mark.parametrize(
    "fields, covers, status",
    [
        ("prefix: tmp/a/, tags: {k: v}", "prefix: tmp/", "changed"),
        ("prefix: data/", "prefix: tmp/", "held"),
        ("prefix: tmp/", "prefix: tmp/, tags: {k: v}", "held"),
        ("object_size_less_than: 10", "object_size_less_than: 9", "held"),
        ("all_objects: true", "all_objects: true", "changed"),
    ],
)
def test_consent_holds_only_inside_what_it_covers(offline, fields, covers, status):
    offline.add_bucket("data")
    offline.age("data")
    assert expire(offline, fields, f"covers: {{{covers}}}")["status"] == status


def keep(world, create, retain, policy=None, stop_backups=(), **more):
    schedule = {"name": "s", "create_rule": create, "retain_rule": retain} | more
    base = {"name": "p", "resource_type": "VOLUME", "target_tags": {"a": "b"}, "schedule": schedule}
    world.store(json.dumps({"version": 1, "stop_backups": stop_backups, "snapshot_policies": base | (policy or {})}))
    return world.converge(POLICIES).body["resources"][0]


def hours(count):
    return {"expire_existing": {"min_hours": count}}


def archive(tier):
    return {"archive_rule": {"archive_retain_rule": {"retention_archive_tier": tier}}}


def cron(fields):
    return {"cron_expression": f"cron({fields} *)"}


@pytest.mark.parametrize(
    "before, after, youngest",
    [
        ((MONTHLY, 12), ({"interval": 1}, 12), 11),
        (({"interval": 24}, 30), ({"interval": 1}, 60), 59),
        ((MONTHLY, 12), (cron("0 3 ? * SUN"), 12), 11 * 168),
        ((cron("0 3 ? * MON-FRI"), 3), ({"interval": 24}, 3), 48),
        ((cron("0 3 L 6,12 ?"), 2), (cron("0 3 LW * ?"), 2), 28 * 24),
        (({"interval": 24}, 12), ({"interval": 12}, 24), None),
        (({"interval": 24}, 12), (cron("30 5 * * ?"), 12), None),
        ((MONTHLY, 12), (cron("0 9 15 * ?"), 12), None),
        (({"interval": 1}, 12), (MONTHLY, 12), None),
    ],
)
def test_a_count_that_covers_less_time_waits_for_the_hours_that_it_would_cover(offline, before, after, youngest):
    keep(offline, before[0], {"count": before[1]})
    change = (offline, after[0], {"count": after[1]})
    if youngest is not None:
        assert f"`expire_existing: {{min_hours: {youngest}}}`" in keep(*change)["notes"][0]
        assert keep(*change, hours(youngest + 1), reduce_count_to=after[1])["status"] == "held"
    made = keep(*change, youngest and hours(youngest))
    assert (made["status"], made["changes"][0].get("deletes_data", False)) == ("changed", youngest is not None)


def test_hours_for_a_lower_count_are_those_of_the_snapshots_that_exist(offline):
    keep(offline, {"interval": 1}, {"count": 30})
    assert keep(offline, {"interval": 24}, {"count": 7}, hours(7))["status"] == "held"
    assert keep(offline, {"interval": 24}, {"count": 7}, hours(6))["status"] == "changed"


@beyond_ministack
@pytest.mark.parametrize(
    "policy, more", [({}, {}), ({}, {"name": "renamed", "stop_backups": DROP_S}), ({"state": "absent"}, {})]
)
def test_snapshots_that_await_archiving_are_not_deleted_unasked(world, policy, more):
    keep(world, MONTHLY, HALF_A_YEAR, **archive({"interval": 7, "interval_unit": "YEARS"}))
    assert keep(world, MONTHLY, HALF_A_YEAR, policy | hours(4321), **more)["status"] == "held"
    assert "ArchiveRule" in world.policies()[0]["PolicyDetails"]["Schedules"][0]
    made = keep(world, MONTHLY, HALF_A_YEAR, policy | hours(4320), **more)
    assert made["changes"][0]["deletes_data"] and "deletes the snapshots that await" in " ".join(made["notes"])


def test_an_archive_by_count_is_guarded_too(offline):
    keep(offline, MONTHLY, {"count": 1}, **archive({"count": 84}))
    assert keep(offline, MONTHLY, {"count": 1})["status"] == "held"
    assert keep(offline, MONTHLY, {"count": 1}, **archive({"count": 12}))["status"] == "held"
    assert keep(offline, MONTHLY, {"count": 1}, **archive({"count": 12}), reduce_count_to=12)["status"] == "changed"
    with pytest.raises(AssertionError, match="cannot switch"):
        keep(offline, MONTHLY, {"count": 1}, **archive(HALF_A_YEAR))


def test_a_held_schedule_does_not_keep_another_from_being_lengthened(offline):
    def counts(first, second):
        schedules = [
            {"name": name, "create_rule": MONTHLY, "retain_rule": {"count": count}}
            for name, count in (("a", first), ("b", second))
        ]
        keep(offline, None, None, {"schedule": schedules})
        return [each["RetainRule"]["Count"] for each in offline.policies()[0]["PolicyDetails"]["Schedules"]]

    assert [counts(2, 20), counts(20, 2)] == [[2, 20], [20, 20]]


def test_what_is_not_held_is_still_said(offline):
    keep(offline, MONTHLY, HALF_A_YEAR)
    shorter = keep(offline, MONTHLY, {"interval": 2, "interval_unit": "WEEKS"})
    assert shorter["notes"] == ["warning: the schedule s keeps new snapshots for 14 days instead of 180"]
    renamed = keep(offline, MONTHLY, {"count": 3}, name="again", stop_backups=DROP_S)
    assert "has had the schedule again before" in " ".join(renamed["notes"])
    archived = keep(offline, MONTHLY, {"count": 3}, name="again", **archive({"count": 9}))
    assert "has had an archive rule in again before" in archived["notes"][0]
