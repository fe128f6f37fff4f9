"""Builds the IAM policies that a set of resource types needs."""

from collections.abc import Iterable
from typing import Any

from .catalogue import Grant
from .cloudformation import Intrinsic, packed, sub

Document = dict[str, Any]

LIMIT = 6144  # IAM's size limit for a managed policy, in characters, not counting whitespace
PLACEHOLDERS = {"${Partition}": "${AWS::Partition}", "${Account}": "${AWS::AccountId}", "${Id}": "*"}


def policies(grants: Iterable[Grant], region: str | Intrinsic) -> list[Document]:
    statements = _statements(grants, region)
    return packed(statements, lambda some: {"Version": "2012-10-17", "Statement": some}, LIMIT)


def _statements(grants: Iterable[Grant], region: str | Intrinsic) -> list[Document]:
    """Merges grants into statements.

    Actions share a statement only if they have the same resources, so merging never allows anything extra.
    """
    resources: dict[str, set[str]] = {}
    for grant in grants:
        for action in grant.actions:
            resources.setdefault(action, set()).update(grant.resources)
    actions: dict[tuple[str, ...], list[str]] = {}
    for action, on in sorted(resources.items()):
        actions.setdefault(("*",) if "*" in on else tuple(sorted(on)), []).append(action)
    return [
        {"Effect": "Allow", "Action": names, "Resource": [_resource(each, region) for each in on]}
        for on, names in sorted(actions.items())
    ]


def _resource(arn: str, region: str | Intrinsic) -> str | Intrinsic:
    for ours, theirs in PLACEHOLDERS.items():
        arn = arn.replace(ours, theirs)
    if isinstance(region, str):
        arn = arn.replace("${Region}", region)
    if "${Region}" in arn:
        return Intrinsic("Sub", [arn, {"Region": region}])
    return sub(arn) if "${" in arn else arn
