"""Identifies a viewer, and asks the store what they may see. Answers are cached briefly, since a page needs many."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import msgspec

from hostward.api.hosts import Host
from hostward.api.meta import Resource
from hostward.api.pools import HostPool
from hostward.api.schema import OwnResource
from hostward.base.supervise import for_each_concurrently
from hostward.hub.dashboard.sessions import Session
from hostward.hub.runtime.caches import GRANTS_BY_TEAM, Caches
from hostward.hub.web.callers import Caller, Callers, User

T = TypeVar("T")

CACHE_SECONDS = 10.0
"""How long the store's answer is cached, and so how long a right that was taken away still shows pages."""
MAX_TEAMS_TRIED = 200
_MENU_SECONDS = 120.0
_MAX_CACHE_ENTRIES = 10_000


class TtlCache:
    """Caches the results of coroutines for a limited time."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[float, Any]] = {}

    def has(self, key: Hashable) -> bool:
        """Whether a key has a result that has not expired."""
        return key in self._entries and time.monotonic() < self._entries[key][0]

    async def get(self, key: Hashable, find: Callable[[], Awaitable[T]], seconds: float = CACHE_SECONDS) -> T:
        """Give a key's cached result, or else await `find` and cache what it gives."""
        if not self.has(key):
            asked_at = time.monotonic()
            found = await find()
            if len(self._entries) >= _MAX_CACHE_ENTRIES:
                self._entries.clear()
            self._entries[key] = (asked_at + seconds, found)
        value: T = self._entries[key][1]
        return value


class TeamMenu(NamedTuple):
    """The teams that a viewer can choose from."""

    teams: list[str]
    is_complete: bool
    """False if the hub has more teams than it asks the store about, so that some of the viewer's may be missing."""


class Viewer:
    """A signed-in person, and their rights in the store."""

    def __init__(self, caller: Caller, user: User, cache: TtlCache, session_team: str) -> None:
        self.name = user.username
        self._caller = caller
        self._cache = cache
        self._identity = msgspec.json.encode(user)
        self._likely_teams = [session_team]
        if user.username.startswith("system:serviceaccount:"):
            self._likely_teams.append(user.username.split(":")[2])

    async def may(self, cls: type[Resource], team: str = "", verb: str = "list") -> bool:
        """Whether the viewer may do this to a kind in a team or, with no team, in all teams."""
        key = self._key(cls, team, verb)
        return await self._cache.get(key, lambda: self._caller.may(verb, cls.KIND, key[2]))

    async def listable(self, kinds: list[type[OwnResource]], team: str) -> list[type[OwnResource]]:
        """Give those of the kinds that the viewer may list."""
        await asyncio.gather(*(self.may(cls, team) for cls in kinds if not self._cache.has(self._key(cls, team))))
        return [cls for cls in kinds if await self.may(cls, team)]

    async def sees_all_teams(self) -> bool:
        return await self.may(Host)

    async def team_menu(self, caches: Caches) -> TeamMenu:
        """Give the viewer's teams, the likeliest first.

        The store cannot list a user's namespaces, so it is asked about each team, up to a limit.
        """
        known = sorted({*caches.grants.values_in(GRANTS_BY_TEAM), *(pool.namespace for pool in caches.pools.all())})
        if await self.may(HostPool):
            return TeamMenu(known, is_complete=True)
        candidates = list(dict.fromkeys(filter(None, [*self._likely_teams, *known])))
        tried = candidates[:MAX_TEAMS_TRIED]

        async def find() -> list[str]:
            await for_each_concurrently(lambda team: self.may(HostPool, team), tried)
            return [team for team in tried if await self.may(HostPool, team)]

        teams = await self._cache.get((self._identity, *self._likely_teams), find, _MENU_SECONDS)
        return TeamMenu(teams, is_complete=len(tried) == len(candidates))

    def _key(self, cls: type[Resource], team: str, verb: str = "list") -> tuple[bytes, type, str, str]:
        return self._identity, cls, team if cls.KIND.namespaced else "", verb


class Viewers:
    """Turns sessions into viewers."""

    def __init__(self, callers: Callers, cache: TtlCache) -> None:
        self._callers = callers
        self.cache = cache

    async def of(self, session: Session) -> Viewer:
        """Give a session's viewer. Raises the HTTP error if the store no longer accepts the session's token."""
        digest = hashlib.sha256(session.token.encode(errors="replace")).digest()
        user = session.user or await self.cache.get(digest, lambda: self._callers.user_with(session.token))
        return Viewer(Caller(self._callers, user), user, self.cache, session.team)
