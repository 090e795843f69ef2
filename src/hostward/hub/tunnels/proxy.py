"""An HTTP proxy on loopback, by which this process's own Kubernetes clients take the tunnel."""

import asyncio
import base64
import contextlib
import hmac
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable

from hostward.api.meta import Key
from hostward.base.errors import HostwardError
from hostward.base.supervise import cancel
from hostward.link.streams import Pipe, Socket, splice

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

_LOGIN = re.compile(rb"\r\nProxy-Authorization: Basic ([A-Za-z0-9+/]+=*)\r\n", re.IGNORECASE)


@contextlib.asynccontextmanager
async def on_loopback(handle: Handler, port: int = 0) -> AsyncIterator[int]:
    """Serve connections on loopback, and yield the port. Open connections end with the block."""
    handlers: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            await handle(reader, writer)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handlers.add(task := asyncio.create_task(serve(reader, writer)))
        task.add_done_callback(handlers.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", port)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        await cancel(*handlers)


class Proxy:
    """The proxy. The user name in a request says which cluster is meant, and the requested address is ignored."""

    def __init__(self) -> None:
        self._password = secrets.token_hex(16)
        self._port = 0

    def url_for(self, cluster: Key) -> str:
        return f"http://{cluster.namespace}.{cluster.name}:{self._password}@127.0.0.1:{self._port}"

    @contextlib.asynccontextmanager
    async def serving(self, dial: Callable[[Key], Awaitable[Pipe]]) -> AsyncIterator[None]:
        async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            login = _LOGIN.search(await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 10))
            user, _, password = base64.b64decode(login[1] if login else b"").partition(b":")
            if not hmac.compare_digest(password, self._password.encode()):
                return writer.write(_answer(407, "No such login"))
            try:
                pipe = await dial(Key(*user.decode().split(".", 1)))
            except HostwardError as error:
                return writer.write(_answer(502, str(error)))
            writer.write(_answer(200, "OK"))
            return await splice(Socket(reader, writer), pipe)

        async with on_loopback(handle) as self._port:
            yield


def _answer(status: int, reason: str) -> bytes:
    return f"HTTP/1.1 {status} {re.sub(r'[^ -~]+', ' ', reason)[:1000]}\r\n\r\n".encode()
