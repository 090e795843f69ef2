"""Serves the link port: gRPC over TLS, with one stream for each agent."""

import asyncio
import contextlib
import logging
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Callable
from typing import Any

import grpc

from hostward.base import keys
from hostward.base.certs import KeyPair
from hostward.base.errors import HostwardError, describe
from hostward.base.supervise import Job
from hostward.hub.gateway.cluster_agents import ClusterAgents
from hostward.hub.gateway.delivery import Delivery
from hostward.hub.gateway.handshake_limiter import HandshakeLimiter, address_of
from hostward.hub.gateway.presence import HostPresence
from hostward.hub.gateway.protocols import AgentRefused, Registry
from hostward.hub.gateway.session import HostSession, Session
from hostward.hub.gateway.sync_loop import SyncLoop
from hostward.kube.errors import Conflict
from hostward.wire import link_pb2 as pb
from hostward.wire import protocol

PROOF_TIMEOUT = 10.0
CONNECTION_LIMIT = 50_000
SERVER_OPTIONS = [
    *protocol.CHANNEL_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # or it drops agents for pinging, after two minutes
    ("grpc.server.max_pending_requests", CONNECTION_LIMIT),  # or it cancels calls in a burst
    ("grpc.server.max_pending_requests_hard_limit", CONNECTION_LIMIT),
    ("grpc.max_allowed_incoming_connections", CONNECTION_LIMIT),
    ("grpc.server_handshake_timeout_ms", int(PROOF_TIMEOUT * 1000)),
    ("grpc.max_connection_idle_ms", 30_000),  # gRPC checks each busy one as often, which costs CPU at rest
    ("grpc.max_concurrent_streams", 1),
    ("grpc.http2.bdp_probe", 0),  # or what a fast sender may have waiting here grows with its speed
    ("grpc.http2.lookahead_bytes", 2**20),
    ("grpc.so_reuseport", 0),
]

log = logging.getLogger(__name__)
# gRPC reports with a traceback that it could not end a stream which had ended already, and anyone can bring that about.
logging.getLogger("grpc._cython.cygrpc").addFilter(lambda record: not str(record.msg).startswith("ExecuteBatchError"))

_Entered = tuple[Session[Any], Callable[[], Job], Callable[[], Job]]
"""A session, the job that receives its messages, and the job that brings it up to date."""


class _Stream:
    """One agent's gRPC stream. Every failure of the transport is raised as ConnectionError."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._writing = asyncio.Lock()
        self._listened = False
        self.address = address_of(context.peer())

    async def receive(self) -> pb.AgentMessage:
        self._listened = True
        try:
            message = await self._context.read()
        except Exception as error:  # grpc's own errors, or a message that does not parse
            raise ConnectionError from error
        if not isinstance(message, pb.AgentMessage):
            raise ConnectionError
        return message

    async def send(self, message: pb.HubMessage) -> None:
        async with self._writing:
            try:
                await self._context.write(message)
            except Exception as error:
                raise ConnectionError from error

    async def refuse(self, refusal: pb.Refusal) -> None:
        await self.send(pb.HubMessage(refusal=refusal))
        if not self._listened:  # if the stream ends before the agent's Hello is sent, its gRPC drops the refusal
            await self.receive()


class Gateway:
    """Has each agent prove its key, and then keeps it up to date for as long as it stays connected."""

    def __init__(
        self,
        ca_fingerprint: bytes,
        registry: Registry,
        presence: HostPresence,
        delivery: Delivery,
        clusters: ClusterAgents,
    ) -> None:
        self._ca_fingerprint = ca_fingerprint
        self._registry = registry
        self._presence = presence
        self._delivery = delivery
        self._clusters = clusters
        self._handshakes = HandshakeLimiter()
        self._sync_loop = SyncLoop()
        self.refusals: Counter[str] = Counter()
        delivery.on_change(presence.wake)

    @contextlib.asynccontextmanager
    async def listening(self, address: str, tls: KeyPair) -> AsyncIterator[None]:
        """Keep the link port open."""
        handler: Any = grpc.stream_stream_rpc_method_handler(
            self._serve, pb.AgentMessage.FromString, pb.HubMessage.SerializeToString
        )
        service = grpc.method_handlers_generic_handler(protocol.SERVICE, {protocol.METHOD: handler})
        server = grpc.aio.server(handlers=[service], options=SERVER_OPTIONS)
        try:
            server.add_secure_port(address, grpc.ssl_server_credentials([(tls.key, tls.certificate)]))
        except RuntimeError:
            raise HostwardError(f"Cannot listen on {address}. Is it in use? Choose another --link-port.") from None
        await server.start()
        try:
            yield
        finally:
            await server.stop(None)

    async def _serve(self, _: Any, context: Any) -> None:
        stream = _Stream(context)
        try:
            await self._serve_agent(stream)
        except ConnectionError:
            return
        except (HostwardError, TimeoutError) as error:
            # What went wrong in the hub is for its log: the caller may be anyone.
            busy = pb.Refusal(reason=pb.Refusal.BUSY, message="The hub cannot admit this agent just now.")
            refusal = error.refusal if isinstance(error, AgentRefused) else busy
            self.refusals[pb.Refusal.Reason.Name(refusal.reason)] += 1
            quiet = isinstance(error, AgentRefused | Conflict) and refusal.reason == pb.Refusal.BUSY
            log.log(logging.DEBUG if quiet else logging.WARNING, "Refused %s: %s", stream.address, describe(error))
            with contextlib.suppress(ConnectionError, TimeoutError):
                await asyncio.wait_for(stream.refuse(refusal), 2)

    async def _serve_agent(self, stream: _Stream) -> None:
        self._presence.check_open()  # first, since the limiter would count this refusal against the address
        with contextlib.ExitStack() as stack:
            async with self._handshakes.entered(stream.address):
                proof = await self._receive_proof(stream)
                enter = self._enter_cluster if proof.HasField("cluster_agent") else self._enter_host
                session, listen, one_pass = await enter(stream, proof, stack)
            del proof
            log.info("%s connected from %s", session, stream.address)
            await session.until_cut(listen(), self._sync_loop.run(session, one_pass))

    async def _enter_host(self, stream: _Stream, proof: pb.Proof, stack: contextlib.ExitStack) -> _Entered:
        host = await self._registry.identify(proof)
        session = HostSession(host, proof, stream.address, stream.send, self._delivery.setting_names)
        stack.callback(self._presence.leave, session)
        stack.callback(session.streams.close)
        await self._presence.enter(session)

        async def listen() -> None:
            while True:
                session.receive(await stream.receive())

        async def one_pass() -> None:
            await self._presence.record(session)
            await self._delivery.bring_up_to_date(session)

        return session, listen, one_pass

    async def _enter_cluster(self, stream: _Stream, proof: pb.Proof, stack: contextlib.ExitStack) -> _Entered:
        session = await self._clusters.admit(proof, stream.address, stream.send)
        stack.callback(self._clusters.presence.leave, session)
        await self._clusters.presence.enter(session)
        served = stack.enter_context(self._clusters.serving(session))
        return session, lambda: served.listen(stream.receive), served.bring_up_to_date

    async def _receive_proof(self, stream: _Stream) -> pb.Proof:
        """Challenge the agent, and give its proof once the signature is checked."""
        nonce = secrets.token_bytes(32)
        try:
            async with asyncio.timeout(PROOF_TIMEOUT):
                version = (await stream.receive()).hello.protocol
                if version != protocol.VERSION:
                    spoken = f"This agent speaks link protocol {version}, and the hub speaks {protocol.VERSION}."
                    raise AgentRefused(pb.Refusal.PROTOCOL, f"{spoken} Install the agent from this hub.")
                await stream.send(pb.HubMessage(challenge=pb.Challenge(nonce=nonce)))
                proof = (await stream.receive()).proof
        except TimeoutError:
            raise AgentRefused(pb.Refusal.BUSY, f"No proof came within the limit of {PROOF_TIMEOUT:.0f}s.") from None
        statement = protocol.statement(self._ca_fingerprint, nonce, proof.public_key)
        if not (proof.instance and keys.verifies(proof.public_key, proof.signature, statement)):
            raise AgentRefused(pb.Refusal.BAD_PROOF, "The proof is not a signature by the key that was shown.")
        return proof
