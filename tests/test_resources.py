"""Tests the types in the `resources` section as users see them: in the CLI, in files and in the function."""

import json

import pytest
from support.applying import table, unmarked
from support.modelled import Modelled
from support.programs import NOWHERE, TABLE, Function, cli, event, sealed

ODD = {"a\nb: {c}": "\x1b[2J```\r\n# [x](y) \u202e", "null": "~", "'": '"'}
VOLUME = "vol-0123456789abcdef0"


@pytest.fixture
def ec2():
    aws = Modelled("ec2:volume", 1)
    aws.env = sealed(aws.url)
    yield aws
    aws.close()


def offline(tmp_path, tags, **rule):
    account = {"version": 1, "account_id": "111122223333", "region": "eu-north-1"}
    (tmp_path / "account.json").write_text(
        json.dumps(account | {"resources": {"ec2:volume": {VOLUME: {"tags": tags}}}})
    )
    (tmp_path / "rules.json").write_text(table("ec2:volume", **rule))
    return "--offline", tmp_path / "account.json", "--rules", tmp_path / "rules.json"


@pytest.mark.parametrize("command", [["plan"], ["plan", "--markdown"], ["explain", VOLUME], ["apply", "--yes"]])
def test_any_character_in_a_tag_is_shown_as_text(tmp_path, command):
    shown = cli(*command, *offline(tmp_path, ODD, remove_tags=list(ODD)), env=NOWHERE).stdout
    assert "a\\nb: {c}" in shown
    assert not set(shown) & set("\x1b\r\u202e")


def test_any_character_in_a_tag_survives_a_capture(tmp_path):
    arguments = offline(tmp_path, ODD, remove_tags=list(ODD))
    cli("capture", tmp_path / "captured.yaml", *arguments, env=NOWHERE)
    plan = cli("plan", "--json", "--offline", tmp_path / "captured.yaml", *arguments[2:], env=NOWHERE)
    assert {change["key"]: change["before"] for change in json.loads(plan.stdout)["resources"][0]["changes"]} == ODD


def test_the_function_tags_a_new_volume_with_one_read_and_one_write(ec2):
    ec2.set_parameter(TABLE, table("ec2:volume", tags={"Note": "a\nb"}, tags_if_missing={"Owner": "${creator}"}))
    created = event("bucket-created") | {"source": "aws.ec2"}
    created["detail"] |= {"eventSource": "ec2.amazonaws.com", "eventName": "CreateVolume", "requestParameters": {}}
    with Function(ec2.env) as function:
        created["detail"]["responseElements"] = None
        assert function.invoke(created).statuses == ["skipped"]
        created["detail"]["responseElements"] = {"volumeId": VOLUME}
        assert function.invoke(created).statuses == ["changed"]
        assert [line["after"]["Note"] for line in function.log() if line.get("message") == "write"] == ["a\nb"]
    assert unmarked(ec2.tags[VOLUME]) == {"Note": "a\nb", "Owner": "engineer@example.com"}
    assert [call for call in ec2.calls if call.startswith("ec2:")] == ["ec2:DescribeVolumes", "ec2:CreateTags"]


def test_type_narrows_a_run():
    plan = json.loads(cli("plan", "--demo", "--json", "--type", "ec2:v*", env=NOWHERE).stdout)
    assert [each["type"] for each in plan["resources"]] == ["ec2:volume"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--type", "ec2:volumes"], "did you mean `ec2:volume`?"),
        (["--type", "iam:role"], "grant access"),
        (["arn:aws:ec2:eu-north-1"], "use the full ARN"),
        (["--find-creators"], "needs a live account"),
    ],
)
def test_a_wrong_name_gets_its_mend(arguments, said):
    assert said in cli("plan", "--demo", *arguments, env=NOWHERE, code=2).stderr
