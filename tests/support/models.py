"""The catalogue as the CLI prints it, and botocore's models of the services in it."""

import functools
import json
import re

import botocore.session

from .programs import NOWHERE, cli

SESSION = botocore.session.get_session()
# botocore's name for a service, where that is not its id in lower case with no spaces.
MODEL_NAMES = {
    "CloudWatch Logs": "logs",
    "Elastic Load Balancing": "elb",
    "Elastic Load Balancing v2": "elbv2",
    "SFN": "stepfunctions",
    "EventBridge": "events",
}


@functools.cache
def catalogue():
    """By name. Buckets and nodes go through the SDK, and are left out."""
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
    """The name and the content of one of Rust's enums."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def members(shape):
    """By their names on the wire."""
    return {member.serialization.get("name", name): member for name, member in shape.members.items()}


def form_name(name, member, protocol):
    """A member's name in the form of a query."""
    if protocol != "ec2":
        return member.serialization.get("name", name)
    name = member.serialization.get("queryName") or member.serialization.get("name", name)
    return name[0].upper() + name[1:]


def walk(shape, path, protocol):
    """The shape at a path into a reply, and for each step whether JSON has a list there. Lists are gone through."""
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
    """The shapes at a path from the top of a reply, one for each choice that the path has."""
    output = operation_of(call).output_shape
    if path and protocol_of(call) == "rest-xml" and "payload" not in output.serialization:
        root, path = path.split(".", 1)
        assert root == output.name
    first, dot, rest = path.partition(".")
    return [walk(output, choice + dot + rest, protocol_of(call))[0] for choice in first.split("|")]


def arn(row, id, account, region):
    values = {"Partition": "aws", "Region": region, "Account": account, "Id": id}
    return re.sub(r"\$\{(\w+)\}", lambda found: values[found[1]], row["arn"])
