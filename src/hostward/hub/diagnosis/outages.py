"""Groups offline hosts by what they seem to have in common: the time at which they disconnected, and a label."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hostward.api.hosts import Host
from hostward.hub.diagnosis.health import offline_since

_MAX_GAP = timedelta(minutes=5)
"""Hosts that disconnected no further apart than this count as one outage."""
_MIN_HOSTS = 3
_MAX_LABELS = 10
_NEVER = datetime.fromtimestamp(0, UTC)


class Outage(NamedTuple):
    """Offline hosts that `status` shows on one line."""

    hosts: list[Host]
    """The host that disconnected last comes first."""
    label: str = ""
    since: datetime | None = None
    """When the outage began, if the hosts disconnected together."""


def find_outages(offline: Iterable[Host], count_labelled: Callable[[str], int]) -> list[Outage]:
    """Group offline hosts. The largest group comes first, and the hosts with nothing in common come last."""
    found: list[Outage] = []
    unrelated: list[Host] = []
    for burst in _bursts(offline):
        for _ in range(_MAX_LABELS):
            label = _distinctive_label(burst, count_labelled)
            if not label:
                break
            key, _, value = label.partition("=")
            alike = [host for host in burst if host.metadata.labels.get(key) == value]
            burst = [host for host in burst if host.metadata.labels.get(key) != value]
            found.append(Outage(alike, label, offline_since(alike[-1])))
        if len(burst) >= _MIN_HOSTS:
            found.append(Outage(burst, "", offline_since(burst[-1])))
        else:
            unrelated += burst
    found.sort(key=lambda each: -len(each.hosts))
    if unrelated:
        found.append(Outage(unrelated))
    return found


def _bursts(offline: Iterable[Host]) -> Iterator[list[Host]]:
    """Split hosts into runs that disconnected at about the same time, the latest first."""
    timed = sorted(((offline_since(host) or _NEVER, host.name, host) for host in offline), reverse=True)
    burst: list[Host] = []
    last = _NEVER
    for since, _, host in timed:
        if burst and last - since > _MAX_GAP:
            yield burst
            burst = []
        burst.append(host)
        last = since
    if burst:
        yield burst


def _distinctive_label(hosts: list[Host], count_labelled: Callable[[str], int]) -> str:
    """Find a label such that most hosts that have it are among these hosts.

    A label like `env=prod` may be on all of these too, but it is also on many others and so explains nothing.
    """
    counts = Counter("=".join(pair) for host in hosts for pair in host.metadata.labels.items())
    scored = []
    for label, count in counts.items():
        share = count / max(count_labelled(label), 1) if count >= _MIN_HOSTS else 0
        if share > 0.5:
            scored.append((share * count, label))
    return max(scored)[1] if scored else ""
