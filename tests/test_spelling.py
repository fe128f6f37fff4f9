"""Tests tag keys and values that look alike: outer spaces, and the two Unicode forms of an accented letter."""

import json

import pytest
from support.fake_aws import ACCOUNT, REGION
from support.programs import NOWHERE, TABLE, cli
from yaml import safe_load

VOLUME = "vol-00000001"
# The same word with a combining accent (NFD), and with a precomposed letter (NFC).
TYPED, COMPOSED = "Zu\u0308rich", "Z\u00fcrich"
TO_TEAM = {"rename_tags": {"from": "squad", "to": "Team"}}


def table(*rules, types="ec2:volume", **more):
    named = [{"name": f"rule-{number}", "types": types} | rule for number, rule in enumerate(rules)]
    return json.dumps({"version": 1, "resources": named} | more, ensure_ascii=False)


@pytest.fixture
def swept(tmp_path):
    """Returns a function that sweeps one resource with a stored table, and returns the resource's tags.

    That function also checks that a second sweep changes nothing.
    """

    def sweep(text, tags, kind="ec2:volume", id=VOLUME):
        path = tmp_path / "account.yaml"
        place = {"version": 1, "account_id": ACCOUNT, "region": REGION}
        path.write_text(json.dumps(place | {"parameters": {TABLE: [text]}, "resources": {kind: {id: {"tags": tags}}}}))
        for _ in range(2):
            done = cli("invoke", '{"sweep": true}', "--json", "--offline", path, "--save", path, env=NOWHERE)
        assert json.loads(done.stdout)["summary"]["changed"] == 0
        after = safe_load(path.read_text())["resources"][kind][id]["tags"]
        return {key: value for key, value in after.items() if key != "tagwright:managed"}

    return sweep


def validate(text, code):
    return cli("validate", "-", env=NOWHERE, stdin=text, code=code).stderr


@pytest.mark.parametrize("key", ["Team ", " team", "squad ", "\tSQUAD\u00a0"])
def test_a_key_with_outer_spaces_is_renamed(swept, key):
    assert swept(table(TO_TEAM), {key: "maps", "sq uad": "x"}) == {"Team": "maps", "sq uad": "x"}


def test_spaced_keys_whose_values_differ_both_stay(swept):
    tags = {"Team": "maps", "Team ": "web"}
    assert swept(table(TO_TEAM), tags) == tags


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"tags": {"Team ": "web"}}, {"Team ": "web"}),
        ({"tags_if_missing": {"Team ": "web"}}, {"Team ": "old"}),
        ({"remove_tags": "Team "}, {}),
        ({"rename_tags": {"from": "Team ", "to": "Owner"}}, {"Owner": "old"}),
        ({"rename_values": {"tag": "Team ", "from": "old", "to": "new"}}, {"Team ": "new"}),
        ({"tags": {"Copy": "${tags['Team ']}"}}, {"Team ": "old", "Copy": "old"}),
        ({"match": {"tags": {"Team ": "old"}}, "tags": {"Seen": "yes"}}, {"Team ": "old", "Seen": "yes"}),
    ],
)
def test_another_use_of_a_spaced_key_is_refused_in_a_file_and_keeps_working_when_stored(swept, rule, expected):
    for text in (table(TO_TEAM, rule), table(rule, TO_TEAM)):
        assert "ignores outer spaces" in validate(text, code=1)
        assert swept(text, {"squad": "maps", "Team ": "old"}) == {"Team": "maps"} | expected


def test_such_a_stored_table_does_not_fail_its_lifecycle_rules(offline):
    rules = [{"name": "a", "remove_tags": "Team "} | TO_TEAM]
    lifecycle = [{"name": "b", "lifecycle": {"id": "uploads", "abort_incomplete_multipart_upload_days": 7}}]
    offline.add_bucket("data")
    offline.store(json.dumps({"version": 1, "buckets": rules + lifecycle}))
    assert offline.invoke({"sweep": True}).statuses == ["changed"]


@pytest.mark.parametrize("key", ["KubernetesCluster", "CSIVolumeName", "node.k8s.amazonaws.com/id", "map-migrated"])
@pytest.mark.parametrize("space", ["", " "])
def test_a_controllers_key_is_not_renamed(swept, key, space):
    assert swept(table({"rename_tags": {"from": key + space, "to": "New"}}), {key: "x"}) == {key: "x"}


def test_thousands_of_renames_each_do_their_own_work(swept):
    keys = [{"from": f"old{number}", "to": f"New{number}"} for number in range(5000)]
    values = [{"tag": "New4999", "from": f"a{number}", "to": f"b{number}"} for number in range(5000)]
    text = table({"rename_tags": keys, "rename_values": values})
    assert swept(text, {"OLD7": "a1", "old4999": " A4998"}) == {"New7": "a1", "New4999": "b4998"}


def test_an_unknown_lookup_among_many_gets_a_short_suggestion():
    lookups = {f"teams_of_{number:04}_unit": {"a": "b"} for number in range(2000)}
    uses = {"A": "${id | lookup('teams_of_1234_unti')}", "B": "${id | lookup('other')}"}
    said = validate(table({"tags": uses}, lookups=lookups), code=1)
    assert "did you mean `teams_of_1234_unit`?" in said and "define it under" in said and len(said) < 3000


@pytest.mark.parametrize(("kind", "id"), [("ec2:volume", VOLUME), ("sqs", "jobs")])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"tags": {TYPED: TYPED}}, {"Site": "zh", COMPOSED: COMPOSED}),
        ({"tags_if_missing": {TYPED: f"${{tags.Site}} {TYPED}"}}, {"Site": "zh", COMPOSED: f"zh {COMPOSED}"}),
        ({"tags": {"City": f"${{tags.Town | default('{TYPED}')}}"}}, {"Site": "zh", "City": COMPOSED}),
        ({"tags": {"City": f"${{tags.Site | replace('zh', '{TYPED}')}}"}}, {"Site": "zh", "City": COMPOSED}),
        ({"tags": {"City": "${tags.Site | lookup('cities')}"}}, {"Site": "zh", "City": COMPOSED}),
        ({"rename_tags": {"from": "Site", "to": TYPED}}, {COMPOSED: "zh"}),
        ({"rename_values": {"tag": "Site", "from": "zh", "to": TYPED}}, {"Site": COMPOSED}),
    ],
)
def test_an_accent_is_written_as_one_character(swept, kind, id, rule, expected):
    text = table(rule, types=kind, lookups={"cities": {"zh": TYPED}})
    assert swept(text, {"Site": "zh"}, kind, id) == expected


@pytest.mark.parametrize("found", [TYPED, COMPOSED])
@pytest.mark.parametrize(
    "rule",
    [
        {"match": {"tags": {TYPED: TYPED}}, "tags": {"Seen": "yes"}},
        {"match": {"tags": {TYPED: {"regex": f"{TYPED}|Bern"}}}, "tags": {"Seen": "yes"}},
        {"tags": {"Seen": f"${{tags['{TYPED}'] | lookup('known')}}"}},
        {"tags": {"Seen": f"${{tags['{TYPED}'] | replace('{TYPED}', 'yes')}}"}},
    ],
)
def test_a_rule_finds_a_tag_in_either_form(swept, rule, found):
    assert swept(table(rule, lookups={"known": {TYPED: "yes"}}), {found: found}) == {found: found, "Seen": "yes"}


@pytest.mark.parametrize("found", [TYPED, COMPOSED])
def test_renames_and_removals_find_a_tag_in_either_form(swept, found):
    assert swept(table({"rename_tags": {"from": TYPED, "to": "City"}}), {found: "x"}) == {"City": "x"}
    assert swept(table({"rename_values": {"tag": TYPED, "from": TYPED, "to": "zh"}}), {found: found}) == {found: "zh"}
    assert swept(table({"remove_tags": TYPED}), {found: "x", "Other": "y"}) == {"Other": "y"}


def test_a_later_exclusion_sees_the_tag_that_an_earlier_rule_writes(swept):
    text = table({"tags": {TYPED: TYPED}}, {"exclude": {"tags": {TYPED: TYPED}}, "tags": {"Expire": "yes"}})
    assert swept(text, {}) == {COMPOSED: COMPOSED}


def test_reading_a_key_before_it_is_written_is_an_error_in_either_form():
    text = table({"tags": {"Copy": f"${{tags['{TYPED}']}}"}}, {"tags": {TYPED: "x"}}, types="sqs")
    assert "the later rule" in validate(text, code=1)


def test_a_table_that_tells_the_two_forms_apart_is_read_as_typed(swept):
    text = table({"tags": {COMPOSED: "new"}, "remove_tags": TYPED})
    assert swept(text, {TYPED: "old"}) == {COMPOSED: "new"}


def test_a_prefix_stays_as_typed_and_a_policy_targets_both_forms(fake, aws):
    bucket = fake.add_bucket("data")
    lifecycle = {"id": "uploads", "prefix": f"{TYPED}/", "abort_incomplete_multipart_upload_days": 7}
    schedule = {"name": "s", "create_rule": {"interval": 24}, "retain_rule": {"count": 1}, "tags_to_add": {"A": TYPED}}
    policy = {"name": "p", "resource_type": "VOLUME", "target_tags": {"Site": TYPED}, "schedule": schedule}
    fake.store(
        json.dumps({"version": 1, "buckets": {"name": "a", "lifecycle": lifecycle}, "snapshot_policies": policy})
    )
    assert fake.invoke({"sweep": True}).ok
    assert bucket.rules[0]["Filter"] == {"Prefix": f"{TYPED}/"}
    (details,) = (each["PolicyDetails"] for each in aws.policies.values())
    assert {tag["Value"] for tag in details["TargetTags"]} == {TYPED, COMPOSED}
    assert details["Schedules"][0]["TagsToAdd"] == [{"Key": "A", "Value": COMPOSED}]
