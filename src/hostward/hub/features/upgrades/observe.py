"""Gathers what a decision about one upgrade rests on, from the caches and from the upgrade's cluster."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

from hostward.api.checks import ClusterCheck
from hostward.api.cluster_locks import ClusterLock
from hostward.api.clusters import HostwardCluster
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, Resource
from hostward.api.operations import ACTIVE, NodeOperation, OperationState, Requester
from hostward.api.tasks import HostTask
from hostward.api.upgrade_runs import run_id_of
from hostward.api.upgrades import ClusterUpgrade
from hostward.base.clock import now
from hostward.base.errors import describe
from hostward.hub.features.upgrades.decide import Observed
from hostward.hub.features.upgrades.job import UpgradeJob, maintenance_name
from hostward.hub.features.upgrades.members import Member, list_members, owning_upgrade
from hostward.hub.features.upgrades.survey import control_plane_pods
from hostward.hub.operations.indexes import OPERATIONS_BY_RUN
from hostward.hub.operations.state_machine import Children
from hostward.hub.runtime.caches import Context
from hostward.hub.workloads.nodes import Workloads
from hostward.hub.workloads.pods import Pod
from hostward.kube.cache import Index
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden, KubeError
from hostward.kube.lease import Lease

Find = Callable[[type[Resource], str], Any]
"""Gives the team's object of a kind and a name, or None."""


def _upgrade_key_of(owned: Resource) -> list[Key]:
    name = owning_upgrade(owned)
    return [Key(owned.namespace, name)] if name else []


_MAINTENANCES_BY_CLUSTER = Index(NodeMaintenance, lambda each: [Key(each.namespace, each.spec.cluster)])
_MAINTENANCES_BY_UPGRADE = Index(NodeMaintenance, _upgrade_key_of)
_CHECKS_BY_UPGRADE = Index(ClusterCheck, _upgrade_key_of)
INDEXES = (_MAINTENANCES_BY_CLUSTER, _MAINTENANCES_BY_UPGRADE, _CHECKS_BY_UPGRADE)
_NEEDS_HEARTBEAT = (OperationState.VERIFYING, OperationState.RECOVERING)


class Observer:
    """Observes upgrades, and remembers since when each cluster's API has answered with no gap."""

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._store, self._caches, self._workloads = context.client, context.caches, workloads
        self._reachable_since: dict[Key, datetime] = {}

    def forget(self, cluster: Key) -> None:
        self._reachable_since.pop(cluster, None)

    def owned_by(self, upgrade: ClusterUpgrade) -> list[Resource]:
        """List an upgrade's maintenances and checks."""
        return [
            *self._caches.maintenances.lookup(_MAINTENANCES_BY_UPGRADE, upgrade.key),
            *self._caches.checks.lookup(_CHECKS_BY_UPGRADE, upgrade.key),
        ]

    async def observe(self, upgrade: ClusterUpgrade, cluster: HostwardCluster, lock: ClusterLock) -> Observed:
        caches, reachability = self._caches, self._workloads.reachability(cluster)
        workload = self._workloads.get(cluster.key)
        reachable_since = self._reachable_since.pop(cluster.key, None) or now()
        pods, problem = await self._control_plane_pods(cluster)
        operations = await self._operations(upgrade, lock)
        members = list_members(
            upgrade,
            workload.nodes.all() if workload else (),
            caches.machines_in(cluster.key),
            caches.hosts.get,
            pods,
            caches.maintenances.lookup(_MAINTENANCES_BY_CLUSTER, cluster.key),
            operations,
        )
        children = find_children(upgrade, members, lambda kind, name: caches.of(kind).get(name, upgrade.namespace))
        for member in members:
            # A deleted machine keeps its slot only while its task runs, and the cache may not have that task yet.
            if member.is_active and not member.selected and (task := UpgradeJob(upgrade, member).task(member.progress)):
                live = await self._store.get(HostTask, task.name, task.namespace)
                children[member.name] = replace(children[member.name], task=live)
        heartbeats: dict[str, str | None] = {}
        if workload and not problem:
            names = [member.name for member in members if member.host and member.progress.state in _NEEDS_HEARTBEAT]
            renewals = await asyncio.gather(*(_read_heartbeat(workload.client, name) for name in names))
            heartbeats = dict(zip(names, renewals, strict=True))
            self._reachable_since[cluster.key] = reachable_since
        return Observed(
            upgrade,
            members,
            lock,
            children,
            heartbeats,
            owned=self.owned_by(upgrade),
            reachable_since=None if problem else reachable_since,
            unreachable_message=f"Waiting for cluster {cluster.name}. {problem}" if problem else "",
            api_version=reachability.version if reachability and reachability.version else cluster.status.version,
            releases=list(caches.releases.all()),
        )

    async def _control_plane_pods(self, cluster: HostwardCluster) -> tuple[list[Pod], str]:
        """Give the static pods of the control plane, or else say why the cluster cannot be observed."""
        workload, reachability = self._workloads.get(cluster.key), self._workloads.reachability(cluster)
        if not (workload and workload.nodes.synced and not workload.nodes.error):
            return [], reachability.message if reachability and not reachability.ok else "Its Nodes are being listed."
        try:
            return await control_plane_pods(workload.client), ""
        except KubeError as error:
            return [], describe(error)

    async def _operations(self, upgrade: ClusterUpgrade, lock: ClusterLock) -> Collection[NodeOperation]:
        """List an upgrade's operations. One that has a slot is read live unless the cache shows it as started.

        So every started node counts against the budget. The writer checks the rest before it takes anything away.
        """
        cached = self._caches.of(NodeOperation).lookup(OPERATIONS_BY_RUN, Key(upgrade.namespace, run_id_of(upgrade)))
        operations, holder = {each.name: each for each in cached}, Requester.of(upgrade)
        for slot in lock.spec.slots:
            known = operations.get(slot.operation)
            if slot.holder != holder or (known and known.progress.state in ACTIVE):
                continue
            if live := await self._store.get(NodeOperation, slot.operation, upgrade.namespace):
                operations[live.name] = live
        return operations.values()


def find_children(upgrade: ClusterUpgrade, members: Collection[Member], find: Find) -> dict[str, Children]:
    """Look up the task, maintenance and check of each operation that is preparing or active, by node."""
    children = {}
    for member in members:
        if not (member.is_active or member.progress.state is OperationState.PREPARING):
            continue
        job = UpgradeJob(upgrade, member)
        task, check = job.task(member.progress), job.check(member.progress)
        children[member.name] = Children(
            task=find(HostTask, task.name) if task else None,
            maintenance=find(NodeMaintenance, maintenance_name(upgrade, member.host)) if member.host else None,
            check=find(ClusterCheck, check.name) if check else None,
        )
    return children


async def _read_heartbeat(workload: Client, node: str) -> str | None:
    try:
        lease = await workload.get(Lease, node, "kube-node-lease")
    except KubeError as error:
        return "" if isinstance(error, Forbidden) else None
    return lease.spec.renew_time.isoformat() if lease and lease.spec.renew_time else ""
