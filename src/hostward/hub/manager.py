"""The manager, which each feature's `setup.py` is given.

A feature takes what it needs from the manager, and registers what it adds to the hub. So `main.py` names no feature,
and no feature deals with leadership, scope, pause or finalizers by itself.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web
from prometheus_client.core import Metric

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host, HostStatus
from hostward.api.meta import Resource
from hostward.hub.diagnosis.fleet import AlertSource
from hostward.hub.gateway.protocols import ClusterRegistry, DataSink, Registry, SettingSource
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.task_dispatcher import TaskDispatcher
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.policies import KindPolicy, Policies
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.reconcilers import Reconciler, reconcile_object
from hostward.hub.runtime.registrar import Registrar
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.signing import Keys
from hostward.hub.tunnels.dialer import Tunnels
from hostward.hub.web.callers import Callers
from hostward.hub.web.downloads import Downloads
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.cache import Index
from hostward.kube.client import Client
from hostward.kube.controller import Controller
from hostward.kube.informer import Informer
from hostward.kube.lease import Election
from hostward.kube.manager import ControllerManager
from hostward.wire.capabilities import Description

T = TypeVar("T", bound=Resource)
Service = TypeVar("Service")


@dataclass(frozen=True)
class HubParts:
    """What all features of one replica share."""

    leader: Context
    """For controllers. Its client writes only while this replica leads."""
    replica: Context
    """For what runs on every replica: settings, the steps of tasks, and routes."""
    bulk: Context
    """Like `replica`, with a request queue of its own, for a change that is one write to each of thousands of hosts."""
    lease_client: Client
    """Its requests wait behind no others, so that a lease is renewed in time."""
    new_leader_client: Callable[[Callable[[], None]], Client]
    """Makes a client like the leader's that also calls the given check before each write."""
    scope: Scope
    owners: Owners
    workloads: Workloads
    """The clients and Node caches of workload clusters. Only the leader has them open."""
    registrar: Registrar
    """Registers releases, as the leader."""
    replica_registrar: Registrar
    """The same, for the steps of a task."""
    replicas: Replicas
    replica_name: str
    hub_id: str
    """Tells this hub from any other, and is the same at all its replicas."""
    keys: Keys
    tunnels: Tunnels
    callers: Callers
    downloads: Downloads
    capabilities: Sequence[Description]
    bind_address: str


@dataclass(frozen=True)
class Enrolment:
    """How the gateway turns a proved key into a Host or a cluster."""

    hosts: Registry
    cluster_agents: ClusterRegistry
    first_status: Callable[[Host], HostStatus]


class Manager(ControllerManager):
    """Collects what the features register, and runs their controllers."""

    def __init__(self, parts: HubParts, election: Election) -> None:
        super().__init__(election)
        self.parts = parts
        self.caches = parts.replica.caches
        self.tasks = TaskDispatcher(parts.replica)
        self.host_settings: list[SettingSource[Host]] = []
        self.cluster_settings: list[SettingSource[HostwardCluster]] = []
        self.policies = Policies()
        self.alert_sources: list[AlertSource] = []
        self.routes: list[web.RouteDef] = []
        self.metrics: list[Callable[[], Iterable[Metric]]] = []
        self.when_synced: list[Callable[[], None]] = []
        self.listeners: list[Callable[[], AbstractAsyncContextManager[None]]] = []
        self.enrolment: Enrolment
        """Set by the feature that enrols agents."""
        self.cluster_data: DataSink
        """Set by the feature that takes what cluster agents collect."""
        self._services: dict[type, Any] = {}

    def add_reconciler(
        self,
        name: str,
        informer: Informer[T],
        reconciler: Reconciler[T],
        *,
        aspect: Callable[[T], object] | None = None,
        workers: int = 4,
        timeout: float = 60,
        rest: float = 0,
    ) -> Controller:
        """Reconcile each object of a kind while this replica leads. Gives the controller, for further watches.

        With `aspect`, an update of the object that leaves that equal starts no pass.
        """
        parts = self.parts
        run_pass = functools.partial(reconcile_object, parts.leader.client, parts.scope, informer, reconciler)
        controller = Controller(name, run_pass, workers=workers, timeout=timeout, rest=rest)
        controller.watch(informer, aspect=aspect)
        self.add_controller(controller)
        return controller

    def add_indexes(self, *indexes: Index[Any, Any]) -> None:
        """Keep each index on the cache of its kind."""
        for index in indexes:
            self.caches.of(index.kind).register_index(index)

    def add_policies(self, *policies: KindPolicy[Any]) -> None:
        """Say how each of the feature's kinds is diagnosed and restored. The hub does not start if a kind has none."""
        self.policies.add(*policies)

    def add_alert_source(self, source: AlertSource) -> None:
        """Show on the dashboard the problems on hosts that the feature finds and that no status shows."""
        self.alert_sources.append(source)

    def add_task_types(self, *task_types: TaskType) -> None:
        """Deliver the HostTasks of each type."""
        for task_type in task_types:
            self.tasks.types.add(task_type)

    def add_host_setting(self, source: SettingSource[Host]) -> None:
        """Send a setting to hosts' agents. Settings go in the order in which they were added."""
        self.host_settings.append(source)

    def add_cluster_setting(self, source: SettingSource[HostwardCluster]) -> None:
        """Send a setting to cluster agents."""
        self.cluster_settings.append(source)

    def add_routes(self, routes: Iterable[web.RouteDef]) -> None:
        """Serve routes on the HTTPS port."""
        self.routes.extend(routes)

    def add_metrics(self, collect: Callable[[], Iterable[Metric]]) -> None:
        """Call `collect` at each scrape of /metrics."""
        self.metrics.append(collect)

    def call_when_synced(self, callback: Callable[[], None]) -> None:
        """Call `callback` once the caches are filled, before any controller starts."""
        self.when_synced.append(callback)

    def add_listener(self, listening: Callable[[], AbstractAsyncContextManager[None]]) -> None:
        """Keep a port of the feature's own open while the hub runs."""
        self.listeners.append(listening)

    def provide(self, service: object) -> None:
        """Pass an object between a feature and the hub around it, such as its options or what the dashboard shows."""
        self._services[type(service)] = service

    def provided(self, cls: type[Service]) -> Service | None:
        """Give the object of this class that was passed to `provide`."""
        found: Service | None = self._services.get(cls)
        return found
