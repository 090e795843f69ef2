"""Reads and stores the operation of a maintenance's reboot, and compiles its task."""

from dataclasses import replace
from datetime import UTC, datetime

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.names import id_of, is_paused
from hostward.api.operations import RECORDED, JobType, NodeOperation, OperationState
from hostward.api.tasks import HostTask
from hostward.base.errors import HostwardError
from hostward.hub.features.maintenance.decide import Observed, next_step
from hostward.hub.features.maintenance.reboot_job import LEGACY_BOOT_ID, Reboot, new_operation, reboot_name
from hostward.hub.features.maintenance.slots import needs_slot, risk_for
from hostward.hub.operations.indexes import operations_on
from hostward.hub.operations.slots import read_lock
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.workloads.connect import client_for
from hostward.hub.workloads.pods import pods_on
from hostward.kube.client import Client
from hostward.wire import link_pb2 as pb

_TIMEOUT = 30 * 60
"""Servers can take long to shut down."""


async def observe_reboot(
    context: Context, maintenance: NodeMaintenance, cluster: HostwardCluster, host: Host | None
) -> Reboot:
    """Read a reboot's operation and task live."""
    store, name = context.client, reboot_name(maintenance)
    operation = await store.get(NodeOperation, name, maintenance.namespace) or new_operation(maintenance, cluster)
    task = await store.get(HostTask, name, maintenance.namespace) if host else None
    return Reboot(operation, task, host, _upgrade_on(host, context.caches))


async def mark_as_recorded(store: Client, maintenance: NodeMaintenance, reboot: Reboot) -> None:
    """Note on a maintenance that its stored operation has requested the reboot, in place of release 0.1.0's note."""
    annotations = maintenance.metadata.annotations
    is_marked = annotations.get(RECORDED) == id_of(maintenance) and LEGACY_BOOT_ID not in annotations
    if reboot.operation.metadata.uid and reboot.is_requested and not is_marked:
        changes = {RECORDED: id_of(maintenance), LEGACY_BOOT_ID: None}
        await store.patch(maintenance, {"metadata": {"annotations": changes}})


def _upgrade_on(host: Host | None, caches: Caches) -> str:
    """Name the upgrade whose task a reboot of the host would cut off, or whose check it would fail."""
    machine = caches.machine_named_by(host) if host else None
    if host is None or machine is None:
        return ""
    if task := caches.upgrade_task_on(host):
        return task.spec.upgrade or ""
    for operation in operations_on(caches, machine):
        progress, upgrade = operation.progress, operation.spec.requester.name
        is_at_work = progress.state in (OperationState.RUNNING, OperationState.VERIFYING) and not progress.failed
        if operation.spec.job is JobType.UPGRADE and is_at_work and caches.upgrades.get(upgrade, operation.namespace):
            return upgrade
    return ""


class RebootSteps:
    """Compiles the task that reboots a host."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.client

    async def __call__(self, task: HostTask, host: Host) -> pb.Task | None:
        """A host may ask for its task long after the drain, so the node and etcd's quorum are checked once more."""
        maintenance = await self._store.get(NodeMaintenance, task.spec.maintenance or "", task.namespace)
        machine = await self._store.get(HostwardMachine, task.spec.machine or "", task.namespace)
        if not (maintenance and tenancy.has_claimed(machine, host)):
            return None
        if maintenance.deleting or reboot_name(maintenance) != task.name:
            return None
        cluster = await self._store.get(HostwardCluster, maintenance.spec.cluster, task.namespace)
        if cluster is None or is_paused(cluster) or is_paused(maintenance):
            raise HostwardError("Its maintenance or its cluster is paused, or the cluster is gone.")
        reboot = replace(await observe_reboot(self._context, maintenance, cluster, host), task=None)
        if host.status.link is None or reboot.operation.progress.boot_id != host.status.link.boot_id:
            return None
        async with await client_for(cluster, self._context) as workload:
            node = await workload.get(Node, maintenance.spec.node)
            observed = Observed(maintenance, node, await pods_on(workload, maintenance.spec.node), reboot)
            if not next_step(observed, datetime.now(UTC)).reboot:
                raise HostwardError(
                    f"Upgrade {reboot.upgrade} is at work." if reboot.upgrade else "The node is not drained."
                )
            if node and needs_slot(maintenance, node):
                lock = await read_lock(self._store, cluster)
                if risk := await risk_for(maintenance, lock, workload, only_active=True):
                    raise HostwardError(risk.message)
        return pb.Task(steps=[pb.Step(name="reboot", timeout_seconds=_TIMEOUT, reboot=pb.Reboot())])
