"""Allocates each HostUser's UID, keeps its status up to date, and records its revocation before it is deleted."""

import functools
import time
from collections.abc import Callable, Iterable

from hostward.api.holds import Hold, is_unheard
from hostward.api.host_access import rosters_of, takes_users, team_of
from hostward.api.hosts import AccessStatus, Host
from hostward.api.meta import Key
from hostward.api.names import ACCESS_FINALIZER, is_moving
from hostward.api.rosters import AccessRoster, AccessRosterSpec, Account, Problem
from hostward.api.schema import HoldSummary
from hostward.api.user_reasons import HostUserReason
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.base.limiters import KeyedRateLimiter
from hostward.hub.features.access import ids, restore_check, user_status
from hostward.hub.features.access.desired import DesiredAccount, desired_account
from hostward.hub.features.access.selector_groups import SelectorGroup, SelectorGroups, group_of
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.holds import save_hold
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.runtime.user_rights import ever_granted
from hostward.kube.cache import Index
from hostward.kube.finalizers import add_finalizer, remove_finalizer
from hostward.wire.access import UIDS

_EMPTY = AccessRosterSpec()
_ALL_USERS = ""
"""In a roster, the user of a problem that concerns every user of the host."""
_MIN_RECOUNT_INTERVAL = 0.5
_AWAITED_FOR = 30.0
"""For this long after a user's change someone may be waiting for its status, so it does not queue with the others."""
_DAY = 86400

HOSTS_BY_OFFERED_ROSTER = Index(Host, lambda host: filter(None, [_access_of(host).offered]))


class RecountSchedule:
    """Says when a user's hosts may be counted again. A new host changes every user's counts, and each is a write."""

    def __init__(self) -> None:
        self._limiter = KeyedRateLimiter[Key](per_second=10, burst=50)
        self._changed_at: dict[Key, float] = {}
        self._counted_at: dict[Key, float] = {}

    def changed(self, user: Key, now: float) -> None:
        """Note that the user itself has changed, and is being counted now."""
        self._changed_at[user] = self._counted_at[user] = now
        self._limiter.forget(user)

    def wait(self, user: Key, now: float) -> float:
        """Give the seconds until the user may be counted, or 0 if it is to be counted now."""
        if user in self._counted_at and (wait := self._counted_at[user] + _MIN_RECOUNT_INTERVAL - now) > 0:
            return wait
        is_awaited = user in self._changed_at and now < self._changed_at[user] + _AWAITED_FOR
        if not is_awaited and (wait := self._limiter.wait(user, now)):
            return wait
        self._counted_at[user] = now
        return 0

    def forget(self, user: Key) -> None:
        self._changed_at.pop(user, None)
        self._counted_at.pop(user, None)
        self._limiter.forget(user)


class UserReconciler:
    """Reconciles HostUsers."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._client = context.client
        self._caches = context.caches
        self._groups = SelectorGroups(context.caches)
        self._grouped_hosts: dict[SelectorGroup, list[user_status.ReportGroup]] = {}
        """The hosts of each selector group, cached until one of them changes."""
        self._schedule = RecountSchedule()
        self._users_that_differ = functools.lru_cache(64)(self._compare_rosters)

    def watch_hosts(self, enqueue: Callable[[Key], None]) -> None:
        """Call `enqueue` with each user whose counts a change of a Host or a roster may affect.

        An ordinary watch cannot do this, because those users follow from the difference between two versions.
        """

        def enqueue_all(users: Iterable[str]) -> None:
            for user in filter(None, users):
                enqueue(Key(*user.split("/")))

        self._caches.users.subscribe(self._user_changed)
        self._caches.hosts.subscribe(lambda old, new: enqueue_all(self._host_changed(old, new)))
        self._caches.rosters.subscribe(lambda old, new: enqueue_all(self._roster_changed(new or old)))

    def forget(self, key: Key) -> None:
        self._schedule.forget(key)

    async def reconcile(self, user: HostUser) -> float | None:
        if user.revoked or user.deleting:
            await self._finalize(user)
            return None
        if is_moving(user):
            return None
        user = await add_finalizer(self._client, user, ACCESS_FINALIZER)
        if uid := await self._uid_of(user):
            return await self._update_status(user, uid)
        message = f"All {len(UIDS):,} UIDs have been given. An administrator can delete revoked HostUserIDs."
        await save_status(self._client, user, [condition("Ready", False, HostUserReason.NO_FREE_UID, message)])
        return 60

    async def reconcile_paused(self, user: HostUser) -> None:
        """Do what a pause does not stop: revoke the user, or report that it cannot be read."""
        if user.revoked or user.deleting:
            await self._finalize(user)
        elif user.metadata.unreadable:
            message = f"{user.why_unreadable} Hosts remove its account until that is mended."
            ready = condition("Ready", False, HostUserReason.UNREADABLE, message)
            await save_status(self._client, user, [ready], hosts=0, confirmed=0)

    async def _finalize(self, user: HostUser) -> None:
        """Record the revocation, and then let the user go. A user that moves to another store is not revoked."""
        if user.revoked:
            await ids.revoke(self._context, user)
        if user.deleting:
            await remove_finalizer(self._client, user, ACCESS_FINALIZER)
        else:
            await self._client.delete(user)

    async def _uid_of(self, user: HostUser) -> int:
        """Find or allocate the user's UID, or give 0 if none is free.

        A new user is looked up in the store: the cache may not show yet that the last user of its name was revoked.
        """
        records = self._groups.ids_of(user.key)
        if not any(record.uid == user.status.uid and not record.spec.revoked for record in records):
            records = await ids.read_live(self._context, user.key)
        own = min((each for each in records if not each.spec.revoked), key=lambda each: each.uid, default=None)
        if own is None:
            own = await ids.allocate(self._context, user)
        return own.uid if own else 0

    async def _update_status(self, user: HostUser, uid: int) -> float | None:
        if (user.status.uid, user.status.observed_generation) != (uid, user.metadata.generation):
            self._schedule.changed(user.key, time.monotonic())
        elif wait := self._schedule.wait(user.key, time.monotonic()):
            return wait

        desired = desired_account(user, uid)
        if desired.hold:
            hold = self._hold_now(user, desired)
            if not isinstance(hold, HoldSummary):  # the hold has changed or ended
                await save_hold(self._client, user, hold)
                return 0

        group = group_of(user)
        if group not in self._grouped_hosts:
            self._grouped_hosts[group] = user_status.group_hosts(self._groups.hosts_of(user))
        counts = user_status.count_hosts(desired, self._grouped_hosts[group], self._roster)
        stale = self._count_hosts_with_account(user.key) - counts.with_account
        if desired.hold:
            ready = condition("Ready", False, desired.hold.reason, desired.hold.message)
        else:
            ready = user_status.readiness(user, desired, counts, stale, now())
        await save_status(
            self._client,
            user,
            [ready],
            uid=uid,
            revision=desired.roster_entry.revision,
            hosts=counts.hosts,
            confirmed=counts.confirmed,
            stale=stale,
            problems=counts.problems,
            ever_granted=ever_granted(user),
        )
        until_expiry = (user.spec.expires_at - now()).total_seconds() if user.spec.expires_at else 0
        return min(until_expiry, _DAY) if until_expiry > 0 else None

    def _hold_now(self, user: HostUser, desired: DesiredAccount) -> Hold | HoldSummary | None:
        def roster(name: str) -> AccessRosterSpec | None:
            if not name:
                return _EMPTY
            found = self._caches.rosters.get(name)
            return found.spec if found else None

        return restore_check.hold_after(user, desired, self._groups.hosts_of(user), roster)

    def _count_hosts_with_account(self, user: Key) -> int:
        """Count the hosts that have, or were sent, an account of the user.

        A host refers to two rosters at most, so only a host with an offered roster can be counted twice.
        """
        names = {roster.name for roster in self._groups.rosters_with(user)}
        with_offer = (host for name in names for host in self._caches.hosts.lookup(HOSTS_BY_OFFERED_ROSTER, name))
        counted_twice = sum(len(names.intersection(rosters_of(host.status.access))) == 2 for host in with_offer)
        return sum(len(self._caches.hosts_with_roster(name)) for name in names) - counted_twice

    def _roster(self, name: str) -> AccessRosterSpec:
        roster = self._caches.rosters.get(name)
        return roster.spec if roster else _EMPTY

    def _user_changed(self, old: HostUser | None, new: HostUser | None) -> None:
        if old and not self._groups.members(group_of(old)):
            self._grouped_hosts.pop(group_of(old), None)

    def _host_changed(self, old: Host | None, new: Host | None) -> frozenset[str]:
        """Drop the cached groups of a changed host, and give the users for whom something has changed."""
        if old and new and _aspect(old) == _aspect(new):
            return frozenset()
        groups_before = self._groups.of_host(old) if old else frozenset()
        groups_after = self._groups.of_host(new) if new else frozenset()
        for group in groups_before | groups_after:
            self._grouped_hosts.pop(group, None)
        before = _access_of(old)
        after = _access_of(new)
        users = self._users_that_differ(before.confirmed, after.confirmed)
        users |= self._users_that_differ(before.offered, after.offered)
        was_unheard = old is not None and new is not None and is_unheard(old)
        if _ALL_USERS in users or before.error != after.error or was_unheard:
            return users | self._members_of(groups_before | groups_after)
        return users | self._members_of(groups_before ^ groups_after)

    def _roster_changed(self, roster: AccessRoster | None) -> set[str]:
        """Give the users that a roster concerns. The cache may show a roster later than the Host that refers to it."""
        self._users_that_differ.cache_clear()
        if roster is None or not (hosts := self._caches.hosts_with_roster(roster.name)):
            return set()
        users = {entry.user for entry in _entries(roster.spec)}
        if _ALL_USERS in users:
            users |= self._members_of({group for host in hosts for group in self._groups.of_host(host)})
        return users

    def _members_of(self, groups: Iterable[SelectorGroup]) -> set[str]:
        return {str(user.key) for group in groups for user in self._groups.members(group)}

    def _compare_rosters(self, first: str, second: str) -> frozenset[str]:
        """Give the users whose accounts or problems differ between two rosters."""
        if first == second:
            return frozenset()
        return frozenset(entry.user for entry in _entries(self._roster(first)) ^ _entries(self._roster(second)))


def _access_of(host: Host | None) -> AccessStatus:
    return host.status.access if host and host.status.access else AccessStatus()


def _entries(roster: AccessRosterSpec) -> set[Account | Problem]:
    return {*roster.accounts, *roster.problems}


def _aspect(host: Host) -> object:
    return host.labels, team_of(host), takes_users(host), host.status.access, is_unheard(host)
