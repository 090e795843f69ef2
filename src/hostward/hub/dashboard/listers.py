"""Presents the hub's caches as the `Fleet` that one viewer may see.

The indexes are made at the first request, so a hub whose dashboard nobody opens has none.
"""

import functools
from collections.abc import Collection
from typing import Any

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.pools import HostPool
from hostward.api.schema import OwnResource
from hostward.hub.dashboard.page import SharedState
from hostward.hub.dashboard.viewers import Viewer
from hostward.hub.diagnosis.fleet import Fleet, HostAlert, Lister
from hostward.hub.diagnosis.health import is_unhealthy
from hostward.hub.runtime.caches import HOSTS_BY_LABEL
from hostward.hub.web.teams import for_team
from hostward.kube.cache import Index
from hostward.kube.informer import Informer

_ALL_TEAMS = ""


@functools.cache
def _by_team(kind: type[OwnResource]) -> Index[Any, str]:
    return Index(kind, lambda each: each.visible_to_teams)


@functools.cache
def _unhealthy_by_team(kind: type[OwnResource]) -> Index[Any, str]:
    return Index(kind, lambda each: (_ALL_TEAMS, *each.visible_to_teams) if is_unhealthy(each) else ())


class _CacheLister:
    """Reads one team's resources, or those of all teams, from an informer."""

    def __init__(self, informer: Informer[Any], team: str) -> None:
        self._informer = informer
        self._team = team
        kind: type = informer.cls
        self._by_team = _by_team(kind)
        self._unhealthy_by_team = _unhealthy_by_team(kind)
        informer.register_index(self._by_team)
        informer.register_index(self._unhealthy_by_team)

    def __len__(self) -> int:
        return len(self._in_team())

    def get(self, key: Key) -> Any:
        found = self._informer.get(key.name, key.namespace)
        return found if found and (not self._team or self._team in found.visible_to_teams) else None

    def all(self) -> Collection[Any]:
        return self._in_team()

    def unhealthy(self) -> Collection[Any]:
        return self._informer.lookup(self._unhealthy_by_team, self._team)

    def count_labelled(self, label: str) -> int:
        """Only hosts are ever counted by label."""
        labelled = self._informer.lookup(HOSTS_BY_LABEL, label)
        return sum(self._team in each.visible_to_teams for each in labelled) if self._team else len(labelled)

    def _in_team(self) -> Collection[Any]:
        return self._informer.lookup(self._by_team, self._team) if self._team else self._informer.all()


class _TeamHostLister(_CacheLister):
    """Reads a team's hosts for someone who may not read Hosts in the store, without what the team may not see."""

    def get(self, key: Key) -> Any:
        found = super().get(key)
        return for_team(found) if found else None

    def all(self) -> Collection[Any]:
        return list(map(for_team, super().all()))

    def unhealthy(self) -> Collection[Any]:
        return list(filter(is_unhealthy, map(for_team, super().unhealthy())))


async def fleet_for(
    viewer: Viewer, shared_state: SharedState, team: str
) -> tuple[Fleet, Collection[type[OwnResource]]]:
    """Give a viewer's fleet, and the kinds in it. With no team, it has the kinds that the viewer may list in all."""
    caches = shared_state.context.caches
    allowed = await viewer.listable(list(shared_state.policies), team)
    administers = Host in allowed
    listers: dict[type[OwnResource], Lister] = {kind: _CacheLister(caches.of(kind), team) for kind in allowed}
    if team and not administers and HostPool in allowed:
        listers[Host] = _TeamHostLister(caches.hosts, team)

    def find_alerts(fleet: Fleet) -> list[HostAlert]:
        if not (team or administers):  # the alerts of all teams name hosts that the viewer may not see
            return []
        return [
            alert for each in shared_state.alert_sources if each.kind in allowed for alert in each.find(fleet, team)
        ]

    return Fleet(shared_state.policies, listers, administers=administers, find_alerts=find_alerts), listers.keys()
