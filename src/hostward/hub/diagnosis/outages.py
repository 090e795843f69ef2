"""Offline hosts, grouped by what they seem to have in common: the time that they went, and a label."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hostward.api.hosts import Host
from hostward.hub.diagnosis.health import offline_since

TOGETHER = timedelta(minutes=5)
"""Hosts that went no further apart than this went together."""
FEWEST = 3
_MOST_LABELS = 10
_NEVER = datetime.fromtimestamp(0, UTC)


class Outage(NamedTuple):
    hosts: list[Host]
    """The latest to go is first."""
    label: str = ""
    since: datetime | None = None
    """Only if they went together."""


def find_outages(offline: Iterable[Host], count_labelled: Callable[[str], int]) -> list[Outage]:
    """The largest first, and last those that have nothing in common."""
    found: list[Outage] = []
    apart: list[Host] = []
    for burst in _bursts(offline):
        for _ in range(_MOST_LABELS):
            if not (label := _telling_label(burst, count_labelled)):
                break
            key, _, value = label.partition("=")
            alike = [host for host in burst if host.metadata.labels.get(key) == value]
            burst = [host for host in burst if host.metadata.labels.get(key) != value]
            found.append(Outage(alike, label, offline_since(alike[-1])))
        if len(burst) >= FEWEST:
            found.append(Outage(burst, "", offline_since(burst[-1])))
        else:
            apart += burst
    return sorted(found, key=lambda each: -len(each.hosts)) + ([Outage(apart)] if apart else [])


def _bursts(offline: Iterable[Host]) -> Iterator[list[Host]]:
    timed = sorted(((offline_since(host) or _NEVER, host.name, host) for host in offline), reverse=True)
    burst: list[Host] = []
    last = _NEVER
    for since, _, host in timed:
        if burst and last - since > TOGETHER:
            yield burst
            burst = []
        burst.append(host)
        last = since
    if burst:
        yield burst


def _telling_label(hosts: list[Host], count_labelled: Callable[[str], int]) -> str:
    """One that most of whose hosts are among these. `env=prod` is on all of them too, and tells nothing."""
    counts = Counter("=".join(pair) for host in hosts for pair in host.metadata.labels.items())
    shares = ((count / max(count_labelled(each), 1), count, each) for each, count in counts.items() if count >= FEWEST)
    return max(((share * count, each) for share, count, each in shares if share > 0.5), default=(0, ""))[1]
