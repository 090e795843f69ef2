"""Notices machines that were deleted after the upgrade may have broken their nodes. Pure.

A health check deletes a broken node's machine by itself. If that freed its slot and undid its failure, a bad upgrade
would take down one node after another, and end as a success.
"""

from collections.abc import Mapping, Sequence

from hostward.api.cluster_locks import UpgradeLock
from hostward.api.names import attempt_of
from hostward.api.operations import OUT_OF_SERVICE, OperationState, Progress
from hostward.api.upgrades import MOST_AT_ONCE, ClusterUpgrade
from hostward.hub.features.upgrades.members import Member

_BEING_CHANGED = OUT_OF_SERVICE - {OperationState.DRAINING}


def deleted_while_at_risk(upgrade: ClusterUpgrade, members: Sequence[Member], lock: UpgradeLock | None) -> list[str]:
    """List the machines that were at risk and are gone. A retry forgets them."""
    if lock is None or not lock.at_risk or attempt_of(upgrade) > lock.attempt:
        return []
    present = {member.machine.name for member in members if member.machine and not member.machine.deleting}
    return [name for name in lock.at_risk if name not in present]


def machines_at_risk(
    deleted: Sequence[str], selected: Sequence[Member], changes: Mapping[str, Progress]
) -> tuple[str, ...]:
    """List the machines whose deletion would halt the upgrade. The list is cut short, so that the lock stays small."""
    being_changed, unhealthy = [], []
    for member in selected:
        progress = changes.get(member.name, member.progress)
        if member.machine and progress.started_at and not member.skipped:
            if progress.state in _BEING_CHANGED:
                being_changed.append(member.machine.name)
            elif progress.failed or (progress.state is OperationState.SUCCEEDED and not member.ready):
                unhealthy.append(member.machine.name)
    return (*deleted, *being_changed, *unhealthy)[: 2 * MOST_AT_ONCE]
