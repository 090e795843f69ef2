"""Gives each HostUser its UID, keeps its status true, and records its revocation before it goes."""

import functools
import time
from collections.abc import Iterable

from hostward.api.holds import RESTORED, Hold, is_unheard
from hostward.api.host_access import rosters_of, takes_users, team_of
from hostward.api.hosts import AccessStatus, Host
from hostward.api.meta import Key
from hostward.api.names import ACCESS_FINALIZER, is_moving, is_paused
from hostward.api.rosters import AccessRoster, AccessRosterSpec, Account, Problem
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.hub.features.access import ids, tally, witnesses
from hostward.hub.features.access.circles import Circles, circle_of
from hostward.hub.features.access.pace import Pace
from hostward.hub.features.access.wanted import Wanted, wanted_of
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.runtime.user_rights import ever_granted
from hostward.kube.controller import Controller
from hostward.kube.finalizers import add_finalizer, remove_finalizer
from hostward.wire.access import UIDS

_EMPTY = AccessRosterSpec()


class Users:
    def __init__(self, context: Context, scope: Scope) -> None:
        self._context = context
        self._scope = scope
        self._caches = caches = context.caches
        self._circles = Circles(caches)
        self._groups: dict[str, list[tally.Alike]] = {}
        """The hosts of each circle, until one of them changes."""
        self._pace = Pace()
        self._differing = functools.lru_cache(64)(self._users_that_differ)
        self.controller = Controller("users", self._reconcile, workers=8)
        self.controller.watch(caches.users)
        self.controller.watch(caches.user_ids, lambda record: [record.user])
        caches.hosts.add_index("offer", lambda host: filter(None, [(host.status.access or AccessStatus()).offered]))
        caches.rosters.add_index("uid", lambda roster: (str(account.uid) for account in roster.spec.accounts))
        caches.users.subscribe(self._user_changed)
        caches.hosts.subscribe(self._host_changed)
        caches.rosters.subscribe(self._roster_changed)

    async def _reconcile(self, key: Key) -> float | None:
        client, user = self._context.client, self._caches.users.get(key.name, key.namespace)
        if user is None or not self._scope.covers_team(key.namespace):
            self._pace.forget(key)
        elif user.revoked:
            await ids.revoke(self._context, user)
            await (remove_finalizer(client, user, ACCESS_FINALIZER) if user.deleting else client.delete(user))
        elif user.deleting:  # it goes on in another store
            await remove_finalizer(client, user, ACCESS_FINALIZER)
        elif user.metadata.unreadable:
            message = f"{user.why_unreadable} Hosts remove its account until that is mended."
            await save_status(client, user, [condition("Ready", False, "Unreadable", message)], hosts=0, confirmed=0)
        elif not (is_paused(user) or is_moving(user)):
            user = await add_finalizer(client, user, ACCESS_FINALIZER)
            if uid := await self._uid_of(user):
                return await self._count(user, uid)
            message = f"All {len(UIDS):,} UIDs have been given. An administrator can delete revoked HostUserIDs."
            await save_status(client, user, [condition("Ready", False, "NoFreeUID", message)])
            return 60
        return None

    async def _uid_of(self, user: HostUser) -> int:
        """A new user is looked up live: the cache may not show yet that the last of its name was revoked."""
        records = self._circles.ids_of(user.key)
        if not any(record.uid == user.status.uid and not record.spec.revoked for record in records):
            records = await ids.read_live(self._context, user.key)
        own = min((each for each in records if not each.spec.revoked), key=lambda each: each.uid, default=None)
        own = own or await ids.give(self._context, user)
        return own.uid if own else 0

    async def _count(self, user: HostUser, uid: int) -> float | None:
        status, circle = user.status, circle_of(user)
        if (status.uid, status.observed_generation) != (uid, user.metadata.generation):
            self._pace.changed(user.key, time.monotonic())
        elif wait := self._pace.wait(user.key, time.monotonic()):
            return wait
        if circle not in self._groups:
            self._groups[circle] = tally.group(self._circles.hosts_of(user))
        wanted = wanted_of(user, uid)
        if wanted.hold and (hold := self._hold_now(user, wanted)) != wanted.hold:
            notes = {RESTORED: hold.encode() if hold else None}
            await self._context.client.patch(user, {"metadata": {"annotations": notes}})
            return 0
        counts = tally.tally(wanted, self._groups[circle], self._roster)
        stale = self._count_holders(user.key) - counts.holding
        held = wanted.hold and condition("Ready", False, wanted.hold.reason, wanted.hold.message)
        await save_status(
            self._context.client,
            user,
            [held or tally.ready(user, wanted, counts, stale, now())],
            uid=uid,
            revision=wanted.listed.revision,
            hosts=counts.hosts,
            confirmed=counts.confirmed,
            stale=stale,
            problems=counts.problems,
            ever_granted=ever_granted(user),
        )
        left = (user.spec.expires_at - now()).total_seconds() if user.spec.expires_at else 0
        return min(left, 86400) if left > 0 else None

    def _hold_now(self, user: HostUser, wanted: Wanted) -> Hold | None:
        def roster(name: str) -> AccessRosterSpec | None:
            found = self._caches.rosters.get(name)
            return found.spec if found else None if name else _EMPTY

        return witnesses.hold_after(user, wanted, self._circles.hosts_of(user), roster)

    def _count_holders(self, user: Key) -> int:
        """A host names two rosters at most, so only those with an offer can have been counted twice."""
        names = {roster.name for roster in self._circles.rosters_with(user)}
        offers = (
            rosters_of(host.status.access) for name in names for host in self._caches.hosts.by_index("offer", name)
        )
        twice = sum(len(names.intersection(both)) == 2 for both in offers)
        return sum(len(self._caches.hosts_with_roster(name)) for name in names) - twice

    def _roster(self, name: str) -> AccessRosterSpec:
        roster = self._caches.rosters.get(name)
        return roster.spec if roster else _EMPTY

    def _user_changed(self, old: HostUser | None, new: HostUser | None) -> None:
        if old and not self._circles.members(circle_of(old)):
            self._groups.pop(circle_of(old), None)

    def _host_changed(self, old: Host | None, new: Host | None) -> None:
        """Only the users for whom something has changed are counted again."""
        if old and new and _aspect(old) == _aspect(new):
            return
        before, after = (self._circles.of_host(host) if host else frozenset() for host in (old, new))
        for circle in before | after:
            self._groups.pop(circle, None)
        first, second = ((host and host.status.access) or AccessStatus() for host in (old, new))
        users = self._differing(first.confirmed, second.confirmed) | self._differing(first.offered, second.offered)
        concerns_all = "" in users or first.error != second.error or bool(old and new and is_unheard(old))
        circles = before | after if concerns_all else before ^ after
        self._enqueue(users | {str(user.key) for circle in circles for user in self._circles.members(circle)})

    def _roster_changed(self, old: AccessRoster | None, new: AccessRoster | None) -> None:
        """It may come after the Host that names it."""
        self._differing.cache_clear()
        for roster in filter(None, (new or old,)):
            if hosts := self._caches.hosts_with_roster(roster.name):
                users = {each.user for each in _entries(roster.spec)}
                circles = {circle for host in hosts for circle in self._circles.of_host(host)} if "" in users else ()
                self._enqueue(users | {str(user.key) for circle in circles for user in self._circles.members(circle)})

    def _users_that_differ(self, first: str, second: str) -> frozenset[str]:
        if first == second:
            return frozenset()
        one, other = (_entries(self._roster(name)) for name in (first, second))
        return frozenset(each.user for each in one ^ other)

    def _enqueue(self, users: Iterable[str]) -> None:
        for user in filter(None, users):
            self.controller.enqueue(Key(*user.split("/")))


def _entries(roster: AccessRosterSpec) -> set[Account | Problem]:
    return {*roster.accounts, *roster.problems}


def _aspect(host: Host) -> object:
    return host.labels, team_of(host), takes_users(host), host.status.access, is_unheard(host)
