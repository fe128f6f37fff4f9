"""One interface to three kinds of test account, so that each scenario checks the same behaviour on all of them.

Resources are passed in and returned in the format of an offline account file.
"""

import json
import textwrap

import pytest
import yaml
from botocore.exceptions import ClientError

from .fake_aws import ACCOUNT, REGION, Bucket
from .programs import ACTIVATION, ROLE, TABLE, Function, Reply, cli, sealed

everywhere = pytest.mark.parametrize("world", ["emulated", "fake", "offline"], indirect=True)
beyond_ministack = pytest.mark.parametrize("world", ["fake", "offline"], indirect=True)

FACTS = {"name": "Name", "platform_type": "PlatformType", "computer_name": "ComputerName"}


class World:
    def table(self, text):
        self.store("version: 1\n" + textwrap.dedent(text))

    def invoke(self, payload):
        with Function(self.env | {"TAGWRIGHT_DLM_ROLE_ARN": ROLE}) as function:
            return function.invoke(payload)

    def converge(self, payload):
        """Invokes the function twice, and checks that the second run changes nothing. Returns the first reply."""
        first, second = self.invoke(payload), self.invoke(payload)
        assert first.ok and second.ok, first.text + second.text
        assert [change for each in second.body["resources"] for change in each["changes"]] == []
        return first

    def tags(self, name):
        return {key: value for key, value in self.all_tags(name).items() if key != "tagwright:managed"}

    def rule(self, bucket, rule_id):
        return next((rule for rule in self.lifecycle(bucket) if rule["ID"] == rule_id), None)


class OfflineWorld(World):
    def __init__(self, folder):
        self.folder = folder
        self.state = {"version": 1, "account_id": ACCOUNT, "region": REGION, "dlm_role_arn": ROLE}

    def store(self, text):
        self.state.setdefault("parameters", {}).setdefault(TABLE, []).append(text)

    def invoke(self, payload):
        path = self.folder / "account.yaml"
        path.write_text(json.dumps(self.state))
        arguments = ("invoke", "-", "--json", "--offline", path, "--save", path)
        done = cli(*arguments, env=sealed("http://127.0.0.1:1"), stdin=json.dumps(payload), code=None)
        self.state = yaml.safe_load(path.read_text())
        return Reply(True, json.loads(done.stdout)) if done.returncode == 0 else Reply(False, {"error": done.stderr})

    def add_bucket(self, name, tags=None, lifecycle=(), versioning="never"):
        bucket = {"tags": tags or {}, "lifecycle": list(lifecycle), "versioning": versioning, "contents": "fresh"}
        self.state.setdefault("buckets", {})[name] = bucket

    def age(self, name):
        self.state["buckets"][name]["contents"] = "old"

    def add_node(self, node, tags=None, **facts):
        self.state.setdefault("managed_instances", {})[node] = {
            "tags": tags or {},
            "facts": facts | {"activation_id": ACTIVATION},
        }

    def all_tags(self, name):
        return self.state["managed_instances" if name.startswith("mi-") else "buckets"][name].get("tags", {})

    def lifecycle(self, name):
        return self.state["buckets"][name].get("lifecycle", [])

    def policies(self):
        return [
            each["definition"] | {"Tags": each["tags"]} for each in self.state.get("snapshot_policies", {}).values()
        ]


class FakeWorld(World):
    def __init__(self, aws):
        self.aws, self.env = aws, sealed(aws.url)

    def store(self, text):
        self.aws.set_parameter(TABLE, text)

    def add_bucket(self, name, tags=None, lifecycle=(), versioning="never"):
        status = "" if versioning == "never" else versioning.capitalize()
        self.aws.buckets[name] = Bucket(tags=dict(tags or {}), rules=list(lifecycle), versioning=status)
        return self.aws.buckets[name]

    def age(self, name):
        self.aws.buckets[name].object_ages = [60, 10**7]

    def add_node(self, node, tags=None, **facts):
        self.aws.add_node(
            int(node[3:], 16), ACTIVATION, tags, reported=False, **{FACTS[key]: facts[key] for key in facts}
        )

    def all_tags(self, name):
        return (self.aws.nodes if name.startswith("mi-") else self.aws.buckets)[name].tags

    def lifecycle(self, name):
        return self.aws.buckets[name].rules

    def policies(self):
        return list(self.aws.policies.values())


class MinistackWorld(World):
    """An account on ministack, which has no hybrid nodes, no DLM, and no way to make S3 objects old."""

    def __init__(self, stack):
        self.env, self.s3, self.ssm = stack.env, stack.client("s3"), stack.client("ssm")

    def clear(self):
        for bucket in self.s3.list_buckets()["Buckets"]:
            self.s3.delete_bucket(Bucket=bucket["Name"])

    def store(self, text):
        self.ssm.put_parameter(Name=TABLE, Value=text, Type="String", Overwrite=True)

    def add_bucket(self, name, tags=None, lifecycle=(), versioning="never"):
        self.s3.create_bucket(Bucket=name, CreateBucketConfiguration={"LocationConstraint": REGION})
        if tags:
            self.s3.put_bucket_tagging(
                Bucket=name, Tagging={"TagSet": [{"Key": k, "Value": v} for k, v in tags.items()]}
            )
        if lifecycle:
            self.s3.put_bucket_lifecycle_configuration(Bucket=name, LifecycleConfiguration={"Rules": list(lifecycle)})
        if versioning != "never":
            self.s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": versioning.capitalize()})

    def all_tags(self, name):
        return {tag["Key"]: tag["Value"] for tag in or_none(self.s3.get_bucket_tagging, name, "TagSet", "NoSuchTagSet")}

    def lifecycle(self, name):
        return or_none(self.s3.get_bucket_lifecycle_configuration, name, "Rules", "NoSuchLifecycleConfiguration")


def or_none(call, bucket, field, absent):
    try:
        return call(Bucket=bucket).get(field, [])
    except ClientError as error:
        if error.response["Error"]["Code"] != absent:
            raise
        return []


def offline_files(folder, table, **account):
    """Writes a rules table and an offline account file, and returns the CLI flags that select them."""
    place = {"version": 1, "account_id": "111122223333", "region": "eu-north-1", "dlm_role_arn": ROLE}
    (folder / "account.json").write_text(json.dumps(place | account))
    (folder / "rules.yaml").write_text("version: 1\n" + textwrap.dedent(table))
    return "--offline", folder / "account.json", "--rules", folder / "rules.yaml"
