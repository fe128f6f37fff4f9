"""Compares tagwright's sweeps of volumes and hybrid nodes with Cloud Custodian's.

It also measures the calls, memory and cold start time for types in the `resources` section. Every result is checked.
"""

import base64
import hashlib
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet import Fleet, Tags, volume_id
from rivals import RULES, Rival, cpu_ms, new_bucket, peak_mib
from scale import QUEUE, Row, resource_calls, with_queued_work
from support.fake_aws import ACCOUNT, REGION
from support.programs import ACTIVATION, TABLE, Function, event, sealed

TAGS = {"Env": "prod", "Team": "maps", "DataClass": "logs"}
THEIRS = {"Name": "a-name-that-someone-gave", "Stack": "theirs"}
GIVES = "tags: {Env: prod, Team: maps, DataClass: logs}"
IDLE_SWEEPS = 3


@dataclass
class Kind:
    name: str
    count: int
    table: str
    id_prefix: str
    marked_as: str
    fill: Callable[[Fleet, list[Tags]], None]
    tags: Callable[[Fleet], list[Tags]]


def fill_volumes(aws: Fleet, tags: list[Tags]) -> None:
    aws.volumes = tags


def fill_nodes(aws: Fleet, tags: list[Tags]) -> None:
    aws.nodes = {}
    for number, each in enumerate(tags):
        aws.add_node(number, ACTIVATION, each)


VOLUMES = Kind(
    "volumes",
    10_000,
    f"version: 1\nresources: [{{name: all, types: ec2:volume, {GIVES}}}]",
    "vol-",
    f"arn:aws:ec2:{REGION}:{ACCOUNT}:volume/vol-",
    fill_volumes,
    lambda aws: aws.volumes,
)
NODES = Kind(
    "nodes",
    2_000,
    f"version: 1\nmanaged_instances: [{{name: all, {GIVES}}}]",
    "mi-",
    "mi-",
    fill_nodes,
    lambda aws: [node.tags for node in aws.nodes.values()],
)


@dataclass
class Idle:
    cpu: float
    calls: float
    messages: int
    messages_for_resources: int


def sweep(aws: Fleet, function: Function, kind: Kind) -> list[str]:
    """Runs a sweep and checks that every resource has the right tags. Returns the messages that the sweep queued."""
    messages = with_queued_work(aws, function, event("scheduled-sweep"))
    if not all(each.items() >= (TAGS | THEIRS).items() for each in kind.tags(aws)):
        raise SystemExit(f"the sweep left some {kind.name} wrong:\n{function.text()[-3000:]}")
    return messages


def settled(kind: Kind, number: int) -> Tags:
    """Returns a resource's tags after tagwright has tagged it.

    The marker must be exact, or the sweeps that should find nothing to do would write.
    """
    name = f"{kind.marked_as}{number:017x}"
    digests = (hashlib.sha256(f"{name}\0{key}\0{value}".encode()).digest() for key, value in TAGS.items())
    marker = "".join(entry[:10] for entry in sorted(base64.urlsafe_b64encode(each).decode() for each in digests))
    return THEIRS | TAGS | {"tagwright:managed": f"1:a:{marker}"}


def idle(aws: Fleet, rival: Rival, kind: Kind) -> Idle:
    # The first sweep warms up the function. Only the last resource needs fixing, which proves that the sweep looks at
    # every resource.
    kind.fill(aws, [*(settled(kind, number) for number in range(kind.count - 1)), THEIRS])
    with Function(sealed(aws.url) | QUEUE | rival.env, rival.command) as function:
        sweep(aws, function, kind)
        # Only a sweep that changes something reads the backup settings.
        first, cpu = [call for call in resource_calls(aws) if not call.startswith(("backup", "dlm", "rbin"))], []
        for _ in range(IDLE_SWEEPS):
            before = cpu_ms(function)
            messages = sweep(aws, function, kind)
            cpu.append(cpu_ms(function) - before)
            calls = resource_calls(aws)
            # The first sweep made at most four extra calls to fix one resource. If this sweep saved more calls than
            # that, it must have used a cache.
            if any(map(is_write, calls)) or len(calls) < len(first) - 4:
                raise SystemExit(f"{rival.name} wrote, or did not read everything: {sorted(set(calls))}")
    named = sum(kind.id_prefix in message for message in messages)
    return Idle(statistics.median(cpu), len(calls) / kind.count, len(messages), named)


def is_write(call: str) -> bool:
    return not call.split(":")[1].startswith(("Describe", "List", "Get"))


def idle_sweeps(aws: Fleet, program: Path, custodian: Callable[[str], Rival]) -> Iterator[list[str]]:
    for kind in (VOLUMES, NODES):
        aws.set_parameter(TABLE, kind.table)
        ours = idle(aws, Rival("tagwright", [str(program)], {}, 1, 0), kind)
        theirs = idle(aws, custodian(kind.name), kind)
        yield [f"**{kind.count:,} {kind.name}**"]
        yield ["CPU, ms", f"{ours.cpu:,.0f}", f"{theirs.cpu:,.0f}", f"{theirs.cpu / ours.cpu:.0f}"]
        yield ["Calls for each", f"{ours.calls:.3f}", f"{theirs.calls:.3f}", f"{theirs.calls / ours.calls:.1f}"]
        yield ["Messages for resources; in all", f"{ours.messages_for_resources}; {ours.messages}"]


def volume_created(number: int) -> dict[str, Any]:
    body: dict[str, Any] = event("bucket-created") | {"source": "aws.ec2"}
    body["detail"] |= {"eventSource": "ec2.amazonaws.com", "eventName": "CreateVolume", "requestParameters": {}}
    body["detail"]["responseElements"] = {"volumeId": volume_id(number)}
    return body


def new_volume(aws: Fleet, program: Path) -> Iterator[Row]:
    aws.set_parameter(TABLE, VOLUMES.table)
    for title, env in (("with no queue", {}), ("with its follow-up", QUEUE)):
        aws.volumes = [{}]
        with Function(sealed(aws.url) | env, [program]) as function:
            with_queued_work(aws, function, volume_created(0))
        if not aws.volumes[0].items() >= TAGS.items():
            raise SystemExit(f"wrong result: {aws.volumes}")
        writes = sum(map(is_write, calls := resource_calls(aws)))
        yield f"Reads and writes for a new volume, {title}", f"{len(calls) - writes}; {writes}"


def memory(aws: Fleet, program: Path) -> Iterator[Row]:
    aws.set_parameter(TABLE, VOLUMES.table)
    peaks = []
    for count in (10_000, 100_000):
        aws.volumes = [settled(VOLUMES, number) if number % 100 else THEIRS for number in range(count)]
        with Function(sealed(aws.url) | QUEUE, [program]) as function:
            sweep(aws, function, VOLUMES)
            peaks.append(f"{peak_mib(function):.1f} MiB")
    yield "Peak memory in a sweep that fixes one volume in 100: of 10,000; of 100,000", "; ".join(peaks)


def cold_starts(aws: Fleet, program: Path) -> Iterator[Row]:
    everything = 'resources: [{name: all, types: "*", tags: {Company: maps}}]'
    tables = {
        "with no `resources`": RULES,
        'with `types: "*"`': RULES + everything,
        'with `types: "*"` and `catalogue: 2`': RULES + f"catalogue: 2\n{everything}",
    }
    samples: dict[str, list[tuple[float, float]]] = {title: [] for title in tables}
    for _ in range(21):
        for title, table in tables.items():
            aws.set_parameter(TABLE, table)
            with Function(sealed(aws.url), [program]) as function:
                new_bucket(aws, function)
                samples[title].append((cpu_ms(function), peak_mib(function)))
            if any(("Company" in bucket.tags) != ("Company" in table) for bucket in aws.buckets.values()):
                raise SystemExit(f"wrong result: {aws.buckets}")
    for title, taken in samples.items():
        cpu, peak = (statistics.median(each) for each in zip(*taken, strict=True))
        yield f"Cold start and a new bucket, {title}: CPU; peak memory", f"{cpu:.1f} ms; {peak:.1f} MiB"
