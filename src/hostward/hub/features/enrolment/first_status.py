"""Gives a newly enrolled Host its phase in the same write that records its link, which saves the store a write."""

from datetime import datetime

from hostward.api.holds import hold_of
from hostward.api.host_reasons import HostReason
from hostward.api.hosts import SHUTDOWN_LIMITED, Host, HostPhase, HostStatus
from hostward.api.names import id_of, is_paused
from hostward.base.clock import now
from hostward.hub.features.enrolment import phases
from hostward.hub.runtime.status import condition, status_with

LINK_WAIT_SECONDS = 10.0
"""Seconds for which the controller leaves the first write to the gateway."""


def _is_new(host: Host) -> bool:
    """Whether the Host is still as enrolment made it."""
    untouched = host.metadata.generation == 1 and not (host.status.phase or host.spec.pool or host.spec.machine)
    return untouched and bool(id_of(host)) and not (host.southbound or hold_of(host) or is_paused(host))


def time_to_link(host: Host, now: datetime) -> float | None:
    """Give the seconds for which a new host's link is still expected, or None.

    A store whose clock is far ahead causes no wait.
    """
    created = host.metadata.creation_timestamp
    if created is None or host.status.link or not _is_new(host):
        return None
    left = LINK_WAIT_SECONDS - (now - created).total_seconds()
    return left if 0 < left < 2 * LINK_WAIT_SECONDS else None


def first_status(host: Host) -> HostStatus:
    """Give a new host's whole status. A host that needs a warning is left to the controller, which logs it."""
    if not _is_new(host) or host.status.clock_skew_seconds or host.status.clone or host.status.facts.damaged_files:
        return host.status
    decision = phases.decide_phase(host, None, None)
    if decision.phase not in (HostPhase.AVAILABLE, HostPhase.PENDING):
        return host.status
    conditions = [
        *phases.conditions(host, decision, "", now()),
        condition(SHUTDOWN_LIMITED, False, HostReason.NOT_SEEN),
    ]
    status: HostStatus = status_with(host, conditions, phase=decision.phase)
    return status
