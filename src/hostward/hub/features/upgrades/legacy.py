"""Reads the three JSON annotations in which release 0.1.0 kept an upgrade's state. Pure.

`migration.py` moves their content to typed objects. An annotation that cannot be read counts as absent.
"""

from typing import Annotated, Literal, TypeVar

from msgspec import Meta, field

from hostward.api.cluster_locks import UpgradeLock
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Model, Time, find_condition
from hostward.api.names import attempt_of
from hostward.api.operations import Progress
from hostward.api.upgrade_runs import UpgradeRunSpec
from hostward.api.upgrades import ClusterUpgrade, NodeState, UpgradePhase
from hostward.base.json_text import decode_json

T = TypeVar("T")

LOCK = "hostward.dev/upgrade-lock"
PROGRESS = "hostward.dev/upgrade"
RUN = "hostward.dev/upgrade-run"
_LONGEST_PROGRESS = 8192


class _Lock(Model):
    format: Literal[1]
    upgrade: str
    id: str
    in_doubt: tuple[str, ...] = ()
    attempt: int = 0


class _Run(Model):
    format: Literal[1]
    started_at: Time | None = None
    ended_at: Time | None = None
    phase: UpgradePhase | None = None
    reason: str = ""
    message: str = ""
    attempt: int = 0


class _Progress(Model):
    format: Literal[1]
    id: str
    state: NodeState
    since: Time | None = None
    turn: Annotated[int, Meta(ge=1, le=10**9)] = 1
    failed_in: int = 0
    reason: str = ""
    message: str = ""
    task: str = ""
    started_at: Time | None = None
    ended_at: Time | None = None
    wave: int | None = None
    control_plane: bool = False
    applies: bool = False
    start_before: Time | None = None
    deadline: Time | None = None
    boot_id: str = field(name="bootID", default="")
    heartbeat: str | None = None
    well_since: Time | None = None
    then: NodeState | None = None


def lock_on(cluster: HostwardCluster) -> UpgradeLock | None:
    """Read which upgrade ran last in a cluster. Its slots are left out, since they follow from the operations."""
    old = _read(cluster.metadata.annotations.get(LOCK, ""), _Lock)
    if old is None:
        return None
    return UpgradeLock(name=old.upgrade, run=old.id, at_risk=old.in_doubt, attempt=old.attempt)


def run_on(upgrade: ClusterUpgrade) -> UpgradeRunSpec:
    """Read how far an upgrade has come that has no UpgradeRun.

    An ended status counts over an annotation that is missing, or that a replace has brought back from an older export.
    Only a retry, which raises the attempt, opens an ended upgrade again.
    """
    old, status = _read(upgrade.metadata.annotations.get(RUN, ""), _Run), upgrade.status
    is_annotation_newer = old is not None and (old.phase is not None or attempt_of(upgrade) > status.attempt)
    if status.phase in (UpgradePhase.SUCCEEDED, UpgradePhase.FAILED) and not is_annotation_newer:
        ready = find_condition(status.conditions, "Ready")
        return UpgradeRunSpec(
            upgrade=upgrade.name,
            started_at=status.started_at,
            ended_at=status.ended_at,
            outcome=status.phase,
            reason=ready.reason if ready else "",
            message=ready.message if ready else "",
            attempt=status.attempt,
        )
    if old is None:
        return UpgradeRunSpec(upgrade=upgrade.name)
    return UpgradeRunSpec(
        upgrade=upgrade.name,
        started_at=old.started_at,
        ended_at=old.ended_at,
        outcome=old.phase,
        reason=old.reason,
        message=old.message,
        attempt=old.attempt,
    )


def progress_on(machine: HostwardMachine) -> tuple[str, Progress] | None:
    """Read the id of the last run that came to a machine, and the machine's progress in that run."""
    text = machine.metadata.annotations.get(PROGRESS, "")
    old = _read(text, _Progress) if len(text) < _LONGEST_PROGRESS else None
    if old is None:
        return None
    return old.id, Progress(
        state=old.state.in_operation,
        since=old.since,
        try_number=old.turn,
        failed_in_attempt=old.failed_in,
        reason=old.reason,
        message=old.message,
        task=old.task,
        started_at=old.started_at,
        ended_at=old.ended_at,
        wave=old.wave,
        control_plane=old.control_plane,
        first_control_plane=old.applies,
        start_before=old.start_before,
        deadline=old.deadline,
        boot_id=old.boot_id,
        heartbeat=old.heartbeat,
        healthy_since=old.well_since,
        next_state=old.then.in_operation if old.then else None,
    )


def _read(text: str, cls: type[T]) -> T | None:
    try:
        return decode_json(text, type=cls) if text else None
    except ValueError:
        return None
