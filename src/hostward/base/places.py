"""A fixed number of places for callers that may be anyone, shared out so that a few addresses cannot keep them all."""

from collections.abc import Callable

GiveWay = Callable[[], None]
"""Ends what holds a place. Each holder has its own, and is known by it."""


class Places:
    def __init__(self, count: int) -> None:
        self._free = count
        self._holders: dict[str, dict[GiveWay, None]] = {}

    def held_by(self, address: str) -> int:
        return len(self._holders.get(address, ()))

    def take(self, address: str, give_way: GiveWay) -> bool:
        """When none is free, the address that has most loses its newest, if it has at least twice this one's share.

        So addresses that are about even never undo each other's work, and the oldest holders always get to finish.
        """
        if not self._free:
            most = max(self._holders.values(), key=len, default={})
            if len(most) < 2 * (self.held_by(address) + 1):
                return False
            self._free += 1
            most.popitem()[0]()
        self._holders.setdefault(address, {})[give_way] = None
        self._free -= 1
        return True

    def leave(self, address: str, give_way: GiveWay) -> None:
        """It may have lost its place already."""
        if give_way in (holders := self._holders.get(address, {})):
            del holders[give_way]
            self._free += 1
            if not holders:
                del self._holders[address]
