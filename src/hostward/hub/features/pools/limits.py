"""Counts hosts against a limit, a grant's `maxHosts` or a pool's `replicas`, while claims are under way.

The count is worked out from the Hosts. A cache may not show the latest claims, so each is first reserved in the tally
of what limits it, by compare-and-swap. A claim raises its Host's generation and can only succeed on the generation that
was reserved, so a higher one ends the reservation either way. Whoever drops a reservation notes the version of Hosts at
which that showed, and no one counts with an older cache.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from hostward.api.hosts import Host
from hostward.api.pools import HostGrant, HostPool, Reservation, Tally
from hostward.api.selectors import Selector

RESERVATION_LIFETIME = timedelta(minutes=3)
"""A reservation whose hub died ends after this. It outlasts any request, and the host can be taken meanwhile."""

HostNamed = Callable[[str], Host | None]


def version_needed(owner: HostGrant | HostPool) -> str:
    """Give the version of Hosts that a cache must have reached before it counts for this limit.

    A version that is newer than the grant or pool itself came with a restored status. It is another store's, and is
    ignored.
    """
    version = owner.status.tally.hosts_version if owner.status.tally else ""
    return version if version.isdecimal() and int(version) <= int(owner.metadata.resource_version) else "0"


def pruned_tally(owner: HostGrant | HostPool, host_named: HostNamed, now: datetime) -> Tally | None:
    """Give the tally of a grant or pool, without the reservations that have ended."""
    if owner.status.tally is None:
        return None
    version = int(version_needed(owner))
    kept = []
    for reservation in owner.status.tally.reserved:
        host = host_named(reservation.host)
        if host and host.metadata.generation > reservation.generation:
            version = max(version, int(host.metadata.resource_version))
        elif now < reservation.at + RESERVATION_LIFETIME:
            kept.append(reservation)
    return Tally(reserved=tuple(kept), hosts_version=str(version))


def covered(selector: Selector, hosts: Collection[Host]) -> Collection[Host]:
    """Give the hosts that a selector matches."""
    return hosts if selector == Selector() else [host for host in hosts if selector.matches(host.labels)]


@dataclass
class Limit:
    """A grant's `maxHosts` or a pool's `replicas`, with the hosts that count against it now."""

    owner: HostGrant | HostPool
    most: int
    selector: Selector
    tally: Tally
    counted: set[str]

    def covers(self, host: Host) -> bool:
        return self.selector.matches(host.labels)

    def bars(self, host: Host) -> bool:
        """Whether taking the host would exceed the limit."""
        return len(self.counted) >= self.most and host.name not in self.counted and self.covers(host)

    def tally_with(self, hosts: Iterable[Host], now: datetime) -> Tally | None:
        """Give the tally with a reservation for each host that the limit covers, or None if it covers none."""
        at = now.replace(microsecond=0)
        new = {
            h.name: Reservation(host=h.name, generation=h.metadata.generation, at=at) for h in hosts if self.covers(h)
        }
        others = (each for each in self.tally.reserved if each.host not in new)
        return Tally(reserved=(*others, *new.values()), hosts_version=self.tally.hosts_version) if new else None


def limit_of(owner: HostGrant | HostPool, held: Collection[Host], host_named: HostNamed, now: datetime) -> Limit | None:
    """Give the limit of a grant or pool, if it has one. `held` is the team's hosts, or the pool's own."""
    if isinstance(owner, HostGrant):
        most, selector = owner.spec.max_hosts, owner.spec.selector
    else:
        most, selector = owner.spec.replicas, Selector()
    if most is None:
        return None
    tally = pruned_tally(owner, host_named, now) or Tally()
    counted = {host.name for host in covered(selector, held)} | {each.host for each in tally.reserved}
    return Limit(owner, most, selector, tally, counted)


def admit(candidates: Iterable[Host], limits: Collection[Limit], most: int) -> list[Host]:
    """Give the first candidates that every limit has room for, and count them in the limits."""
    admitted: list[Host] = []
    if most <= 0:
        return admitted
    for host in candidates:
        if not any(limit.bars(host) for limit in limits):
            admitted.append(host)
            for limit in limits:
                if limit.covers(host):
                    limit.counted.add(host.name)
            if len(admitted) == most:
                break
    return admitted
