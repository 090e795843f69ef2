"""Caches the fleet's pending revocations between scrapes and page views, each of which would read every roster."""

import itertools
from collections.abc import Iterator
from datetime import UTC, datetime

from prometheus_client.core import GaugeMetricFamily, Metric

from hostward.api.hosts import Host
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.hub.diagnosis.fleet import Fleet, HostAlert
from hostward.hub.features.access.host_groups import HOSTS_BY_GROUP, groups_in_caches
from hostward.hub.features.access.policy import revocation_alerts
from hostward.hub.features.access.revocations import PendingRevocation, next_expiry, pending_revocations
from hostward.hub.runtime.caches import Caches

MAX_NAMED = 100
_STALE = datetime.min.replace(tzinfo=UTC)


class RevocationCache:
    """The pending revocations, worked out again only after a change that affects them or when an account expires."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        self._pending: list[PendingRevocation] = []
        self._valid_until = _STALE
        caches.users.subscribe(self._user_changed)
        caches.hosts.subscribe(self._host_changed)
        caches.rosters.subscribe(lambda old, new: self._invalidate())

    def pending(self, team: str = "") -> list[PendingRevocation]:
        """Give the pending revocations of one team's users, or of all users."""
        users = self._caches.users
        at = now()
        if at >= self._valid_until:
            groups = groups_in_caches(self._caches)
            self._pending = pending_revocations(groups, lambda key: users.get(key.name, key.namespace), at)
            self._valid_until = next_expiry(groups, users.all(), at)
        return [each for each in self._pending if team in ("", each.user.namespace)]

    def alerts(self, fleet: Fleet, team: str) -> list[HostAlert]:
        """Give the pending revocations as the dashboard's alerts."""
        return revocation_alerts(self.pending(team), fleet)

    def metrics(self) -> Iterator[Metric]:
        """Count the pending revocations, and name the first hosts and keys."""
        pending = self.pending()
        users = {each.user for each in pending}
        text = "Users to whom some host still gives access that was taken away."
        yield GaugeMetricFamily("hostward_revocations_pending", text, len(users))
        hosts = {host for each in pending for host in each.hosts}
        yield GaugeMetricFamily("hostward_hosts_with_revoked_keys", "The hosts that do.", len(hosts))

        text = f"Each such host and key, for the first {MAX_NAMED}."
        named = GaugeMetricFamily("hostward_revocation_pending_info", text, labels=["host", "key"])
        rows = ((host, key) for each in pending for host in each.hosts for key in each.excess.keys or ("",))
        for labels in dict.fromkeys(itertools.islice(rows, MAX_NAMED)):
            named.add_metric(labels, 1)
        yield named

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
    groups = list(HOSTS_BY_GROUP.values_of(host)) if host else []
    return (groups, host.labels) if host and groups else None
