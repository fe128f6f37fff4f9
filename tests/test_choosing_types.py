"""Tests editions, `!glob`, unavailable types, the new parents, `selftest --types`, and the cost of selecting everything."""

import contextlib
import json

import pytest
from support.fake_aws import ACCOUNT, REGION
from support.models import catalogue, every_type, first_edition
from support.programs import NOWHERE, ROOT, TABLE, Function, cli, sealed
from support.queues import URLS, drain
from support.vacant import Vacant

# A label of more than 63 characters cannot be looked up, so this fails like a missing host without asking any server.
NO_SUCH_HOST = f"http://{'x' * 70}.invalid"
GLUE_JOBS = "glue:ListJobs"


@pytest.fixture
def vacant():
    with contextlib.closing(Vacant()) as aws:
        aws.env = sealed(aws.url)
        yield aws


def table(*types, edition=None):
    rules = [{"name": f"rule{n}", "types": each, "tags": {"Env": "prod"}} for n, each in enumerate(types)]
    return json.dumps({"version": 1, "resources": rules} | ({"catalogue": edition} if edition else {}))


def run(command, text, env, *arguments, code=0):
    return cli(*command.split(), "--rules", "-", *arguments, env=env, stdin=text, code=code)


def first_calls(rows):
    ways = (way for row in rows if not row["global"] for way in row["wire"] if not way["only_in"])
    return sorted((way["within"] or way["list"])["call"]["name"] for way in ways)


def test_the_first_edition_keeps_its_types_and_their_rights():
    before = json.loads((ROOT / "tests/fixtures/first-edition.json").read_text())
    assert before.keys() == {name for name, row in every_type().items() if row["catalogue"] == 1}
    for name, old in before.items():
        now = every_type()[name]
        assert now["parent"] == old["parent"] or (old["parent"], now["parent_from_catalogue"]) == (None, 2)
        for field in ("arn", "reach", "global", "facts", "max_tags", "iam"):
            assert now[field] == old[field], (name, field)
        for field in ("creations", "attachments"):
            assert {call["name"] for call in now[field]} == {call["name"] for call in old[field]}, name


def test_a_star_selects_only_the_tables_edition(vacant):
    done = run("plan", table("*"), vacant.env)
    assert sorted(vacant.listing_calls()) == first_calls(first_edition().values())
    assert "catalogue: 2" in done.stdout + done.stderr


@pytest.mark.slow
def test_a_star_in_the_newest_edition_lists_each_type_once_unless_its_listing_has_secrets(vacant):
    done = run("plan", table("*", edition=2), vacant.env)
    assert sorted(vacant.listing_calls()) == first_calls(row for row in catalogue().values() if not row["by_name_only"])
    assert "catalogue:" not in done.stdout + done.stderr


def test_an_exact_name_works_in_any_edition(vacant):
    secret = next(name for name, row in catalogue().items() if row["by_name_only"] and not row["global"])
    run("plan", table(["glue:crawler", secret]), vacant.env)
    assert sorted(vacant.listing_calls()) == first_calls([catalogue()["glue:crawler"], catalogue()[secret]])


@pytest.mark.parametrize("types", [["sqs", "sns", "!sn*"], ["!sn*", "sqs", "sns"]])
def test_a_type_that_is_taken_out_is_never_listed(vacant, types):
    run("plan", table(types), vacant.env)
    assert vacant.listing_calls() == ["sqs:ListQueues"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table("sqs", edition=3), "catalogue"),
        (table(["*", "!gleu:*"]), "gleu"),
        (table(["sqs", "!sq*"]), "no type"),
        (table(["!sqs"]), "no type"),
        (table("bedrock:*"), "catalogue: 2"),
    ],
)
def test_a_wrong_choice_of_types_is_an_error(text, words):
    done = cli("validate", "-", env=NOWHERE, stdin=text, code=1)
    assert words in done.stdout + done.stderr


@pytest.mark.parametrize("command", ["plan", "audit"])
@pytest.mark.parametrize("how", ["no host", "not subscribed"])
def test_a_missing_service_is_unavailable_if_only_a_glob_selected_it(vacant, command, how):
    env = vacant.env | ({"AWS_ENDPOINT_URL_GLUE": NO_SUCH_HOST} if how == "no host" else {})
    vacant.fail(GLUE_JOBS, 400, "SubscriptionRequiredException")
    by_glob, by_name = (
        text.replace('"tags"', '"require_tags"') if command == "audit" else text
        for text in (table("glue:*"), table("glue:*", "glue:job"))
    )
    assert "glue:job" in json.dumps(json.loads(run(command, by_glob, env, "--json").stdout)["unavailable"])
    assert json.loads(run(command, by_name, env, "--json", code=1).stdout)["unavailable"] == []


@pytest.mark.parametrize(("status", "code"), [(403, "AccessDeniedException"), (400, "SomethingNewException")])
def test_a_denial_or_an_unknown_error_is_a_failure(vacant, status, code):
    vacant.fail(GLUE_JOBS, status, code)
    assert json.loads(run("plan", table("glue:*"), vacant.env, "--json", code=1).stdout)["unavailable"] == []


@pytest.mark.slow
def test_a_missing_host_is_a_failure_while_the_region_does_not_answer(vacant):
    vacant.set_parameter(TABLE, table("glue:*"))
    env = vacant.env | {"AWS_ENDPOINT_URL_GLUE": NO_SUCH_HOST}
    with Function(env) as function:
        assert function.invoke({"sweep": True}).body["unavailable"]
    with Function(env | {"AWS_ENDPOINT_URL_STS": NO_SUCH_HOST}) as function:
        assert not function.invoke({"sweep": True}).ok


@pytest.mark.slow
def test_an_idle_sweep_of_every_type_takes_few_messages_and_survives_a_missing_service(vacant):
    vacant.set_parameter(TABLE, table("*", edition=2))
    vacant.fail(GLUE_JOBS, 400, "SubscriptionRequiredException")
    with Function(vacant.env | URLS) as function:
        assert function.invoke({"sweep": True}).ok
        assert 1 < len(drain(vacant, function)) <= 60
    # Without TagApis, the function skips API Gateway.
    expected = (row for row in catalogue().values() if not row["by_name_only"] and not row["needs_tag_apis"])
    assert sorted(vacant.listing_calls()) == first_calls(expected)


def test_the_selftest_of_types_names_what_to_leave_out(vacant):
    vacant.fail("sqs:ListQueues", 403, "AccessDenied")
    vacant.fail(GLUE_JOBS, 400, "SubscriptionRequiredException")
    done = run(f"selftest {ACCOUNT} --types", table(["sqs", "sns", "glue:*"]), vacant.env, "--json", code=1)
    report = json.loads(done.stdout)
    results = {name: each["result"] for name, each in report["types"].items()}
    assert results == {"glue:job": "unavailable", "sns": "empty", "sqs": "failed"}
    assert report["leave_out"] == ["!sqs"]


@pytest.mark.parametrize(
    ("type", "id", "parent_type", "parent"),
    [
        ("logs:log-group", "/aws/lambda/resize", "lambda:function", "resize"),
        ("ecs:service", "main/web", "ecs:cluster", "main"),
        ("rds:snapshot", "nightly", "rds:db", "orders"),
        ("rds:db", "orders-1", "rds:cluster", "orders"),
        ("ec2:subnet", "subnet-0000000a", "ec2:vpc", "vpc-0000000a"),
    ],
)
def test_a_new_parent_is_inherited_from_only_in_the_second_edition(tmp_path, type, id, parent_type, parent):
    child = {} if id.startswith(("/", "main/")) else {"parent": parent}  # these two have the parent in their IDs
    resources = {type: {id: child}, parent_type: {parent: {"tags": {"Team": "maps"}}}}
    account = tmp_path / "account.yaml"
    account.write_text(json.dumps({"version": 1, "account_id": ACCOUNT, "region": REGION, "resources": resources}))
    rule = {"name": "a", "types": [type, "ec2:volume"], "tags": {"Team": "${parent.tags.Team}"}}

    def changes(edition):
        text = json.dumps({"version": 1, "catalogue": edition, "resources": [rule]})
        report = json.loads(run("plan", text, NOWHERE, "--offline", account, "--json").stdout)
        return [
            change["after"] for each in report["resources"] for change in each["changes"] if change["key"] == "Team"
        ]

    assert (changes(1), changes(2)) == ([], ["maps"])
