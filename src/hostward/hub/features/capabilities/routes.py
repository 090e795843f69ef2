"""Capabilities and topology over HTTPS. A caller needs the rights that the same change would need in the store."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from hostward.api.capabilities import ClusterCapability, UninstallStatus
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key, Kind
from hostward.base.errors import InputError
from hostward.hub.features.capabilities import actions, decide, installer, messages
from hostward.hub.features.capabilities.actions import Absent, Operations, TooLate
from hostward.hub.features.capabilities.topology.model import Impact, Topology
from hostward.hub.features.capabilities.topology.queries import ImpactQuery, Topologies, TopologyQuery
from hostward.hub.runtime.caches import Context
from hostward.hub.web import openapi
from hostward.hub.web.callers import Caller, Callers
from hostward.hub.web.openapi import Route
from hostward.hub.web.routing import Handler, Table, published
from hostward.wire.broker import ErrorResponse, Label, Name, Refusal
from hostward.wire.capabilities import Description

_Path = Mapping[str, str]
_CLUSTER = "/v1/namespaces/{namespace}/clusters/{cluster}"
_ONE = f"{_CLUSTER}/capabilities/{{capability}}"


@dataclass(frozen=True)
class Capabilities:
    context: Context
    known: Sequence[Description]
    topologies: Topologies
    replica: str

    async def list_all(self, caller: Caller, path: _Path, _: None) -> messages.DetailsList:
        return messages.DetailsList(tuple(map(actions.details_of, self.known)))

    async def info(self, caller: Caller, path: _Path, _: None) -> messages.Details:
        return actions.details_of(self.described(path))

    async def backend(self, caller: Caller, path: _Path, _: None) -> messages.BackendStatus:
        self.described(path)
        caches = self.context.caches
        blind = caches.capabilities.error or caches.clusters.error
        return actions.backend_status("The hub cannot watch its store." if blind else "", self.replica)

    async def manifest(self, caller: Caller, path: _Path, request: messages.InstallerRequest) -> messages.Installer:
        await _require(caller, "update", HostwardCluster.KIND, path["namespace"], path["cluster"])
        return await installer.installer_for(self.context.client, self.known, await self._cluster(path), request)

    async def topology(self, caller: Caller, path: _Path, query: TopologyQuery) -> Topology:
        await _require(caller, "get", ClusterCapability.KIND, path["namespace"])
        return await self.topologies.show(await self._cluster(path), query)

    async def impact(self, caller: Caller, path: _Path, query: ImpactQuery) -> Impact:
        await _require(caller, "get", ClusterCapability.KIND, query.team)
        if query.team and query.cluster:
            await self._cluster({"namespace": query.team, "cluster": query.cluster})
        return await self.topologies.impact(query)

    def described(self, path: _Path) -> Description:
        try:
            return decide.described(self.known, path["capability"])
        except InputError as error:
            raise Absent(str(error)) from None

    async def _cluster(self, path: _Path) -> HostwardCluster:
        key = Key(path["namespace"], path["cluster"])
        cluster = await self.context.client.get(HostwardCluster, key.name, key.namespace)
        if cluster is None or cluster.deleting:
            raise Absent(f"There is no cluster {key.name[:253]} in {key.namespace[:63]}. See: hostward cluster list")
        return cluster


async def _require(caller: Caller, verb: str, kind: Kind, namespace: str, name: str = "") -> None:
    if not await caller.may(verb, kind, namespace, name):
        raise Refusal(403, f"{caller.name} may not {verb} {kind.plural} in {namespace[:63] or 'all namespaces'}.")


def _operation(method: Callable[..., Awaitable[object]], *verbs: str) -> Handler[Capabilities]:
    async def handle(service: Capabilities, caller: Caller, path: _Path, body: Any) -> object:
        for verb in verbs:
            await _require(caller, verb, ClusterCapability.KIND, path["namespace"])
        cluster, name = Key(path["namespace"], path["cluster"]), service.described(path).name
        return await method(Operations(service.context.client, service.known, cluster, name), *filter(None, [body]))

    return handle


def _with_statuses(handler: Handler[Capabilities]) -> Handler[Capabilities]:
    async def handle(service: Capabilities, caller: Caller, path: _Path, body: Any) -> object:
        try:
            return await handler(service, caller, path, body)
        except (Absent, TooLate) as error:
            raise Refusal(404 if isinstance(error, Absent) else 409, str(error)) from None

    return handle


def _get(name: str, path: str, response: type, summary: str, query: Any = None) -> Route:
    return Route(name, "GET", path, None, response, ErrorResponse, summary, query)


def _post(name: str, path: str, request: type | None, response: type, summary: str) -> Route:
    return Route(name, "POST", path, request, response, ErrorResponse, summary)


_HANDLERS: dict[Route, Handler[Capabilities]] = {
    _get("listCapabilities", "/v1/capabilities", messages.DetailsList, "List what this hub can install."):
        Capabilities.list_all,
    _get("info", "/v1/capabilities/{capability}", messages.Details, "Describe one capability."): Capabilities.info,
    _get("backendStatus", "/v1/capabilities/{capability}/status", messages.BackendStatus, "How the hub's side stands."):
        Capabilities.backend,
    _post("installer", f"{_CLUSTER}/installer", messages.InstallerRequest, messages.Installer,
          "Make the cluster agent's manifest, with a new token."): Capabilities.manifest,
    _post("canInstall", f"{_ONE}/can-install", messages.InstallRequest, messages.InstallResponse,
          "Say what an install would answer, and change nothing."): _operation(Operations.can_install, "get"),
    _post("install", f"{_ONE}/install", messages.InstallRequest, messages.InstallResponse,
          "Install it, or change its configuration."): _operation(Operations.install, "create", "update"),
    _get("status", f"{_ONE}/status", messages.CapabilityStatus, "What the cluster agent last said of it."):
        _operation(Operations.status, "get"),
    _post("uninstall", f"{_ONE}/uninstall", messages.UninstallRequest, messages.Said,
          "Stop it at once, and remove it after the delay."): _operation(Operations.uninstall, "create", "update"),
    _get("uninstallStatus", f"{_ONE}/uninstall/status", UninstallStatus, "How its latest uninstall stands."):
        _operation(Operations.uninstall_status, "get"),
    _post("cancelUninstall", f"{_ONE}/uninstall/cancel", None, messages.Said,
          "Call an uninstall off, if nothing has been removed."): _operation(Operations.cancel, "update"),
    _get("topology", f"{_CLUSTER}/topology", Topology, "The cluster's graph.", TopologyQuery): Capabilities.topology,
    _get("impact", "/v1/impact", Impact, "What breaks if some hosts go.", ImpactQuery): Capabilities.impact,
}  # fmt: skip
_TABLE = Table(
    {route: _with_statuses(handler) for route, handler in _HANDLERS.items()},
    {"namespace": Label, "cluster": Name, "capability": Label},
)


def description() -> dict[str, Any]:
    about = "Add-ons in workload clusters. Callers show a token or a client certificate of the hub's store."
    return openapi.document("Hostward capabilities", about, _TABLE.handlers, _TABLE.parameters)


def capability_routes(service: Capabilities, callers: Callers) -> list[web.RouteDef]:
    return [*_TABLE.routes(service, callers), published("/v1/capabilities.openapi.json", description)]
