"""Applies a table with one rule for one type, through the CLI."""

import json
import tempfile

from .programs import cli


def table(name, **rule):
    return json.dumps({"version": 1, "resources": [{"name": "a", "types": name} | rule]})


def apply(env, name, *resources, code=0, **rule):
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(table(name, **rule))
        file.flush()
        return cli("apply", "--yes", "--json", "--rules", file.name, *resources, env=env, code=code)


def statuses(done):
    return {each["id"]: each["status"] for each in json.loads(done.stdout)["resources"]}


def unmarked(tags):
    return {key: value for key, value in tags.items() if not key.startswith("tagwright")}
