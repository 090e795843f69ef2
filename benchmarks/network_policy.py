"""Measures the policy enforcer with 100 policies and 1,000 pods: its memory, its delay, and its cost to a connection.

It runs from the agent's bundle with the real nft, on a node made of network namespaces, against a real API server.
"""

import asyncio
import itertools
import os
import socket
import statistics
import subprocess
import tarfile
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.measuring import Result, medians, peak_megabytes, until_quiet
from hostward.base.supervise import for_each_concurrently, running
from hostward.hub.features.checks.objects import NetworkPolicy
from hostward.install.bundle import agent_bundle, contents
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.informer import Informer
from hostward.lab import images
from hostward.wire.network_policy import REMOVAL, RULES_FILE, Reason
from tests.support.namespaced_node import RANGE, NamespacedNode
from tests.support.policy_matrix import pods_with, policy
from tests.support.running_enforcer import RunningEnforcer, delivers
from tests.support.store import CACHE, start_store
from tests.support.waiting import eventually

POLICIES, PODS, LOCAL_PODS = 100, 1000, 100
CHANGES, ROUNDS, TRANSFER = 40, 15, 2**30
_MIB = 1e6 / 2**20
_MASQUERADE = f"""
add table ip pods
add chain ip pods out {{ type nat hook postrouting priority 101; }}
add rule ip pods out ip saddr {RANGE} ip daddr != 10.244.0.0/16 masquerade
"""
"""The pod network has this rule with or without policies, so the baseline tracks connections too."""
_PEAK_OF_CHILD = """
import os, sys
print(os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)
"""


def at_size():
    with (
        tempfile.TemporaryDirectory() as name,
        start_store(Path(name, "store")) as store,
        NamespacedNode(Path(name)) as node,
    ):
        return asyncio.run(_measure(Path(name), store, node))


async def _measure(folder, store, node):
    with tarfile.open((await agent_bundle(CACHE, images.architecture())).path) as bundle:
        bundle.extractall(folder / "agent")
    python = next((folder / "agent").glob(f"**/{contents.PYTHON}"))
    async with (
        Client(load_kubeconfig([store.kubeconfig])) as client,
        RunningEnforcer(node, client, store.kubeconfig.parent / "pki", folder / "enforcer") as enforcer,
    ):
        sender, receiver = await _populate(enforcer)
        node.load(_MASQUERADE)
        enforcer.start(python)
        await eventually(lambda: enforcer.reason == Reason.ENFORCING)
        delays = await _delays(enforcer, sender, receiver)
        memory = _memory(enforcer, python)
        enforcer.stop()
        return [*delays, memory, _throughput(enforcer, sender, receiver)]


async def _populate(enforcer):
    """Create the pods and policies. Half of the policies select every pod, and each has peers of its own."""

    def labels(number):
        return {"app": f"a{number % POLICIES}", "tier": f"t{number % 7}"}

    async def add_remote(number):
        await enforcer.add_pod(f"p{number}", f"10.244.{number // 100}.{2 + number % 100 * 2}", **labels(number))

    local = [await enforcer.run_pod(f"p{each}", f"10.244.0.{2 + each}", **labels(each)) for each in range(LOCAL_PODS)]
    await for_each_concurrently(add_remote, range(LOCAL_PODS, PODS))
    for number in range(POLICIES - 1):
        peers = [pods_with(app=f"a{number}"), pods_with(tier=f"t{number % 7}")][: 1 + (number % 5 == 0)]
        ports = [{"port": "web"}, {"port": 1000 + number}, {"protocol": "UDP", "port": 2000, "endPort": 2001 + number}]
        rules = {"ingress": [{"from": peers, "ports": ports}], "egress": [{"to": peers, "ports": ports}]}
        await enforcer.apply(policy(enforcer.name, f"p{number}", {"app": f"a{number}"} if number % 2 else {}, **rules))
    return local[2], local[4]


async def _delays(enforcer, sender, receiver):
    """Time from sending a policy to the API server until a datagram first passes, or is first dropped."""
    informer, event = Informer(enforcer.client, NetworkPolicy), asyncio.Event()
    informer.subscribe(lambda old, new: event.set())
    figures, baselines = [], []

    def until_traffic_is(allowed):
        while delivers(sender, sender.address, receiver, receiver.address, wait=0.005) != allowed:
            time.sleep(0.002)
        return time.perf_counter()

    async with running(informer.run()):
        await informer.wait_synced()
        for allowed in itertools.islice(itertools.cycle((True, False)), CHANGES):
            await until_quiet(enforcer.process.pid)
            rules = [{"ports": [{"protocol": "UDP", "port": 80 if allowed else 81}]}]
            event.clear()
            began = time.perf_counter()
            await enforcer.apply(policy(enforcer.name, "changing", ingress=rules, egress=rules))
            await event.wait()
            baselines.append(time.perf_counter() - began)
            figures.append(await asyncio.to_thread(until_traffic_is, allowed) - began)
    return [
        Result("a policy's change in force, median", *map(statistics.median, (figures, baselines)), 1, "s", "1 s"),
        Result("a policy's change in force, slowest", max(figures), max(baselines), 1, "s", "1 s"),
    ]


def _memory(enforcer, python):
    """Measure the enforcer's peak memory, plus that of the nft which it starts."""
    load = [*enforcer.node.host.enter, python, "-IS", "-c", _PEAK_OF_CHILD, "nft", "-f", "-"]
    with (enforcer.folder / RULES_FILE).open() as rules:
        of_nft = int(subprocess.run(load, stdin=rules, capture_output=True, check=True).stdout) / 1024
    idle = "import ssl, msgspec, sys; print(flush=True); sys.stdin.read()"
    with subprocess.Popen([python, "-I", "-c", idle], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bare:
        bare.stdout.readline()
        baseline = peak_megabytes(bare.pid) * _MIB
    own = peak_megabytes(enforcer.process.pid) * _MIB
    print(f"The enforcer's peak is {own:.1f} MiB, and nft's is {of_nft:.1f} MiB.")
    return Result("the policy enforcer's peak memory, with nft", own + of_nft, baseline, 50, "MiB", "50 MiB")


def _throughput(enforcer, sender, receiver):
    """Time one TCP connection between two isolated pods, so that the rules of both directions see each packet.

    Both ends share a processor, so that all the time which the rules take shows in the figure.
    """
    rules, block = (enforcer.folder / RULES_FILE).read_text(), bytes(2**20)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with receiver.socket() as listener, sender.socket() as stream:
        listener.bind((receiver.address, 80))
        listener.listen()
        stream.settimeout(30)
        stream.connect((receiver.address, 80))
        accepted, _ = listener.accept()

        def receive():
            buffer = bytearray(len(block))
            for _ in range(TRANSFER // len(block)):
                accepted.recv_into(buffer, 0, socket.MSG_WAITALL)

        def transfer_under(text):
            enforcer.node.load(text)
            reader, began = threading.Thread(target=receive, daemon=True), time.process_time()
            reader.start()
            for _ in range(TRANSFER // len(block)):
                stream.sendall(block)
            reader.join()
            return time.process_time() - began

        with accepted:
            figure, baseline = medians(ROUNDS, lambda: transfer_under(rules), lambda: transfer_under(REMOVAL))
    return Result(
        "1 GiB between two pods under policies",
        1000 * figure,
        1000 * baseline,
        1000 * baseline / 0.9,
        "ms",
        "90% of its rate",
    )
