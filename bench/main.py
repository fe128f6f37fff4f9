"""Prints the tables of docs/performance.md. Start it with bench/run, which builds and installs what it needs."""

import subprocess
import sys
import tempfile
from pathlib import Path

import scale
from endpoint import Endpoint
from rivals import Rival, compare
from support.ministack import TOOLS
from support.programs import CLI, ROOT, TARGET, sealed

BUILT = TARGET / "lambda"
FUNCTION = BUILT / "tagwright-lambda" / "bootstrap"
PYTHON = str(TOOLS / "rivals" / "bin" / "python")
MEASURES = {
    "cold_cpu": "CPU from start to first reply, ms",
    "warm_cpu": "CPU for a warm event, ms",
    "memory": "Peak memory, MiB",
}
DELAYED = {"warm_wall": "Time for a warm event, ms", "round_trips": "Round trips in a row", "calls": "Calls"}


def rivals(folder: Path) -> list[Rival]:
    subprocess.run(
        [PYTHON, ROOT / "bench" / "package_custodian.py", folder / "c7n"], env=sealed("http://127.0.0.1:1"), check=True
    )

    def python(name: str, task: Path, handler: str) -> Rival:
        # Lambda's task folder is read-only, and its runtime puts that folder first on the path.
        env = {"LAMBDA_TASK_ROOT": str(task), "PYTHONDONTWRITEBYTECODE": "1", "C7N_DEBUG_EVENT": "no"}
        return Rival(name, ["env", "-C", str(task), PYTHON, "-m", "awslambdaric", handler], env, 3, 5)

    return [
        Rival("tagwright", [str(FUNCTION)], {}, 21, 10),
        Rival("bare Rust", [str(BUILT / "bare" / "bootstrap")], {}, 21, 10),
        python("boto3", ROOT / "bench", "plain_boto3.run"),
        python("Custodian", folder / "c7n", "custodian_policy.run"),
    ]


def main(folder: Path) -> None:
    everyone = rivals(folder)
    print("| | " + " | ".join(rival.name for rival in everyone) + " | tagwright ÷ bare | Custodian ÷ tagwright |")
    print("|---" * (len(everyone) + 3) + "|")
    for tls, latency in ((False, 0.0), (True, 0.0), (False, 0.02), (True, 0.02)):
        aws = Endpoint(folder, tls, latency)
        results = compare(aws, everyone)
        aws.close()
        print(f"| **{'TLS' if tls else 'No TLS'}{', 20 ms added to each call' if latency else ''}** |")
        for key, title in (DELAYED if latency else MEASURES).items():
            ours, bare, *_, custodian = figures = [results[rival.name][key] for rival in everyone]
            cells = " | ".join(f"{figure:.3g}" if figure < 1000 else f"{figure:,.0f}" for figure in figures)
            print(
                f"| {title} | {cells} | {ours / bare:.2f} | {custodian / ours:.{0 if custodian > 20 * ours else 1}f} |",
                flush=True,
            )
    aws = Endpoint(folder, False, 0.0)
    print("\n| | tagwright |\n|---|---|")
    for rows in (
        scale.calls(aws, FUNCTION),
        scale.largest_tables(aws, FUNCTION),
        scale.planning(BUILT / "planning" / "bootstrap", folder),
        scale.largest_runs(aws, FUNCTION, CLI, folder),
    ):
        for title, figure in rows:
            print(f"| {title} | {figure} |", flush=True)
    print(f"| The function's binary | {FUNCTION.stat().st_size / 2**20:.1f} MiB |")


if __name__ == "__main__":
    if sys.platform != "linux":
        raise SystemExit("the benchmark reads Linux's process clocks")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
