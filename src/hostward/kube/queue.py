"""The work queue of a controller.

It promises that no key is processed twice at once, and that any number of adds during its processing cause exactly one
more run. Keys leave in the order in which they came. A key of low priority leaves only when no other waits.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from hostward.base.backoff import Backoff
from hostward.base.limiters import TokenBucket

K = TypeVar("K", bound=Hashable)
RETRY = Backoff(0.005, 1000)


class WorkQueue(Generic[K]):
    """A queue of keys without duplicates, with delays and a backoff for each key."""

    def __init__(self, backoff: Backoff = RETRY) -> None:
        self._backoff = backoff
        self._retries = TokenBucket(per_second=10, burst=100)
        self._waiting: OrderedDict[K, None] = OrderedDict()
        self._waiting_low: OrderedDict[K, None] = OrderedDict()
        self._dirty: dict[K, bool] = {}  # the keys that need a run, and whether the priority of each is low
        self._processing: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._due: dict[K, float] = {}
        self._failures: dict[K, int] = {}
        self._filled = asyncio.Event()
        self._next_taker = asyncio.Lock()  # or one key would wake every idle worker

    def __len__(self) -> int:
        """How many keys could be taken now."""
        return len(self._waiting) + len(self._waiting_low)

    def add(self, key: K, *, low: bool = False) -> None:
        low = self._dirty[key] = low and self._dirty.get(key, True)
        if key in self._processing:
            return
        if not low:
            self._waiting_low.pop(key, None)
        (self._waiting_low if low else self._waiting).setdefault(key)
        self._filled.set()

    def add_after(self, key: K, seconds: float) -> None:
        """A key has one timer, and the earlier deadline wins."""
        loop = asyncio.get_running_loop()
        due = loop.time() + seconds
        if key in self._timers:
            if self._due[key] <= due:
                return
            self._timers[key].cancel()
        self._due[key] = due
        self._timers[key] = loop.call_later(max(seconds, 0), self._timer_fired, key)

    def retry(self, key: K) -> float:
        """Count a failure, and add the key after its backoff. Gives that delay."""
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        delay = max(self._backoff.delay(failures), self._retries.reserve(asyncio.get_running_loop().time()))
        self.add_after(key, delay)
        return delay

    def forget(self, key: K) -> None:
        """Reset the key's count of failures."""
        self._failures.pop(key, None)

    async def take(self) -> K:
        """Wait for a key. Call `finish` with it afterwards, whatever happens."""
        if not len(self):
            async with self._next_taker:
                while not len(self):
                    self._filled.clear()
                    await self._filled.wait()
        key, _ = (self._waiting or self._waiting_low).popitem(last=False)
        del self._dirty[key]
        self._processing.add(key)
        return key

    def finish(self, key: K) -> None:
        self._processing.remove(key)
        if key in self._dirty:
            self.add(key, low=self._dirty[key])

    def expire_timers(self) -> None:
        """Add each delayed key now, so that no timer outlives the workers and no key is lost."""
        for key, timer in list(self._timers.items()):
            timer.cancel()
            self._timer_fired(key)

    def _timer_fired(self, key: K) -> None:
        del self._timers[key], self._due[key]
        self.add(key)
