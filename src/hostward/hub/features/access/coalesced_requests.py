"""Makes one request to the store for the thousands of connections that need the same answer at the same moment."""

import contextlib
import time
from collections.abc import Collection

import msgspec

from hostward.api.meta import Key
from hostward.api.rosters import AccessRoster, Account
from hostward.api.users import HostUser
from hostward.base.singleflight import Singleflight
from hostward.hub.features.access.desired import desired_account
from hostward.kube.client import Client
from hostward.kube.codec import decode_object
from hostward.kube.errors import AlreadyExists, Conflict, KubeError

_MAX_SINGLE_READS = 4
"""For more users than this, their whole namespaces are listed."""
_MAX_PAUSE_BETWEEN_LISTS = 2


class CoalescedRequests:
    """The requests that a connection makes before it sends a host new access."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._reads = Singleflight[Key, frozenset[str]]()
        self._creates = Singleflight[str, None]()
        self._next_list_at = 0.0
        """Lists are spaced out, so that a stream of new hosts takes only a part of the store's time."""

    async def require_current(self, accounts: Collection[Account]) -> None:
        """Raise Conflict unless a read that began after this call shows each of these accounts as desired."""
        keys = {account.key for account in accounts}
        if len(keys) > _MAX_SINGLE_READS:
            keys = {Key(key.namespace, "") for key in keys}
        live = {revision for key in keys for revision in await self._revisions(key)}
        if any(account.revision not in live for account in accounts):
            raise Conflict(409, "Conflict", "A user has changed since it was read.")

    async def create_roster(self, roster: AccessRoster) -> None:
        """Store a roster, unless the store has it."""

        async def create() -> None:
            with contextlib.suppress(AlreadyExists):
                await self._client.create(roster)

        await self._creates.share(roster.name, create)

    async def _revisions(self, key: Key) -> frozenset[str]:
        """Read the revision of one user or, if the key has no name, those of all users of its namespace."""

        async def read() -> frozenset[str]:
            began = time.monotonic()
            fields = f"metadata.name={key.name}" if key.name else ""
            found = await self._client.digest(HostUser.KIND, _revision_of, key.namespace, fields=fields)
            if not key.name:
                ended = time.monotonic()
                self._next_list_at = ended + min(4 * (ended - began), _MAX_PAUSE_BETWEEN_LISTS)
            return frozenset(found.items)

        def delay() -> float:
            return 0 if key.name else self._next_list_at - time.monotonic()

        return await self._reads.share_fresh(key, read, delay=delay)


def _revision_of(data: msgspec.Raw) -> str:
    """Give a stored user's revision, or "" if it grants nothing. An unreadable user must not delay the others."""
    try:
        user = decode_object(data, HostUser)
        if user.revoked or user.metadata.unreadable:
            return ""
        return desired_account(user, user.status.uid).roster_entry.revision
    except (KubeError, msgspec.MsgspecError):
        return ""
