"""Deploys with the real `sam deploy` to ministack with IAM enforced, then publishes events and checks the results."""

import json
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError
from support.fake_aws import FakeAws
from support.ministack import eventually, ministack
from support.programs import ACTIVATION, ROOT, cli, event
from support.worlds import MinistackWorld

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sam")]  # share one worker and one `sam build`

TABLE = """
buckets: [{name: all, tags: {Env: %s}, tags_if_missing: {Owner: "${creator}"}, lifecycle: {id: x, prefix: tmp/, expiration: {days: 7}}}]
managed_instances: [{name: all, tags: {Host: "${computer_name}"}}]
"""


@pytest.fixture(scope="module")
def deployed(built_template):
    nodes = FakeAws()
    with ministack(AUTH="true", HYBRID_NODES_URL=nodes.url) as stack:
        stack.deploy(built_template, "SettleSeconds=15")
        cloudformation, sqs = stack.client("cloudformation"), stack.client("sqs")
        outputs = {
            each["OutputKey"]: each["OutputValue"]
            for each in cloudformation.describe_stacks(StackName="tagwright")["Stacks"][0]["Outputs"]
        }
        resources = cloudformation.list_stack_resources(StackName="tagwright")["StackResourceSummaries"]
        follow_ups = sqs.get_queue_attributes(QueueUrl=outputs["FollowUpQueueUrl"], AttributeNames=["All"])[
            "Attributes"
        ]
        assert (follow_ups["DelaySeconds"], follow_ups["FifoQueue"]) == ("15", "true")
        # Shorten the queues' delay and visibility timeout, so that retries take seconds rather than an hour.
        for url in (outputs["FollowUpQueueUrl"], outputs["SweepQueueUrl"]):
            sqs.set_queue_attributes(QueueUrl=url, Attributes={"DelaySeconds": "1", "VisibilityTimeout": "3"})
        world, bus = MinistackWorld(stack), stack.client("events")
        world.table("ignore: {buckets: aws-sam-cli-*}" + TABLE % "prod")

        def publish(sample, **names):
            body = event(sample, **names)
            entry = {
                "Source": body["source"],
                "DetailType": body["detail-type"],
                "Detail": json.dumps(body["detail"]),
                "Resources": body["resources"],
            }
            assert bus.put_events(Entries=[entry])["FailedEntryCount"] == 0

        def letters(hop):
            names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
            return sum(
                map(
                    int,
                    sqs.get_queue_attributes(QueueUrl=outputs[f"{hop}DeadLettersUrl"], AttributeNames=names)[
                        "Attributes"
                    ].values(),
                )
            )

        ids = {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in resources}
        yield SimpleNamespace(
            stack=stack, world=world, nodes=nodes, outputs=outputs, ids=ids, publish=publish, letters=letters
        )
    nodes.close()


def test_a_new_bucket_then_drift_then_a_table_change(deployed):
    world = deployed.world
    world.add_bucket("data")
    deployed.publish("bucket-created", bucket="data")
    eventually(
        lambda: (
            world.rule("data", "tagwright:x") and world.tags("data") == {"Env": "prod", "Owner": "engineer@example.com"}
        )
    )
    world.s3.delete_bucket_lifecycle(Bucket="data")
    deployed.publish("bucket-lifecycle-deleted", bucket="data")
    eventually(lambda: world.rule("data", "tagwright:x"))
    world.table("ignore: {buckets: aws-sam-cli-*}" + TABLE % "test")
    deployed.publish("table-changed")
    eventually(lambda: world.tags("data")["Env"] == "test")
    assert [deployed.letters(hop) for hop in ("Bus", "Function", "FollowUp", "Sweep")] == [0] * 4


def test_a_node_is_tagged(deployed):
    node = deployed.nodes.add_node(7, ACTIVATION)
    deployed.publish("node-registered", node=node)
    eventually(lambda: deployed.nodes.nodes[node].tags.get("Host") == "host7.example.org")


def test_a_poisoned_message_ends_as_a_dead_letter_and_is_redriven(deployed):
    world = deployed.world
    world.add_bucket("full", tags={f"k{n}": "v" for n in range(50)})
    deployed.publish("bucket-tags-changed", bucket="full")
    eventually(lambda: deployed.letters("FollowUp") == 1, seconds=120)
    world.s3.delete_bucket_tagging(Bucket="full")
    assert "follow-up queue: replay bucket full" in cli("redrive", "--dry-run", env=deployed.stack.env).stdout
    assert "1 dead letter replayed" in cli("redrive", env=deployed.stack.env).stdout
    eventually(lambda: "Env" in world.tags("full"))
    assert deployed.letters("FollowUp") == 0


def test_redrive_opens_the_envelopes_of_the_bus_and_of_lambda(deployed):
    sqs, outputs, world = deployed.stack.client("sqs"), deployed.outputs, deployed.world
    world.add_bucket("from-bus"), world.add_bucket("from-lambda")
    failure = {
        "version": "1.0",
        "requestContext": {"condition": "RetriesExhausted"},
        "requestPayload": event("bucket-created", bucket="from-lambda"),
    }
    for hop, body in (
        ("Bus", event("bucket-created", bucket="from-bus")),
        ("Function", failure),
        ("Function", "noise"),
    ):
        sqs.send_message(QueueUrl=outputs[f"{hop}DeadLettersUrl"], MessageBody=json.dumps(body))
    assert "--discard-unreadable" in cli("redrive", env=deployed.stack.env, code=1).stderr
    eventually(lambda: all(world.tags(name).get("Owner") for name in ("from-bus", "from-lambda")))
    assert (deployed.letters("Bus"), deployed.letters("Function")) == (0, 1)
    assert "noise" in cli("redrive", "--discard-unreadable", env=deployed.stack.env).stdout
    assert deployed.letters("Function") == 0


def test_doctor_names_each_fault_with_its_mend(deployed):
    stack, ids = deployed.stack, deployed.ids
    assert "CreateTrail=true" in cli("doctor", env=stack.env, code=1).stdout
    deployed.world.add_bucket("trail", tags={"tagwright:ignore": "true"})
    stack.client("cloudtrail").create_trail(Name="main", S3BucketName="trail")
    stack.client("cloudtrail").start_logging(Name="main")
    # Work around two gaps in ministack. It leaves a numeric stack parameter as a string, which the SDK cannot parse,
    # and it has no DLM.
    stack.client("lambda").update_event_source_mapping(
        UUID=ids["FunctionSweeps"], ScalingConfig={"MaximumConcurrency": 2}
    )
    env = stack.env | {"AWS_ENDPOINT_URL_DLM": deployed.nodes.url}
    assert "8 EventBridge rules are enabled" in cli("doctor", env=env).stdout

    stack.client("events").disable_rule(Name=ids["FunctionTableChanged"])
    stack.client("lambda").update_event_source_mapping(UUID=ids["FunctionSweeps"], Enabled=False)
    stack.client("sqs").send_message(QueueUrl=deployed.outputs["BusDeadLettersUrl"], MessageBody="{}")
    said = cli("doctor", "--owner", "other", env=env, code=1).stdout
    for mend in (
        "aws events enable-rule",
        "update-event-source-mapping --enabled",
        "tagwright redrive",
        "--owner tagwright",
    ):
        assert mend in said


def test_the_cli_finds_the_stacks_dlm_role(deployed):
    env = deployed.stack.env | {"AWS_ENDPOINT_URL_DLM": deployed.nodes.url}
    planned = cli("plan", "--snapshot-policies", "--rules", "examples/rules.yaml", env=env).stdout
    assert deployed.outputs["DlmRoleArn"] in planned


def test_the_role_is_refused_what_it_was_not_granted(deployed):
    function = deployed.stack.client("lambda")
    name = deployed.outputs["FunctionName"]
    variables = function.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
    deployed.world.ssm.put_parameter(Name="/other/rules", Value="version: 1", Type="String")
    function.update_function_configuration(
        FunctionName=name, Environment={"Variables": variables | {"TAGWRIGHT_RULES_PARAMETER": "/other/rules"}}
    )
    try:
        assert "AccessDenied" in eventually(lambda: invoke_or_none(function, name))
    finally:
        function.update_function_configuration(FunctionName=name, Environment={"Variables": variables})


def invoke_or_none(function, name):
    try:
        return function.invoke(FunctionName=name, Payload='{"buckets": ["data"]}')["Payload"].read().decode()
    except ClientError:
        return None


def test_each_sample_matches_the_rule_meant_for_it_and_no_other(deployed):
    bus = deployed.stack.client("events")
    rules = {name.removeprefix("Function"): deployed.ids[name] for name in deployed.ids if name.startswith("Function")}
    listed = {rule["Name"]: rule["EventPattern"] for rule in bus.list_rules()["Rules"] if rule.get("EventPattern")}
    patterns = {name: listed[physical] for name, physical in rules.items() if physical in listed}

    def matching(body):
        return [
            name
            for name, pattern in patterns.items()
            if bus.test_event_pattern(EventPattern=pattern, Event=json.dumps(body))["Result"]
        ]

    samples = {
        path.stem: body
        for path in (ROOT / "events").glob("*.json")
        if "detail-type" in (body := json.loads(path.read_text()))
    }
    assert {name: matching(body) for name, body in samples.items()} == {
        "bucket-created": ["BucketCreated"],
        "bucket-creation-failed": [],
        "bucket-lifecycle-deleted": ["BucketDrifted"],
        "bucket-tags-changed": ["BucketDrifted"],
        # No rule matches these events, because the stack uses the default Reach=none.
        **{name: [] for name in ("instance-launched", "instance-tags-changed", "sqs-queue-created", "volume-attached")},
        "node-registered": ["NodeRegistered"],
        "node-registered-cloudtrail": ["NodeRegisteredInTrail"],
        "node-tags-changed": ["NodeDrifted"],
        "policy-state-changed": ["PolicyStateChanged"],
        "scheduled-sweep": [],  # a scheduled rule has no event pattern
        "table-changed": ["TableChanged"],
    }
    for name, body in samples.items():
        assert matching(body | {"account": "999988887777"}) == [], name
        if "eventName" in body["detail"]:
            assert matching(body | {"detail": body["detail"] | {"errorCode": "AccessDenied"}}) == [], name
    role = deployed.stack.client("lambda").get_function_configuration(FunctionName=deployed.outputs["FunctionName"])[
        "Role"
    ]
    drift = samples["bucket-tags-changed"]
    for identity, expected in (
        ({"sessionContext": {"sessionIssuer": {"arn": role}}}, []),
        ({"type": "IAMUser"}, ["BucketDrifted"]),
    ):
        assert matching(drift | {"detail": drift["detail"] | {"userIdentity": identity}}) == expected
