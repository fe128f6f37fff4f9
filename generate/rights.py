"""The IAM policies that a set of types needs."""

from collections.abc import Iterable
from typing import Any

from .catalogue import Grant, Type
from .cloudformation import Intrinsic, packed

Document = dict[str, Any]

LIMIT = 6144  # for a managed policy, spaces left out
PLACEHOLDERS = {
    "${Partition}": "${AWS::Partition}",
    "${Region}": "${AWS::Region}",
    "${Account}": "${AWS::AccountId}",
    "${Id}": "*",
}


def policies(types: list[Type]) -> list[Document]:
    grants = [grant for each in types for grant in each.reads + each.writes]
    return packed(_statements(grants), lambda statements: {"Version": "2012-10-17", "Statement": statements}, LIMIT)


def _statements(grants: Iterable[Grant]) -> list[Document]:
    """Actions share a statement only if their resources are the same, so that merging allows nothing more."""
    resources: dict[str, set[str]] = {}
    for grant in grants:
        for action in grant.actions:
            resources.setdefault(action, set()).update(grant.resources)
    actions: dict[tuple[str, ...], list[str]] = {}
    for action, on in sorted(resources.items()):
        actions.setdefault(("*",) if "*" in on else tuple(sorted(on)), []).append(action)
    return [
        {"Effect": "Allow", "Action": names, "Resource": [_resource(each) for each in on]}
        for on, names in sorted(actions.items())
    ]


def _resource(arn: str) -> str | Intrinsic:
    for ours, theirs in PLACEHOLDERS.items():
        arn = arn.replace(ours, theirs)
    return Intrinsic("Sub", arn) if "${" in arn else arn
