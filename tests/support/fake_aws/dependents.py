"""Fakes the reads of IAM's policies and of the bill's cost allocation tags."""

import json
from urllib.parse import quote

from .wire import to_xml


class Dependents:
    def iam_GetAccountAuthorizationDetails(self, r):
        """Shows `iam_policies` as the inline policies of one role. AWS encodes each document as in a URL."""
        policies = "".join(
            to_xml("member", {"PolicyName": name, "PolicyDocument": quote(json.dumps(document))})
            for name, document in self.iam_policies.items()
        )
        role = f"<member><RoleName>app</RoleName><RolePolicyList>{policies}</RolePolicyList></member>"
        result = f"<IsTruncated>false</IsTruncated><RoleDetailList>{role}</RoleDetailList>"
        name = "GetAccountAuthorizationDetails"
        return 200, {}, f"<{name}Response><{name}Result>{result}</{name}Result></{name}Response>"

    def ce_ListCostAllocationTags(self, r):
        """Returns one active tag on each page."""
        start = int(r.json().get("NextToken", 0))
        tags = [{"TagKey": key, "Status": "Active"} for key in self.cost_tags[start : start + 1]]
        return {"CostAllocationTags": tags, "NextToken": str(start + 1) if self.cost_tags[start + 1 :] else None}
