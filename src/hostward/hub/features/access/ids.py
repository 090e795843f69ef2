"""Allocates UIDs, and marks them as revoked. A UID is won by creating the HostUserID that is named after it."""

import contextlib
import hashlib
from collections.abc import Callable

from hostward.api.meta import Key, ObjectMeta
from hostward.api.rosters import AccessRoster
from hostward.api.users import HostUser, HostUserID, HostUserIDSpec
from hostward.hub.features.access.selector_groups import ROSTERS_BY_USER
from hostward.hub.runtime.caches import Context
from hostward.kube.cache import Index
from hostward.kube.errors import AlreadyExists
from hostward.wire.access import UIDS

_USER_LABEL = "hostward.dev/user"
_MAX_REPORTED_UIDS = 4
"""How many UIDs that only hosts report are recorded by one revocation, so that a host cannot use them all up."""

ROSTERS_BY_UID = Index(AccessRoster, lambda roster: (account.uid for account in roster.spec.accounts))


def free_uid(user: Key, is_taken: Callable[[int], bool]) -> int | None:
    """Find a UID that is not taken. The search starts at a place that follows from the user's name.

    So a store that is rebuilt from the same files gives nearly everyone the UID that they had. And with a cache that
    trails, the search meets the user's own UID first, and allocates no second one.
    """
    start = int(_digest(user), 16)
    candidates = (UIDS[(start + step) % len(UIDS)] for step in range(len(UIDS)))
    return next((uid for uid in candidates if not is_taken(uid)), None)


async def allocate(context: Context, user: HostUser) -> HostUserID | None:
    """Allocate a UID to a user, or give None if none is free."""
    uid = free_uid(user.key, lambda uid: not _is_free(context, uid, user.key))
    return None if uid is None else await _create(context, user, uid)


async def read_live(context: Context, user: Key) -> list[HostUserID]:
    """List the UIDs that users of this name have had, bypassing the cache."""
    records = await context.client.list(HostUserID, labels=f"{_USER_LABEL}={_digest(user)}")
    return [record for record in records if record.user == user]


async def revoke(context: Context, user: HostUser) -> None:
    """Mark the user's UIDs as revoked, and also each UID that hosts show under its name and the store lacks.

    A user that never had a UID here gets one: hosts may have its account from a store that was lost.
    """
    records = await read_live(context, user.key)
    for record in records:
        spec = record.spec
        if not spec.revoked or spec.from_backup or (user.ends_logins and not spec.end_logins):
            changes = {"revoked": True, "endLogins": user.ends_logins, "fromBackup": None}
            await context.client.patch(record, {"spec": changes})
    if not records and (allocated := await allocate(context, user)):
        records = [allocated]
    rosters = context.caches.rosters.lookup(ROSTERS_BY_USER, user.key)
    reported = {account.uid for roster in rosters for account in roster.spec.accounts if account.key == user.key}
    unknown = [uid for uid in reported - {record.uid for record in records} if _is_free(context, uid, user.key)]
    for uid in sorted(unknown)[:_MAX_REPORTED_UIDS]:
        with contextlib.suppress(AlreadyExists):
            await _create(context, user, uid)


def _is_free(context: Context, uid: int, user: Key) -> bool:
    """Say whether a UID may go to this user. Hosts may report a UID that the store lacks, as after a restore."""
    reported = (a for roster in context.caches.rosters.lookup(ROSTERS_BY_UID, uid) for a in roster.spec.accounts)
    is_anothers = any(account.uid == uid and account.key != user for account in reported)
    return uid in UIDS and not is_anothers and not context.caches.user_ids.get(str(uid))


async def _create(context: Context, user: HostUser, uid: int) -> HostUserID:
    spec = HostUserIDSpec(namespace=user.namespace, name=user.name, revoked=user.revoked, end_logins=user.ends_logins)
    metadata = ObjectMeta(name=str(uid), labels={_USER_LABEL: _digest(user.key)})
    return await context.client.create(HostUserID(metadata=metadata, spec=spec))


def _digest(user: Key) -> str:
    return hashlib.sha256(str(user).encode()).hexdigest()[:32]
