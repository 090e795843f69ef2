"""Keeps each cluster's ApiServerSet, and reports on its virtual IP."""

from hostward.api.api_servers import ApiServer, ApiServerSet, ApiServerSetSpec, servers_of
from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.init_locks import InitState
from hostward.api.meta import ObjectMeta
from hostward.base.clock import now
from hostward.hub.features.failover import decide
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.neighbours import neighbours_in
from hostward.hub.runtime.node_addresses import Neighbours
from hostward.hub.runtime.status import save_status
from hostward.kube.errors import Conflict

_RECHECK_WHILE_SETTLING = 20.0


class FailoverReconciler:
    """Reconciles the clusters whose nodes use the API proxy."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches

    async def reconcile(self, cluster: HostwardCluster) -> float | None:
        init = self._caches.init_state_of(cluster)
        stored = self._caches.of(ApiServerSet).get(cluster.name, cluster.namespace)
        if stored and stored.belongs_to(cluster) and init.lock.machine and not init.lock.api_proxy:
            await self._client.delete(stored)  # it was given an endpoint, and then started anew by another machine
        if not init.lock.api_proxy or cluster.is_ending:
            return None
        control_planes = self._control_planes_of(cluster, init)
        known = servers_of(cluster, stored)
        servers = decide.next_servers(cluster, known, control_planes, init.lock.machine)
        if servers != known:
            await self._save(cluster, stored, servers)

        if not (cluster.spec.virtual_ip and init.is_initialized):
            return None
        hosts = [plane.host for plane in control_planes if plane.host and plane.machine.spec.provider_id]
        held = decide.virtual_ip_condition(cluster, hosts, now())
        await save_status(self._client, cluster, [held])
        return _RECHECK_WHILE_SETTLING if held.reason == ClusterReason.VIRTUAL_IP_SETTLING else None

    def _control_planes_of(self, cluster: HostwardCluster, init: InitState) -> list[decide.ControlPlane]:
        found = []
        for machine in self._caches.machines_in(cluster.key):
            if machine.is_control_plane:
                host = self._caches.host_held_by(machine)
                neighbours = neighbours_in(self._caches, cluster, host, init) if host else Neighbours()
                found.append(decide.ControlPlane(machine, host, neighbours))
        return found

    async def _save(
        self, cluster: HostwardCluster, stored: ApiServerSet | None, servers: tuple[ApiServer, ...]
    ) -> None:
        if stored and stored.belongs_to(cluster):
            await self._client.patch(stored, {"spec": {"servers": servers}})
            return
        if not await self._client.is_unchanged(cluster):  # or the set could be that of a later cluster of this name
            raise Conflict(409, "Conflict", f"Cluster {cluster.key} has changed since it was read.")
        if stored:
            await self._client.delete(stored)
        metadata = ObjectMeta(name=cluster.name, namespace=cluster.namespace, owner_references=(cluster.as_owner(),))
        await self._client.create(ApiServerSet(metadata=metadata, spec=ApiServerSetSpec(servers=servers)))
