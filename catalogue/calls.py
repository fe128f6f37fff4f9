"""Turns botocore's operations into the call templates and reply paths that tagwright's generic client understands.

overrides.yaml and the rest of the generator use the member names of the API reference. This module converts them to the
names that appear in requests and replies.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import DataNotFoundError

from .sources import SESSION, Api, Json, Operation, Shape, Unusable, actions

PROTOCOLS = ("ec2", "json", "rest-json", "rest-xml", "query")
NEXT_TOKEN = re.compile(r"(?i)(next\w*(token|marker)|marker|paginationtoken|continuationtoken|position)")
PAGE_TOKEN = re.compile(r"(?i)(next\w*(token|marker)|marker|(page|pagination|continuation)?token|position)")
PAGE_SIZE = re.compile(r"(?i)max(results?|items|records|tables)|maximumpagesize|limit|pagesize")


@dataclass(frozen=True)
class TagInput:
    """Stands for the tags to write, or for their keys, in a call's input."""

    with_values: bool


def protocol_of(api: Api) -> str:
    spoken = api.metadata.get("protocols", [api.protocol])
    for protocol in PROTOCOLS:
        if protocol in spoken:
            return protocol
    raise Unusable("its service speaks only CBOR")


def members(shape: Shape) -> dict[str, Shape]:
    return shape.members if shape is not None and shape.type_name == "structure" else {}


def item_of(shape: Shape) -> Shape:
    return shape.member if shape.type_name == "list" else shape


def walk(shape: Shape, depth: int, prefix: str = "") -> Iterator[tuple[str, Shape]]:
    """Yields the dotted path and the shape of every member, down to `depth` levels, outer members first."""
    inner = [(prefix + name, member) for name, member in members(item_of(shape)).items()] if shape else []
    yield from inner
    if depth > 1:
        for path, member in inner:
            yield from walk(member, depth - 1, f"{path}.")


def shape_at(shape: Shape, path: str) -> Shape:
    for step in filter(None, path.split(".")):
        name = step.split("|")[0]
        if name not in members(item_of(shape)):
            raise Unusable(f"{shape.name} has no member {name}")
        shape = item_of(shape).members[name]
    return shape


def wire_path(shape: Shape, path: str, protocol: str) -> str:
    """Converts a path of member names to the path in a reply. In XML, a list has one more element around each item."""
    steps = []
    for step in filter(None, path.split(".")):
        choices = [(name, shape_at(shape, name)) for name in step.split("|")]
        steps.append("|".join(member.serialization.get("name", name) for name, member in choices))
        shape = choices[0][1]
        if shape.type_name == "list" and "json" not in protocol and not shape.serialization.get("flattened"):
            steps.append(shape.member.serialization.get("name", "member"))
    return ".".join(steps)


def reply_path(operation: Operation, path: str) -> str:
    """Like `wire_path`, for a path from the top of a reply."""
    protocol = protocol_of(operation.service_model)
    output = operation.output_shape
    payload = output.serialization.get("payload")
    if any(member.serialization.get("location") for member in [shape_at(output, path.split(".")[0])] if path):
        raise Unusable(f"{operation.name} answers in a header")
    if payload and protocol == "rest-json":
        return wire_path(output.members[payload], path.partition(".")[2], protocol)
    if protocol == "rest-xml" and not payload:
        return f"{output.name}.{wire_path(output, path, protocol)}"
    if protocol == "rest-xml":
        # The model has two names for the root element. AWS's own clients ignore the root's name, so a real reply may
        # use either.
        root, dot, rest = wire_path(output, path, protocol).partition(".")
        return "|".join(dict.fromkeys([root, payload])) + dot + rest
    return wire_path(output, path, protocol)


def other_members(operation: Operation, path: str) -> list[str]:
    """Returns the other members that may appear at the top of a JSON reply, besides `path` and page tokens."""
    output = operation.output_shape
    if "json" not in protocol_of(operation.service_model):
        return []
    if payload := output.serialization.get("payload"):
        output = output.members[payload]
    others = [member.serialization.get("name", name) for name, member in output.members.items()]
    return [name for name in others if name not in re.split(r"[.|]", path) and not NEXT_TOKEN.fullmatch(name)]


def input_name(operation: Operation, path: str) -> str:
    """Returns the name under which the client sends a member. A leading `?` puts it in the query string."""
    protocol = protocol_of(operation.service_model)
    shape = operation.input_shape
    first = path.split(".")[0]
    member = shape_at(shape, first)
    location = member.serialization.get("location")
    if location == "querystring":
        return "?" + str(member.serialization.get("name", first))
    if location:
        raise Unusable(f"{operation.name} takes {first} in a header")
    if protocol == "ec2":
        name = member.serialization.get("queryName") or member.serialization.get("name", first)
        return str(name[0].upper() + name[1:])
    payload = shape.serialization.get("payload")
    if protocol == "rest-json" and payload:
        return wire_path(shape.members[payload], path.partition(".")[2], protocol)
    if protocol == "rest-xml" and not payload:
        return f"{shape.serialization.get('name', shape.name)}.{wire_path(shape, path, protocol)}"
    return wire_path(shape, path, protocol)


def _wire_value(shape: Shape, value: Any, protocol: str) -> Any:
    """Renames the members inside a nested input value."""
    if isinstance(value, list):
        return [_wire_value(shape.member, item, protocol) for item in value]
    if not isinstance(value, dict):
        allowed = getattr(shape, "enum", None)
        if allowed and value not in allowed:
            raise Unusable(f"{value} is not a value of {shape.name}")
        return value

    def name(own: str) -> str:
        wire = wire_path(shape, own, "json" if protocol == "ec2" else protocol)
        return wire[0].upper() + wire[1:] if protocol == "ec2" else wire

    return {name(own): _wire_value(shape.members[own], inner, protocol) for own, inner in value.items()}


def pair_names(shape: Shape, as_in_the_model: bool = False) -> list[str]:
    """Returns the names of the key and the value in a list of tags."""
    fields = {
        name: each for name, each in members(item_of(shape)).items() if re.fullmatch("(?i)(tag)?(key|value)", name)
    }
    if len(fields) != 2:
        raise Unusable(f"its tags have the unknown shape {item_of(shape).name}")
    names = [str(fields[name].serialization.get("name", name)) for name in sorted(fields)]
    return sorted(fields) if as_in_the_model else names


def _tag_input(shape: Shape, tags: TagInput, protocol: str) -> Any:
    if shape.type_name == "map":
        return "map"
    if shape.member.type_name == "string":
        return "keys"
    if tags.with_values:
        return {"pairs": pair_names(shape, as_in_the_model=protocol == "ec2")}
    return {"keys_as": next(name for name in shape.member.members if "key" in name.lower())}


def call(prefix: str, operation: Operation, given: Json) -> Json:
    """Returns the template of a call. `given` holds the value of each input member, by its path."""
    protocol = protocol_of(operation.service_model)
    shape = operation.input_shape
    named = {path.split(".")[0] for path in given}
    missing = [name for name in getattr(shape, "required_members", []) if name not in named]
    if missing := [name for name in missing if not PAGE_SIZE.fullmatch(name)]:
        raise Unusable(f"{operation.name} needs {' and '.join(missing)}")
    uri = operation.http["requestUri"]
    inputs = []
    for path, value in given.items():
        member = shape_at(shape, path)
        if member.serialization.get("location") == "uri":
            label = member.serialization.get("name", path)
            uri = uri.replace(f"{{{label}}}", value).replace(f"{{{label}+}}", value.replace("}", "+}"))
        elif isinstance(value, TagInput):
            inputs.append([input_name(operation, path), _tag_input(member, value, protocol)])
        else:
            inputs.append([input_name(operation, path), {"value": _wire_value(member, value, protocol)}])
    host_prefix = (operation.endpoint or {}).get("hostPrefix", "")
    if "{" in host_prefix:
        raise Unusable("its service has a host for each account or resource")
    route = f"{operation.http['method']} {uri}"
    has_body = any(not member.serialization.get("location") for member in members(shape).values())
    return without_empty(
        service=operation.service_model.service_name,
        name=f"{prefix}:{operation.name}",
        route=route if route != "POST /" else None,
        host_prefix=host_prefix,
        has_body=protocol == "rest-json" and has_body,
        input=inputs,
    )


def check_action(template: Json) -> None:
    """Makes sure that IAM knows the actions of a call, and corrects the case of the call's own name."""
    for action in template.get("actions", [template["name"]]):
        prefix, name = action.split(":")
        if name.lower() not in actions(prefix):
            raise Unusable(f"IAM has no action {action}")
        if actions(prefix)[name.lower()]["name"] != name:
            template["actions"] = [f"{prefix}:{actions(prefix)[name.lower()]['name']}"]


def pages(operation: Operation) -> Json | None:
    """Returns how to ask for the next page, or None if the operation has only one."""
    sends = [name for name in members(operation.input_shape) if PAGE_TOKEN.fullmatch(name)]
    tokens = [path for path, _ in walk(operation.output_shape, 2) if NEXT_TOKEN.fullmatch(path.split(".")[-1])]
    tokens = [path for path in tokens if "." not in path or _is_payload(operation, path)]
    paginator = _paginator(operation)
    if re.fullmatch(r"[\w.]+", str(paginator.get("output_token", ""))):
        sends, tokens = [paginator["input_token"]], [paginator["output_token"]]
    hints_at_more = any(
        re.match("(?i)(has|is)?(more|truncated|offset)", name) for name in members(operation.output_shape)
    )
    if not tokens and not hints_at_more:
        return None
    if not tokens or not sends:
        raise Unusable(f"{operation.name} has pages of an unknown sort")
    # If a reply has both `Marker` and `NextMarker`, `Marker` only repeats the request's token.
    token = min(tokens, key=lambda path: "next" not in path.lower())
    return {"token": {"send": input_name(operation, sends[0]), "next": reply_path(operation, token)}}


def _is_payload(operation: Operation, path: str) -> bool:
    return bool(operation.output_shape.serialization.get("payload") == path.split(".")[0])


def _paginator(operation: Operation) -> Json:
    try:
        model = SESSION.get_paginator_model(operation.service_model.service_name)
        return dict(model.get_paginator(operation.name))
    except (DataNotFoundError, ValueError):
        return {}


def page_size(operation: Operation, chosen: int | None, cap: int) -> list[Any] | None:
    """Returns the name and value of the page size, or None to use the service's default.

    The default is safest when the model gives no maximum and overrides.yaml chooses no size.
    """
    shape = operation.input_shape
    for name, member in members(shape).items():
        if PAGE_SIZE.fullmatch(name):
            most = member.metadata.get("max") if member.type_name in ("integer", "long") else None
            size = chosen if chosen is not None else most and min(most, cap)
            if not size and name in shape.required_members:
                raise Unusable(f"{operation.name} needs a page size")
            return [input_name(operation, name), size] if size else None
    return None


def without_empty(**fields: Any) -> Json:
    """Leaves out the fields that have the default value of their Rust type, to keep the catalogue small."""
    return {name: value for name, value in fields.items() if value}
