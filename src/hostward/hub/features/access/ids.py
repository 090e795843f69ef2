"""Giving UIDs out, and marking them revoked. A UID is won by creating the object that is named after it."""

import hashlib
from collections.abc import Callable

from hostward.api.meta import Key, ObjectMeta
from hostward.api.users import HostUser, HostUserID, HostUserIDSpec
from hostward.hub.caches import Context
from hostward.wire.access import UIDS

_USER_LABEL = "hostward.dev/user"


def free_uid(user: Key, is_taken: Callable[[int], bool]) -> int | None:
    """The search starts at a place that follows from the name. So a store that is built anew from the same files gives
    nearly everyone the UID that they had; and with a cache that trails it meets the user's own, and takes no second."""
    start = int(_digest(user), 16)
    candidates = (UIDS[(start + step) % len(UIDS)] for step in range(len(UIDS)))
    return next((uid for uid in candidates if not is_taken(uid)), None)


async def give(context: Context, user: HostUser) -> HostUserID | None:
    """None if all have been given. Hosts may show one that the store lacks, as after a restore."""

    def is_taken(uid: int) -> bool:
        shown = (a for roster in context.caches.rosters.by_index("uid", str(uid)) for a in roster.spec.accounts)
        return bool(context.caches.user_ids.get(str(uid))) or any(a.uid == uid and a.key != user.key for a in shown)

    uid = free_uid(user.key, is_taken)
    if uid is None:
        return None
    spec = HostUserIDSpec(namespace=user.namespace, name=user.name, revoked=user.revoked, end_logins=user.ends_logins)
    metadata = ObjectMeta(name=str(uid), labels={_USER_LABEL: _digest(user.key)})
    return await context.client.create(HostUserID(metadata=metadata, spec=spec))


async def read_live(context: Context, user: Key) -> list[HostUserID]:
    records = await context.client.list(HostUserID, labels=f"{_USER_LABEL}={_digest(user)}")
    return [record for record in records if record.user == user]


async def revoke(context: Context, user: HostUser) -> None:
    """A user that never had a UID here gets one: hosts may have its account from a store that was lost."""
    records = await read_live(context, user.key)
    for record in records:
        if not record.spec.revoked or (user.ends_logins and not record.spec.end_logins):
            await context.client.patch(record, {"spec": {"revoked": True, "endLogins": user.ends_logins}})
    if not records:
        await give(context, user)


def _digest(user: Key) -> str:
    return hashlib.sha256(str(user).encode()).hexdigest()[:32]
