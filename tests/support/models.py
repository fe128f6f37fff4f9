"""Loads tagwright's catalogue of resource types from the CLI, and botocore's API models for their services."""

import functools
import json
import re

import botocore.session

from .programs import NOWHERE, ROOT, cli

SESSION = botocore.session.get_session()
# The catalogue leaves out every field that has its default value.
WAY = {"only_in": None, "within": None, "creation_time": None}
READ = {"items": "", "id": None, "tags": None, "signs": [], "facts": [], "page_size": None, "pages": None}
CALL = {"route": "POST /", "host_prefix": "", "input": []}


@functools.cache
def services():
    lines = (ROOT / "src/kinds/resources/catalogue/generated/services.jsonl").read_text().splitlines()
    return {service["name"]: service for service in map(json.loads, lines)}


@functools.cache
def every_type():
    return {row["type"]: row for row in json.loads(cli("types", "--json", env=NOWHERE).stdout)}


@functools.cache
def catalogue():
    """Returns the catalogue's rows by type name.

    Buckets and hybrid nodes are omitted, because tagwright calls the AWS SDK for them.
    """
    rows = {name: row for name, row in every_type().items() if row["wire"]}
    for way in (way for row in rows.values() for way in row["wire"]):
        way |= WAY | way
        for read in reads_of(way):
            read |= READ | read
        for call in calls_of(way):
            call |= CALL | call
    return rows


def first_edition():
    """Returns the rows of the types that the stack's `Reach` parameter can cover."""
    return {name: row for name, row in catalogue().items() if row["catalogue"] == 1}


@functools.cache
def model_of(service):
    return SESSION.get_service_model(service)


def operation_of(call):
    return model_of(call["service"]).operation_model(call["name"].split(":")[1])


def protocol_of(call):
    return services()[call["service"]]["protocol"]["name"]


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
        shape = (shape.members | members(shape))[steps.pop(0)]
        are_lists.append(shape.type_name == "list")
        if shape.type_name == "list":
            shape = shape.member
            if "json" not in protocol:
                assert steps.pop(0) == shape.serialization.get("name", "member"), path
    return shape, are_lists


def body_of(call):
    """Returns the shape of a reply's body. A JSON reply that has a payload consists of that one member."""
    output = operation_of(call).output_shape
    payload = output.serialization.get("payload")
    return output.members[payload] if payload and protocol_of(call) == "rest-json" else output


def host_of(service, region):
    """Returns the standard host of a service in the public partition, and the region that requests are signed for."""
    hosts = services()[service].get("unusual_hosts", {})
    host = hosts.get(region, hosts.get("aws", [None]))[0] or services()[service]["host"] + ".{region}.amazonaws.com"
    host, _, signed_for = host.replace("{region}", region).partition(" ")
    return host, signed_for or region


def in_reply(call, path):
    """Returns the shapes that a path reaches in a call's reply, one for each `|` alternative in its first step."""
    output = body_of(call)
    if path and protocol_of(call) == "rest-xml" and "payload" not in output.serialization:
        root, path = path.split(".", 1)
        assert root == output.name
    first, dot, rest = path.partition(".")
    return [walk(output, choice + dot + rest, protocol_of(call))[0] for choice in first.split("|")]


def arn(row, id, account, region):
    start = row["arn"].removesuffix(id_template(row))
    return start.replace("${Partition}", "aws").replace("${Region}", region).replace("${Account}", account) + id


def id_template(row):
    """Returns the end of a type's ARN that tagwright uses as the ID, such as `${ClusterName}/${ServiceName}`."""
    return re.search(r"\$\{(?!Partition|Region\}|Account\}).*|$", row["arn"])[0]


def parameter(call, name):
    """Returns the botocore name and shape of the request parameter whose serialized name is `name`."""
    shape = operation_of(call).input_shape
    name = name.removeprefix(f"{shape.name}.")  # the root element of an XML body
    for own, member in shape.members.items():
        lead = "?" if member.serialization.get("location") == "querystring" else ""
        if lead + form_name(own, member, protocol_of(call)) == name:
            return own, member
    raise AssertionError(f"{call['name']} has no {name}")
