"""Carries out the decisions about each NodeMaintenance. It reads the maintenance and its Node live, on every pass."""

import asyncio
import logging
from dataclasses import replace
from datetime import UTC, datetime

from hostward.api.cluster_locks import ClusterLock
from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.maintenance_reasons import MaintenanceEvent
from hostward.api.maintenance_reasons import MaintenanceReason as Reason
from hostward.api.maintenances import DRAINED, Blocker, NodeMaintenance
from hostward.api.maintenances import MaintenancePhase as Phase
from hostward.api.meta import Key, find_condition
from hostward.api.names import FORCE_DELETE, attempt_of, pause_of
from hostward.base.errors import describe
from hostward.hub.features.maintenance import drain, notices, slots
from hostward.hub.features.maintenance.decide import Decision, Observed, next_step, with_refusals
from hostward.hub.features.maintenance.reboot_job import Reboot, is_record_missing, next_writes
from hostward.hub.features.maintenance.reboots import mark_as_recorded, observe_reboot
from hostward.hub.manager import HubParts
from hostward.hub.operations.writer import send_operation
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads.pods import Budget, Pod, evict, pods_on
from hostward.kube.client import Client
from hostward.kube.errors import Conflict, Forbidden, KubeError

log = logging.getLogger(__name__)

_WHILE_UNREACHABLE = 5.0
_SHOWN_BLOCKERS = 20
_POLLS_A_SECOND = 100
"""The limit for all maintenances together."""


class ClusterUnusable(KubeError):
    """The maintenance's cluster is missing, paused or unreachable."""

    def __init__(self, reason: Reason, message: str, *, is_permanent: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.is_permanent = is_permanent


class MaintenanceReconciler:
    """Reconciles NodeMaintenances."""

    def __init__(self, parts: HubParts) -> None:
        self._context = parts.leader
        self._client, self._events, self._caches = parts.leader.client, parts.leader.events, parts.leader.caches
        self._owners, self._workloads, self._hub = parts.owners, parts.workloads, parts.hub_id
        self._watched_since: dict[Key, datetime] = {}

    def forget(self, key: Key) -> None:
        self._watched_since.pop(key, None)

    def cluster_of(self, maintenance: NodeMaintenance) -> HostwardCluster | None:
        return self._caches.clusters.get(maintenance.spec.cluster, maintenance.namespace)

    def _workload(self, maintenance: NodeMaintenance) -> tuple[HostwardCluster, Client] | None:
        """Give the cluster and a client for it, or None if a hub that has just started has not tried it yet."""
        name = maintenance.spec.cluster
        if (cluster := self.cluster_of(maintenance)) is None:
            raise ClusterUnusable(Reason.CLUSTER_MISSING, f"There is no cluster {name}.", is_permanent=True)
        if why := pause_of(cluster, self._owners.cluster(cluster.owner_name, cluster.namespace)):
            raise ClusterUnusable(Reason.CLUSTER_PAUSED, f"Nothing is done while cluster {name} is paused. {why}")
        reachability, workload = self._workloads.reachability(cluster), self._workloads.get(cluster.key)
        if reachability and not reachability.ok:
            raise ClusterUnusable(
                Reason.CLUSTER_NOT_READY,
                reachability.describe_failure(name),
                is_permanent=reachability.reason == ClusterReason.KUBECONFIG_MISSING,
            )
        return (cluster, workload.client) if reachability and workload else None

    async def reconcile(self, maintenance: NodeMaintenance) -> float | None:
        """Take one step, and give the seconds until the next if no event will bring that."""
        # Only a pass that gets through puts this back, so any other starts a new period.
        watched_since = self._watched_since.pop(maintenance.key, None) or datetime.now(UTC)
        try:
            if (found := self._workload(maintenance)) is None:
                return _WHILE_UNREACHABLE
            cluster, workload = found
            observed = await self._observe(maintenance, cluster, workload, watched_since)
            decision = next_step(observed, datetime.now(UTC))
            decision = await slots.with_slot(self._client, workload, cluster, observed, decision)
            await self._update_node(workload, observed, decision)
            lock = self._caches.of(ClusterLock).get(cluster.name, cluster.namespace)
            await slots.free_if_done(self._client, lock, maintenance, decision)
            if decision.evict and maintenance.status.newest_pod:  # stored first, or replacements would be evicted too
                decision = with_refusals(decision, await _evict_all(workload, decision.evict))
            elif decision.evict:
                decision = replace(decision, blockers=(), again=0)
        except Conflict:
            return 0.05
        except KubeError as error:
            await self._report_error(maintenance, error)
            return _WHILE_UNREACHABLE
        self._watched_since[maintenance.key] = watched_since
        maintenance = await self._save(maintenance, decision)
        if observed.reboot and not is_record_missing(maintenance, observed.reboot):
            reboot = await self._advance_reboot(maintenance, observed.reboot, observed.node, decision)
            await mark_as_recorded(self._client, maintenance, reboot)
        if decision.phase is Phase.WITHDRAWING:
            return 0
        if not decision.again:
            return decision.again
        return max(decision.again, len(self._caches.maintenances.all()) / _POLLS_A_SECOND)

    async def _update_node(self, workload: Client, observed: Observed, decision: Decision) -> None:
        """Give the Node the notice and the cordon that the decision asks for."""
        node, maintenance = observed.node, observed.maintenance
        changes = notices.changes_for(node, maintenance.key, decision.notice) if node else {}
        if node is None or not changes:
            return
        # A leader that was frozen may have a maintenance that ended long ago. The Node's version guards later writes.
        is_first_notice = decision.notice is not None and observed.notice is None
        if is_first_notice and not await self._client.is_unchanged(maintenance):
            raise Conflict(409, "Conflict", "The maintenance has changed since it was read.")
        await workload.patch(node, changes)

    async def _observe(
        self, maintenance: NodeMaintenance, cluster: HostwardCluster, workload: Client, watched_since: datetime
    ) -> Observed:
        node = await workload.get(Node, maintenance.spec.node)
        open_node = None if maintenance.has_ended else node
        pods = await pods_on(workload, open_node.name) if open_node else []
        reboot = None
        if maintenance.spec.reboot:
            host = self._host_of(open_node, cluster) if open_node else None
            reboot = await observe_reboot(self._context, maintenance, cluster, host)
            reboot = await self._advance_reboot(maintenance, reboot, node)
        return Observed(maintenance, node, pods, reboot, self._hub, watched_since)

    async def _advance_reboot(
        self, maintenance: NodeMaintenance, reboot: Reboot, node: Node | None, decision: Decision | None = None
    ) -> Reboot:
        """Store the next state of the reboot's operation. Only a decision lets it begin, or create its task."""
        writes = next_writes(
            maintenance,
            reboot,
            node,
            datetime.now(UTC),
            may_start=decision is not None and decision.notice is not None,
            may_start_task=decision is not None and decision.reboot,
        )
        return replace(reboot, operation=await send_operation(self._client, writes))

    def _host_of(self, node: Node, cluster: HostwardCluster) -> Host | None:
        """A team can give its Nodes any provider id, so only a host's own claim counts."""
        for machine in self._caches.machines_of_node(node):
            for key in self._caches.hosts_of_machine(machine):
                host = self._caches.hosts.get(key.name)
                if (machine.namespace, machine.cluster_name) == cluster.key and tenancy.has_claimed(machine, host):
                    return host
        return None

    async def clean_up(self, maintenance: NodeMaintenance) -> bool:
        """Put the node back as it was found, and say whether the maintenance may go."""
        self.forget(maintenance.key)
        cluster = self.cluster_of(maintenance)
        if cluster and await slots.is_needed_by_deleted_upgrade(self._client, cluster, maintenance):
            return False
        if cluster and maintenance.spec.reboot:
            reboot = await observe_reboot(self._context, maintenance, cluster, None)
            await slots.keep_for_reboot(self._client, cluster, maintenance, reboot)
            if reboot.operation.metadata.uid:
                await self._advance_reboot(maintenance, reboot, None)
        try:
            if (found := self._workload(maintenance)) is None:
                return False
            await _withdraw_notice(found[1], maintenance.spec.node, maintenance.key)
        except Conflict:
            raise
        except KubeError as error:
            if maintenance.status.notified_at is None and maintenance.status.phase is not Phase.WITHDRAWING:
                return True  # it has no notice on the Node, or only one that `stale_notices.py` will find
            is_permanent = isinstance(error, ClusterUnusable) and error.is_permanent
            if is_permanent or FORCE_DELETE in maintenance.metadata.annotations:
                message = f"Node {maintenance.spec.node} keeps its notice and its cordon for now. {describe(error)}"
                log.warning("%s", message)
                self._events.warning(
                    self.cluster_of(maintenance) or maintenance, MaintenanceEvent.NODE_LEFT_CORDONED, message
                )
                return True
            await self._report_error(maintenance, error)
            return False
        return True

    async def _report_error(self, maintenance: NodeMaintenance, error: KubeError) -> None:
        """Show why the cluster cannot be used. The phase stays, and so does the outcome of an ended maintenance."""
        if maintenance.has_ended and not maintenance.deleting:
            return
        reason = error.reason if isinstance(error, ClusterUnusable) else Reason.CLUSTER_NOT_READY
        ready = condition("Ready", False, Reason.FORBIDDEN if isinstance(error, Forbidden) else reason, describe(error))
        drained = find_condition(maintenance.status.conditions, DRAINED) or condition(DRAINED, False, ready.reason)
        phase = maintenance.status.phase
        phase = Phase.PENDING if phase in (None, Phase.FAILED) else phase
        await save_status(self._client, maintenance, [ready, drained], phase=phase, attempt=attempt_of(maintenance))

    async def _save(self, maintenance: NodeMaintenance, decision: Decision) -> NodeMaintenance:
        phase, notice = decision.phase, decision.notice
        drained = phase in (Phase.DRAINED, Phase.REBOOTING)
        conditions = [
            condition("Ready", phase in (Phase.DRAINED, Phase.SUCCEEDED), decision.reason, decision.message),
            condition(DRAINED, drained, DRAINED if drained else decision.reason, "" if drained else decision.message),
        ]
        saved = await save_status(
            self._client,
            maintenance,
            conditions,
            phase=phase,
            notified_at=notice.since if notice else None,
            deadline=notice.deadline if notice else None,
            draining_since=decision.draining_since,
            newest_pod=decision.newest_pod,
            pods_left=len(decision.blockers),
            blockers=decision.blockers[:_SHOWN_BLOCKERS],
            waits_for=decision.waits_for,
            attempt=attempt_of(maintenance),
        )
        if phase not in (maintenance.status.phase, Phase.WITHDRAWING):
            log.info("Maintenance %s is %s", maintenance.key, phase)
            record = self._events.warning if phase is Phase.FAILED else self._events.normal
            record(maintenance, decision.reason, decision.message)
        return saved


async def _withdraw_notice(workload: Client, node_name: str, maintenance: Key) -> None:
    node = await workload.get(Node, node_name)
    if node and (changes := notices.changes_for(node, maintenance, None)):
        await workload.patch(node, changes)


async def _evict_all(workload: Client, pods: tuple[Pod, ...]) -> list[Blocker]:
    """Evict the pods, and explain each eviction that the server refuses."""

    async def attempt(pod: Pod) -> str:
        try:
            await evict(workload, pod)
        except KubeError as error:  # a time-out too: an admission webhook may hang on this one request
            return f"Its eviction failed. {describe(error)}"
        return ""

    answers = await asyncio.gather(*map(attempt, pods))
    refused = [(pod, answer) for pod, answer in zip(pods, answers, strict=True) if answer]
    budgets: list[Budget] = []
    for namespace in {pod.namespace for pod, _ in refused}:
        try:
            budgets += await workload.list(Budget, namespace)
        except KubeError:  # then the server's answer has to do
            continue
    return [drain.refused(pod, answer, budgets) for pod, answer in refused]
