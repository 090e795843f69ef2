"""How machines, their templates and Kubernetes releases are diagnosed and restored."""

from collections.abc import Iterator, Sequence

from hostward.api.clusters import HostwardCluster
from hostward.api.host_checks import HostCheck
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import Key
from hostward.api.names import command_line
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.api.reasons import NextCommand
from hostward.api.schema import OwnResource
from hostward.api.templates import HostwardMachineTemplate
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.policy import RESTORED_AS_IS, RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet
from hostward.hub.diagnosis.health import first_offline, if_unhealthy, most_severe
from hostward.hub.diagnosis.queued_work import QueuedWork, names_of
from hostward.hub.policies import KindPolicy

_CAUSED_BY_POOL = (
    MachineReason.NO_MATCH,
    MachineReason.NO_FREE_HOST,
    MachineReason.QUOTA_REACHED,
    MachineReason.NO_GRANT,
    MachineReason.POOL_DISABLED,
    MachineReason.POOL_PAUSED,
    MachineReason.WAITING_FOR_CLEAN_UP,
)
_NODE_IS_DOWN = (MachineReason.NODE_NOT_READY, MachineReason.NODE_MISSING)
_CAUSED_BY_WORK_ON_NODE = (*_NODE_IS_DOWN, MachineReason.DRAINING, MachineReason.DRAIN_FAILED, MachineReason.NODE_READY)
_EXPLAINED_BY_TASK = (
    MachineReason.INSTALLING,
    MachineReason.INSTALL_FAILED,
    MachineReason.INSTALL_TIMED_OUT,
    MachineReason.INSTALL_UNCERTAIN,
    MachineReason.INSTALL_CANCELLED,
)


def _find_cause(machine: HostwardMachine, reason: str, fleet: Fleet) -> OwnResource | None:
    team, pool = machine.namespace, machine.spec.pool
    if reason in MachineReason.caused_by_cluster():
        return if_unhealthy(fleet.get(HostwardCluster, machine.cluster_name, team))
    if reason in MachineReason.caused_by_host():
        return if_unhealthy(fleet.host_of(machine))
    if reason == MachineReason.NETWORK_NOT_BOUND:
        return most_severe(each for each in fleet.unhealthy(Network) if each.names_pool(Key(team, pool)))
    if reason in _CAUSED_BY_POOL:
        return if_unhealthy(fleet.get(HostPool, pool, team))
    if reason in _CAUSED_BY_WORK_ON_NODE and (work := fleet.work_on(machine)):
        return work
    return first_offline([fleet.host_of(machine)]) if reason in _NODE_IS_DOWN else None


def _task_behind(machine: HostwardMachine, reason: str) -> Key | None:
    task = machine.status.task
    return Key(machine.namespace, task) if task and reason in _EXPLAINED_BY_TASK else None


def _command_applies(machine: HostwardMachine, command: NextCommand, fleet: Fleet) -> bool:
    if command.runs("machine retry"):
        may_have_joined_etcd = machine.has_etcd_to_lose and machine.status.node
        return bool(machine.spec.provider_id) or not may_have_joined_etcd
    if command.runs("machine delete"):  # Cluster API deletes the machines that it owns
        return not machine.owner_name
    return True


def _placeholders(machine: HostwardMachine) -> dict[str, str]:
    return {"cluster": machine.cluster_name, "host": machine.status.host}


def _unfinished_work(machine: HostwardMachine, backup: Backup) -> str:
    if machine.spec.provider_id:
        return ""
    return "install" if machine.spec.adopt is None else "adoption"


def _queued_installs(machines: Sequence[HostwardMachine]) -> Iterator[QueuedWork]:
    """Offer to delete new machines. One whose node has joined is left out, since that would remove a running node."""
    new = [each for each in machines if not (each.spec.provider_id or each.status.phase is MachinePhase.FAILED)]
    if new:
        job = "adoption" if all(each.spec.adopt is not None for each in new) else "install"
        delete = command_line(new[0].namespace, "machine", "delete", *(each.name for each in new))
        yield QueuedWork(f"the {job} of {names_of(*new)}", delete)


POLICIES = (
    KindPolicy(
        HostwardMachine,
        RestorePolicy(unfinished_work=_unfinished_work),
        DiagnosisPolicy(
            find_cause=_find_cause,
            task_behind=_task_behind,
            command_applies=_command_applies,
            placeholders=_placeholders,
        ),
        queued_work=_queued_installs,
    ),
    KindPolicy(HostwardMachineTemplate, RESTORED_AS_IS),
    KindPolicy(HostCheck, RESTORED_AS_IS),  # it changes nothing, and the hub deletes it after a while
)
