"""Fixtures that start labs, and that restore the shared lab after each test."""

import contextlib
import json
import os

import pytest

from hostward.lab import prerequisites
from tests.support.forked import run_forked
from tests.support.lab import Lab, running_lab


@pytest.fixture(scope="session")
def can_run_hosts():
    if os.geteuid() != 0:
        pytest.skip("lab hosts need root")
    if reason := prerequisites.obstacle():
        pytest.skip(reason)


@pytest.fixture(scope="package")
def lab(can_run_hosts):
    """One lab for this folder, with host-1 to host-3 enrolled and approved. Delete the machines that you make."""
    with running_lab(hosts=3, runner=run_forked) as shared:
        yield shared


@pytest.fixture
def own_lab(can_run_hosts, request):
    """`own_lab(hosts=1, enrol=True, bare=False)` starts a lab that the test may ruin."""
    labs = request.node.own_labs = []
    with contextlib.ExitStack() as stack:

        def start(hosts=1, **options):
            labs.append(stack.enter_context(running_lab(hosts, **options, runner=run_forked)))
            return labs[-1]

        yield start


@pytest.fixture(autouse=True)
def _restore_shared_lab(request):
    """After each test, start the hub and the cluster, switch the hosts on and retire the test's spare hosts."""
    if "lab" not in request.fixturenames:
        yield
        return
    shared = request.getfixturevalue("lab")
    before = {host.name for host in shared.hosts}
    yield
    shared.hub.start()
    shared.start_cluster_api()
    spares = [host for host in shared.hosts if host.name not in before]
    addresses = [f'"{host.address}/' for host in spares]
    for host in spares:
        host.remove()
    listing = shared.hub_get("hosts") if spares else None
    for known in (listing or {}).get("items", []):
        name = known["metadata"]["name"]
        if name not in before and any(address in json.dumps(known) for address in addresses):
            shared.hostward("host", "retire", name, "--yes", check=False)
    for host in shared.hosts:
        host.plug()
        if not host.is_on():
            host.power_on()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        fixtures = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Lab)]
        for each in {*fixtures, *getattr(item, "own_labs", [])}:
            report.sections.extend(each.logs().items())
    return report
