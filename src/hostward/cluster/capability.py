"""What a capability is. A new one is a folder with one of these, and a line in `capabilities.py`."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from hostward.cluster.feed import Feed
from hostward.kube.access import Access
from hostward.wire.capabilities import Description, ReportedCondition


@dataclass(frozen=True)
class Surroundings:
    access: Access
    bind: str
    """The address to listen on. Empty: every one."""
    feed: Feed
    """What it puts here reaches the hub."""
    report: Callable[[list[ReportedCondition]], None]
    """Says that it runs, and how well. Saying the same again costs nothing."""


@dataclass(frozen=True)
class Capability:
    description: Description
    run: Callable[[Any, Surroundings], Coroutine[Any, Any, None]]
    """Takes its configuration, and runs until cancelled. If it raises, that is reported and it is started again."""
