"""Counts a team's clusters by the template that they were made from."""

from hostward.api.cluster_api import Cluster
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Resource
from hostward.hub.runtime.caches import Caches
from hostward.kube.cache import Index

TEMPLATE = "edge-orchestrator.intel.com/template"
"""A label on a cluster. Intel's cluster manager sets an annotation of this name, so that counts too."""


def _templates_of(cluster: Resource) -> list[tuple[str, str]]:
    places = (cluster.metadata.labels, cluster.metadata.annotations)
    return [(cluster.namespace, place[TEMPLATE]) for place in places if TEMPLATE in place]


_CLUSTERS_BY_TEMPLATE = Index(HostwardCluster, _templates_of)
_CAPI_CLUSTERS_BY_TEMPLATE = Index(Cluster, _templates_of)


class TemplateCounter:
    """Answers GetClusterNumByTemplateIdentifier from the caches."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        caches.clusters.register_index(_CLUSTERS_BY_TEMPLATE)
        caches.capi_clusters.register_index(_CAPI_CLUSTERS_BY_TEMPLATE)

    def count(self, team: str, template: str) -> int:
        """Count the team's clusters of a template. A Cluster and the HostwardCluster that it owns are one cluster."""
        value = team, template
        owners = {cluster.name for cluster in self._caches.capi_clusters.lookup(_CAPI_CLUSTERS_BY_TEMPLATE, value)}
        ours = self._caches.clusters.lookup(_CLUSTERS_BY_TEMPLATE, value)
        return len(owners) + sum(cluster.owner_name not in owners for cluster in ours)
