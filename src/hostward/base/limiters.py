"""Limits on how often, and how many at once, something may happen.

None of them makes its caller wait. The caller learns when to come back, so thousands of waiting keys cost no coroutine.
The caller also reads the clock, so a test can give any time.
"""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

_TIMER_SLACK = 0.01
"""A timer may fire this many seconds early."""
_WAKE_INTERVAL = 0.05


class TokenBucket:
    """Allows `burst` actions at once, and `per_second` after that."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = float(burst)
        self._filled_at: float | None = None

    def allow(self, now: float) -> bool:
        """Take a token if there is one."""
        self._fill(now)
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    def reserve(self, now: float) -> float:
        """Take the next token, and give the seconds until it is due."""
        self._fill(now)
        self._tokens -= 1
        return max(0.0, -self._tokens / self._per_second)

    def _fill(self, now: float) -> None:
        if self._filled_at is not None:
            self._tokens = min(self._burst, self._tokens + (now - self._filled_at) * self._per_second)
        self._filled_at = now


class KeyedRateLimiter(Generic[K]):
    """Shares one rate among many keys. A key that asks again keeps its place in the queue.

    A reservation expires when it is `expire_after` seconds overdue. Otherwise all the keys that fell due while nobody
    asked would go at once.
    """

    def __init__(self, per_second: float, burst: int, *, expire_after: float = float("inf")) -> None:
        self._bucket = TokenBucket(per_second, burst)
        self._expire_after = expire_after
        self._due: dict[K, float] = {}

    def wait(self, key: K, now: float) -> float:
        """Give the seconds until the key may go. An answer of 0 uses its reservation up."""
        due = self._due.pop(key, None)
        if due is None or due < now - self._expire_after:
            due = now + self._bucket.reserve(now)
        if due <= now + _TIMER_SLACK:
            return 0
        self._due[key] = due
        return due - now

    def forget(self, key: K) -> None:
        """Drop the key's reservation."""
        self._due.pop(key, None)


class KeyedConcurrencyLimiter(Generic[K]):
    """Lets a fixed number of keys work at once. The others are queued, and woken in order when there is room."""

    def __init__(self, limit: int) -> None:
        self._free = limit
        self._queue: OrderedDict[K, None] = OrderedDict()
        self._subscribers: list[Callable[[K], None]] = []
        self._timer: asyncio.TimerHandle | None = None

    def subscribe(self, wake: Callable[[K], None]) -> None:
        """Call `wake` with each queued key when it should try again."""
        self._subscribers.append(wake)

    @contextlib.contextmanager
    def try_acquire(self, key: K) -> Iterator[bool]:
        """Yield whether the key may work now. If it may not, it has been queued."""
        if not self._free:
            self._queue.setdefault(key)
            self._wake_on_timer()
            yield False
            return
        self._queue.pop(key, None)
        self._free -= 1
        try:
            yield True
        finally:
            self._free += 1
            self._wake(1)

    def _wake(self, count: int) -> None:
        for _ in range(min(count, len(self._queue))):
            key, _ = self._queue.popitem(last=False)
            for wake in self._subscribers:
                wake(key)

    def _wake_on_timer(self) -> None:
        """Wake queued keys on a timer. A woken key may have no work left, and would then never wake the next one."""

        def fire() -> None:
            self._timer = None
            self._wake(self._free)
            self._wake_on_timer()

        if self._queue and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_WAKE_INTERVAL, fire)
