"""Watches a cluster's Nodes, and tells a `NodeStateWriter` the state of each."""

import asyncio
import logging
from collections.abc import Iterable

import msgspec

from hostward.api.core import Node
from hostward.api.meta import ObjectMeta, Resource
from hostward.base import clock
from hostward.base.backoff import Backoff
from hostward.base.supervise import until_first
from hostward.cluster.node_state.decide import Reader
from hostward.cluster.node_state.events import EventWriter
from hostward.cluster.node_state.nodes import MarkedNode
from hostward.cluster.node_state.signals import BUILT_IN, Signal
from hostward.cluster.node_state.state import NodeState, NodeStateWriter
from hostward.kube.client import Client
from hostward.kube.codec import decode
from hostward.kube.config import Access, in_cluster, load_kubeconfig
from hostward.kube.errors import KubeError
from hostward.kube.informer import Informer

__all__ = ["NodeWatcher", "in_cluster", "load_kubeconfig"]

log = logging.getLogger(__name__)

# A shutdown is over in seconds, so a connection that has died in silence must be noticed, and mended, quickly.
_WATCH_SECONDS = (6, 10)
_RECONNECT = Backoff(0.25, 3, jitter=0.5)
_PAGE_SIZE = 100  # Nodes are large, and one page of them is what sets the peak of memory
_GAP_SECONDS = 2
"""How long there may be no watch, as between one and the next, before what is known counts as stale."""
_PROBE_SECONDS = 5


class _CachedNode(Resource):
    """All that stays in memory of a Node."""

    KIND = Node.KIND
    state: NodeState
    malformed_notices: int


class NodeWatcher:
    """Watches Nodes, and tells a writer whenever the state of one changes."""

    def __init__(
        self, access: Access, writer: NodeStateWriter, *, signals: Iterable[Signal] = (), events: bool = False
    ) -> None:
        """`signals` come before the built-in ones. With `events`, each change of state is an Event on the Node."""
        self._writer = writer
        self._reader = Reader([*signals, *BUILT_IN])
        self._client = Client(access)
        self._events = EventWriter(self._client) if events else None
        self._nodes = Informer(
            self._client,
            _CachedNode,
            decode=self._decode,
            page_size=_PAGE_SIZE,
            watch_seconds=_WATCH_SECONDS,
            reconnect=_RECONNECT,
        )
        self._nodes.subscribe(self._changed)
        self._storage_answers = True

    @property
    def ready(self) -> bool:
        """Whether the writer has been told of every Node. It stays true."""
        return self._nodes.synced

    @property
    def has_tried(self) -> bool:
        """Whether the first list has come in, or failed."""
        return self._nodes.synced or bool(self._nodes.error)

    async def wait_ready(self) -> None:
        await self._nodes.wait_synced()

    @property
    def problem(self) -> str:
        """Why what the writer was told may be out of date. Empty while it is current."""
        if self._nodes.error:
            return self._nodes.error
        if not self._nodes.synced:
            return "The Nodes have not been listed yet."
        if self._nodes.unwatched_seconds > _GAP_SECONDS:
            return "The API server has not opened a watch."
        return "" if self._storage_answers else "The API server cannot read its storage."

    @property
    def malformed_notices(self) -> int:
        """How many of the notices that are on Nodes now cannot be read."""
        return sum(node.malformed_notices for node in self._nodes.all())

    async def run(self) -> None:
        """Feed the writer until cancelled, through any failure of the API server. A watcher runs once."""
        async with self._client:
            jobs = [self._nodes.run(), self._probe()]
            if self._events:
                jobs.append(self._events.run())
            await until_first(*jobs)

    async def _probe(self) -> None:
        """Check that the API server can read etcd. One that cannot goes on serving watches, with nothing in them."""
        query = {"fieldSelector": "metadata.name=hostward-probe", "limit": "1"}
        while True:
            await asyncio.sleep(_PROBE_SECONDS if self._storage_answers else 1)
            try:
                async with asyncio.timeout(_PROBE_SECONDS):
                    await self._client.request("GET", Node.KIND.path(""), params=query)
                self._storage_answers = True
            except (KubeError, TimeoutError):
                self._storage_answers = False

    def _decode(self, data: msgspec.Raw) -> _CachedNode:
        node = decode(data, MarkedNode)
        old = self._nodes.get(node.metadata.name)
        before = old.state if old and old.metadata.uid == node.metadata.uid else None
        state, malformed = self._reader.read(node, before, clock.now())
        meta = ObjectMeta(name=state.name, uid=node.metadata.uid, resource_version=node.metadata.resource_version)
        return _CachedNode(metadata=meta, state=state, malformed_notices=malformed)

    def _changed(self, old: _CachedNode | None, new: _CachedNode | None) -> None:
        if new is None:
            assert old is not None
            self._writer.delete_node_state(old.name)
            return
        if new.malformed_notices > (old.malformed_notices if old else 0):
            log.warning("Node %s has a notice that cannot be read. It is ignored.", new.name)
        if old and old.state == new.state:
            return
        self._writer.set_node_state(new.name, new.state)
        if new.state.shutting_down and not (old and old.state.shutting_down):
            log.info("Node %s is shutting down: %r, from %s", new.name, new.state.reason, new.state.source)
            if self._events:
                self._events.going(new, new.state)
        elif old and old.state.shutting_down and not new.state.shutting_down:
            log.info("Node %s no longer says that it is shutting down", new.name)
            if self._events:
                self._events.cleared(new, old.state)
