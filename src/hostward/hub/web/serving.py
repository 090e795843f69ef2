"""Serving an aiohttp application with bounds on connections that have not yet asked for anything."""

import asyncio
import contextlib
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from hostward.base.errors import HostwardError
from hostward.base.net import host_port

log = logging.getLogger(__name__)
# Anyone can send what is not HTTP, and the report of it would quote the request's headers.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

BODY_LIMIT = 1024 * 1024
CONNECTION_LIMIT = 4096
IDLE_LIMIT = 10.0


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


@contextlib.asynccontextmanager
async def serving(
    routes: list[web.RouteDef], host: str, port: int, flag: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    loop = asyncio.get_running_loop()
    silent: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    @web.middleware
    async def heard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if timer := silent.pop(request.protocol, None):
            timer.cancel()
        return await handler(request)

    app = web.Application(middlewares=[heard], client_max_size=BODY_LIMIT)
    app.add_routes(routes)
    runner = web.AppRunner(app, logger=log, access_log=None, keepalive_timeout=IDLE_LIMIT, shutdown_timeout=1)
    await runner.setup()

    def drop(connection: web.RequestHandler) -> None:
        del silent[connection]
        connection.force_close()

    def accept() -> asyncio.Protocol:
        assert runner.server is not None
        if max(len(silent), len(runner.server.connections)) >= CONNECTION_LIMIT:
            return _HangUp()
        connection = runner.server()
        silent[connection] = loop.call_later(IDLE_LIMIT, drop, connection)
        return connection

    try:
        patience = IDLE_LIMIT if tls else None
        server = await loop.create_server(
            accept, sock=_listen(host, port, flag), ssl=tls, ssl_handshake_timeout=patience, backlog=1024
        )
        with contextlib.closing(server):
            yield
    finally:
        await runner.cleanup()


def _listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise HostwardError(f"Cannot listen on {host_port(host, port)}: {cause}. Choose another {flag}.") from None
