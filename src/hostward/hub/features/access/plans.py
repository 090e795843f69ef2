"""Each host's plan, from the caches. Hosts that are alike share one, and a change wakes only the hosts concerned."""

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
from hostward.hub.features.access.circles import Circles
from hostward.hub.features.access.rosters import NOBODY, Listed
from hostward.hub.features.access.wanted import Wanted, wanted_of
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.user_rights import is_deselected, withdrawn_from


class Plans:
    def __init__(self, caches: Caches) -> None:
        self._users, self._ids = caches.users, caches.user_ids
        self._circles = Circles(caches)
        self._wanted: dict[Key, Wanted | None] = {}
        self._plan = functools.lru_cache(256)(self._make)
        self._paused_plan = functools.lru_cache(256)(self._make_paused)
        self._listeners: list[Callable[[str], None]] = []
        caches.users.add_index("selector", _selector_history)
        caches.users.subscribe(self._user_changed)
        caches.user_ids.subscribe(self._id_changed)

    def on_change(self, wake: Callable[[str], None]) -> None:
        self._listeners.append(wake)

    def of(self, host: Host, held: Listed = NOBODY, offered: Listed = NOBODY) -> decide.Plan | None:
        """None if the host is paused or held, and has no access to lose."""
        circles, team = self._circles.of_host(host), team_of(host) if host.spec.claim_id else None
        if not is_paused(host):
            return self._plan(circles, team, held, offered)
        if may_be_newer_than_backup(host):
            return self._paused_plan(circles, None, held, offered, self._deselected_from(host))
        return self._paused_plan(circles, team, held, offered, None)

    def _deselected_from(self, host: Host) -> frozenset[Key]:
        """Give the users whose selector fitted the host at some time since the restore, and no longer does."""
        changed = self._users.by_index("selector", "changed")
        return frozenset(user.key for user in changed if is_deselected(user, host.labels))

    def _make(self, circles: frozenset[str], team: str | None, held: Listed, offered: Listed) -> decide.Plan:
        return decide.plan_for(self._selected(circles), held.accounts, offered.accounts, self._fate, team)

    def _make_paused(
        self,
        circles: frozenset[str],
        team: str | None,
        held: Listed,
        offered: Listed,
        deselected: frozenset[Key] | None,
    ) -> decide.Plan | None:
        """`deselected` is None unless the host's accounts may be newer than the backup."""

        def if_newer(account: Account) -> Wanted | decide.Fate | None:
            if deselected is None:
                return None
            key = account.key
            user = self._users.get(key.name, key.namespace)
            return decide.after_restore(account, user, self._circles.ids_of(key), is_deselected=key in deselected)

        accounts = (*held.accounts, *offered.accounts)
        return decide.plan_while_paused(self._selected(circles), accounts, self._fate, team, if_newer)

    def _selected(self, circles: frozenset[str]) -> list[Wanted]:
        users = (user for circle in circles for user in self._circles.members(circle))
        return list(filter(None, map(self._wanted_of, users)))

    def _wanted_of(self, user: HostUser) -> Wanted | None:
        if user.key not in self._wanted:
            uid = decide.uid_of(user, self._circles.ids_of(user.key))
            self._wanted[user.key] = wanted_of(user, uid) if uid else None
        return self._wanted[user.key]

    def _fate(self, account: Account) -> decide.Fate:
        key = account.key
        return decide.fate_of(account.uid, self._users.get(key.name, key.namespace), self._circles.ids_of(key))

    def _user_changed(self, old: HostUser | None, new: HostUser | None) -> None:
        if not (old and new and _aspect(old) == _aspect(new)):
            self._changed(next(filter(None, (new, old))).key, old, new)

    def _id_changed(self, old: HostUserID | None, new: HostUserID | None) -> None:
        for key in {record.user for record in (old, new) if record}:
            self._changed(key, self._users.get(key.name, key.namespace))

    def _changed(self, key: Key, *versions: HostUser | None) -> None:
        self._wanted.pop(key, None)
        self._plan.cache_clear()
        self._paused_plan.cache_clear()
        if not (self._users.synced and self._ids.synced):  # no host is connected yet
            return
        names = set(self._circles.hosts_that_have(key))
        for user in versions:
            if user and user.status.uid:
                names.update(host.name for host in self._circles.hosts_of(user))
        for wake in self._listeners:
            for name in names:
                wake(name)


def _aspect(user: HostUser) -> object:
    marks = (user.revoked, user.ends_logins, is_paused(user), hold_of(user), user.metadata.unreadable)
    return user.spec, user.status.uid, marks, withdrawn_from(user)


def _selector_history(user: HostUser) -> list[str]:
    past = user.status.ever_granted.host_selectors if user.status.ever_granted else ()
    return ["changed"] if any(each != user.spec.host_selector for each in past) else []
