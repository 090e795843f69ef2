"""Registers node maintenance: notices, drains and reboots."""

from hostward.api.tasks import Action
from hostward.hub.features.maintenance.controller import Maintenances
from hostward.hub.features.maintenance.policy import POLICIES
from hostward.hub.features.maintenance.reboots import RebootSteps
from hostward.hub.features.maintenance.sweep import sweep_controller
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager
from hostward.hub.slots.controller import slot_controller


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_task_types(TaskType(Action.REBOOT, "Reboot", RebootSteps(parts.replica)))

    leader, workloads, scope = parts.leader, parts.workloads, parts.scope
    manager.add_controller(Maintenances(leader, workloads, parts.owners, scope, parts.hub_id).controller)
    manager.add_controller(sweep_controller(leader, workloads, scope, parts.hub_id))
    manager.add_controller(slot_controller(leader, workloads, scope))
