"""Limits how fast the hub probes workload clusters.

Each class of cluster has a rate of its own. So thousands of clusters that are down delay neither the healthy ones nor
the one that somebody is waiting for.
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import Key
from hostward.api.names import REFRESH
from hostward.base.limiters import KeyedRateLimiter
from hostward.hub.workloads.connect import TIMEOUT
from hostward.hub.workloads.nodes import Reachability

_PROBE_RESULTS = (
    ClusterReason.REACHABLE,
    ClusterReason.UNREACHABLE,
    ClusterReason.KUBECONFIG_REFUSED,
    ClusterReason.KUBECONFIG_MISSING,
    ClusterReason.CLUSTER_CHANGED,
)


class ProbeClass(Enum):
    """The clusters that share one rate of probes."""

    AWAITED = auto()
    """The cluster is new, changed or being installed, so somebody waits for the answer."""
    REACHABLE = auto()
    UNREACHABLE = auto()


_PER_SECOND = 50
_BURST = 32
MAX_CONCURRENT_PROBES = len(ProbeClass) * (_BURST + int(_PER_SECOND * TIMEOUT))
"""The probes under way when every class is full of clusters that stay silent for a whole time-out."""


class ProbeLimiter:
    """One rate limiter for each class of cluster."""

    def __init__(self) -> None:
        self._limiters = {each: KeyedRateLimiter[Key](_PER_SECOND, _BURST, expire_after=TIMEOUT) for each in ProbeClass}

    def wait(self, cluster: Key, probe_class: ProbeClass, now: float) -> float:
        """Give the seconds until the cluster may be probed. It keeps its place unless its class changes."""
        for other_class, limiter in self._limiters.items():
            if other_class is not probe_class:
                limiter.forget(cluster)
        return self._limiters[probe_class].wait(cluster, now)

    def forget(self, cluster: Key) -> None:
        for limiter in self._limiters.values():
            limiter.forget(cluster)


def probe_class_of(cluster: HostwardCluster, last: Reachability | None, *, is_installing: bool = False) -> ProbeClass:
    """Classify a cluster. `last` is the result of this leader's latest probe, if that still applies."""
    reason = last.reason if last else _stored_result(cluster)
    if not reason or is_installing:
        return ProbeClass.AWAITED
    return ProbeClass.REACHABLE if reason == ClusterReason.REACHABLE else ProbeClass.UNREACHABLE


def has_live_install(
    cluster: HostwardCluster, machines: Iterable[HostwardMachine], host_of: Callable[[HostwardMachine], Host | None]
) -> bool:
    """Tell whether the hub is installing a node of a cluster that it provisions, on a host that is online.

    An offline host does not count: at a site that is cut off, a machine may be installing for days.
    """
    hosts = (host_of(each) for each in machines if each.status.phase is MachinePhase.INSTALLING)
    return cluster.is_provisioned_by_hub and any(host and host.status.link for host in hosts)


def _stored_result(cluster: HostwardCluster) -> str:
    """Give the reason that an earlier leader stored, if the cluster has not changed since."""
    if cluster.status.refreshed != cluster.metadata.annotations.get(REFRESH, ""):
        return ""
    current = (each for each in cluster.status.conditions if each.observed_generation == cluster.metadata.generation)
    return next((each.reason for each in current if each.reason in _PROBE_RESULTS), "")
