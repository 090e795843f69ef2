"""Users by where they apply. Most share a few selectors, so hosts are matched with those and not with each user."""

import itertools
from collections.abc import Collection

from hostward.api.host_access import takes_users, team_of
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.rosters import AccessRoster
from hostward.api.users import HostUser, HostUserID
from hostward.hub.runtime.caches import Caches


def circle_of(user: HostUser) -> str:
    return f"{user.namespace}/{user.spec.host_selector}"


class Circles:
    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._by_team: dict[str, set[str]] = {}
        caches.users.add_index("circle", lambda user: [circle_of(user)])
        caches.user_ids.add_index("user", lambda record: [str(record.user)])
        caches.rosters.add_index("user", lambda roster: (account.user for account in roster.spec.accounts))
        caches.users.subscribe(self._user_changed)
        for user in caches.users.all():
            self._user_changed(None, user)

    def members(self, circle: str) -> Collection[HostUser]:
        return self._caches.users.by_index("circle", circle)

    def of_host(self, host: Host) -> frozenset[str]:
        if not takes_users(host):
            return frozenset()
        team, labels = team_of(host), host.labels
        circles = (*self._by_team.get(SYSTEM_NAMESPACE, ()), *self._by_team.get(team, ()))
        return frozenset(
            c for c in circles if any(u.selects(team, labels) for u in itertools.islice(self.members(c), 1))
        )

    def hosts_of(self, user: HostUser) -> list[Host]:
        team = "" if user.namespace == SYSTEM_NAMESPACE else user.namespace
        hosts = self._caches.hosts_matching(user.spec.host_selector, team)
        return [host for host in hosts if takes_users(host) and team in ("", team_of(host))]

    def ids_of(self, user: Key) -> Collection[HostUserID]:
        return self._caches.user_ids.by_index("user", str(user))

    def rosters_with(self, user: Key) -> Collection[AccessRoster]:
        return self._caches.rosters.by_index("user", str(user))

    def hosts_that_have(self, user: Key) -> dict[str, Host]:
        rosters = self.rosters_with(user)
        return {host.name: host for roster in rosters for host in self._caches.hosts_with_roster(roster.name)}

    def _user_changed(self, old: HostUser | None, new: HostUser | None) -> None:
        if old and not self.members(circle_of(old)):
            self._by_team.get(old.namespace, set()).discard(circle_of(old))
        if new:
            self._by_team.setdefault(new.namespace, set()).add(circle_of(new))
