"""Carries a stream of the tunnel as a WebSocket on the hub's HTTPS port, for another replica or the CLI."""

import asyncio
import contextlib
import ssl
from collections.abc import Mapping

import aiohttp
import msgspec
from aiohttp import web

from hostward.api.meta import Key
from hostward.base.errors import HostwardError, describe
from hostward.base.json_text import decode_json
from hostward.link.streams import PIECE
from hostward.wire.broker import ErrorResponse
from hostward.wire.token import SERVER_NAME

HEARTBEAT = 30.0
MESSAGE_LIMIT = 4 * PIECE


def path_of(cluster: Key) -> str:
    return f"/v1/namespaces/{cluster.namespace}/clusters/{cluster.name}/tunnel"


class WebSocket:
    """A WebSocket with the interface of a tunnel's stream."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse | web.WebSocketResponse) -> None:
        self._socket = socket
        self.closed = asyncio.Event()
        """Once this is set, the code that opened the WebSocket closes it."""

    async def read(self) -> bytes:
        message = await self._socket.receive()
        return bytes(message.data) if message.type is aiohttp.WSMsgType.BINARY else b""

    async def write(self, data: bytes) -> None:
        await self._socket.send_bytes(data)

    def close(self) -> None:
        self.closed.set()


class _Dialled(WebSocket):
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, opened: contextlib.AsyncExitStack) -> None:
        super().__init__(socket)
        self._closer = asyncio.create_task(self._close_when_asked(opened))

    async def _close_when_asked(self, opened: contextlib.AsyncExitStack) -> None:
        async with opened:
            await self.closed.wait()


async def open_pipe(url: str, tls: ssl.SSLContext, headers: Mapping[str, str]) -> WebSocket:
    async with contextlib.AsyncExitStack() as stack:
        session = await stack.enter_async_context(aiohttp.ClientSession(middlewares=(_raise_hubs_message,)))
        opening = session.ws_connect(
            url, ssl=tls, headers=headers, server_hostname=SERVER_NAME, heartbeat=HEARTBEAT, max_msg_size=MESSAGE_LIMIT
        )
        try:
            return _Dialled(await stack.enter_async_context(opening), stack.pop_all())
        except (aiohttp.ClientError, ssl.SSLError) as error:
            raise HostwardError(f"The hub's HTTPS port cannot be reached: {describe(error)}") from None


async def _raise_hubs_message(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    response = await send(request)
    if response.status == 101:
        return response
    try:
        raise HostwardError(decode_json(await response.read(), type=ErrorResponse).message)
    except msgspec.MsgspecError:
        raise HostwardError(f"The hub answered HTTP {response.status}.") from None
