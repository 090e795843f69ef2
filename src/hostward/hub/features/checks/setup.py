"""Registers the checks that test a running cluster from the inside."""

from hostward.api.checks import ClusterCheck
from hostward.api.tasks import Action
from hostward.hub.features.checks.controller import CheckReconciler
from hostward.hub.features.checks.policy import POLICIES
from hostward.hub.features.checks.tasks import TASKS_BY_CHECK, check_of, check_steps
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager
from hostward.hub.runtime.reconcilers import Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_task_types(TaskType(Action.CHECK, "The check", check_steps))
    manager.add_indexes(TASKS_BY_CHECK)
    checks = CheckReconciler(parts.leader, parts.workloads, parts.owners)
    reconciler = Reconciler(checks.reconcile, scoped_by=checks.cluster_of, forget=checks.forget)
    controller = manager.add_reconciler(
        "checks", manager.caches.checks, reconciler, aspect=_changed_by_others, workers=32, timeout=120
    )
    controller.watch(manager.caches.tasks, check_of, aspect=lambda task: task.ended)


def _changed_by_others(check: ClusterCheck) -> object:
    """Give what others may change. A pass that writes the status or the finalizer schedules the next pass itself."""
    return check.metadata.uid, check.metadata.annotations, check.deleting, check.has_ended
