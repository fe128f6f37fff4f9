"""Builds the generated tables in the docs, from the output of `tagwright types --json`."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import yaml
from support.programs import ROOT

Row = dict[str, Any]
# Buckets and hybrid nodes have code of their own, so the catalogue does not list the calls that create them.
OWN_CREATIONS = {"s3:bucket": "CreateBucket", "ssm:managed-instance": "RegisterManagedInstance"}


def counts(types: list[Row]) -> str:
    evidence = Counter(row["evidence"] for row in types)
    on_creation = sum(bool(_creations(row)) for row in types)
    return (
        f"\ntagwright knows {len(types)} types, and can tag {on_creation} of them as they are created. "
        f"The tests take {evidence['emulator']} types through a full cycle on\nan emulator. "
        f"For {evidence['recording']} more, the listing matches a reply recorded from AWS. "
        f"The other {evidence['models']} rest on AWS's models alone.\n\n"
    )


def type_list(types: list[Row]) -> str:
    rows = [
        [
            _code([row["type"]]) + " (global)" * row["global"],
            str(row["catalogue"]) + ", by name only" * row["by_name_only"],
            _code([row["reach"]]) + ", with `TagApis`" * row["needs_tag_apis"],
            _creations(row),
            _code([row["parent"]] if row["parent"] else []),
            _code(row["facts"]),
            row["evidence"],
        ]
        for row in types
    ]
    return _table(["Type", "Edition", "Reach", "Created by", "Parent", "Own facts", "Evidence"], rows)


def missing_from_custodian() -> str:
    custodian = yaml.safe_load((ROOT / "catalogue/custodian.yaml").read_text(encoding="utf-8"))
    covered = len(custodian["covered"])
    total = covered + sum(len(each["names"]) for each in custodian["missing"])
    rows = [[_code(each["names"]), each["why"]] for each in custodian["missing"]]
    lead = (
        f"\ntagwright covers {covered} of the {total} resources that Cloud Custodian can tag. These are the others.\n"
    )
    return lead + _table(["Custodian's names", "Why they are left out"], rows)


def plan_rights(types: list[Row]) -> str:
    rows = []
    for title, reach, needs_tag_apis in [
        ("EC2's", "ec2", False),
        ("API Gateway's", "all", True),
        ("The others", "all", False),
    ]:
        added = (row for row in types if (row["reach"], row["needs_tag_apis"]) == (reach, needs_tag_apis))
        actions = {action for row in added for grant in row["iam"]["read"] for action in grant["actions"]}
        rows.append([title, _code(sorted(actions))])
    return _table(["Types", "Reads"], rows)


def _creations(row: Row) -> str:
    names = dict.fromkeys(call["name"] + "…" * call["prefix"] for call in row["creations"])
    return OWN_CREATIONS.get(row["type"], ", ".join(names))


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(titles: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [titles, *rows]]
    lines.insert(1, "|---" * len(titles) + "|")
    # Markdown needs blank lines to separate the table from the BEGIN and END comments around it.
    return "\n" + "\n".join(lines) + "\n\n"
