"""The reboot of a drained node, as a job for the state machine of NodeOperations. Pure.

The maintenance that asks for the reboot is also its drain. So the operation waits in Draining for its own requester,
and the maintenance takes its phase from the operation once the host has the task.
"""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.maintenances import MaintenancePhase, NodeMaintenance
from hostward.api.meta import ObjectMeta, is_condition_true, ready_message
from hostward.api.names import ID, attempt_of, id_of
from hostward.api.operations import (
    ACTIVE,
    PENDING,
    RECORDED,
    JobType,
    NodeOperation,
    NodeOperationSpec,
    Progress,
    Requester,
)
from hostward.api.operations import OperationState as State
from hostward.api.tasks import Action, HostTask, HostTaskSpec, TaskOwner
from hostward.hub.operations import state_machine
from hostward.hub.operations.job import Job
from hostward.hub.operations.state_machine import Children, Controls, NodeHealth
from hostward.hub.operations.writes import OperationWrites, writes_for

LEGACY_BOOT_ID = "hostward.dev/boot-before"
"""The annotation in which release 0.1.0 kept the node's boot id once the reboot had been requested."""


@dataclass(frozen=True)
class RebootJob(Job):
    """Reboots one node's host. It has no time-out: a node that does not come back stays cordoned."""

    maintenance: NodeMaintenance
    host: Host | None

    def task(self, progress: Progress) -> HostTask | None:
        maintenance, host = self.maintenance, self.host
        if progress.state is not State.RUNNING or host is None or host.spec.machine is None:
            return None
        metadata = ObjectMeta(
            name=reboot_name(maintenance),
            namespace=maintenance.namespace,
            annotations={ID: id_of(maintenance)},
            owner_references=(maintenance.as_owner(),),
        )
        spec = HostTaskSpec(
            host=host.name,
            action=Action.REBOOT,
            claim_id=host.spec.claim_id,
            owner=TaskOwner(kind=maintenance.KIND.name, name=maintenance.name),
            machine=host.spec.machine.name,
            maintenance=maintenance.name,
        )
        return HostTask(metadata=metadata, spec=spec)

    def verify(self, progress: Progress, node: Node | None) -> str:
        return "" if self.is_done_without_task(progress, node) else "has not reported its new boot"

    def is_done_without_task(self, progress: Progress, node: Node | None) -> bool:
        """A host that has rebooted by itself is not rebooted again."""
        return node is not None and node.status.node_info.boot_id != progress.boot_id

    def proves_kubelet_alive(self, progress: Progress) -> bool:
        return True

    @property
    def returns_failed_node(self) -> bool:
        return False


@dataclass(frozen=True)
class Reboot:
    """What is observed of a maintenance's reboot."""

    operation: NodeOperation
    """It has no UID until the disruption begins, since it is stored only then."""
    task: HostTask | None = None
    host: Host | None = None
    """The node's host, if a machine of this team has claimed it."""
    upgrade: str = ""
    """The upgrade that is changing or verifying the node, and that a reboot would cut off."""

    @property
    def is_requested(self) -> bool:
        """Whether the task has been, or is about to be, created."""
        return self.operation.progress.boot_id is not None

    @property
    def has_begun(self) -> bool:
        """Whether the host has taken the task, or has rebooted. Until then, a pod that arrives is drained too."""
        progress = self.operation.progress
        if progress.state is State.RUNNING:
            return self.task is not None and bool(self.task.status.steps)
        return progress.state in (State.VERIFYING, State.RECOVERING) or has_succeeded(progress)


def reboot_name(maintenance: NodeMaintenance) -> str:
    """Name a maintenance's task and operation. There is one of each, so the host reboots once whatever is restored."""
    return f"reboot-{id_of(maintenance)}"


def has_succeeded(progress: Progress) -> bool:
    """Whether the node is back from its reboot. It may still be cordoned."""
    return State.SUCCEEDED in (progress.state, progress.next_state)


def is_record_missing(maintenance: NodeMaintenance, reboot: Reboot) -> bool:
    """Whether the reboot was requested before, and nothing says any more what came of it."""
    was_requested = maintenance.metadata.annotations.get(RECORDED) == id_of(maintenance)
    return was_requested and not (reboot.operation.metadata.uid or reboot.is_requested)


def new_operation(maintenance: NodeMaintenance, cluster: HostwardCluster) -> NodeOperation:
    """Make the operation of a maintenance that has no stored one. The cluster owns it, so it outlasts the maintenance.

    A reboot that release 0.1.0 has requested goes on from where it was.
    """
    boot_id = maintenance.metadata.annotations.get(LEGACY_BOOT_ID)
    progress = PENDING
    if boot_id is not None:
        progress = Progress(state=State.RUNNING, started_at=maintenance.status.notified_at, boot_id=boot_id)
    spec = NodeOperationSpec(
        cluster=cluster.name,
        node=maintenance.spec.node,
        job=JobType.REBOOT,
        requester=Requester.of(maintenance),
        run=id_of(maintenance),
        progress=progress,
    )
    owners = (cluster.as_owner(),)
    metadata = ObjectMeta(name=reboot_name(maintenance), namespace=maintenance.namespace, owner_references=owners)
    return NodeOperation(metadata=metadata, spec=spec)


def next_writes(
    maintenance: NodeMaintenance,
    reboot: Reboot,
    node: Node | None,
    now: datetime,
    *,
    may_start: bool = False,
    may_start_task: bool = False,
) -> OperationWrites:
    """Advance a reboot's operation as far as it can go now, and give the writes that store that."""
    operation, job = reboot.operation, RebootJob(maintenance, reboot.host)
    progress = operation.progress
    if maintenance.deleting or maintenance.status.phase is MaintenancePhase.SUCCEEDED:
        progress = _closed(maintenance, progress, now, "The maintenance was ended.")
    elif maintenance.has_failed and progress.state not in (State.DRAINING, State.RETURNING):
        progress = _closed(maintenance, progress, now, ready_message(maintenance.status.conditions))
    elif node:
        progress = _advanced(job, reboot, node, now, may_start=may_start, may_start_task=may_start_task)
    if progress == PENDING:
        return OperationWrites(operation, ())
    machine = reboot.host.spec.machine if reboot.host else None
    if machine and not operation.metadata.uid:
        operation = replace(operation, spec=replace(operation.spec, machine=machine.name, machine_id=machine.id))
    return writes_for(operation, progress, job, Children(task=reboot.task))


def _advanced(
    job: RebootJob, reboot: Reboot, node: Node, now: datetime, *, may_start: bool, may_start_task: bool
) -> Progress:
    maintenance, progress = job.maintenance, reboot.operation.progress
    is_ready = is_condition_true(node.status.conditions, "Ready")
    health = NodeHealth(node, reachable_since=now, unhealthy_reason="" if is_ready else "is not Ready")
    # A task that has ended with no step was withdrawn before delivery, which is no failure of the host's.
    task = reboot.task if reboot.task and (reboot.task.status.steps or reboot.task.succeeded) else None
    while True:
        is_returned = progress.state is State.RETURNING and maintenance.has_failed
        children = Children(task=task, maintenance=None if is_returned else maintenance)
        # A maintenance that has failed and begun again is a retry. A reboot that has failed is never repeated.
        retry = progress.state is State.FAILED and not maintenance.has_ended
        controls = Controls(attempt_of(maintenance), retry=retry, may_start_task=may_start_task)
        following = state_machine.advance(state_machine.Observed(job, progress, health, now, children, controls))
        if following.state is State.PENDING and may_start:
            following = state_machine.start(following, now, control_plane=node.is_control_plane)
        if following == progress:
            return progress
        progress = following


def _closed(maintenance: NodeMaintenance, progress: Progress, now: datetime, cause: str) -> Progress:
    if progress.state not in ACTIVE:
        return progress
    if has_succeeded(progress) or maintenance.status.phase is MaintenancePhase.SUCCEEDED:
        return state_machine.succeed(progress, now)
    return state_machine.cancel(progress, now, cause)
