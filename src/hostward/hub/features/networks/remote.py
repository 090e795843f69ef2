"""A client of another hub's network broker."""

import ssl
from typing import Self, TypeVar

import aiohttp
import msgspec

from hostward.api.networks import NetworkBroker
from hostward.base.errors import InputError, describe
from hostward.base.json_text import decode_json
from hostward.base.text import printable, shortened
from hostward.kube.address_guard import guarded_socket
from hostward.kube.tls import tls_context
from hostward.wire import broker as messages
from hostward.wire.broker import Code, ErrorResponseNetdef, Refusal
from hostward.wire.token import SERVER_NAME

T = TypeVar("T")

ANSWER_LIMIT = 16 * 2**20
_TIMEOUT_SECONDS = 30


class RemoteBrokerSession:
    """Sends the requests of a `BrokerSession` to another hub over HTTPS."""

    def __init__(self, broker: NetworkBroker, token: str, network: str) -> None:
        self._name = broker.name
        self._url = broker.spec.url.rstrip("/")
        self._network = network
        try:
            tls = tls_context(broker.spec.certificate.encode())
        except InputError:
            raise _bad_certificate(f"The certificate of the broker {broker.name} is not in PEM form.") from None
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, socket_factory=guarded_socket),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=aiohttp.ClientTimeout(total=_TIMEOUT_SECONDS, connect=5),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def challenge(self, request: messages.GetChallengeRequest) -> messages.GetChallengeResponse:
        return await self._call("POST", "challenges", messages.GetChallengeResponse, request)

    async def pools(self) -> messages.GetPoolListResponse:
        return await self._call("GET", "pools", messages.GetPoolListResponse)

    async def bind(self, request: messages.PoolRequest) -> ErrorResponseNetdef:
        return await self._call("POST", "pools", ErrorResponseNetdef, request)

    async def unbind(self, poolname: str) -> ErrorResponseNetdef:
        return await self._call("DELETE", f"pools/{poolname}", ErrorResponseNetdef)

    async def members(self, poolname: str) -> messages.MemberList:
        return await self._call("GET", f"pools/{poolname}/members", messages.MemberList)

    async def change_members(self, poolname: str, request: messages.MembersRequest) -> messages.MembersResponse:
        return await self._call("PATCH", f"pools/{poolname}/members", messages.MembersResponse, request)

    async def relay(self, team: str) -> messages.DhcpServerIpRequest:
        return await self._call("GET", f"teams/{team}/dhcp-server", messages.DhcpServerIpRequest)

    async def set_relay(self, team: str, request: messages.DhcpServerIpRequest) -> ErrorResponseNetdef:
        return await self._call("PUT", f"teams/{team}/dhcp-server", ErrorResponseNetdef, request)

    async def _call(self, method: str, path: str, shape: type[T], body: object = None) -> T:
        url = f"{self._url}/v1/networks/{self._network}/{path}"
        data = None if body is None else msgspec.json.encode(body)
        who = f"The broker {self._name} at {self._url}"
        answer = bytearray()
        try:
            sent = self._session.request(method, url, data=data, server_hostname=SERVER_NAME, allow_redirects=False)
            async with sent as response:
                async for piece in response.content.iter_any():
                    answer += piece
                    if len(answer) > ANSWER_LIMIT:
                        raise Refusal(0, f"{who} gave an answer over the limit of {ANSWER_LIMIT >> 20} MiB.")
            if response.status == 200:
                return decode_json(answer, type=shape)
            error = decode_json(answer, type=ErrorResponseNetdef)
        except ssl.SSLCertVerificationError:
            raise _bad_certificate(f"{who} showed a certificate that is not from the pinned one.") from None
        except (aiohttp.ClientError, OSError, TimeoutError) as problem:
            raise Refusal(0, f"{who} cannot be reached: {describe(problem)}") from None
        except msgspec.MsgspecError:
            raise Refusal(0, f"{who} gave an answer that is not a broker's (HTTP {response.status}).") from None
        raise Refusal(response.status, printable(shortened(error.message, 1000)), error.code)


def _bad_certificate(message: str) -> Refusal:
    return Refusal(0, message, Code.CHECK_CERTIFICATE_ERROR)
