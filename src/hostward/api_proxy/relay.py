"""Relays one client's connection to an API server, without blocking."""

import contextlib
import errno
import selectors
import socket
import struct
from collections.abc import Sequence

from hostward.api_proxy.decide import Server

_CHUNK = 64 * 1024
_CONNECT_SECONDS = 1.5
"""The time that a server gets to take a connection while there is another to try."""
_DEAD_PEER = {socket.TCP_KEEPIDLE: 10, socket.TCP_KEEPINTVL: 5, socket.TCP_USER_TIMEOUT: 30_000}
"""Ends a connection to a silent host after 30 s, also if there is no other server for which to eject it."""
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class _End:
    """One of a relay's two sockets."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self.unsent = b""
        """What the other end has read, and this one has not taken yet. The other end reads nothing meanwhile."""
        self.has_ended = False
        """Whether its peer has sent all that it will."""
        self.events = 0


class Relay:
    """A client's connection, and the connection to the first of the servers that takes one."""

    def __init__(self, selector: selectors.BaseSelector, client: socket.socket, servers: Sequence[Server]) -> None:
        self._selector = selector
        self._client = _End(client)
        self._untried = list(servers)
        self._upstream: _End | None = None
        self._is_connected = False
        self._connecting_since = 0.0
        self.server: Server | None = None
        """The server that it is connected or connecting to. None once the relay is closed."""

    def try_next_server(self, now: float) -> None:
        """Begin to connect to the next server, or reset the client's connection if none is left."""
        while self._untried:
            self._close_upstream()
            self.server = self._untried.pop(0)
            self.server.connections += 1
            with contextlib.suppress(OSError):
                self._upstream = _End(socket.socket())
                upstream = self._upstream.socket
                upstream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                for option, value in _DEAD_PEER.items():
                    upstream.setsockopt(socket.IPPROTO_TCP, option, value)
                if upstream.connect_ex(self.server.address) in (0, errno.EINPROGRESS):
                    self._connecting_since = now
                    self._watch(self._upstream, selectors.EVENT_WRITE)
                    return
        self.reset()

    def leave_server(self, now: float) -> None:
        """Give up an ejected server. A client that has not been connected yet notices nothing."""
        if self._is_connected:
            self.reset()
        else:
            self.try_next_server(now)

    def give_up_slow_server(self, now: float) -> None:
        if not self._is_connected and self._untried and now - self._connecting_since >= _CONNECT_SECONDS:
            self.try_next_server(now)

    def handle(self, ready: object, events: int, now: float) -> None:
        """Act on the selector's report that the socket `ready` can be read or written."""
        client, upstream = self._client, self._upstream
        if upstream is None or ready not in (client.socket, upstream.socket):  # closed since the selector reported it
            return
        if not self._is_connected:
            if upstream.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                self.try_next_server(now)
                return
            self._is_connected = True
        end, other = (client, upstream) if ready is client.socket else (upstream, client)
        try:
            if events & selectors.EVENT_WRITE:
                _send(end)
            if events & selectors.EVENT_READ:
                _forward(end, other)
        except OSError:
            self.reset()
            return
        if client.has_ended and upstream.has_ended:
            self._close()
        else:
            self._watch(client, _wanted_events(client, upstream))
            self._watch(upstream, _wanted_events(upstream, client))

    def reset(self) -> None:
        """End both connections so that neither peer can take what it has received for a complete message."""
        for end in filter(None, (self._client, self._upstream)):
            with contextlib.suppress(OSError):
                end.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self._close()

    def _close(self) -> None:
        self._close_upstream()
        self._watch(self._client, 0)
        self._client.socket.close()

    def _close_upstream(self) -> None:
        if self._upstream:
            self._watch(self._upstream, 0)
            self._upstream.socket.close()
        if self.server:
            self.server.connections -= 1
        self._upstream = self.server = None

    def _watch(self, end: _End, events: int) -> None:
        if events == end.events:
            return
        if end.events:
            self._selector.unregister(end.socket)
        if events:
            self._selector.register(end.socket, events, self)
        end.events = events


def _wanted_events(end: _End, other: _End) -> int:
    events = selectors.EVENT_WRITE if end.unsent else 0
    if not (end.has_ended or other.unsent):
        events |= selectors.EVENT_READ
    return events


def _forward(source: _End, target: _End) -> None:
    try:
        data = source.socket.recv(_CHUNK)
    except BlockingIOError:
        return
    if data:
        target.unsent += data
        _send(target)
    else:
        source.has_ended = True
        target.socket.shutdown(socket.SHUT_WR)


def _send(end: _End) -> None:
    if end.unsent:
        with contextlib.suppress(BlockingIOError):
            end.unsent = end.unsent[end.socket.send(end.unsent) :]
