"""Skips the tests on virtual machines where those cannot run."""

import os

import pytest

from hostward.lab import prerequisites
from hostward.lab.vm import base_image


@pytest.fixture(scope="session")
def can_run_vms():
    if os.geteuid() != 0:
        pytest.skip("lab hosts need root")
    if reason := prerequisites.obstacle():
        pytest.skip(reason)
    if prerequisites.missing_packages(vms=True) or not base_image.is_built():
        pytest.skip("virtual machines need `hostward lab prepare --vms`, which `make test-vm` runs")
