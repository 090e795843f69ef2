"""Measures what `status` and the dashboard cost with 10,000 hosts."""

import asyncio
import base64
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.measuring import Result, medians, timed, until_quiet
from hostward.api.host_facts import Disk, Facts, Nic
from hostward.api.hosts import Host, HostSpec
from hostward.api.links import Link
from hostward.api.meta import ObjectMeta
from hostward.api.names import REPLICA_LABEL, SYSTEM_NAMESPACE
from hostward.base.supervise import for_each_concurrently, running
from hostward.hub.gateway.replicas import INTERVAL
from hostward.install import programs
from hostward.kube.lease import keep_alive
from tests.support.dashboard import visitor
from tests.support.hub import Hub, environment
from tests.support.hub_site import site_on
from tests.support.networks import new_mac
from tests.support.store import CACHE

LARGE, SMALL, ROUNDS = 10_000, 100, 40
OFFLINE_IN = 100
PAGES = {"overview": "/ui/", "hosts": "/ui/hosts?page=2", "search": "/ui/hosts?q=10.1.0.", "host": "/ui/hosts/h00042"}


def at_size():
    return asyncio.run(_at_size())


async def _at_size():
    async with contextlib.AsyncExitStack() as stack:
        viewers = []
        for count in LARGE, SMALL:
            hub = stack.enter_context(Hub(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))).start()
            site = await stack.enter_async_context(site_on(hub))
            alive = keep_alive(site.client, SYSTEM_NAMESPACE, "replica-simulated", {REPLICA_LABEL: ""}, INTERVAL)
            await stack.enter_async_context(running(alive))
            await _fill(site, count)
            viewers.append((site, await stack.enter_async_context(visitor(site))))
            await viewers[-1][1].use((await site.cli("dashboard", "-o", "json")).json()["url"])
        results = [await _page(name, path, viewers) for name, path in PAGES.items()]
        return [await _status(viewers[0][0].hub), *results]


async def _fill(site, count):
    """Create Hosts with no agents. Their links name a replica that is only a Lease, so they count as online."""

    async def add(number):
        metadata = ObjectMeta(name=f"h{number:05}", labels={"site": f"s{number // 50}", "env": "prod"})
        spec = HostSpec(public_key=base64.b64encode(os.urandom(32)).decode(), approved=True)
        nic = Nic(name="eth0", mac=new_mac(), addresses=(f"10.1.{number // 250}.{number % 250}/16",))
        disks, system = (Disk(name="nvme0n1", size_bytes=960 * 10**9),), "Debian GNU/Linux 12 (bookworm)"
        facts = Facts(os=system, architecture="amd64", cpus=16, memory_bytes=64 << 30, nics=(nic,), disks=disks)
        status = {"facts": facts, "link": Link(replica="simulated") if number % OFFLINE_IN else None}
        host = await site.client.create(Host(metadata=metadata, spec=spec))
        await site.client.patch(host, {"status": status}, status=True, checked=False)

    await for_each_concurrently(add, range(count), most=8)
    await until_quiet(site.hub.process.pid)


async def _page(name, path, viewers):
    """Time a page just after a host has changed, so that the hub cannot serve it from a cache."""
    times = [[] for _ in viewers]
    for turn in range(ROUNDS + 1):
        for (site, viewer), kept in zip(viewers, times, strict=True):
            await site.change(Host, "h00007", metadata={"labels": {"turn": str(turn)}})
            await asyncio.sleep(0.05)
            began = time.perf_counter()
            status, _ = await viewer.get(path)
            kept.append((time.perf_counter() - began) * 1000)
            assert status == 200
    large, small = (statistics.median(each[1:]) for each in times)
    return Result(f"the {name} page, 10,000 hosts", large, small, 3 * small, "ms", "3 x baseline")


async def _status(hub):
    kubectl = await programs.fetch(CACHE, f"kubernetes-client=={programs.KUBERNETES_VERSION}") / "bin/kubectl"

    def run(*words):
        done = subprocess.run([*words, "--kubeconfig", hub.kubeconfig], env=environment(hub.home), capture_output=True)
        assert b"10,000 hosts: 9,900 healthy" in done.stdout or done.stdout.count(b"\n") == LARGE + 1, done

    ours, theirs = await asyncio.to_thread(
        medians,
        5,
        lambda: timed(run, sys.executable, "-m", "hostward", "status"),
        lambda: timed(run, kubectl, "get", "hosts"),
    )
    return Result("status, 10,000 hosts", ours, theirs, 1.5 * theirs, "s", "1.5 x baseline")
