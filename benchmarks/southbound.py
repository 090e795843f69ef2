"""Measures the server's CPU time for one southbound heartbeat.

Three servers take turns under one client: a handler that does nothing, and the service on real stores of 100 and of
10,000 machines. Each machine's agent has an OIDC token of its own, and calls in its turn.
"""

import asyncio
import contextlib
import itertools
import statistics
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import jwt
import uvloop

from benchmarks.measuring import Result
from hostward.api.core import Namespace
from hostward.api.hosts import Host, HostSpec
from hostward.api.machines import HostwardMachine, HostwardMachineSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import AGENT_STATUS, ID
from hostward.cli.paths import cache_dir
from hostward.hub.features.southbound.server import SERVICE
from hostward.hub.runtime import store_setup, tenancy
from hostward.install import programs
from hostward.install.store import embedded_store
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.wire import southbound_pb2 as pb
from tests.support.southbound import OidcIssuer, Port

FEW, MANY = 100, 10_000
ROUNDS, CALLS, CONNECTIONS = 60, 500, 16
PROJECT = "0ba9d4dc-c4c2-4904-b526-57ace6e76922"


def heartbeats():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, OidcIssuer() as issuer:
        floor, few, many = uvloop.run(_measure(Path(scratch), issuer))
    return [
        Result(f"heartbeat CPU, {FEW} machines", few, floor, 1.4 * floor, "µs", "1.4 x baseline"),
        Result(f"heartbeat CPU, {MANY:,} machines", many, floor, 1.4 * floor, "µs", "1.4 x baseline"),
        Result(f"the same, against {FEW} machines", many, few, 1.2 * few, "µs", "1.2 x baseline"),
    ]


async def _measure(folder, issuer):
    calls = [_call(issuer, number) for number in range(MANY)]
    async with contextlib.AsyncExitStack() as stack:
        enter, bin_dir = stack.enter_async_context, await programs.control_plane(cache_dir())
        servers = [await enter(_server(folder / "floor", calls))]
        for count in (FEW, MANY):
            store = await enter(embedded_store(folder / f"store-{count}", bin_dir))
            client = await enter(Client(load_kubeconfig([store.kubeconfig])))
            await _fill(client, count)
            servers.append(await enter(_server(folder / f"{count}", calls[:count], store.kubeconfig, issuer.url)))
            await servers[-1].warm_up(count)
        costs = {server: [] for server in servers}
        for order in itertools.islice(itertools.cycle(itertools.permutations(servers)), ROUNDS + 1):
            for server in order:
                costs[server].append(await server.cost(CALLS))
    return [statistics.median(samples[1:]) for samples in costs.values()]


def _guid(number):
    return str(uuid.UUID(int=number + 1))


def _call(issuer, number):
    request = pb.UpdateClusterStatusRequest(code="ACTIVE", node_guid=_guid(number))
    token = jwt.encode(issuer.claims(PROJECT, sub=_guid(number)), issuer.keys["first"], "PS512", {"kid": "first"})
    return request.SerializeToString(), (("authorization", f"Bearer {token}"),)


async def _fill(client, count):
    await store_setup.install_kinds(client)
    for name in (PROJECT, "hostward-system"):
        await client.apply({"metadata": {"name": name}}, Namespace.KIND)
    numbers = iter(range(count))

    async def work():
        for number in numbers:
            name = f"n{number}"
            machine = HostwardMachine(
                metadata=ObjectMeta(name=name, namespace=PROJECT, annotations={ID: name, AGENT_STATUS: "active"}),
                spec=HostwardMachineSpec(cluster="edge", provider_id=f"hostward://{name}/c"),
            )
            holder = tenancy.holder(await client.create(machine))
            claim = {"pool": holder, "machine": holder, "claim_id": "c", "dirty": True}
            spec = HostSpec(southbound_guid=_guid(number), approved=True, **claim)
            await client.create(Host(metadata=ObjectMeta(name=name), spec=spec))

    await asyncio.gather(*(work() for _ in range(16)))


class _Server:
    def __init__(self, process, channels, calls):
        self._process = process
        self._methods = [channel.unary_unary(f"/{SERVICE}/UpdateClusterStatus") for channel in channels]
        self._calls = itertools.cycle(calls)

    async def warm_up(self, hosts):
        """Call twice for each host. The first call verifies its token and brings it online, so it is not routine."""
        await self.cost(hosts)
        while (await self._ask())[1] < hosts:
            await asyncio.sleep(1)
        await self.cost(hosts)

    async def cost(self, count):
        """Return the microseconds of CPU for one call, in all of the process's threads."""
        calls = itertools.islice(self._calls, count)

        async def work(method):
            for request, metadata in calls:
                if await method(request, metadata=metadata, timeout=60):
                    raise RuntimeError("a heartbeat was not answered with NONE")

        before, _ = await self._ask()
        await asyncio.gather(*map(work, self._methods))
        after, _ = await self._ask()
        return (after - before) / count * 1e6

    async def _ask(self):
        self._process.stdin.write(b"\n")
        return [float(word) for word in (await self._process.stdout.readline()).split()]


@contextlib.asynccontextmanager
async def _server(folder, calls, *store_and_issuer):
    port = Port(folder)
    words = map(str, ["-m", "benchmarks.southbound_server", port.number, port.certificate, port.key, *store_and_issuer])
    process = await asyncio.create_subprocess_exec(
        sys.executable, *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    try:
        if not await process.stdout.readline():
            raise RuntimeError("a server did not start")
        async with contextlib.AsyncExitStack() as stack:
            yield _Server(process, [await stack.enter_async_context(port.channel()) for _ in range(CONNECTIONS)], calls)
    finally:
        process.stdin.close()
        await process.wait()
