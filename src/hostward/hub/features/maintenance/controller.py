"""Carries out the decisions about each NodeMaintenance. It reads the maintenance and its Node live, on every pass."""

import asyncio
import functools
import logging
from dataclasses import replace
from datetime import UTC, datetime

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.maintenances import BOOT_BEFORE, DRAINED, Blocker, NodeMaintenance
from hostward.api.maintenances import MaintenancePhase as Phase
from hostward.api.meta import Key, find_condition
from hostward.api.names import FORCE_DELETE, MAINTENANCE_FINALIZER, attempt_of, is_paused, pause_of
from hostward.api.tasks import HostTask
from hostward.base.errors import describe
from hostward.hub.features.maintenance import drain, marks, slots
from hostward.hub.features.maintenance.decide import Decision, Seen, has_ended, next_step, reboot_name, with_refusals
from hostward.hub.features.maintenance.reboots import new_reboot, upgrade_on
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ids import with_id
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING, Workloads
from hostward.hub.workloads.pods import Budget, Pod, evict, pods_on
from hostward.kube.client import Client
from hostward.kube.controller import Controller
from hostward.kube.errors import Conflict, Forbidden, KubeError
from hostward.kube.finalizers import finalized

log = logging.getLogger(__name__)

_WHILE_UNREACHABLE = 5.0
_SHOWN_BLOCKERS = 20
_POLLS_A_SECOND = 100
"""Of all maintenances together."""


class OutOfReach(KubeError):
    def __init__(self, reason: str, message: str, *, for_good: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.for_good = for_good


class Maintenances:
    def __init__(self, context: Context, workloads: Workloads, owners: Owners, scope: Scope, hub: str) -> None:
        self._owners, self._hub = owners, hub
        self._watched_since: dict[Key, datetime] = {}
        self._client, self._events = context.client, context.events
        self._caches = caches = context.caches
        self._workloads = workloads
        self._scope = scope
        caches.maintenances.add_index("at", _places)
        self.controller = Controller("maintenances", self._reconcile, workers=32)
        self.controller.watch(caches.maintenances, aspect=_what_is_asked)
        self.controller.watch(caches.clusters, lambda cluster: self._at(str(cluster.key)), aspect=_pause_and_slots)
        self.controller.watch(caches.hosts, self._on_host, aspect=lambda host: (host.spec, host.status.link))
        self.controller.watch(caches.tasks, lambda t: [Key(t.namespace, m)] if (m := t.spec.maintenance) else [])
        workloads.subscribe(lambda cluster, node: self._wake(f"{cluster}/{node.name}"))
        workloads.subscribe_to_reachability(lambda cluster: self._wake(str(cluster)))

    def _at(self, place: str) -> list[Key]:
        return [each.key for each in self._caches.maintenances.by_index("at", place)]

    def _wake(self, place: str) -> None:
        for key in self._at(place):
            self.controller.enqueue(key)

    def _on_host(self, host: Host) -> list[Key]:
        machine = self._caches.machine_named_by(host)
        return self._at(f"{machine.namespace}/{machine.cluster_name}/{machine.status.node}") if machine else []

    async def _reconcile(self, key: Key) -> float | None:
        watched_since = self._watched_since.pop(key, None) or datetime.now(UTC)  # put back by a pass that gets through
        known = self._caches.maintenances.get(key.name, key.namespace)
        cluster = known and self._cluster(known)
        if known is None or not (self._scope.covers(cluster) if cluster else self._scope.covers_team(key.namespace)):
            return None
        maintenance = await self._client.get(NodeMaintenance, key.name, key.namespace)
        if maintenance is None or is_paused(maintenance):
            return None
        if not maintenance.deleting:
            maintenance = await with_id(self._client, maintenance, MAINTENANCE_FINALIZER)
        live = functools.partial(self._live, watched_since)
        return await finalized(
            self._client, maintenance, MAINTENANCE_FINALIZER, live=live, cleanup=self._end, recheck=2
        )

    def _cluster(self, maintenance: NodeMaintenance) -> HostwardCluster | None:
        return self._caches.clusters.get(maintenance.spec.cluster, maintenance.namespace)

    def _workload(self, maintenance: NodeMaintenance) -> tuple[HostwardCluster, Client] | None:
        """None while a hub that has just started has not tried the cluster yet."""
        name = maintenance.spec.cluster
        if (cluster := self._cluster(maintenance)) is None:
            raise OutOfReach("ClusterMissing", f"There is no cluster {name}.", for_good=True)
        if why := pause_of(cluster, self._owners.cluster(cluster.owner_name, cluster.namespace)):
            raise OutOfReach("ClusterPaused", f"Nothing is done while cluster {name} is paused. {why}")
        reach, workload = self._workloads.reachability(cluster), self._workloads.get(cluster.key)
        if reach and not reach.ok:
            raise OutOfReach(
                "ClusterNotReady", reach.describe_failure(name), for_good=reach.reason == KUBECONFIG_MISSING
            )
        return (cluster, workload.client) if reach and workload else None

    async def _live(self, watched_since: datetime, maintenance: NodeMaintenance) -> float | None:
        try:
            if (found := self._workload(maintenance)) is None:
                return _WHILE_UNREACHABLE
            cluster, workload = found
            seen = replace(await self._observe(maintenance, cluster, workload), watched_since=watched_since)
            decision = next_step(seen, datetime.now(UTC))
            decision = await slots.with_slot(self._client, workload, cluster, seen, decision)
            if seen.node and (changes := marks.changes_for(seen.node, maintenance.key, decision.notice)):
                # Read after the Node, whose version covers the rest. A frozen leader may hold one that ended long ago.
                if decision.notice and not seen.notice and not await self._client.is_unchanged(maintenance):
                    raise Conflict(409, "Conflict", "The maintenance has changed since it was read.")
                await workload.patch(seen.node, changes)
            await slots.free_if_done(self._client, cluster, seen, decision)
            if decision.evict and maintenance.status.newest_pod:  # stored first, or replacements would be evicted too
                decision = with_refusals(decision, await _evict_all(workload, decision.evict))
            elif decision.evict:
                decision = replace(decision, blockers=(), again=0)
        except Conflict:
            return 0.05
        except KubeError as error:
            await self._report(maintenance, error)
            return _WHILE_UNREACHABLE
        self._watched_since[maintenance.key] = watched_since
        maintenance = await self._save(maintenance, decision)
        if decision.reboot and seen.host and seen.node:
            boot = {"annotations": {BOOT_BEFORE: seen.node.status.node_info.boot_id}}
            await self._client.create(new_reboot(await self._client.patch(maintenance, {"metadata": boot}), seen.host))
        if decision.phase is Phase.WITHDRAWING:
            return 0
        return decision.again and max(decision.again, len(self._caches.maintenances.all()) / _POLLS_A_SECOND)

    async def _observe(self, maintenance: NodeMaintenance, cluster: HostwardCluster, workload: Client) -> Seen:
        node = await workload.get(Node, maintenance.spec.node)
        pods = await pods_on(workload, node.name) if node and not has_ended(maintenance) else []
        seen = Seen(maintenance, node, pods, hub=self._hub)
        if not (node and maintenance.spec.reboot) or has_ended(maintenance):
            return seen
        reboot = await self._client.get(HostTask, reboot_name(maintenance), maintenance.namespace)
        host = self._host_of(node, cluster)
        return replace(seen, host=host, reboot=reboot, upgrade=upgrade_on(host, self._caches))

    def _host_of(self, node: Node, cluster: HostwardCluster) -> Host | None:
        """A team can give its Nodes any provider id, so only a host's own claim counts."""
        for machine in self._caches.machines_of_node(node):
            for key in self._caches.hosts_of_machine(machine):
                host = self._caches.hosts.get(key.name)
                if (machine.namespace, machine.cluster_name) == cluster.key and tenancy.has_claimed(machine, host):
                    return host
        return None

    async def _end(self, maintenance: NodeMaintenance) -> bool:
        if cluster := self._cluster(maintenance):
            await slots.keep_for_reboot(self._client, cluster, maintenance)
        try:
            if (found := self._workload(maintenance)) is None:
                return False
            await withdraw(found[1], maintenance.spec.node, maintenance.key)
        except Conflict:
            raise
        except KubeError as error:
            if maintenance.status.notified_at is None and maintenance.status.phase is not Phase.WITHDRAWING:
                return True  # it has nothing on the Node; should it, the sweep will find that
            if FORCE_DELETE in maintenance.metadata.annotations or (isinstance(error, OutOfReach) and error.for_good):
                message = f"Node {maintenance.spec.node} keeps its notice and its cordon for now. {describe(error)}"
                log.warning("%s", message)
                self._events.warning(self._cluster(maintenance) or maintenance, "NodeLeftCordoned", message)
                return True
            await self._report(maintenance, error)
            return False
        return True

    async def _report(self, maintenance: NodeMaintenance, error: KubeError) -> None:
        """The phase stays, and so does the outcome of one that has ended."""
        if has_ended(maintenance) and not maintenance.deleting:
            return
        reason = error.reason if isinstance(error, OutOfReach) else "ClusterNotReady"
        ready = condition("Ready", False, "Forbidden" if isinstance(error, Forbidden) else reason, describe(error))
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
            announce = self._events.warning if phase is Phase.FAILED else self._events.normal
            announce(maintenance, decision.reason, decision.message)
        return saved


async def withdraw(workload: Client, node_name: str, maintenance: Key) -> None:
    node = await workload.get(Node, node_name)
    if node and (changes := marks.changes_for(node, maintenance, None)):
        await workload.patch(node, changes)


async def _evict_all(workload: Client, pods: tuple[Pod, ...]) -> list[Blocker]:
    async def attempt(pod: Pod) -> str:
        try:
            await evict(workload, pod)
        except KubeError as error:  # a time-out too: an admission webhook may hang on this one request
            return f"Its eviction failed. {describe(error)}"
        return ""

    refused = {
        pod.key: (pod, answer)
        for pod, answer in zip(pods, await asyncio.gather(*map(attempt, pods)), strict=True)
        if answer
    }
    budgets: list[Budget] = []
    for namespace in {key.namespace for key in refused}:
        try:
            budgets += await workload.list(Budget, namespace)
        except KubeError:  # then the server's answer has to do
            continue
    return [drain.refused(pod, answer, budgets) for pod, answer in refused.values()]


def _places(maintenance: NodeMaintenance) -> list[str]:
    cluster = f"{maintenance.namespace}/{maintenance.spec.cluster}"
    return [cluster, f"{cluster}/{maintenance.spec.node}"]


def _pause_and_slots(cluster: HostwardCluster) -> object:
    return is_paused(cluster), cluster.status.slots


def _what_is_asked(maintenance: NodeMaintenance) -> object:
    """All but its status: a pass that writes that says itself when to look again."""
    metadata = maintenance.metadata
    return metadata.uid, metadata.generation, metadata.annotations, metadata.finalizers, maintenance.deleting
