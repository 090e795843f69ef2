"""Counts a team's clusters by the template that they were made from."""

from hostward.api.meta import Resource
from hostward.hub.runtime.caches import Caches

TEMPLATE = "edge-orchestrator.intel.com/template"
"""A label on a cluster. Intel's cluster manager sets an annotation of this name, so that counts too."""


class TemplateCounter:
    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        caches.clusters.add_index("template", _templates_of)
        caches.capi_clusters.add_index("template", _templates_of)

    def count(self, team: str, template: str) -> int:
        """A Cluster and the HostwardCluster that it owns are one cluster."""
        value = f"{team}/{template}"
        owners = {cluster.name for cluster in self._caches.capi_clusters.by_index("template", value)}
        ours = self._caches.clusters.by_index("template", value)
        return len(owners) + sum(cluster.owner_name not in owners for cluster in ours)


def _templates_of(cluster: Resource) -> list[str]:
    places = (cluster.metadata.labels, cluster.metadata.annotations)
    return [f"{cluster.namespace}/{place[TEMPLATE]}" for place in places if TEMPLATE in place]
