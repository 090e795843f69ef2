"""Who holds what. Every check of a team's right to a host is here."""

from collections.abc import Iterable

from hostward.api import meta
from hostward.api.cluster_api import PAUSED_CONDITION
from hostward.api.hosts import Holder, Host
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import Resource
from hostward.api.names import SYSTEM_NAMESPACE, id_of, is_moving, is_paused
from hostward.api.network_definitions import NetworkDefinition, User
from hostward.api.pools import HostGrant, HostPool
from hostward.api.tasks import Action, HostTask


def holder(resource: Resource) -> Holder:
    return Holder(namespace=resource.namespace, name=resource.name, id=id_of(resource))


def is_granted(host: Host, grants: Iterable[HostGrant]) -> bool:
    labels = host.labels
    return any(grant.spec.selector.matches(labels) for grant in grants)


def is_within_reach(host: Host, namespace: str, grants: Iterable[HostGrant]) -> bool:
    """The team holds it, or could take it."""
    return host.spec.pool.namespace == namespace if host.spec.pool else host.trusted and is_granted(host, grants)


def is_same_box(host: Host, boot_id: str, machine_id: str) -> bool:
    """A boot id is new at each boot, so a clone's differs. But containers share their machine's."""
    own = host.status.facts.machine_id
    same_boot = bool(boot_id) and host.status.link is not None and host.status.link.boot_id == boot_id
    return same_boot and not host.southbound and (own == machine_id or not (own and machine_id))


def has_claimed(machine: HostwardMachine | None, host: Host | None) -> bool:
    """Only the Host's word counts: a team can write anything on its own machine."""
    return machine is not None and host is not None and host.spec.machine == holder(machine)


def is_orphaned(host: Host, machine: HostwardMachine | None) -> bool:
    """Its claim names a machine that is not there, as after a restore. It may be a working node, so it is left."""
    return host.spec.machine is not None and not has_claimed(machine, host)


def belongs_to(host: Host, pool: HostPool | None) -> bool:
    """A host with a machine stays with whatever pool has that name. An idle one needs the very pool that took it."""
    held_by = host.spec.pool
    if pool is None or held_by is None or held_by.key != pool.key:
        return False
    return host.spec.machine is not None or held_by.id == id_of(pool)


def has_lost_its_pool(host: Host, pool: HostPool | None) -> bool:
    """It is idle for a pool that is not there, as after a restore. The team's work may be on it, so it is left."""
    return host.idle and not belongs_to(host, pool)


def is_kept_from(team: str, served: Iterable[NetworkDefinition]) -> bool:
    """Root on a DHCP host decides what other hosts are told, so only a network's sole user may hold that host."""
    return any(each.spec.users != (User(kind="Team", name=team),) or each.spec.signers for each in served)


def is_left_over(host: Host) -> bool:
    """It reports an install that the hub does not expect: it was retired and enrolled again, or the store was restored.
    That too may be a working node."""
    spec = host.spec
    if spec.owner_unknown and host.idle:
        return True
    expected = ("", spec.waived_claim_id, spec.claim_id if spec.dirty else "")
    return host.status.footprint_claim_id not in expected or (spec.dirty and not spec.claim_id)


def is_halted(machine: HostwardMachine) -> bool:
    """Paused by an annotation of its own or, as the condition says, through its Cluster."""
    return is_paused(machine) or meta.is_condition_true(machine.status.conditions, PAUSED_CONDITION)


def is_leaving(machine: HostwardMachine) -> bool:
    """Its deletion is meant for its host too. Only the machines controller can tell, and it says so by the phase:
    `clusterctl move` also deletes, and another hub may be the one that serves the machine."""
    going = machine.deleting and machine.status.phase is MachinePhase.DELETING
    return going and not (is_moving(machine) or is_halted(machine))


def needs_cleaning(host: Host, machine: HostwardMachine | None) -> bool:
    """A southbound host takes no tasks of its own: its agent runs an uninstall command, which nothing checks."""
    if host.southbound or not (host.spec.dirty and host.spec.claim_id):
        return False
    if host.spec.machine is None:
        return not host.idle
    return machine is not None and has_claimed(machine, host) and is_leaving(machine)


def may_deliver(task: HostTask, host: Host) -> bool:
    if not (
        host.trusted and host.spec.dirty and (task.spec.host, task.spec.claim_id) == (host.name, host.spec.claim_id)
    ):
        return False
    if task.spec.action in (Action.CLEAN_UP, Action.STOP):
        return task.namespace == SYSTEM_NAMESPACE
    return host.spec.machine is not None and host.spec.machine.key == (task.namespace, task.spec.machine)
