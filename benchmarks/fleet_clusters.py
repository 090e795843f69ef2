"""Measures what 500 workload clusters cost a hub, and whether those that never answer delay the others."""

import asyncio
import itertools
import re
import socket
import statistics
import tempfile
import time

from benchmarks.measuring import Result, peak_megabytes, until_quiet
from hostward.api.clusters import HostwardCluster
from hostward.api.maintenances import DRAINED, NodeMaintenance
from hostward.base.supervise import for_each_concurrently
from tests.support.hub import Hub
from tests.support.hub_site import reason_of, site_on
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.waiting import eventually

CLUSTERS, ROUNDS, DRAINS = 500, 60, 15
SILENT = (200, 2000)
"""The numbers of clusters that never answer. The second is more than the hub has workers."""
SPAN = 75
"""The seconds within which the hub checks every cluster again, whether it answers or not."""
_CLOSELY = {"timeout": 600, "interval": 0.01}
_NUMBERS = itertools.count()


def at_size():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Hub(home) as hub:
        return asyncio.run(_at_size(hub.start()))


async def _at_size(hub):
    """Run the benchmark. The store's own API server stands in for every cluster that answers."""
    pid, answering = hub.process.pid, hub.kubeconfig.read_text()
    async with site_on(hub) as site:
        await _first_contact(site, answering)
        await until_quiet(pid)
        empty = peak_megabytes(pid)
        await _fill(site, answering, CLUSTERS, "Reachable")
        await until_quiet(pid)
        each = (peak_megabytes(pid) - empty) / CLUSTERS
        results = [Result(f"memory a cluster, of {CLUSTERS}", each, 0, 1, "MB", "1 MB")]
        nodes = SimulatedCluster(site)
        await nodes.add_node()
        alone = await _delays(site, answering, nodes)
        with socket.create_server(("127.0.0.1", 0), backlog=4096) as silent_server:
            silent = re.sub(r"https://[^\s\"]+", f"https://127.0.0.1:{silent_server.getsockname()[1]}", answering)
            for count in SILENT:
                await _fill(site, silent, count, "Unreachable")
                for what, samples in (await _delays(site, answering, nodes)).items():
                    results += _compared(f"{what} beside {count:,} silent", samples, alone[what])
    return results


def _compared(name, samples, alone):
    usual, slowest = statistics.median(alone), max(alone)
    return [
        Result(name, statistics.median(samples), usual, 1.5 * usual, "ms", "1.5 x baseline"),
        Result(f"the slowest of those {len(samples)}", max(samples), slowest, slowest + 500, "ms", "baseline + 500 ms"),
    ]


async def _add(site, kubeconfig):
    name = f"c{next(_NUMBERS)}"
    await site.secret(f"{name}-kubeconfig", kubeconfig)
    return await site.client.create(HostwardCluster(metadata=site.meta(name)))


async def _fill(site, kubeconfig, count, reason):
    """Add clusters until `count` of them have the reason."""

    async def missing():
        return count - sum(reason_of(each) == reason for each in await site.client.list(HostwardCluster))

    async def done():
        return await missing() <= 0

    await for_each_concurrently(lambda _: _add(site, kubeconfig), range(await missing()))
    await eventually(done, 600, 2)


async def _first_contact(site, kubeconfig):
    began = time.perf_counter()
    cluster = await _add(site, kubeconfig)
    await site.reaches(HostwardCluster, cluster.name, "Reachable", **_CLOSELY)
    seconds = time.perf_counter() - began
    await site.client.delete(cluster)
    return seconds


async def _drain(site, nodes):
    """Time the drain of an empty node in a known cluster. All clusters that share its server see the change."""
    began = time.perf_counter()
    maintenance = await nodes.maintenance(cluster="c1")
    await site.reaches(NodeMaintenance, maintenance.name, "Drained", DRAINED, **_CLOSELY)
    seconds = time.perf_counter() - began
    await nodes.end()
    return seconds


async def _delays(site, kubeconfig, nodes):
    """Return the delays in milliseconds. The first contacts are spread over a whole round of checks."""
    delays = {"first contact": [], "a drain": []}
    for _ in range(ROUNDS):
        delays["first contact"].append(await _first_contact(site, kubeconfig) * 1000)
        await asyncio.sleep(SPAN / ROUNDS)
    for _ in range(DRAINS):
        delays["a drain"].append(await _drain(site, nodes) * 1000)
        await asyncio.sleep(1)
    print({what: list(map(round, samples)) for what, samples in delays.items()})
    return delays
