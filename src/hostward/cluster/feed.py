"""One capability's items on their way to the hub: a snapshot on each connection, and then what changes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator

from hostward.base.supervise import wait_for_event
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.1
"""A pod's change comes with those of its ReplicaSet, its Deployment and its endpoints."""


class Feed:
    def __init__(self, capability: str) -> None:
        self._capability = capability
        self._items: dict[str, bytes] = {}
        self._size = 0
        self._unread: list[str] | None = None
        self._changed: set[str] | None = None
        """What the hub lacks. None: everything."""
        self._stale = self._said_stale = False
        self._sequence = 0
        self._stirred = asyncio.Event()

    @property
    def too_large(self) -> bool:
        """Nothing is sent meanwhile."""
        return len(self._items) > wire.MOST_ITEMS or self._size > wire.DATA_LIMIT

    def put(self, id_: str, item: bytes | None) -> None:
        """None removes it."""
        if item is not None and len(item) > wire.ITEM_LIMIT:
            log.warning("Leaving out %s, which is over the limit of %d KiB.", id_, wire.ITEM_LIMIT >> 10)
            item = None
        if (old := self._items.get(id_)) == item:
            return
        if old is not None:
            self._size -= len(id_) + len(self._items.pop(id_))
        if item is not None:
            self._items[id_] = item
            self._size += len(id_) + len(item)
        if self._changed is not None:
            self._changed.add(id_)
        self._stirred.set()

    def complete(self, unread: Iterable[str] = ()) -> None:
        """Nothing is sent before this. `unread`: how the ids begin of what could not be collected."""
        if (unread := sorted(unread)) != self._unread:
            self._unread = unread
            self.resync()

    def set_stale(self, stale: bool) -> None:
        """Say whether the items have stopped following the cluster."""
        if stale != self._stale:
            self._stale = stale
            self._stirred.set()

    def clear(self) -> None:
        """The hub keeps what it has, and is told that it is stale."""
        self._items, self._size, self._unread, self._changed = {}, 0, None, None
        self._stirred.set()

    def resync(self) -> None:
        self._changed = None
        self._stirred.set()

    def messages(self) -> Iterator[pb.Data]:
        """Those that bring the hub up to the moment of the first."""
        held_back = self._unread is None or self.too_large
        stale, changed = self._stale or held_back, set() if held_back else self._changed
        self._changed = None if held_back else set()
        if changed is None:
            batches = wire.batches(list(self._items.items()), self._unread or ())
        elif changed or (self._sequence and stale != self._said_stale):
            batches = wire.batches([(id_, self._items.get(id_)) for id_ in changed])
        else:
            return
        batch: wire.Batch | None = next(batches)
        begins, self._said_stale = changed is None, stale
        while batch is not None:
            batch.stale = stale
            following, self._sequence = next(batches, None), self._sequence + 1
            yield pb.Data(
                capability=self._capability,
                sequence=self._sequence,
                begins_snapshot=begins,
                more=following is not None,
                batch=wire.pack(batch),
            )
            batch, begins = following, False

    async def pour_into(self, send: Callable[[pb.AgentMessage], Awaitable[None]]) -> None:
        """For the length of one connection."""
        self._sequence, self._changed = 0, None
        try:
            while True:
                for data in self.messages():
                    await send(pb.AgentMessage(data=data))
                await wait_for_event(self._stirred, None)
                await asyncio.sleep(_GATHER_SECONDS)
        finally:
            self._changed = None
