"""Measures what it costs to select every type, in an account that has no resources."""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from rivals import cpu_ms, peak_mib
from scale import QUEUE, Row, with_queued_work
from support.programs import TABLE, Function, event, sealed
from support.vacant import Vacant

EVERYTHING = 'version: 1\ncatalogue: 2\nresources: [{name: all, types: "*", tags: {Company: maps}}]'


def measure(program: Path, cli: Path) -> Iterator[Row]:
    with contextlib.closing(Vacant()) as aws:
        aws.set_parameter(TABLE, EVERYTHING)
        # This region also has the global types.
        env = sealed(aws.url) | {"AWS_REGION": "us-east-1"}
        with Function(env | QUEUE, [program]) as function:
            messages = with_queued_work(aws, function, event("scheduled-sweep") | {"region": "us-east-1"})
            yield "Idle sweep: listings; queue messages", f"{len(aws.listing_calls())}; {len(messages)}"
            yield "Idle sweep: CPU; peak memory", f"{cpu_ms(function):.0f} ms; {peak_mib(function):.1f} MiB"

        aws.latency, seconds = 0.03, []
        for _ in range(3):
            start = time.monotonic()
            subprocess.run([cli, "plan"], env=env, check=True, capture_output=True)
            seconds.append(time.monotonic() - start)
        yield "`plan`, with 30 ms added to each call", f"{statistics.median(seconds):.1f} s"
