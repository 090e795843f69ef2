"""Opens one connection to a hub: TLS with the token's CA, followed by a proof of the agent's key."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable
from typing import Any

import grpc
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hostward.base.errors import HostwardError
from hostward.link.proxy import channel_options
from hostward.wire import link_pb2 as pb
from hostward.wire import protocol
from hostward.wire.token import SERVER_NAME, HubAddress

HANDSHAKE_TIMEOUT = 60.0
_GRPC_PREAMBLE = re.compile(r"^.*Failed to connect to remote host: (getsockopt\(SO_ERROR\): )?")


class LinkDown(HostwardError):
    """The hub could not be reached, or the connection ended."""


class Refused(HostwardError):
    """The hub was reached, and refused the agent."""

    def __init__(self, refusal: pb.Refusal) -> None:
        super().__init__(refusal.message)
        self.reason = refusal.reason


class Connection:
    """The gRPC stream of one connection."""

    def __init__(self, channel: grpc.aio.Channel, hub: HubAddress) -> None:
        self._hub = hub
        self._writing = asyncio.Lock()
        self._call: Any = channel.stream_stream(
            f"/{protocol.SERVICE}/{protocol.METHOD}", pb.AgentMessage.SerializeToString, pb.HubMessage.FromString
        )()

    async def send(self, message: pb.AgentMessage) -> None:
        """Send a message if the stream is open. Errors are left to `receive`, which may have a refusal to report."""
        async with self._writing:
            with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
                await self._call.write(message)

    async def receive(self) -> pb.HubMessage:
        """Return the next message. This answers pings, and raises a refusal."""
        while True:
            try:
                message: pb.HubMessage = await self._call.read()
            except grpc.aio.AioRpcError as error:
                raise LinkDown(_explain(error.details() or "", self._hub)) from None
            if not isinstance(message, pb.HubMessage):
                raise LinkDown(f"The hub at {self._hub.link} closed the connection.")
            if message.HasField("refusal"):
                raise Refused(message.refusal)
            if not message.HasField("ping"):
                return message
            await self.send(pb.AgentMessage(pong=message.ping))


@contextlib.asynccontextmanager
async def connect(
    hub: HubAddress, key: Ed25519PrivateKey, introduce: Callable[[], pb.Proof], proxy: str | None = None
) -> AsyncIterator[tuple[Connection, pb.Admission]]:
    """Connect, and yield the connection with its admission.

    `introduce` returns the proof, without the key and the signature.
    """
    async with _channel(hub, proxy) as channel:
        connection = Connection(channel, hub)
        async with _in_time(hub):
            nonce = await _challenge(connection)
            proof = introduce()
            proof.public_key = key.public_key().public_bytes_raw()
            proof.signature = key.sign(protocol.statement(hub.ca_fingerprint, nonce, proof.public_key))
            await connection.send(pb.AgentMessage(proof=proof))
            admission = (await connection.receive()).admission
        yield connection, admission


async def probe(hub: HubAddress, proxy: str | None = None) -> None:
    """Raise unless the hub answers at this address.

    No key is sent, so the agent's existing connection is not replaced.
    """
    async with _channel(hub, proxy) as channel, _in_time(hub):
        await _challenge(Connection(channel, hub))


def _channel(hub: HubAddress, proxy: str | None) -> grpc.aio.Channel:
    options = [
        *protocol.CHANNEL_OPTIONS,
        ("grpc.ssl_target_name_override", SERVER_NAME),
        ("grpc.use_local_subchannel_pool", 1),  # a new attempt must not inherit an old one's backoff
        ("grpc.service_config_disable_resolution", 1),
        *channel_options(proxy),
    ]
    return grpc.aio.secure_channel(f"dns:///{hub.link}", grpc.ssl_channel_credentials(hub.ca.encode()), options)


async def _challenge(connection: Connection) -> bytes:
    await connection.send(pb.AgentMessage(hello=pb.Hello(protocol=protocol.VERSION)))
    return (await connection.receive()).challenge.nonce


@contextlib.asynccontextmanager
async def _in_time(hub: HubAddress) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(HANDSHAKE_TIMEOUT):
            yield
    except TimeoutError:
        raise LinkDown(f"The hub at {hub.link} did not answer within {HANDSHAKE_TIMEOUT:.0f}s.") from None


def _explain(details: str, hub: HubAddress) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in details or "verification failed" in details.lower():
        return f"The server at {hub.link} is not the hub that made the token: its certificate is from another CA."
    if "proxy returned response code 407" in details:
        return f"The proxy to the hub at {hub.link} does not accept the name and password in https_proxy (HTTP 407)."
    cause = _GRPC_PREAMBLE.sub("", details.rpartition("last error: ")[2])
    return f"No connection to the hub at {hub.link}: {cause}"


def unknown_setting_report(setting: pb.Setting) -> pb.SettingReport:
    """Return the answer to a setting whose name this agent does not know."""
    return pb.SettingReport(
        name=setting.name,
        revision=setting.revision,
        error=protocol.UNKNOWN_SETTING,
        error_code=pb.SettingReport.UNKNOWN_SETTING,
    )
