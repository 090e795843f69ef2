"""Tries each limit of docs/reference/limits.md just past its edge, with the memory of each process capped."""

import asyncio
import copy
import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import pytest

from tests.faults.limits import capped
from tests.faults.limits.node_state import ADVISORIES
from tests.faults.limits.table import CASES
from tests.support.hub import Hub
from tests.support.memory import MIB, allow_many_files, cap_memory
from tests.support.node_state import Replica
from tests.support.southbound import Port

pytestmark = pytest.mark.slow

STORES_ROOM = 1024 * MIB


def numbered(only_waits):
    chosen = ((number, case) for number, case in enumerate(CASES) if case.only_waits == only_waits)
    return {number: f"{case.row}: {case.figure}: {case.name}" for number, case in chosen}


def picklable_copy(server):
    """Return a copy of a server's handle that can be sent to another process."""
    light = copy.copy(server)
    light.process = SimpleNamespace(pid=server.process.pid, poll=functools.partial(next, iter(()), None))
    return light


@pytest.fixture(scope="module")
def worker():
    allow_many_files()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(scope="module")
def run(worker, tmp_path_factory):
    home = tmp_path_factory.mktemp("limits")
    southbound, advice = Port(home / "southbound"), [f"--advisory=taint:{key}" for key in ADVISORIES]
    with Hub(home, confined=False) as hub, Replica(home, hub.start(*southbound.flags).kubeconfig, *advice) as replica:
        asyncio.run(replica.ready())
        for pid in hub.children():
            cap_memory(pid, STORES_ROOM)

        def run(numbers):
            room, logged = max(CASES[number].room for number in numbers), len(hub.log)
            for server in hub, replica:
                cap_memory(server.process.pid, room)
            servers = {"southbound": southbound, "node_state": picklable_copy(replica)}
            failures = worker.submit(capped.run, numbers, room, picklable_copy(hub), **servers).result()
            assert hub.process.poll() is replica.process.poll() is None
            assert "Traceback" not in hub.log[logged:]
            return dict(zip(numbers, failures, strict=True))

        yield run


def test_the_memory_cap_is_enforced(worker):
    assert worker.submit(capped.take, 32 * MIB, 64 * MIB).result()
    with pytest.raises(MemoryError):
        worker.submit(capped.take, 96 * MIB, 64 * MIB).result()


@pytest.mark.parametrize("number", numbered(False), ids=numbered(False).get)
def test_a_size_or_a_count(run, number):
    if failure := run([number])[number]:
        pytest.fail(failure, pytrace=False)


@pytest.fixture(scope="module")
def waited(run):
    return run([*numbered(True)])


@pytest.mark.parametrize("number", numbered(True), ids=numbered(True).get)
def test_a_time(waited, number):
    if waited[number]:
        pytest.fail(waited[number], pytrace=False)
