"""Creates the cluster `shop` on simulated hosts, up to where a real kubeadm would take over."""

import itertools

import pytest

from hostward.wire import link_pb2 as pb
from tests.support.hub import with_defaults
from tests.support.objects import release
from tests.support.simulated_host import State
from tests.support.waiting import eventually

VERSION = "1.77.1"
_NUMBERS = itertools.count(10)


@pytest.fixture
async def hosts(site):
    """Enrol three simulated hosts. Their addresses are on loopback, where no API server answers."""
    await site.open_pool()
    stored = await site.client.create(release(f"v{VERSION}", site.team))
    found = []
    for address in (f"127.0.9.{next(_NUMBERS)}" for _ in range(3)):
        found.append(
            await site.enrol(nics=[pb.Nic(name="eth0", addresses=[f"{address}/24"], dynamic=[f"{address}/24"])])
        )
        found[-1].address, found[-1].install_ends = address, State.RUNNING
    yield found
    await site.client.delete(stored)


def create(site, hosts, *flags):
    names = ", ".join(simulated.name.upper() for simulated in hosts)
    return site.cli(
        "cluster", "create", "shop", "--no-wait", *with_defaults(flags, {"--hosts": names, "--version": VERSION})
    )


async def files_for(simulated):
    (task,) = await eventually(lambda: simulated.got("task"))
    return {step.write_file.path: step.write_file.content for step in task.steps}
