"""Deploys the released template on ministack with IAM enforced, upgrades it in place, then tests each Reach value."""

import json

import pytest
from support.fake_aws import ACCOUNT, REGION
from support.ministack import eventually, ministack
from support.models import first_edition
from support.programs import cli, event
from support.reaches import REACHES, covers
from support.templates import RELEASED
from support.worlds import MinistackWorld

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sam")]  # share one worker and one `sam build`

TABLE = "resources: [{name: all, types: [ec2:volume, sqs, s3:bucket, states:activity], tags: {Env: prod}}]"
VOLUME, SNAPSHOT = "EBS Volume Notification", "EBS Snapshot Notification"
SNAPSHOTS, TAG_CHANGE = "EBS Multi-Volume Snapshots Completion Status", "Tag Change on Resource"


class Deployment:
    def __init__(self, stack, template):
        self.stack, self.template, self.parameters = stack, template, None
        self.world = MinistackWorld(stack)
        self.ec2, self.sqs, self.bus = (stack.client(name) for name in ("ec2", "sqs", "events"))

    def ids(self):
        listed = self.stack.client("cloudformation").list_stack_resources(StackName="tagwright")
        return {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in listed["StackResourceSummaries"]}

    def move_to(self, reach, denied=""):
        if self.parameters != (reach, denied):
            self.stack.deploy(self.template, f"Reach={reach}", f'DeniedTagKeys="{denied}"')
            self.parameters = reach, denied

    def invoke(self, resource):
        payload = json.dumps({"resources": [resource]})
        reply = self.stack.client("lambda").invoke(FunctionName=self.ids()["Function"], Payload=payload)
        return reply["Payload"].read().decode()

    def publish(self, body):
        entry = {"Source": body["source"], "DetailType": body["detail-type"], "Detail": json.dumps(body["detail"])}
        assert self.bus.put_events(Entries=[entry | {"Resources": body["resources"]}])["FailedEntryCount"] == 0

    def matcher(self):
        """Returns a function that lists the deployed rules that an event matches, according to ministack."""
        names = {physical: logical for logical, physical in self.ids().items()}
        rules = [rule for rule in self.bus.list_rules()["Rules"] if rule.get("EventPattern")]
        return lambda body: [
            names[rule["Name"]]
            for rule in rules
            # Skip rules for other event types first, because each TestEventPattern call is slow.
            if body["detail-type"] in rule["EventPattern"]
            and self.bus.test_event_pattern(EventPattern=rule["EventPattern"], Event=json.dumps(body))["Result"]
        ]

    def new_volume(self):
        return self.ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=1)["VolumeId"]

    def volume_tags(self, volume):
        (found,) = self.ec2.describe_volumes(VolumeIds=[volume])["Volumes"]
        return {tag["Key"]: tag["Value"] for tag in found.get("Tags", [])}


@pytest.fixture(scope="module")
def deployment(built_template, tmp_path_factory):
    released = tmp_path_factory.mktemp("released") / "template.yaml"
    released.write_text(RELEASED.read_text().replace("CodeUri: .", f"CodeUri: {built_template.parent / 'Function'}"))
    with ministack(AUTH="true") as stack:
        stack.deploy(released)
        deployment = Deployment(stack, built_template)
        deployment.world.table(TABLE)
        deployment.released = deployment.ids()
        stack.deploy(built_template)
        deployment.parameters, deployment.upgraded = ("none", ""), deployment.ids()
        yield deployment


@pytest.fixture(scope="module", params=REACHES)
def reach(request):
    return request.param


def notice(source, kind, **detail):
    return event("bucket-created") | {"source": source, "detail-type": kind, "detail": detail}


def call(service, name, **more):
    detail = event("bucket-created")["detail"] | {"eventSource": f"{service}.amazonaws.com", "eventName": name}
    return notice(f"aws.{service}", "AWS API Call via CloudTrail", **detail | more)


def test_an_upgrade_adds_only_the_journal_and_replaces_nothing(deployment):
    assert deployment.released.items() <= deployment.upgraded.items()
    added = set(deployment.upgraded) - set(deployment.released)
    assert added == {"JournalTable", "ContestedAlarm", "LostLifecycleChangeAlarm"}


def test_the_role_tags_what_the_reach_covers_and_no_more(deployment, reach):
    deployment.move_to(reach)
    deployment.world.add_bucket(f"data-{reach}")
    volume, queue = deployment.new_volume(), deployment.sqs.create_queue(QueueName=f"jobs-{reach}")["QueueUrl"]
    for needed, resource, tags in (
        ("none", f"arn:aws:s3:::data-{reach}", lambda: deployment.world.tags(f"data-{reach}")),
        ("ec2", volume, lambda: deployment.volume_tags(volume)),
        (
            "all",
            f"arn:aws:sqs:{REGION}:{ACCOUNT}:jobs-{reach}",
            lambda: deployment.sqs.list_queue_tags(QueueUrl=queue).get("Tags", {}),
        ),
    ):
        reply = deployment.invoke(resource)
        assert ("Env" in tags()) == covers(reach, needed), reply
        assert ("AccessDenied" in reply or "Unauthorized" in reply) != covers(reach, needed), reply


def test_each_call_of_the_catalogue_matches_one_rule_if_it_is_in_reach(deployment, reach):
    deployment.move_to(reach)
    matching = deployment.matcher()
    for kind in first_edition().values():
        for each in kind["creations"] + kind["attachments"]:
            name = each["name"] + ("0150331" if each["prefix"] else "")
            body = call(each["event_source"].removesuffix(".amazonaws.com"), name) | {"source": each["source"]}
            is_in_reach = covers(reach, kind["reach"]) and not kind["needs_tag_apis"]
            assert len(matching(body)) == is_in_reach, (kind["type"], name)


def test_the_other_events_match_their_rule_if_it_is_in_reach(deployment, reach):
    deployment.move_to(reach)
    matching = deployment.matcher()
    for needed, rule, body in (
        ("ec2", "Ec2Notified", notice("aws.ec2", "EC2 Instance State-change Notification", state="running")),
        ("ec2", "Ec2Notified", notice("aws.ec2", VOLUME, event="createVolume", result="available")),
        ("ec2", "Ec2Notified", notice("aws.ec2", VOLUME, event="attachVolume")),
        ("ec2", "Ec2Notified", notice("aws.ec2", SNAPSHOT, event="createSnapshot", result="succeeded")),
        ("ec2", "Ec2Notified", notice("aws.ec2", SNAPSHOT, event="copySnapshot", result="succeeded")),
        ("ec2", "Ec2Notified", notice("aws.ec2", SNAPSHOTS, event="createSnapshots", result="succeeded")),
        ("ec2", "Ec2Drifted", notice("aws.tag", TAG_CHANGE, service="ec2")),
        ("all", "OthersDrifted", notice("aws.tag", TAG_CHANGE, service="rds")),
        ("all", "OthersDrifted", notice("aws.tag", TAG_CHANGE, service="cloudwatch")),
    ):
        assert matching(body) == [rule] * covers(reach, needed), body
        assert matching(body | {"account": "999988887777"}) == [], body


def test_each_sample_of_the_catalogue_matches_one_rule(deployment):
    deployment.move_to("all")
    matching = deployment.matcher()
    for name in ("instance-launched", "instance-tags-changed", "sqs-queue-created", "volume-attached"):
        assert len(matching(event(name))) == 1, name


def test_no_rule_matches_a_failure_or_a_namesake(deployment):
    deployment.move_to("all")
    matching = deployment.matcher()
    for body in (
        call("dax", "CreateCluster"),
        call("glue", "CreateTable"),  # the catalogue has this service and this call name, but not together
        call("elasticache", "CreateSnapshot"),
        call("fsx", "CreateVolume"),
        call("lambda", "CreateFunctionUrlConfig"),
        call("ec2", "CreateTags"),
        notice("aws.ec2", "EC2 Instance State-change Notification", state="stopped"),
        notice("aws.ec2", VOLUME, event="deleteVolume", result="deleted"),
        notice("aws.ec2", SNAPSHOT, event="createSnapshot", result="failed"),
        *(notice("aws.tag", TAG_CHANGE, service=service) for service in ("s3", "ssm", "iam")),
    ):
        assert matching(body) == [], body
    for body in (call("ec2", "CreateVolume"), call("backup", "CreateBackupVault"), call("sqs", "CreateQueue")):
        assert len(matching(body)) == 1
        assert matching(body | {"detail": body["detail"] | {"errorCode": "AccessDenied"}}) == []
        assert matching(body | {"account": "999988887777"}) == []
        assert matching(body | {"source": "an.application"}) == []


def test_an_event_on_the_bus_gets_a_new_volume_tagged(deployment):
    deployment.move_to("all")
    volume = deployment.new_volume()
    deployment.publish(call("ec2", "CreateVolume", requestParameters={}, responseElements={"volumeId": volume}))
    eventually(lambda: deployment.volume_tags(volume).get("Env") == "prod")


def test_the_role_keeps_the_journal_and_the_cli_finds_it_through_the_stack(deployment):
    deployment.move_to("all")
    volume = deployment.new_volume()
    deployment.invoke(volume)
    (entry,) = json.loads(cli("log", "--json", volume, env=deployment.stack.env).stdout)["entries"]
    assert ([change["result"] for change in entry["changes"]], ":function:" in entry["who"]) == (["made"], True)
    assert "ok   the journal can be read" in cli("doctor", env=deployment.stack.env, code=None).stdout


def test_a_printed_stack_gets_a_new_type_tagged_from_its_event(deployment, tmp_path):
    deployment.move_to("none")
    stack = deployment.stack
    assert "tagwright stack" in cli("doctor", env=stack.env, code=1).stdout
    steps = stack.client("stepfunctions")
    arn = steps.create_activity(name="review")["activityArn"]
    assert "AccessDenied" in deployment.invoke(arn)

    (tmp_path / "reach.yaml").write_text(cli("stack", env=stack.env).stdout)
    stack.deploy(tmp_path / "reach.yaml", name="tagwright-reach")
    try:
        assert "tagwright stack" not in cli("doctor", env=stack.env, code=None).stdout
        deployment.publish(call("states", "CreateActivity", responseElements={"activityArn": arn}))
        eventually(lambda: {"key": "Env", "value": "prod"} in steps.list_tags_for_resource(resourceArn=arn)["tags"])
    finally:
        cloudformation = stack.client("cloudformation")
        cloudformation.delete_stack(StackName="tagwright-reach")
        cloudformation.get_waiter("stack_delete_complete").wait(StackName="tagwright-reach", WaiterConfig={"Delay": 1})


def test_a_denied_key_is_refused_in_any_case_and_a_narrower_reach_takes_back_its_rights(deployment):
    deployment.move_to("all")
    deployment.move_to("ec2", denied="Access Level,env")
    assert [name for name in deployment.ids() if name.startswith("Others")] == []
    volume = deployment.new_volume()
    assert '"status": "held"' in deployment.invoke(volume)

    # IAM must deny the key too, even when the function's own list of denied keys is empty.
    functions, name = deployment.stack.client("lambda"), deployment.ids()["Function"]
    variables = functions.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
    untold = variables | {"TAGWRIGHT_DENIED_TAG_KEYS": ""}
    functions.update_function_configuration(FunctionName=name, Environment={"Variables": untold})
    functions.get_waiter("function_updated").wait(FunctionName=name, WaiterConfig={"Delay": 1})
    reply = deployment.invoke(volume)
    assert "CreateTags" in reply and "explicit deny" in reply and deployment.volume_tags(volume) == {}, reply
