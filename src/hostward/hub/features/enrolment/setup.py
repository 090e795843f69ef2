"""Registers join tokens, the enrolment of agents, each Host's status, and retirement."""

import functools

from hostward.api.hosts import Host
from hostward.api.names import id_of
from hostward.api.tasks import Action
from hostward.hub.features.enrolment.cluster_agents import ClusterAgentRegistry
from hostward.hub.features.enrolment.first_status import first_status
from hostward.hub.features.enrolment.host_info import HostInfoSource
from hostward.hub.features.enrolment.host_status import HOSTS_BY_DUPLICATE, HOSTS_BY_HARDWARE_ID, HostStatusReconciler
from hostward.hub.features.enrolment.policy import POLICIES
from hostward.hub.features.enrolment.registry import HOSTS_BY_FINGERPRINT, HostRegistry
from hostward.hub.features.enrolment.retirement import reconcile_retirement, stop_steps
from hostward.hub.features.enrolment.tokens import TokenReconciler
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Enrolment, Manager
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import host_of
from hostward.hub.runtime.reconcilers import Reconciler


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    manager.add_indexes(HOSTS_BY_FINGERPRINT, HOSTS_BY_HARDWARE_ID, HOSTS_BY_DUPLICATE)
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
    _setup_host_statuses(manager)

    retirements = Reconciler(functools.partial(reconcile_retirement, parts.leader))
    manager.add_reconciler("retirements", manager.caches.hosts, retirements, aspect=_while_retiring, workers=1)


def _setup_host_statuses(manager: Manager) -> None:
    caches = manager.caches
    statuses = HostStatusReconciler(manager.parts.leader)
    reconciler = Reconciler(statuses.reconcile, while_paused=statuses.reconcile_if_held, forget=statuses.forget)
    controller = manager.add_reconciler("hosts", caches.hosts, reconciler, workers=16)
    controller.watch(caches.hosts, statuses.keys_of_duplicates)
    controller.watch(caches.machines, caches.hosts_of_machine)
    controller.watch(caches.pools, lambda pool: [host.key for host in caches.hosts_of_pool(pool.key)], aspect=id_of)
    controller.watch(caches.tasks, host_of)


def _while_retiring(host: Host) -> object:
    """An aspect that starts a pass for every change of a host that is being retired, and for no other."""
    return host.metadata.resource_version if host.spec.retiring else None
