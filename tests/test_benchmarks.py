"""The benchmarks take too long for CI, so this checks that their tables stay valid when validation changes."""

import importlib

import pytest
from support.programs import NOWHERE, ROOT, cli


@pytest.mark.parametrize(
    ("module", "table_in"),
    [
        pytest.param("scale", lambda scale: scale.RULES + scale.NODES, id="buckets and nodes"),
        pytest.param("scale", lambda scale: scale.largest_table(regexes=False), id="globs"),
        pytest.param("scale", lambda scale: scale.largest_table(regexes=True), id="regexes"),
        pytest.param("sweeps", lambda sweeps: sweeps.VOLUMES.table, id="volumes"),
        pytest.param("every_type", lambda every_type: every_type.EVERYTHING, id="every type"),
        pytest.param("audits", lambda audits: audits.fifty_rules(), id="audit"),
    ],
)
def test_a_benchmarks_table_is_valid(monkeypatch, module, table_in):
    monkeypatch.syspath_prepend(ROOT / "bench")
    cli("validate", "-", env=NOWHERE, stdin=table_in(importlib.import_module(module)), code=0)
