"""Registers machines: their installs, adoptions and clean-ups."""

import functools

from hostward.api.api_servers import ApiServerSet
from hostward.api.cluster_locks import ClusterLock
from hostward.api.core import Node
from hostward.api.host_checks import HostCheck
from hostward.api.hosts import Host, canonical_guid
from hostward.api.init_locks import ClusterInitLock
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import Key, Resource
from hostward.api.provider_ids import provider_id_of
from hostward.api.releases import KubernetesRelease
from hostward.api.tasks import Action
from hostward.bootstrap import tasks
from hostward.hub.features.machines.clean_ups import CleanUpReconciler
from hostward.hub.features.machines.controller import MachineReconciler
from hostward.hub.features.machines.host_checks import HostCheckReconciler, HostCheckSteps
from hostward.hub.features.machines.policy import POLICIES
from hostward.hub.features.machines.steps import MachineSteps
from hostward.hub.features.machines.templates import reconcile_template
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.manager import Manager
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import but_for_saved_annotations, host_of, machine_of
from hostward.hub.runtime.reconcilers import Reconciler
from hostward.kube.cache import Index


def _node_identifiers(host: Host) -> list[str]:
    """Give the values by which the host's Node can be recognised before it has a provider id."""
    if host.southbound:
        return [host.name, canonical_guid(host.spec.southbound_guid)]
    return [host.status.link.boot_id] if host.status.link and host.status.link.boot_id else []


_HOSTS_BY_NODE_IDENTIFIER = Index(Host, _node_identifiers)
_MACHINES_BY_PROVIDER_ID = Index(HostwardMachine, lambda machine: filter(None, [provider_id_of(machine)]))
"""Unlike the shared index, this also has the provider id that a machine's Node will get."""
_MACHINES_BY_PHASE = Index(HostwardMachine, lambda machine: [machine.status.phase])


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
    parts = manager.parts
    steps = MachineSteps(parts.replica)
    manager.add_task_types(
        TaskType(Action.INSTALL, "Install", steps.install, findings_step=tasks.preflight_number),
        TaskType(Action.ADOPT, "Adoption", steps.adopt),
        TaskType(Action.CLEAN_UP, "Clean-up", steps.clean_up, may_deliver=tenancy.is_hub_task_of_claim),
        TaskType(
            Action.PREFLIGHT,
            "The preflight",
            HostCheckSteps(parts.replica, parts.replica_registrar),
            may_deliver=tenancy.is_hub_task,
            findings_step=lambda _: 1,
        ),
    )

    caches = manager.caches
    _add_machines(manager)

    templates = Reconciler(functools.partial(reconcile_template, parts.leader))
    manager.add_reconciler("templates", caches.machine_templates, templates, workers=1)

    clean_ups = manager.add_reconciler(
        "clean-ups",
        caches.hosts,
        Reconciler(CleanUpReconciler(parts.leader).reconcile),
        aspect=lambda host: host.metadata.resource_version if host.spec.dirty else None,
        workers=8,
    )
    clean_ups.watch(caches.machines, caches.hosts_of_machine)
    clean_ups.watch(caches.tasks, host_of)

    manager.add_reconciler("host checks", caches.of(HostCheck), Reconciler(HostCheckReconciler(parts.leader).reconcile))


def _add_machines(manager: Manager) -> None:
    parts, caches = manager.parts, manager.caches
    manager.add_indexes(_MACHINES_BY_PROVIDER_ID, _MACHINES_BY_PHASE, _HOSTS_BY_NODE_IDENTIFIER)
    machines = MachineReconciler(parts.leader, parts.workloads, parts.owners, parts.registrar)
    reconciler = Reconciler(machines.reconcile, while_paused=machines.reconcile)
    controller = manager.add_reconciler("machines", caches.machines, reconciler, workers=16)

    def machines_in(cluster: Resource) -> list[Key]:
        return parts.owners.machines_in(cluster.key)

    def waiting_for_slots(lock: ClusterLock) -> list[Key]:
        return [each.key for each in caches.machines_in(lock.key) if each.deleting or each.status.queued_to_join]

    def failed_machines(_: KubernetesRelease) -> list[Key]:
        return [machine.key for machine in caches.machines.lookup(_MACHINES_BY_PHASE, MachinePhase.FAILED)]

    def node_changed(_: Key, node: Node) -> None:
        for provider_id in node.ids:
            for machine in caches.machines.lookup(_MACHINES_BY_PROVIDER_ID, provider_id):
                controller.enqueue(machine.key)
        for identifier in node.name, node.status.node_info.boot_id, node.status.node_info.system_uuid.lower():
            for host in caches.hosts.lookup(_HOSTS_BY_NODE_IDENTIFIER, identifier):
                for key in machine_of(host):
                    controller.enqueue(key)

    def reachability_changed(cluster: Key) -> None:
        for key in parts.owners.machines_in(cluster):
            controller.enqueue(key)

    controller.watch(caches.hosts, machine_of)
    controller.watch(caches.tasks, lambda task: [Key(task.namespace, task.spec.machine)] if task.spec.machine else [])
    controller.watch(caches.clusters, machines_in, aspect=but_for_saved_annotations)
    controller.watch(caches.of(ClusterLock), waiting_for_slots, aspect=lambda lock: lock.control_plane_slots)
    controller.watch(caches.of(ClusterInitLock), machines_in)
    controller.watch(caches.of(ApiServerSet), machines_in)
    controller.watch(caches.releases, failed_machines)
    controller.watch(caches.maintenances, _owning_machine)
    controller.watch(caches.checks, _owning_machine)
    parts.owners.wake_machines(controller)
    parts.workloads.subscribe(node_changed)
    parts.workloads.subscribe_to_reachability(reachability_changed)


def _owning_machine(owned: Resource) -> list[Key]:
    owners = owned.metadata.owner_references
    return [Key(owned.namespace, owner.name) for owner in owners if owner.kind == HostwardMachine.KIND.name]
