"""The removal of a deleted machine's node, as a NodeOperation, and what its drain waits for. Pure.

The operation goes from Draining to Running, in which the node leaves etcd and its Node is deleted, and then ends. It
has no task: the host's clean-up belongs to the host, and may outlast the machine.
"""

import hashlib
from dataclasses import dataclass

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.maintenances import DRAINED, MACHINE_DELETED, NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta, is_condition_true, ready_message
from hostward.api.names import ATTEMPT, CLAIM, FORCE_DELETE, attempt_of, id_of
from hostward.api.operations import PENDING, JobType, NodeOperation, NodeOperationSpec, Progress, Requester
from hostward.api.tasks import HostTask
from hostward.hub.features.machines.decide import Act, Decision, Observed, cluster_problem
from hostward.hub.operations.job import Job


@dataclass(frozen=True)
class RemovalJob(Job):
    """Drains a node that will not return."""

    machine: HostwardMachine
    node: str

    def drain(self, found: NodeMaintenance | None) -> NodeMaintenance:
        if found and (found.deleting or _is_current(found, self.machine)):
            return found
        return drain_for(self.machine, found.spec.node if found else self.node)

    def task(self, progress: Progress) -> None:
        return None

    def verify(self, progress: Progress, node: Node | None) -> str:
        return "still has its Node" if node else ""


def operation_name(machine: HostwardMachine) -> str:
    """Name a machine's removal. A later machine of the same name gets another."""
    digest = hashlib.sha256(f"{machine.name}/{id_of(machine)}".encode()).hexdigest()[:10]
    return f"removal-{machine.name[:200].rstrip('.-')}-{digest}"


def new_operation(machine: HostwardMachine, cluster: HostwardCluster, node: str) -> NodeOperation:
    """Make the operation of a machine's removal. The cluster owns it, so it outlasts the machine."""
    spec = NodeOperationSpec(
        cluster=cluster.name,
        node=node,
        job=JobType.REMOVAL,
        requester=Requester.of(machine),
        run=id_of(machine),
        machine=machine.name,
        machine_id=id_of(machine),
        progress=PENDING,
    )
    owners = (cluster.as_owner(),)
    metadata = ObjectMeta(name=operation_name(machine), namespace=machine.namespace, owner_references=owners)
    return NodeOperation(metadata=metadata, spec=spec)


def drain_name(machine: HostwardMachine) -> str:
    """Name a machine's drain. The claim is part of that, so a later machine never finds its node drained already."""
    claim = hashlib.sha256(f"{machine.name}/{machine.metadata.annotations.get(CLAIM)}".encode()).hexdigest()[:8]
    return f"delete-{machine.name[:200].rstrip('.-')}-{claim}"


def drain_for(machine: HostwardMachine, node: str) -> NodeMaintenance:
    """Make a machine's drain. The host is about to be wiped, so the deletion is consent to lose the pods' own data."""
    asked = machine.spec.drain
    spec = NodeMaintenanceSpec(
        cluster=machine.cluster_name,
        node=node,
        reason=MACHINE_DELETED,
        notice_period=asked.notice_period,
        will_return=False,
        evict_unmanaged_pods=True,
        delete_empty_dir_data=True,
    )
    metadata = ObjectMeta(
        name=drain_name(machine),
        namespace=machine.namespace,
        annotations={ATTEMPT: str(attempt_of(machine))},
        owner_references=(machine.as_owner(),),
    )
    return NodeMaintenance(metadata=metadata, spec=replace(spec, drain_timeout=asked.timeout or spec.drain_timeout))


def waiting_for_upgrade(observed: Observed, task: HostTask | None) -> Decision | None:
    """Make a deletion wait while an upgrade's task runs on the host, since the clean-up would kill that half way."""
    machine = observed.machine
    if task is None or observed.cluster_is_ending or FORCE_DELETE in machine.metadata.annotations:
        return None
    if machine.status.phase is MachinePhase.DELETING:
        return None
    phase, force = machine.status.phase or MachinePhase.RUNNING, machine.command("delete", "--force")
    if observed.host and not observed.host.status.link:
        message = f"Host {task.spec.host} went offline during upgrade {task.spec.upgrade}, and may still be at work."
        return Decision(
            phase, MachineReason.HOST_OFFLINE, f"{message} The deletion waits for it.\nIf the host is dead: {force}"
        )
    message = f"Upgrade {task.spec.upgrade} is at work on host {task.spec.host}. The deletion waits for that to end."
    return Decision(phase, MachineReason.UPGRADE_RUNNING, f"{message}\nTo cut it off: {force}")


def next_step_in_drain(observed: Observed, drain: NodeMaintenance | None, *, nodes_known: bool) -> Decision | None:
    """Say what the deletion waits for in its drain, or give None once it may go on."""
    machine, phase = observed.machine, MachinePhase.DRAINING
    if observed.effective.managed or machine.spec.drain.skip or FORCE_DELETE in machine.metadata.annotations:
        return None
    if observed.cluster_is_ending or machine.lets_go:
        return None
    has_had_node = bool(machine.spec.provider_id or machine.status.node or observed.node)
    if machine.status.phase is MachinePhase.DELETING or not has_had_node:
        return None
    skip = f"To delete it with no drain: {machine.command('delete', '--no-drain')}"
    if problem := cluster_problem(observed, phase):
        if problem.reason in (MachineReason.CLUSTER_MISSING, MachineReason.KUBECONFIG_MISSING):
            return None
        return Decision(phase, problem.reason, f"Its node cannot be drained yet: {problem.message}\n{skip}")
    if not nodes_known:
        return Decision(phase, MachineReason.DRAINING, "Its node is being drained.")
    if observed.node is None:
        return None
    if drain is None or not (drain.deleting or _is_current(drain, machine)):
        return Decision(phase, MachineReason.DRAINING, "Its node is being drained.", Act.DRAIN)
    if is_condition_true(drain.status.conditions, DRAINED) and not drain.deleting:
        return None
    message = ready_message(drain.status.conditions) or "Its node is being drained."
    if drain.has_failed:
        return Decision(
            phase, MachineReason.DRAIN_FAILED, f"{message}\nTo try again: {machine.command('delete')}\n{skip}"
        )
    return Decision(phase, MachineReason.DRAINING, message)


def _is_current(drain: NodeMaintenance, machine: HostwardMachine) -> bool:
    return drain.spec == drain_for(machine, drain.spec.node).spec and attempt_of(drain) >= attempt_of(machine)
