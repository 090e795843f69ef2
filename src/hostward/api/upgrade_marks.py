"""What an upgrade has done so far. It is kept in annotations, because other tools' restores drop every status.

A team can edit them. That misleads only its own upgrade, and one that cannot be read counts as not there.
"""

import functools
import hashlib
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, field

from hostward.api.checks import NodeTest
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Model, Time, find_condition
from hostward.api.names import attempt_of, id_of
from hostward.api.upgrades import ClusterUpgrade, NodeState, UpgradePhase
from hostward.base.json_text import decode_json

T = TypeVar("T")

LOCK = "hostward.dev/upgrade-lock"
"""Annotation on a cluster: a `Lock`."""
PROGRESS = "hostward.dev/upgrade"
"""Annotation on a machine: its `Progress` in the latest upgrade that came to it."""
RUN = "hostward.dev/upgrade-run"
"""Annotation on an upgrade: a `Run`."""

OUT_OF_SERVICE = frozenset(
    (NodeState.DRAINING, NodeState.UPGRADING, NodeState.VERIFYING, NodeState.ROLLING_BACK, NodeState.RECOVERING)
)
"""The states that have a NodeMaintenance."""
IN_TURN = OUT_OF_SERVICE | {NodeState.CHECKING, NodeState.RETURNING}
"""The states that need a slot."""


class _Mark(Model):
    format: Literal[1]

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


class Lock(_Mark):
    """The upgrade that ran last in a cluster. The lock is free once that has ended, and stays as a record."""

    upgrade: str
    id: str
    slots: tuple[str, ...] = ()
    """The machines whose turn it is."""
    in_doubt: tuple[str, ...] = ()
    """The machines that it may have harmed. One that is deleted takes its progress with it, and stays here."""
    attempt: int = 0
    """The upgrade's, when those were written. A retry forgets the deleted ones."""


class Run(_Mark):
    started_at: Time | None = None
    ended_at: Time | None = None
    phase: UpgradePhase | None = None
    """With the rest: how it ended."""
    reason: str = ""
    message: str = ""
    attempt: int = 0


class Progress(_Mark):
    id: str
    """The upgrade's."""
    state: NodeState
    since: Time | None = None
    turn: Annotated[int, Meta(ge=1, le=10**9)] = 1
    """Counts the tries, and so names their tasks."""
    failed_in: int = 0
    """The upgrade's attempt in which it failed."""
    reason: str = ""
    message: str = ""
    task: str = ""
    started_at: Time | None = None
    ended_at: Time | None = None
    wave: int | None = None
    control_plane: bool = False
    applies: bool = False
    """It is the control-plane node that runs `kubeadm upgrade apply`."""
    start_before: Time | None = None
    """When the window closes."""
    deadline: Time | None = None
    boot_id: str = field(name="bootID", default="")
    """The Node's, before the task."""
    heartbeat: str | None = None
    """The Node's lease when this state began. Ready outlives a kubelet by most of a minute; a renewal does not."""
    well_since: Time | None = None
    then: NodeState | None = None
    """What follows Returning."""
    passed: tuple[NodeTest, ...] = ()
    """The tests that the node passed before its turn. Only these can fail it."""
    unchecked: str = ""
    """What the check before its turn said of the other tests."""

    @property
    def failed(self) -> bool:
        return self.failed_in > 0


def mark_of(upgrade: ClusterUpgrade) -> str:
    """Names it in marks, tasks and paths. A copy under another name is another upgrade."""
    return hashlib.sha256(f"{upgrade.name}/{id_of(upgrade)}".encode()).hexdigest()[:10]


def lock_of(cluster: HostwardCluster) -> Lock | None:
    return _read(cluster.metadata.annotations.get(LOCK, ""), Lock)


def run_of(upgrade: ClusterUpgrade) -> Run:
    """Read how far it has come.

    An ended status counts over an annotation that is missing, or that a replace has brought back from an older export.
    Only a retry, which raises the attempt, opens an ended upgrade again.
    """
    run, status = _read(upgrade.metadata.annotations.get(RUN, ""), Run), upgrade.status
    if run and (run.phase or attempt_of(upgrade) > status.attempt):
        return run
    if status.phase not in (UpgradePhase.SUCCEEDED, UpgradePhase.FAILED):
        return run or Run(format=1)
    ready = find_condition(status.conditions, "Ready")
    return Run(
        format=1,
        started_at=status.started_at,
        ended_at=status.ended_at,
        phase=status.phase,
        reason=ready.reason if ready else "",
        message=ready.message if ready else "",
        attempt=status.attempt,
    )


def progress_of(machine: HostwardMachine, mark: str) -> Progress | None:
    text = machine.metadata.annotations.get(PROGRESS, "")
    found = _progress_in(text) if mark in text and len(text) < 8192 else None
    return found if found and found.id == mark else None


@functools.lru_cache(maxsize=8192)
def _progress_in(text: str) -> Progress | None:
    return _read(text, Progress)


def _read(text: str, cls: type[T]) -> T | None:
    try:
        return decode_json(text, type=cls)
    except ValueError:
        return None
