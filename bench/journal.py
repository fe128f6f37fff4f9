"""Measures the round trips that the journal adds to a write, and how long an undo takes compared with the apply."""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from endpoint import Endpoint
from rivals import RULES, new_bucket
from scale import Row
from support.fake_aws import Bucket
from support.programs import TABLE, Function, sealed

JOURNAL = {"TAGWRIGHT_JOURNAL_TABLE": "journal"}
KEYS = ("resource", "time_shard", "version_shard", "run_shard")
PAGE = 1000
COUNT = 10_000


class Journalled(Endpoint):
    """The fake AWS server plus a minimal DynamoDB, because moto's DynamoDB is too slow for this many items."""

    def __init__(self, folder: Path, latency: float) -> None:
        self.items: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        self.first_write: float | None = None
        super().__init__(folder, tls=False, latency=latency)

    def serve(self, request: Any) -> Any:
        if self.first_write is None and self._operation(request) == "s3control:TagResource":
            self.first_write = time.monotonic()
        return super().serve(request)

    @staticmethod
    def _operation(request: Any) -> str:
        if (request.service, request.path.strip("/")) == ("backup", "backup/plans"):
            return "backup:ListBackupPlans"
        return str(Endpoint._operation(request))

    def backup_ListBackupPlans(self, request: Any) -> dict[str, Any]:
        """Returns no plans.

        An undo makes this call to check whether a backup depends on the tags that it overwrites.
        """
        return {"BackupPlansList": []}

    def dynamodb_PutItem(self, request: Any) -> dict[str, Any]:
        item = request.json()["Item"]
        for key in filter(item.__contains__, KEYS):
            self.items[key, item[key]["S"]][item["at"]["S"]] = item
        return {}

    def dynamodb_Query(self, request: Any) -> dict[str, Any]:
        asked = request.json()
        items = self.items[asked["ExpressionAttributeNames"]["#key"], asked["ExpressionAttributeValues"][":key"]["S"]]
        start = int(asked.get("ExclusiveStartKey", {}).get("offset", 0))
        page = list(items.values())[start : start + PAGE]
        more = {"offset": start + PAGE} if start + PAGE < len(items) else None
        return {"Items": page, "Count": len(page), "LastEvaluatedKey": more}


def round_trips(program: Path, folder: Path) -> Iterator[Row]:
    aws = Journalled(folder, latency=0.02)
    aws.set_parameter(TABLE, RULES)
    for title, env in (("without the journal", {}), ("with it", JOURNAL)):
        with Function(sealed(aws.url) | env, [program]) as function:
            new_bucket(aws, function)
            aws.buckets, counts = {"data": Bucket()}, []
            for _ in ("writes", "finds nothing to do"):
                aws.spans, aws.first_write = [], None
                if not function.invoke({"buckets": ["data"]}).ok:
                    raise SystemExit(function.text()[-3000:])
                whole = aws.round_trips()
                aws.spans = [span for span in aws.spans if span[1] < (aws.first_write or 0)]
                counts += [aws.round_trips(), whole] if aws.first_write else [whole]
        yield (
            f"Round trips for a bucket {title}: before its write; in all; if it is right already",
            "; ".join(map(str, counts)),
        )
    aws.close()


def undoing(cli: Path, folder: Path) -> Iterator[Row]:
    aws = Journalled(folder, latency=0.0)
    aws.buckets = {f"data-{number}": Bucket(tags={"Owner": f"team-{number}"}) for number in range(COUNT)}
    aws.set_parameter(TABLE, "version: 1\nbuckets: [{name: a, tags: {Owner: typo}}]")
    seconds = []
    for command in (["apply"], ["undo", "1"]):
        start = time.monotonic()
        env = sealed(aws.url) | JOURNAL
        done = subprocess.run([cli, *command, "--yes", "--json"], env=env, capture_output=True, text=True, check=False)
        seconds.append(time.monotonic() - start)
        if done.returncode:
            raise SystemExit(done.stderr[-3000:])
        if json.loads(done.stdout)["summary"]["changed"] != COUNT:
            raise SystemExit(f"{command[0]} did not change every bucket")
    if any(bucket.tags != {"Owner": name.replace("data", "team")} for name, bucket in aws.buckets.items()):
        raise SystemExit("the undo did not restore every bucket's tags")
    yield (
        f"Time to apply a tag to {COUNT:,} buckets; to undo that, its wait of ten seconds included",
        f"{seconds[0]:.0f} s; {seconds[1]:.0f} s",
    )
