"""Rosters in memory, and deleting the stored ones that no Host names."""

import time
import weakref
from collections.abc import Iterable

from hostward.api.host_access import rosters_of
from hostward.api.meta import Key
from hostward.api.rosters import AccessRoster, AccessRosterSpec, Account, Problem, roster_of
from hostward.hub.runtime.caches import Context
from hostward.kube.controller import Controller

GRACE = 10.0
"""Seconds that a roster may stand unnamed. It is made before the Host that names it is written."""


class Listed:
    """A roster that compares by identity, so that it is a cheap key. `Shelf` keeps one for each content."""

    def __init__(self, roster: AccessRoster) -> None:
        self.roster = roster
        self.accounts = roster.spec.accounts
        self.name = roster.name if roster.spec != AccessRosterSpec() else ""
        self.revisions = frozenset(account.revision for account in self.accounts)


NOBODY = Listed(roster_of(AccessRosterSpec()))


class Shelf:
    """The rosters that connections hold."""

    def __init__(self) -> None:
        self._by_name = weakref.WeakValueDictionary({NOBODY.roster.name: NOBODY})

    def of(self, accounts: Iterable[Account], problems: Iterable[Problem] = ()) -> Listed:
        return self.shared(roster_of(AccessRosterSpec(accounts=tuple(accounts), problems=tuple(problems))))

    def shared(self, roster: AccessRoster) -> Listed:
        return self._by_name.get(roster.name) or self._by_name.setdefault(roster.name, Listed(roster))


def roster_controller(context: Context) -> Controller:
    """If one is deleted just as a Host comes to name it, that host's connection makes it again."""
    caches = context.caches
    unnamed_since: dict[str, float] = {}

    async def reconcile(key: Key) -> float | None:
        roster = caches.rosters.get(key.name)
        if roster is None or caches.hosts_with_roster(key.name):
            unnamed_since.pop(key.name, None)
            return None
        if (wait := unnamed_since.setdefault(key.name, time.monotonic()) + GRACE - time.monotonic()) > 0:
            return wait
        await context.client.delete(roster)
        return None

    controller = Controller("rosters", reconcile, workers=2)
    controller.watch(caches.rosters)
    controller.watch(
        caches.hosts,
        lambda host: [Key("", name) for name in rosters_of(host.status.access)],
        aspect=lambda host: host.status.access,
    )
    return controller
