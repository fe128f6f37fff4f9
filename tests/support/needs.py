"""Handles tests that need a program which tests/run cannot install."""

import os

import pytest


def require(present, what):
    """Skips the test with a clear message if a program is missing. In CI the test fails instead."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"NOT TESTED: this needs {what}")
