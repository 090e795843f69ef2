"""Serves one handler on one HTTP port, without the cost of aiohttp's router."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from aiohttp import web

from hostward.http_server import Connection, Limits, accepting, listen

SILENCE_LIMIT = 10.0
"""The seconds that a new connection gets to make its first request."""
IDLE_LIMIT = 75.0
"""The seconds that a connection may be idle between two requests."""


@contextlib.asynccontextmanager
async def listening(
    handler: Callable[[web.BaseRequest], Awaitable[web.Response]], host: str, port: int, limit: int
) -> AsyncIterator[int]:
    """Serve at most `limit` connections for the length of a block, and give the port.

    An empty `host` is every address.
    """

    def handle(request: web.BaseRequest) -> Awaitable[web.Response]:
        assert isinstance(request.protocol, Connection)
        request.protocol.stop_deadline()
        return handler(request)

    server = web.Server(handle, handler_cancellation=True)  # so that a client that hangs up ends its waiting request
    listener = listen(host, port)
    try:
        async with accepting(listener, server, Limits(limit, SILENCE_LIMIT, IDLE_LIMIT)):
            yield listener.getsockname()[1]
    finally:
        server.pre_shutdown()
        await server.shutdown(1)
