"""Measures what a topology of 10,000 pods costs, with a real agent process, hub and API server."""

import asyncio
import contextlib
import hashlib
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.measuring import Result, cpu_seconds, peak_megabytes
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Namespace
from hostward.api.meta import ObjectMeta
from hostward.base.supervise import for_each_concurrently
from tests.support.cluster_agent import KINDS, Objects, agent_for, pod_status
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.networks import TeamMember
from tests.support.waiting import eventually

SMALL, LARGE, REPLICAS, ROUNDS, CHANGES, REST_SECONDS = 1000, 10_000, 20, 3, 11, 20
_ENV = [{"name": f"SETTING_{number}", "value": "x" * 40} for number in range(20)]


def at_size():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Hub(home) as hub:
        return asyncio.run(_measure(hub.start()))


async def _measure(hub):
    async with site_on(hub) as site, agent_for(site) as agent:
        spaces = [Objects(site.client, f"space-{number}") for number in range(LARGE // SMALL)]
        for objects in spaces:
            await site.client.create(Namespace(metadata=ObjectMeta(name=objects.namespace)))
            await for_each_concurrently(
                lambda number, objects=objects: _workload(objects, number), range(SMALL // REPLICAS), 8
            )
        member, samples = await TeamMember.of(site), {SMALL: [], LARGE: []}
        for _ in range(ROUNDS):
            for size, found in samples.items():
                async with _process(site, agent) as pid:
                    found.append(await _start(site, agent, member, pid, size))
        small, large = ([*map(statistics.median, zip(*samples[size], strict=True))] for size in samples)
        async with _process(site, agent) as pid:
            idle = peak_megabytes(pid)
            snapshot = (await _start(site, agent, member, pid, LARGE))[-1]
            changes = [await _change(site, member, spaces[0], number) for number in range(CHANGES)]
            before = _received(hub)
            await asyncio.sleep(REST_SECONDS)
            at_rest, peak = _received(hub) - before, peak_megabytes(pid)
    raw, arrived, shown, size = map(statistics.median, zip(*changes, strict=True))
    return [
        Result("a pod's change reaches the hub", arrived, raw, 2, "s", "2 s"),
        Result("and shows in an answer", shown, raw, 2, "s", "2 s"),
        Result("a change's bytes", size, snapshot, snapshot / 100, "B", "1% of a snapshot"),
        Result("bytes at rest", at_rest, snapshot, 0, "B", "none"),
        Result("the cluster agent's peak memory", peak, idle, 150, "MB", "150 MB"),
        Result("CPU to collect 10,000 pods", large[0], small[0], 12 * small[0], "s", "12 x baseline"),
        Result("an answer for 10,000 pods", large[1], small[1], 12 * small[1], "s", "12 x baseline"),
    ]


def _pod_name(workload, replica):
    return f"{workload}-{hashlib.sha256(f'{workload}/{replica}'.encode()).hexdigest()[:5]}"


async def _workload(objects, number):
    name, stem = f"app-{number}", f"app-{number}-7d9f8b6c5d"
    owner = await objects.workload(
        "ReplicaSet", stem, REPLICAS, owner=await objects.workload("Deployment", name, REPLICAS)
    )
    labels = {"app": name, "pod-template-hash": "7d9f8b6c5d", "app.kubernetes.io/part-of": objects.namespace}
    placed = [(_pod_name(stem, replica), f"node-{(number * 7 + replica) % 200}") for replica in range(REPLICAS)]
    for pod, node in placed:
        await objects.pod(pod, node, owner, labels=labels, container={"env": _ENV})
    await objects.service(name, placed, clusterIP="None")


@contextlib.asynccontextmanager
async def _process(site, agent):
    """Run an agent that starts with no capability, against a hub that has no checkpoint."""
    before = (await site.get(HostwardCluster, "edge")).status.link
    command = [sys.executable, "-m", "hostward", "cluster-agent", f"--kubeconfig={agent.kubeconfig}"]
    with subprocess.Popen([*command, f"--secret={agent.secret}"], stderr=subprocess.DEVNULL) as process:
        try:
            await site.until(HostwardCluster, "edge", lambda seen: seen.status.link not in (None, before))
            yield process.pid
            assert "is deleted" in (await agent.cli("uninstall", "topology", "--delete-stored-data")).out
        finally:
            process.terminate()


async def _start(site, agent, member, pid, size):
    """Return the CPU of agent and hub until the graph is saved, a folded graph's time, and the snapshot's size."""
    pids = (pid, site.hub.process.pid)
    cpu, received = sum(map(cpu_seconds, pids)), _received(site.hub)
    done = await agent.cli("install", "topology", "--set", f"namespaces={'space-0' if size == SMALL else ''}")
    assert done.code == 0, done
    await asyncio.sleep(3)
    cpu, times = sum(map(cpu_seconds, pids)) - cpu, []
    for _ in range(3):
        began = time.perf_counter()
        graph = await _graph(site, member, "fold=true")
        times.append(time.perf_counter() - began)
    assert sum(node["count"] for node in graph["nodes"] if node["kind"] == "Pod") == size
    return cpu, statistics.median(times), _received(site.hub) - received


async def _change(site, member, objects, number):
    """Return the seconds until a raw watch, the hub and an answer have a change, and the change's bytes."""
    name, before = _pod_name(f"app-{number}-7d9f8b6c5d", 0), _received(site.hub)
    only = f"metadata.name={name}"
    version = (await site.client.snapshot(KINDS["Pod"], objects.namespace, fields=only)).version
    async with contextlib.aclosing(
        site.client.watch(KINDS["Pod"], version, 60, objects.namespace, fields=only)
    ) as watch:
        await anext(watch)
        began = time.perf_counter()
        await objects.set_status("Pod", name, pod_status(False))
        await anext(watch)
        raw = time.perf_counter() - began
    await eventually(lambda: _received(site.hub) > before, 20, 0.02)
    arrived = time.perf_counter() - began
    graph = await _graph(site, member, f"around=pod/{objects.namespace}/{name}")
    assert [node["status"] for node in graph["nodes"] if node["name"] == name] == ["CrashLoopBackOff"]
    return raw, arrived, time.perf_counter() - began, _received(site.hub) - before


async def _graph(site, member, query):
    status, graph = await member.call("GET", f"namespaces/{site.team}/clusters/edge/topology?{query}")
    assert (status, graph.get("live")) == (200, True), graph
    return graph


def _received(hub):
    return hub.metric("hostward_capability_bytes_total")
