"""Decides when the embedded etcd is compacted and defragmented, and describes its size. It does no I/O."""

from dataclasses import dataclass
from enum import Enum, auto

from hostward.install.store.etcd_api import Usage

NEARLY_FULL = 0.8
"""The share of the quota from which the hub makes room, and warns if that does not help."""
_WORTH_SHRINKING = 100 * 2**20
_WASTED = 0.5
_ROUTINE_SECONDS = 3600
_CHANGED = 0.05
"""The share of the quota by which a nearly full database must have changed before room is made again."""
_RETRY_SECONDS = 600
_COMPACT_SECONDS = 20


class Step(Enum):
    """What to do to etcd's database next."""

    NOTHING = auto()
    DEFRAGMENT = auto()
    """Return back the pages that the API server's own compaction has freed."""
    COMPACT = auto()
    """Drop all history, which shows what deletions have freed. Watches that are behind then have to list again."""
    MAKE_ROOM = auto()
    """Compact, and then defragment."""


@dataclass(frozen=True)
class LastRun:
    """The outcome of the latest attempt to shrink the database."""

    left: Usage
    """The usage after the attempt."""
    seconds_ago: float
    defragmented: bool = True
    """False if the disk had no room for that, or etcd failed."""


def next_step(usage: Usage, last: LastRun | None, compacted_seconds_ago: float) -> Step:
    """Choose what to do to the database now.

    A defragmentation blocks all requests while it copies the data, so it is repeated only if it can help.
    """
    if usage.alarmed or is_nearly_full(usage):
        if last is None or _may_help(usage, last):
            return Step.MAKE_ROOM
        return Step.COMPACT if compacted_seconds_ago >= _COMPACT_SECONDS else Step.NOTHING
    is_wasteful = usage.size >= _WORTH_SHRINKING and usage.in_use <= usage.size * (1 - _WASTED)
    if is_wasteful and (last is None or last.seconds_ago >= _ROUTINE_SECONDS):
        return Step.DEFRAGMENT
    return Step.NOTHING


def is_nearly_full(usage: Usage) -> bool:
    return usage.size >= usage.quota * NEARLY_FULL


def describe_size(usage: Usage) -> str:
    return f"{usage.size / 2**20:,.0f} of its {usage.quota / 2**20:,.0f} MiB"


def _may_help(usage: Usage, last: LastRun) -> bool:
    if not last.defragmented:
        return last.seconds_ago >= _COMPACT_SECONDS
    if usage.alarmed:  # only deletions change the revision now
        return usage.revision != last.left.revision or not last.left.alarmed or last.seconds_ago >= _RETRY_SECONDS
    if not is_nearly_full(last.left) or last.seconds_ago >= _ROUTINE_SECONDS:
        return True
    return abs(usage.in_use - last.left.in_use) >= usage.quota * _CHANGED
