"""Builds the generated sections of organization/member.yaml and organization/stackset.yaml."""

import re
import textwrap

from . import events, rights
from .catalogue import Type, added_by
from .cloudformation import arn_of, block, ref, sub
from .resources import REACHES, Resources, attached, policies, rule, written

HUB = {
    "Id": "Hub",
    "Arn": sub("arn:${AWS::Partition}:events:${HubRegion}:${HubAccountId}:event-bus/${Owner}-members"),
    "RoleArn": arn_of("ForwardingRole"),
}


def regions(types: list[Type]) -> dict[str, str]:
    reads: Resources = {}
    writes: Resources = {}
    rules: Resources = {}
    for reach, (suffix, name) in REACHES.items():
        added, granted = added_by(reach, types), f"Grants{suffix}"
        # The policies use `*` as the region, because one IAM role serves all of an account's regions.
        reads |= policies(f"{name}Reads", granted, rights.policies((g for each in added for g in each.reads), "*"))
        writes |= policies(f"{name}Writes", granted, rights.policies((g for each in added for g in each.writes), "*"))
        for ending, pattern in events.by_rule(reach, added).items():
            rules |= rule(name + ending, f"Forwards{suffix}", pattern, HUB)
    return {"writer": attached(reads | writes), "reader": attached(reads), "reaches": written(reads | writes | rules)}


def stack_set(member_template: str) -> dict[str, str]:
    """Builds the StackSet template's sections, which declare each member template parameter and pass it through."""
    parameters = textwrap.dedent(member_template.split("\nParameters:\n")[1].split("\n\n")[0]) + "\n"
    names = re.findall(r"^(\w+):", parameters, re.MULTILINE)
    values = [{"ParameterKey": name, "ParameterValue": ref(name)} for name in names]
    return {"parameters": parameters, "values": block(values)}
