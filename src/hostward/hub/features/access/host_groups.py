"""Groups hosts by what they have reported of their SSH accounts. Most report the same, so a fleet has few groups."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hostward.api.host_access import AccessOverview, HostAccess, Reach, host_access, rosters_of
from hostward.api.hosts import Host
from hostward.api.rosters import AccessRosterSpec
from hostward.hub.runtime.caches import Caches
from hostward.kube.cache import Index

_EMPTY = AccessRosterSpec()


@dataclass(frozen=True)
class HostGroup:
    """Hosts that have the same accounts, belong to the same team and are equally reachable."""

    confirmed: AccessRosterSpec
    offered: AccessRosterSpec
    """What the hosts were sent and have not confirmed. They may have it by now."""
    team: str
    reach: Reach
    """Whether a revocation gets to them now, and why not."""
    clock_skew_seconds: int
    hosts: Collection[Host] | Collection[HostAccess]


class _GroupKey(NamedTuple):
    confirmed: str
    offered: str
    team: str
    reach: Reach
    clock_skew_seconds: int


def groups_in_overview(overview: AccessOverview) -> list[HostGroup]:
    """Group the hosts in an overview that the CLI has read."""
    alike: defaultdict[_GroupKey, list[HostAccess]] = defaultdict(list)
    for host in overview.hosts:
        if key := _key_of(host):
            alike[key].append(host)
    return [_group(key, hosts, overview.rosters.get) for key, hosts in alike.items()]


def groups_in_caches(caches: Caches) -> list[HostGroup]:
    """Group the hosts in the hub's caches. The groups are an index, so this takes no time for each host."""

    def roster(name: str) -> AccessRosterSpec | None:
        found = caches.rosters.get(name)
        return found.spec if found else None

    hosts = caches.hosts
    hosts.register_index(HOSTS_BY_GROUP)  # at the first use, so that a hub that nobody asks pays nothing
    return [_group(key, hosts.lookup(HOSTS_BY_GROUP, key), roster) for key in hosts.values_in(HOSTS_BY_GROUP)]


def _group_keys(host: Host) -> Iterator[_GroupKey]:
    if rosters_of(host.status.access) and (key := _key_of(host_access(host))):
        yield key


HOSTS_BY_GROUP = Index(Host, _group_keys)
"""A host is in a group if it has or was sent any account."""


def _key_of(host: HostAccess) -> _GroupKey | None:
    if host.access is None or not rosters_of(host.access):
        return None
    reach = host.reach
    if reach is Reach.PAUSED:
        reach = Reach.ONLINE if host.connected else Reach.OFFLINE
    return _GroupKey(host.access.confirmed, host.access.offered, host.team, reach, host.clock_skew_seconds)


def _group(
    key: _GroupKey,
    hosts: Collection[Host] | Collection[HostAccess],
    roster: Callable[[str], AccessRosterSpec | None],
) -> HostGroup:
    confirmed, offered = roster(key.confirmed) or _EMPTY, roster(key.offered) or _EMPTY
    return HostGroup(confirmed, offered, key.team, key.reach, key.clock_skew_seconds, hosts)
