"""Formats values as CloudFormation YAML, and computes the sizes that AWS checks against its limits."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")

WIDTH = 116
# Placeholder values for computing sizes. Each is at least as long as any real value, so a document that fits here fits
# in every partition and region.
LONGEST = {"AWS::Partition": "aws-us-gov", "Region": "x" * 20, "AWS::AccountId": "0" * 12}


@dataclass(frozen=True)
class Intrinsic:
    """A CloudFormation intrinsic function in its short form, such as `!Ref Function`."""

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
    """Returns the length of an event pattern or IAM policy as compact JSON, with its references resolved."""

    def deployed(value: Intrinsic) -> str:
        if value.name == "Ref":
            return LONGEST[value.argument]
        text = value.argument if isinstance(value.argument, str) else value.argument[0]
        return re.sub(r"\$\{(.*?)\}", lambda found: LONGEST[found[1]], text)

    return len(json.dumps(document, separators=(",", ":"), default=deployed))


def packed(items: Iterable[Item], document: Callable[[list[Item]], Any], limit: int) -> list[Any]:
    """Splits the items, in order, across as many documents as are needed to keep each within `limit` characters."""
    groups: list[list[Item]] = []
    for item in items:
        if groups and size(document([*groups[-1], item])) <= limit:
            groups[-1].append(item)
        elif size(document([item])) <= limit:
            groups.append([item])
        else:
            raise SystemExit(f"this item exceeds the limit of {limit} characters even in a document of its own: {item}")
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
    """Formats a mapping or list as multi-line YAML. A nested value stays on one line if it fits."""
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
