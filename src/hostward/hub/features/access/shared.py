"""Requests that thousands of connections want to make at the same moment, made once for all of them."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from hostward.api.meta import Key
from hostward.api.rosters import AccessRoster, Account
from hostward.api.users import HostUser
from hostward.hub.features.access.wanted import wanted_of
from hostward.kube.client import Client
from hostward.kube.codec import decode_object
from hostward.kube.errors import AlreadyExists, Conflict, KubeError

_SINGLY = 4


@dataclass
class _Turns:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    begun: int = 0
    answered: int = 0
    """The number of the last request that got an answer."""
    revisions: frozenset[str] = frozenset()


class SharedRequests:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._rest_until = 0.0
        """While new hosts keep coming, listing hundreds of users for them takes only a part of the store's time."""
        self._turns: weakref.WeakValueDictionary[object, _Turns] = weakref.WeakValueDictionary()

    async def check(self, accounts: Collection[Account]) -> None:
        """Raise unless a read that began after this call shows each of these accounts as wanted."""
        keys = {account.key for account in accounts}
        if len(keys) > _SINGLY:
            keys = {Key(key.namespace, "") for key in keys}
        live = {revision for key in keys for revision in await self._revisions(key)}
        if any(account.revision not in live for account in accounts):
            raise Conflict(409, "Conflict", "A user has changed since it was read.")

    async def make(self, roster: AccessRoster) -> None:
        turns = self._turns.setdefault(roster.name, _Turns())
        async with turns.lock:
            if not turns.answered:
                with contextlib.suppress(AlreadyExists):
                    await self._client.create(roster)
                turns.answered = 1

    async def _revisions(self, key: Key) -> frozenset[str]:
        """Of one user or, with no name, of a namespace's."""
        turns = self._turns.setdefault(key, _Turns())
        too_early = turns.begun
        async with turns.lock:
            if turns.answered <= too_early:
                await asyncio.sleep(0 if key.name else self._rest_until - time.monotonic())
                turns.begun, began = turns.begun + 1, time.monotonic()
                only = key.name and f"metadata.name={key.name}"
                found = await self._client.digest(HostUser.KIND, _revision_of, key.namespace, fields=only)
                turns.revisions, turns.answered = frozenset(found.items), turns.begun
                if not key.name:
                    self._rest_until = time.monotonic() + min(4 * (time.monotonic() - began), 2)
        return turns.revisions


def _revision_of(data: msgspec.Raw) -> str:
    """One that cannot be read holds up no other."""
    try:
        user = decode_object(data, HostUser)
        return "" if user.revoked or user.metadata.unreadable else wanted_of(user, user.status.uid).listed.revision
    except (KubeError, msgspec.MsgspecError):
        return ""
