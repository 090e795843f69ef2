"""Measures one hub with 100, 1,000 and 10,000 hosts, beside a link server that does nothing."""

import asyncio
import contextlib
import itertools
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fleet_hosts import (
    TIMEOUT,
    Fleet,
    loop_for_hosts,
    restart_seconds,
    until_available,
    until_idle,
    until_online,
)
from benchmarks.measuring import Result, bare_patch_seconds, cpu_seconds, peak_megabytes, store_writes, until_no_writes
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.rosters import AccessRoster
from hostward.api.selectors import parse_selector
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.certs import ALWAYS, issue
from hostward.base.supervise import running
from hostward.hub.gateway.links import START_GRACE
from hostward.hub.runtime.store_setup import load_authority
from hostward.wire.protocol import ACCESS_SETTING
from hostward.wire.token import SERVER_NAME
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.ssh_keys import Key
from tests.support.store import start_store
from tests.support.waiting import eventually

SIZES = tuple(map(int, os.environ.get("FLEET_SIZES", "100,1000,10000").split(",")))
USERS = 5
IDLE_SECONDS = 30
"""How long idle CPU is measured for: one round of keepalives."""
OF_HOSTS, _ACCEPTED = 'resource="hosts"', 'code="2'


@dataclass
class Figures:
    """The figures that are measured for both servers."""

    megabytes: float = 0
    core_at_rest: float = 0
    push: float = 0
    restart: float = 0


@dataclass
class HubFigures(Figures):
    """The further figures that only a hub has."""

    megabytes_empty: float = 0
    write: float = 0
    enrolment_cpu: float = 0
    enrolment_writes: float = 0
    bare_write: float = 0
    writes_at_rest: float = 0
    restart_writes: float = 0
    leases_lost: int = 0


def at_size():
    measured = {}
    with loop_for_hosts() as runner:
        for size in SIZES:
            measured[size] = _measure(runner, size)
            yield from _results(size, *measured[size])
    for small, large in itertools.pairwise(SIZES[-2:]):
        for what, unit, cost in (
            ("CPU to enrol at once", "ms", lambda hub: hub.enrolment_cpu * 1000),
            ("memory", "kB", lambda hub: (hub.megabytes - hub.megabytes_empty) * 1000),
        ):
            each, baseline = (cost(measured[size][0]) / size for size in (large, small))
            yield Result(f"{what}, a host of {large:,}", each, baseline, 1.2 * baseline, unit, f"1.2 x among {small:,}")


def _results(size, hub, bare):
    """Build the rows for one size. Only the largest fleet has targets; the smaller ones show the slope."""

    def result(name, figure, baseline, target, unit, rule):
        has_target = size == SIZES[-1]
        return Result(
            f"{size:,} hosts: {name}",
            figure,
            baseline,
            target if has_target else None,
            unit,
            rule if has_target else "",
        )

    write, bare_write = hub.write * 1000, hub.bare_write * 1000
    return [
        result("peak memory", hub.megabytes, bare.megabytes, 1.5 * bare.megabytes, "MB", "1.5 x baseline"),
        result("a core at rest", hub.core_at_rest * 100, bare.core_at_rest * 100, 10, "%", "10%"),
        result("writes at rest", hub.writes_at_rest, 0, 0, "", "0"),
        result("leases lost under load", hub.leases_lost, 0, 0, "", "0"),
        result("restart", hub.restart, bare.restart, 2 * bare.restart, "s", "2 x baseline"),
        result("writes in a restart", hub.restart_writes, 0, 0, "", "0"),
        result("revocation to 99%", hub.push, bare.push, 3 * bare.push, "s", "3 x baseline"),
        result("writes to enrol one", hub.enrolment_writes / size, 0, 3, "", "3"),
        result("time a write", write, bare_write, 2 * bare_write, "ms", "50% of the baseline's rate"),
    ]


def _measure(runner, size):
    async def both(hub):
        async with site_on(hub) as site:
            figures, document = await _measure_hub(site, size)
            return figures, await _measure_baseline(site, size, document)

    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as home,
        start_store(f"{home}/store") as store,
        Hub(home, store.kubeconfig) as hub,
    ):
        return runner.run(both(hub.start()))


async def _measure_hub(site, size):
    """Return the hub's figures, and the last list of users that it sent."""
    hub, client, figures = site.hub, site.client, HubFigures()
    fleet = Fleet(site.address(), size, await site.token(uses=size))
    await until_idle(hub)
    figures.megabytes_empty = peak_megabytes(hub.process.pid)
    writes, accepted = await store_writes(client), await store_writes(client, _ACCEPTED)
    cpu, began = cpu_seconds(hub.process.pid), time.perf_counter()
    async with running(fleet.run()):
        await until_available(fleet, hub, size)
        figures.write = (time.perf_counter() - began) / (await store_writes(client, _ACCEPTED) - accepted)
        await until_no_writes(site.client)
        figures.enrolment_writes = await store_writes(client) - writes
        figures.enrolment_cpu = cpu_seconds(hub.process.pid) - cpu

        users = await _add_users(site, size)
        figures.push = await _push(fleet, lambda: client.delete(users[0]))
        document = fleet.hosts[0].settings[ACCESS_SETTING].document
        await until_no_writes(site.client)
        assert not any(users[0].name in host.logins for host in fleet.hosts)

        await eventually(lambda: _has_one_roster(client), TIMEOUT, 1)
        writes = await store_writes(client)
        figures.core_at_rest = await _idle_cpu(hub.process.pid)
        figures.writes_at_rest = await store_writes(client) - writes
        figures.megabytes = peak_megabytes(hub.process.pid)
        figures.leases_lost = hub.log.count("Lost the lease")

        writes, began = await store_writes(client, OF_HOSTS), time.perf_counter()
        figures.restart = await restart_seconds(fleet, lambda: (hub.stop(), hub.start()))
        await asyncio.sleep(began + START_GRACE + 15 - time.perf_counter())  # until it would call any host offline
        figures.restart_writes = await store_writes(client, OF_HOSTS) - writes
        assert hub.metric("hostward_agents") == size
        figures.megabytes = max(figures.megabytes, peak_megabytes(hub.process.pid))
        figures.leases_lost += hub.log.count("Lost the lease")
        hub.process.send_signal(signal.SIGSTOP)  # or it would write each host that now leaves as offline
    hosts = [host.name for host in fleet.hosts]
    figures.bare_write = statistics.median([await bare_patch_seconds(client, hosts) for _ in range(3)])
    hub.stop(signal.SIGKILL)
    return figures, document


async def _add_users(site, size):
    """Add users to every host. They get UIDs first and hosts together, so that each host gets one update."""
    users = []
    for number in range(USERS):
        metadata = ObjectMeta(name=f"u{number}", namespace=SYSTEM_NAMESPACE)
        spec = HostUserSpec(login=metadata.name, keys=(Key().line,), host_selector=parse_selector("no=host"))
        users.append(await site.client.create(HostUser(metadata=metadata, spec=spec)))
    await until_no_writes(site.client)
    with site.hub.frozen():
        for user in users:
            await site.client.patch(user, {"spec": {"hostSelector": None}}, checked=False)

    async def confirmed():
        return all(user.status.confirmed == size for user in await site.client.list(HostUser))

    await eventually(confirmed, TIMEOUT, 1)
    await until_no_writes(site.client)
    return users


async def _measure_baseline(site, size, document):
    figures, fleet = Figures(), Fleet(site.address(), size)
    for host in fleet.hosts:
        host.confirms = False  # the push is bare
    with contextlib.closing(await do_nothing_server(site)) as server:
        async with running(fleet.run()):
            await until_online(fleet)
            await asyncio.sleep(2)
            figures.push = await _push(fleet, lambda: server.send(document))
            await asyncio.sleep(5)
            figures.core_at_rest = await _idle_cpu(server.process.pid)
            figures.megabytes = peak_megabytes(server.process.pid)
            figures.restart = await restart_seconds(fleet, lambda: (server.close(), server.start()))
            figures.megabytes = max(figures.megabytes, peak_megabytes(server.process.pid))
    return figures


async def do_nothing_server(site):
    """Start the baseline server on the port of the site's hub, which must have stopped."""
    pair = issue(await load_authority(site.client), SERVER_NAME, ALWAYS, hosts=[SERVER_NAME])
    files = Path(site.hub.home, "cert"), Path(site.hub.home, "key")
    for file, content in zip(files, (pair.certificate, pair.key), strict=True):
        file.write_bytes(content)
    return _BaselineServer(site.hub.link_port, *files)


class _BaselineServer:
    def __init__(self, *arguments):
        self._command = [sys.executable, "-m", "benchmarks.fleet_baseline", *map(str, arguments)]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=sys.stdout)
        assert self.process.stdout.readline() == b"ready\n"

    async def send(self, document):
        self.process.stdin.write(document + b"\n")
        self.process.stdin.flush()

    def close(self):
        self.process.communicate(timeout=120)


async def _has_one_roster(client):
    """Return whether the hub has deleted the rosters that no host refers to any more."""
    return len(await client.list(AccessRoster)) == 1


async def _push(fleet, cause):
    fleet.users_received.clear()
    began = time.perf_counter()
    await cause()
    await eventually(lambda: len(fleet.users_received) >= fleet.size, TIMEOUT, 0.1)
    return list(fleet.users_received.values())[math.ceil(0.99 * fleet.size) - 1] - began


async def _idle_cpu(pid):
    before = cpu_seconds(pid)
    await asyncio.sleep(IDLE_SECONDS)
    return (cpu_seconds(pid) - before) / IDLE_SECONDS
