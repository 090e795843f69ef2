"""The interface of a capability. A new capability is a folder that defines one, and a line in `capabilities.py`."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from hostward.cluster.feed import Feed
from hostward.kube.access import Access
from hostward.wire.capabilities import Description, ReportedCondition


@dataclass(frozen=True)
class CapabilityContext:
    """What the cluster agent gives a running capability."""

    access: Access
    bind: str
    """The address to listen on. Empty means every address."""
    feed: Feed
    """Whatever the capability puts here reaches the hub."""
    report: Callable[[list[ReportedCondition]], None]
    """Reports that the capability runs, with its conditions. Repeating a report costs nothing."""


@dataclass(frozen=True)
class Capability:
    """An add-on that the cluster agent can run."""

    description: Description
    run: Callable[[Any, CapabilityContext], Coroutine[Any, Any, None]]
    """Takes its configuration, and runs until cancelled. If it raises, that is reported and it is started again."""
