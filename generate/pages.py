"""Builds the generated tables in the docs."""

from collections.abc import Collection, Iterable

from .catalogue import Type, added_by

# Buckets and hybrid nodes have their own code, so the catalogue holds only their names and limits. This supplies their
# other columns: the call that creates them, and the emulator that they are tested against.
OWN_KINDS = {
    "s3:bucket": ("CreateBucket", "ministack"),
    "ssm:managed-instance": ("RegisterManagedInstance", "a stand-in"),
}


def type_list(types: list[Type], met_moto: Collection[str]) -> str:
    rows = [_type_row(each, met_moto) for each in sorted(types, key=lambda each: each.name)]
    return _table(["Type", "Reach", "Created by", "Parent", "Own facts", "Most tags", "Has met"], rows)


def plan_rights(types: list[Type]) -> str:
    rows = []
    for reach, title in (("ec2", "EC2's"), ("apis", "API Gateway's"), ("all", "The others")):
        actions = {action for each in added_by(reach, types) for grant in each.reads for action in grant.actions}
        rows.append([title, _code(sorted(actions))])
    return _table(["Types", "Reads"], rows)


def _type_row(kind: Type, met_moto: Collection[str]) -> list[str]:
    calls = ", ".join(call.name + ("…" if call.is_prefix else "") for call in kind.creations)
    facts, evidence = _code(kind.facts), "moto" if kind.name in met_moto else "the models only"
    if kind.name in OWN_KINDS:
        facts, (calls, evidence) = "[its section's](table.md)", OWN_KINDS[kind.name]
    name = _code([kind.name]) + (" (global)" if kind.is_global else "")
    parent = _code([kind.parent] if kind.parent else [])
    reach = _code([kind.reach]) + (", with `TagApis`" if kind.needs_tag_apis else "")
    return [name, reach, calls, parent, facts, str(kind.max_tags), evidence]


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(titles: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [titles, *rows]]
    lines.insert(1, "|---" * len(titles) + "|")
    # Markdown needs blank lines to separate the table from the BEGIN and END comments around it.
    return "\n" + "\n".join(lines) + "\n\n"
