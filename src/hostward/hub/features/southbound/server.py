"""Serves the southbound port: gRPC over TLS, with three unary methods."""

import contextlib
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from hostward.api.cluster_api import Cluster
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Resource
from hostward.base.errors import HostwardError, describe
from hostward.base.net import host_port
from hostward.base.supervise import running
from hostward.hub.features.southbound.call_state import CallStates
from hostward.hub.features.southbound.callers import Authenticator, Caller
from hostward.hub.features.southbound.certificate import Certificate
from hostward.hub.features.southbound.decide import AGENT_STATUSES, Answer
from hostward.hub.features.southbound.health_services import health_services
from hostward.hub.features.southbound.oidc import Issuer, Verifier
from hostward.hub.features.southbound.refusal import Refusal
from hostward.hub.features.southbound.registrations import RegistrationHandler
from hostward.hub.features.southbound.reports import HeartbeatHandler
from hostward.hub.gateway.handshake_limiter import HandshakeLimiter, address_of
from hostward.hub.gateway.heartbeats import GRACE, Heartbeats
from hostward.hub.gateway.protocols import AgentRefused, TaskSource
from hostward.hub.runtime.caches import Caches, Context
from hostward.kube.cache import Index
from hostward.wire import southbound_pb2 as pb

log = logging.getLogger(__name__)

SERVICE = pb.DESCRIPTOR.services_by_name["ClusterOrchestratorSouthbound"].full_name
CONNECTION_LIMIT = 50_000
OPTIONS = [
    ("grpc.max_receive_message_length", 4096),
    ("grpc.max_metadata_size", 32 * 1024),
    ("grpc.absolute_max_metadata_size", 32 * 1024),
    ("grpc.max_concurrent_streams", 128),
    ("grpc.server.max_pending_requests", CONNECTION_LIMIT),  # or it cancels calls in a burst
    ("grpc.server.max_pending_requests_hard_limit", CONNECTION_LIMIT),
    ("grpc.max_allowed_incoming_connections", CONNECTION_LIMIT),
    ("grpc.server_handshake_timeout_ms", 10_000),
    ("grpc.max_connection_idle_ms", 120_000),
    ("grpc.so_reuseport", 0),
]
_MESSAGE_LIMIT = 1000
_NONE = Answer(action_request=Answer.NONE).SerializeToString()


@dataclass(frozen=True)
class SouthboundOptions:
    """The options of the southbound port, from the hub's flags."""

    port: int
    certificate: Certificate
    issuer: Issuer | None = None
    grace: float = GRACE


class SouthboundServer:
    """Authenticates each call of Intel's cluster agent, and passes it to its handler."""

    def __init__(self, context: Context, tasks: TaskSource, heartbeats: Heartbeats, options: SouthboundOptions) -> None:
        self._options = options
        self._verifier = Verifier(options.issuer) if options.issuer else None
        self._authenticator = Authenticator(context, self._verifier)
        self._heartbeats = heartbeats
        call_states = CallStates(context.caches)
        self._heartbeat_handler = HeartbeatHandler(context, call_states, pause=2 * options.grace)
        self._registration_handler = RegistrationHandler(context.client, tasks, call_states)
        self._templates = TemplateCounter(context.caches)
        self._handshakes = HandshakeLimiter("token checks")
        self.calls: Counter[tuple[str, str]] = Counter()
        """By method and status code."""

    @contextlib.asynccontextmanager
    async def listening(self, bind: str) -> AsyncIterator[None]:
        """Keep the port open."""
        methods = {
            "RegisterCluster": self._register,
            "UpdateClusterStatus": self._heartbeat,
            "GetClusterNumByTemplateIdentifier": self._count,
        }
        handlers = {name: self._handler(name, serve) for name, serve in methods.items()}
        services = [grpc.method_handlers_generic_handler(SERVICE, handlers), *await health_services(SERVICE)]
        server = grpc.aio.server(handlers=services, options=OPTIONS)
        address = host_port(bind, self._options.port)
        try:
            server.add_secure_port(address, self._options.certificate.credentials())
        except RuntimeError:
            advice = "Is it in use? Choose another --southbound-port."
            raise HostwardError(f"Cannot listen on {address}. {advice}") from None
        await server.start()
        try:
            async with running(*([self._verifier.run()] if self._verifier else [])):
                yield
        finally:
            await server.stop(None)

    def _handler(self, method: str, serve: Callable[[Caller, bytes], Awaitable[bytes]]) -> Any:
        """Wrap a method with authentication and the counting of calls.

        It is declared as a stream, which is the same on the wire, so that an unknown caller is refused before its
        request is read.
        """
        succeeded = (method, StatusCode.OK.name)

        async def handler(_: Any, context: Any) -> bytes:
            try:
                token = _bearer(context.invocation_metadata())
                caller = self._authenticator.recognise(token)
                if caller is None:
                    async with self._handshakes.entered(address_of(context.peer())):
                        caller = await self._authenticator.check(token)
                request = await context.read()
                if not isinstance(request, bytes):
                    raise DecodeError
                answer = await serve(caller, request)
            except (HostwardError, DecodeError) as error:
                refusal = _refusal_for(method, error)
                self.calls[method, refusal.code.name] += 1
                await context.abort(refusal.code, str(refusal)[:_MESSAGE_LIMIT])
            self.calls[succeeded] += 1
            return answer

        return grpc.stream_unary_rpc_method_handler(handler)

    async def _heartbeat(self, caller: Caller, data: bytes) -> bytes:
        request = pb.UpdateClusterStatusRequest.FromString(data)
        code = request.code
        if code not in AGENT_STATUSES:
            raise Refusal(StatusCode.INVALID_ARGUMENT, f"{code} is not a status code.")
        host = self._authenticator.host_of(caller, request.node_guid)
        if host is None:
            return _NONE
        self._heartbeats.heard(host)
        if self._heartbeat_handler.is_routine(host, code):
            return _NONE
        return Answer(action_request=await self._heartbeat_handler.answer(host, code)).SerializeToString()

    async def _register(self, caller: Caller, data: bytes) -> bytes:
        host = self._authenticator.host_of(caller, pb.RegisterClusterRequest.FromString(data).node_guid)
        if host is None:
            raise Refusal(StatusCode.NOT_FOUND, "This project holds no host with that GUID.")
        commands = await self._registration_handler.commands(host)
        install, uninstall = (pb.ShellScriptCommand(command=text) for text in commands)
        return pb.RegisterClusterResponse(install_cmd=install, uninstall_cmd=uninstall).SerializeToString()

    async def _count(self, caller: Caller, data: bytes) -> bytes:
        template = pb.GetClusterNumByTemplateIdentifierRequest.FromString(data).templateIdentifier.strip()
        if not template:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "templateIdentifier is empty.")
        count = self._templates.count(caller.team, template)
        return pb.GetClusterNumByTemplateIdentifierResponse(clusterNum=count).SerializeToString()


def _bearer(metadata: Any) -> str:
    for key, value in metadata:
        if key == "authorization":
            scheme, _, token = value.strip().partition(" ")
            return token.strip() if scheme.lower() == "bearer" else ""
    return ""


def _refusal_for(method: str, error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, DecodeError):
        return Refusal(StatusCode.INVALID_ARGUMENT, f"That is not a {method}Request.")
    if isinstance(error, AgentRefused):
        return Refusal(StatusCode.RESOURCE_EXHAUSTED, str(error))
    log.warning("%s failed: %s", method, describe(error))  # what went wrong in the hub is for its log
    return Refusal(StatusCode.UNAVAILABLE, "The hub cannot answer just now. Call again.")


TEMPLATE = "edge-orchestrator.intel.com/template"
"""A label on a cluster. Intel's cluster manager sets an annotation of this name, so that counts too."""


def _templates_of(cluster: Resource) -> list[tuple[str, str]]:
    places = (cluster.metadata.labels, cluster.metadata.annotations)
    return [(cluster.namespace, place[TEMPLATE]) for place in places if TEMPLATE in place]


_CLUSTERS_BY_TEMPLATE = Index(HostwardCluster, _templates_of)
_CAPI_CLUSTERS_BY_TEMPLATE = Index(Cluster, _templates_of)


class TemplateCounter:
    """Answers GetClusterNumByTemplateIdentifier from the caches."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        caches.clusters.register_index(_CLUSTERS_BY_TEMPLATE)
        caches.capi_clusters.register_index(_CAPI_CLUSTERS_BY_TEMPLATE)

    def count(self, team: str, template: str) -> int:
        """Count the team's clusters of a template. A Cluster and the HostwardCluster that it owns are one cluster."""
        value = team, template
        owners = {cluster.name for cluster in self._caches.capi_clusters.lookup(_CAPI_CLUSTERS_BY_TEMPLATE, value)}
        ours = self._caches.clusters.lookup(_CLUSTERS_BY_TEMPLATE, value)
        return len(owners) + sum(cluster.owner_name not in owners for cluster in ours)
