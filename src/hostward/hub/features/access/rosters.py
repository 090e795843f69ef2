"""Shares rosters in memory, and deletes the stored AccessRosters that no Host refers to."""

import time
import weakref
from collections.abc import Iterable

from hostward.api.meta import Key
from hostward.api.rosters import AccessRoster, AccessRosterSpec, Account, Problem, roster_of
from hostward.hub.runtime.caches import Context

GRACE = 10.0
"""The seconds for which no Host may refer to a roster. A roster is created before its Host is written."""


class InternedRoster:
    """A roster that compares by identity, so that it is a cheap key. `RosterInterner` keeps one for each content."""

    def __init__(self, roster: AccessRoster) -> None:
        self.roster = roster
        self.accounts = roster.spec.accounts
        self.name = roster.name if roster.spec != AccessRosterSpec() else ""
        self.revisions = frozenset(account.revision for account in self.accounts)


EMPTY_ROSTER = InternedRoster(roster_of(AccessRosterSpec()))


class RosterInterner:
    """Keeps one object for each distinct roster, for as long as any connection uses it."""

    def __init__(self) -> None:
        self._by_name = weakref.WeakValueDictionary({EMPTY_ROSTER.roster.name: EMPTY_ROSTER})

    def of(self, accounts: Iterable[Account], problems: Iterable[Problem] = ()) -> InternedRoster:
        """Give the roster that has these accounts and problems."""
        return self.intern(roster_of(AccessRosterSpec(accounts=tuple(accounts), problems=tuple(problems))))

    def intern(self, roster: AccessRoster) -> InternedRoster:
        """Give the shared object for this roster."""
        return self._by_name.get(roster.name) or self._by_name.setdefault(roster.name, InternedRoster(roster))


class RosterCollector:
    """Deletes unused rosters.

    If a roster is deleted just as a Host comes to need it, that host's connection creates it again.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._unused_since: dict[Key, float] = {}

    def forget(self, key: Key) -> None:
        if self._context.caches.rosters.get(key.name) is None:  # an unreadable roster counts as paused, and must go too
            self._unused_since.pop(key, None)

    async def reconcile(self, roster: AccessRoster) -> float | None:
        if self._context.caches.hosts_with_roster(roster.name):
            self._unused_since.pop(roster.key, None)
            return None
        wait = self._unused_since.setdefault(roster.key, time.monotonic()) + GRACE - time.monotonic()
        if wait > 0:
            return wait
        await self._context.client.delete(roster)
        return None
