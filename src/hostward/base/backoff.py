"""Delays that double, with jitter so that many callers do not retry in step."""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Backoff:
    """A delay that starts at `first` seconds, and doubles with each failure up to `cap`."""

    first: float
    cap: float
    jitter: float = 0.0
    """The share of each delay that is left to chance: 0.5 gives between half of it and all of it."""

    def __post_init__(self) -> None:
        if not (0 < self.first <= self.cap and 0 <= self.jitter <= 1):
            raise ValueError("a backoff needs 0 < first <= cap, and jitter between 0 and 1")

    def delay(self, failures: int) -> float:
        """Seconds to wait after this many failures in a row, the first being 1."""
        full = min(self.cap, self.first * 2.0 ** min(max(failures - 1, 0), 64))
        return full * (1 - self.jitter * random.random())
