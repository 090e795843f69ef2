"""Groups users by their namespace and host selector.

Most users share a few selectors, so a host is matched against each group and not against each user.
"""

from collections.abc import Collection
from typing import NamedTuple

from hostward.api.host_access import takes_users, team_of
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.rosters import AccessRoster
from hostward.api.users import HostUser, HostUserID
from hostward.hub.runtime.caches import Caches
from hostward.kube.cache import Index


class SelectorGroup(NamedTuple):
    """Identifies the users that apply to the same hosts."""

    namespace: str
    selector: str


def group_of(user: HostUser) -> SelectorGroup:
    """Give the group that a user is in."""
    return SelectorGroup(user.namespace, str(user.spec.host_selector))


USERS_BY_GROUP = Index(HostUser, lambda user: [group_of(user)])
IDS_BY_USER = Index(HostUserID, lambda record: [record.user])
ROSTERS_BY_USER = Index(AccessRoster, lambda roster: (account.key for account in roster.spec.accounts))
INDEXES = (USERS_BY_GROUP, IDS_BY_USER, ROSTERS_BY_USER)


class SelectorGroups:
    """Finds the users of a host, and the hosts of a user, in the caches."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._by_namespace: dict[str, set[SelectorGroup]] = {}
        caches.users.subscribe(self._user_changed)
        for user in caches.users.all():
            self._user_changed(None, user)

    def members(self, group: SelectorGroup) -> Collection[HostUser]:
        """Give the users of a group."""
        return self._caches.users.lookup(USERS_BY_GROUP, group)

    def of_host(self, host: Host) -> frozenset[SelectorGroup]:
        """Give the groups whose users apply to this host."""
        if not takes_users(host):
            return frozenset()
        team = team_of(host)
        labels = host.labels
        matching = set()
        for group in (*self._by_namespace.get(SYSTEM_NAMESPACE, ()), *self._by_namespace.get(team, ())):
            any_member = next(iter(self.members(group)), None)
            if any_member and any_member.selects(team, labels):
                matching.add(group)
        return frozenset(matching)

    def hosts_of(self, user: HostUser) -> list[Host]:
        """Give the hosts to which a user applies."""
        team = "" if user.namespace == SYSTEM_NAMESPACE else user.namespace
        hosts = self._caches.hosts_matching(user.spec.host_selector, team)
        return [host for host in hosts if takes_users(host) and team in ("", team_of(host))]

    def ids_of(self, user: Key) -> Collection[HostUserID]:
        """Give the UIDs that users of this name have had."""
        return self._caches.user_ids.lookup(IDS_BY_USER, user)

    def rosters_with(self, user: Key) -> Collection[AccessRoster]:
        """Give the rosters that have an account of this user."""
        return self._caches.rosters.lookup(ROSTERS_BY_USER, user)

    def hosts_that_have(self, user: Key) -> dict[str, Host]:
        """Give, by name, the hosts that have reported an account of this user or were sent one."""
        rosters = self.rosters_with(user)
        return {host.name: host for roster in rosters for host in self._caches.hosts_with_roster(roster.name)}

    def _user_changed(self, old: HostUser | None, new: HostUser | None) -> None:
        if old and not self.members(group_of(old)):
            self._by_namespace.get(old.namespace, set()).discard(group_of(old))
        if new:
            self._by_namespace.setdefault(new.namespace, set()).add(group_of(new))
