"""Serving an aiohttp application to callers that may be anyone, with bounds on their number and their time."""

import asyncio
import contextlib
import logging
import os
import socket
import ssl
import zlib
from collections.abc import AsyncIterator, Sequence

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler, Middleware

from hostward.base.errors import HostwardError
from hostward.base.fair_limiter import FairLimiter
from hostward.base.net import host_port
from hostward.base.supervise import cancel, running

BODY_LIMIT = 1024 * 1024
CONNECTION_LIMIT = 4096
IDLE_LIMIT = 10.0
"""For the whole of a first request, with TLS and its body; and then for each one's head, and for its body."""
_CALLERS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionResetError)

log = logging.getLogger(__name__)
# Anyone can send what is not HTTP or hang up half way, and the report of it might quote the request's headers.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CALLERS_FAULTS)))


class _Connection(web.RequestHandler):
    def __init__(self, server: web.Server, accepted: socket.socket) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            logger=log,
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=IDLE_LIMIT,
            auto_decompress=False,  # or a stranger's few bytes could hold a MiB; see read_body
        )
        self.ended = asyncio.Event()
        self._accepted = accepted
        self._deadline: asyncio.TimerHandle | None = None

    def hang_up(self) -> None:
        """Below TLS, so that it works during the handshake, and waits for no answer."""
        with contextlib.suppress(OSError):
            self._accepted.shutdown(socket.SHUT_RDWR)
        if self.transport:
            self.transport.abort()

    def start_clock(self) -> None:
        self._deadline = self._deadline or asyncio.get_running_loop().call_later(IDLE_LIMIT, self.hang_up)

    def stop_clock(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self.ended.set()


async def read_body(request: web.Request) -> bytes:
    """Unpacked, if it came compressed. Call it only for a caller who is known."""
    body, encoding = await request.read(), request.headers.get("Content-Encoding", "").strip().lower()
    if not body or encoding not in ("gzip", "deflate"):
        return body
    is_bare = encoding == "deflate" and body[0] & 15 != 8  # some clients leave zlib's header out
    unpacker = zlib.decompressobj(-15 if is_bare else 47)
    with contextlib.suppress(zlib.error):
        body = unpacker.decompress(body, BODY_LIMIT + 1)
    if len(body) > BODY_LIMIT:
        raise web.HTTPRequestEntityTooLarge(BODY_LIMIT, len(body))
    if not unpacker.eof or unpacker.unused_data:
        raise msgspec.DecodeError(f"it is not one whole piece of {encoding}")
    return body


@web.middleware
async def _in_time(request: web.Request, handler: Handler) -> web.StreamResponse:
    assert isinstance(request.protocol, _Connection)
    request.protocol.start_clock()
    request.content.on_eof(request.protocol.stop_clock)
    return await handler(request)


@contextlib.asynccontextmanager
async def serving(
    routes: list[web.RouteDef],
    host: str,
    port: int,
    flag: str,
    tls: ssl.SSLContext | None = None,
    middlewares: Sequence[Middleware] = (),
) -> AsyncIterator[None]:
    app = web.Application(middlewares=[_in_time, *middlewares], client_max_size=BODY_LIMIT)
    app.add_routes(routes)
    runner = web.AppRunner(app, shutdown_timeout=1)
    await runner.setup()
    assert runner.server is not None
    try:
        with _listen(host, port, flag) as listener:
            async with running(_accept(listener, runner.server, tls)):
                yield
    finally:
        await runner.cleanup()


async def _accept(listener: socket.socket, server: web.Server, tls: ssl.SSLContext | None) -> None:
    """Not by the loop's own server, which tells a caller's address only after it has spent a TLS handshake on it."""
    loop, places, tasks = asyncio.get_running_loop(), FairLimiter(CONNECTION_LIMIT), set[asyncio.Task[None]]()

    async def attend(accepted: socket.socket, address: str) -> None:
        connection = _Connection(server, accepted)
        if not places.take(address, connection.hang_up):
            return accepted.close()
        try:
            connection.start_clock()
            with contextlib.suppress(OSError):
                await loop.connect_accepted_socket(lambda: connection, accepted, ssl=tls)
                await connection.ended.wait()
        finally:
            connection.stop_clock()
            places.leave(address, connection.hang_up)

    listener.setblocking(False)
    try:
        while True:
            try:
                accepted, (address, *_) = await loop.sock_accept(listener)
            except OSError:  # no file is free, or the caller has gone
                await asyncio.sleep(0.1)
            else:
                tasks.add(task := asyncio.create_task(attend(accepted, address)))
                task.add_done_callback(tasks.discard)
    finally:
        await cancel(*tasks)


def _listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise HostwardError(f"Cannot listen on {host_port(host, port)}: {cause}. Choose another {flag}.") from None
