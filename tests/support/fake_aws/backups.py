"""Fakes AWS Backup selections and Recycle Bin rules, which tagwright reads to avoid stopping a backup."""

from .wire import AwsError


class Backups:
    def backup_Read(self, r):
        """Serves all AWS Backup reads. Each selection gets its own backup plan, and each plan gets its own page."""
        match r.path.strip("/").split("/"):
            case ["backup", "plans"]:
                n = int(r.param("nextToken", 0))
                more = str(n + 1) if n + 1 < len(self.selections) else None
                return {"BackupPlansList": [{"BackupPlanId": str(n)}] if self.selections else [], "NextToken": more}
            case ["backup", "plans", _, "selections"]:
                return {"BackupSelectionsList": [{"SelectionId": "only"}]}
            case ["backup", "plans", n, "selections", "only"]:
                return {
                    "BackupSelection": {"SelectionName": f"plan-{n}", "IamRoleArn": "role"} | self.selections[int(n)]
                }
        raise AwsError(400, "NotImplemented")

    def rbin_Read(self, r):
        rules = {f"rule{n:07}": rule for n, rule in enumerate(self.recycle_bin_rules)}
        if r.path == "/list-rules":
            wanted = r.json()["ResourceType"]
            return {"Rules": [{"Identifier": id} for id, rule in rules.items() if rule["ResourceType"] == wanted]}
        id = r.path.removeprefix("/rules/")
        return {"Identifier": id} | rules[id]
