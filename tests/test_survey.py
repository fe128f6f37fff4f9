"""Tests `tagwright survey`: what it groups, and that its draft is safe to apply unedited."""

import json
import random

import pytest
import yaml
from support.fake_aws import ACCOUNT, REGION
from support.messy import REGIONS, Mess, messy_organization, messy_tags, tags_by_id
from support.programs import CLI, NOWHERE, cli, sealed
from support.safety import Account
from support.terminal import on_terminal

EVERYWHERE = ("--organization", "--regions", ",".join(REGIONS))


def groups(report):
    """Yields (key or None, spellings) for each group of keys, and for each group of one key's values."""
    for key in report["keys"]:
        yield None, set(key["spellings"])
        yield from ((key["key"], set(value["spellings"])) for value in key["values"])


def account_with(folder, *tag_sets, type_name="lambda:function"):
    account = Account(folder)
    for number, tags in enumerate(tag_sets):
        account.add(type_name, tags, f"vol-{number:08x}" if type_name == "ec2:volume" else f"app-{number}")
    return account


def drafted(account, *flags):
    """Surveys the account, applies the draft, and returns the draft's text."""
    path = account.path.with_name("draft.yaml")
    account.run("survey", "--write", path, *flags)
    account.versions.append(path.read_text())
    assert {each["status"] for each in account.invoke({"sweep": True}).values()} <= {"changed", "unchanged", "skipped"}
    return path.read_text()


@pytest.mark.slow
def test_a_messy_organization_is_tidy_after_one_unedited_draft(tmp_path):
    mess = messy_organization(4200)
    before, after, draft = tmp_path / "before.json", tmp_path / "after.yaml", tmp_path / "draft.yaml"
    before.write_text(json.dumps(mess.account))
    report = json.loads(cli("survey", "--json", "--offline", before, "--write", draft, *EVERYWHERE, env=NOWHERE).stdout)
    assert report["resources"] == 4200

    truth = {}
    for spelling, key in mess.true_key.items():
        truth.setdefault((None, key), set()).add(spelling)
    for (key, spelling), value in mess.true_value.items():
        truth.setdefault((key, value), set()).add(spelling)
    found = list(groups(report))
    for key, spellings in found:
        meanings = {mess.true_value[key, each] if key else mess.true_key[each] for each in spellings}
        assert len(meanings) == 1, f"a wrong merge of {spellings}"
    certain = [(key, spellings) for (key, _), spellings in truth.items() if len(spellings) > 1]
    assert len(certain) > 50 and [group for group in certain if group not in found] == []

    done = cli(
        "invoke", '{"sweep": true}', "--json", "--rules", draft, "--offline", before, "--save", after, env=NOWHERE
    )
    assert {each["status"] for each in json.loads(done.stdout)["resources"]} <= {"changed", "unchanged", "skipped"}
    old, new = tags_by_id(mess.account), tags_by_id(yaml.load(after.read_text(), yaml.CBaseLoader))

    def meaning(tags):
        return {(mess.true_key[key], mess.true_value[mess.true_key[key], value]) for key, value in tags.items()}

    assert [id for id in old if meaning(old[id]) != meaning(new[id])] == []

    second = json.loads(cli("survey", "--json", "--offline", after, *EVERYWHERE, env=NOWHERE).stdout)
    for key in second["keys"]:
        named = {arn.split(":")[-1].split("/")[-1] for arn in key["conflicts"]}
        winners = {spelling: value["value"] for value in key["values"] for spelling in value["spellings"]}
        for tags in (tags for id, tags in new.items() if id not in named):
            assert set(tags) & set(key["spellings"]) <= {key["key"], "data_class"}
            assert key["key"] not in tags or winners[tags[key["key"]]] == tags[key["key"]]
    assert "data_class" in draft.read_text().split("keep_old")[0].splitlines()[-1]


def test_survey_push_and_apply_tidy_a_live_account(fake, aws, tmp_path):
    dice, env = random.Random(2), sealed(aws.url)
    for number in range(150):
        fake.add_bucket(f"data-{number}", messy_tags(dice, Mess({}), number))
    aws.tag_policy = {"tags": {"team": {"tag_key": "TEAM", "tag_value": ["MAPS"]}}}
    cli("survey", "--type", "s3:bucket", "--write", tmp_path / "draft.yaml", env=env)
    assert aws.writes() == []
    cli("push", tmp_path / "draft.yaml", "--yes", env=env)
    cli("apply", "--yes", env=env)
    second = json.loads(cli("survey", "--type", "s3:bucket", "--json", env=env).stdout)
    assert [key["key"] for key in second["keys"] if len(key["spellings"]) > 1 and not key["conflicts"]] == []
    (team,) = (key for key in second["keys"] if key["key"] == "TEAM")
    assert team["spellings"]["TEAM"] > 50 and "MAPS" in {value["value"] for value in team["values"]}


def test_a_live_survey_shows_progress(fake, aws):
    fake.add_bucket("data", {"Team": "web"})
    aws.latency = 0.1
    assert "Reading tags" in on_terminal([CLI, "survey", "--type", "s3:bucket"], sealed(aws.url))[1]


def test_a_type_that_cannot_be_read_is_named_and_left_out_of_the_draft(fake, aws, tmp_path):
    for number, key in enumerate(["Team", "Team", "team"]):
        fake.add_bucket(f"data-{number}", {key: "web"})
    aws.fail("ssm:DescribeInstanceInformation", 400, "AccessDeniedException")
    types = ("--type", "s3:bucket", "--type", "ssm:managed-instance")
    done = cli("survey", *types, "--json", "--write", tmp_path / "draft.yaml", env=sealed(aws.url), code=1)
    assert [each["type"] for each in json.loads(done.stdout)["unread"]] == ["ssm:managed-instance"]
    assert "!ssm:managed-instance" in yaml.safe_load((tmp_path / "draft.yaml").read_text())["resources"][0]["types"]


def test_the_demo_has_a_mess_and_its_draft_runs(tmp_path):
    shown = cli("survey", "--demo", "--write", tmp_path / "draft.yaml", env=NOWHERE).stdout
    for part in ("which look like", "(also prod", "Enviroment", "placeholders", "selects by env=prod", "fraud-scorer"):
        assert part in shown
    summary = json.loads(
        cli("apply", "--demo", "--rules", tmp_path / "draft.yaml", "--yes", "--json", env=NOWHERE).stdout
    )
    assert summary["summary"]["changed"] > 10 and summary["summary"]["held"] == summary["summary"]["failed"] == 0


def test_a_saved_demo_account_is_tidy_after_the_draft(tmp_path):
    draft, saved = tmp_path / "draft.yaml", tmp_path / "account.yaml"
    assert "the old keys stay too" in cli("survey", "--demo", "--write", draft, env=NOWHERE).stderr
    cli("apply", "--demo", "--rules", draft, "--yes", "--save", saved, env=NOWHERE)
    cli("plan", "--check", "--offline", saved, "--rules", draft, env=NOWHERE)


def test_users_text_stays_text_in_the_draft(tmp_path):
    odd = ["no", "R&D: ${x}", "a\nversion: 2", "#1 *?[", "010"]
    tag_sets = [{"R&D": value, "Note": value} for value in odd for _ in range(3)]
    tag_sets += [{"r&d": value.upper(), "note": value.upper()} for value in odd]
    account = account_with(tmp_path, *tag_sets, type_name="ec2:volume")
    drafted(account)
    assert [account.tags(f"vol-{15 + n:08x}") for n in range(5)] == [{"R&D": value, "Note": value} for value in odd]


def test_an_account_with_nothing_to_merge_gets_a_valid_draft(tmp_path):
    assert "nothing that is certain" in drafted(account_with(tmp_path, {}, {}, {"Team": "web"}))


def test_the_draft_prunes_nothing_that_another_table_added(tmp_path):
    account = account_with(tmp_path, {"Team": "web"}, {"Team": "web"}, {"team": "web"})
    account.sweep("resources: [{name: a, types: lambda:function, tags: {Site: north}}]")
    drafted(account)
    assert account.tags("app-2") == {"Team": "web", "Site": "north"}


def test_only_the_spelling_that_a_backup_needs_is_kept(tmp_path):
    tag_sets = [{"CostCentre": "1"}] * 3 + [{"cost-centre": "1"}, {"cost_centre": "1"}]
    account = account_with(tmp_path, *tag_sets, type_name="rds:db")
    account.state["backup_selections"] = [{"ListOfTags": [{"ConditionKey": "cost-centre", "ConditionValue": "1"}]}]
    drafted(account)
    assert [account.tags("app-3"), account.tags("app-4")] == [{"cost-centre": "1", "CostCentre": "1"}, tag_sets[0]]


def test_a_key_is_not_added_where_it_would_end_a_backup(tmp_path):
    account = account_with(tmp_path, {"Tier": "tin"}, {"Tier": "tin"}, {"tier": "tin"}, type_name="rds:db")
    unless_tin = {"StringNotEquals": [{"ConditionKey": "aws:ResourceTag/Tier", "ConditionValue": "tin"}]}
    account.state["backup_selections"] = [{"Resources": ["*"], "Conditions": unless_tin}]
    assert "merges nothing" in drafted(account)
    assert account.tags("app-2") == {"tier": "tin"}


def test_a_resource_with_no_room_for_a_rename_is_excluded(tmp_path):
    full = {f"Key{n}": "x" for n in range(49)} | {"team": "web"}
    account = account_with(tmp_path, full, {"Team": "web"}, {"Team": "web"}, {"team": "web"})
    drafted(account)
    assert (account.tags("app-0"), account.tags("app-3")) == (full, {"Team": "web"})


def test_keys_that_services_read_and_keys_that_the_stack_denies_are_left_alone(tmp_path):
    tag_sets = [{"patch-group": "a", "Access": "a"}] * 3 + [{"Patch Group": "a", "access": "a"}]
    account = account_with(tmp_path, *tag_sets)
    account.env["TAGWRIGHT_DENIED_TAG_KEYS"] = "ACCESS"
    drafted(account)
    assert account.tags("app-3") == tag_sets[3]


@pytest.mark.parametrize(
    ("key", "common", "rare"),
    [
        ("for-use-with-amazon-emr-managed-policies", "True", "true"),
        ("AWSBatchServiceTag", "Batch", "batch"),
        ("Script", "bin/Run.sh", "bin/run.sh"),
        ("Share", "C:\\Data", "c:\\data"),
    ],
)
def test_values_that_programs_read_are_not_merged(tmp_path, key, common, rare):
    account = account_with(tmp_path, *[{key: common}] * 5, {key: rare}, type_name="ec2:volume")
    drafted(account)
    assert account.tags("vol-00000005") == {key: rare}


def test_spellings_that_a_tag_policy_tells_apart_are_not_merged(tmp_path):
    tag_sets = [{"Stage": "production"}] * 3 + [{"Stage": "prod"}] * 2
    account = account_with(tmp_path, *tag_sets)
    account.state["tag_policy"] = {"tags": {"stage": {"tag_key": "Stage", "tag_value": ["prod", "production"]}}}
    drafted(account)
    assert account.tags("app-4") == {"Stage": "prod"}


def test_a_spelling_that_the_tag_policy_allows_wins_over_a_more_common_one(tmp_path):
    account = account_with(tmp_path, *[{"Stage": "Prod_EU"}] * 3, *[{"Stage": "prod-eu"}] * 2)
    account.state["tag_policy"] = {"tags": {"stage": {"tag_key": "Stage", "tag_value": ["prod*"]}}}
    drafted(account)
    assert account.tags("app-0") == {"Stage": "prod-eu"}


def test_a_spelling_with_plain_spaces_wins(tmp_path):
    account = account_with(tmp_path, *[{"Cost\u00a0Centre": "web  ops"}] * 3, *[{"Cost Centre": "web ops"}] * 2)
    drafted(account)
    assert account.tags("app-0") == {"Cost Centre": "web ops"}


def test_placeholders_do_not_make_unique_values_look_shared(tmp_path):
    owners = ["joann", "jo-ann", "kim", "sam", "ali", "eva", *["unknown"] * 12]
    account = account_with(tmp_path, *[{"Owner": owner} for owner in owners])
    assert "The draft merges none" in drafted(account)
    assert [account.tags(id)["Owner"] for id in ("app-0", "app-1")] == ["joann", "jo-ann"]


def test_with_in_the_draft_covers_only_those_places(tmp_path):
    account = Account(tmp_path)
    account.state |= messy_organization(120, accounts=3).account
    drafted(account, "--in", "shop-1/eu-west-1", "--in", f"{ACCOUNT}/{REGION}")
    places = {
        (each["account_id"], each["region"]) for each in json.loads(account.run("plan", "--json").stdout)["resources"]
    }
    assert places == {("222200000001", "eu-west-1"), (ACCOUNT, REGION)}
