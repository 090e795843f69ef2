"""Serves HTTP to callers that may be anyone, with limits on their number and on how long they may stay silent.

The hub's ports and the node-state server both use this. aiohttp has no such limits of its own.
"""

import asyncio
import contextlib
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass

from aiohttp import web
from aiohttp.http import HttpProcessingError

from hostward.base.errors import HostwardError
from hostward.base.fair_limiter import FairLimiter
from hostward.base.net import host_port
from hostward.base.supervise import cancel, running

_BACKLOG = 4096
_CALLERS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionResetError)

log = logging.getLogger(__name__)
# Anyone can send what is not HTTP or hang up half way. A report of that could fill the log, or quote a secret header.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CALLERS_FAULTS)))


class PortError(HostwardError):
    """A port cannot be listened on."""


@dataclass(frozen=True)
class Limits:
    """The limits of one port."""

    connections: int
    """How many connections may be open. They are shared out fairly among the callers' addresses."""
    deadline: float
    """The seconds after which `Connection.start_deadline` hangs up. Each new connection starts with a deadline."""
    keepalive: float
    """The seconds for which a connection may be idle between two requests."""


class Connection(web.RequestHandler):
    """One caller's connection. A handler finds it in `request.protocol`, and must stop its deadline."""

    def __init__(
        self, server: web.Server, limits: Limits, limiter: FairLimiter, accepted: socket.socket | None = None
    ) -> None:
        """`accepted` is the socket of a connection that has yet to make its TLS handshake."""
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            logger=log,
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=limits.keepalive,
            auto_decompress=False,  # or a stranger's few bytes could take a MiB of memory
        )
        self._limits = limits
        self._limiter = limiter
        self._accepted = accepted
        self._address: str | None = None
        self._deadline: asyncio.TimerHandle | None = None

    def admit(self, address: str) -> bool:
        """Take one of the port's connections for this address and start the deadline, or say that none is free."""
        if not self._limiter.take(address, self.hang_up):
            return False
        self._address = address
        self.start_deadline()
        return True

    def release(self) -> None:
        """Undo `admit`. This is safe to repeat."""
        self.stop_deadline()
        if self._address is not None:
            self._limiter.leave(self._address, self.hang_up)

    def hang_up(self) -> None:
        """End the connection at once. This works below TLS, so also during the handshake, and waits for no answer."""
        if self._accepted:
            with contextlib.suppress(OSError):
                self._accepted.shutdown(socket.SHUT_RDWR)
        if self.transport:
            self.transport.abort()

    def start_deadline(self) -> None:
        """Hang up unless `stop_deadline` is called in time. A deadline that is running is not extended."""
        if self._deadline is None:
            self._deadline = asyncio.get_running_loop().call_later(self._limits.deadline, self.hang_up)

    def stop_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self._address is None:
            address, *_ = transport.get_extra_info("peername") or ("",)
            if not self.admit(address):
                self.hang_up()

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self.release()


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket, or raise PortError. An empty `host` means every address."""
    host = host or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such address"
        raise PortError(f"Cannot listen on {host_port(host, port)}: {cause}.") from None


@contextlib.asynccontextmanager
async def accepting(
    listener: socket.socket, server: web.Server, limits: Limits, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Accept connections for the length of a block, and then close the listener. The caller shuts `server` down."""
    limiter = FairLimiter(limits.connections)
    if tls:
        with listener:
            async with running(_accept_with_tls(listener, server, limits, limiter, tls)):
                yield
        return
    loop = asyncio.get_running_loop()
    plain = await loop.create_server(lambda: Connection(server, limits, limiter), sock=listener, backlog=_BACKLOG)
    try:
        yield
    finally:
        plain.close()


async def _accept_with_tls(
    listener: socket.socket, server: web.Server, limits: Limits, limiter: FairLimiter, tls: ssl.SSLContext
) -> None:
    """Admit each caller before its handshake. The loop's own server would tell the caller's address only after that."""
    loop = asyncio.get_running_loop()
    handshakes: set[asyncio.Task[None]] = set()

    async def shake_hands(accepted: socket.socket, address: str) -> None:
        connection = Connection(server, limits, limiter, accepted)
        if not connection.admit(address):
            accepted.close()
            return
        try:
            await loop.connect_accepted_socket(lambda: connection, accepted, ssl=tls)
        except OSError:
            connection.release()
        except BaseException:
            connection.release()
            raise

    listener.setblocking(False)
    try:
        while True:
            try:
                accepted, (address, *_) = await loop.sock_accept(listener)
            except OSError:  # no file descriptor is free, or the caller has gone
                await asyncio.sleep(0.1)
            else:
                task = asyncio.create_task(shake_hands(accepted, address))
                handshakes.add(task)
                task.add_done_callback(handshakes.discard)
    finally:
        await cancel(*handshakes)
