"""Serves an aiohttp application on one of the hub's ports, and reads request bodies within a limit."""

import contextlib
import ssl
import zlib
from collections.abc import AsyncIterator, Sequence

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from hostward.http_server import Connection, Limits, PortError, accepting, listen

BODY_LIMIT = 1024 * 1024
CONNECTION_LIMIT = 4096
IDLE_LIMIT = 10.0
"""For the whole of a first request, with TLS and its body; and then for each one's head, and for its body."""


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
    assert isinstance(request.protocol, Connection)
    request.protocol.start_deadline()
    request.content.on_eof(request.protocol.stop_deadline)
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
        try:
            listener = listen(host, port)
        except PortError as error:
            raise PortError(f"{error} Choose another {flag}.") from None
        async with accepting(listener, runner.server, Limits(CONNECTION_LIMIT, IDLE_LIMIT, IDLE_LIMIT), tls):
            yield
    finally:
        await runner.cleanup()
