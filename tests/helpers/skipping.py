"""Tests that a machine cannot run."""

import os

import pytest


def require(available, what):
    """Skips a test that this machine cannot run, except in CI, which must run them all."""
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
