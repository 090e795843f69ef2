"""The loop that keeps an agent connected: it dials, follows a hub that moves, and backs off after a failure.

The host agent and the cluster agent both run this loop.
"""

import time
from typing import Protocol

from hostward.base.backoff import Backoff
from hostward.base.errors import HostwardError
from hostward.link.connection import Refused
from hostward.link.move import HubMove
from hostward.wire import link_pb2 as pb
from hostward.wire.token import HubAddress

_AWAY = Backoff(first=1, cap=30, jitter=0.75)
# A refused agent retries slowly, because only a person can fix the cause. Also, after a hub restarts, the host with the
# original of a copied key must reconnect before the host with the copy does.
_REFUSED = Backoff(first=60, cap=300, jitter=0.25)

_STEADY_AFTER = 10.0
"""A connection that lasted this many seconds resets the count of failures."""


class Dialer(Protocol):
    """The parts of the loop that differ between the host agent and the cluster agent."""

    async def reload(self) -> None:
        """Read the agent's stored state again. This runs before each attempt."""

    def current_hub(self) -> HubAddress | None:
        """Return the address at which the agent was last admitted."""

    async def run_connection(self, new_address: HubAddress | None) -> None:
        """Connect, to `new_address` if there is one, and serve the connection. Return to be dialled again at once."""

    async def wait_to_redial(self, error: Exception, seconds: float) -> None:
        """Report a failed or lost connection, and wait for up to `seconds`. Raise to end the loop."""


class Attempts:
    """Counts one agent's consecutive failures to connect."""

    def __init__(self) -> None:
        self.failures = 0
        self._admitted_at: float | None = None

    def admitted(self) -> None:
        """Start timing the connection. Time spent waiting for an overloaded hub's admission does not count."""
        self._admitted_at = time.monotonic()

    def failed(self, error: Exception) -> float:
        """Count the end of an attempt, and return the seconds to wait before the next."""
        was_steady = self._admitted_at is not None and time.monotonic() - self._admitted_at > _STEADY_AFTER
        self.failures = 1 if was_steady else self.failures + 1
        self._admitted_at = None
        return delay_after(error, self.failures)


async def stay_connected(dialer: Dialer, move: HubMove, attempts: Attempts) -> None:
    """Dial the hub for ever. During a move, attempts alternate between the new address and the current one."""
    while True:
        new_address = None
        try:
            await dialer.reload()
            new_address = move.next_attempt(dialer.current_hub())
            await dialer.run_connection(new_address)
        except (HostwardError, OSError) as error:
            if new_address and new_address != dialer.current_hub():
                move.failed(error)  # the new address did not admit the agent, so dial the current one without a wait
            else:
                await dialer.wait_to_redial(error, attempts.failed(error))


def is_final(error: Exception) -> bool:
    """Return whether the same attempt would get the same refusal until a person acts."""
    return isinstance(error, Refused) and error.reason != pb.Refusal.BUSY


def delay_after(error: Exception, failures: int) -> float:
    """Return the seconds to wait after so many consecutive failures, of which `error` is the last."""
    return (_REFUSED if is_final(error) else _AWAY).delay(failures)
