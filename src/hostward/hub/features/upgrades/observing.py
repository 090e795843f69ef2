"""Gathers what a decision about one upgrade rests on."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.upgrade_marks import IN_TURN, lock_of, mark_of, progress_of
from hostward.api.upgrades import ClusterUpgrade, NodeState
from hostward.base.clock import now
from hostward.base.errors import describe
from hostward.hub.features.upgrades.decide import Seen
from hostward.hub.features.upgrades.errands import check_for, maintenance_name, task_for
from hostward.hub.features.upgrades.fleet import Member, muster
from hostward.hub.features.upgrades.survey import control_plane_pods
from hostward.hub.features.upgrades.turns import Work
from hostward.hub.runtime.caches import Context
from hostward.hub.workloads.nodes import Workloads
from hostward.hub.workloads.pods import Pod
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden, KubeError
from hostward.kube.lease import Lease


class Observer:
    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._store, self._caches, self._workloads = context.client, context.caches, workloads
        self._seen_since: dict[Key, datetime] = {}

    def forget(self, cluster: Key) -> None:
        self._seen_since.pop(cluster, None)

    async def observe(self, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> Seen:
        caches, reach = self._caches, self._workloads.reachability(cluster)
        workload, since = self._workloads.get(cluster.key), self._seen_since.pop(cluster.key, None) or now()
        pods: list[Pod] = []
        if workload and workload.nodes.synced and not workload.nodes.error:
            try:
                pods, trouble = await control_plane_pods(workload.client), ""
            except KubeError as error:
                trouble = describe(error)
        else:
            trouble = reach.message if reach and not reach.ok else "Its Nodes are being listed."
        members = muster(
            upgrade,
            workload.nodes.all() if workload else (),
            await self._machines(upgrade, cluster),
            caches.hosts.get,
            pods,
            [each for each in caches.maintenances.all() if (each.namespace, each.spec.cluster) == cluster.key],
        )
        busy = [member for member in members if member.in_turn or member.progress.state is NodeState.PREPARING]
        client = workload.client if workload and not trouble else None
        work = await asyncio.gather(*(self._work(upgrade, member, client) for member in busy))
        if not trouble:
            self._seen_since[cluster.key] = since
        return Seen(
            upgrade,
            members,
            {member.name: each for member, each in zip(busy, work, strict=True)},
            seen_since=None if trouble else since,
            trouble=trouble and f"Waiting for cluster {cluster.name}. {trouble}",
            api=reach.version if reach and reach.version else cluster.status.version,
            releases=list(caches.releases.all()),
            lock=lock_of(cluster),
        )

    async def _machines(self, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> Sequence[HostwardMachine]:
        """A slot is given up only on a live read of its machine: the cache may not show yet that its turn has begun."""
        machines = {each.name: each for each in self._caches.machines_in(cluster.key)}
        lock, mark = lock_of(cluster), mark_of(upgrade)
        for name in lock.slots if lock and lock.id == mark else ():
            progress = progress_of(machines[name], mark) if name in machines else None
            is_sure = progress and progress.state in IN_TURN
            if not is_sure and (live := await self._store.get(HostwardMachine, name, cluster.namespace)):
                machines[name] = live
        return list(machines.values())

    async def _work(self, upgrade: ClusterUpgrade, member: Member, workload: Client | None) -> Work:
        if member.host is None:
            return Work()
        caches, wanted = self._caches, task_for(upgrade, member.host, member.progress)
        listens = workload and member.progress.state in (NodeState.VERIFYING, NodeState.RECOVERING)
        check = check_for(upgrade, member.host, member.name, member.progress)
        return Work(
            caches.tasks.get(wanted.name, upgrade.namespace) if wanted else None,
            caches.maintenances.get(maintenance_name(member.host, member.progress), upgrade.namespace),
            await _heartbeat(workload, member.name) if workload and listens else None,
            caches.checks.get(check.name, upgrade.namespace) if check else None,
        )


async def _heartbeat(workload: Client, node: str) -> str | None:
    try:
        lease = await workload.get(Lease, node, "kube-node-lease")
    except KubeError as error:
        return "" if isinstance(error, Forbidden) else None
    return lease.spec.renew_time.isoformat() if lease and lease.spec.renew_time else ""
