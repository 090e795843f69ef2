"""Decides which hosts can be taken, in what order, and which are given back first."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from hostward.api.hosts import Host
from hostward.api.names import ARCHITECTURE_LABEL, is_paused
from hostward.api.pools import HostPoolSpec, Requirements
from hostward.base.sizes import parse_size
from hostward.hub.runtime import tenancy

IN_USE, NOT_CLEAN, QUARANTINED, RUNS_NODE = "in use", "not yet clean", "quarantined", "running a node"
NOT_EXAMINED = "not yet examined"


def obstacle(host: Host) -> str:
    """Say what keeps a pool from taking a host now. Empty if nothing does."""
    if host.spec.pool:
        return IN_USE
    if host.spec.dirty:
        return NOT_CLEAN
    return _state_obstacle(host) or (NOT_EXAMINED if host.needs_examination else "")


def idle_obstacle(host: Host) -> str:
    """Say what keeps a pool's host from going to a machine now. Empty if nothing does."""
    return IN_USE if host.spec.machine else _state_obstacle(host)


def findings_obstacle(host: Host, team: str, *, installs: bool, owns_node: bool = False) -> str:
    """Say which finding on a host keeps it from a team. Empty if none does.

    `installs` is for a machine that would install a node. `owns_node` says that the team's cluster has the host's node.
    """
    is_own = host.spec.pool is not None or host.kept_for == team or (owns_node and not host.kept_for)
    if host.is_kept and not is_own:
        return QUARANTINED
    return RUNS_NODE if installs and host.findings.node else ""


def _state_obstacle(host: Host) -> str:
    """Say what in the host's own state is in the way. A southbound host may be offline until it is needed."""
    checks = (
        (tenancy.is_left_over(host), NOT_CLEAN),
        (host.spec.revoked, "revoked"),
        (not host.trusted, "not approved"),
        (is_paused(host), "paused"),
        (host.spec.retiring, "being retired"),
        (host.status.link is None and not host.southbound, "offline"),
    )
    return next((description for applies, description in checks if applies), "")


def largest_disk(host: Host) -> int:
    """Give the size of the host's largest disk, in bytes."""
    return max((disk.size_bytes for disk in host.status.facts.disks), default=0)


def unmet_requirement(host: Host, wanted: Requirements | None) -> str:
    """Name the first requirement that the host does not meet. Empty if it meets all."""
    if wanted is None:
        return ""
    facts = host.status.facts
    checks = (
        (wanted.architecture not in (None, host.labels[ARCHITECTURE_LABEL]), "architecture"),
        (facts.cpus < (wanted.cpus or 0), "cpus"),
        (facts.memory_bytes < parse_size(wanted.memory or "0"), "memory"),
        (largest_disk(host) < parse_size(wanted.disk or "0"), "disk"),
    )
    return next((name for applies, name in checks if applies), "")


def fits(host: Host, pool: HostPoolSpec) -> bool:
    """Whether the host matches a pool's selector and requirements."""
    return pool.selector.matches(host.labels) and not unmet_requirement(host, pool.requirements)


def best_first(candidates: Iterable[Host], spread_by: str | None, chosen: Iterable[Host]) -> Iterator[Host]:
    """Order candidates so that each comes from the value of the label `spread_by` that has the fewest hosts.

    `chosen` are the hosts that count already. With no label, the candidates are read no further than the caller reads.
    """
    ordered = _healthy_first(candidates)
    if not spread_by:
        yield from ordered
        return
    queues: defaultdict[str | None, deque[Host]] = defaultdict(deque)
    for host in ordered:
        queues[host.labels.get(spread_by)].append(host)
    unlabelled = queues.pop(None, ())
    counts = Counter(host.labels.get(spread_by) for host in chosen)
    heap = sorted((counts[value], value or "") for value in queues)
    while heap:
        count, value = heapq.heappop(heap)
        yield queues[value].popleft()
        if queues[value]:
            heapq.heappush(heap, (count + 1, value))
    yield from unlabelled


def _healthy_first(hosts: Iterable[Host]) -> Iterator[Host]:
    """Put last the hosts that are offline, have a wrong clock or run a node, since an install would wait."""
    last_resort = []
    for host in hosts:
        if host.status.link and not host.status.clock_skew_seconds and not host.findings.node:
            yield host
        else:
            last_resort.append(host)
    yield from last_resort


def surplus(held: list[Host], pool: HostPoolSpec, count: int) -> list[Host]:
    """Choose up to `count` idle hosts to give back.

    Those that no machine could use go first, and then those from the values of `spreadBy` that have the most hosts.
    """
    idle = sorted((host for host in held if host.idle and not is_paused(host)), key=lambda h: h.name, reverse=True)
    going = [host for host in idle if idle_obstacle(host) or not fits(host, pool)][: max(count, 0)]
    names, label = {host.name for host in going}, pool.spread_by or ""
    queues: defaultdict[str, deque[Host]] = defaultdict(deque)
    for host in idle:
        if host.name not in names:
            queues[host.labels.get(label, "")].append(host)
    counts = Counter(host.labels.get(label, "") for host in held if host.name not in names)
    heap = sorted((value != "", -counts[value], value) for value in queues)
    while heap and len(going) < count:
        labelled, rank, value = heapq.heappop(heap)
        going.append(queues[value].popleft())
        if queues[value]:
            heapq.heappush(heap, (labelled, rank + 1, value))
    return going
