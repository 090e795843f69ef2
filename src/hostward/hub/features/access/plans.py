"""Works out each host's plan from the caches.

Hosts that are alike share a plan, and a change wakes only the hosts concerned.
"""

import functools
from collections.abc import Callable

from hostward.api.holds import hold_of
from hostward.api.host_access import may_be_newer_than_backup, team_of
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import is_paused
from hostward.api.rosters import Account
from hostward.api.users import HostUser, HostUserID
from hostward.hub.features.access import decide
from hostward.hub.features.access.desired import DesiredAccount, desired_account
from hostward.hub.features.access.rosters import EMPTY_ROSTER, InternedRoster
from hostward.hub.features.access.selector_groups import SelectorGroup, SelectorGroups
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.user_rights import is_deselected, withdrawn_from
from hostward.kube.cache import Index

USERS_BY_SELECTOR_CHANGE = Index(HostUser, lambda user: [_has_changed_selector(user)])


class PlanCache:
    """Caches the plans of hosts, until any user changes."""

    def __init__(self, caches: Caches) -> None:
        self._users, self._ids = caches.users, caches.user_ids
        self._groups = SelectorGroups(caches)
        self._desired: dict[Key, DesiredAccount | None] = {}
        self._plan = functools.lru_cache(256)(self._make)
        self._paused_plan = functools.lru_cache(256)(self._make_paused)
        self._listeners: list[Callable[[str], None]] = []
        caches.users.subscribe(self._user_changed)
        caches.user_ids.subscribe(self._id_changed)

    def on_change(self, wake: Callable[[str], None]) -> None:
        """Call `wake` with the name of each host whose plan may have changed."""
        self._listeners.append(wake)

    def of(
        self, host: Host, reported: InternedRoster = EMPTY_ROSTER, offered: InternedRoster = EMPTY_ROSTER
    ) -> decide.Plan | None:
        """Give a host's plan, or None if the host is paused or held and has no access to lose."""
        groups = self._groups.of_host(host)
        team = team_of(host) if host.spec.claim_id else None
        if not is_paused(host):
            return self._plan(groups, team, reported, offered)
        if may_be_newer_than_backup(host):
            return self._paused_plan(groups, None, reported, offered, self._deselected_from(host))
        return self._paused_plan(groups, team, reported, offered, None)

    def _deselected_from(self, host: Host) -> frozenset[Key]:
        """Give the users whose selector fitted the host at some time since the restore, and no longer does."""
        changed = self._users.lookup(USERS_BY_SELECTOR_CHANGE, True)
        return frozenset(user.key for user in changed if is_deselected(user, host.labels))

    def _make(
        self, groups: frozenset[SelectorGroup], team: str | None, reported: InternedRoster, offered: InternedRoster
    ) -> decide.Plan:
        return decide.plan_for(self._selected(groups), reported.accounts, offered.accounts, self._disposition, team)

    def _make_paused(
        self,
        groups: frozenset[SelectorGroup],
        team: str | None,
        reported: InternedRoster,
        offered: InternedRoster,
        deselected: frozenset[Key] | None,
    ) -> decide.Plan | None:
        """Plan for a paused host. `deselected` is None unless the host's accounts may be newer than the backup."""

        def if_newer(account: Account) -> DesiredAccount | decide.Disposition | None:
            if deselected is None:
                return None
            key = account.key
            user = self._users.get(key.name, key.namespace)
            return decide.after_restore(account, user, self._groups.ids_of(key), is_deselected=key in deselected)

        accounts = (*reported.accounts, *offered.accounts)
        return decide.plan_while_paused(self._selected(groups), accounts, self._disposition, team, if_newer)

    def _selected(self, groups: frozenset[SelectorGroup]) -> list[DesiredAccount]:
        users = (user for group in groups for user in self._groups.members(group))
        return list(filter(None, map(self._desired_account, users)))

    def _desired_account(self, user: HostUser) -> DesiredAccount | None:
        if user.key not in self._desired:
            uid = decide.uid_of(user, self._groups.ids_of(user.key))
            self._desired[user.key] = desired_account(user, uid) if uid else None
        return self._desired[user.key]

    def _disposition(self, account: Account) -> decide.Disposition:
        key = account.key
        return decide.disposition_of(account.uid, self._users.get(key.name, key.namespace), self._groups.ids_of(key))

    def _user_changed(self, old: HostUser | None, new: HostUser | None) -> None:
        if old and new and _aspect(old) == _aspect(new):
            return
        if user := new or old:
            self._changed(user.key, old, new)

    def _id_changed(self, old: HostUserID | None, new: HostUserID | None) -> None:
        for key in {record.user for record in (old, new) if record}:
            self._changed(key, self._users.get(key.name, key.namespace))

    def _changed(self, key: Key, *versions: HostUser | None) -> None:
        self._desired.pop(key, None)
        self._plan.cache_clear()
        self._paused_plan.cache_clear()
        if not (self._users.synced and self._ids.synced):  # no host is connected yet
            return
        names = set(self._groups.hosts_that_have(key))
        for user in versions:
            if user and user.status.uid:
                names.update(host.name for host in self._groups.hosts_of(user))
        for wake in self._listeners:
            for name in names:
                wake(name)


def _aspect(user: HostUser) -> object:
    flags = (user.revoked, user.ends_logins, is_paused(user), hold_of(user), user.metadata.unreadable)
    return user.spec, user.status.uid, flags, withdrawn_from(user)


def _has_changed_selector(user: HostUser) -> bool:
    past = user.status.ever_granted.host_selectors if user.status.ever_granted else ()
    return any(selector != user.spec.host_selector for selector in past)
