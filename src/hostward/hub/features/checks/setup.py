"""Registers the checks that test a running cluster from the inside."""

from hostward.api.tasks import Action
from hostward.hub.features.checks.controller import Checks
from hostward.hub.features.checks.policy import POLICIES
from hostward.hub.features.checks.tasks import check_steps
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_task_types(TaskType(Action.CHECK, "The check", check_steps))
    manager.add_controller(Checks(parts.leader, parts.workloads, parts.owners, parts.scope).controller)
