"""Measures what filling a pool costs the store and the hub, and what a network's size costs in memory."""

import asyncio
import contextlib
import statistics
import tempfile
import time

from benchmarks.measuring import Result, bare_patch_seconds, peak_megabytes, store_writes, until_quiet
from hostward.api.hosts import Host, HostPhase, HostSpec
from hostward.api.meta import ObjectMeta
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool
from hostward.base.supervise import for_each_concurrently, running
from hostward.kube.cache import Index
from hostward.kube.informer import Informer
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.networks import add_southbound_hosts, attach, define, pool
from tests.support.waiting import eventually

LARGE, SMALL, ROUNDS, ADDRESSED = 1000, 100, 3, 200
HOSTS_BY_PHASE = Index(Host, lambda host: [host.status.phase])


def filling():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Hub(home) as hub:
        return asyncio.run(_filling(hub.start()))


def network_size():
    """Compare the memory of two hubs with the same hosts, one with a /24 and one with a /8."""
    small, large = (
        statistics.median(_memory_with(cidr) for _ in range(ROUNDS)) for cidr in ("10.0.0.0/24", "10.0.0.0/8")
    )
    return [Result("a hub's peak memory with a /8", large, small, 1.01 * small, "MB", "a /24's, within 1%")]


async def _filling(hub):
    async with site_on(hub) as site:
        await site.grant()
        await site.change(HostGrant, site.team, spec={"maxHosts": 2 * LARGE})
        await pool(site, 0)
        await for_each_concurrently(lambda number: _register(site, number), range(LARGE), most=8)
        await eventually(lambda: hub.metric("hostward_hosts") == LARGE, 120, 1)
        await for_each_concurrently(lambda simulated: simulated.connect(), site.simulated, most=8)
        fills, patches = {SMALL: [], LARGE: []}, []
        for _ in range(ROUNDS + 1):
            for count in fills:
                fills[count].append(await _fill(site, count))
            with hub.frozen():
                patches.append(await bare_patch_seconds(site.client, [f"h{number}" for number in range(LARGE)]))
    (small, _), (large, writes) = ([*map(statistics.median, zip(*fills[n][1:], strict=True))] for n in (SMALL, LARGE))
    each, bare = large / writes * 1000, statistics.median(patches[1:]) * 1000
    return [
        Result("writes a host, filling 1,000", writes / LARGE, 2, 2.2, "", "2.2"),
        Result("time a write, filling 1,000", each, bare, bare / 0.6, "ms", "60% of the baseline's rate"),
        Result("filling 1,000 hosts", large, small, 12 * small, "s", "12 x baseline"),
    ]


async def _register(site, number):
    simulated = site.simulate()
    spec = HostSpec(public_key=simulated.stored_key, approved=True)
    await site.client.create(Host(metadata=ObjectMeta(name=f"h{number}", labels={"site": site.team}), spec=spec))


@contextlib.asynccontextmanager
async def _all_in(site, phase, count):
    """Wait after the block until `count` hosts have the phase. This watches, since lists would load the store."""
    hosts = Informer(site.client, Host)
    hosts.register_index(HOSTS_BY_PHASE)
    async with running(hosts.run()):
        await hosts.wait_synced()
        yield
        await eventually(lambda: len(hosts.lookup(HOSTS_BY_PHASE, phase)) == count, 600, 0.01)


async def _fill(site, count):
    """Return the seconds until every host shows as claimed, and the writes until the hub is quiet again."""
    await site.change(HostPool, "default", spec={"replicas": 0})
    await site.until(HostPool, "default", lambda seen: not seen.status.replicas, 600)
    async with _all_in(site, HostPhase.AVAILABLE, LARGE):
        pass
    await until_quiet(site.hub.process.pid)
    before = await store_writes(site.client)
    async with _all_in(site, HostPhase.CLAIMED, count):
        began = time.perf_counter()
        await site.change(HostPool, "default", spec={"replicas": count})
    seconds = time.perf_counter() - began
    await until_quiet(site.hub.process.pid)
    return seconds, await store_writes(site.client) - before - 1


def _memory_with(cidr):
    async def lend(hub):
        async with site_on(hub) as site:
            await asyncio.gather(site.grant(), add_southbound_hosts(site, ADDRESSED), define(site, cidr=cidr))
            await pool(site, ADDRESSED)
            await site.reaches(HostPool, "default", "Full", timeout=120)
            await attach(site)
            await site.until(Network, "lan", lambda n: sum(p.addresses for p in n.status.bound) == ADDRESSED, 120)
        await until_quiet(hub.process.pid)

    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Hub(home) as hub:
        asyncio.run(lend(hub.start()))
        return peak_megabytes(hub.process.pid)
