"""Benchmarks of tagwright alone: AWS call counts, very large tables, and planning for many buckets."""

import base64
import gzip
import hashlib
import json
import resource
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from endpoint import Endpoint
from rivals import RULES, cpu_ms, new_bucket, peak_mib
from support.fake_aws import Bucket, FakeAws
from support.programs import ACTIVATION, TABLE, Function, event, sealed

Row = tuple[str, str]
PEAK = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
QUEUE = {"TAGWRIGHT_QUEUE_URL": "https://sqs.invalid/work.fifo"}
NODES = "managed_instances: {name: all, match: {platform_type: Linux}, tags: {Host: '${computer_name}'}}\n"


def with_queued_work(aws: FakeAws, function: Function, payload: dict[str, Any]) -> list[str]:
    """Invokes the function, then delivers the messages that it queues until none are left. Returns their bodies."""
    aws.calls.clear()
    reply = function.invoke(payload, seconds=120)
    messages: list[str] = []
    while reply.ok and not (isinstance(reply.body, dict) and reply.body.get("batchItemFailures")):
        taken, aws.queue[:10] = aws.queue[:10], []
        if not taken:
            return messages
        messages += [each["MessageBody"] for each in taken]
        records = [{"messageId": each["MessageId"], "body": each["MessageBody"]} for each in taken]
        reply = function.invoke({"Records": records}, seconds=120)
    raise SystemExit(f"{reply.text[:1000]}\n{function.text()[-3000:]}")


def resource_calls(aws: Endpoint) -> list[str]:
    """Returns the recorded calls, except those to SQS, reads of the rules table, and Custodian's calls to STS."""
    return [call for call in aws.calls if not call.startswith(("sqs", "ssm:GetParameter", "sts"))]


def calls(aws: Endpoint, program: Path) -> Iterator[Row]:
    def counted(function: Function, payload: dict[str, Any]) -> int:
        with_queued_work(aws, function, payload)
        return len(resource_calls(aws))

    aws.set_parameter(TABLE, RULES + NODES)
    aws.buckets = {f"data-{number}": Bucket() for number in range(500)}
    nodes = [aws.add_node(number, ACTIVATION) for number in range(500)]
    with Function(sealed(aws.url), [program]) as function:
        for kind, payload in (
            ("bucket", event("bucket-created", bucket="data-0")),
            ("node", event("node-registered", node=nodes[0])),
        ):
            yield (
                f"Calls for a new {kind}; when it is right already",
                f"{counted(function, payload)}; {counted(function, payload)}",
            )
    aws.set_parameter(TABLE, RULES)
    with Function(sealed(aws.url) | QUEUE, [program]) as function:
        counted(function, {"sweep": True})
        each = counted(function, {"sweep": True}) / 500
    yield "Calls in a sweep that finds nothing, for each bucket with a lifecycle rule", f"{each:.2f}"


def rules(count: int, regexes: bool) -> list[dict[str, Any]]:
    """Returns `count` bucket rules, each of which matches one team's buckets.

    The names are short, so that 5,000 rules fit in the largest table that is allowed.
    """
    return [
        {
            "name": f"t{number}",
            "match": {"name": {"regex": f"(?<app>[a-z]+)-t{number}-.*"} if regexes else f"*-t{number}-*"},
            "tags": {"Team": f"t{number}", "App": "${captures.app}" if regexes else "any"},
            "lifecycle": {"id": "a", "prefix": "a/", "transition": {"days": 30, "storage_class": "GLACIER"}},
        }
        for number in range(count)
    ]


def largest_table(regexes: bool) -> str:
    return RULES + "".join(f"  - {json.dumps(rule, separators=(',', ':'))}\n" for rule in rules(4999, regexes))


def store_in_parts(aws: Endpoint, text: str) -> None:
    encoded = base64.b64encode(gzip.compress(text.encode())).decode()
    digest, starts = hashlib.sha256(text.encode()).hexdigest(), range(0, len(encoded), 4096)
    for index, start in enumerate(starts):
        aws.set_parameter(f"{TABLE}/parts/{digest[:24]}/{index}", encoded[start : start + 4096])
    aws.set_parameter(
        TABLE, json.dumps({"tagwright_pointer": 1, "sha256": digest, "id": digest[:24], "parts": len(starts)})
    )


def largest_tables(aws: Endpoint, program: Path) -> Iterator[Row]:
    for kind, regexes in (("globs", False), ("regexes", True)):
        text = largest_table(regexes)
        store_in_parts(aws, text)
        cpu, memory = [], []
        for _ in range(7):
            with Function(sealed(aws.url), [program]) as function:
                new_bucket(aws, function)
                cpu.append(cpu_ms(function))
                memory.append(peak_mib(function))
        figures = f"{statistics.median(cpu):.0f} ms; {max(memory):.0f} MiB"
        yield f"Cold start with 5,000 rules of {kind} ({len(text) // 1024} KiB): CPU; peak memory", figures


def planning(program: Path, folder: Path) -> Iterator[Row]:
    for kind, regexes in (("globs", False), ("regexes", True)):
        (folder / "table").write_text(json.dumps({"version": 1, "buckets": rules(1000, regexes)}))
        seconds = []
        for count in (10_000, 100_000):
            buckets = {f"app-t{number % 1000}-{number}": {"tags": {"Env": "prod"}} for number in range(count)}
            account = {"version": 1, "account_id": "111122223333", "region": "eu-north-1", "buckets": buckets}
            (folder / "account").write_text(json.dumps(account))
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            summary = json.loads(subprocess.check_output([program, folder / "table", folder / "account"]))
            seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
            if summary["changed"] != count:
                raise SystemExit(f"wrong plan: {summary}")
        yield (
            f"CPU to plan 1,000 rules of {kind} for 10,000 buckets; for 100,000",
            f"{seconds[0]:.2f} s; {seconds[1]:.1f} s",
        )


def largest_runs(aws: Endpoint, function_program: Path, cli: Path, folder: Path) -> Iterator[Row]:
    aws.buckets = {f"data-{number}": Bucket() for number in range(10_000)}
    aws.set_parameter(TABLE, RULES)
    with Function(sealed(aws.url), [function_program]) as function:
        reply = function.invoke({"buckets": list(aws.buckets)}, seconds=900)
        assert reply.body["summary"]["changed"] == 10_000, reply.text[:500]
        yield "Peak memory for a manual payload of 10,000 buckets", f"{peak_mib(function):.0f} MiB"

    (folder / "rules.yaml").write_text(RULES + NODES)
    buckets = {f"data-{number}": {"tags": {"Stack": "theirs"}} for number in range(50_000)}
    facts = {"platform_type": "Linux", "activation_id": ACTIVATION}
    nodes = {f"mi-{number:017x}": {"facts": facts | {"computer_name": f"host-{number}"}} for number in range(50_000)}
    account = {"version": 1, "account_id": "111122223333", "region": "eu-north-1"}
    (folder / "large.json").write_text(json.dumps(account | {"buckets": buckets, "managed_instances": nodes}))
    # Start the CLI from a small helper process. A child's peak memory includes its parent's memory at the fork, and
    # this process is large.
    command = [
        sys.executable,
        "-c",
        PEAK,
        str(cli),
        "apply",
        "--yes",
        "--rules",
        "rules.yaml",
        "--offline",
        "large.json",
    ]
    *printed, peak = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    assert printed[-1].startswith("Applied: 100,000 changed."), printed[-1]
    yield "Peak memory for an offline `apply` of 100,000 resources", f"{int(peak) / 1024:.0f} MiB"
