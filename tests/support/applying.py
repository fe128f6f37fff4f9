"""Helper that uses the CLI to apply a rules table with one rule for one resource type."""

import json
import tempfile

from .programs import cli


def table(name, **rule):
    return json.dumps({"version": 1, "resources": [{"name": "a", "types": name} | rule]})


def apply(env, name, *arguments, code=0, **rule):
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(table(name, **rule))
        file.flush()
        return cli("apply", "--yes", "--json", "--rules", file.name, *arguments, env=env, code=code)


def statuses(done):
    return {each["id"]: each["status"] for each in json.loads(done.stdout)["resources"]}


def unmarked(tags):
    return {key: value for key, value in tags.items() if not key.startswith("tagwright")}
