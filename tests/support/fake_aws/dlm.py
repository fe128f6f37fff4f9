"""Fakes Data Lifecycle Manager (DLM)."""

import copy
import time
from urllib.parse import unquote

from .wire import ACCOUNT, DLM_TEXT, REGION, AwsError, iso


class Dlm:
    def _policy(self, r):
        policy_id = unquote(r.path).rstrip("/").rsplit("/", 1)[-1]
        if policy_id not in self.policies:
            raise AwsError(404, "ResourceNotFoundException")
        return self.policies[policy_id]

    @staticmethod
    def _settled(policy):
        """Validates a policy as DLM does, and fills in the defaults that DLM adds."""
        details = policy["PolicyDetails"]
        schedules = details.get("Schedules", [])
        texts = [policy.get("Description", "")] + [schedule.get("Name", "") for schedule in schedules]
        if not (
            all(DLM_TEXT.fullmatch(text) for text in texts)
            and policy.get("ExecutionRoleArn")
            and 1 <= len(schedules) <= 4
            and 1 <= len(details.get("TargetTags", [])) <= 50
        ):
            raise AwsError(400, "InvalidRequestException")
        for key, value in (
            ("PolicyType", "EBS_SNAPSHOT_MANAGEMENT"),
            ("ResourceLocations", ["CLOUD"]),
            ("PolicyLanguage", "STANDARD"),
        ):
            details.setdefault(key, value)
        details["TargetTags"].sort(key=lambda tag: (tag["Key"], tag["Value"]), reverse=True)
        for schedule in schedules:
            schedule.setdefault("CopyTags", False)
            schedule["CreateRule"].setdefault("Location", "CLOUD")
            if "Interval" in schedule["CreateRule"] and not schedule["CreateRule"].get("Times"):
                schedule["CreateRule"]["Times"] = ["14:22"]
            schedule["RetainRule"] = {"Count": 0, "Interval": 0} | schedule["RetainRule"]
        return policy | {"StatusMessage": policy["State"], "DateModified": iso(time.time())}

    def dlm_CreateLifecyclePolicy(self, r):
        self._serial += 1
        policy_id = f"policy-{0xFFFFF - self._serial:017x}"  # IDs count down, because real IDs do not sort by age
        self.policies[policy_id] = self._settled(
            {"Tags": {}}
            | r.json()
            | {
                "PolicyId": policy_id,
                "DateCreated": iso(1_790_000_000 + self._serial),
                "PolicyArn": f"arn:aws:dlm:{REGION}:{ACCOUNT}:policy/{policy_id}",
            }
        )
        return {"PolicyId": policy_id}

    def dlm_GetLifecyclePolicies(self, r):
        return {
            "Policies": [
                {key: p[key] for key in ("PolicyId", "Description", "State", "Tags")}
                | {"PolicyType": p["PolicyDetails"]["PolicyType"]}
                for _, p in sorted(self.policies.items())
            ]
        }

    def dlm_GetLifecyclePolicy(self, r):
        return {"Policy": copy.deepcopy(self._policy(r))}

    def dlm_UpdateLifecyclePolicy(self, r):
        old = self._policy(r)
        new = self._settled(copy.deepcopy(old) | r.json())
        counted = {s["Name"]: bool(s["RetainRule"]["Count"]) for s in old["PolicyDetails"]["Schedules"]}
        if any(
            old["PolicyDetails"].get(k) != new["PolicyDetails"].get(k) for k in ("PolicyType", "ResourceTypes")
        ) or any(counted.get(s["Name"]) == (not s["RetainRule"]["Count"]) for s in new["PolicyDetails"]["Schedules"]):
            raise AwsError(400, "InvalidRequestException", "this cannot be changed in place")
        self.policies[old["PolicyId"]] = new
        return {}

    def dlm_DeleteLifecyclePolicy(self, r):
        del self.policies[self._policy(r)["PolicyId"]]
        return {}

    def dlm_ListTagsForResource(self, r):
        return {"Tags": dict(self._policy(r)["Tags"])}

    def dlm_TagResource(self, r):
        self._policy(r)["Tags"].update(r.json()["Tags"])
        return {}

    def dlm_UntagResource(self, r):
        for key in r.query.get("tagKeys", []):
            self._policy(r)["Tags"].pop(key, None)
        return {}
