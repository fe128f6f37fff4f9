"""Writes values as a template's YAML, and measures them as AWS will."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")

WIDTH = 116
# Sizes must hold everywhere, so these are at least as long as any real value.
LONGEST = {"AWS::Partition": "aws-us-gov", "Region": "x" * 20, "AWS::AccountId": "0" * 12}


@dataclass(frozen=True)
class Intrinsic:
    """One of CloudFormation's functions in its short form, such as `!Ref Function`."""

    name: str
    argument: Any


def ref(name: str) -> Intrinsic:
    return Intrinsic("Ref", name)


def arn_of(resource: str) -> Intrinsic:
    return Intrinsic("GetAtt", f"{resource}.Arn")


def sub(text: str) -> Intrinsic:
    return Intrinsic("Sub", text)


def choose(condition: str, then: Any, otherwise: Any = None) -> Intrinsic:
    return Intrinsic("If", [condition, then, ref("AWS::NoValue") if otherwise is None else otherwise])


def size(document: Any) -> int:
    """The characters of a pattern or policy as compact JSON, once deployed."""

    def deployed(value: Intrinsic) -> str:
        if value.name == "Ref":
            return LONGEST[value.argument]
        text = value.argument if isinstance(value.argument, str) else value.argument[0]
        return re.sub(r"\$\{(.*?)\}", lambda found: LONGEST[found[1]], text)

    return len(json.dumps(document, separators=(",", ":"), default=deployed))


def packed(items: Iterable[Item], document: Callable[[list[Item]], Any], limit: int) -> list[Any]:
    """Documents that hold all the items between them, in order, each within the limit."""
    groups: list[list[Item]] = []
    for item in items:
        if groups and size(document([*groups[-1], item])) <= limit:
            groups[-1].append(item)
        elif size(document([item])) <= limit:
            groups.append([item])
        else:
            raise SystemExit(f"this alone passes the limit of {limit} characters: {item}")
    return [document(group) for group in groups]


def inline(value: Any) -> str:
    if isinstance(value, Intrinsic):
        return f"!{value.name} {inline(value.argument)}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    is_plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w.-]*((::?| )[\w.-]+)*", value)
    return value if is_plain else json.dumps(value)


def block(value: Any, width: int = WIDTH) -> str:
    """A mapping or list over several lines. Within it, what is short and shallow stays on one."""
    if isinstance(value, Intrinsic):
        return f"!{value.name}\n" + block(value.argument, width)
    if isinstance(value, list):
        items = (inline(each) + "\n" if _fits(each, width - 2) else block(each, width - 2) for each in value)
        return "".join("- " + textwrap.indent(item, "  ")[2:] for item in items)
    lines = []
    for key, each in value.items():
        if _fits(each, width - len(key) - 2):
            lines.append(f"{key}: {inline(each)}\n")
        elif isinstance(each, Intrinsic):
            lines.append(f"{key}: !{each.name}\n" + textwrap.indent(block(each.argument, width - 2), "  "))
        else:
            lines.append(f"{key}:\n" + textwrap.indent(block(each, width - 2), "  "))
    return "".join(lines)


def _fits(value: Any, width: int) -> bool:
    inner = value.argument if isinstance(value, Intrinsic) else value
    return not isinstance(inner, dict | list) or len(inline(value)) <= width
