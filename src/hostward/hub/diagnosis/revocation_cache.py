"""Keeps the fleet's pending revocations between scrapes and page views, which would each walk every roster."""

from datetime import UTC, datetime

from hostward.api.hosts import Host
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.hub.diagnosis.access_reports import group_names, groups_in_caches
from hostward.hub.diagnosis.revocations import PendingRevocation, next_expiry, pending_revocations
from hostward.hub.runtime.caches import Caches

_STALE = datetime.min.replace(tzinfo=UTC)


class RevocationCache:
    """It is worked out again once a user, a roster or a host's group or labels have changed, or an account expires."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._pending: list[PendingRevocation] = []
        self._valid_until = _STALE
        caches.users.subscribe(self._user_changed)
        caches.hosts.subscribe(self._host_changed)
        caches.rosters.subscribe(lambda old, new: self._invalidate())

    def pending(self, team: str = "") -> list[PendingRevocation]:
        """Of one team's users, or of all."""
        users, at = self._caches.users, now()
        if at >= self._valid_until:
            groups = groups_in_caches(self._caches)
            self._pending = pending_revocations(groups, lambda key: users.get(key.name, key.namespace), at)
            self._valid_until = next_expiry(groups, users.all(), at)
        return [each for each in self._pending if team in ("", each.user.namespace)]

    def _invalidate(self) -> None:
        self._valid_until = _STALE

    def _user_changed(self, old: HostUser | None, new: HostUser | None) -> None:
        if not (old and new and _user_aspect(old) == _user_aspect(new)):
            self._invalidate()

    def _host_changed(self, old: Host | None, new: Host | None) -> None:
        if self._valid_until != _STALE and _host_aspect(old) != _host_aspect(new):
            self._invalidate()


def _user_aspect(user: HostUser) -> object:
    return user.spec, user.revoked, user.metadata.unreadable, user.status.uid, user.status.ever_granted


def _host_aspect(host: Host | None) -> object:
    groups = list(group_names(host)) if host else []
    return (groups, host.labels) if host and groups else None
