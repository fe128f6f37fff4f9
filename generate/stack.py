"""Builds the generated sections of template.yaml, which hold the resources that each Reach value adds to the stack."""

from . import events, rights
from .catalogue import Type, added_by
from .cloudformation import arn_of, block, choose, ref
from .resources import REACHES, Resources, attached, policies, resource, rule, written


def regions(types: list[Type]) -> dict[str, str]:
    resources: Resources = {}
    for reach, (suffix, name) in REACHES.items():
        condition, added = f"Reaches{suffix}", added_by(reach, types)
        grants = [grant for each in added for grant in each.reads + each.writes]
        documents = rights.policies(grants, choose("IsHub", "*", ref("AWS::Region")))
        resources |= policies(f"{name}Rights", condition, documents)
        for ending, pattern in events.by_rule(reach, added).items():
            resources |= _invoking(name + ending, condition, pattern)
    rules = {name: each for name, each in resources.items() if each["Type"] == "AWS::Events::Rule"}
    return {
        "policies": attached(resources),
        "senders": block([choose(each["Condition"], arn_of(name)) for name, each in rules.items()]),
        "forwarded": block(events.forwarded(types)),
        "reaches": written(resources),
    }


def _invoking(name: str, condition: str, pattern: events.Pattern) -> Resources:
    """Returns an EventBridge rule and the permission for it to invoke the function.

    A SAM `Events` entry would create both, but it cannot have a Condition.
    """
    target = {"Id": "Function", "Arn": arn_of("Function"), "DeadLetterConfig": {"Arn": arn_of("BusDeadLetters")}}
    permission = {
        "Action": "lambda:InvokeFunction",
        "FunctionName": ref("Function"),
        "Principal": "events.amazonaws.com",
        "SourceArn": arn_of(name),
    }
    return rule(name, condition, pattern, target) | {
        f"{name}Permission": resource("AWS::Lambda::Permission", condition, permission)
    }
