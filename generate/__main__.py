"""Rewrites the generated sections of the templates and docs. With --check, prints the differences instead."""

import argparse
import difflib
import re
import sys
import textwrap
from pathlib import Path

from support.emulated import MET_MOTO
from support.programs import NOWHERE, ROOT, cli

from . import catalogue, member, pages, stack


def with_region(text: str, name: str, body: str) -> str:
    """Replaces the lines between the `BEGIN name` and `END name` comments with `body`, indented to match them."""
    marks = rf"^( *)(?:#|<!--) BEGIN {name}, written by generate/run.*\n((?s:.*?))^ *(?:#|<!--) END {name}\b"
    found = re.search(marks, text, re.MULTILINE)
    if found is None:
        raise SystemExit(f"the BEGIN or END comment of the generated section {name} is missing; restore it from git")
    return text[: found.start(2)] + textwrap.indent(body, found[1]) + text[found.end(2) :]


def main() -> int:
    parser = argparse.ArgumentParser(prog="generate/run", description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and exit 1 if anything would change")
    parser.add_argument("--root", type=Path, default=ROOT, help="the folder that holds the templates and docs")
    arguments = parser.parse_args()

    types = catalogue.parse(cli("types", "--json", env=NOWHERE).stdout)
    member_template = (arguments.root / "organization/member.yaml").read_text(encoding="utf-8")
    files = {
        "template.yaml": stack.regions(types),
        "organization/member.yaml": member.regions(types),
        "organization/stackset.yaml": member.stack_set(member_template),
        "docs/types.md": {"types": pages.type_list(types, MET_MOTO)},
        "docs/pull-requests.md": {"reads": pages.plan_rights(types)},
    }
    differs = False
    for name, regions in files.items():
        path = arguments.root / name
        before = after = path.read_text(encoding="utf-8")
        for region, body in regions.items():
            after = with_region(after, region, body)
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
