"""How long to wait before dialling again."""

import time

from hostward.base.backoff import Backoff
from hostward.link.connection import Refused
from hostward.wire import link_pb2 as pb

_AWAY = Backoff(first=1, cap=30, jitter=0.75)
# Slow, since only a person can mend the cause; and so that after a hub's restart the original of a copied key is back
# before its copy.
_REFUSED = Backoff(first=60, cap=300, jitter=0.25)

_STEADY_AFTER = 10.0
"""A connection that lasted this many seconds wipes the count of failures."""


def is_final(error: Exception) -> bool:
    """Whether the same attempt would meet the same answer until a person acts."""
    return isinstance(error, Refused) and error.reason != pb.Refusal.BUSY


def delay_after(error: Exception, failures: int) -> float:
    return (_REFUSED if is_final(error) else _AWAY).delay(failures)


class Attempts:
    """One agent's failures in a row."""

    def __init__(self) -> None:
        self.failures = 0
        self._admitted_at: float | None = None

    def admitted(self) -> None:
        """The connection lasts from now. An attempt that an overloaded hub lets time out is no connection."""
        self._admitted_at = time.monotonic()

    def failed(self, error: Exception) -> float:
        """Count the end of the attempt, and give the seconds to wait before the next."""
        was_steady = self._admitted_at is not None and time.monotonic() - self._admitted_at > _STEADY_AFTER
        self.failures, self._admitted_at = 1 if was_steady else self.failures + 1, None
        return delay_after(error, self.failures)
