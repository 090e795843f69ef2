"""Decides what becomes of an operation whose requester or machine has gone. Pure."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from hostward.api.operations import JobType, NodeOperation
from hostward.api.upgrade_runs import UpgradeRun
from hostward.hub.operations.indexes import is_under_way

HISTORY_KEPT_FOR = timedelta(days=30)
_RESTORE_GRACE = timedelta(minutes=1)
"""A restore may create an operation before its requester, so a new operation is never taken for an orphan."""


class Act(Enum):
    """What to do with an operation."""

    KEEP = auto()
    CANCEL = auto()
    DELETE = auto()


class Decision(NamedTuple):
    """What to do with an operation, and the seconds until it should be looked at again."""

    act: Act
    again: float | None = None


def next_step(operation: NodeOperation, now: datetime, *, has_requester: bool, has_machine: bool) -> Decision:
    """Cancel an operation that nothing drives any more, and delete old history.

    The record stays while its requester exists, because it is what keeps the job from running again.
    """
    created = operation.metadata.creation_timestamp or now
    if is_under_way(operation):
        if has_requester and has_machine:
            return Decision(Act.KEEP)
        return _when_due(Act.CANCEL, created + _RESTORE_GRACE, now)
    if has_requester:
        return Decision(Act.KEEP)
    ended = operation.progress.ended_at or operation.progress.since or created
    return _when_due(Act.DELETE, max(ended + HISTORY_KEPT_FOR, created + _RESTORE_GRACE), now)


def next_step_for_run(run: UpgradeRun, now: datetime, *, has_upgrade: bool) -> Decision:
    """Delete an orphaned UpgradeRun. Its age counts from its start, so that it goes before its operations do."""
    if has_upgrade:
        return Decision(Act.KEEP)
    created = run.metadata.creation_timestamp or now
    started = run.spec.started_at or created
    return _when_due(Act.DELETE, max(started + HISTORY_KEPT_FOR, created + _RESTORE_GRACE), now)


def needs_its_machine(operation: NodeOperation) -> bool:
    """Whether the operation ends with its machine. A reboot's maintenance ends its operation by itself."""
    return operation.spec.job is JobType.UPGRADE


def _when_due(act: Act, due: datetime, now: datetime) -> Decision:
    return Decision(act) if now >= due else Decision(Act.KEEP, (due - now).total_seconds())
