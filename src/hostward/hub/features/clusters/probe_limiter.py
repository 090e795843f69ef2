"""Which attempts at a cluster wait for each other. Each lane has a pace of its own."""

from collections.abc import Callable, Iterable
from enum import Enum, auto

from hostward.api.clusters import CLUSTER_CHANGED, HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import Key
from hostward.api.names import REFRESH
from hostward.base.limiters import TokenBucket
from hostward.hub.workloads.connect import TIMEOUT
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING, Reachability

REACHED, REFUSED, UNREACHABLE = "Reachable", "KubeconfigRefused", "Unreachable"
_REASONS = (REACHED, REFUSED, UNREACHABLE, KUBECONFIG_MISSING, CLUSTER_CHANGED)


class Lane(Enum):
    AWAITED = auto()
    """It is new, changed or being installed, so somebody waits for the answer."""
    WELL = auto()
    UNWELL = auto()


_PER_SECOND, _BURST = 50, 32
AT_ONCE = len(Lane) * (_BURST + int(_PER_SECOND * TIMEOUT))
"""The attempts under way when every lane is crowded with clusters that stay silent for a whole time-out."""
_SLACK = 0.01
"""A timer may ring a little early."""


class Lanes:
    def __init__(self) -> None:
        self._paces = {lane: TokenBucket(_PER_SECOND, _BURST) for lane in Lane}
        self._turns: dict[Key, tuple[Lane, float]] = {}

    def wait(self, cluster: Key, lane: Lane, now: float) -> float:
        """The seconds until the cluster's turn, or 0, which uses that up. Asking again does not cost it its place.

        A turn that was long missed lapses, or all that fell due while this hub did not lead would come at once.
        """
        kept_in, due = self._turns.pop(cluster, (None, now))
        if kept_in is not lane or due < now - TIMEOUT:
            due = now + self._paces[lane].reserve(now)
        if due <= now + _SLACK:
            return 0
        self._turns[cluster] = lane, due
        return due - now

    def forget(self, cluster: Key) -> None:
        self._turns.pop(cluster, None)


def lane_of(cluster: HostwardCluster, last: Reachability | None, *, being_made: bool = False) -> Lane:
    """`last` is what this leader has found of the cluster as it now stands."""
    reason = last.reason if last else _stored_reason(cluster)
    if not reason or being_made:
        return Lane.AWAITED
    return Lane.WELL if reason == REACHED else Lane.UNWELL


def is_being_made(
    cluster: HostwardCluster, machines: Iterable[HostwardMachine], host_of: Callable[[HostwardMachine], Host | None]
) -> bool:
    """By the hub, on a host that is online. At a site that is cut off, a machine may be installing for days."""
    hosts = (host_of(each) for each in machines if each.status.phase is MachinePhase.INSTALLING)
    return cluster.spec.kubeadm is not None and any(host and host.status.link for host in hosts)


def _stored_reason(cluster: HostwardCluster) -> str:
    """What an earlier leader found, if that still counts."""
    if cluster.status.refreshed != cluster.metadata.annotations.get(REFRESH, ""):
        return ""
    current = (each for each in cluster.status.conditions if each.observed_generation == cluster.metadata.generation)
    return next((each.reason for each in current if each.reason in _REASONS), "")
