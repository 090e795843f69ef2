"""Registers machines: their installs, adoptions and clean-ups."""

from hostward.api.tasks import Action
from hostward.bootstrap import preflight
from hostward.hub.features.machines.clean_ups import clean_up_controller
from hostward.hub.features.machines.controller import Machines
from hostward.hub.features.machines.host_checks import HostCheckSteps, host_check_controller
from hostward.hub.features.machines.policy import POLICIES
from hostward.hub.features.machines.steps import MachineSteps
from hostward.hub.features.machines.templates import template_controller
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager
from hostward.hub.runtime import tenancy


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    steps = MachineSteps(parts.replica)
    manager.add_task_types(
        TaskType(Action.INSTALL, "Install", steps.install, findings_step=preflight.STEP),
        TaskType(Action.ADOPT, "Adoption", steps.adopt),
        TaskType(Action.CLEAN_UP, "Clean-up", steps.clean_up, may_deliver=tenancy.is_hub_task_of_claim),
        TaskType(
            Action.PREFLIGHT,
            "The preflight",
            HostCheckSteps(parts.replica, parts.replica_registrar),
            may_deliver=tenancy.is_hub_task,
            findings_step=preflight.STEP,
        ),
    )

    leader, workloads, owners, scope = parts.leader, parts.workloads, parts.owners, parts.scope
    manager.add_controller(Machines(leader, workloads, owners, scope, parts.registrar).controller)
    manager.add_controller(template_controller(leader, scope))
    manager.add_controller(clean_up_controller(leader))
    manager.add_controller(host_check_controller(leader))
