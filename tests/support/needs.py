"""Programs that a test needs and that tests/run cannot install."""

import os

import pytest


def require(present, what):
    """Skips loudly, except in CI, which skips nothing."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"NOT TESTED: this needs {what}")
