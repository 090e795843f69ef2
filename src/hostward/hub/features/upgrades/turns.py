"""One node's way through an upgrade. `decide.py` says when it may set out.

    Pending -> Preparing -> Prepared -> Checking -> Draining -> Upgrading -> Verifying ------> Returning -> Succeeded
                   |            ^          |           |            |            |              |    |
                   v            |          |           |            +------------+-> RollingBack|    +----> Failed
                 Failed         |          |           |            +------------+-> Recovering-+    +----> Skipped
                                +----------+-----------+-- (not its time after all) ------------+

Checking finds out which tests the node passes before anything is done to it. Verifying runs those again.

No time-out ends a turn. A node leaves its slot only when it has been seen alive and Ready, or a person skips it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from hostward.api.checks import CheckPhase, ClusterCheck, NodeTest, Outcome
from hostward.api.maintenances import DRAINED, NodeMaintenance
from hostward.api.meta import find_condition, is_condition_true, ready_message
from hostward.api.names import attempt_of
from hostward.api.tasks import HostTask
from hostward.api.upgrade_marks import Progress
from hostward.api.upgrades import RETRY_NODES, ClusterUpgrade, NodeState, UpgradeType
from hostward.base.clock import parse_duration
from hostward.base.text import shortened
from hostward.bootstrap.upgrade import DECLINE_STEP
from hostward.hub.features.upgrades.fleet import Member

SETTLE = timedelta(seconds=20)
"""A new kubelet makes the static pods anew, some seconds after it has called itself Ready."""
GRACE = timedelta(seconds=60)
"""What a node gets after it, or the hub's view of it, has been away; and what outlasts a dead kubelet's Ready."""
_MESSAGE_LIMIT = 1500
CHECK_FAILED = "CheckFailed"


@dataclass(frozen=True)
class Work:
    """What there is of a node's present state elsewhere."""

    task: HostTask | None = None
    maintenance: NodeMaintenance | None = None
    heartbeat: str | None = None
    """When its lease was last renewed. Empty if it has none that can be read; None if that is not known now."""
    check: ClusterCheck | None = None


@dataclass(frozen=True)
class Turn:
    upgrade: ClusterUpgrade
    member: Member
    work: Work
    now: datetime
    seen_since: datetime | None
    """Since when the cluster has answered with no gap. None while it does not."""
    hold: str = ""
    """Why no task may be begun on this node now."""
    closes: datetime | None = None
    applies: bool = False

    @property
    def progress(self) -> Progress:
        return self.member.progress

    @property
    def overdue(self) -> bool:
        return self.progress.deadline is not None and self.now >= self.progress.deadline

    @property
    def retried(self) -> bool:
        only = self.upgrade.metadata.annotations.get(RETRY_NODES, "").replace(",", " ").split()
        asked = self.member.failed and attempt_of(self.upgrade) > self.progress.failed_in
        return asked and (not only or self.member.name in only) and not self.upgrade.is_stopping

    def to(self, state: NodeState, **changes: Any) -> Progress:
        fresh = {"heartbeat": None, "well_since": None, "then": None} | changes
        return replace(self.progress, state=state, since=self.now, **fresh)

    def failure(self, reason: str, message: str) -> dict[str, Any]:
        return {"failed_in": attempt_of(self.upgrade), "reason": reason, "message": shortened(message, _MESSAGE_LIMIT)}

    def late(self, message: str) -> Progress:
        """It counts as failed, and goes on if it can."""
        return self.progress if self.progress.failed else replace(self.progress, **self.failure("TimedOut", message))


_NO_FAILURE: dict[str, Any] = {"failed_in": 0, "reason": "", "message": ""}


def advance(turn: Turn) -> Progress:
    handler = _HANDLERS.get(turn.progress.state)
    return handler(turn) if handler else turn.progress


def begin_preparing(turn: Turn) -> Progress:
    return turn.to(NodeState.PREPARING, **_NO_FAILURE)


def begin_turn(turn: Turn, wave: int | None) -> Progress:
    fields = {"started_at": turn.now, "ended_at": None, "wave": wave, "control_plane": turn.member.control_plane}
    return turn.to(NodeState.CHECKING, **fields, **_NO_FAILURE)


def lack(turn: Turn) -> str:
    """What an upgraded node has yet to show, to follow its name."""
    member, spec = turn.member, turn.upgrade.spec
    if turn.seen_since is None:
        return "cannot be seen, because the cluster's API does not answer"
    booted = member.node and member.node.status.node_info.boot_id != turn.progress.boot_id
    if spec.script and spec.script.reboot and not booted:
        return "has not reported its new boot"
    if member.node and spec.target_version and not member.at_target:
        same = member.version.removeprefix("v") == spec.target_version.removeprefix("v")
        return f"has control-plane pods that are not at {member.version}" if same else f"reports {member.version}"
    return member.ailment or ("" if _is_alive(turn) else "has not renewed its lease")


def _preparing(turn: Turn) -> Progress:
    task = turn.work.task
    if not (task and task.ended):
        return turn.progress
    if task.succeeded:
        return turn.to(NodeState.PREPARED)
    message = f"{ready_message(task.status.conditions)}\nThe node was not touched."
    return turn.to(NodeState.FAILED, task=task.name, ended_at=turn.now, **turn.failure("PrepareFailed", message))


def _checking(turn: Turn) -> Progress:
    check = turn.work.check
    if why := _why_put_off(turn):
        return turn.to(NodeState.RETURNING, then=NodeState.PREPARED, reason="PutOff", message=why)
    if not (check and check.has_ended):
        return turn.progress
    # What passed before an earlier try still counts, or a retry would excuse what that try has broken.
    passed = tuple(test for test in NodeTest if test in (*check.passed_tests, *turn.progress.passed))
    causes: dict[str, list[str]] = {}
    for result in check.status.results:
        if result.test not in passed:
            heading = "Failed before the upgrade" if result.outcome is Outcome.FAILED else "NotChecked"
            causes.setdefault(f"{heading}: {{}}. {shortened(result.message, 200)}", []).append(result.test)
    unchecked = "\n".join(line.replace("{}", ", ".join(tests), 1) for line, tests in causes.items())
    return turn.to(NodeState.DRAINING, passed=passed, unchecked=unchecked[: _MESSAGE_LIMIT // 2])


def _why_put_off(turn: Turn) -> str:
    if turn.member.skipped:
        return "It is skipped."
    if rival := turn.member.rival:
        return f"It is in maintenance {rival.name}."
    return turn.hold or ("It has no Node." if turn.seen_since and turn.member.node is None else "")


def _draining(turn: Turn) -> Progress:
    member, maintenance = turn.member, turn.work.maintenance
    if maintenance and maintenance.has_failed and not member.skipped:
        failure = turn.failure("DrainFailed", ready_message(maintenance.status.conditions))
        return turn.to(NodeState.RETURNING, then=NodeState.FAILED, **failure)
    if why := _why_put_off(turn):
        return turn.to(NodeState.RETURNING, then=NodeState.PREPARED, reason="PutOff", message=why)
    if not (maintenance and is_drained(maintenance) and turn.seen_since):
        return turn.progress
    if member.hindrance:
        return turn.to(NodeState.RETURNING, then=NodeState.PREPARED, reason="PutOff", message=f"It {member.hindrance}.")
    return _begin_task(turn, turn.progress.turn)


def is_drained(maintenance: NodeMaintenance) -> bool:
    return (
        maintenance.is_observed
        and is_condition_true(maintenance.status.conditions, DRAINED)
        and not maintenance.deleting
    )


def is_stale(progress: Progress, now: datetime) -> bool:
    """Whether the other control-plane nodes were found healthy too long ago for this one's task to begin."""
    return progress.control_plane and now - (progress.since or now) > GRACE


def _begin_task(turn: Turn, number: int) -> Progress:
    node, deadline = turn.member.node, turn.now + parse_duration(turn.upgrade.spec.node_timeout)
    return turn.to(
        NodeState.UPGRADING,
        turn=number,
        applies=turn.applies,
        start_before=turn.closes,
        deadline=deadline,
        boot_id=node.status.node_info.boot_id if node else turn.progress.boot_id,
        **_NO_FAILURE,
    )


def _upgrading(turn: Turn) -> Progress:
    task, member = turn.work.task, turn.member
    if task and task.succeeded:
        # A retry that was asked for while it was late must not run a task again that has now succeeded.
        failed_in = attempt_of(turn.upgrade) if turn.progress.failed else 0
        return turn.to(NodeState.VERIFYING, task=task.name, failed_in=failed_in)
    if task and task.failed and [step.name for step in task.status.steps] == [DECLINE_STEP]:
        why = {
            "reason": "Declined",
            "message": shortened(task.status.steps[0].output.strip(), _MESSAGE_LIMIT),
            "failed_in": 0,
        }
        return turn.to(NodeState.RECOVERING, deadline=turn.now + 2 * GRACE, **why)
    if task and task.failed:
        return _give_up(turn, "TaskFailed", ready_message(task.status.conditions), task.name)
    if member.skipped and not (member.online and task and task.status.steps):
        return turn.to(NodeState.RETURNING, then=NodeState.SKIPPED)
    if not turn.overdue:
        return turn.progress
    last = ready_message(task.status.conditions) if task else ""
    return turn.late(f"Its host has not finished within {turn.upgrade.spec.node_timeout}. {last}".strip())


def _verifying(turn: Turn) -> Progress:
    member, progress = turn.member, turn.progress
    lacking = lack(turn)
    if not lacking:
        return _verifying_a_ready_node(turn)
    if member.skipped:
        return turn.to(NodeState.RETURNING, then=NodeState.SKIPPED)
    if turn.retried and not (turn.hold or member.hindrance):
        return _begin_task(turn, progress.turn + 1)
    if progress.well_since or (progress.heartbeat is None and turn.work.heartbeat is not None):
        return replace(progress, well_since=None, heartbeat=turn.work.heartbeat)
    # A worker is not to blame for the API's absence. A control-plane node may be.
    if not turn.overdue or not (turn.seen_since or progress.control_plane):
        return progress
    message = f"After {turn.upgrade.spec.node_timeout} it {lacking}."
    if not (turn.seen_since and member.online):
        return turn.late(message)
    return _give_up(turn, "TimedOut", message, progress.task) if _has_had_its_chance(turn) else progress


def _verifying_a_ready_node(turn: Turn) -> Progress:
    """It has to stay Ready while it is checked and, if it is a control plane, for a while."""
    progress, check, now = turn.progress, turn.work.check, turn.now
    is_settled = not progress.control_plane or now - (progress.well_since or now) >= SETTLE
    if progress.passed and not turn.member.skipped:
        if check and check.has_failed:
            message = f"It fails a test that it passed before. {ready_message(check.status.conditions)}"
            return _give_up(turn, CHECK_FAILED, message, progress.task)
        is_settled = is_settled and check is not None and check.has_ended
    if not is_settled:
        return replace(progress, well_since=progress.well_since or now)
    remarks = [progress.unchecked]
    if check and check.status.phase is CheckPhase.NOT_CHECKED:
        remarks.append(ready_message(check.status.conditions))
    message = shortened("\n".join(filter(None, remarks)), _MESSAGE_LIMIT)
    outcome = _NO_FAILURE | {"reason": "NotChecked" if message else "", "message": message}
    return turn.to(NodeState.RETURNING, then=NodeState.SUCCEEDED, **outcome)


def _has_had_its_chance(turn: Turn) -> bool:
    connected = find_condition(turn.member.host.status.conditions, "Connected") if turn.member.host else None
    times = (turn.seen_since, turn.progress.since, connected.last_transition_time if connected else None)
    return turn.now - max(filter(None, times)) >= min(GRACE, parse_duration(turn.upgrade.spec.node_timeout))


def _give_up(turn: Turn, reason: str, message: str, task: str) -> Progress:
    """A control plane has changed the cluster's own data, so its old binaries are no way back."""
    undoes = turn.upgrade.spec.type is UpgradeType.KUBERNETES and not turn.progress.control_plane
    return turn.to(
        NodeState.ROLLING_BACK if undoes else NodeState.RECOVERING, task=task, **turn.failure(reason, message)
    )


def _rolling_back(turn: Turn) -> Progress:
    task = turn.work.task
    if task and task.ended:
        result = "It has its old binaries." if task.succeeded else shortened(ready_message(task.status.conditions), 400)
        return turn.to(NodeState.RECOVERING, message=f"{turn.progress.message}\n{result}")
    if turn.member.skipped and not turn.member.online:
        return turn.to(NodeState.RETURNING, then=NodeState.SKIPPED)
    return turn.progress


def _recovering(turn: Turn) -> Progress:
    member, progress = turn.member, turn.progress
    if member.skipped:
        return turn.to(NodeState.RETURNING, then=NodeState.SKIPPED)
    if turn.retried and not (turn.hold or member.hindrance):
        return _begin_task(turn, progress.turn + 1)
    # A node that has failed its check stays cordoned until it passes, since pods that came there would not work.
    check = turn.work.check
    is_mended = progress.reason != CHECK_FAILED or (check is not None and check.has_ended and not check.has_failed)
    if turn.seen_since and not member.ailment and _is_alive(turn) and is_mended:
        return turn.to(NodeState.RETURNING, then=NodeState.FAILED if progress.failed else NodeState.PREPARED)
    if progress.heartbeat is None and turn.work.heartbeat is not None:
        return replace(progress, heartbeat=turn.work.heartbeat)
    return turn.late(f"It {member.ailment or 'is silent'}.") if turn.overdue and turn.seen_since else progress


def _is_alive(turn: Turn) -> bool:
    """Whether a kubelet has spoken since the task. A first try at a new version or boot shows that by itself."""
    progress, spec, beat = turn.progress, turn.upgrade.spec, turn.work.heartbeat
    is_new = (spec.script and spec.script.reboot) or (spec.target_version and progress.turn == 1)
    if progress.state is NodeState.VERIFYING and is_new:
        return True
    if beat == "":
        return turn.now - (progress.since or turn.now) >= GRACE
    return None not in (beat, progress.heartbeat) and beat != progress.heartbeat


def _returning(turn: Turn) -> Progress:
    if turn.work.maintenance:
        return turn.progress
    then = turn.progress.then or NodeState.PREPARED
    if then is NodeState.PREPARED:
        return turn.to(then, turn=turn.progress.turn + (turn.progress.reason == "Declined"))
    return turn.to(then, ended_at=turn.now)


def _failed(turn: Turn) -> Progress:
    if not turn.retried:
        return turn.progress
    return turn.to(NodeState.PENDING, turn=turn.progress.turn + 1, ended_at=None, **_NO_FAILURE)


def _skipped(turn: Turn) -> Progress:
    """Taken off the list again."""
    if turn.member.skipped:
        return turn.progress
    return turn.to(NodeState.PENDING, turn=turn.progress.turn + 1, ended_at=None, **_NO_FAILURE)


_HANDLERS: dict[NodeState, Callable[[Turn], Progress]] = {
    NodeState.PREPARING: _preparing,
    NodeState.CHECKING: _checking,
    NodeState.DRAINING: _draining,
    NodeState.UPGRADING: _upgrading,
    NodeState.VERIFYING: _verifying,
    NodeState.ROLLING_BACK: _rolling_back,
    NodeState.RECOVERING: _recovering,
    NodeState.RETURNING: _returning,
    NodeState.FAILED: _failed,
    NodeState.SKIPPED: _skipped,
}
