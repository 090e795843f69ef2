"""Checks that the scheduler's lists of test files have not gone stale through a rename."""

from pathlib import Path

import pytest

from tests import conftest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", conftest.SCHEDULED_PATHS)
def test_each_path_that_the_scheduler_names_exists(path):
    assert (ROOT / path).exists(), "Update tests/conftest.py, or the lab tests will starve each other of CPU."
