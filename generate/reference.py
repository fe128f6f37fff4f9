"""Builds the reference pages for the commands, the table's fields and the stack parameters."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from support.programs import NOWHERE, cli

Schema = dict[str, Any]
TEMPLATES = {
    "The main stack": "template.yaml",
    "A member account": "organization/member.yaml",
    "The StackSet's own parameters": "organization/stackset.yaml",
}


def commands() -> str:
    overview = _help()
    listing = overview.partition("Global options:")[0]
    text = f"\n```text\n{overview}```\n"
    for name in re.findall(r"^  ([a-z]+) ", listing, re.MULTILINE):
        below = re.findall(r"^  ([a-z]+) ", _help(name).partition("Commands:")[2].partition("\n\n")[0], re.MULTILINE)
        for command in [[name, each] for each in below if each != "help"] or [[name]]:
            own = re.sub(r"\nGlobal options:\n(?:.+\n)+", "", _help(*command))
            text += f"\n## {' '.join(command)}\n\n```text\n{own}```\n"
    return text + "\n"


def _help(*command: str) -> str:
    return str(cli(*command, "--help", env=NOWHERE).stdout)


def fields() -> str:
    schema = json.loads(cli("schema", env=NOWHERE).stdout)
    definitions = schema["definitions"]
    blocks = {"top_level": schema}
    text = ""
    # The list grows as the loop meets new blocks, so the page has them in the order in which a reader would.
    order = ["top_level"]
    for name in order:
        text += f"\n## {_title(name)}\n\n| Field | Meaning |\n|---|---|\n"
        for field, about in blocks[name]["properties"].items():
            meaning = ["Required."] * (field in blocks[name].get("required", [])) + [about["description"]]
            meaning += _limits(about)
            for inner in _blocks_in(about, definitions, set()):
                meaning.append(f"See [{_title(inner).lower()}](#{_title(inner).lower().replace(' ', '-')}).")
                if inner not in blocks:
                    blocks[inner] = definitions[inner]
                    order.append(inner)
            text += _row(f"`{field}`", " ".join(meaning))
    return text + "\n"


def _title(name: str) -> str:
    return name.replace("`", "").replace("policys", "policy").replace("_", " ").capitalize()


def _blocks_in(node: Any, definitions: Schema, seen: set[str]) -> list[str]:
    """The names of the blocks that a field's value may be. Patterns are left out, because nearly every fact takes one."""
    if isinstance(node, list):
        return [name for item in node for name in _blocks_in(item, definitions, seen)]
    if not isinstance(node, dict):
        return []
    name = node.get("$ref", "").rpartition("/")[2]
    if not name:
        return _blocks_in(list(node.values()), definitions, seen)
    if name in seen or name == "pattern":
        return []
    seen.add(name)
    return [name] if "properties" in definitions[name] else _blocks_in(definitions[name], definitions, seen)


def _limits(about: Schema) -> list[str]:
    first = about.get("allOf", [{}])[0]
    while "anyOf" in first:
        first = first["anyOf"][0]
    if words := first.get("enum") or about.get("examples"):
        return ["Values: " + ", ".join(f"`{word}`" for word in words) + "."]
    if first.get("minimum", 0) < first.get("maximum", 0) < 1_000_000:
        return [f"From {first['minimum']:,} to {first['maximum']:,}."]
    return []


def parameters(root: Path) -> str:
    text = ""
    earlier: Schema = {}
    for title, path in TEMPLATES.items():
        declared = yaml.load((root / path).read_text(encoding="utf-8"), yaml.BaseLoader)["Parameters"]
        text += f"\n## {title}\n\nFrom [`{path}`](../../{path}).\n\n| Parameter | Default | Meaning |\n|---|---|---|\n"
        for name, about in declared.items():
            if path.endswith("stackset.yaml") and name in earlier:
                continue
            default = f"`{about['Default']}`" if about.get("Default") else "Empty" if "Default" in about else "Required"
            meaning = about["Description"]
            if "AllowedValues" in about and about["AllowedValues"] != ["true", "false"]:
                meaning += " Values: " + ", ".join(f"`{each}`" for each in about["AllowedValues"]) + "."
            if "MaxValue" in about:
                meaning += f" From {about['MinValue']} to {about['MaxValue']}."
            text += _row(f"`{name}`", default, meaning)
        earlier = declared
    return text + "\n"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"
