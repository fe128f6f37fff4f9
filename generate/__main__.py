"""Rewrites the generated sections of the templates and docs. With --check, prints the differences instead."""

import argparse
import difflib
import json
import re
import sys
import textwrap
from pathlib import Path

from support.programs import NOWHERE, ROOT, cli

from . import pages, reference


def with_section(text: str, name: str, body: str) -> str:
    """Replaces the lines between the `BEGIN name` and `END name` comments with `body`, indented to match them."""
    marks = rf"^( *)(?:#|<!--) BEGIN {name}, written by generate/run.*\n((?s:.*?))^ *(?:#|<!--) END {name}\b"
    found = re.search(marks, text, re.MULTILINE)
    if found is None:
        raise SystemExit(f"the BEGIN or END comment of the generated section {name} is missing; restore it from git")
    return text[: found.start(2)] + textwrap.indent(body, found[1]) + text[found.end(2) :]


def stack_set(member_template: str) -> dict[str, str]:
    """Builds the StackSet template's sections, which declare each member template parameter and pass it through."""
    parameters = textwrap.dedent(member_template.split("\nParameters:\n")[1].split("\n\n")[0]) + "\n"
    names = re.findall(r"^(\w+):", parameters, re.MULTILINE)
    values = "".join(f"- {{ParameterKey: {name}, ParameterValue: !Ref {name}}}\n" for name in names)
    return {"parameters": parameters, "values": values}


def main() -> int:
    parser = argparse.ArgumentParser(prog="generate/run", description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and exit 1 if anything would change")
    parser.add_argument("--root", type=Path, default=ROOT, help="the folder that holds the templates and docs")
    arguments = parser.parse_args()

    types = json.loads(cli("types", "--json", env=NOWHERE).stdout)
    member_template = (arguments.root / "organization/member.yaml").read_text(encoding="utf-8")
    files = json.loads(cli("stack-needs", env=NOWHERE).stdout)["sections"] | {
        "organization/stackset.yaml": stack_set(member_template),
        "docs/reference/types.md": {"counts": pages.counts(types), "custodian": pages.missing_from_custodian()},
        "docs/reference/type-list.md": {"types": pages.type_list(types)},
        "docs/reference/rights.md": {"reads": pages.plan_rights(types)},
        "docs/reference/commands.md": {"commands": reference.commands()},
        "docs/reference/fields.md": {"fields": reference.fields()},
        "docs/reference/parameters.md": {"parameters": reference.parameters(arguments.root)},
    }
    differs = False
    for name, sections in files.items():
        path = arguments.root / name
        before = after = path.read_text(encoding="utf-8")
        for section, body in sections.items():
            after = with_section(after, section, body)
        if after == before:
            continue
        if arguments.check:
            differs = True
            sys.stdout.writelines(difflib.unified_diff(before.splitlines(True), after.splitlines(True), name, name))
            print(f"{name} differs from the catalogue; run generate/run", file=sys.stderr)
        else:
            path.write_text(after, encoding="utf-8")
            print(f"rewrote {name}")
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
