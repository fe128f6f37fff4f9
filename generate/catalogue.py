"""Parses the catalogue of resource types from the output of `tagwright types --json`."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, order=True)
class Call:
    """An API call, named as CloudTrail records it."""

    event_source: str
    name: str
    is_prefix: bool  # true if the service appends its API version to the event name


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
    """Returns the types that a value of the Reach parameter covers and no narrower value does.

    The extra value `apis` means the types that TagApis=true adds to Reach=all.
    """
    return [each for each in types if ("apis" if each.needs_tag_apis else each.reach) == reach]


def _calls(rows: list[dict[str, Any]]) -> list[Call]:
    # Remove duplicates. The catalogue repeats a call for each place in its CloudTrail record that may hold an ID.
    return list(dict.fromkeys(Call(row["event_source"], row["name"], row["prefix"]) for row in rows))


def _grants(rows: list[dict[str, Any]]) -> list[Grant]:
    return [Grant(row["actions"], row["resources"]) for row in rows]
