"""The regions of template.yaml: what each reach adds to the stack."""

from typing import Any

from . import events, rights
from .catalogue import Type, added_by
from .cloudformation import arn_of, block, choose, ref

Resources = dict[str, dict[str, Any]]

# For each reach beyond `none`: the template's condition, and how its resources' logical ids start.
REACHES = {"ec2": ("ReachesEc2", "Ec2"), "all": ("ReachesAll", "Others")}


def regions(types: list[Type]) -> dict[str, str]:
    resources: Resources = {}
    for reach, (condition, name) in REACHES.items():
        added = added_by(reach, types)
        for number, document in enumerate(rights.policies(added), 1):
            policy = {"PolicyDocument": document}
            resources[f"{name}Rights{number}"] = _resource("AWS::IAM::ManagedPolicy", condition, policy)
        for number, pattern in enumerate(events.calls(added), 1):
            resources |= _rule(f"{name}Called{number}", condition, pattern)
        if reach == "ec2":
            resources |= _rule(f"{name}Notified", condition, events.ec2_notifications())
        # `doctor` knows by the end of its name that DriftRepair may have turned this rule off.
        state = choose("RepairsDrift", "ENABLED", "DISABLED")
        resources |= _rule(f"{name}Drifted", condition, events.tag_changes(added), state)

    def each_of(kind: str) -> list[tuple[str, str]]:
        return [(name, each["Condition"]) for name, each in resources.items() if each["Type"] == kind]

    return {
        "policies": block([choose(condition, ref(name)) for name, condition in each_of("AWS::IAM::ManagedPolicy")]),
        "senders": block([choose(condition, arn_of(name)) for name, condition in each_of("AWS::Events::Rule")]),
        "reaches": "\n".join(block({name: resource}) for name, resource in resources.items()),
    }


def _resource(kind: str, condition: str, properties: dict[str, Any]) -> dict[str, Any]:
    return {"Type": kind, "Condition": condition, "Properties": properties}


def _rule(name: str, condition: str, pattern: events.Pattern, state: Any = "ENABLED") -> Resources:
    """SAM's own events cannot have a condition, so this spells out what it would make."""
    target = {"Id": "Function", "Arn": arn_of("Function"), "DeadLetterConfig": {"Arn": arn_of("BusDeadLetters")}}
    rule = {"State": state, "EventPattern": pattern, "Targets": [target]}
    permission = {
        "Action": "lambda:InvokeFunction",
        "FunctionName": ref("Function"),
        "Principal": "events.amazonaws.com",
        "SourceArn": arn_of(name),
    }
    return {
        name: _resource("AWS::Events::Rule", condition, rule),
        f"{name}Permission": _resource("AWS::Lambda::Permission", condition, permission),
    }
