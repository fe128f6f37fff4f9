"""Rewrites the catalogue's generated files. With --check, says which of them are out of date instead."""

import argparse
import sys
from pathlib import Path

from . import derive, output
from .overrides import Overrides


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m catalogue", description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and exit 1 if anything would change")
    check = parser.parse_args().check

    overrides = Overrides.load()
    rows, left_out = derive.catalogue(overrides)
    stale = False
    for name, text in output.files(rows, left_out, overrides).items():
        path = Path(__file__).parents[1] / name
        if path.exists() and path.read_text(encoding="utf-8") == text:
            continue
        if check:
            stale = True
            print(f"{name} is out of date; run generate/run", file=sys.stderr)
        else:
            path.write_text(text, encoding="utf-8")
            print(f"rewrote {name}")
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
