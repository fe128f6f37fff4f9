"""Measures the CPU time and memory of an offline audit and survey for accounts of several sizes."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml
from support.estates import STANDARD, TEAMS, estate
from support.messy import REGIONS, all_different, messy_organization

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


def measured(folder: Path, *commands: list[str]) -> list[tuple[str, float, float]]:
    """Runs each command five times. Returns, for each, its output and the CPU seconds and peak MiB of its median run.

    The commands take turns, because a virtual machine's speed changes from one minute to the next.
    """

    def run(command: list[str]) -> tuple[str, float, float]:
        whole = [sys.executable, "-c", USAGE, *command]
        done = subprocess.run(whole, cwd=folder, capture_output=True, text=True, check=True)
        seconds, peak = done.stderr.split()[-2:]
        return done.stdout, float(seconds), float(peak) / 1024

    rounds = [[run(command) for command in commands] for _ in range(5)]
    return [sorted(runs, key=lambda each: each[1])[2] for runs in zip(*rounds, strict=True)]


def offline(cli: Path, folder: Path) -> Iterator[list[str]]:
    (folder / "rules.json").write_text(fifty_rules())
    for count in (10_000, 50_000, 100_000):
        (folder / "account.json").write_text(json.dumps(estate(count)))
        flags = ["--json", "--html", "audit.html", "--rules", "rules.json", "--offline", "account.json"]
        [(output, seconds, peak)] = measured(folder, [str(cli), "audit", *flags])
        report = json.loads(output)
        if report["resources"] != count:
            raise SystemExit(f"audited {report['resources']} of {count}")
        yield [f"{count:,} resources", f"{len(report['findings']):,}", f"{seconds:.2f} s", f"{peak:.0f} MiB"]


def surveys(cli: Path, folder: Path) -> Iterator[list[str]]:
    everywhere = ["--organization", "--regions", ",".join(REGIONS)]
    for is_messy in (True, False):
        for count in (10_000, 100_000):
            account = messy_organization(count).account if is_messy else all_different(count)
            (folder / "account.json").write_text(json.dumps(account))
            command = [str(cli), "survey", "--json", "--offline", "account.json", *(everywhere if is_messy else [])]
            [(output, seconds, peak)] = measured(folder, command)
            if json.loads(output)["resources"] != count:
                raise SystemExit(f"the survey missed some of {count} resources")
            label = "in a messy organization" if is_messy else "each with keys and values of its own"
            yield [f"{count:,} resources, {label}", f"{seconds:.2f} s", f"{peak:.0f} MiB"]
