"""The resources that both the hub's template and the members' are given for a reach."""

from typing import Any

from .cloudformation import block, choose, ref

Properties = dict[str, Any]
Resources = dict[str, Properties]

POLICY = "AWS::IAM::ManagedPolicy"
# For each reach beyond `none`, and for TagApis: how its conditions' names end, and how its logical ids start.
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
    """The policies among them, as items of a role's list."""
    return block([choose(each["Condition"], ref(name)) for name, each in resources.items() if each["Type"] == POLICY])


def written(resources: Resources) -> str:
    return "\n".join(block({name: each}) for name, each in resources.items())
