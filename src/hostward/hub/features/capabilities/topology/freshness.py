"""Works out how current and complete a cluster's topology is."""

from datetime import datetime

from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import find_condition
from hostward.hub.features.capabilities.topology.model import Freshness
from hostward.wire.capabilities import CURRENT
from hostward.wire.topology import FORBIDDEN, Item


def freshness(
    cluster: HostwardCluster,
    capability: ClusterCapability | None,
    scope: Item,
    live: bool,
    as_of: datetime,
    now: datetime,
) -> Freshness:
    """Describe the data's freshness.

    The data says whether it is live and what it lacks; the status, which can lag, only says why.
    """
    warnings = [] if live else [_why_not_live(cluster, capability)]
    gaps = dict(sorted(scope.details.items())[:32])
    if forbidden := [kind for kind, why in gaps.items() if why == FORBIDDEN]:
        warnings.append(f"The agent may not read {', '.join(forbidden)}. What is shown of that is old, or lacking.")
    if others := ["some namespaces" if kind == "Namespaces" else kind for kind in gaps if kind not in forbidden]:
        warnings.append(f"The configuration leaves out {', '.join(others)}.")
    unread = tuple(kind for kind in gaps if kind != "Namespaces")
    age = max(int((now - as_of).total_seconds()), 0)
    return Freshness(cluster.name, cluster.namespace, live, as_of, age, unread, tuple(warnings))


def _why_not_live(cluster: HostwardCluster, capability: ClusterCapability | None) -> str:
    if capability is None or not capability.wanted:
        return "Collection is off."
    if cluster.status.link is None:
        return "The cluster's agent is offline."
    for type_ in (CURRENT, "Ready"):
        if (found := find_condition(capability.status.conditions, type_)) and found.status == "False":
            return found.message
    return "This hub replica does not hear the agent. One that does saves each change within a minute."
