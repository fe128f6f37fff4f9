"""Deploys a hub stack and its member stacks on ministack.

IAM enforcement is off, because ministack denies every trust policy that depends on aws:PrincipalArn.
"""

import json
import os
import re
import subprocess

import pytest
import yaml
from support.fake_aws import ACCOUNT, REGION
from support.ministack import eventually, ministack
from support.programs import TABLE, cli, event
from support.templates import MEMBER, STACK_SET

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sam")]  # share one worker and one `sam build`

OTHER, FAR = "444455556666", "us-east-2"
PLACES = [(OTHER, REGION), (OTHER, FAR), (ACCOUNT, FAR), (ACCOUNT, REGION)]
RULES = f"""version: 1
accounts: {{regions: [{REGION}, {FAR}], ids: [{ACCOUNT}, {OTHER}]}}
resources: [{{name: a, types: ec2:volume, tags: {{Where: '${{account_id}} ${{region}}'}}}}]
"""


def create(stack, place, name, body, **parameters):
    client = stack.client("cloudformation", *place)
    given = [{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()]
    client.create_stack(StackName=name, TemplateBody=body, Parameters=given, Capabilities=["CAPABILITY_NAMED_IAM"])
    client.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig={"Delay": 1})


def member_for(account, region):
    """Returns the member template with the account and region written into its conditions.

    ministack does not resolve AWS::AccountId or AWS::Region there.
    """
    text = MEMBER.read_text().replace("!Equals [!Ref AWS::AccountId", f"!Equals ['{account}'")
    return text.replace("!Equals [!Ref AWS::Region", f"!Equals [{region}")


@pytest.fixture(scope="module")
def deployed(built_template):
    with ministack() as stack:
        stack.client("ssm").put_parameter(Name=TABLE, Value=RULES, Type="String")
        organization = stack.client("organizations").describe_organization()["Organization"]["Id"]
        stack.deploy(built_template, f"OrganizationId={organization}", "Journal=true", "Reach=ec2")
        for place in PLACES:
            hub = {"HubAccountId": ACCOUNT, "HubRegion": REGION}
            create(stack, place, "tagwright-member", member_for(*place), Reach="all", **hub)
        yield stack


def new_volume(stack, place):
    """Creates a volume. Returns its CreateVolume event, and a function that reads its `Where` tag."""
    ec2 = stack.client("ec2", *place)
    id = ec2.create_volume(AvailabilityZone=f"{place[1]}a", Size=1)["VolumeId"]
    call = {"eventSource": "ec2.amazonaws.com", "eventName": "CreateVolume", "responseElements": {"volumeId": id}}

    def where():
        (found,) = ec2.describe_volumes(VolumeIds=[id])["Volumes"]
        return {tag["Key"]: tag["Value"] for tag in found.get("Tags", [])}.get("Where")

    envelope = {"source": "aws.ec2", "account": place[0], "region": place[1]}
    return event("bucket-created") | envelope | {"detail": call}, where


def test_the_members_roles_and_parameter_are_there(deployed):
    roles = {role["RoleName"]: role["Arn"] for role in deployed.client("iam", OTHER).list_roles()["Roles"]}
    parameter = deployed.client("ssm", OTHER).get_parameter(Name="/tagwright/dlm-role")["Parameter"]
    assert {"tagwright-member", "tagwright-member-reader"} < set(roles) and parameter["Value"] in roles.values()


@pytest.mark.parametrize("place", PLACES, ids="/".join)
def test_the_deployed_function_tags_a_volume_in_each_place(deployed, place):
    """The test invokes the function directly, because ministack does not forward events across accounts or regions."""
    (sent, where), functions = new_volume(deployed, place), deployed.client("lambda")
    (function,) = functions.list_functions()["Functions"]
    functions.invoke(FunctionName=function["FunctionName"], Payload=json.dumps(sent))
    assert eventually(where, 30) == " ".join(place)


@pytest.mark.parametrize("place", PLACES[:3], ids="/".join)
def test_each_of_a_members_rules_points_at_the_hubs_bus(deployed, place):
    events, hub = deployed.client("events", *place), deployed.client("events")
    names = [rule["Name"] for rule in events.list_rules()["Rules"]]
    targets = {each["Arn"] for name in names for each in events.list_targets_by_rule(Rule=name)["Targets"]}
    assert targets == {hub.describe_event_bus(Name="tagwright-members")["Arn"]}


def test_the_deployed_rule_takes_a_members_aws_events_and_nothing_else(deployed):
    bus = deployed.client("events")
    (rule,) = bus.list_rules(EventBusName="tagwright-members")["Rules"]

    def matches(body):
        sent = json.dumps(body | {"account": OTHER})
        return bus.test_event_pattern(EventPattern=rule["EventPattern"], Event=sent)["Result"]

    assert all(matches(event(name)) for name in ("bucket-created", "instance-tags-changed", "sqs-queue-created"))
    forged = [event("bucket-created") | {"source": source} for source in ("an.application", "aws.partner/example.com")]
    assert not any(map(matches, [event("scheduled-sweep"), event("table-changed"), *forged]))


def test_doctor_fails_where_a_member_still_has_a_stack_of_its_own(deployed, aws):
    env = deployed.env | {"AWS_ENDPOINT_URL_DLM": aws.url}
    findings = json.loads(cli("doctor", "--json", env=env, code=None).stdout)["findings"]
    about_places = [each["finding"] for each in findings if re.match(r"\d{12}/", each["finding"])]
    assert ["no trail" in each for each in about_places] == [True] * 3, about_places
    parameters = {name: {"Type": "String"} for name in ("Owner", "RulesParameter")}
    old = {"Parameters": parameters, "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}
    create(deployed, (OTHER, FAR), "older", json.dumps(old), Owner="tagwright", RulesParameter=TABLE)
    assert f"{OTHER}/{FAR}: the stack older has the same owner" in cli("doctor", env=env, code=1).stdout


def test_doctor_fails_where_a_member_forwards_to_another_hub(deployed, aws):
    done = cli("doctor", "--stack", "renamed", env=deployed.env | {"AWS_ENDPOINT_URL_DLM": aws.url}, code=1)
    assert f"{OTHER}/{REGION}: the member stack's HubStackName is tagwright" in done.stdout


def test_doctor_fails_where_a_member_has_another_role_than_the_hub_assumes(deployed, aws):
    parameters = {name: {"Type": "String"} for name in ("Owner", "HubAccountId", "MemberRole")}
    body = json.dumps({"Parameters": parameters, "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}})
    create(deployed, (OTHER, FAR), "second", body, Owner="second", HubAccountId=ACCOUNT, MemberRole="renamed")
    done = cli("doctor", "--owner", "second", env=deployed.env | {"AWS_ENDPOINT_URL_DLM": aws.url}, code=1)
    assert "MemberRole is renamed, but the hub's function assumes tagwright-member" in done.stdout


def test_sam_uploads_the_member_template_for_the_stack_set(deployed, tmp_path):
    command = ["sam", "package", "--template", STACK_SET, "--resolve-s3", "--output-template-file", tmp_path / "out"]
    subprocess.run(command, env=os.environ | deployed.env, check=True)
    url = yaml.safe_load((tmp_path / "out").read_text())["Resources"]["Members"]["Properties"]["TemplateURL"]
    bucket, key = url.split("/", 4)[3:]
    assert deployed.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read() == MEMBER.read_bytes()
