"""Measures the CPU time and memory that tagwright and DuckDB need to add up a bill of ten million lines."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from audits import measured
from support.bills import differences, write_account, write_bill

RESOURCES = 10_000
FILES, LINES_IN_A_FILE = 20, 500_000
IN_DUCKDB = (
    "import json, pathlib, sys; sys.path.insert(0, sys.argv[1]); from support.bills import sums_in_sql;"
    "here = pathlib.Path(); print(json.dumps(sums_in_sql(sorted(here.glob('bill/*')), here)))"
)
TESTS = Path(__file__).resolve().parents[1] / "tests"


def unused_columns() -> dict[str, str]:
    """Returns the SQL for columns that neither program needs. They make a line about as wide as one in CUR 2.0."""
    columns = {
        "identity/TimeInterval": "strftime(period + INTERVAL (line % 672) HOUR, '%Y-%m-%dT%H:00:00Z/%Y-%m-%dT%H:59:59Z')",
        "product": """to_json({'product_name': service, 'region': 'eu-north-1', 'operating_system': 'Linux',
            'vcpu': (number % 64)::VARCHAR, 'tenancy': 'Shared', 'network_performance': 'Up to 12500 Megabit'})""",
    }
    columns |= {f"pricing/Amount{at}": f"round(cost * {at + 2} / 3, 10)" for at in range(4)}
    columns |= {f"product/Detail{at}": f"'EUN1-Detail-' || (number + {at}) % 30" for at in range(20)}
    return columns | {f"discount/Empty{at}": "NULL::VARCHAR" for at in range(68)}


def compare(cli: Path, folder: Path) -> Iterator[list[str]]:
    flags = write_account(folder, RESOURCES)
    bill = folder / "bill"
    for title, ending in (("Gzipped CSV", "csv.gz"), ("Parquet", "parquet")):
        # Writing a file takes far longer than reading it, so the other files are copies of the first.
        first = write_bill(bill / f"0.{ending}", folder, lines=LINES_IN_A_FILE, more_columns=unused_columns())
        for number in range(1, FILES):
            shutil.copy(first, bill / f"{number}.{ending}")
        ours = [str(cli), "audit", "--json", *flags, "--costs", "bill"]
        theirs = [sys.executable, "-c", IN_DUCKDB, str(TESTS)]
        (report, our_cpu, our_peak), (sums, their_cpu, their_peak) = measured(folder, ours, theirs)
        if wrong := differences(json.loads(report)["spend"], json.loads(sums)):
            raise SystemExit(f"tagwright and DuckDB disagree: {wrong}")
        yield [f"**{title}, {first.stat().st_size * FILES / 2**20:,.0f} MiB**"]
        yield ["CPU", f"{our_cpu:.1f} s", f"{their_cpu:.1f} s", f"{our_cpu / their_cpu:.2f}"]
        yield ["Peak memory", f"{our_peak:.0f} MiB", f"{their_peak:.0f} MiB", f"{our_peak / their_peak:.2f}"]
        shutil.rmtree(bill)
