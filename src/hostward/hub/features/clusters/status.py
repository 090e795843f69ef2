"""Keeps each HostwardCluster's status true. Under Cluster API that is what its Cluster waits for."""

from collections.abc import Iterable

from msgspec.structs import replace

from hostward.api import cluster_api as capi
from hostward.api.clusters import REACHABLE, FailureDomain, HostwardCluster, Initialization
from hostward.api.hosts import Host
from hostward.api.meta import Condition, Key
from hostward.api.names import REFRESH, is_moving, pause_of
from hostward.api.pools import HostGrant
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context, metadata_only
from hostward.hub.runtime.ownership import Owners, pause_conditions
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.controller import Controller

MOST_DOMAINS = 100
"""Cluster API's limit."""


def infrastructure_ready(cluster: HostwardCluster, owner: capi.Cluster | None) -> Condition:
    """Hostward has nothing to build for a cluster, so all that can be missing is its address."""
    if cluster.deleting:
        return condition("Ready", False, "Deleting", "It is being deleted.")
    if owner is None:
        return condition("Ready", False, "WaitingForCluster", f"There is no Cluster {cluster.owner_name}.")
    given = owner.spec.control_plane_endpoint
    if not (cluster.spec.control_plane_endpoint or (given.host and given.port)):
        message = f"Neither it nor Cluster {owner.name} has spec.controlPlaneEndpoint. Set one."
        return condition("Ready", False, "WaitingForEndpoint", message)
    return condition("Ready", True, "Provisioned", "It has an endpoint.")


def domain_of(host: Host | None, cluster: HostwardCluster, grants: Iterable[HostGrant]) -> FailureDomain | None:
    """The failure domain that a host gives the cluster."""
    name = host.labels.get(cluster.spec.failure_domain_label) if host else None
    if not (host and name and tenancy.is_held_or_granted(host, cluster.namespace, grants)):
        return None
    return FailureDomain(name=name, control_plane=cluster.spec.control_plane_host_selector.matches(host.labels))


class ClusterStatuses:
    def __init__(self, context: Context, workloads: Workloads, owners: Owners, scope: Scope) -> None:
        self._client = context.client
        self._caches = caches = context.caches
        self._workloads = workloads
        self._owners = owners
        self._scope = scope
        caches.clusters.add_index("owner", lambda c: [f"{c.namespace}/{c.owner_name}"] if c.owner_name else [])
        caches.clusters.add_index("owned", lambda c: ["", c.namespace] if c.owner_name else [])
        self.controller = Controller("clusters", self._reconcile)
        self.controller.watch(caches.clusters)
        self.controller.watch(
            caches.capi_clusters, lambda owner: self._keys("owner", str(owner.key)), aspect=lambda owner: owner.spec
        )
        self.controller.watch(
            caches.grants, lambda grant: self._keys("owned", grant.spec.namespace), aspect=metadata_only
        )
        caches.hosts.subscribe(self._host_changed)
        workloads.subscribe_to_reachability(self.controller.enqueue)

    def _keys(self, index: str, value: str) -> list[Key]:
        return [cluster.key for cluster in self._caches.clusters.by_index(index, value)]

    def _host_changed(self, old: Host | None, new: Host | None) -> None:
        """Working the domains out reads every host, so it is done only for a change that can matter."""
        if old and new and (old.labels, old.trusted, old.spec.pool) == (new.labels, new.trusted, new.spec.pool):
            return
        for cluster in self._caches.clusters.by_index("owned", ""):
            grants = self._caches.grants_of_team(cluster.namespace)
            if domain_of(old, cluster, grants) != domain_of(new, cluster, grants):
                self.controller.enqueue(cluster.key)

    async def _reconcile(self, key: Key) -> None:
        cluster = self._caches.clusters.get(key.name, key.namespace)
        if cluster is None or not self._scope.covers(cluster):
            return
        if is_moving(cluster) or capi.MANAGED_BY in cluster.metadata.annotations:
            return
        owner = self._owners.cluster(cluster.owner_name, cluster.namespace)
        conditions, fields = pause_conditions(cluster, owner), dict[str, object]()
        if not pause_of(cluster, owner):
            if reach := self._workloads.reachability(cluster):
                type_ = REACHABLE if cluster.owner_name else "Ready"
                conditions.append(condition(type_, reach.ok, reach.reason, reach.message))
                fields["version"] = reach.version or cluster.status.version
                if reach.cluster_uid is not None:
                    fields["cluster_uid"] = reach.cluster_uid
                fields["refreshed"] = cluster.metadata.annotations.get(REFRESH, "")
            if cluster.owner_name:
                conditions.append(ready := infrastructure_ready(cluster, owner))
                # In the same write as `provisioned`, or the first control-plane machine would be placed without them.
                fields["failure_domains"] = self._domains(cluster)
                if ready.status == "True":
                    fields["initialization"] = Initialization(provisioned=True)
        await save_status(self._client, cluster, conditions, **fields)

    def _domains(self, cluster: HostwardCluster) -> tuple[FailureDomain, ...]:
        grants = self._caches.grants_of_team(cluster.namespace)
        found = set(filter(None, (domain_of(host, cluster, grants) for host in self._caches.hosts.all())))
        kept = (each for each in found if each.control_plane or replace(each, control_plane=True) not in found)
        return tuple(sorted(kept, key=lambda each: (not each.control_plane, each.name))[:MOST_DOMAINS])
