"""The catalogue, as `tagwright types --json` prints it."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, order=True)
class Call:
    """A call as CloudTrail records it."""

    event_source: str
    name: str
    is_prefix: bool  # the service adds its API's version to the name


@dataclass(frozen=True)
class Grant:
    actions: list[str]
    resources: list[str]


@dataclass(frozen=True)
class Type:
    name: str
    arn: str
    reach: str
    needs_tag_apis: bool
    is_global: bool
    parent: str | None
    facts: list[str]
    max_tags: int
    creations: list[Call]
    attachments: list[Call]
    reads: list[Grant]
    writes: list[Grant]

    @property
    def service(self) -> str:
        return self.arn.split(":")[2]


def parse(text: str) -> list[Type]:
    return [
        Type(
            name=row["type"],
            arn=row["arn"],
            reach=row["reach"],
            needs_tag_apis=row["needs_tag_apis"],
            is_global=row["global"],
            parent=row["parent"],
            facts=row["facts"],
            max_tags=row["max_tags"],
            creations=_calls(row["creations"]),
            attachments=_calls(row["attachments"]),
            reads=_grants(row["iam"]["read"]),
            writes=_grants(row["iam"]["write"]),
        )
        for row in json.loads(text)
    ]


def added_by(reach: str, types: list[Type]) -> list[Type]:
    """The types that this reach covers and no narrower one does. `apis` stands for what TagApis adds to `all`."""
    return [each for each in types if ("apis" if each.needs_tag_apis else each.reach) == reach]


def _calls(rows: list[dict[str, Any]]) -> list[Call]:
    # A call is listed once for each path at which its record may hold an id.
    return list(dict.fromkeys(Call(row["event_source"], row["name"], row["prefix"]) for row in rows))


def _grants(rows: list[dict[str, Any]]) -> list[Grant]:
    return [Grant(row["actions"], row["resources"]) for row in rows]
