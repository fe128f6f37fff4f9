"""Evaluates a CloudFormation template for given parameter values, so that tests can inspect the resulting resources."""

import json
import re

from cfnlint.decode import cfn_yaml

from .fake_aws import ACCOUNT
from .programs import ROOT

TEMPLATE = ROOT / "template.yaml"
RELEASED = ROOT / "tests" / "fixtures" / "released-template.yaml"  # the last release without a Reach parameter
MEMBER = ROOT / "organization" / "member.yaml"
STACK_SET = ROOT / "organization" / "stackset.yaml"
LONG_REGION = "ap-southeast-2"
ABSENT = object()


class Stack:
    """A template with its parameters and conditions resolved.

    A reference to a resource becomes placeholder text, such as `<Function.Arn>`.
    """

    def __init__(self, path=TEMPLATE, account=ACCOUNT, region=LONG_REGION, **parameters):
        self.template = cfn_yaml.load(path)
        defaults = {name: each.get("Default") for name, each in self.template["Parameters"].items()}
        assert set(parameters) <= set(defaults)
        place = {"AWS::Partition": "aws", "AWS::Region": region, "AWS::AccountId": account}
        self.values = defaults | parameters | place | {"AWS::NoValue": ABSENT, "AWS::StackName": "tagwright"}
        self.made = {
            name: resource
            for name, resource in self.template["Resources"].items()
            if "Condition" not in resource or self.holds(resource["Condition"])
        }
        events = self.made["Function"]["Properties"]["Events"] if "Function" in self.made else {}
        self.from_sam = {f"Function{name}" for name in events}
        self.resources = {name: self.resolve(each.get("Properties", {})) for name, each in self.made.items()}

    def holds(self, condition):
        return self.resolve(self.template["Conditions"][condition])

    def is_accepted(self):
        """Returns whether the parameter values pass the assertions in the template's Rules section."""
        rules = [rule for rule in self.template["Rules"].values() if self.resolve(rule["RuleCondition"])]
        return all(self.resolve(each["Assert"]) for rule in rules for each in rule["Assertions"])

    def lookup(self, name):
        if name in self.values:
            return self.values[name]
        assert name.split(".")[0] in {*self.made, *self.from_sam}, f"{name} is used where it is not made"
        return f"<{name}>"

    def resolve(self, part):
        if isinstance(part, list):
            return [each for each in map(self.resolve, part) if each is not ABSENT]
        if not isinstance(part, dict):
            return part
        match list(part.items()):
            case [("Ref", name)]:
                return self.lookup(name)
            case [("Fn::GetAtt", path)]:
                return self.lookup(".".join(path))
            case [("Fn::Sub", [text, own])]:
                for name, value in self.resolve(own).items():
                    text = text.replace(f"${{{name}}}", value)
                return self.resolve({"Fn::Sub": text})
            case [("Fn::Sub", text)]:
                return re.sub(r"\$\{(.*?)\}", lambda found: self.lookup(found[1]), text)
            case [("Fn::If", [condition, then, otherwise])]:
                return self.resolve(then if self.holds(condition) else otherwise)
            case [("Fn::Equals", [left, right])]:
                return self.resolve(left) == self.resolve(right)
            case [("Fn::Not", [inner])]:
                return not self.resolve(inner)
            case [("Fn::And", parts)]:
                return all(map(self.resolve, parts))
            case [("Fn::Or", parts)]:
                return any(map(self.resolve, parts))
            case [("Condition", str(name))]:
                return self.holds(name)
            case [("Fn::Select", [index, items])]:
                return self.resolve(items)[index]
            case [("Fn::ImportValue", name)]:
                return f"<{self.resolve(name)}>"
            case [("Fn::Split", [separator, text])]:
                return self.resolve(text).split(separator)
        return {key: value for key, each in part.items() if (value := self.resolve(each)) is not ABSENT}

    def of_type(self, kind):
        return {name: self.resources[name] for name, each in self.made.items() if each["Type"] == kind}

    def statements(self, effect, role="FunctionRole"):
        role = self.resources[role]
        assert not self.of_type("AWS::IAM::Policy") and not self.of_type("AWS::IAM::RolePolicy")
        managed = [self.resources[name.strip("<>")] for name in role.get("ManagedPolicyArns", [])]
        policies = [*role.get("Policies", []), *managed]
        return [
            each for policy in policies for each in policy["PolicyDocument"]["Statement"] if each["Effect"] == effect
        ]

    def allowed(self, role="FunctionRole"):
        """Returns every (action, resource) pair that the role's policies allow."""
        return {
            (action, resource)
            for statement in self.statements("Allow", role)
            for action in listed(statement["Action"])
            for resource in listed(statement["Resource"])
        }


def listed(value):
    return value if isinstance(value, list) else [value]


def journal_keys():
    """Returns the journal table's keys and indexes from the template, as arguments for DynamoDB's CreateTable."""
    table = Stack(Journal="true").resources["JournalTable"]
    return json.loads(
        json.dumps({key: table[key] for key in ("KeySchema", "AttributeDefinitions", "GlobalSecondaryIndexes")})
    )
