"""Limits how many anonymous callers are served at once, so that a few addresses cannot shut the others out."""

from collections.abc import Callable

Evict = Callable[[], None]
"""Ends one caller's connection. Each caller has its own, which also identifies the caller."""


class FairLimiter:
    """A fixed number of places, shared out evenly among the callers' addresses."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._callers: dict[str, dict[Evict, None]] = {}

    def held_by(self, address: str) -> int:
        """Count the places that an address has."""
        return len(self._callers.get(address, ()))

    def take(self, address: str, evict: Evict) -> bool:
        """Take a place, and say whether that worked.

        When none is free, the address with the most places loses its newest, if it has at least twice this address's
        share. So addresses that are about even never evict each other, and the oldest callers always get to finish.
        """
        if not self._free:
            largest_share = max(self._callers.values(), key=len, default={})
            if len(largest_share) < 2 * (self.held_by(address) + 1):
                return False
            self._free += 1
            evict_newest, _ = largest_share.popitem()
            evict_newest()
        self._callers.setdefault(address, {})[evict] = None
        self._free -= 1
        return True

    def leave(self, address: str, evict: Evict) -> None:
        """Give a place back, unless the caller has been evicted."""
        callers = self._callers.get(address, {})
        if evict in callers:
            del callers[evict]
            self._free += 1
            if not callers:
                del self._callers[address]
