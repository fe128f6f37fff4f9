"""Tests that a failure affects only the work that caused it, and that an audit never passes what it could not check."""

import json
from urllib.parse import unquote

import pytest
from support.applying import apply, statuses, unmarked
from support.fake_aws import ACCOUNT, REGION, AwsError
from support.programs import ROLE, TABLE, Function, cli, event
from support.queues import URLS, batch
from support.safety import SWEEP, VOLUME, Account, by_id, notes, rules_for, serving, whole
from support.samples import DAILY, DATA, NODE

MEMBER = "444455556666"
OPT_IN = "eu-south-1"
OWNED = "require_tags: {Owner: '?*'}"
TEAM = rules_for("s3:bucket", "tags: {Team: web}")
# For each type, the names of the fake server's methods that set and remove its tags.
TAG_CALLS = {
    "s3:bucket": ("s3control_TagResource", "s3control_UntagResource"),
    "ssm:managed-instance": ("ssm_AddTagsToResource", "ssm_RemoveTagsFromResource"),
}


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def refuse(aws, handler, *keys, code="AccessDenied"):
    """Makes the fake server refuse each call that contains one of the tag keys.

    The error does not name the key, as can happen with a tag policy or an IAM condition.
    """
    answer = getattr(aws, handler)

    def refusing(request):
        if any(key in unquote(f"{request.body} {request.query}") for key in keys):
            raise AwsError(403 if code == "AccessDenied" else 400, code, "a policy does not allow this")
        return answer(request)

    setattr(aws, handler, refusing)


def add(fake, type_name, tags):
    id, add_one = ("data", fake.add_bucket) if type_name == "s3:bucket" else (NODE, fake.add_node)
    add_one(id, tags)
    return id


@pytest.mark.parametrize("type_name", TAG_CALLS)
@pytest.mark.parametrize("code", ["AccessDenied", "TagPolicyException"])
@pytest.mark.parametrize("refused", [["Alpha"], ["Beta", "Gamma"]])
def test_refused_keys_cost_no_others_and_those_are_pruned_later(fake, aws, type_name, code, refused):
    id, tags = add(fake, type_name, {}), {"Alpha": "1", "Beta": "2", "Gamma": "3", "Delta": "4"}
    fake.table(rules_for(type_name, f"tags: {json.dumps(tags)}"))
    refuse(aws, TAG_CALLS[type_name][0], *refused, code=code)
    reply = fake.invoke(SWEEP)
    assert not reply.ok and f"not changed: {', '.join(refused)}" in reply.text and "marker" not in reply.text
    assert fake.tags(id) == {key: value for key, value in tags.items() if key not in refused}
    fake.table(rules_for(type_name, ""))
    fake.converge(SWEEP)
    assert fake.all_tags(id) == {}


@pytest.mark.parametrize("type_name", ["ec2:volume", "rds:db", "sqs"])
def test_a_refused_key_costs_no_others_on_a_catalogue_type(type_name):
    with serving(type_name) as aws:
        refuse(aws, "_answer", "Beta")
        done = apply(aws.env, type_name, tags={"Alpha": "1", "Beta": "2", "Gamma": "3"}, code=1)
    assert list(statuses(done).values()) == ["failed"]
    assert [unmarked(tags) for tags in aws.tags.values()] == [{"Alpha": "1", "Gamma": "3"}]


def test_a_refused_key_does_not_cost_the_creator(fake, aws):
    fake.add_bucket("data")
    fake.table(rules_for("s3:bucket", "tags: {Team: web}, tags_if_missing: {Owner: '${creator}'}"))
    refuse(aws, "s3control_TagResource", "Team")
    assert not fake.invoke(event("bucket-created", bucket="data")).ok
    assert fake.tags("data") == {"Owner": "engineer@example.com"}


@pytest.mark.parametrize("type_name", TAG_CALLS)
def test_a_denied_removal_blocks_no_other_change(fake, aws, type_name):
    id = add(fake, type_name, {"Locked": "1", "Stale": "2"})
    fake.table(rules_for(type_name, "remove_tags: [Locked, Stale], tags: {Team: web}"))
    refuse(aws, TAG_CALLS[type_name][1], "Locked")
    assert "not changed: Locked" in fake.invoke(SWEEP).text
    assert fake.tags(id) == {"Locked": "1", "Team": "web"}


def test_a_refused_new_key_loses_no_value_and_starts_no_deletion(fake, aws):
    bucket = fake.add_bucket("data", {"stage": "dev"})
    expiry = "match: {tags: {Env: dev}}, lifecycle: {id: x, prefix: a/, expiration: {days: 1}}"
    fake.table(rules_for("s3:bucket", "rename_tags: {from: stage, to: Env}, tags: {Team: web}", expiry))
    refuse(aws, "s3control_TagResource", "Env")
    assert not fake.invoke(DATA).ok
    assert (fake.tags("data"), bucket.rules) == ({"stage": "dev", "Team": "web"}, [])


def test_a_refused_marker_is_named_and_the_printed_line_helps(fake, aws):
    fake.add_bucket("data")
    fake.table(TEAM)
    refuse(aws, "s3control_TagResource", "tagwright:managed")
    said = fake.invoke(DATA).text
    assert "the marker tag tagwright:managed" in said and "`prune: false`" in said
    fake.table(TEAM + "prune: false")
    fake.converge(DATA)
    assert fake.all_tags("data") == {"Team": "web"}


def deliver_once(aws, function):
    """Delivers each message once, and returns those that failed."""
    failed = []
    while aws.queue:
        message = aws.queue.pop(0)
        if function.invoke(batch((message["MessageGroupId"], message["MessageBody"]))).body["batchItemFailures"]:
            failed.append(message)
    return failed


def test_a_failing_policy_neither_holds_up_a_sweep_nor_restarts_it(fake, aws):
    fake.add_bucket("data")
    fake.table(TEAM + DAILY)
    aws.fail("dlm:CreateLifecyclePolicy", 400, "InvalidRequestException")
    with Function(fake.env | URLS | {"TAGWRIGHT_DLM_ROLE_ARN": ROLE}) as function:
        function.invoke(SWEEP)
        groups = [message["MessageGroupId"] for message in aws.queue]
        (failed,) = deliver_once(aws, function)
        assert fake.tags("data") == {"Team": "web"} and groups.count(failed["MessageGroupId"]) == 1 < len(groups)
        aws.queue.append(failed)
        aws.calls.clear()
        assert deliver_once(aws, function) == [failed]
    assert [call for call in aws.calls if call.startswith(("s3", "sqs"))] == []


def test_a_region_that_is_not_enabled_fails_once_and_the_printed_line_excludes_it(fake, aws):
    serve = aws.serve

    def refusing_the_region(request):
        if request.region == OPT_IN:
            raise AwsError(403, "InvalidClientTokenId", "The security token included in the request is invalid")
        return serve(request)

    aws.serve = refusing_the_region
    aws.add_member(ACCOUNT, "hub", "Platform")
    fake.add_bucket("data")
    table = f"accounts: {{regions: [{OPT_IN}, {REGION}]%s}}\n{TEAM}managed_instances: []\nsnapshot_policies: []"
    fake.table(table % "")
    with Function(fake.env | URLS) as function:
        function.invoke(SWEEP)
        assert (len(deliver_once(aws, function)), fake.tags("data")) == (1, {"Team": "web"})
    (failure,) = (each for each in by_id(cli("plan", "--json", env=fake.env, code=1)).values() if each["notes"])
    assert f"not enabled {OPT_IN}" in notes(failure)
    fake.table(table % f", exclude: {notes(failure).split('`')[1]}")
    assert by_id(cli("plan", "--json", env=fake.env))["data"]["status"] == "unchanged"


@pytest.mark.parametrize(
    ("choice", "tagged"),
    [
        (f"exclude: {{account_id: '{MEMBER}', region: {OPT_IN}}}", ["hub-north", "hub-south", "shop-north"]),
        ("exclude: {ou: /Shops, region: 'eu-north-*'}", ["hub-north", "hub-south", "shop-south"]),
        (f"match: {{account_name: shop, region: {OPT_IN}}}", ["shop-south"]),
    ],
)
def test_accounts_can_be_chosen_by_region(account, choice, tagged):
    account.add("s3:bucket", id="hub-north")
    account.state["organization"] = {ACCOUNT: {"name": "hub"}, MEMBER: {"name": "shop", "ou": "/Shops"}}
    others = {
        f"{ACCOUNT}/{OPT_IN}": "hub-south",
        f"{MEMBER}/{REGION}": "shop-north",
        f"{MEMBER}/{OPT_IN}": "shop-south",
    }
    account.state["places"] = {place: {"buckets": {name: {}}} for place, name in others.items()}
    report = account.sweep(f"accounts: {{regions: [{REGION}, {OPT_IN}], {choice}}}\n{TEAM}")
    assert sorted(id for id, each in report.items() if each["status"] == "changed") == tagged


def audit(account, *flags, code=0):
    return json.loads(account.run("audit", "--json", *flags, code=code).stdout)


def problems(report):
    return {(each["id"], each["problem"]) for each in report["findings"]}


@pytest.mark.parametrize("type_name", ["rds:db", "dynamodb:table", "ec2:instance", "s3:bucket"])
def test_a_resource_with_no_backup_is_never_compliant(account, type_name):
    id = account.add(type_name, {"Owner": "maps"})
    required = OWNED + ", require_backup: {within_hours: 26}"
    account.store(f"resources: [{{name: a, types: ['ec2:volume', '{type_name}'], {required}}}]")
    report = audit(account)
    assert (report["compliant"], report["unknown"], problems(report)) == (0, 0, {(id, "no_backup")})


def test_the_audit_says_that_it_left_out_the_backup_of_a_type_that_aws_backup_lacks(account):
    account.add("elasticache:cluster", {"Owner": "maps"})
    account.store("resources: [{name: a, types: [ec2:volume, 'elasticache:*'], require_backup: {within_hours: 26}}]")
    report = audit(account)
    assert report["compliant"] == 0
    assert "AWS Backup does not support its type" in str(report["left_out"])


@pytest.mark.parametrize("type_name", ["route53:hostedzone", "cloudfront:distribution"])
def test_an_audit_reads_global_types_from_us_east_1(tmp_path, type_name):
    with serving(type_name, 2) as aws:
        owned, unowned = aws.tags
        aws.tags[owned]["Owner"] = "maps"
        aws.set_parameter(TABLE, whole(rules_for(type_name, OWNED)))
        report = json.loads(cli("audit", "--json", "--check", "--region", REGION, env=aws.env, code=3).stdout)
    assert (report["resources"], problems(report)) == (2, {(unowned, "missing")})
    assert {request.region for request in aws.seen} == {"us-east-1"}


@pytest.mark.parametrize(("command", "brief"), [("audit", []), ("plan", ["--summary"])])
def test_what_is_left_out_is_counted_by_reason_and_full_names_it(account, command, brief):
    account.add("ec2:instance", {"Owner": "maps"})
    left_out = [
        account.add("ec2:instance", id="i-00000002", state="run_by_service"),
        account.add("ec2:instance", id="i-00000003", state="run_by_service"),
        account.add("ec2:subnet", id="subnet-00000001", state="other_account"),
        account.add("ecs:service", id="shop/web", state="old_arn"),
    ]
    account.store(f"resources: [{{name: a, types: ['ec2:*', 'ecs:*'], tags: {{Team: web}}, {OWNED}}}]")
    lines = account.run(command, *brief).stdout.splitlines()
    for reason, count in (("an AWS service manages it", "2"), ("another account", "1"), ("old format", "1")):
        assert [count in line for line in lines if reason in line] == [True]
    named = account.run(command, "--full").stdout
    assert [id for id in left_out if id in named] == left_out


@pytest.mark.parametrize("call", ["s3:ListBuckets", "ssm:DescribeInstanceInformation"])
def test_a_failed_listing_counts_as_unknown_under_each_key(fake, aws, call):
    tags, required = {"Owner": "maps", "Team": "maps"}, "require_tags: {Owner: '*', Team: '*'}"
    fake.add_bucket("data", tags)
    fake.add_node(NODE, tags)
    fake.table(rules_for("s3:bucket", required) + rules_for("ssm:managed-instance", required))
    aws.fail(call, 403, "AccessDenied")
    lines = cli("audit", env=fake.env, code=1).stdout.splitlines()
    for key in tags:
        (row,) = (line for line in lines if line.strip().startswith(key))
        assert row.endswith("50%  1 of 2, 1 unknown")


@pytest.mark.parametrize("type_name", ["s3:bucket", "ec2:volume"])
def test_a_value_left_over_from_another_teams_lookup_is_a_finding(account, type_name):
    id = account.add(type_name, {"Team": "web"})
    rule = "tags: {Centre: \"${tags.Team | lookup('centres')}\"}, require_tags: {Centre: '?*'}"
    account.sweep("lookups: {centres: {web: '1001'}}\n" + rules_for(type_name, rule))
    assert audit(account, "--check")["compliant"] == 1
    account.set_tags(id, {"Team": "maps"})
    (finding,) = audit(account, "--check", code=3)["findings"]
    assert (finding["key"], finding["apply_mends"], "maps" in finding["detail"]) == ("Centre", False, True)


@pytest.mark.parametrize("member_logs", [True, False])
def test_doctor_checks_each_members_trail(fake, aws, member_logs):
    aws.add_member(MEMBER, "shop", "Shops")
    aws.cloudtrail_DescribeTrails = lambda _: {"trailList": [{"Name": "main"}]}
    aws.cloudtrail_GetEventSelectors = lambda _: {"EventSelectors": [{"ReadWriteType": "All"}]}
    aws.cloudtrail_GetTrailStatus = lambda call: {
        "IsLogging": member_logs or MEMBER not in call.headers["authorization"]
    }
    fake.table(f"accounts: {{ids: ['{ACCOUNT}', '{MEMBER}'], regions: [{REGION}]}}\n{TEAM}")
    findings = json.loads(cli("doctor", "--json", env=fake.env, code=None).stdout)["findings"]
    places = [each["finding"].split(":")[0] for each in findings if "no trail" in each["finding"]]
    assert places == ([] if member_logs else [f"{MEMBER}/{REGION}"])


@pytest.mark.parametrize(
    "rule", ["tags: {Team: web}", "remove_tags: Stale", "match: {id: snap-00000002}, tags: {A: b}"]
)
def test_a_marker_that_aws_copied_from_another_resource_causes_no_write(account, rule):
    account.add("ec2:volume")
    account.sweep(rules_for("ec2:volume", "tags: {Team: web}"))
    copied = dict(account.resource(VOLUME)["tags"])
    copy = account.add("ec2:snapshot", copied)
    assert account.sweep(rules_for("ec2:snapshot", rule))[copy]["status"] == "unchanged"
    assert account.resource(copy)["tags"] == copied


@pytest.mark.parametrize("type_name", ["apigateway:apis", "apigateway:restapis"])
@pytest.mark.parametrize("way_in", ["TagApis", "the CLI"])
def test_the_function_skips_apis_unless_the_stack_allows_them(type_name, way_in):
    with serving(type_name) as aws:
        (id,) = aws.tags
        aws.set_parameter(TABLE, whole(rules_for(type_name, "tags: {Team: web}")))
        with Function(aws.env) as function:
            for payload in (SWEEP, {"resources": [aws.arn(id)]}):
                reply = function.invoke(payload)
                assert (reply.statuses, "TagApis=true" in reply.text, aws.seen) == (["skipped"], True, [])
        if way_in == "TagApis":
            with Function(aws.env | {"TAGWRIGHT_TAG_APIS": "true"}) as function:
                function.invoke(SWEEP)
        else:
            cli("apply", "--yes", env=aws.env)
    assert unmarked(aws.tags[id]) == {"Team": "web"}


@pytest.mark.parametrize(
    ("type_name", "id"),
    [("elasticloadbalancing:targetgroup", "web/0123456789abcdef"), ("ec2:security-group", "sg-00000001")],
)
@pytest.mark.parametrize(("key", "warns"), [("elbv2.k8s.aws/cluster", True), ("Cluster", False)])
def test_a_plan_warns_that_the_load_balancer_controller_strips_new_tags(account, type_name, id, key, warns):
    account.add(type_name, {key: "shop"}, id=id)
    outcome = account.sweep(rules_for(type_name, "tags: {Team: web}"))[id]
    assert (outcome["status"], "Load Balancer Controller" in notes(outcome)) == ("changed", warns)


@pytest.mark.parametrize("type_name", ["sqs", "sns", "rds:db"])
@pytest.mark.parametrize(
    ("rule", "changes_their_tag"),
    [
        ("tags: {team: maps}", True),
        ("remove_tags: team", True),
        ("rename_tags: {to: Team}", True),
        ("rename_values: {tag: team, to: Web}", True),
        ("rename_tags: {from: team, to: Squad, keep_old: true}", False),
        ("tags: {Owner: maps}", False),
    ],
)
def test_a_plan_warns_before_it_changes_peoples_tags_on_a_queue_or_topic(account, type_name, rule, changes_their_tag):
    id = account.add(type_name, {"team": "web"})
    outcome = account.sweep(rules_for(type_name, rule))[id]
    warns = changes_their_tag and type_name != "rds:db"
    assert (outcome["status"], "creates it again" in notes(outcome)) == ("changed", warns)
