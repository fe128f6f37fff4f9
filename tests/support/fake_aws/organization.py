"""Fakes AWS Organizations, and STS credentials for member accounts.

The access key ID is the member's account ID, because that is how ministack tells accounts apart.
"""

import json
import time
from urllib.parse import parse_qs

from .wire import AwsError, iso, to_xml

SECRET, TOKEN = "member-secret-key", "member-session-token"


class Organization:
    def add_member(self, account, name, unit, tags=None, has_role=True):
        """Adds a member account to the organizational unit `unit`, which is directly below the root."""
        self.members[account] = {"name": name, "unit": unit, "tags": tags or {}, "has_role": has_role}

    def sts_AssumeRole(self, r):
        role = parse_qs(r.body.decode())["RoleArn"][0]
        account = role.split(":")[4]
        self.assumed.append(role)
        if not self.members.get(account, {}).get("has_role"):
            raise AwsError(403, "AccessDenied", f"not authorized to perform: sts:AssumeRole on resource: {role}")
        keys = {"AccessKeyId": account, "SecretAccessKey": SECRET, "SessionToken": TOKEN}
        keys["Expiration"] = iso(time.time() + self.session_seconds)
        return 200, {}, to_xml("AssumeRoleResponse", {"AssumeRoleResult": {"Credentials": keys}})

    def _member(self, account):
        if account not in self.members:
            raise AwsError(400, "AccountNotFoundException")
        return {"Id": account, "Name": self.members[account]["name"], "State": "ACTIVE"}

    def organizations_ListAccounts(self, r):
        """Lists the accounts. The first page is empty except for a token, which real AWS may also return."""
        if "NextToken" not in r.json():
            return {"Accounts": [], "NextToken": "the rest"}
        return {"Accounts": [self._member(account) for account in self.members]}

    def organizations_DescribeAccount(self, r):
        return {"Account": self._member(r.json()["AccountId"])}

    def organizations_ListParents(self, r):
        child = self.members.get(r.json()["ChildId"])
        parent = {"Id": f"ou-root-{child['unit']}", "Type": "ORGANIZATIONAL_UNIT"} if child else None
        return {"Parents": [parent or {"Id": "r-root", "Type": "ROOT"}]}

    def organizations_DescribeOrganizationalUnit(self, r):
        unit = r.json()["OrganizationalUnitId"]
        return {"OrganizationalUnit": {"Id": unit, "Name": unit.removeprefix("ou-root-")}}

    def organizations_ListTagsForResource(self, r):
        tags = self.members[r.json()["ResourceId"]]["tags"]
        return {"Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}

    def organizations_DescribeEffectivePolicy(self, r):
        if self.tag_policy is None or r.json()["PolicyType"] != "TAG_POLICY":
            raise AwsError(400, "EffectivePolicyNotFoundException")
        return {"EffectivePolicy": {"PolicyContent": json.dumps(self.tag_policy)}}
