"""Decides which team, pool and machine a host belongs to. Every check of a team's right to a host is here."""

from collections.abc import Iterable

from hostward.api import meta
from hostward.api.cluster_api import PAUSED_CONDITION
from hostward.api.hosts import Holder, Host
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import Resource
from hostward.api.names import SYSTEM_NAMESPACE, id_of, is_moving, is_paused
from hostward.api.network_definitions import NetworkDefinition, User
from hostward.api.pools import HostGrant, HostPool
from hostward.api.tasks import HostTask


def holder(resource: Resource) -> Holder:
    """Make the reference by which a Host names the pool or the machine that has claimed it."""
    return Holder(namespace=resource.namespace, name=resource.name, id=id_of(resource))


def is_granted(host: Host, grants: Iterable[HostGrant]) -> bool:
    labels = host.labels
    return any(grant.spec.selector.matches(labels) for grant in grants)


def is_held_or_granted(host: Host, namespace: str, grants: Iterable[HostGrant]) -> bool:
    """Whether a team has a host, or could take it."""
    return host.spec.pool.namespace == namespace if host.spec.pool else host.trusted and is_granted(host, grants)


def is_same_host(host: Host, boot_id: str, machine_id: str) -> bool:
    """Whether a Node with these ids runs on this host.

    A boot id is new at each boot, so a clone's differs. Containers share their machine's, so the machine id counts too.
    """
    own = host.status.facts.machine_id
    same_boot = bool(boot_id) and host.status.link is not None and host.status.link.boot_id == boot_id
    return same_boot and not host.southbound and (own == machine_id or not (own and machine_id))


def has_claimed(machine: HostwardMachine | None, host: Host | None) -> bool:
    """Whether a machine has claimed a host. Only the Host's spec counts, since a team can write anything on its
    machine.
    """
    return machine is not None and host is not None and host.spec.machine == holder(machine)


def is_orphaned(host: Host, machine: HostwardMachine | None) -> bool:
    """Whether a host's claim names a machine that does not exist, as after a restore.

    Such a host may be a working node, so the hub leaves it alone.
    """
    return host.spec.machine is not None and not has_claimed(machine, host)


def belongs_to(host: Host, pool: HostPool | None) -> bool:
    """Whether a host is in a pool.

    A host with a machine is in whatever pool has that name. An idle host is only in the very pool that took it.
    """
    held_by = host.spec.pool
    if pool is None or held_by is None or held_by.key != pool.key:
        return False
    return host.spec.machine is not None or held_by.id == id_of(pool)


def has_lost_its_pool(host: Host, pool: HostPool | None) -> bool:
    """Whether a host is idle in a pool that does not exist, as after a restore.

    The team's work may be on such a host, so the hub leaves it alone.
    """
    return host.idle and not belongs_to(host, pool)


def is_dhcp_host_of_others(team: str, served: Iterable[NetworkDefinition]) -> bool:
    """Whether a host that serves DHCP for these networks must be kept from a team.

    Root on a DHCP host decides what other hosts are told, so only a network's sole user may have that host.
    """
    return any(each.spec.users != (User(kind="Team", name=team),) or each.spec.signers for each in served)


def is_left_over(host: Host) -> bool:
    """Whether a host reports an install that the hub does not expect.

    That happens when it was retired and enrolled again, or the store was restored. It may be a working node.
    """
    spec = host.spec
    if spec.owner_unknown and host.idle:
        return True
    expected = ("", spec.waived_claim_id, spec.claim_id if spec.dirty else "")
    return host.status.footprint_claim_id not in expected or (spec.dirty and not spec.claim_id)


def is_machine_paused(machine: HostwardMachine) -> bool:
    """Whether a machine is paused by its own annotation or, as its condition says, through its Cluster."""
    return is_paused(machine) or meta.is_condition_true(machine.status.conditions, PAUSED_CONDITION)


def is_releasing_host(machine: HostwardMachine) -> bool:
    """Whether a machine is being deleted in earnest, so that its host is to be cleaned.

    `clusterctl move` also deletes machines, and another hub may serve this one. Only the machines controller can tell,
    and it says so by the phase.
    """
    going = machine.deleting and machine.status.phase is MachinePhase.DELETING
    return going and not (is_moving(machine) or is_machine_paused(machine))


def needs_cleaning(host: Host, machine: HostwardMachine | None) -> bool:
    """Whether a host is due for a clean-up task.

    A southbound host never is: its agent runs an uninstall command, which nothing checks.
    """
    if host.southbound or not (host.spec.dirty and host.spec.claim_id):
        return False
    if host.spec.machine is None:
        return not host.idle
    return machine is not None and has_claimed(machine, host) and is_releasing_host(machine)


def is_task_of_machine(task: HostTask, host: Host) -> bool:
    """Whether the task is for the machine that holds the host now, in that machine's namespace and under its claim."""
    machine = host.spec.machine
    is_for_holder = machine is not None and machine.key == (task.namespace, task.spec.machine)
    return is_for_holder and _is_under_latest_claim(task, host)


def is_hub_task_of_claim(task: HostTask, host: Host) -> bool:
    """Whether the hub itself made the task for the host's latest claim. No team can write in the hub's namespace."""
    return task.namespace == SYSTEM_NAMESPACE and _is_under_latest_claim(task, host)


def is_hub_task(task: HostTask, host: Host) -> bool:
    """Whether the hub itself made the task, for a host that runs Hostward's agent. It needs no claim."""
    return task.namespace == SYSTEM_NAMESPACE and task.spec.host == host.name and host.trusted and not host.southbound


def _is_under_latest_claim(task: HostTask, host: Host) -> bool:
    is_same_claim = bool(task.spec.claim_id) and task.spec.claim_id == host.spec.claim_id
    return is_same_claim and task.spec.host == host.name and host.trusted and host.spec.dirty
