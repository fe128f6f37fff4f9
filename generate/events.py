"""Builds the EventBridge patterns that match the events for a set of resource types."""

from typing import Any

from .catalogue import Type
from .cloudformation import choose, packed, ref

Pattern = dict[str, Any]

# EventBridge limits a pattern to 2,048 characters. Stay below that, because CloudFormation serializes the JSON and may
# add spaces.
LIMIT = 1850
ACCOUNT = {"account": [ref("AWS::AccountId")]}


def by_rule(reach: str, types: list[Type]) -> dict[str, Pattern]:
    """Returns the patterns for the types that one Reach value adds, keyed by the suffix of each rule's name.

    `tagwright doctor` recognizes the drift rules by their `Drifted` suffix.
    """
    called = {f"Called{number}": pattern for number, pattern in enumerate(calls(types), 1)}
    return called | ({"Notified": ec2_notifications()} if reach == "ec2" else {}) | {"Drifted": tag_changes(types)}


def forwarded(types: list[Type]) -> Pattern:
    """Returns the pattern for all events that the hub stack accepts from member accounts.

    Each source is listed in full, because partner event sources also begin with `aws.`.
    """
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
    """Returns patterns for the successful API calls that create one of the types or attach it to a parent."""
    names: dict[str, list[Any]] = {}
    for call in sorted({call for each in types for call in each.creations + each.attachments}):
        names.setdefault(call.event_source, []).append({"prefix": call.name} if call.is_prefix else call.name)
    # Several services use the same event name, such as CreateCluster, so each list of names is paired with its service.
    return packed(({"eventSource": [source], "eventName": each} for source, each in names.items()), _any_of, LIMIT)


def _any_of(services: list[Pattern]) -> Pattern:
    return ACCOUNT | {
        # Only AWS can send events whose source starts with `aws.`. A prefix is enough, because the function identifies
        # the service from the CloudTrail record.
        "source": [{"prefix": "aws."}],
        "detail-type": ["AWS API Call via CloudTrail"],
        # EventBridge refuses an `$or` that has only one alternative.
        "detail": {"errorCode": [{"exists": False}]} | (services[0] if len(services) == 1 else {"$or": services}),
    }


def ec2_notifications() -> Pattern:
    """Returns the pattern for the events that EC2 sends directly, which arrive even without a CloudTrail trail."""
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
