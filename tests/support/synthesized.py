"""Creates a resource of a generated type on an emulator, with arguments made up from botocore's model of the call."""

import functools
import re
import uuid

from . import making, models
from .applying import apply, statuses, unmarked
from .fake_aws import ACCOUNT, REGION
from .modelled import leaves

POLICY = '{"Version": "2012-10-17", "Statement": []}'
# Values for the arguments that an emulator checks, by a pattern for the argument's name.
VALUES = {
    r".*role(arn)?": making.ROLE,
    r".*cidr(block)?": "10.0.0.0/24",
    r"availabilityzones?": making.ZONE,
    r"(aws)?accountid": ACCOUNT,
    r".*policy(document)?": POLICY,
    r".*(uri|url|location|s3path|outputpath)": "s3://bucket/key",
    r".*region": REGION,
    r".*token": str(uuid.UUID(int=1)),
    r".*arns?": f"arn:aws:s3:::{'bucket' * 4}",
}
# The arguments that some types need besides those that the model requires.
EXTRA = {
    "ec2:dedicated-host": {"AvailabilityZone": making.ZONE, "InstanceType": "m5.large", "Quantity": 1},
    "shield:protection": {"ResourceArn": f"arn:aws:cloudfront::{ACCOUNT}:distribution/E1ABCDEF"},
    "ssm:document": {
        "Content": '{"schemaVersion": "2.2", "mainSteps": [{"action": "aws:runShellScript", "name": "a", "inputs": {"runCommand": ["ls"]}}]}',
        "DocumentType": "Command",
    },
    "ssm:parameter": {"Type": "String"},
} | {f"wafv2:{name}": {"Scope": "REGIONAL"} for name in ("ipset", "regexpatternset", "rulegroup", "webacl")}
IN_EC2 = {"vpcid": making.vpc, "subnetid": making.subnet, "instanceid": making.instance, "volumeid": making.volume}


class Made:
    """One call that creates a resource, and its reply."""

    def __init__(self, client, service, call, extra):
        self.client, self.service = client, service
        self.operation = models.model_of(service).operation_model(call)
        self.request = self.structure(self.operation.input_shape, extra)
        self.reply = invoke(client, self.operation, self.request)

    def structure(self, shape, extra):
        names = list(shape.members)[:1] if shape.metadata.get("union") else shape.required_members
        return {name: self.value(name, shape.members[name]) for name in names if name not in extra} | extra

    def value(self, name, shape):
        match shape.type_name:
            case "structure":
                return self.structure(shape, {})
            case "list":
                return [self.value(name.removesuffix("s"), shape.member) for _ in range(shape.metadata.get("min") or 1)]
            case "map":
                return {self.value("key", shape.key): self.value("value", shape.value)}
            case "string":
                return shape.enum[0] if shape.enum else self.text(name, shape)
            case "boolean":
                return False
            case "timestamp":
                return "2030-01-01T00:00:00Z"
            case "blob":
                return b"data"
        return max(shape.metadata.get("min", 1), 1)

    def text(self, name, shape):
        if make := IN_EC2.get(name.lower()):
            return make(self.client("ec2"))
        if found := self.of_a_parent(name):
            return found
        usual = (value for pattern, value in VALUES.items() if re.fullmatch(pattern, name.lower()))
        return next(usual, None) or making.fresh().ljust(shape.metadata.get("min", 0), "x")

    def of_a_parent(self, name):
        """For an argument such as `meshName`, calls CreateMesh and returns the new mesh's name."""
        noun, ending = re.fullmatch(r"(?i)(.*?)(id|name|arn|)", name).groups()
        calls = {call.lower(): call for call in self.operation.service_model.operation_names}
        call = calls.get(f"create{noun.lower()}")
        if not ending or call in (None, self.operation.name):
            return None
        parent = Made(self.client, self.service, call, {})
        return parent.find(name) or parent.find(ending)

    def find(self, name):
        return find(self.reply, name.lower()) or find(self.request, name.lower())


def find(value, name):
    """Returns the first text under a key called `name`, at any depth and in any case."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if key.lower() == name and isinstance(inner, str):
                return inner
        value = list(value.values())
    return next(filter(None, (find(inner, name) for inner in value)), None) if isinstance(value, list) else None


@functools.cache
def cached_client(server, service, region):
    return server.client(service, region=region)


def invoke(client, operation, arguments):
    service = client(operation.service_model.service_name)
    methods = {call: method for method, call in service.meta.method_to_api_mapping.items()}
    return getattr(service, methods[operation.name])(**arguments)


def tag_reader(client, row, id, arn):
    """Returns a function that reads a resource's tags with boto3."""
    way = row["wire"][0]
    if way["tag"]["service"] == "ec2":
        by_id = [{"Name": "resource-id", "Values": [id]}]
        return lambda: {tag["Key"]: tag["Value"] for tag in client("ec2").describe_tags(Filters=by_id)["Tags"]}
    call = way["lookup"]["calls"][-1]["call"]
    operation, arguments = models.operation_of(call), {}
    texts = {"{arn}": arn, "{arn+}": arn, "{id}": id, "{parameter_name}": id, "{account}": ACCOUNT}
    for name, given in call["input"]:
        value = given["value"]
        value = [texts.get(each, each) for each in value] if isinstance(value, list) else texts.get(value, value)
        arguments[models.parameter(call, name.removesuffix(".member"))[0]] = value
    labels = zip(operation.http["requestUri"].split("/")[1:], call["route"].split("/")[1:], strict=True)
    for label, text in labels:
        if label.startswith("{"):
            arguments[models.parameter(call, label.strip("{+}"))[0]] = texts.get(text, text)

    def read():
        reply = invoke(client, operation, arguments)
        return tags_in(reply)

    return read


def tags_in(reply):
    """Finds the tags in a reply. Some services wrap them, as in `{"ResourceTagSet": {"Tags": [...]}}`."""
    for name, value in reply.items():
        if re.search("(?i)tag|items", name) and value and not isinstance(value, str):
            first = value[0] if isinstance(value, list) else value
            is_wrapper = any(isinstance(inner, list) for inner in first.values())
            return tags_in(first) if is_wrapper else making.as_dict(value)
    return {}


def create(client, row):
    """Creates a resource of the type. Returns every text in the call's reply and request."""
    call = min((each["name"] for each in row["creations"]), key=lambda name: not name.startswith("Create"))
    made = Made(client, row["wire"][0]["tag"]["service"], call, EXTRA.get(row["type"], {}))
    return [leaf for leaf in leaves([made.reply, made.request]) if isinstance(leaf, str)]


def full_cycle(server, env, row):
    """Creates a resource, and checks that a sweep finds it, tags it, settles, and takes its tags back."""
    name, tags = row["type"], {"Env": "prod", "Cost-centre": "a/b"}
    region = "us-east-1" if row["global"] else REGION
    env = env | {"AWS_REGION": region}
    client = functools.partial(cached_client, server, region=region)
    texts = create(client, row)

    def is_the_new_one(id):
        return models.arn(row, id, ACCOUNT, region) in texts or all(part in texts for part in re.split("[/:]", id)[::2])

    found = statuses(apply(env, name, tags=tags))
    new = [id for id in found if is_the_new_one(id)]
    assert len(new) == 1, f"{found} should have one of {texts}"
    (id,) = new
    tags_now = tag_reader(client, row, id, models.arn(row, id, ACCOUNT, region))
    assert unmarked(tags_now()) == tags
    assert statuses(apply(env, name, tags=tags))[id] == "unchanged"
    apply(env, name)
    assert tags_now() == {}
