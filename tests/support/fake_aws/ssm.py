"""Fakes Systems Manager's Parameter Store and hybrid nodes."""

import re
import time
from dataclasses import dataclass, field

from .wire import ACCOUNT, REGION, AwsError, merged_tags, page, pairs


@dataclass
class Node:
    info: dict
    tags: dict = field(default_factory=dict)


class Ssm:
    def set_parameter(self, name, value):
        self.parameters.setdefault(name, []).append(value)

    def add_node(self, number, activation, tags=None, reported=True, **info):
        node_id = f"mi-{number:017x}"
        base = {
            "InstanceId": node_id,
            "ActivationId": activation,
            "ResourceType": "ManagedInstance",
            "IamRole": "hybrid",
            "RegistrationDate": time.time(),
            "PingStatus": "Online",
        }
        if reported:
            base |= {
                "PlatformType": "Linux",
                "PlatformName": "Debian GNU/Linux",
                "PlatformVersion": "12",
                "ComputerName": f"host{number}.example.org",
                "IPAddress": "192.0.2.7",
                "AgentVersion": "3.3.0.0",
                "LastPingDateTime": time.time(),
            }
        self.nodes[node_id] = Node(base | info, dict(tags or {}))
        self.activations.setdefault(activation, {"ActivationId": activation, "IamRole": "hybrid"})
        return node_id

    def _parameter(self, selector):
        name, _, version = selector.split(":parameter", 1)[-1].partition(":")
        versions = self.parameters.get(name)
        if not versions:
            raise AwsError(400, "ParameterNotFound")
        number = int(version or len(versions))
        if not 1 <= number <= len(versions):
            raise AwsError(400, "ParameterVersionNotFound")
        return {
            "Name": name,
            "Type": "SecureString" if name in self.parameter_keys else "String",
            "Value": versions[number - 1],
            "Version": number,
            "LastModifiedDate": time.time(),
            "ARN": f"arn:aws:ssm:{REGION}:{ACCOUNT}:parameter{name}",
        }

    def ssm_GetParameter(self, r):
        return {"Parameter": self._parameter(r.json()["Name"])}

    def ssm_GetParameters(self, r):
        names = sorted(r.json()["Names"])
        if len(names) > 10:
            raise AwsError(400, "ValidationException", "10 names at most")
        found = [n for n in names if n.split(":parameter", 1)[-1].partition(":")[0] in self.parameters]
        return {"Parameters": [self._parameter(n) for n in found], "InvalidParameters": sorted(set(names) - set(found))}

    def ssm_GetParametersByPath(self, r):
        ask = r.json()
        path = ask["Path"].rstrip("/") + "/"
        names = [
            n
            for n in sorted(self.parameters)
            if n.startswith(path) and (ask.get("Recursive") or "/" not in n[len(path) :])
        ]
        names, token = page(names, ask.get("NextToken"), 10)
        return {"Parameters": [self._parameter(n) for n in names], "NextToken": token}

    def ssm_GetParameterHistory(self, r):
        ask = r.json()
        latest = self._parameter(ask["Name"])
        numbers, token = page(range(1, latest["Version"] + 1), ask.get("NextToken"), ask.get("MaxResults", 10))
        key = {"KeyId": self.parameter_keys[latest["Name"]]} if latest["Type"] == "SecureString" else {}
        return {"Parameters": [self._parameter(f"{latest['Name']}:{n}") | key for n in numbers], "NextToken": token}

    def ssm_PutParameter(self, r):
        ask = r.json()
        limit = 4096 if ask.get("Tier", "Standard") == "Standard" else 8192
        if not 0 < len(ask["Value"]) <= limit or re.search(r"\{\{.*\}\}", ask["Value"], re.DOTALL):
            raise AwsError(400, "ValidationException", "the value is empty, too long or holds {{}}")
        if ask["Name"] in self.parameters and not ask.get("Overwrite"):
            raise AwsError(400, "ParameterAlreadyExists")
        if ask.get("Type") == "SecureString" or ask["Name"] in self.parameter_keys:
            self.parameter_keys[ask["Name"]] = ask.get("KeyId", "alias/aws/ssm")
        self.set_parameter(ask["Name"], ask["Value"])
        return {"Version": len(self.parameters[ask["Name"]]), "Tier": "Standard"}

    def ssm_DeleteParameter(self, r):
        del self.parameters[self._parameter(r.json()["Name"])["Name"]]
        return {}

    def ssm_DeleteParameters(self, r):
        for name in r.json()["Names"]:
            self.parameter_keys.pop(name, None)
        return {"DeletedParameters": [n for n in r.json()["Names"] if self.parameters.pop(n, None)]}

    def ssm_DescribeInstanceInformation(self, r):
        ask, found = r.json(), [node.info for node in self.nodes.values()]
        if not 5 <= ask.get("MaxResults", 10) <= 50:
            raise AwsError(400, "ValidationException", "MaxResults is 5 to 50")
        fields = {"InstanceIds": "InstanceId", "ActivationIds": "ActivationId", "ResourceType": "ResourceType"}
        for each in ask.get("Filters", []):
            if each["Key"] not in fields:
                raise AwsError(400, "InvalidFilterKey")
            found = [info for info in found if info.get(fields[each["Key"]]) in each["Values"]]
        found, token = page(found, ask.get("NextToken"), ask.get("MaxResults", 10))
        return {"InstanceInformationList": found, "NextToken": token or ""}

    def ssm_DescribeActivations(self, r):
        ask, found = r.json(), list(self.activations.values())
        for each in ask.get("Filters", []):
            name = each["FilterKey"].replace("Ids", "Id")
            found = [activation for activation in found if activation.get(name) in each["FilterValues"]]
        found, token = page(found, ask.get("NextToken"), ask.get("MaxResults", 50))
        return {"ActivationList": found, "NextToken": token}

    def _node(self, r):
        node_id = r.json()["ResourceId"]
        if not re.fullmatch(r"mi-[0-9a-f]{17}", node_id):
            raise AwsError(400, "ValidationException", "not a managed instance id")
        if node_id not in self.nodes:
            raise AwsError(400, "InvalidResourceId")
        return self.nodes[node_id]

    def ssm_ListTagsForResource(self, r):
        return {"TagList": pairs(self._node(r).tags)}

    def ssm_AddTagsToResource(self, r):
        node = self._node(r)
        node.tags = merged_tags(node.tags, r.json()["Tags"], "ValidationException", "TooManyTagsError")
        return {}

    def ssm_RemoveTagsFromResource(self, r):
        node = self._node(r)
        node.tags = {key: value for key, value in node.tags.items() if key not in r.json()["TagKeys"]}
        return {}
