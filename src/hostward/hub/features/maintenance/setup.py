"""Registers node maintenance: notices, drains and reboots."""

from collections.abc import Iterable

from hostward.api.cluster_locks import ClusterLock
from hostward.api.core import Node
from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key
from hostward.api.names import MAINTENANCE_FINALIZER, is_paused
from hostward.api.operations import OUT_OF_SERVICE, NodeOperation
from hostward.api.tasks import Action, HostTask
from hostward.hub.features.maintenance.controller import MaintenanceReconciler
from hostward.hub.features.maintenance.policy import POLICIES
from hostward.hub.features.maintenance.reboots import RebootSteps
from hostward.hub.features.maintenance.stale_notices import StaleNoticeReconciler, is_marked, key_of
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager
from hostward.hub.runtime.reconcilers import Finalizer, Reconciler
from hostward.kube.cache import Index
from hostward.kube.controller import Controller

_BY_CLUSTER = Index(NodeMaintenance, lambda each: [Key(each.namespace, each.spec.cluster)])
_BY_NODE = Index(NodeMaintenance, lambda each: [(Key(each.namespace, each.spec.cluster), each.spec.node)])


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    manager.add_indexes(_BY_CLUSTER, _BY_NODE)
    manager.add_task_types(TaskType(Action.REBOOT, "Reboot", RebootSteps(manager.parts.replica)))
    _add_maintenances(manager)
    _add_stale_notices(manager)


def _add_maintenances(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    maintenances = MaintenanceReconciler(parts)
    reconciler = Reconciler(
        maintenances.reconcile,
        finalizer=Finalizer(MAINTENANCE_FINALIZER, maintenances.clean_up, recheck=2),
        scoped_by=maintenances.cluster_of,
        reads_live=True,
        forget=maintenances.forget,
    )
    controller = manager.add_reconciler(
        "maintenances", caches.maintenances, reconciler, aspect=_all_but_status, workers=32
    )

    def in_cluster(cluster: Key) -> list[Key]:
        return [each.key for each in caches.maintenances.lookup(_BY_CLUSTER, cluster)]

    def on_node(cluster: Key, node: str) -> list[Key]:
        return [each.key for each in caches.maintenances.lookup(_BY_NODE, (cluster, node))]

    def on_host(host: Host) -> list[Key]:
        machine = caches.machine_named_by(host)
        return on_node(Key(machine.namespace, machine.cluster_name), machine.status.node) if machine else []

    def enqueue(keys: Iterable[Key]) -> None:
        for key in keys:
            controller.enqueue(key)

    def node_changed(cluster: Key, node: Node) -> None:
        enqueue(on_node(cluster, node.name))

    controller.watch(caches.clusters, lambda cluster: in_cluster(cluster.key), aspect=is_paused)
    controller.watch(
        caches.of(ClusterLock), lambda lock: in_cluster(lock.key), aspect=lambda lock: lock.control_plane_slots
    )
    controller.watch(
        caches.of(NodeOperation),
        lambda operation: on_node(operation.cluster_key, operation.spec.node),
        aspect=lambda operation: operation.progress.state in OUT_OF_SERVICE,
    )
    controller.watch(
        caches.upgrades, lambda upgrade: in_cluster(upgrade.cluster_key), aspect=lambda upgrade: upgrade.metadata.uid
    )
    controller.watch(caches.hosts, on_host, aspect=lambda host: (host.spec, host.status.link))
    controller.watch(caches.tasks, _maintenance_of_task)
    parts.workloads.subscribe(node_changed)
    parts.workloads.subscribe_to_reachability(lambda cluster: enqueue(in_cluster(cluster)))


def _add_stale_notices(manager: Manager) -> None:
    stale_notices = StaleNoticeReconciler(manager.parts)
    controller = Controller("notices", stale_notices.reconcile)

    def node_changed(cluster: Key, node: Node) -> None:
        if is_marked(node):
            controller.enqueue(key_of(cluster, node.name))

    controller.watch(
        manager.caches.maintenances,
        lambda each: [key_of(Key(each.namespace, each.spec.cluster), each.spec.node)],
        aspect=lambda each: each.metadata.uid,
    )
    controller.watch(manager.caches.clusters, stale_notices.keys_of_cluster, aspect=hold_of)
    manager.parts.workloads.subscribe(node_changed)
    manager.add_controller(controller)


def _maintenance_of_task(task: HostTask) -> list[Key]:
    return [Key(task.namespace, task.spec.maintenance)] if task.spec.maintenance else []


def _all_but_status(maintenance: NodeMaintenance) -> object:
    """A pass that writes the status says itself when to look again."""
    metadata = maintenance.metadata
    return metadata.uid, metadata.generation, metadata.annotations, metadata.finalizers, maintenance.deleting
