"""Sends a new-bucket event to each competing function over Lambda's Runtime API, and checks every result."""

import statistics
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from endpoint import Endpoint
from support.fake_aws import Bucket
from support.programs import TABLE, Function, event, sealed

RULES = """version: 1
buckets:
  - name: new-bucket
    tags: {Env: prod, Team: maps, DataClass: logs}
    tags_if_missing: {Owner: "${creator}"}
    lifecycle: {id: abort, abort_incomplete_multipart_upload_days: 7}
"""
TAGS = {"Env": "prod", "Team": "maps", "DataClass": "logs", "Owner": "engineer@example.com"}


@dataclass
class Rival:
    name: str
    command: list[str]
    env: dict[str, str]
    starts: int
    warm_events: int


@dataclass
class Samples:
    cold_cpu: list[float] = field(default_factory=list)
    warm_cpu: list[float] = field(default_factory=list)
    warm_wall: list[float] = field(default_factory=list)
    memory: list[float] = field(default_factory=list)
    calls: list[float] = field(default_factory=list)
    round_trips: list[float] = field(default_factory=list)

    def medians(self) -> dict[str, float]:
        return {name: statistics.median(values) for name, values in vars(self).items()}


def cpu_ms(function: Function) -> float:
    """Returns the CPU milliseconds that the function's process has used, including threads that have exited."""
    time.sleep(0.003)  # let the function get back to waiting for the next event
    return time.clock_gettime(~function.process.pid << 3 | 2) * 1000


def peak_mib(function: Function) -> float:
    return int(Path(f"/proc/{function.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def new_bucket(aws: Endpoint, function: Function) -> float:
    """Sends the event for one new bucket and checks the result. Returns the milliseconds until the reply."""
    name = f"logs-{uuid.uuid4().hex[:12]}"
    aws.buckets = {name: Bucket()}
    payload = event("bucket-created", bucket=name)
    aws.calls.clear()
    aws.spans.clear()
    start = time.monotonic()
    reply = function.invoke(payload)
    elapsed = time.monotonic() - start
    bucket = aws.buckets[name]
    aborts = [rule.get("AbortIncompleteMultipartUpload") for rule in bucket.rules]
    if not (reply.ok and bucket.tags.items() >= TAGS.items() and aborts == [{"DaysAfterInitiation": 7}]):
        raise SystemExit(f"wrong result: {bucket}\n{reply.text}\n{function.text()[-3000:]}")
    return elapsed * 1000


def compare(aws: Endpoint, rivals: list[Rival]) -> dict[str, dict[str, float]]:
    """Returns each function's median figures. The functions take turns, so machine load affects them equally."""
    aws.set_parameter(TABLE, RULES)
    samples = {rival.name: Samples() for rival in rivals}
    for turn in range(max(rival.starts for rival in rivals)):
        for rival in (rival for rival in rivals if turn < rival.starts):
            taken = samples[rival.name]
            with Function(sealed(aws.url) | aws.trust | rival.env, rival.command) as function:
                new_bucket(aws, function)
                before = cpu_ms(function)
                taken.cold_cpu.append(before)
                for _ in range(rival.warm_events):
                    taken.warm_wall.append(new_bucket(aws, function))
                    after = cpu_ms(function)
                    taken.warm_cpu.append(after - before)
                    before = after
                    taken.calls.append(len(aws.calls))
                    taken.round_trips.append(aws.round_trips())
                taken.memory.append(peak_mib(function))
    return {name: taken.medians() for name, taken in samples.items()}
