"""Warns when no hub leads, or when an embedded hub reports trouble with its store.

Every status stays as the last hub left it, so a fleet with no hub would otherwise look as healthy as it did then.
"""

from collections.abc import Iterable
from datetime import datetime

from hostward.api.names import STORE_WARNING
from hostward.base.clock import format_duration
from hostward.hub.runtime.scope import Scope
from hostward.kube.lease import Lease

_MAX_SECONDS_WITHOUT_LEADER = 60


def store_warnings(leases: Iterable[Lease]) -> list[str]:
    """Give what an embedded hub last said about its store."""
    return [warning for each in leases if (warning := each.metadata.annotations.get(STORE_WARNING))]


def leaderless(leases: Iterable[Lease], now: datetime) -> list[str]:
    """Give a warning if no hub has led lately, and otherwise an empty list."""
    leaders = [each.spec for each in leases if each.name.startswith(Scope().lease)]
    if not leaders:  # as after a restore
        return ["No hub has led on this store yet, so all this may be out of date. Is the hub running?"]
    times = [each.renew_time for each in leaders if each.renew_time]
    unrenewed = (now - max(times, default=now)).total_seconds()
    if unrenewed > _MAX_SECONDS_WITHOUT_LEADER or (times and not any(each.holder_identity for each in leaders)):
        return [f"No hub has led for {format_duration(unrenewed)}, so all this may be out of date. Is the hub running?"]
    return []
