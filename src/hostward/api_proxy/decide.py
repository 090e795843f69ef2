"""Decides which API server gets a new connection, and when to close the connections to one. It does no I/O."""

from collections.abc import Sequence
from enum import IntEnum

GRACE_SECONDS = 5.0
"""How long a server that still answers keeps its connections after it has begun to fail its checks.

A server that shuts down finishes its requests in that time, and an election in etcd makes all servers fail briefly.
"""


class State(IntEnum):
    """What the latest check of a server found, from best to worst."""

    READY = 0
    UNCHECKED = 1
    NOT_READY = 2
    """It answers, and says that it is not ready."""
    REFUSING = 3
    """Its host answers, and nothing there takes the connection."""
    HUNG = 4
    """Its host acknowledges the request, and no answer follows."""
    UNREACHABLE = 5
    """Its host acknowledges nothing."""
    UNTRUSTED = 6
    """Its certificate is not valid for this cluster."""


class Server:
    """One API server. Its checker's thread writes the state, and the relay's thread counts the connections."""

    def __init__(self, host: str, port: int) -> None:
        self.address = (host, port)
        self.state = State.UNCHECKED
        self.failing_since = 0.0
        self.connections = 0

    def __str__(self) -> str:
        return f"{self.address[0]}:{self.address[1]}"

    def record(self, state: State, now: float) -> None:
        """Take the result of a check."""
        if self.state <= State.UNCHECKED:
            self.failing_since = now
        self.state = state


def best_first(servers: Sequence[Server]) -> list[Server]:
    """Give the order in which a new connection tries the servers, which are listed by preference.

    No server is left out, so the proxy goes on forwarding when every check fails.
    """
    return sorted(servers, key=lambda server: server.state)


def is_ejected(server: Server, servers: Sequence[Server], now: float) -> bool:
    """Tell whether to close the connections to a server. That helps only if its clients have a better one to go to."""
    if server not in servers:
        return True
    if server.state <= State.UNCHECKED:
        return False
    best = min(other.state for other in servers)
    # A server that is not ready will do. It may be so only because this server's host was etcd's leader.
    has_better = best < server.state and best in (State.READY, State.NOT_READY)
    return has_better and (server.state >= State.HUNG or now - server.failing_since >= GRACE_SECONDS)
