"""Records Events on a Node whose state changes.

An Event is named after what it reports. So when every replica writes it, the API server keeps one, with no leader.
"""

import asyncio
import contextlib
import hashlib
import logging

from msgspec.structs import replace

from hostward.api.meta import Resource
from hostward.base.errors import HostwardError
from hostward.cluster.node_state.state import NodeState
from hostward.kube.client import Client
from hostward.kube.errors import AlreadyExists, Unreachable
from hostward.kube.events import QUEUE_SIZE, RETRY_SECONDS, TRIES, Event, new_event

log = logging.getLogger(__name__)

COMPONENT = "hostward-node-state"


class EventWriter:
    """Queues Events, and writes them in the background."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._queue: asyncio.Queue[Event] = asyncio.Queue(QUEUE_SIZE)
        self._last_error_type = ""

    def going(self, node: Resource, state: NodeState) -> None:
        """Record that a node is going away."""
        deadline = f" The deadline is {state.deadline.isoformat()}." if state.deadline else ""
        self._add(node, state, "ShuttingDown", f"The node is going away: {state.reason} ({state.source}).{deadline}")

    def cleared(self, node: Resource, was: NodeState) -> None:
        """Record that a node is no longer going away."""
        self._add(node, was, "ShutdownCleared", f"The Node no longer has the signal {was.reason} ({was.source}).")

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            for _ in range(TRIES):
                try:
                    with contextlib.suppress(AlreadyExists):
                        await self._client.create(event)
                    self._last_error_type = ""
                except Unreachable:
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                except HostwardError as error:
                    if type(error).__name__ != self._last_error_type:
                        log.warning("Cannot write Events: %s", error)
                    self._last_error_type = type(error).__name__
                break

    def _add(self, node: Resource, state: NodeState, reason: str, message: str) -> None:
        event = new_event(node, "Normal", reason, message, COMPONENT)
        about = f"{node.metadata.uid} {reason} {state.source} {state.since}"
        name = f"{node.name[:200].rstrip('.-')}.{hashlib.sha256(about.encode()).hexdigest()[:16]}"
        with contextlib.suppress(asyncio.QueueFull):
            self._queue.put_nowait(replace(event, metadata=replace(event.metadata, name=name)))
