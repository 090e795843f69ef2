"""A seeded part of `make sweep`: one fault in each stage."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hostward.lab import rootfs
from tests.faults.sweep.faults import FAULTS

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.extended


def test_each_stage_survives_a_fault_and_each_kind_of_fault_fires(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("throw-away hosts need root")
    rootfs.build(print)
    flags = ["--sample=1", "--at=#1$", "--clean-runs=1", "--workers=1", "--no-mutants"]
    command, environ = [sys.executable, "-m", "tests.faults.sweep", *flags], os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True)
    traces = [file.read_text()[-20_000:] for file in tmp_path.glob("build/sweep/[0-9]*.txt")]
    assert done.returncode == 0, "\n".join([done.stdout, done.stderr, *traces])
    results = map(json.loads, (tmp_path / "build/sweep/results.jsonl").read_text().splitlines())
    assert {fault for _, fault, _, result in results if result != "not reached"} == FAULTS.keys(), done.stdout
