"""Registers join tokens, the enrolment of agents, each Host's status, and retirement."""

from hostward.api.tasks import Action
from hostward.hub.features.enrolment.cluster_agents import ClusterAgentRegistry
from hostward.hub.features.enrolment.first_status import first_status
from hostward.hub.features.enrolment.host_info import HostInfoSource
from hostward.hub.features.enrolment.host_status import HostStatusReconciler
from hostward.hub.features.enrolment.policy import POLICIES
from hostward.hub.features.enrolment.registry import HostRegistry
from hostward.hub.features.enrolment.retirement import retirement_controller, stop_steps
from hostward.hub.features.enrolment.tokens import TokenReconciler
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Enrolment, Manager
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.reconcilers import Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.enrolment = Enrolment(HostRegistry(parts.replica), ClusterAgentRegistry(parts.replica), first_status)
    manager.add_host_setting(HostInfoSource(parts.replica.events))
    manager.add_task_types(
        TaskType(
            Action.STOP,
            "Stopping the install",
            stop_steps,
            may_deliver=tenancy.is_hub_task_of_claim,
            runs_while_retiring=True,
        )
    )

    tokens = TokenReconciler(parts.leader)
    manager.add_reconciler(
        "tokens", manager.caches.tokens, Reconciler(tokens.reconcile, forget=tokens.forget), workers=1
    )
    manager.add_controller(HostStatusReconciler(parts.leader).controller)
    manager.add_controller(retirement_controller(parts.leader))
