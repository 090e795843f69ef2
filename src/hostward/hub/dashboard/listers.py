"""The hub's caches as one viewer may see them. Their indexes are made at the first visit, so an unseen hub has none."""

from collections.abc import Collection
from typing import Any

from hostward.api.hosts import Host
from hostward.api.meta import Key, Resource
from hostward.api.pools import HostPool
from hostward.api.users import HostUser
from hostward.hub.dashboard.viewers import Viewer
from hostward.hub.diagnosis.fleet import Fleet, Shelf, teams_of
from hostward.hub.diagnosis.health import NOUNS, is_unhealthy
from hostward.hub.diagnosis.revocation_cache import RevocationCache
from hostward.hub.runtime.caches import HOSTS_BY_LABEL, Caches
from hostward.hub.web.teams import for_team
from hostward.kube.informer import Informer


class _Cached:
    def __init__(self, informer: Informer[Any], team: str) -> None:
        self._informer, self._team = informer, team
        informer.add_index("team", teams_of)
        informer.add_index("unwell", lambda each: ("", *teams_of(each)) if is_unhealthy(each) else ())

    def __len__(self) -> int:
        return len(self._informer.by_index("team", self._team) if self._team else self._informer.all())

    def get(self, key: Key) -> Any:
        found = self._informer.get(key.name, key.namespace)
        return found if found and (not self._team or self._team in teams_of(found)) else None

    def all(self) -> Collection[Any]:
        return self._informer.by_index("team", self._team) if self._team else self._informer.all()

    def unwell(self) -> Collection[Any]:
        return self._informer.by_index("unwell", self._team)

    def count_labelled(self, label: str) -> int:
        labelled = self._informer.lookup(HOSTS_BY_LABEL, label)
        return sum(self._team in teams_of(each) for each in labelled) if self._team else len(labelled)


class _TeamsHosts(_Cached):
    """For someone who may not read Hosts in the store."""

    def get(self, key: Key) -> Any:
        found = super().get(key)
        return found and for_team(found)

    def all(self) -> Collection[Any]:
        return list(map(for_team, super().all()))

    def unwell(self) -> Collection[Any]:
        return list(filter(is_unhealthy, map(for_team, super().unwell())))


async def fleet_for(
    viewer: Viewer, caches: Caches, revocations: RevocationCache, team: str
) -> tuple[Fleet, Collection[type[Resource]]]:
    """And the kinds that are in it. With no team, it has only what the viewer may list in all of them."""
    allowed = await viewer.listable(list(NOUNS), team)
    shelves: dict[type[Resource], Shelf] = {
        each.cls: _Cached(each, team) for each in caches.informers if each.cls in allowed
    }
    if team and Host not in allowed and HostPool in allowed:
        shelves[Host] = _TeamsHosts(caches.hosts, team)
    sees_accounts = HostUser in allowed and (team or Host in allowed)
    pending = (lambda: revocations.pending(team)) if sees_accounts else list
    return Fleet(shelves, administers=Host in allowed, revocations=pending), shelves.keys()
