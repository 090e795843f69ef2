"""Sends one capability's items to the hub: a snapshot on each connection, and then the changes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator

from hostward.base.supervise import wait_for_event
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)

_DEBOUNCE_SECONDS = 0.1
"""Changes are gathered for this long: a pod's comes with those of its ReplicaSet, Deployment and endpoints."""


class Feed:
    """Keeps a capability's items, and tracks which of them the hub lacks."""

    def __init__(self, capability: str) -> None:
        self._capability = capability
        self._items: dict[str, bytes] = {}
        self._size = 0
        self._unread: list[str] | None = None
        self._changed: set[str] | None = None
        """The ids of the changes that the hub lacks. None means that it needs a snapshot."""
        self._stale = self._sent_stale = False
        self._sequence = 0
        self._dirty = asyncio.Event()

    @property
    def too_large(self) -> bool:
        """Whether the items are over a limit. Nothing is sent while they are."""
        return len(self._items) > wire.MOST_ITEMS or self._size > wire.DATA_LIMIT

    def put(self, id_: str, item: bytes | None) -> None:
        """Set an item, or remove it if it is None."""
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
        self._dirty.set()

    def complete(self, unread: Iterable[str] = ()) -> None:
        """Say that the first list is done; nothing is sent before.

        `unread` are the id prefixes of what was not collected.
        """
        if (unread := sorted(unread)) != self._unread:
            self._unread = unread
            self.resync()

    def set_stale(self, stale: bool) -> None:
        """Say whether the items have stopped following the cluster."""
        if stale != self._stale:
            self._stale = stale
            self._dirty.set()

    def clear(self) -> None:
        """Forget all items. The hub keeps what it has, and is told that this is stale."""
        self._items, self._size, self._unread, self._changed = {}, 0, None, None
        self._dirty.set()

    def resync(self) -> None:
        """Send a snapshot next."""
        self._changed = None
        self._dirty.set()

    def messages(self) -> Iterator[pb.Data]:
        """Yield the messages that bring the hub up to date with the moment at which the first is made."""
        is_withheld = self._unread is None or self.too_large
        stale = self._stale or is_withheld
        changed = set() if is_withheld else self._changed
        self._changed = None if is_withheld else set()
        if changed is None:
            batches = wire.batches(list(self._items.items()), self._unread or ())
        elif changed or (self._sequence and stale != self._sent_stale):
            batches = wire.batches([(id_, self._items.get(id_)) for id_ in changed])
        else:
            return
        batch: wire.Batch | None = next(batches)
        begins = changed is None
        self._sent_stale = stale
        while batch is not None:
            batch.stale = stale
            following = next(batches, None)
            self._sequence += 1
            yield pb.Data(
                capability=self._capability,
                sequence=self._sequence,
                begins_snapshot=begins,
                more=following is not None,
                batch=wire.pack(batch),
            )
            batch, begins = following, False

    async def send_to(self, send: Callable[[pb.AgentMessage], Awaitable[None]]) -> None:
        """Send a snapshot and then every change, for the length of one connection."""
        self._sequence, self._changed = 0, None
        try:
            while True:
                for data in self.messages():
                    await send(pb.AgentMessage(data=data))
                await wait_for_event(self._dirty, None)
                await asyncio.sleep(_DEBOUNCE_SECONDS)
        finally:
            self._changed = None
