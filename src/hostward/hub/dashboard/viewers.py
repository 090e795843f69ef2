"""Who is looking, and what the store lets them see. Its answers are kept for some seconds, since a page needs many."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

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

TRUSTED_SECONDS = 10.0
"""So also how long a right that was taken away still shows pages."""
MOST_TEAMS_TRIED = 200
_MENU_SECONDS = 120.0
_MOST_KEPT = 10_000


class Recent:
    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    def has(self, key: Hashable) -> bool:
        return key in self._kept and time.monotonic() < self._kept[key][0]

    async def get(self, key: Hashable, find: Callable[[], Awaitable[T]], seconds: float = TRUSTED_SECONDS) -> T:
        if not self.has(key):
            asked = time.monotonic()
            found = await find()
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            self._kept[key] = (asked + seconds, found)
        value: T = self._kept[key][1]
        return value


class Viewer:
    def __init__(self, caller: Caller, user: User, recent: Recent, hint: str) -> None:
        self.name = user.username
        self._caller, self._recent, self._who = caller, recent, msgspec.json.encode(user)
        account = user.username.split(":")
        self._likely = [hint, account[2] if account[:2] == ["system", "serviceaccount"] and account[2:] else ""]

    async def may(self, cls: type[Resource], team: str = "", verb: str = "list") -> bool:
        """With no team, in all of them."""
        key = self._key(cls, team, verb)
        return await self._recent.get(key, lambda: self._caller.may(verb, cls.KIND, key[2]))

    async def listable(self, kinds: list[type[OwnResource]], team: str) -> list[type[OwnResource]]:
        await asyncio.gather(*(self.may(cls, team) for cls in kinds if not self._recent.has(self._key(cls, team))))
        return [cls for cls in kinds if await self.may(cls, team)]

    async def sees_all_teams(self) -> bool:
        return await self.may(Host)

    async def teams(self, caches: Caches) -> list[str]:
        """For the menu, with the likeliest first. The store cannot list a user's namespaces, so each is asked about."""
        known = sorted({*caches.grants.values_in(GRANTS_BY_TEAM), *(pool.namespace for pool in caches.pools.all())})
        if await self.may(HostPool):
            return known
        tried = list(dict.fromkeys(filter(None, [*self._likely, *known])))[:MOST_TEAMS_TRIED]

        async def find() -> list[str]:
            await for_each_concurrently(lambda team: self.may(HostPool, team), tried)
            return [team for team in tried if await self.may(HostPool, team)]

        return await self._recent.get((self._who, *self._likely), find, _MENU_SECONDS)

    def _key(self, cls: type[Resource], team: str, verb: str = "list") -> tuple[bytes, type, str, str]:
        return self._who, cls, team if cls.KIND.namespaced else "", verb


class Viewers:
    def __init__(self, callers: Callers, recent: Recent) -> None:
        self._callers = callers
        self.recent = recent

    async def of(self, session: Session) -> Viewer:
        """Raises the HTTP error if the store no longer takes the session's token."""
        digest = hashlib.sha256(session.token.encode(errors="replace")).digest()
        user = session.user or await self.recent.get(digest, lambda: self._callers.user_with(session.token))
        return Viewer(Caller(self._callers, user), user, self.recent, session.team)
