"""Keeps a client and a Node cache for each workload cluster, and the result of its latest probe."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.meta import Key
from hostward.api.names import REFRESH
from hostward.base.supervise import cancel
from hostward.hub.workloads.connect import ClusterConnection
from hostward.kube.cache import Index
from hostward.kube.informer import Informer

NodeHandler = Callable[[Key, Node], None]

_BY_PROVIDER_ID = Index(Node, lambda node: node.ids)
_BY_BOOT_ID = Index(Node, lambda node: [node.status.node_info.boot_id])
_BY_UUID = Index(Node, lambda node: [node.status.node_info.system_uuid.lower()])


@dataclass(frozen=True)
class Reachability:
    """The result of one probe of a cluster."""

    ok: bool
    reason: ClusterReason
    message: str
    version: str = ""
    cluster_uid: str | None = None
    """Of the cluster that answered. None if none did, or if it would not say."""

    def describe_failure(self, cluster: str) -> str:
        """Word a failed attempt for the status of something that waits for the cluster."""
        problem = "has changed" if self.reason == ClusterReason.CLUSTER_CHANGED else "cannot be reached"
        return f"Cluster {cluster} {problem}. {self.message}"


class Workload:
    """An open client and a running Node cache for one workload cluster."""

    def __init__(
        self, connection: ClusterConnection, on_node: Callable[[Node], None], before_write: Callable[[], None]
    ) -> None:
        def changed(old: Node | None, new: Node | None) -> None:
            for node in filter(None, (old, new)):
                on_node(node)

        self.connection = connection
        self.client = connection.client(before_write)
        self.nodes = Informer(self.client, Node)
        for index in _BY_PROVIDER_ID, _BY_BOOT_ID, _BY_UUID:
            self.nodes.register_index(index)
        self.nodes.subscribe(changed)
        self._watching = asyncio.create_task(self.nodes.run())

    def with_provider_id(self, provider_id: str) -> Node | None:
        return next(iter(self.nodes.lookup(_BY_PROVIDER_ID, provider_id)), None) if provider_id else None

    def with_boot_id(self, boot_id: str) -> list[Node]:
        return list(self.nodes.lookup(_BY_BOOT_ID, boot_id)) if boot_id else []

    def with_uuid(self, uuid: str) -> list[Node]:
        return list(self.nodes.lookup(_BY_UUID, uuid)) if uuid else []

    async def close(self) -> None:
        async with self.client:
            await cancel(self._watching)


class Workloads:
    """The open workload clusters of the leading replica. The prober opens them, and other features use them."""

    def __init__(self, before_write: Callable[[], None]) -> None:
        self._before_write = before_write
        self._open: dict[Key, Workload] = {}
        self._handlers: list[NodeHandler] = []
        self._reachability: dict[Key, tuple[object, Reachability]] = {}
        self._reachability_handlers: list[Callable[[Key], None]] = []

    def subscribe(self, handler: NodeHandler) -> None:
        """Call `handler` with the cluster and the Node whenever any Node changes."""
        self._handlers.append(handler)

    def subscribe_to_reachability(self, handler: Callable[[Key], None]) -> None:
        """Call `handler` with a cluster whenever a probe of it has a new result."""
        self._reachability_handlers.append(handler)

    def reachability(self, cluster: HostwardCluster) -> Reachability | None:
        """Give the latest probe's result, or None until the cluster has been probed with its present settings."""
        inputs, reachability = self._reachability.get(cluster.key, (None, None))
        return reachability if inputs == probe_inputs(cluster) else None

    def record(self, cluster: HostwardCluster, reachability: Reachability) -> None:
        """Keep a probe's result, and tell the subscribers if it is new."""
        if self.reachability(cluster) != reachability:
            self._reachability[cluster.key] = probe_inputs(cluster), reachability
            for handler in self._reachability_handlers:
                handler(cluster.key)

    async def forget(self, cluster: Key) -> None:
        """Close a cluster's connection, and drop its probe's result."""
        self._reachability.pop(cluster, None)
        await self.drop(cluster)

    def get(self, cluster: Key) -> Workload | None:
        return self._open.get(cluster)

    async def open(self, cluster: Key, connection: ClusterConnection) -> Workload:
        """Start watching a cluster's Nodes, or start again if its connection has changed."""

        def on_node(node: Node) -> None:
            for handler in self._handlers:
                handler(cluster, node)

        if cluster not in self._open or self._open[cluster].connection != connection:
            await self.drop(cluster)
            self._open[cluster] = Workload(connection, on_node, self._before_write)
        self._open[cluster].connection = connection
        self._open[cluster].client.expected_uid = connection.cluster_uid
        return self._open[cluster]

    async def drop(self, cluster: Key) -> None:
        """Close a cluster's connection, and keep its probe's result."""
        if workload := self._open.pop(cluster, None):
            await workload.close()

    async def aclose(self) -> None:
        self._reachability.clear()
        async with contextlib.AsyncExitStack() as stack:
            for cluster in self._open:
                stack.push_async_callback(self.drop, cluster)


def probe_inputs(cluster: HostwardCluster) -> object:
    """Give what a probe depends on. When this changes, the earlier result no longer counts."""
    route = cluster.secret_name, cluster.spec.access, cluster.spec.tunnel_port
    return cluster.metadata.uid, route, cluster.metadata.annotations.get(REFRESH, "")
