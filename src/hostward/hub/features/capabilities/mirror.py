"""The hub's mirror of one capability's items, which one connection's messages keep up to date. This does no I/O."""

from collections.abc import Callable

from hostward.base.errors import HostwardError
from hostward.base.text import shortened
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb


class NeedsSnapshot(HostwardError):
    """The mirror cannot be kept up to date without a new snapshot. Its items are as they were."""


class Mirror:
    """Applies snapshots and changes to a capability's items, each completely or not at all."""

    def __init__(self, check_item: Callable[[bytes], object], items: dict[str, bytes] | None = None) -> None:
        self.items = items
        self.live = False
        """Whether the items follow the cluster."""
        self._check_item = check_item
        self._size = 0
        self._sequence: int | None = None
        self._begin(snapshot=False)

    def interrupt(self) -> None:
        """Drop the staged changes, and accept no more until the next snapshot."""
        self.live = False
        self._sequence = None
        self._begin(snapshot=False)

    def take(self, data: pb.Data) -> bool:
        """Apply a message, and say whether the items have changed. A message with more to follow is only staged."""
        if self._sequence is None and not data.begins_snapshot:
            raise NeedsSnapshot("Changes came before a snapshot.")
        try:
            if data.begins_snapshot:
                self._begin(snapshot=True)
            elif data.sequence - 1 != self._sequence:
                raise HostwardError(f"Message {data.sequence} came after {self._sequence}.")
            self._sequence = data.sequence
            batch = wire.unpack(data.batch)
            self._stage(batch)
            if data.more:
                return False
            changed = self._commit()
            self.live = not batch.stale
            return changed
        except HostwardError as error:
            self.interrupt()
            raise NeedsSnapshot(str(error)) from None

    def _begin(self, *, snapshot: bool) -> None:
        self._snapshot = snapshot
        self._pending: dict[str, bytes | None] = {}
        self._unread: set[str] = set()
        self._staged_size = 0

    def _stage(self, batch: wire.Batch) -> None:
        put = {id_: bytes(item) for id_, item in batch.put.items()}
        try:
            for item in put.values():
                self._check_item(item)
        except ValueError as error:
            raise HostwardError(f"An item cannot be read: {shortened(str(error), 200)}") from None
        self._pending |= dict.fromkeys(batch.gone) | put
        self._unread.update(each[:320] for each in batch.unread)
        self._staged_size += _size_of(put) + sum(map(len, (*batch.gone, *batch.unread)))
        # Changes may remove everything, and put as much again.
        _check_size(len(self._pending) // 2, self._staged_size // 2)
        if len(self._unread) > 1024:
            raise HostwardError("It names too many parts as unread.")

    def _commit(self) -> bool:
        before = self.items or {}
        pending = self._pending
        snapshot = self._snapshot
        unread = tuple(self._unread)
        self._begin(snapshot=False)
        put = {id_: item for id_, item in pending.items() if item is not None}
        if snapshot:
            items = {id_: item for id_, item in before.items() if id_.startswith(unread)} | put
            self._size = _check_size(len(items), _size_of(items))
            changed = items != self.items
            self.items = items
            return changed
        old = {id_: before[id_] for id_ in pending if id_ in before}
        self._size = _check_size(len(before) - len(old) + len(put), self._size - _size_of(old) + _size_of(put))
        for id_ in old.keys() - put.keys():
            del before[id_]
        before.update(put)
        self.items = before
        return old != put


def _size_of(items: dict[str, bytes]) -> int:
    return sum(map(len, items)) + sum(map(len, items.values()))


def _check_size(count: int, size: int) -> int:
    if count > wire.MOST_ITEMS or size > wire.DATA_LIMIT:
        raise HostwardError(f"It is over the limit of {wire.MOST_ITEMS:,} items or {wire.DATA_LIMIT >> 20} MiB.")
    return size
