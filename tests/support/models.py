"""Loads tagwright's catalogue of resource types from the CLI, and botocore's API models for their services."""

import functools
import json
import re

import botocore.session

from .programs import NOWHERE, cli

SESSION = botocore.session.get_session()
# botocore's name for each service whose name is not simply the service ID in lower case without spaces.
MODEL_NAMES = {
    "CloudWatch Logs": "logs",
    "Elastic Load Balancing": "elb",
    "Elastic Load Balancing v2": "elbv2",
    "SFN": "stepfunctions",
    "EventBridge": "events",
}


@functools.cache
def catalogue():
    """Returns the catalogue's rows by type name.

    Buckets and hybrid nodes are omitted, because tagwright calls the AWS SDK for them.
    """
    return {row["type"]: row for row in json.loads(cli("types", "--json", env=NOWHERE).stdout) if row["wire"]}


@functools.cache
def model_of(service_id):
    return SESSION.get_service_model(model_name(service_id))


def model_name(service_id):
    return MODEL_NAMES.get(service_id, service_id.lower().replace(" ", ""))


def operation_of(call):
    return model_of(call["service"]["id"]).operation_model(call["name"].split(":")[1])


def protocol_of(call):
    return call["service"]["protocol"]["name"]


def reads_of(way):
    return [read for read in (way["within"], way["list"], *way["lookup"].get("calls", [])) if read]


def calls_of(way):
    return [read["call"] for read in reads_of(way)] + [way["tag"], way["untag"]]


def variant(value):
    """Returns the variant name and the content of a Rust enum that was serialized as JSON."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def members(shape):
    """Returns a botocore shape's members, keyed by their serialized names."""
    return {member.serialization.get("name", name): member for name, member in shape.members.items()}


def form_name(name, member, protocol):
    """Returns the name that a member has in a form-encoded request of the `query` or `ec2` protocol."""
    if protocol != "ec2":
        return member.serialization.get("name", name)
    name = member.serialization.get("queryName") or member.serialization.get("name", name)
    return name[0].upper() + name[1:]


def walk(shape, path, protocol):
    """Follows a dotted path through a reply's shape, stepping into the items of any list.

    Returns the final shape, and for each step whether that step is a list.
    """
    steps, are_lists = path.split(".") if path else [], []
    while steps:
        shape = members(shape)[steps.pop(0)]
        are_lists.append(shape.type_name == "list")
        if shape.type_name == "list":
            shape = shape.member
            if "json" not in protocol:
                assert steps.pop(0) == shape.serialization.get("name", "member"), path
    return shape, are_lists


def in_reply(call, path):
    """Returns the shapes that a path reaches in a call's reply, one for each `|` alternative in its first step."""
    output = operation_of(call).output_shape
    if path and protocol_of(call) == "rest-xml" and "payload" not in output.serialization:
        root, path = path.split(".", 1)
        assert root == output.name
    first, dot, rest = path.partition(".")
    return [walk(output, choice + dot + rest, protocol_of(call))[0] for choice in first.split("|")]


def arn(row, id, account, region):
    values = {"Partition": "aws", "Region": region, "Account": account, "Id": id}
    return re.sub(r"\$\{(\w+)\}", lambda found: values[found[1]], row["arn"])
