"""Prints one part of the tables in docs/performance.md.

Start it with bench/run, which builds and installs everything that it needs.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import audits
import every_type
import journal
import scale
import sweeps
from endpoint import Endpoint
from fleet import Fleet
from rivals import Rival, compare
from support.ministack import TOOLS
from support.programs import CLI, NOWHERE, ROOT, TARGET

import bills

BUILT = TARGET / "lambda"
FUNCTION = BUILT / "tagwright-lambda" / "bootstrap"
RELEASED_CLI = TARGET / "release" / "tagwright"
PYTHON = str(TOOLS / "rivals" / "bin" / "python")
MEASURES = {
    "cold_cpu": "CPU from start to first reply, ms",
    "warm_cpu": "CPU for a warm event, ms",
    "memory": "Peak memory, MiB",
}
DELAYED = {"warm_wall": "Time for a warm event, ms", "round_trips": "Round trips in a row", "calls": "Calls"}


def python(name: str, task: Path, handler: str) -> Rival:
    # Imitate Lambda, where the task folder is first on the import path and is read-only, so no bytecode is cached.
    env = {"LAMBDA_TASK_ROOT": str(task), "PYTHONDONTWRITEBYTECODE": "1", "C7N_DEBUG_EVENT": "no"}
    return Rival(name, ["env", "-C", str(task), PYTHON, "-m", "awslambdaric", handler], env, 3, 5)


def custodian(folder: Path, job: str) -> Rival:
    subprocess.run([PYTHON, ROOT / "bench" / "package_custodian.py", job, folder / job], env=NOWHERE, check=True)
    return python("Custodian", folder / job, "custodian_policy.run")


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("\n| | " + " | ".join(titles) + " |\n" + "|---" * (len(titles) + 1) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def bucket(folder: Path) -> None:
    everyone = [
        Rival("tagwright", [str(FUNCTION)], {}, 21, 10),
        Rival("bare Rust", [str(BUILT / "bare" / "bootstrap")], {}, 21, 10),
        python("boto3", ROOT / "bench", "plain_boto3.run"),
        custodian(folder, "bucket"),
    ]
    titles = [*(rival.name for rival in everyone), "tagwright ÷ bare", "Custodian ÷ tagwright"]
    print_table(titles, bucket_rows(folder, everyone))


def bucket_rows(folder: Path, everyone: list[Rival]) -> Iterator[list[str]]:
    for tls, latency in ((False, 0.0), (True, 0.0), (False, 0.02), (True, 0.02)):
        aws = Endpoint(folder, tls, latency)
        results = compare(aws, everyone)
        aws.close()
        yield [f"**{'TLS' if tls else 'No TLS'}{', 20 ms added to each call' if latency else ''}**"]
        for key, title in (DELAYED if latency else MEASURES).items():
            ours, bare, *_, theirs = figures = [results[rival.name][key] for rival in everyone]
            cells = [f"{figure:.3g}" if figure < 1000 else f"{figure:,.0f}" for figure in figures]
            yield [title, *cells, f"{ours / bare:.2f}", f"{theirs / ours:.{0 if theirs > 20 * ours else 1}f}"]


def resources(folder: Path) -> None:
    aws = Fleet(folder)
    titles = ["tagwright", "Custodian", "Custodian ÷ tagwright"]
    print_table(titles, sweeps.idle_sweeps(aws, FUNCTION, lambda job: custodian(folder, job)))
    measures = (sweeps.new_volume, sweeps.memory, sweeps.cold_starts)
    print_table(["tagwright"], (row for measure in measures for row in measure(aws, FUNCTION)))


def types(_: Path) -> None:
    print_table(["tagwright"], every_type.measure(FUNCTION, CLI))


def alone(folder: Path) -> None:
    aws = Fleet(folder)
    rows = chain(
        scale.calls(aws, FUNCTION),
        scale.largest_tables(aws, FUNCTION),
        scale.planning(BUILT / "planning" / "bootstrap", folder),
        scale.largest_runs(aws, FUNCTION, CLI, folder),
        [("The function's binary", f"{FUNCTION.stat().st_size / 2**20:.1f} MiB")],
    )
    print_table(["tagwright"], rows)


def audit(folder: Path) -> None:
    print_table(["Findings", "CPU", "Peak memory"], audits.offline(RELEASED_CLI, folder))


def costs(folder: Path) -> None:
    print_table(["tagwright", "DuckDB", "tagwright ÷ DuckDB"], bills.compare(RELEASED_CLI, folder))


def survey(folder: Path) -> None:
    print_table(["CPU", "Peak memory"], audits.surveys(RELEASED_CLI, folder))


def journalling(folder: Path) -> None:
    print_table(["tagwright"], chain(journal.round_trips(FUNCTION, folder), journal.undoing(RELEASED_CLI, folder)))


if __name__ == "__main__":
    if sys.platform != "linux":
        raise SystemExit("the benchmark runs only on Linux, because it reads Linux's per-process CPU clocks")
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "bucket": bucket,
            "resources": resources,
            "types": types,
            "alone": alone,
            "audit": audit,
            "bills": costs,
            "survey": survey,
            "journal": journalling,
        }
        parts[sys.argv[1]](Path(scratch))
