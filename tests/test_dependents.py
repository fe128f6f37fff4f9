"""Tests the checks against IAM policies, tag policies and cost allocation tags, and the hold on buckets with ABAC."""

import json

import pytest
from support.fake_aws import ACCOUNT, REGION
from support.moto import moto
from support.programs import TABLE, cli
from support.safety import SWEEP, VOLUME, Account, notes, rules_for, table_file

RENAME = "rename_tags: {from: env, to: Environment}"
ENFORCED = {"tags": {"team": {"tag_key": "Team", "tag_value": ["web", "maps*"], "enforced_for": ["ec2:volume"]}}}


@pytest.fixture
def account(tmp_path):
    return Account(tmp_path)


def allowing(condition_key, value="prod", resource="*"):
    condition = {"StringEquals": {condition_key: value}}
    statement = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": resource, "Condition": condition}
    return {"Version": "2012-10-17", "Statement": statement}


def results(account, table):
    account.store(table)
    return [
        (each["result"], each["key"]) for each in json.loads(account.run("plan", "--json").stdout).get("dependents", [])
    ]


@pytest.mark.parametrize(
    ("policy", "reads_it"),
    [
        *((allowing(f"{form}/ENV"), True) for form in ("ssm:resourceTag", "s3:BucketTag", "rds:cluster-snapshot-tag")),
        (allowing("aws:PrincipalTag/team", "${aws:ResourceTag/env, 'none'}"), True),
        (allowing("aws:username", resource="arn:aws:s3:::${aws:ResourceTag/env}/*"), True),
        *((allowing(f"{form}/env"), False) for form in ("aws:RequestTag", "s3:ExistingObjectTag", "rds:req-tag")),
        (allowing("aws:ResourceTag/envoy", "aws:ResourceTag/env"), False),
    ],
)
def test_only_a_policy_that_reads_a_resources_tag_counts(account, policy, reads_it):
    account.state["iam_policies"] = {"p": policy}
    assert results(account, rules_for("ec2:volume", RENAME)) == [("refused", "env")] * reads_it


@pytest.mark.parametrize("spared", ["dry_run: true", "match: {account_id: '444455556666'}", "exclude: {region: '*'}"])
def test_a_rule_that_cannot_act_in_the_account_is_not_refused(account, spared):
    account.state["iam_policies"] = {"p": allowing("aws:ResourceTag/env")}
    assert results(account, rules_for("ec2:volume", f"{RENAME}, {spared}")) == []


def test_the_plan_shows_harm_that_the_rules_alone_do_not(account):
    account.add("ec2:volume", {"Team ": "admin"})
    account.state |= {"iam_policies": {"p": allowing("aws:ResourceTag/team")}, "tag_policy": ENFORCED}
    rules = rules_for("ec2:volume", "rename_tags: {to: Team}")
    assert results(account, rules) == [("refused", "Team")]
    assert results(account, "allow_access_changes: Team\n" + rules) == [("warning", "Team")]


def test_dropping_a_rule_whose_key_grants_access_is_refused(fake, aws, tmp_path):
    aws.iam_policies = {"by-team": allowing("aws:ResourceTag/team")}
    fake.table("buckets: [{name: a, tags: {Team: web}}]")
    assert (
        "by-team (in role app)"
        in cli("push", table_file(tmp_path, "buckets: []"), "--yes", env=fake.env, code=1).stdout
    )
    cli("push", table_file(tmp_path, "allow_access_changes: team\nbuckets: []"), "--yes", env=fake.env)
    assert len(aws.parameters[TABLE]) == 2
    cli("rollback", "--yes", env=fake.env)


@pytest.mark.slow
def test_only_the_policies_that_are_in_force_count(fake, tmp_path):
    with moto() as server:
        iam = server.client("iam")
        iam.create_user(UserName="kim")
        iam.create_group(GroupName="ops")
        iam.put_group_policy(
            GroupName="ops", PolicyName="p", PolicyDocument=json.dumps(allowing("aws:ResourceTag/Inline"))
        )
        arns = {
            key: iam.create_policy(PolicyName=key, PolicyDocument=json.dumps(allowing(f"aws:ResourceTag/{key}")))[
                "Policy"
            ]["Arn"]
            for key in ("Unattached", "Old")
        }
        newer = json.dumps(allowing("aws:ResourceTag/New"))
        iam.create_policy_version(PolicyArn=arns["Old"], PolicyDocument=newer, SetAsDefault=True)
        iam.attach_user_policy(UserName="kim", PolicyArn=arns["Old"])
        fake.table("buckets: [{name: a, remove_tags: [Inline, Unattached, Old, New]}]")
        plan = cli("plan", "--json", env=fake.env | {"AWS_ENDPOINT_URL_IAM": server.url}).stdout
    assert [each["key"] for each in json.loads(plan)["dependents"]] == ["Inline", "New"]


@pytest.mark.parametrize(
    ("type_name", "change", "expected"),
    [
        ("ec2:volume", "tags: {Team: maps-eu}", []),
        ("ec2:volume", "tags: {Team: \"${tags.Code | lookup('teams')}\"}", ["refused"]),
        ("ec2:volume", "tags: {Team: \"${tags.Code | lookup('teams') | lower}\"}", []),
        ("ec2:volume", "tags_if_missing: {Team: ['${tags.Code}', nobody]}", ["refused"]),
        ("ec2:volume", "rename_tags: {to: TEAM}", ["refused"]),
        ("ec2:volume", "rename_values: {tag: Team, case: upper}", ["refused"]),
        ("ec2:volume", "tags: {Team: \"${tags.Code | lookup('one') | lookup('teams')}\"}", []),
        ("sqs", "tags: {Team: ops}", ["warning"]),
        ("ec2:*", "tags: {Team: ops}, exclude: {type: 'ec2:volume'}", ["warning"]),
        ("ec2:volume", "tags: {Team: '${region}'}", ["refused"]),
        ("ec2:volume", "tags: {Team: \"${account_id | lookup('accounts')}\"}", []),
    ],
)
def test_the_tag_policy_is_checked_against_values_and_lookups(account, type_name, change, expected):
    account.state["tag_policy"] = ENFORCED
    accounts = f"{{'{ACCOUNT}': web, '444455556666': ops}}"
    lookups = f"lookups: {{one: {{x: a}}, teams: {{a: web, b: Maps}}, accounts: {accounts}}}\n"
    assert [result for result, _ in results(account, lookups + rules_for(type_name, change))] == expected


@pytest.mark.parametrize(("is_dry", "expected"), [("false", []), ("true", [("refused", "Team")])])
def test_only_a_rename_that_runs_can_mend_a_refused_value(account, is_dry, expected):
    account.state["tag_policy"] = ENFORCED
    mending = f"rename_values: {{tag: Team, from: webb, to: web}}, dry_run: {is_dry}"
    rules = rules_for("ec2:volume", mending, "tags: {Team: \"${tags.Code | lookup('teams')}\"}")
    assert results(account, "lookups: {teams: {a: webb}}\n" + rules) == expected


def test_a_change_of_case_takes_a_key_out_of_the_bill_too(fake, aws, tmp_path):
    aws.cost_tags = ["Name", "team"]
    table = table_file(tmp_path, "buckets: [{name: a, rename_tags: {to: Team}}]")
    assert '"TagKey":"Team"' in cli("push", table, "--yes", env=fake.env, code=1).stdout
    aws.cost_tags.append("Team")
    cli("push", table, "--yes", env=fake.env)


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ("tags: {Team: '${tags.squad}'}", "held"),
        ("rename_values: {tag: squad, case: upper}", "held"),
        ("rename_tags: {to: Squad}", "changed"),
        ("tags: {Team: web}", "changed"),
    ],
)
def test_a_bucket_with_abac_holds_only_renamed_and_copied_values(account, change, status):
    account.add("s3:bucket", {"squad": "finance"}, abac=True)
    account.store(rules_for("s3:bucket", change))
    assert account.invoke(SWEEP)["data"]["status"] == status


def test_a_rename_waits_if_abac_cannot_be_read(fake, aws):
    fake.add_bucket("data", {"env": "prod"})
    fake.table(rules_for("s3:bucket", RENAME + ", tags: {Site: north}"))
    aws.fail("s3:GetBucketAbac", 403, "AccessDenied")
    assert not fake.invoke(SWEEP).ok and fake.tags("data") == {"env": "prod", "Site": "north"}


def test_a_surveys_draft_passes_every_check(account, tmp_path):
    usual = {"Team": "web", "Access": "open", "Project": "x"}
    for number, tags in enumerate([usual] * 3 + [{"team": "qa"}, {"team": "web", "Ac_cess": "open", "proj": "x"}]):
        account.add("ec2:volume", tags, f"vol-0000000{number}")
    account.state |= {"tag_policy": ENFORCED, "cost_allocation_tags": ["proj"]}
    account.state["iam_policies"] = {"p": allowing("aws:ResourceTag/access")}
    account.run("survey", "--write", tmp_path / "draft.yaml")
    account.versions.append((tmp_path / "draft.yaml").read_text())
    assert "dependents" not in json.loads(account.run("plan", "--json").stdout)
    account.invoke(SWEEP)
    assert account.tags("vol-00000003") == {"team": "qa"}
    assert account.tags("vol-00000004") == {"Team": "web", "Ac_cess": "open", "proj": "x", "Project": "x"}


def test_a_surveys_draft_spares_buckets_with_abac_and_access_keys_with_spaces(account, tmp_path):
    for number in range(6):
        account.add("ec2:volume", {"Team": "web", "Access": "open"}, f"vol-0000000{number}")
    account.add("ec2:volume", {"Access ": "open"}, "vol-00000009")
    account.add("s3:bucket", {"Team": "Web"}, "guarded", abac=True)
    account.add("s3:bucket", {"team": "web"}, "harmless", abac=True)
    account.add("s3:bucket", {"Team": "Web"}, "plain")
    account.state["iam_policies"] = {"p": allowing("aws:ResourceTag/Access")}
    account.run("survey", "--write", tmp_path / "draft.yaml")
    account.versions.append((tmp_path / "draft.yaml").read_text())
    plan = json.loads(account.run("plan", "--json").stdout)
    assert ("dependents" in plan, plan["summary"]["held"]) == (False, 0)
    assert {each["id"] for each in plan["resources"] if each["changes"]} == {"harmless", "plain"}


def test_fill_rejects_what_a_policy_stands_in_the_way_of(account, tmp_path):
    account.add("ec2:volume", {"Same": "1"})
    account.state |= {
        "tag_policy": ENFORCED,
        "iam_policies": {key: allowing(f"aws:ResourceTag/{key}") for key in ("Access", "Same")},
    }
    account.store(rules_for("ec2:volume", "require_tags: {Owner: '*'}"))
    row = f"arn:aws:ec2:{REGION}:{ACCOUNT}:volume/{VOLUME},ops,all,1,kim"
    (tmp_path / "a.csv").write_text(f"ARN,Tag: Team,Tag: Access,Tag: Same,Tag: Owner\n{row}\n")
    (outcome,) = json.loads(account.run("fill", tmp_path / "a.csv", "--yes", "--json", code=1).stdout)["resources"]
    assert [change["key"] for change in outcome["changes"]] == ["Owner"] and len(outcome["notes"]) == 2
    assert "allows only web, maps*" in notes(outcome) and "allow_access_changes" in notes(outcome)
