"""One HTTP port with one handler, and bounds on its connections."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError

from hostward.base.errors import HostwardError
from hostward.base.fair_limiter import Evict, FairLimiter
from hostward.base.net import host_port

SILENCE_LIMIT = 10.0
"""For a new connection to ask for something."""
IDLE_LIMIT = 75.0
"""Between one request and the next."""

log = logging.getLogger(__name__)
# What is not HTTP gets a 400. A traceback for each would let any client fill the log.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class PortError(HostwardError):
    """A port cannot be listened on."""


class _Connections(web.Server):
    def __init__(self, handler: Callable[[web.BaseRequest], Awaitable[web.Response]], limit: int) -> None:
        # With handler_cancellation, a client that hangs up takes its held request with it.
        super().__init__(
            self._heard, handler_cancellation=True, access_log=None, logger=log, keepalive_timeout=IDLE_LIMIT
        )
        self._handler = handler
        self._places = FairLimiter(limit)
        self._holders: dict[web.RequestHandler, tuple[str, Evict]] = {}
        self._silent: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        address = (transport.get_extra_info("peername") or ("",))[0]
        holder = self._holders[handler] = address, transport.abort  # closing would wait for a client that never reads
        if self._places.take(*holder):
            self._silent[handler] = asyncio.get_running_loop().call_later(SILENCE_LIMIT, handler.force_close)
        else:
            transport.abort()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._places.leave(*self._holders.pop(handler))
        if timer := self._silent.pop(handler, None):
            timer.cancel()

    def _heard(self, request: web.BaseRequest) -> Awaitable[web.Response]:
        if self._silent and (timer := self._silent.pop(request.protocol, None)):
            timer.cancel()
        return self._handler(request)


@contextlib.asynccontextmanager
async def listening(
    handler: Callable[[web.BaseRequest], Awaitable[web.Response]], host: str, port: int, limit: int
) -> AsyncIterator[int]:
    """Gives the port. An empty `host` is every address. At most `limit` connections are shared out by address."""
    connections, listener = _Connections(handler, limit), _listen(host, port)
    server = await asyncio.get_running_loop().create_server(connections, sock=listener, backlog=4096)
    try:
        yield listener.getsockname()[1]
    finally:
        server.close()
        connections.pre_shutdown()
        await connections.shutdown(1)


def _listen(host: str, port: int) -> socket.socket:
    host = host or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such address"
        raise PortError(f"Cannot listen on {host_port(host, port)}: {cause}.") from None
