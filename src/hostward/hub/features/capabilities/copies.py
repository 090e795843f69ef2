"""The hub's copy of one capability's items, as one connection's messages change it. Pure."""

from collections.abc import Callable

from hostward.base.errors import HostwardError
from hostward.base.text import shortened
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb


class Broken(HostwardError):
    """The copy can no longer be kept right without a new snapshot. Its items are as they were."""


class Copy:
    def __init__(self, check_item: Callable[[bytes], object], items: dict[str, bytes] | None = None) -> None:
        self.items = items
        self.live = False
        """Whether the items follow the cluster."""
        self._check_item = check_item
        self._size = 0
        self._sequence: int | None = None
        self._begin(snapshot=False)

    def interrupt(self) -> None:
        """Nothing counts until the next snapshot."""
        self.live, self._sequence = False, None
        self._begin(snapshot=False)

    def take(self, data: pb.Data) -> bool:
        """Whether the items have changed. A message that has more to follow changes nothing yet."""
        if self._sequence is None and not data.begins_snapshot:
            raise Broken("Changes came before a snapshot.")
        try:
            if data.begins_snapshot:
                self._begin(snapshot=True)
            elif data.sequence - 1 != self._sequence:
                raise HostwardError(f"Message {data.sequence} came after {self._sequence}.")
            self._sequence = data.sequence
            self._gather(batch := wire.unpack(data.batch))
            if data.more:
                return False
            changed, self.live = self._commit(), not batch.stale
            return changed
        except HostwardError as error:
            self.interrupt()
            raise Broken(str(error)) from None

    def _begin(self, *, snapshot: bool) -> None:
        self._snapshot = snapshot
        self._coming: dict[str, bytes | None] = {}
        self._unread: set[str] = set()
        self._gathered = 0

    def _gather(self, batch: wire.Batch) -> None:
        put = {id_: bytes(item) for id_, item in batch.put.items()}
        try:
            for item in put.values():
                self._check_item(item)
        except ValueError as error:
            raise HostwardError(f"An item cannot be read: {shortened(str(error), 200)}") from None
        self._coming |= dict.fromkeys(batch.gone) | put
        self._unread.update(each[:320] for each in batch.unread)
        self._gathered += _size_of(put) + sum(map(len, (*batch.gone, *batch.unread)))
        # Changes may remove everything, and put as much again.
        _check_size(len(self._coming) // 2, self._gathered // 2)
        if len(self._unread) > 1024:
            raise HostwardError("It names too many parts as unread.")

    def _commit(self) -> bool:
        before, coming, snapshot, unread = self.items or {}, self._coming, self._snapshot, tuple(self._unread)
        self._begin(snapshot=False)
        put = {id_: item for id_, item in coming.items() if item is not None}
        if snapshot:
            items = {id_: item for id_, item in before.items() if id_.startswith(unread)} | put
            self._size = _check_size(len(items), _size_of(items))
            changed, self.items = items != self.items, items
            return changed
        old = {id_: before[id_] for id_ in coming if id_ in before}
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
