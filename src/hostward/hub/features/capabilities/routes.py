"""Serves capabilities and topology over HTTPS.

A caller needs the rights that the same change would need in the store.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from hostward.api.capabilities import ClusterCapability, UninstallStatus
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key, Kind
from hostward.base.errors import InputError
from hostward.hub.features.capabilities import actions, decide, installer, messages
from hostward.hub.features.capabilities.actions import CapabilityActions, Missing, StateConflict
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
_CAPABILITY = f"{_CLUSTER}/capabilities/{{capability}}"


@dataclass(frozen=True)
class CapabilityService:
    """The handlers of the routes that are not verbs of `CapabilityActions`."""

    context: Context
    known: Sequence[Description]
    topologies: Topologies
    replica: str

    async def list_all(self, caller: Caller, path: _Path, _: None) -> messages.DetailsList:
        return messages.DetailsList(tuple(map(actions.details_of, self.known)))

    async def info(self, caller: Caller, path: _Path, _: None) -> messages.Details:
        return actions.details_of(self.description_in(path))

    async def backend(self, caller: Caller, path: _Path, _: None) -> messages.BackendStatus:
        self.description_in(path)
        caches = self.context.caches
        error = caches.capabilities.error or caches.clusters.error
        return actions.backend_status("The hub cannot watch its store." if error else "", self.replica)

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

    def description_in(self, path: _Path) -> Description:
        try:
            return decide.find_description(self.known, path["capability"])
        except InputError as error:
            raise Missing(str(error)) from None

    async def _cluster(self, path: _Path) -> HostwardCluster:
        key = Key(path["namespace"], path["cluster"])
        cluster = await self.context.client.get(HostwardCluster, key.name, key.namespace)
        if cluster is None or cluster.deleting:
            raise Missing(f"There is no cluster {key.name[:253]} in {key.namespace[:63]}. See: hostward cluster list")
        return cluster


async def _require(caller: Caller, verb: str, kind: Kind, namespace: str, name: str = "") -> None:
    if not await caller.may(verb, kind, namespace, name):
        raise Refusal(403, f"{caller.name} may not {verb} {kind.plural} in {namespace[:63] or 'all namespaces'}.")


def _action(method: Callable[..., Awaitable[object]], *verbs: str) -> Handler[CapabilityService]:
    async def handle(service: CapabilityService, caller: Caller, path: _Path, body: Any) -> object:
        for verb in verbs:
            await _require(caller, verb, ClusterCapability.KIND, path["namespace"])
        cluster = Key(path["namespace"], path["cluster"])
        name = service.description_in(path).name
        return await method(
            CapabilityActions(service.context.client, service.known, cluster, name), *filter(None, [body])
        )

    return handle


def _with_statuses(handler: Handler[CapabilityService]) -> Handler[CapabilityService]:
    async def handle(service: CapabilityService, caller: Caller, path: _Path, body: Any) -> object:
        try:
            return await handler(service, caller, path, body)
        except (Missing, StateConflict) as error:
            raise Refusal(404 if isinstance(error, Missing) else 409, str(error)) from None

    return handle


def _get(name: str, path: str, response: type, summary: str, query: Any = None) -> Route:
    return Route(name, "GET", path, None, response, ErrorResponse, summary, query)


def _post(name: str, path: str, request: type | None, response: type, summary: str) -> Route:
    return Route(name, "POST", path, request, response, ErrorResponse, summary)


_HANDLERS: dict[Route, Handler[CapabilityService]] = {
    _get("listCapabilities", "/v1/capabilities", messages.DetailsList, "List what this hub can install."):
        CapabilityService.list_all,
    _get("info", "/v1/capabilities/{capability}", messages.Details, "Describe one capability."):
        CapabilityService.info,
    _get("backendStatus", "/v1/capabilities/{capability}/status", messages.BackendStatus, "Describe the hub's side."):
        CapabilityService.backend,
    _post("installer", f"{_CLUSTER}/installer", messages.InstallerRequest, messages.Installer,
          "Make the cluster agent's manifest, with a new token."): CapabilityService.manifest,
    _post("canInstall", f"{_CAPABILITY}/can-install", messages.InstallRequest, messages.InstallResponse,
          "Say what an install would answer, and change nothing."): _action(CapabilityActions.can_install, "get"),
    _post("install", f"{_CAPABILITY}/install", messages.InstallRequest, messages.InstallResponse,
          "Install it, or change its configuration."):
        _action(CapabilityActions.install, "create", "update"),
    _get("status", f"{_CAPABILITY}/status", messages.CapabilityStatus, "Show the agent's last report."):
        _action(CapabilityActions.status, "get"),
    _post("uninstall", f"{_CAPABILITY}/uninstall", messages.UninstallRequest, messages.Said,
          "Stop it at once, and remove it after the delay."):
        _action(CapabilityActions.uninstall, "create", "update"),
    _get("uninstallStatus", f"{_CAPABILITY}/uninstall/status", UninstallStatus, "Show its latest uninstall."):
        _action(CapabilityActions.uninstall_status, "get"),
    _post("cancelUninstall", f"{_CAPABILITY}/uninstall/cancel", None, messages.Said,
          "Call an uninstall off, if nothing has been removed."): _action(CapabilityActions.cancel, "update"),
    _get("topology", f"{_CLUSTER}/topology", Topology, "The cluster's graph.", TopologyQuery):
        CapabilityService.topology,
    _get("impact", "/v1/impact", Impact, "What breaks if some hosts go.", ImpactQuery): CapabilityService.impact,
}  # fmt: skip
_TABLE = Table(
    {route: _with_statuses(handler) for route, handler in _HANDLERS.items()},
    {"namespace": Label, "cluster": Name, "capability": Label},
)


def description() -> dict[str, Any]:
    """Give the OpenAPI document of these routes."""
    about = "Add-ons in workload clusters. Callers show a token or a client certificate of the hub's store."
    return openapi.document("Hostward capabilities", about, _TABLE.handlers, _TABLE.parameters)


def capability_routes(service: CapabilityService, callers: Callers) -> list[web.RouteDef]:
    """Give the routes, with the one that publishes their description."""
    return [*_TABLE.routes(service, callers), published("/v1/capabilities.openapi.json", description)]
