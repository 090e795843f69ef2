"""Writes each HostwardCluster's status. Under Cluster API, the Cluster waits for that status."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from hostward.api import cluster_api as capi
from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import REACHABLE, FailureDomain, HostwardCluster, Initialization
from hostward.api.hosts import Host
from hostward.api.meta import Condition, Key
from hostward.api.names import REFRESH, is_moving, pause_of
from hostward.api.pools import HostGrant
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import Owners, pause_conditions
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.cache import Index

MOST_DOMAINS = 100
"""Cluster API's limit."""
ANY_TEAM = ""
CLUSTERS_BY_OWNER = Index(
    HostwardCluster, lambda each: [Key(each.namespace, each.owner_name)] if each.owner_name else []
)
OWNED_CLUSTERS_BY_TEAM = Index(HostwardCluster, lambda each: [ANY_TEAM, each.namespace] if each.owner_name else [])


def infrastructure_ready(cluster: HostwardCluster, owner: capi.Cluster | None) -> Condition:
    """Make the condition `Ready` for Cluster API. Hostward builds nothing, so only an endpoint can be missing."""
    if cluster.deleting:
        return condition("Ready", False, ClusterReason.DELETING, "It is being deleted.")
    if owner is None:
        return condition(
            "Ready", False, ClusterReason.WAITING_FOR_CLUSTER, f"There is no Cluster {cluster.owner_name}."
        )
    given = owner.spec.control_plane_endpoint
    if not (cluster.spec.control_plane_endpoint or (given.host and given.port)):
        message = f"Neither it nor Cluster {owner.name} has spec.controlPlaneEndpoint. Set one."
        return condition("Ready", False, ClusterReason.WAITING_FOR_ENDPOINT, message)
    return condition("Ready", True, ClusterReason.PROVISIONED, "It has an endpoint.")


def domain_of(host: Host | None, cluster: HostwardCluster, grants: Iterable[HostGrant]) -> FailureDomain | None:
    """Give the failure domain that a host adds to the cluster, if the cluster's team may use the host."""
    name = host.labels.get(cluster.spec.failure_domain_label) if host else None
    if not (host and name and tenancy.is_held_or_granted(host, cluster.namespace, grants)):
        return None
    return FailureDomain(name=name, control_plane=cluster.spec.control_plane_host_selector.matches(host.labels))


class ClusterStatuses:
    """Writes each cluster's reachability and version, and under Cluster API its readiness and failure domains."""

    def __init__(self, context: Context, workloads: Workloads, owners: Owners) -> None:
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads
        self._owners = owners

    def clusters_affected_by(self, old: Host | None, new: Host | None) -> Iterator[Key]:
        """Give the clusters whose failure domains a change of a host may change. Working those out reads every host."""
        if old and new and (old.labels, old.trusted, old.spec.pool) == (new.labels, new.trusted, new.spec.pool):
            return
        for cluster in self._caches.clusters.lookup(OWNED_CLUSTERS_BY_TEAM, ANY_TEAM):
            grants = self._caches.grants_of_team(cluster.namespace)
            if domain_of(old, cluster, grants) != domain_of(new, cluster, grants):
                yield cluster.key

    async def reconcile(self, cluster: HostwardCluster) -> None:
        """Write the status. A paused cluster gets only the condition `Paused`."""
        if is_moving(cluster) or capi.MANAGED_BY in cluster.metadata.annotations:
            return
        owner = self._owners.cluster(cluster.owner_name, cluster.namespace)
        conditions = pause_conditions(cluster, owner)
        if pause_of(cluster, owner):
            await save_status(self._client, cluster, conditions)
            return

        fields: dict[str, object] = {}
        if reachability := self._workloads.reachability(cluster):
            type_ = REACHABLE if cluster.owner_name else "Ready"
            conditions.append(condition(type_, reachability.ok, reachability.reason, reachability.message))
            fields["version"] = reachability.version or cluster.status.version
            if reachability.cluster_uid is not None:
                fields["cluster_uid"] = reachability.cluster_uid
            fields["refreshed"] = cluster.metadata.annotations.get(REFRESH, "")
        if cluster.owner_name:
            ready = infrastructure_ready(cluster, owner)
            conditions.append(ready)
            # In the same write as `provisioned`, or the first control-plane machine would be placed without them.
            fields["failure_domains"] = self._domains(cluster)
            if ready.status == "True":
                fields["initialization"] = Initialization(provisioned=True)
        await save_status(self._client, cluster, conditions, **fields)

    def _domains(self, cluster: HostwardCluster) -> tuple[FailureDomain, ...]:
        grants = self._caches.grants_of_team(cluster.namespace)
        found = set(filter(None, (domain_of(host, cluster, grants) for host in self._caches.hosts.all())))
        # A domain with hosts of both sorts is listed once, as fit for control planes.
        kept = (each for each in found if each.control_plane or replace(each, control_plane=True) not in found)
        return tuple(sorted(kept, key=lambda each: (not each.control_plane, each.name))[:MOST_DOMAINS])
