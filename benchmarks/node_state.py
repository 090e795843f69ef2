"""Measures the node-state server as a real process on a real API server: its delay, its memory and its rate."""

import asyncio
import contextlib
import hashlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import uvloop

from benchmarks.measuring import Result, peak_megabytes
from hostward.api.core import Node
from hostward.cli.paths import cache_dir
from hostward.install.programs import control_plane
from hostward.install.store import embedded_store
from hostward.kube.client import Client
from hostward.kube.codec import header_of
from hostward.kube.config import load_kubeconfig
from tests.support.hub import free_port

NODES = 5000
CHANGES = 100
CONNECTIONS = 32
ROUNDS = 7
ROUND_SECONDS = 0.5

_BASELINE_SERVER = """
import asyncio, sys, uvloop
from aiohttp import web

async def nothing(request):
    return web.Response()

async def main():
    app = web.Application()
    app.router.add_get("/{path:.*}", nothing)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(sys.argv[1])).start()
    await asyncio.Event().wait()

uvloop.run(main())
"""


def delay():
    """Time from a change of a Node to a waiting client's answer, against a raw watch's event for the same change."""

    async def measure(client, kubeconfig):
        path, merge = "/api/v1/nodes/node-0/status", "application/merge-patch+json"
        version = header_of(await client.request("POST", "/api/v1/nodes", _node(0))).resource_version
        watch = client.watch(Node.KIND, version, 600)
        async with _server(kubeconfig) as (_, port), _session(port) as http, contextlib.aclosing(watch):
            await anext(watch)

            async def report(status, reason, message):
                ready = {"type": "Ready", "status": status, "reason": reason, "message": message}
                await client.request("PATCH", path, {"status": {"conditions": [ready]}}, content_type=merge)

            async def answered(state):
                async with http.get("/v1/nodes/node-0", params={"wait": "1m", "until": state}) as response:
                    assert (await response.json())["state"] == state
                return time.perf_counter()

            async def watched():
                while (await anext(watch)).type != "MODIFIED":
                    pass
                return time.perf_counter()

            samples = []
            for _ in range(CHANGES):
                ends = asyncio.gather(answered("shutting-down"), watched())
                while "waiting_clients 1.0" not in await (await http.get("/metrics")).text():
                    pass
                began = time.perf_counter()
                await report("False", "KubeletNotReady", "node is shutting down")
                samples.append([(end - began) * 1000 for end in await ends])
                await asyncio.gather(report("True", "KubeletReady", ""), answered("unknown"), watched())
        return [statistics.median(column) for column in zip(*samples, strict=True)]

    figure, baseline = _on_a_store(measure)
    return [Result("node-state: change to answer", figure, baseline, baseline + 5, "ms", "baseline + 5 ms")]


def memory():
    """Measure the peak resident memory, including the first list. The baseline is the same server with no Nodes."""

    async def measure(client, kubeconfig):
        async def peak(count):
            async with _server(kubeconfig) as (pid, port), _session(port) as http:
                assert f'nodes{{state="unknown"}} {count}.0' in await (await http.get("/metrics")).text()
                return peak_megabytes(pid)

        async def create(numbers):
            for number in numbers:
                await client.request("POST", "/api/v1/nodes", _node(number))

        empty = await peak(0)
        await asyncio.gather(*(create(range(first, NODES, 8)) for first in range(8)))
        return await peak(NODES), empty

    figure, baseline = _on_a_store(measure)
    return [Result("node-state: 5,000 Nodes", figure, baseline, 110, "MB", "110 MB")]


def rate():
    """Time a GET at saturation, for a node that is shutting down. The baseline's answer is empty."""

    async def measure(client, kubeconfig):
        node = _node(0) | {"spec": {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}}
        await client.request("POST", "/api/v1/nodes", node)
        async with _server(kubeconfig) as (_, port), _listening(sys.executable, "-c", _BASELINE_SERVER) as (_, plain):
            samples = [[await _microseconds_a_get(each) for each in (port, plain)] for _ in range(ROUNDS + 1)][1:]
        return [statistics.median(column) for column in zip(*samples, strict=True)]

    figure, baseline = _on_a_store(measure)
    return [Result("node-state: one GET", figure, baseline, baseline / 0.7, "µs", "70% of baseline's rate")]


class _LoadClient(asyncio.Protocol):
    """An HTTP client that is far cheaper than either server. It assumes that an answer arrives in one piece."""

    answers = 0

    def connection_made(self, transport):
        self._transport = transport

    def ask(self):
        self._transport.write(b"GET /v1/nodes/node-0 HTTP/1.1\r\nHost: bench\r\n\r\n")

    def data_received(self, data):
        if data.startswith(b"HTTP/1.1 200"):
            self.answers += 1
            self.ask()


async def _microseconds_a_get(port):
    loop = asyncio.get_running_loop()
    connections = [await loop.create_connection(_LoadClient, "127.0.0.1", port) for _ in range(CONNECTIONS)]
    began = time.perf_counter()
    for _, asker in connections:
        asker.ask()
    await asyncio.sleep(ROUND_SECONDS)
    took = time.perf_counter() - began
    for transport, _ in connections:
        transport.close()
    return took / sum(asker.answers for _, asker in connections) * 1e6


def _on_a_store(measure):
    async def run(folder):
        store = embedded_store(folder, await control_plane(cache_dir()))
        async with store as running, Client(load_kubeconfig([running.kubeconfig])) as client:
            return await measure(client, running.kubeconfig)

    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        return uvloop.run(run(Path(scratch) / "store"))


def _server(kubeconfig):
    return _listening(sys.executable, "-m", "hostward", "node-state", "--kubeconfig", kubeconfig, "--port")


def _session(port):
    return aiohttp.ClientSession(f"http://127.0.0.1:{port}")


@contextlib.asynccontextmanager
async def _listening(*command):
    """Run a command, with a free port as its last word. Returns its process id and the port, once it is ready."""
    port = free_port()
    with subprocess.Popen([*command, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            async with asyncio.timeout(120), _session(port) as http:
                while True:
                    assert process.poll() is None, f"{command[:4]} has ended"
                    with contextlib.suppress(aiohttp.ClientError):
                        async with http.get("/readyz", raise_for_status=True):
                            break
                    await asyncio.sleep(0.05)
            yield process.pid, port
        finally:
            process.terminate()


def _node(number):
    """Return a Node of about 14 KB, with a kubelet's labels and conditions and its limit of 50 images."""
    name, when = f"node-{number}", "2030-01-01T12:00:00Z"
    digests = [hashlib.sha256(f"{number} {each}".encode()).hexdigest() for each in range(50)]
    labels = {f"{prefix}kubernetes.io/{key}": "linux" for prefix in ("", "beta.") for key in ("os", "arch")}
    labels |= {"kubernetes.io/hostname": name} | {f"example.com/label-{each}": digests[each][:12] for each in range(15)}
    resources = {"cpu": "16", "memory": "65536000Ki", "pods": "110", "ephemeral-storage": "104845292Ki"}
    kinds = ("NetworkUnavailable", "MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    times = {"lastHeartbeatTime": when, "lastTransitionTime": when}
    repository = "registry.example.com/platform/service"
    return {
        "metadata": {
            "name": name,
            "labels": labels,
            "annotations": {f"example.com/note-{each}": digests[each] for each in range(6)},
        },
        "spec": {"providerID": f"example://{digests[0][:32]}"},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "addresses": [{"type": "InternalIP", "address": f"10.0.{number // 250}.{number % 250 + 1}"}],
            "conditions": [
                {
                    "type": kind,
                    "status": str(kind == "Ready"),
                    "reason": f"Kubelet{kind}",
                    "message": "all well",
                    **times,
                }
                for kind in kinds
            ],
            "nodeInfo": dict.fromkeys(("bootID", "machineID", "systemUUID"), digests[1][:32]),
            "images": [
                {"names": [f"{repository}-{each}@sha256:{digest}", f"{repository}-{each}:v1.2.3"], "sizeBytes": 10**8}
                for each, digest in enumerate(digests)
            ],
        },
    }
