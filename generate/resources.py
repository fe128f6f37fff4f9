"""Builds the IAM policies and EventBridge rules that each Reach value adds to template.yaml and to member.yaml."""

from typing import Any

from .cloudformation import block, choose, ref

Properties = dict[str, Any]
Resources = dict[str, Properties]

POLICY = "AWS::IAM::ManagedPolicy"
# For each Reach value except `none`, and for TagApis: the suffix of its condition names, and the prefix of its logical
# IDs.
REACHES = {"ec2": ("Ec2", "Ec2"), "all": ("All", "Others"), "apis": ("Apis", "Apis")}


def resource(kind: str, condition: str, properties: Properties) -> Properties:
    return {"Type": kind, "Condition": condition, "Properties": properties}


def policies(name: str, condition: str, documents: list[Properties]) -> Resources:
    return {
        f"{name}{number}": resource(POLICY, condition, {"PolicyDocument": document})
        for number, document in enumerate(documents, 1)
    }


def rule(name: str, condition: str, pattern: Properties, target: Properties) -> Resources:
    state = choose("RepairsDrift", "ENABLED", "DISABLED") if name.endswith("Drifted") else "ENABLED"
    properties = {"State": state, "EventPattern": pattern, "Targets": [target]}
    return {name: resource("AWS::Events::Rule", condition, properties)}


def attached(resources: Resources) -> str:
    """Returns the managed policies in `resources` as YAML items for a role's ManagedPolicyArns list."""
    return block([choose(each["Condition"], ref(name)) for name, each in resources.items() if each["Type"] == POLICY])


def written(resources: Resources) -> str:
    return "\n".join(block({name: each}) for name, each in resources.items())
