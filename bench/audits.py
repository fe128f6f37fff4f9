"""Measures the CPU time and memory of an offline audit for accounts of several sizes."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml
from support.estates import STANDARD, TEAMS, estate

# Start the audit from a small helper process. A child's peak memory includes its parent's memory at the fork, and this
# process is large.
USAGE = (
    "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "used = r.getrusage(r.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)"
)


def fifty_rules() -> str:
    """Returns a table of 50 rules: those in examples/standard, plus one rule for each of 46 teams."""
    table = yaml.safe_load(STANDARD.read_text())
    for team, _ in TEAMS[: 50 - len(table["resources"])]:
        own = {"match": {"tags": {"Team": team}}, "tags": {"OnCall": team}, "require_tags": {"Owner": f"{team}@*"}}
        table["resources"].append({"name": team, "types": "*"} | own)
    return json.dumps(table)


def offline(cli: Path, folder: Path) -> Iterator[list[str]]:
    (folder / "rules.json").write_text(fifty_rules())
    for count in (10_000, 50_000, 100_000):
        (folder / "account.json").write_text(json.dumps(estate(count)))
        command = [sys.executable, "-c", USAGE, str(cli), "audit", "--json", "--html", "audit.html"]
        command += ["--rules", "rules.json", "--offline", "account.json"]
        runs = [subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True) for _ in range(3)]
        report = json.loads(runs[0].stdout)
        if report["resources"] != count:
            raise SystemExit(f"audited {report['resources']} of {count}")
        seconds, peak = sorted([float(figure) for figure in run.stderr.split()] for run in runs)[1]
        yield [f"{count:,} resources", f"{len(report['findings']):,}", f"{seconds:.2f} s", f"{peak / 1024:.0f} MiB"]
