"""The event patterns that a set of types needs."""

from typing import Any

from .catalogue import Type
from .cloudformation import choose, packed, ref

Pattern = dict[str, Any]

# EventBridge takes 2,048 characters. The rest is room for spaces, since CloudFormation is the one that writes the JSON.
LIMIT = 1850
ACCOUNT = {"account": [ref("AWS::AccountId")]}


def by_rule(reach: str, types: list[Type]) -> dict[str, Pattern]:
    """For the types that a reach adds, by how each rule's name ends. `doctor` knows the last by that."""
    called = {f"Called{number}": pattern for number, pattern in enumerate(calls(types), 1)}
    return called | ({"Notified": ec2_notifications()} if reach == "ec2" else {}) | {"Drifted": tag_changes(types)}


def forwarded(types: list[Type]) -> Pattern:
    """All that a hub takes from its members. The sources are spelt out, because partners' too begin with `aws.`."""
    always = _sources([each for each in types if not each.needs_tag_apis]) | {"aws.s3", "aws.ssm", "aws.dlm", "aws.tag"}
    optional = _sources(types) - always
    return {
        "source": [*sorted(always), *(choose("TagsApis", source) for source in sorted(optional))],
        "detail-type": [
            "AWS API Call via CloudTrail",
            "SSM Managed Instance Registration",
            "DLM Policy State Change",
            *ec2_notifications()["detail-type"],
            *tag_changes(types)["detail-type"],
        ],
    }


def _sources(types: list[Type]) -> set[str]:
    return {"aws." + call.event_source.split(".")[0] for each in types for call in each.creations + each.attachments}


def calls(types: list[Type]) -> list[Pattern]:
    """The successful calls that create one of the types, or give it a parent."""
    names: dict[str, list[Any]] = {}
    for call in sorted({call for each in types for call in each.creations + each.attachments}):
        names.setdefault(call.event_source, []).append({"prefix": call.name} if call.is_prefix else call.name)
    # Services share names such as CreateCluster, so each list of names stays with its own service.
    return packed(({"eventSource": [source], "eventName": each} for source, each in names.items()), _any_of, LIMIT)


def _any_of(services: list[Pattern]) -> Pattern:
    return ACCOUNT | {
        # Only AWS can send under this prefix. The record names the service, which is what the function goes by.
        "source": [{"prefix": "aws."}],
        "detail-type": ["AWS API Call via CloudTrail"],
        # EventBridge refuses an $or of one.
        "detail": {"errorCode": [{"exists": False}]} | (services[0] if len(services) == 1 else {"$or": services}),
    }


def ec2_notifications() -> Pattern:
    """EC2's own events, which need no trail."""
    events = ["createVolume", "attachVolume", "createSnapshot", "copySnapshot", "createSnapshots"]
    return ACCOUNT | {
        "source": ["aws.ec2"],
        "detail-type": [
            "EC2 Instance State-change Notification",
            "EBS Volume Notification",
            "EBS Snapshot Notification",
            "EBS Multi-Volume Snapshots Completion Status",
        ],
        "detail": {
            "result": [{"anything-but": "failed"}, {"exists": False}],
            "$or": [{"state": ["running"]}, {"event": events}],
        },
    }


def tag_changes(types: list[Type]) -> Pattern:
    return ACCOUNT | {
        "source": ["aws.tag"],
        "detail-type": ["Tag Change on Resource"],
        "detail": {"service": sorted({each.service for each in types})},
    }
