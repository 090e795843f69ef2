"""One HTTP exchange with an API server: credentials, time limit, and the retries that the server asks for.

It follows no redirect and takes nothing from the environment. It does not throttle: the server's fairness does.
"""

import asyncio
import contextlib
import os
import ssl
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from hostward import __version__
from hostward.base.errors import describe
from hostward.kube.access import Access
from hostward.kube.address_guard import guarded_socket
from hostward.kube.errors import KubeError, Unreachable, api_error
from hostward.kube.identity import Identity, IdentitySource

_RETRIES = 10
_LONGEST_RETRY_AFTER = 10
_REFUSAL_LIMIT = 2**20
_GIVEN_UP = "it had not answered when the connection was given up"
_IN_FLIGHT = 32  # more only slows the server down


@dataclass(frozen=True)
class Request:
    """One request to an API server."""

    method: str
    path: str
    params: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = field(default=None, repr=False)
    content_type: str = "application/json"
    watch_seconds: float = 0
    """For a watch, how long it may stay open."""
    patient: bool = True
    """Whether to wait and ask again when the server says to."""


class Transport:
    """Sends requests over one pool of connections."""

    def __init__(self, access: Access, before_write: Callable[[], None] | None, timeout: float) -> None:
        self.identities = IdentitySource(access)
        self._access = access
        self._before_write = before_write
        self._timeout = timeout
        self._slots = asyncio.Semaphore(_IN_FLIGHT)
        self._session: aiohttp.ClientSession | None = None
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        if self._session:
            await self._session.close()

    async def exchange(self, request: Request) -> AsyncGenerator[bytes, None]:
        """Yield an empty piece once the server has accepted the request, then the answer as it arrives."""
        retries, renewed = 0, False
        while True:
            identity = await self.identities.current()
            try:
                async with contextlib.AsyncExitStack() as stack:
                    response = await self._open(request, identity, stack)
                    if response.status < 300:
                        yield b""
                        async for piece in response.content.iter_any():
                            yield piece
                        return
                    refusal = api_error(await _head_of(response), response.status)
                    refusal.server = self._access.server
            except (aiohttp.ClientError, OSError, ValueError) as error:
                raise self._unreachable(error) from None
            wait = response.headers.get("Retry-After", "")[:9] if request.patient else ""
            if refusal.code == 401 and not renewed and await self.identities.renewed(identity):
                renewed = True
            elif (refusal.code == 429 or refusal.code >= 500) and wait.isdecimal() and retries < _RETRIES:
                retries += 1
                await asyncio.sleep(min(int(wait), _LONGEST_RETRY_AFTER))
            else:
                try:
                    raise refusal
                finally:
                    del refusal  # or this frame and the error hold each other, and all the callers' data, until a GC

    async def server_certificate(self) -> bytes:
        """Give the server's certificate in DER, or nothing if it shows none."""
        # With no version, the server first waits for its cache to be current, which takes seconds on an old etcd.
        params = {"watch": "true", "resourceVersion": "0", "fieldSelector": "metadata.name=-"}
        request = Request("GET", "/api/v1/nodes", params)
        try:
            async with contextlib.AsyncExitStack() as stack:  # a watch, since a finished answer has no connection
                connection = (await self._open(request, await self.identities.current(), stack)).connection
                tls = connection.transport.get_extra_info("ssl_object") if connection and connection.transport else None
                return (tls and tls.getpeercert(binary_form=True)) or b""
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._unreachable(error) from None

    async def channels(self, path: str, query: Sequence[tuple[str, str]]) -> dict[int, bytes]:
        """Read a Kubernetes WebSocket to its end, by channel. That is how a command is run in a pod."""
        access, identity, received = self._access, await self.identities.current(), defaultdict[int, bytes](bytes)
        if self._before_write:
            self._before_write()
        try:
            async with (
                asyncio.timeout(2 * self._timeout),
                self._connected().ws_connect(
                    URL(f"{access.server}{path}?{urlencode(query)}", encoded=True),
                    protocols=["v4.channel.k8s.io"],
                    headers=[*identity.headers.items(), *access.impersonation],
                    ssl=identity.context,
                    server_hostname=access.tls_server_name or None,
                    proxy=access.proxy_url or None,
                ) as socket,
            ):
                async for message in socket:
                    if message.type is aiohttp.WSMsgType.BINARY and message.data:
                        received[message.data[0]] += message.data[1:]
                    if sum(map(len, received.values())) > _REFUSAL_LIMIT:
                        raise KubeError(f"The answer is over the limit of {_REFUSAL_LIMIT >> 20} MiB.")
        except aiohttp.WSServerHandshakeError as error:
            raise api_error(b"", error.status) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._unreachable(error) from None
        return received

    def _unreachable(self, error: Exception) -> Unreachable:
        if self._access.tunnelled and isinstance(error, aiohttp.ClientHttpProxyError):
            return self._failure(f"Cannot reach the API server through the tunnel. {error.message}")
        # Closing a client ends its open requests, and aiohttp then speaks of its own "connector".
        cause = _GIVEN_UP if self._closed else _cause(error).rstrip(".")
        return self._failure(f"Cannot reach the API server at {self._access.server}: {cause}.")

    def _failure(self, message: str) -> Unreachable:
        failure = Unreachable(message)
        failure.server = self._access.server
        return failure

    async def _open(
        self, request: Request, identity: Identity, stack: contextlib.AsyncExitStack
    ) -> aiohttp.ClientResponse:
        access = self._access
        query = urlencode({name: value for name, value in request.params.items() if value})
        headers = [*identity.headers.items(), *access.impersonation]
        if request.body is not None:
            headers.append(("Content-Type", request.content_type))
        if not request.watch_seconds:
            # The queue has its own time limit. Otherwise each request in a long queue would be sent with no time left.
            try:
                async with asyncio.timeout(self._timeout):
                    await stack.enter_async_context(self._slots)
            except TimeoutError:
                raise self._failure(f"The API server at {access.server} is still busy with earlier requests.") from None
        async with asyncio.timeout(self._timeout):
            if self._before_write and request.method != "GET":
                self._before_write()
            sending = self._connected().request(
                request.method,
                URL(f"{access.server}{request.path}{'?' if query else ''}{query}", encoded=True),
                data=request.body,
                headers=headers,
                ssl=identity.context,
                server_hostname=access.tls_server_name or None,
                proxy=access.proxy_url or None,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=request.watch_seconds or self._timeout),
            )
            return await stack.enter_async_context(sending)

    def _connected(self) -> aiohttp.ClientSession:
        if self._closed:
            raise KubeError(f"The client for {self._access.server} is closed.")
        if self._session is None:
            factory = guarded_socket if self._access.untrusted else None
            agent = f"hostward/{__version__}"
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, socket_factory=factory),
                headers={"Accept": "application/json, */*", "Accept-Encoding": "identity", "User-Agent": agent},
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                middlewares=(_no_redirect,),
            )
        return self._session


async def _no_redirect(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Refuse a redirect in a WebSocket's handshake, which aiohttp would follow."""
    response = await send(request)
    if 300 <= response.status < 400 and "Upgrade" in request.headers:
        response.close()
        raise api_error(b"", response.status)
    return response


async def _head_of(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readexactly(_REFUSAL_LIMIT)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial


def _cause(error: Exception) -> str:
    """Describe a network error. aiohttp's own messages can hold a proxy's password or another server's bytes."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        problem = getattr(error.certificate_error, "verify_message", "") or "not valid"
        return f"its certificate is not trusted ({problem})"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "its answer is not HTTP"
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
        return "it closed the connection"
    if isinstance(error, ValueError):
        return "the address, the proxy or a header is not valid"
    prefix = "the proxy: " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    if isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    if isinstance(error, ssl.SSLError):
        return f"{prefix}TLS failed ({getattr(error, 'reason', '')})"
    if isinstance(error, ConnectionError) and error.errno:
        return prefix + os.strerror(error.errno).lower()
    return prefix + (getattr(error, "strerror", None) or describe(error))
