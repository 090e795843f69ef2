"""Registers rolling upgrades of nodes."""

from hostward.api.tasks import Action
from hostward.hub.features.upgrades.controller import Upgrades
from hostward.hub.features.upgrades.policy import POLICIES
from hostward.hub.features.upgrades.steps import UpgradeSteps
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    steps = UpgradeSteps(parts.replica)
    manager.add_task_types(
        TaskType(Action.PREPARE, "Preparation", steps),
        TaskType(Action.UPGRADE, "Upgrade", steps),
        TaskType(Action.ROLL_BACK, "Roll-back", steps),
    )
    upgrades = Upgrades(parts.leader, parts.workloads, parts.owners, parts.scope, parts.registrar)
    manager.add_controller(upgrades.controller)
