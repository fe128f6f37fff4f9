"""Tests the fields that clean tags up: lists of values, `treat_as_missing`, `in`, computed renames and `on_conflict`."""

import json
import time

import jsonschema
import pytest
import yaml
from support.programs import ACTIVATION, NOWHERE, Function, cli, event, sealed
from support.safety import Account, by_id, is_refused_as_a_file, notes, rules_for, whole

STAFF = "lookups: {staff: {kim: web, robin: maps}}\n"
FILL = "treat_as_missing: {Owner: [n/a, unknown]}, tags_if_missing: {Owner: ['${tags.Lead}', kim]}"


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


@pytest.mark.parametrize("type_name", ["s3:bucket", "ssm:managed-instance", "sqs"])
@pytest.mark.parametrize(
    ("before", "rules", "after"),
    [
        ({"Owner": "unknown", "Lead": "sam"}, [FILL], {"Owner": "sam"}),
        ({"Owner": "unknown", "Lead": "n/a"}, [FILL], {"Owner": "kim"}),
        ({"Owner": "robin"}, [FILL], {"Owner": "robin"}),
        # A later rule makes the placeholder, or would keep it.
        ({"Owner": "N/A"}, [FILL, "rename_values: {tag: Owner, case: lower}"], {"Owner": "kim"}),
        ({"owner": "n/a"}, [FILL, "rename_tags: {to: Owner}"], {"Owner": "kim"}),
        ({"Owner": "n/a"}, [FILL, "tags_if_missing: {Owner: robin}"], {"Owner": "kim"}),
        ({}, [FILL, "tags_if_missing: {Owner: unknown}"], {"Owner": "kim"}),
        ({"Owner": "n/a"}, [FILL + ", dry_run: true"], {"Owner": "n/a"}),
        ({"Owner": "n/a"}, [FILL, "match: {tags: {Owner: {in: staff}}}, tags: {A: b}"], {"Owner": "kim", "A": "b"}),
        ({"Owner": "kim "}, ["treat_as_missing: {Owner: {not_in: staff}}, tags_if_missing: {Owner: sam}"], {}),
        ({"Owner": "left"}, ["treat_as_missing: {Owner: {not_in: staff}}, tags_if_missing: {Owner: gone}"], {}),
        # An exact value comes before `case`, and a result must be final under every rule's renames.
        (
            {"Site": "OSL"},
            ["rename_values: [{tag: Site, case: lower}, {tag: Site, from: osl, to: oslo}]"],
            {"Site": "oslo"},
        ),
        ({"Site": "Oslo"}, ["rename_values: {tag: Site, case: lower}", "rename_values: {tag: Site, case: upper}"], {}),
        (
            {"Site": "site 7"},
            ["rename_values: {tag: Site, from: [old, {regex: 'site [0-9]'}], to: hq}"],
            {"Site": "hq"},
        ),
        ({"Site": "İzmir"}, ["rename_values: {tag: Site, case: lower}"], {}),
    ],
)
def test_a_rule_gives_this_result_and_then_settles(account, type_name, before, rules, after):
    id = account.add(type_name, before)
    account.sweep(STAFF + rules_for(type_name, *rules))
    assert account.tags(id) == {key: value for key, value in before.items() if key != "owner"} | after


def test_a_list_does_not_pass_over_a_tag_whose_spellings_disagree(account):
    id = account.add("sqs", {"team": "web", "TEAM": "maps"})
    account.sweep(rules_for("sqs", "rename_tags: {to: Team}", "tags_if_missing: {Owner: ['${tags.Team}', nobody]}"))
    assert "Owner" not in account.tags(id)


def test_keep_new_counts_the_dropped_value_and_undo_restores_it(account):
    id = account.add("dynamodb:table", {"env": "dev", "Environment": "production"})
    account.store(rules_for("dynamodb:table", "rename_tags: {from: env, to: Environment, on_conflict: keep_new}"))
    assert "People lose 1 value" in account.run("plan").stdout
    assert "keeps the new key's value" in account.run("explain", id).stdout
    account.invoke({"sweep": True})
    assert account.tags(id) == {"Environment": "production"}
    account.undo("1")
    assert account.tags(id) == {"env": "dev", "Environment": "production"}


def test_explain_audit_and_undo_know_a_placeholder(account):
    id = account.add("sqs", {"Owner": "unknown"})
    account.store(rules_for("sqs", FILL + ", require_tags: {Owner: '*'}, allow_values: {Secret: []}"))
    assert "replaces it with `kim`; that is entry 2 of its list" in account.run("explain", id).stdout
    (finding,) = json.loads(account.run("audit", "--json").stdout)["findings"]
    assert (finding["problem"], finding["apply_mends"]) == ("missing", True)
    account.invoke({"sweep": True})
    account.undo("1")
    assert account.tags(id) == {"Owner": "unknown"}


def test_a_result_that_would_be_renamed_again_gets_a_note(account):
    id = account.add("sqs", {"Centre": "CC-CC-12"})
    report = account.sweep(
        rules_for("sqs", "rename_values: {tag: Centre, from: {regex: 'CC-(?P<n>.+)'}, to: '${captures.n}'}")
    )
    assert "would be renamed again" in notes(report[id])


@pytest.mark.parametrize(
    ("rename", "stale", "fine"),
    [
        ("case: lower", "Prod", "prod"),
        ("case: lower", "'Prod*'", "'prod*'"),
        ("case: upper", "{regex: 'prod.*'}", "{regex: '(?i)prod.*'}"),
        ("from: {regex: 'CC-(?P<n>[0-9]+)'}, to: '${captures.n}'", "'CC-*'", "'*'"),
        ("from: kim, to: sam", "{in: staff}", "{not_in: staff}"),
    ],
)
def test_an_exclusion_of_a_value_that_was_just_renamed_is_refused(rename, stale, fine):
    def table(pattern):
        return STAFF + rules_for(
            "sqs", f"rename_values: {{tag: K, {rename}}}", f"exclude: {{tags: {{K: {pattern}}}}}, tags: {{A: b}}"
        )

    assert (is_refused_as_a_file(table(stale)), is_refused_as_a_file(table(fine))) == (True, False)


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ("match: {tags: {Owner: unknown}}, tags: {Owner: kim}", "`treat_as_missing`"),
        ("tags: {Owner: '${tags.Owner | lower}'}", "`case`"),
        ("tags: {New: '${tags.Old}'}, remove_tags: Old", "`on_conflict: keep_new`"),
        ("tags_if_missing: {Owner: \"${creator | default('x')}\"}", "with a list"),
        ("rename_values: {tag: K, case: lower, to: a}", "two entries"),
        ("rename_values: {tag: K, from: a}", "add `to`"),
        ("rename_values: {tag: K, from: {in: staff}, to: a}", "`treat_as_missing`"),
        ("rename_values: {tag: K, from: {regex: a}, to: '${region}'}", "use `tags`"),
        ("require_tags: {K: {in: staff, regex: a}}", "use a list"),
        ("require_tags: {K: []}", "at least one value"),
        ("exclude: {account_id: {in: staff}}, tags: {A: b}", "leading zeros"),
    ],
)
def test_an_error_offers_the_field_that_does_what_was_meant(fields, advice):
    assert advice in cli("validate", "-", env=NOWHERE, stdin=whole(STAFF + rules_for("sqs", fields)), code=1).stderr


def test_the_schema_and_test_files_know_the_new_fields(tmp_path):
    (tmp_path / "staff.csv").write_text("Email\nkim\n")
    table = "lookup_files: {staff: {path: staff.csv, key: Email}}\n" + rules_for(
        "s3:bucket",
        "rename_tags: {to: Owner, on_conflict: keep_new}, allow_values: {Tier: [gold], Secret: []}, "
        "rename_values: [{tag: Owner, case: lower}, {tag: K, from: {regex: 'a(?P<n>.)'}, to: '${captures.n}'}]",
        "treat_as_missing: {Owner: {not_in: staff}}, tags_if_missing: {Owner: ['${creator}', kim]}",
    )
    (tmp_path / "rules.yaml").write_text(whole(table))
    jsonschema.validate(yaml.safe_load(whole(table)), json.loads(cli("schema", env=NOWHERE).stdout))
    expected = {"tags": {"Owner": "kim"}, "findings": [{"problem": "wrong_value", "key": "Tier"}]}
    test = {
        "name": "a",
        "given": {"buckets": {"data": {"tags": {"Owner": "left", "Tier": "tin"}}}},
        "expect": {"data": expected},
    }
    (tmp_path / "a.json").write_text(json.dumps({"version": 1, "rules": "rules.yaml", "tests": [test]}))
    assert "1 passed" in cli("test", tmp_path / "a.json", env=NOWHERE).stdout


FALLBACKS = [
    ["tags_if_missing: {Owner: ['${creator}', nobody]}"],
    ["tags_if_missing: {Owner: nobody}", "tags_if_missing: {Owner: '${creator}'}"],
]


@pytest.mark.parametrize("rules", FALLBACKS)
def test_the_function_keeps_a_fallback_from_a_new_bucket_or_node(fake, aws, rules):
    for name, age in (("young", 700), ("old", 800)):
        fake.add_bucket(name)
        aws.buckets[name].created = time.time() - age
    nodes = [aws.add_node(n, ACTIVATION, RegistrationDate=time.time() - age) for n, age in enumerate((700, 800))]
    fake.table(rules_for("s3:bucket", *rules) + rules_for("ssm:managed-instance", *rules))

    def owners(settle_seconds):
        with Function(sealed(aws.url) | {"TAGWRIGHT_SETTLE_SECONDS": settle_seconds}) as function:
            assert function.invoke({"sweep": True}).ok
        return [fake.tags(name).get("Owner") for name in ("young", "old", *nodes)]

    assert owners("900") == [None] * 4
    assert owners("180") == [None, "nobody", None, "nobody"]
    assert by_id(cli("apply", "--yes", "--json", env=sealed(aws.url)))["young"]["status"] == "changed"


def test_without_an_age_a_tag_change_waits_and_a_sweep_does_not(serving, aws):
    service = serving("lambda:function", 1)
    (arn,) = map(service.arn, service.tags)
    aws.set_parameter("/tagwright/rules", whole(rules_for("lambda:function", *FALLBACKS[0])))
    change = event("instance-tags-changed") | {"resources": [arn], "region": service.region}
    change["detail"] |= {"service": "lambda", "resource-type": "function", "changed-tag-keys": ["Owner"]}
    with Function(service.env | {"AWS_ENDPOINT_URL_SSM": aws.url}) as function:
        assert "may still arrive" in function.invoke(change).text
        assert function.invoke({"sweep": True}).statuses == ["changed"]
