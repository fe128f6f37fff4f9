"""Generates an organization with years of hand-made tags, and records what each tag really means."""

import random
from dataclasses import dataclass, field

from .fake_aws import ACCOUNT, REGION

REGIONS = [REGION, "eu-west-1", "us-east-1"]
TYPES = ["lambda:function", "sqs", "dynamodb:table", "logs:log-group", "rds:db", "ec2:volume"]
KEYS = {
    "Environment": ["environment", "ENVIRONMENT", "env", "Env", "ENV", "Environment "],
    "CostCentre": ["cost-centre", "cost_centre", "Cost Centre", "costcentre"],
    "Team": ["team", "TEAM"],
    "Owner": ["owner"],
    "Application": ["app", "App", "application"],
    "DataClass": ["data-class", "data_class"],
    "Release": ["release"],
    "Shard": [],
    "Name": ["name"],
    # These only look like the keys above.
    "Team2": [],
    "Owners": [],
    "CostCentre-1-10": [],
    "CostCentre-11-0": [],
}
ABBREVIATIONS = {"production": ["prod", "prd", "PRD", "Prod"], "development": ["dev", "DEV"], "staging": ["stg"]}
NOUNS = ["order", "price", "route", "image", "fraud", "stock", "search", "event"]
VALUES = {
    "Environment": ["production", "staging", "development", "preprod", "nonprod", "prod2", "test"],
    "CostCentre": ["1001", "1010", "10-01", "100-1", "0089", "89", "head office", "field sales"],
    "Team": ["data platform", "web shop", "maps", "team a", "team b", "site reliability"],
    "Owner": ["jo-ann@example.com", "joann@example.com", "kim@example.com", "robin@example.com"],
    "Application": [f"{noun} {job}" for noun in NOUNS for job in ("service", "worker", "api")],
    "DataClass": ["public", "internal", "not public", "top secret"],
    "Release": ["1.10", "11.0", "1.1.0", "110", "1-10", "11-0"],
    "Shard": ["db 1", "db 2", "db 01", "db 11"],
}
SHARES = {"Environment": 0.7, "Team": 0.65, "Owner": 0.5, "CostCentre": 0.4, "Application": 0.5, "Name": 0.3}
BACKUP = {"SelectionName": "nightly", "ListOfTags": [{"ConditionKey": "data_class", "ConditionValue": "internal"}]}


@dataclass
class Mess:
    account: dict
    # Maps each key's spelling to the true key, and each (true key, value's spelling) to the true value.
    true_key: dict = field(default_factory=dict)
    true_value: dict = field(default_factory=dict)


def respelled(dice, value):
    if value in ABBREVIATIONS and dice.random() < 0.6:
        return dice.choice(ABBREVIATIONS[value])
    forms = [value.upper(), value.title(), value + " "]
    return dice.choice(forms + [value.replace(" ", mark) for mark in ("-", "_", "")])


def messy_tags(dice, mess, number):
    tags = {}
    for key, others in KEYS.items():
        if dice.random() > SHARES.get(key, 0.1):
            continue
        # Now and then a resource has the key twice, and the two values may disagree.
        for _ in range(2 if dice.random() < 0.01 else 1):
            spelling = dice.choice(others) if others and dice.random() < 0.4 else key
            value = truth = dice.choice(VALUES.get(key, ["one", "two"]))
            if key == "Name":
                value = truth = dice.choice(["web-{}", "Web_{}"]).format(number // 2)
            elif dice.random() < 0.3:
                value = respelled(dice, truth)
            if key == "Environment" and dice.random() < 0.01:
                spelling, value, truth = "Enviroment", "staging", "staging"
            mess.true_key[spelling] = "Enviroment" if spelling == "Enviroment" else key
            mess.true_value[mess.true_key[spelling], value] = truth
            tags[spelling] = value
    return tags


def messy_organization(count, accounts=8, seed=1):
    dice = random.Random(seed)
    ids = [ACCOUNT] + [str(222200000000 + number) for number in range(1, accounts)]
    places = {f"{id}/{region}": {"resources": {}, "backup_selections": [BACKUP]} for id in ids for region in REGIONS}
    mess = Mess({"version": 1, "account_id": ACCOUNT, "region": REGION})
    for number in range(count):
        type_name = dice.choice(TYPES)
        id = f"vol-{number:017x}" if type_name == "ec2:volume" else f"app-{number}"
        tags = {} if dice.random() < 0.15 else messy_tags(dice, mess, number)
        dice.choice(list(places.values()))["resources"].setdefault(type_name, {})[id] = {"tags": tags}
    organization = {id: {"name": f"shop-{number}"} for number, id in enumerate(ids)}
    mess.account |= places.pop(f"{ACCOUNT}/{REGION}") | {"organization": organization, "places": places}
    return mess


def all_different(count):
    """Returns an account in which every resource has keys and values of its own."""
    dice = random.Random(count)

    def word():
        return "".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=9))

    queues = {f"queue-{n}": {"tags": {word(): word(), word(): word(), "Token": word()}} for n in range(count)}
    return {"version": 1, "account_id": ACCOUNT, "region": REGION, "resources": {"sqs": queues}}


def tags_by_id(account):
    places = [account, *account.get("places", {}).values()]
    groups = [group for place in places for group in place.get("resources", {}).values()]
    return {id: resource.get("tags", {}) for group in groups for id, resource in group.items()}
