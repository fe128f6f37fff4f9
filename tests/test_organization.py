"""Tests one rules table across many accounts.

The fake AWS server provides the hub account, Organizations and STS. ministack holds the member accounts' volumes.
"""

import itertools
import json

import pytest
import yaml
from support.fake_aws import ACCOUNT, REGION
from support.fake_aws.organization import SECRET, TOKEN
from support.programs import NOWHERE, ROOT, TABLE, Function, cli, event
from support.queues import URLS, batch, drain

FAR = "us-east-2"
ACCOUNTS = f"""
accounts:
  regions: [{REGION}, {FAR}]
  match: {{ou: /Workloads}}
  exclude: {{account_tags: {{Sandbox: "*"}}}}
"""
RULES = "resources: [{name: a, types: ec2:volume, tags: {Account: '${account_name}'}}]\n"
SERIAL = itertools.count(1)


class Estate:
    """An organization for one test.

    Each test gets new accounts, because all tests share one ministack. The account IDs have leading zeros.
    """

    def __init__(self, fake, stack):
        self.aws, self.stack, self.table = fake.aws, stack, fake.table
        self.env = fake.env | {"AWS_ENDPOINT_URL_EC2": stack.url}
        self.web, self.maps, self.play = (f"{next(SERIAL):012}" for _ in range(3))
        self.aws.add_member(ACCOUNT, "hub", "Infrastructure")
        self.aws.add_member(self.web, "web", "Workloads")
        self.aws.add_member(self.maps, "maps", "Workloads")
        self.aws.add_member(self.play, "play", "Workloads", {"Sandbox": "true"})
        self.table(ACCOUNTS + RULES)

    def volume(self, account, region=REGION):
        made = self.stack.client("ec2", account, region).create_volume(AvailabilityZone=f"{region}a", Size=1)
        return made["VolumeId"], account, region

    def tagged(self, volume):
        id, account, region = volume
        (found,) = self.stack.client("ec2", account, region).describe_volumes(VolumeIds=[id])["Volumes"]
        return next((tag["Value"] for tag in found.get("Tags", []) if tag["Key"] == "Account"), None)

    def entered(self):
        return sorted(role.split(":")[4] for role in self.aws.assumed)


@pytest.fixture
def org(fake, stack):
    return Estate(fake, stack)


def created(volume):
    id, account, region = volume
    body = event("bucket-created") | {"source": "aws.ec2", "account": account, "region": region}
    call = {"eventSource": "ec2.amazonaws.com", "eventName": "CreateVolume", "responseElements": {"volumeId": id}}
    return body | {"detail": body["detail"] | call}


def test_keys_are_fetched_once_for_an_account_and_never_logged(org):
    volumes = [org.volume(org.web), org.volume(org.web, FAR), org.volume(org.maps), org.volume(org.play)]
    with Function(org.env | URLS | {"AWS_LAMBDA_LOG_LEVEL": "trace", "RUST_LOG": "trace"}) as function:
        for _ in range(2):
            assert function.invoke({"sweep": True}).ok
            drain(org.aws, function)
        assert SECRET not in function.text() and TOKEN not in function.text()
    assert [org.tagged(each) for each in volumes] == ["web", "web", "maps", None]
    assert sorted(org.aws.assumed) == [f"arn:aws:iam::{id}:role/tagwright-member" for id in (org.web, org.maps)]


def test_keys_that_are_about_to_end_are_renewed_and_still_serve_if_that_fails(org):
    org.aws.session_seconds = 100
    first, second = org.volume(org.web), org.volume(org.web)
    with Function(org.env) as function:
        assert function.invoke(created(first)).ok and len(org.aws.assumed) > 1
        org.aws.fail("sts:AssumeRole", 400, "Throttling")
        assert function.invoke(created(second)).statuses == ["changed"]


def test_a_warm_event_costs_no_call_to_organizations_or_sts(org):
    first, second = org.volume(org.web), org.volume(org.web, FAR)
    with Function(org.env) as function:
        function.invoke(created(first))
        org.aws.calls.clear()
        assert function.invoke(created(second)).statuses == ["changed"]
    assert [call for call in org.aws.calls if call.startswith(("organizations:", "sts:"))] == []


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ("sts:AssumeRole", "Throttling"),
        ("organizations:DescribeAccount", "TooManyRequestsException"),
        ("organizations:ListTagsForResource", "TooManyRequestsException"),
    ],
)
def test_throttling_is_neither_a_denial_nor_a_reason_to_skip(org, call, code):
    volume = org.volume(org.web)
    org.aws.fail(call, 400, code)
    with Function(org.env) as function:
        reply = function.invoke(created(volume), seconds=4)
        assert not reply.ok and call in reply.text and "member template" not in reply.text
        org.aws.fail(call, 400, code, times=2)
        assert function.invoke(created(volume)).statuses == ["changed"]


@pytest.mark.slow
@pytest.mark.parametrize("call", ["ListAccounts", "ListParents", "DescribeOrganizationalUnit", "ListTagsForResource"])
def test_an_empty_reply_from_organizations_lets_no_account_in(org, call):
    org.aws.meddle(f"organizations:{call}", lambda _: "")
    with Function(org.env) as function:
        assert not function.invoke({"sweep": True}, seconds=8).ok
    assert org.entered() == []


def test_a_member_cannot_start_a_sweep_or_pass_for_a_queue_or_a_person(org):
    home = org.volume(ACCOUNT)
    org.table(f"accounts: {{regions: {REGION}, ids: ['{ACCOUNT}', '{org.web}']}}\n" + RULES)
    payloads = {"sweep": True, "resources": [home[0]]} | event("queue-follow-up")
    sent = [event("scheduled-sweep"), event("table-changed"), event("bucket-created") | {"detail": payloads}]
    with Function(org.env | URLS) as function:
        assert [function.invoke(each | {"account": org.web}).statuses for each in sent] == [["skipped"]] * 3
    assert (org.aws.queue, org.entered(), org.tagged(home)) == ([], [], None)


def test_nothing_in_a_members_event_leads_to_another_account(org):
    id, *_ = theirs = org.volume(org.maps)
    arn = f"arn:aws:ec2:{REGION}:{org.maps}:volume/{id}"
    forged = created((id, org.web, REGION))
    forged["detail"] |= {"recipientAccountId": org.maps, "userIdentity": {"accountId": org.maps}}
    queue = {"eventSource": "sns.amazonaws.com", "eventName": "CreateTopic"}
    queue["responseElements"] = {"topicArn": f"arn:aws:sns:{REGION}:{org.maps}:news"}
    others = [
        event("instance-tags-changed") | {"resources": [arn], "detail": {"changed-tag-keys": ["Account"]}},
        forged | {"detail-type": "EBS Volume Notification", "resources": [arn], "detail": {"event": "createVolume"}},
        forged | {"source": "aws.sns", "detail": queue},
    ]
    with Function(org.env | URLS) as function:
        for each in (forged, *others):
            function.invoke(each | {"account": org.web})
    places = {json.loads(message["MessageBody"])["account_id"] for message in org.aws.queue}
    assert (org.entered(), places, org.tagged(theirs)) == ([org.web], {org.web}, None)


def test_each_message_names_its_place_and_has_a_group_there(org):
    org.table(f"accounts: {{regions: [{REGION}, {FAR}], ids: ['{ACCOUNT}', '{org.web}']}}\n" + RULES)
    places = [(ACCOUNT, REGION), (ACCOUNT, FAR), (org.web, REGION)]
    same = event("volume-attached")
    with Function(org.env | URLS) as function:
        for account, region in places:
            function.invoke(created(("vol-0123456789abcdef0", account, region)) | {"id": same["id"]})
    bodies = [json.loads(message["MessageBody"]) for message in org.aws.queue]
    assert [(body["version"], body.get("account_id"), body.get("region")) for body in bodies] == [
        (3, *place) for place in places
    ]
    assert len({message["MessageGroupId"] for message in org.aws.queue}) == 3


def test_a_version_1_message_is_for_the_hub_whatever_else_it_holds(org, fake):
    fake.add_bucket("web-logs-prod")
    org.table(
        f"accounts: {{regions: {REGION}, ids: ['{ACCOUNT}', '{org.web}']}}\nbuckets: [{{name: a, tags: {{A: b}}}}]"
    )
    body = json.loads((ROOT / "tests/fixtures/v1/messages.jsonl").read_text().splitlines()[0])
    with Function(org.env | URLS) as function:
        messages = [body | {"account_id": org.web, "region": REGION}, body | {"version": 2}, body | {"version": 3}]
        reply = function.invoke(batch(*((str(group), json.dumps(each)) for group, each in enumerate(messages))))
    assert reply.body["batchItemFailures"] == [{"itemIdentifier": "1"}, {"itemIdentifier": "2"}]
    assert (fake.tags("web-logs-prod"), org.entered()) == ({"A": "b"}, [])


def test_a_queued_message_does_not_enter_an_account_that_has_left_the_table(org):
    volume = org.volume(org.web)
    with Function(org.env | URLS) as function:
        function.invoke(
            event("instance-tags-changed")
            | {"account": org.web, "detail": {"changed-tag-keys": ["Account"]}}
            | {"resources": [f"arn:aws:ec2:{REGION}:{org.web}:volume/{volume[0]}"]}
        )
    assert len(org.aws.queue) == 1
    org.table(f"accounts: {{regions: {REGION}, ids: '{org.maps}'}}\n" + RULES)
    with Function(org.env | URLS) as function:
        drain(org.aws, function)
    assert (org.entered(), org.tagged(volume)) == ([], None)


@pytest.mark.parametrize("command", ["plan", "audit", "apply --yes", "capture", "doctor"])
def test_the_cli_names_the_account_that_it_could_not_read(org, command):
    org.aws.members[org.web]["has_role"] = False
    done = cli(*command.split(), "--member-role", "platform/reader", env=org.env, code=1)
    assert f"arn:aws:iam::{org.web}:role/platform/reader is missing" in done.stdout + done.stderr


def test_push_lists_the_places_that_enter_and_leave(org, tmp_path):
    org.table(RULES)
    (tmp_path / "rules.yaml").write_text("version: 1" + ACCOUNTS + RULES)
    done = cli("push", tmp_path / "rules.yaml", "--yes", env=org.env)
    entering, leaving = (done.stdout + done.stderr).split("Entering")[1].split("Leaving")
    assert f"{org.web} (web), {REGION}, {FAR}" in entering and org.play not in entering
    assert leaving.splitlines()[1].strip() == f"Account {ACCOUNT}, {REGION}"


def test_a_selection_of_no_account_is_not_stored_and_fails_a_sweep(org, tmp_path):
    (tmp_path / "rules.yaml").write_text("version: 1" + ACCOUNTS.replace("/Workloads", "/Worklods") + RULES)
    done = cli("push", tmp_path / "rules.yaml", "--yes", "--no-plan", env=org.env, code=1)
    assert "selects no account" in done.stderr and "`/Worklods` for ou matches no account" in done.stderr
    assert "ssm:PutParameter" not in org.aws.calls
    org.table(ACCOUNTS.replace("/Workloads", "/Worklods") + RULES)
    assert "selects no account" in cli("invoke", "-", env=org.env, stdin='{"sweep": true}', code=1).stderr


def test_a_captured_organization_plans_as_the_live_one_does(org, tmp_path):
    org.volume(org.web, FAR), org.volume(org.maps)
    org.env["AWS_ENDPOINT_URL_BACKUP"] = org.stack.url
    cli("capture", tmp_path / "all.yaml", env=org.env)
    (tmp_path / "rules.yaml").write_text("version: 1" + ACCOUNTS + RULES)
    plan = ("plan", "--json", "--rules", tmp_path / "rules.yaml")
    live = json.loads(cli(*plan, env=org.env).stdout)
    assert live["summary"]["changed"] == 2
    assert json.loads(cli(*plan, "--offline", tmp_path / "all.yaml", env=NOWHERE).stdout) == live


@pytest.mark.parametrize(
    ("accounts", "message"),
    [
        ("{regions: eu-wst-1}", "write it like `eu-west-1`"),
        ("{ids: 111122223333}", "regions"),
        ("{regions: [], ids: 111122223333}", "selects nothing"),
        ("{regions: eu-west-1, ids: []}", "selects nothing"),
        ("{regions: eu-west-1, ids: 11122223333}", "all twelve digits"),
        ("{regions: eu-west-1, exclude: {account_id: 1111-2222-3333}}", "all twelve digits"),
        ("{regions: eu-west-1, ids: 1111-2222-3333}", "all twelve digits"),
        ("{regions: eu-west-1, ids: 111122223333, match: {ou: /}}", "cannot go with `match`"),
        ("{regions: eu-west-1, match: {tags: {A: b}}}", "tags"),
    ],
)
def test_a_mistake_in_accounts_is_named(accounts, message):
    assert message in cli("validate", "-", env=NOWHERE, stdin=f"version: 1\naccounts: {accounts}", code=1).stderr


def test_an_id_without_quotes_keeps_its_leading_zeros(org):
    volume = org.volume(org.web)
    org.table(f"accounts: {{regions: {REGION}, ids: [{org.web}]}}\n" + RULES)
    cli("apply", "--yes", env=org.env)
    assert org.tagged(volume) == "web"


def test_a_policy_that_stops_matching_on_a_fact_of_its_account_is_held(tmp_path):
    rules, account = tmp_path / "rules.yaml", tmp_path / "account.yaml"
    rules.write_text((ROOT / "examples" / "organization" / "rules.yaml").read_text())
    account.write_text((ROOT / "examples" / "account.yaml").read_text())

    def status():
        flags = ("--json", "--offline", account, "--save", account, "--rules", rules)
        report = json.loads(cli("invoke", "-", *flags, env=NOWHERE, stdin='{"sweep": true}').stdout)
        own = [each for each in report["resources"] if each["account_id"] == "444455556666"]
        return {each["type"]: each["status"] for each in own if each["type"] != "bucket"}

    assert status() == {"snapshot_policy": "changed", "ec2:volume": "changed"}
    account.write_text(account.read_text().replace("/Workloads/Prod", "/Workloads/Moved"))
    assert status() == {"snapshot_policy": "held", "ec2:volume": "held"}
    rules.write_text(rules.read_text() + "stop_backups: ['*']\n")
    assert status()["snapshot_policy"] == "held"
    rules.write_text(rules.read_text().replace("['*']", "['444455556666']"))
    assert status()["snapshot_policy"] == "changed" and "DISABLED" in account.read_text()


def test_the_examples_expectations_hold():
    assert "2 passed" in cli("test", "examples/organization/rules.test.yaml", env=NOWHERE).stdout


@pytest.mark.parametrize("call", ["sts:AssumeRole", "organizations:DescribeAccount"])
def test_a_throttled_event_leaves_the_work_and_the_creator_to_its_follow_up(org, call):
    volume = org.volume(org.web)
    org.table(ACCOUNTS + "resources: [{name: a, types: ec2:volume, tags_if_missing: {Account: '${creator}'}}]")
    org.aws.fail(call, 400, "ThrottlingException")
    with Function(org.env | URLS) as function:
        assert function.invoke(created(volume)).statuses == ["deferred"]
        org.aws.heal()
        drain(org.aws, function)
    assert org.tagged(volume)


def test_a_bucket_that_was_followed_to_another_region_loses_no_backup(fake, aws):
    aws.selections = [{"ListOfTags": [{"ConditionKey": "Backup", "ConditionValue": "daily"}]}]
    regions = set()
    read_backups = aws.backup_Read
    aws.backup_Read = lambda request: regions.add(request.region) or read_backups(request)
    fake.add_bucket("data", {"Backup": "daily"}).region = FAR
    rules = "resources: [{name: a, types: s3:bucket, tags: {Backup: never, Env: prod}}]"
    fake.table(rules)
    reply = fake.invoke({"buckets": ["data"]})
    assert (reply.statuses, regions) == (["held"], {FAR})
    assert fake.tags("data") == {"Backup": "daily", "Env": "prod"}


def test_log_finds_a_resource_of_an_account_that_has_left_the_table(tmp_path):
    path = tmp_path / "account.yaml"
    flags = ("--json", "--offline", path)

    def store(account, table):
        account.setdefault("journal", {})
        account.setdefault("parameters", {}).setdefault(TABLE, []).append(table)
        path.write_text(yaml.safe_dump(account))

    examples = ROOT / "examples"
    store(yaml.safe_load((examples / "account.yaml").read_text()), (examples / "organization/rules.yaml").read_text())
    report = json.loads(cli("invoke", '{"sweep": true}', *flags, "--save", path, env=NOWHERE).stdout)
    theirs = [each for each in report["resources"] if each["account_id"] == "444455556666"]
    volume = next(each for each in theirs if each["type"] == "ec2:volume")
    store(yaml.safe_load(path.read_text()), f"version: 1\naccounts: {{regions: {volume['region']}, ids: '{ACCOUNT}'}}")
    found = json.loads(cli("log", volume["id"], "--in", "444455556666", *flags, env=NOWHERE).stdout)
    assert [entry["id"] for entry in found["entries"]] == [volume["id"]]


def test_log_does_not_pass_over_an_account_in_doubt(org):
    org.aws.fail("organizations:ListParents", 400, "AccessDeniedException")
    done = cli("log", "some-bucket", env=org.env | {"TAGWRIGHT_JOURNAL_TABLE": "journal"}, code=1)
    assert "it is not known whether the table selects" in done.stderr


def test_capture_says_when_an_invalid_table_hides_the_members(org):
    org.table("accounts: {regions: nowhere}")
    assert "the stored table is invalid" in cli("capture", env=org.env).stderr


def test_a_bucket_named_in_the_wrong_one_of_the_tables_regions_is_left_alone(fake):
    fake.add_bucket("data").region = FAR
    fake.table(f"accounts: {{regions: [{REGION}, {FAR}], ids: '{ACCOUNT}'}}\nbuckets: [{{name: a, tags: {{A: b}}}}]")
    done = cli("apply", "data", "--in", f"{ACCOUNT}/{REGION}", "--yes", env=fake.env, code=None)
    assert f"--in {ACCOUNT}/{FAR}" in done.stdout and fake.tags("data") == {}
    cli("apply", "data", "--in", f"{ACCOUNT}/{FAR}", "--yes", env=fake.env)
    assert fake.tags("data") == {"A": "b"}


def test_a_payloads_account_bounds_its_arns(org):
    id, *_ = volume = org.volume(org.maps)
    payload = {"account_id": org.web, "resources": [f"arn:aws:ec2:{REGION}:{org.maps}:volume/{id}"]}
    assert "names a different place" in cli("invoke", json.dumps(payload), env=org.env, code=1).stderr
    assert org.tagged(volume) is None
