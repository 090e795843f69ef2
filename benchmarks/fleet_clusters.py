"""What 500 workload clusters cost a hub, and whether those that never answer delay the others."""

import asyncio
import itertools
import re
import socket
import statistics
import tempfile
import time

from benchmarks.measuring import Result, peak_megabytes, until_quiet
from hostward.api.clusters import HostwardCluster
from hostward.base.supervise import several_at_once
from tests.support.hub import Hub
from tests.support.hub_site import reason_of, site_on
from tests.support.waiting import eventually

CLUSTERS, SILENT, ROUNDS = 500, 200, 60
SPAN = 75
"""Seconds. In these the hub checks each cluster again, be it well or silent."""
_NUMBERS = itertools.count()


def at_size():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Hub(home) as hub:
        return asyncio.run(_at_size(hub.start()))


async def _at_size(hub):
    """The store's own API server stands for every cluster that answers."""
    pid, answering = hub.process.pid, hub.kubeconfig.read_text()
    async with site_on(hub) as site:
        await _first_contact(site, answering)
        await until_quiet(pid)
        empty = peak_megabytes(pid)
        await _add_many(site, answering, CLUSTERS, "Reachable")
        await until_quiet(pid)
        each = (peak_megabytes(pid) - empty) / CLUSTERS
        alone = await _first_contacts(site, answering)
        with socket.create_server(("127.0.0.1", 0), backlog=4096) as mute:
            silent = re.sub(r"https://[^\s\"]+", f"https://127.0.0.1:{mute.getsockname()[1]}", answering)
            await _add_many(site, silent, SILENT, "Unreachable")
            beside = await _first_contacts(site, answering)
    usual, baseline = statistics.median(beside), statistics.median(alone)
    return [
        Result(f"memory a cluster, of {CLUSTERS}", each, 0, 1, "MB", "1 MB"),
        Result(
            f"first contact beside {SILENT} silent",
            usual * 1000,
            baseline * 1000,
            1500 * baseline,
            "ms",
            "1.5 x baseline",
        ),
        Result(f"the slowest of those {ROUNDS}", max(beside) * 1000, max(alone) * 1000, 500, "ms", "500 ms"),
    ]


async def _add(site, kubeconfig):
    name = f"c{next(_NUMBERS)}"
    await site.secret(f"{name}-kubeconfig", kubeconfig)
    return await site.client.create(HostwardCluster(metadata=site.meta(name)))


async def _add_many(site, kubeconfig, count, reason):
    async def done():
        return sum(reason_of(each) == reason for each in await site.client.list(HostwardCluster)) >= count

    await several_at_once(lambda _: _add(site, kubeconfig), range(count))
    await eventually(done, 600, 2)


async def _first_contact(site, kubeconfig):
    began = time.perf_counter()
    cluster = await _add(site, kubeconfig)

    async def reached():
        return reason_of(await site.get(HostwardCluster, cluster.name)) == "Reachable"

    await eventually(reached, 600, 0.01)
    seconds = time.perf_counter() - began
    await site.client.delete(cluster)
    return seconds


async def _first_contacts(site, kubeconfig):
    """The seconds of each. They are spread over a whole round of checks."""
    samples = []
    for _ in range(ROUNDS):
        samples.append(await _first_contact(site, kubeconfig))
        await asyncio.sleep(SPAN / ROUNDS)
    print("First contacts:", *(f"{each:.2f}" for each in samples))
    return samples
