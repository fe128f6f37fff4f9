"""Generates offline accounts whose tags are as inconsistent as those in real accounts."""

import random

import yaml

from .programs import ROLE, ROOT

STANDARD = ROOT / "examples" / "standard" / "rules.yaml"
TEAMS = list(yaml.safe_load(STANDARD.read_text())["lookups"]["cost_centres"].items())
NOW, LAST_NIGHT, LONG_AGO = "2026-12-01T12:00:00Z", "2026-12-01T03:00:00Z", "2026-06-01T03:00:00Z"


def untidy_tags(dice, care):
    team, centre = dice.choice(TEAMS)
    environment = dice.choice(["production", "production", "staging", "development"])
    tags = {"Owner": f"{team}@example.com", "Team": team, "Environment": environment, "CostCentre": centre}
    for key, slips in (("Owner", 0.5), ("Team", 0.2), ("Environment", 0.6), ("CostCentre", 0.9)):
        if dice.random() < slips * (1 - care):
            value = tags.pop(key)
            tags |= dice.choice([{}, {key.lower(): value}, {key: value.upper()}])
    return tags


def estate(count):
    """Returns an offline account with `count` resources, rounded down to a multiple of five."""
    dice = random.Random(count)
    instances, volumes, snapshots, queues, buckets = {}, {}, {}, {}, {}
    for number in range(count // 5):
        instance, volume = f"i-{number:017x}", f"vol-{number:017x}"
        instances[instance] = {"tags": untidy_tags(dice, 0.85), "instance_type": "m7g.large"}
        volumes[volume] = {"tags": untidy_tags(dice, 0.5), "parent": instance, "since": LONG_AGO}
        taken = LAST_NIGHT if dice.random() < 0.9 else LONG_AGO
        snapshots[f"snap-{number:017x}"] = {"tags": untidy_tags(dice, 0.3), "parent": volume, "since": taken}
        queues[f"queue-{number}"] = {"tags": untidy_tags(dice, 0.7)}
        buckets[f"data-{number}"] = {"tags": untidy_tags(dice, 0.9)}
    resources = {"ec2:instance": instances, "ec2:volume": volumes, "ec2:snapshot": snapshots, "sqs": queues}
    place = {"version": 1, "account_id": "111122223333", "region": "eu-north-1", "dlm_role_arn": ROLE}
    return place | {"captured_at": NOW, "resources": resources, "buckets": buckets}
