"""Reaching a workload cluster from this machine: directly, or through the hub if the hub takes a tunnel."""

import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable

from hostward.api.clusters import HostwardCluster
from hostward.api.names import command_line
from hostward.base.errors import describe
from hostward.base.net import host_port
from hostward.cli.store import Store
from hostward.hub.tunnels.proxy import Proxy
from hostward.hub.tunnels.websockets import open_pipe, path_of
from hostward.hub.workloads.connect import connection_to
from hostward.kube.client import Client
from hostward.kube.errors import KubeError
from hostward.link.streams import Pipe


@contextlib.asynccontextmanager
async def reaching(store: Store, cluster: HostwardCluster) -> AsyncIterator[Client]:
    """A failure of the cluster's API server names the cluster, so that it is not taken for one of the hub's store."""
    async with contextlib.AsyncExitStack() as stack:
        proxy = Proxy()
        if cluster.spec.access == "tunnel":
            dial = await dialler(store, cluster)
            await stack.enter_async_context(proxy.serving(lambda _: dial()))
        workload = await stack.enter_async_context((await connection_to(cluster, store.client, proxy.url_for)).client())
        try:
            yield workload
        except KubeError as error:
            if error.server != workload.access.server:
                raise
            why = command_line(cluster.namespace, "why", f"cluster/{cluster.name}")
            cause = describe(error).rstrip(".")
            raise KubeError(f"Cluster {cluster.name} cannot be used from here. {cause}. See: {why}") from None


async def dialler(store: Store, cluster: HostwardCluster) -> Callable[[], Awaitable[Pipe]]:
    async def dial(url: str, ca: str) -> Pipe:
        return await open_pipe(url, *await store.client.peer_credentials(ca))  # each time, since a token may be renewed

    hub = await store.hub()
    return functools.partial(dial, f"https://{host_port(hub.host, hub.web_port)}{path_of(cluster.key)}", hub.ca)
