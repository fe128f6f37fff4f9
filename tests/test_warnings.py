"""Tests the warnings that depend on a bucket's state, which a plan can show but `validate` cannot."""

import pytest
from support.samples import DATA, EXPIRY, THEIRS


def warnings(world, table, starting="warning", **bucket):
    world.add_bucket("data", **bucket)
    world.table(table)
    return [note for note in world.converge(DATA).body["resources"][0]["notes"] if note.startswith(starting)]


@pytest.mark.parametrize(
    "prefix, days, warns", [("raw/a/", 9, True), ("r", 9, True), ("a/", 9, False), ("r", 400, False)]
)
def test_an_expiry_that_undercuts_the_owners_is_held_and_names_it(offline, prefix, days, warns):
    said = warnings(offline, EXPIRY % f"prefix: {prefix}, expiration: {{days: {days}}}", "held", lifecycle=[THEIRS])
    assert ["someone else's rule theirs {prefix: raw/}" in each for each in said] == [True] * warns


def test_two_rules_that_meet_only_on_this_bucket(offline):
    (said,) = warnings(
        offline,
        """
        buckets:
          - {name: a, match: {name: d*}, lifecycle: {id: all, prefix: a/, expiration: {days: 9}}}
          - {name: b, match: {name: "*a"}, lifecycle: {id: legal, prefix: a/legal/, expiration: {days: 99}}}""",
        "held",
    )
    assert "tagwright:all {prefix: a/} would delete" in said and "tagwright:legal" in said


@pytest.mark.parametrize(
    "versioning, more, warns",
    [("enabled", "", True), ("never", "", False), ("enabled", ", noncurrent_version_expiration: {days: 9}", False)],
)
def test_an_expiry_on_a_versioned_bucket_leaves_the_data(fake, versioning, more, warns):
    said = warnings(fake, EXPIRY % f"prefix: a/, expiration: {{days: 9}}{more}", versioning=versioning)
    assert ["as noncurrent versions" in each for each in said] == [True] * warns


@pytest.mark.parametrize("fields, warns", [("all_objects: true", True), ("prefix: a/", False)])
def test_archiving_a_whole_bucket(offline, fields, warns):
    said = warnings(offline, EXPIRY % f"{fields}, transition: {{days: 9, storage_class: DEEP_ARCHIVE}}")
    assert ["whole bucket's existing objects" in each for each in said] == [True] * warns
