"""How far a cluster's topology can be trusted."""

from datetime import datetime

from hostward.api.capabilities import ClusterCapability
from hostward.api.machines import HostwardCluster
from hostward.api.meta import find_condition
from hostward.hub.features.topology.model import Freshness
from hostward.wire.capabilities import CURRENT


def freshness(
    cluster: HostwardCluster, capability: ClusterCapability | None, held_live: bool, as_of: datetime, now: datetime
) -> Freshness:
    warnings, conditions = [], capability.status.conditions if capability else ()
    current = find_condition(conditions, CURRENT)
    blind = current is not None and current.status == "False" and current.reason != "Starting"
    if capability is None or not capability.wanted:
        warnings.append("Collection is off.")
    elif cluster.status.link is None:
        warnings.append("The cluster's agent is offline.")
    else:
        warnings += [each.message for each in conditions if each.type != "Ready" and each.status == "False"]
    if capability and (narrowed := ", ".join(sorted(key for key, value in capability.spec.config.items() if value))):
        warnings.append(f"The configuration leaves some of the cluster out, by {narrowed}.")
    if blind and current and current.last_transition_time:
        as_of = min(as_of, current.last_transition_time)
    live, age = held_live and not blind, max(int((now - as_of).total_seconds()), 0)
    return Freshness(cluster.name, cluster.namespace, live, as_of, age, tuple(filter(None, warnings)))
