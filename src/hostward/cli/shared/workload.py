"""Connects a command to a workload cluster: directly, or through the hub if the cluster has a tunnel."""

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
    """Open a client for the cluster. Its errors name the cluster, so that they are not taken for the store's."""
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
    """Give a function that opens a connection to the cluster's API through the hub."""

    async def dial(url: str, ca: str) -> Pipe:
        return await open_pipe(url, *await store.client.peer_credentials(ca))  # each time, since a token may be renewed

    hub = await store.hub()
    return functools.partial(dial, f"https://{host_port(hub.host, hub.web_port)}{path_of(cluster.key)}", hub.ca)
