"""An offline account with a journal and a stored rules table, for the tests of held changes and of undo."""

import json
import re
import textwrap
from contextlib import contextmanager

import yaml

from .applying import unmarked
from .fake_aws import ACCOUNT, REGION
from .modelled import Modelled
from .programs import NOWHERE, ROLE, TABLE, cli, event, sealed

SWEEP = {"sweep": True}
INSTANCE, VOLUME, SNAPSHOT = "i-00000001", "vol-00000001", "snap-00000001"
# The default resource ID for each type that these tests use.
IDS = {
    "s3:bucket": "data",
    "ssm:managed-instance": "mi-00000000000000001",
    "ec2:instance": INSTANCE,
    "ec2:volume": VOLUME,
    "ec2:snapshot": SNAPSHOT,
    "ec2:image": "ami-00000001",
    "rds:db": "orders-db",
    "dynamodb:table": "sessions",
    "elasticache:cluster": "cache",
    "route53:hostedzone": "Z0ABCDEF1",
    "sqs": "jobs",
    "sns": "alerts",
}
OWN_SECTIONS = {"s3:bucket": "buckets", "ssm:managed-instance": "managed_instances"}


class Account:
    def __init__(self, folder):
        self.path, self.env = folder / "account.yaml", dict(NOWHERE)
        self.state = {"version": 1, "account_id": ACCOUNT, "region": REGION, "dlm_role_arn": ROLE, "journal": {}}

    def add(self, type_name, tags=None, id=None, **fields):
        """Adds a resource and returns its ID. A bucket holds old objects unless `contents` says otherwise."""
        if type_name in OWN_SECTIONS:
            group = self.state.setdefault(OWN_SECTIONS[type_name], {})
        else:
            group = self.state.setdefault("resources", {}).setdefault(type_name, {})
        id = id or IDS[type_name]
        group[id] = {"tags": dict(tags or {})} | fields
        return id

    def resource(self, id):
        groups = [self.state.get(name, {}) for name in OWN_SECTIONS.values()]
        (found,) = (group[id] for group in [*groups, *self.state.get("resources", {}).values()] if id in group)
        return found

    def tags(self, id):
        return unmarked(self.resource(id).get("tags", {}))

    def set_tags(self, id, tags):
        self.resource(id).setdefault("tags", {}).update(tags)

    def deleting(self, bucket="data"):
        return deleting(self.resource(bucket).get("lifecycle", []))

    def policies(self):
        """Returns the definitions of tagwright's snapshot policies, keyed by policy name."""
        live = self.state.get("snapshot_policies", {}).values()
        return {each["tags"]["tagwright:policy"]: each["definition"] for each in live}

    @property
    def versions(self):
        return self.state.setdefault("parameters", {}).setdefault(TABLE, [])

    def store(self, table):
        """Stores the table without validating it, as the AWS console or an earlier release might."""
        self.versions.append(whole(table))

    def run(self, command, *arguments, code=0, stdin=""):
        # YAML loads an unquoted timestamp from the saved file as a datetime, which JSON needs converted back to text.
        self.path.write_text(json.dumps(self.state, default=lambda time: time.isoformat()))
        save = ("--save", self.path) if command in ("invoke", "undo") else ()
        done = cli(command, *arguments, "--offline", self.path, *save, env=self.env, code=code, stdin=stdin)
        self.state = yaml.safe_load(self.path.read_text())
        return done

    def invoke(self, payload, code=0):
        return by_id(self.run("invoke", "-", "--json", stdin=json.dumps(payload), code=code))

    def sweep(self, *tables):
        """Stores and sweeps each table in turn, then checks that a new plan is empty.

        Returns the last sweep's report.
        """
        for table in tables:
            self.store(table)
            report = self.invoke(SWEEP)
        again = by_id(self.run("plan", "--json"))
        assert [change for each in again.values() for change in each["changes"]] == []
        return report

    def undo(self, *arguments, code=0):
        return self.run("undo", *arguments, "--yes", code=code)


def whole(table):
    return "version: 1\n" + textwrap.dedent(table) + "\n"


def table_file(folder, table):
    (folder / "rules.yaml").write_text(whole(table))
    return folder / "rules.yaml"


def is_refused_as_a_file(table):
    return cli("validate", "-", env=NOWHERE, stdin=whole(table), code=None).returncode == 1


def rules_for(type_name, *rules):
    """Returns a table with these rules for one type, in the section that the type belongs to.

    Each rule is a string of YAML fields.
    """
    section = OWN_SECTIONS.get(type_name)
    types = "" if section else f"types: '{type_name}', "
    listed = ", ".join(f"{{name: rule-{number}, {types}{fields}}}" for number, fields in enumerate(rules, 1))
    return f"{section or 'resources'}: [{listed}]\n"


def by_id(done):
    return {each["id"]: each for each in json.loads(done.stdout)["resources"]}


def notes(outcome):
    return "\n".join(outcome["notes"])


def release(outcome, start):
    """Returns the line that a held resource's notes tell the user to add.

    That line is in backticks and begins with `start`.
    """
    assert outcome["status"] == "held", outcome
    (line,) = re.findall(f"`({re.escape(start)}[^`]*)`", notes(outcome))
    return line


def deleting(rules):
    """The ids of the enabled lifecycle rules that delete objects."""
    deletes = {"Expiration", "NoncurrentVersionExpiration"}
    return sorted(rule["ID"] for rule in rules if rule["Status"] == "Enabled" and deletes & set(rule))


def call_event(service, name, response, identity=None):
    """Returns the CloudTrail event for an API call made just now. The default caller is engineer@example.com."""
    body = event("sqs-queue-created") | {"source": f"aws.{service}"}
    body["detail"] |= {"eventSource": f"{service}.amazonaws.com", "eventName": name, "responseElements": response}
    body["detail"] |= {"userIdentity": identity} if identity else {}
    return body


@contextmanager
def serving(type_name, count=1):
    """Yields a fake AWS service for one resource type. Its `env` holds the variables that point tagwright at it."""
    aws = Modelled(type_name, count)
    aws.env = sealed(aws.url) | {"AWS_REGION": aws.region}
    try:
        yield aws
    finally:
        aws.close()
