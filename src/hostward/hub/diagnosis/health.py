"""Judges one resource by itself alone: by its status, and by whether it is unreadable, held or paused."""

from collections.abc import Iterable
from typing import TypeVar

from hostward.api.holds import HELD, HoldReason, hold_of
from hostward.api.hosts import Host
from hostward.api.meta import Time, find_condition, is_condition_true
from hostward.api.names import pause_of
from hostward.api.reasons import CommonReason, Health, Severity
from hostward.api.schema import OwnResource
from hostward.base import clock

T = TypeVar("T", bound=OwnResource)


def health_of(resource: OwnResource) -> Health:
    """Judge a resource without the clock, so that the result can be kept in an index."""
    if resource.metadata.unreadable and not resource.deleting:
        message = f"{resource.why_unreadable} It has no effect meanwhile."
        return CommonReason.UNREADABLE.health(message, summary=message)

    hold = hold_of(resource)
    is_untrusted_host = isinstance(resource, Host) and not resource.trusted
    if hold and hold.reason and not is_untrusted_host:
        details = (HoldReason.from_text(hold.reason) or HoldReason.UNCHECKABLE).details
        return Health(details.severity, details.state, hold.reason, hold.message)

    health = resource.status_health()
    why_paused = pause_of(resource)
    if HELD in resource.metadata.annotations or not why_paused:
        return health
    if isinstance(resource, Host) and resource.status.link is None:  # a paused host's conditions are not updated
        return Health(Severity.OFFLINE, "offline", "Offline", health.message)
    if health.severity is Severity.NEEDS_YOU:
        return health
    message = f"Nothing is done about it. {why_paused}"
    return CommonReason.PAUSED.health(message, summary=message)


def current_health(resource: OwnResource) -> Health:
    """Judge a resource as `health_of` does, and also notice work that has been under way for too long."""
    health = health_of(resource)
    if health.severity is Severity.UNDER_WAY:
        return resource.overdue_health(clock.now()) or health
    return health


def is_unhealthy(resource: OwnResource) -> bool:
    """Whether a resource is busy, offline or needs a person."""
    return health_of(resource).severity is not Severity.HEALTHY


def needs_a_person(resource: OwnResource) -> bool:
    """Whether a resource stays as it is until a person acts."""
    return health_of(resource).severity is Severity.NEEDS_YOU


def if_unhealthy(resource: T | None) -> T | None:
    """Give the resource if it exists and is not healthy."""
    return resource if resource and is_unhealthy(resource) else None


def most_severe(resources: Iterable[T]) -> T | None:
    """Give the unhealthy resource that needs the most attention. Ties go to the first by name."""
    unhealthy = filter(is_unhealthy, resources)
    return min(unhealthy, key=lambda each: (health_of(each).severity.rank, each.key), default=None)


def is_only_offline(host: Host) -> bool:
    """Whether a host is offline and has no problem that is more severe."""
    return health_of(host).severity is Severity.OFFLINE


def first_offline(hosts: Iterable[Host | None]) -> Host | None:
    """Give the first of the hosts whose most severe problem is that it is offline."""
    return next((host for host in hosts if host and is_only_offline(host)), None)


def is_offline(host: Host) -> bool:
    """Whether a host's agent is not connected, whatever else is wrong with the host."""
    if host.status.link is None and not is_condition_true(host.status.conditions, "Connected"):
        return True
    return is_only_offline(host)


def offline_since(host: Host) -> Time | None:
    """Give the time at which a host's agent disconnected, or None if it is connected."""
    connected = find_condition(host.status.conditions, "Connected")
    return connected.last_transition_time if connected and connected.status != "True" else None
