"""The task that reboots a drained node's host."""

from datetime import UTC, datetime

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import BOOT_BEFORE, NodeMaintenance
from hostward.api.meta import ObjectMeta
from hostward.api.names import ID, id_of, is_paused
from hostward.api.tasks import Action, HostTask, HostTaskSpec
from hostward.api.upgrade_marks import lock_of, mark_of, progress_of, run_of
from hostward.api.upgrades import NodeState
from hostward.base.errors import HostwardError
from hostward.hub.features.maintenance.decide import Seen, next_step, reboot_name
from hostward.hub.features.maintenance.slots import needs_slot, risk_for
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.workloads.connect import client_for
from hostward.hub.workloads.pods import pods_on
from hostward.wire import link_pb2 as pb

_TIMEOUT = 30 * 60
"""Servers can take long to shut down."""


def new_reboot(maintenance: NodeMaintenance, host: Host) -> HostTask:
    assert host.spec.machine is not None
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
        machine=host.spec.machine.name,
        maintenance=maintenance.name,
    )
    return HostTask(metadata=metadata, spec=spec)


def upgrade_on(host: Host | None, caches: Caches) -> str:
    """Name the upgrade whose task a reboot of the host would cut off, or whose check it would fail."""
    machine = caches.machine_named_by(host) if host else None
    if host is None or machine is None:
        return ""
    if task := caches.upgrade_task_on(host):
        return task.spec.upgrade or ""
    cluster = caches.clusters.get(machine.cluster_name, machine.namespace)
    lock = lock_of(cluster) if cluster else None
    upgrade = caches.upgrades.get(lock.upgrade, machine.namespace) if lock else None
    if upgrade is None or run_of(upgrade).phase:
        return ""
    progress = progress_of(machine, mark_of(upgrade))
    is_at_work = progress is not None and progress.state in (NodeState.UPGRADING, NodeState.VERIFYING)
    return upgrade.name if progress and is_at_work and not progress.failed else ""


class RebootSteps:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.client

    async def __call__(self, task: HostTask, host: Host) -> pb.Task | None:
        """A host may come for its task long after the drain, so the node and etcd are looked at once more."""
        maintenance = await self._store.get(NodeMaintenance, task.spec.maintenance or "", task.namespace)
        machine = await self._store.get(HostwardMachine, task.spec.machine or "", task.namespace)
        if not (maintenance and tenancy.has_claimed(machine, host)) or maintenance.deleting:
            return None
        boot_id = host.status.link.boot_id if host.status.link else None
        if reboot_name(maintenance) != task.name or maintenance.metadata.annotations.get(BOOT_BEFORE) != boot_id:
            return None
        cluster = await self._store.get(HostwardCluster, maintenance.spec.cluster, task.namespace)
        if cluster is None or is_paused(cluster) or is_paused(maintenance):
            raise HostwardError("Its maintenance or its cluster is paused, or the cluster is gone.")
        async with await client_for(cluster, self._context) as workload:
            node, pods = await workload.get(Node, maintenance.spec.node), await pods_on(workload, maintenance.spec.node)
            seen = Seen(maintenance, node, pods, host, upgrade=upgrade_on(host, self._context.caches))
            if not next_step(seen, datetime.now(UTC)).reboot:
                raise HostwardError(
                    f"Upgrade {seen.upgrade} is at work." if seen.upgrade else "The node is not drained."
                )
            is_guarded = node is not None and needs_slot(maintenance, node)
            if is_guarded and (risk := await risk_for(maintenance, cluster, workload, only_active=True)):
                raise HostwardError(risk.message)
        return pb.Task(steps=[pb.Step(name="reboot", timeout_seconds=_TIMEOUT, reboot=pb.Reboot())])
