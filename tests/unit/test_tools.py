"""Checks that the benchmarks and the sweep still fit the internals that they import and patch.

Both take too long for every run, so without these tests a rename would break them unnoticed.
"""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.sweep.hubs import SHORTER_WAITS
from tests.faults.sweep.mutants import MUTANTS

ROOT = Path(__file__).parents[2]


def test_every_benchmark_can_be_imported():
    """Import them in another process, since they set gRPC's variables. `plot` needs matplotlib."""
    names = {module.name for module in pkgutil.iter_modules([str(ROOT / "benchmarks")])} - {"__main__", "plot"}
    imports = "; ".join(f"import benchmarks.{name}" for name in sorted(names))
    done = subprocess.run([sys.executable, "-c", imports], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", SHORTER_WAITS)
def test_each_constant_that_the_sweep_shortens_exists(name):
    module, _, constant = f"hostward.{name}".rpartition(".")
    assert hasattr(importlib.import_module(module), constant)


@pytest.mark.parametrize("name", MUTANTS)
def test_each_mutant_of_the_sweep_has_something_to_patch(name):
    with MUTANTS[name].patch():  # raises AttributeError if the target is gone
        pass
