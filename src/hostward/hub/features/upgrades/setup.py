"""Registers rolling upgrades of nodes."""

from hostward.api.checks import ClusterCheck
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.operations import JobType, NodeOperation
from hostward.api.tasks import Action, HostTask
from hostward.api.upgrades import ClusterUpgrade
from hostward.hub.features.upgrades import legacy, observe
from hostward.hub.features.upgrades.controller import UPGRADES_BY_CLUSTER, UpgradeReconciler
from hostward.hub.features.upgrades.members import owning_upgrade
from hostward.hub.features.upgrades.migration import MACHINES_BY_LEGACY_RUN
from hostward.hub.features.upgrades.policy import POLICIES
from hostward.hub.features.upgrades.steps import UpgradeSteps
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager
from hostward.kube.controller import Controller


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    parts, caches = manager.parts, manager.caches
    manager.add_policies(*POLICIES)
    manager.add_indexes(UPGRADES_BY_CLUSTER, MACHINES_BY_LEGACY_RUN, *observe.INDEXES)
    steps = UpgradeSteps(parts.replica)
    manager.add_task_types(
        TaskType(Action.PREPARE, "Preparation", steps),
        TaskType(Action.UPGRADE, "Upgrade", steps),
        TaskType(Action.ROLL_BACK, "Roll-back", steps),
    )

    upgrades = UpgradeReconciler(parts)
    controller = Controller("upgrades", upgrades.reconcile, workers=8, timeout=300)

    def cluster_of_task(task: HostTask) -> list[Key]:
        upgrade = caches.upgrades.get(task.spec.upgrade, task.namespace) if task.spec.upgrade else None
        return [upgrade.cluster_key] if upgrade else []

    def node_changed(cluster: Key, node: Node) -> None:
        if upgrades.is_active_node(cluster, node.name):
            controller.enqueue(cluster)

    controller.watch(caches.upgrades, lambda upgrade: [upgrade.cluster_key], aspect=_all_but_status)
    controller.watch(caches.of(NodeOperation), _cluster_of_operation)
    controller.watch(caches.maintenances, lambda each: [Key(each.namespace, each.spec.cluster)])
    controller.watch(caches.checks, _cluster_of_check, aspect=lambda check: check.status.phase)
    controller.watch(caches.tasks, cluster_of_task)
    controller.watch(caches.machines, _cluster_to_migrate, aspect=lambda machine: machine.metadata.annotations)
    controller.watch(caches.clusters, aspect=lambda cluster: cluster.metadata.annotations)
    parts.workloads.subscribe(node_changed)
    manager.add_controller(controller)


def _cluster_of_operation(operation: NodeOperation) -> list[Key]:
    return [operation.cluster_key] if operation.spec.job is JobType.UPGRADE else []


def _cluster_of_check(check: ClusterCheck) -> list[Key]:
    return [Key(check.namespace, check.spec.cluster)] if owning_upgrade(check) else []


def _cluster_to_migrate(machine: HostwardMachine) -> list[Key]:
    return [Key(machine.namespace, machine.cluster_name)] if legacy.PROGRESS in machine.metadata.annotations else []


def _all_but_status(upgrade: ClusterUpgrade) -> object:
    metadata = upgrade.metadata
    return metadata.uid, metadata.generation, metadata.annotations, upgrade.deleting
