"""The state machine of a NodeOperation: from what is observed to the operation's next `Progress`. Pure.

    Pending -> Preparing -> Prepared -> Checking -> Draining -> Running -> Verifying -----> Returning -> Succeeded
                   |            ^          |           |           |           |              |    |
                   v            |          |           |           +-----------+> RollingBack |    +----> Failed
                 Failed         |          |           |           +-----------+> Recovering -+    +----> Skipped
                                +----------+-----------+-- (put off until later) -------------+

The requester moves an operation out of Pending and Prepared, with `prepare` and `start`. `advance` makes every other
transition. Checking finds out which tests the node passes before anything is done to it, and Verifying runs those
again.

No time-out ends an operation. It keeps its slot until the node has been seen alive and Ready, or a person skips it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from hostward.api.checks import CheckPhase, ClusterCheck, NodeTest, Outcome
from hostward.api.core import Node
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import ready_message
from hostward.api.operations import OperationReason, Progress
from hostward.api.operations import OperationState as State
from hostward.api.tasks import HostTask
from hostward.base.clock import parse_duration
from hostward.base.text import shortened
from hostward.hub.operations.job import Job

GRACE = timedelta(seconds=60)
"""The time that a node gets after it, or its cluster's API, was unreachable. It outlasts a dead kubelet's Ready."""
_MESSAGE_LIMIT = 1500
_NO_FAILURE: dict[str, Any] = {"failed_in_attempt": 0, "reason": "", "message": ""}


@dataclass(frozen=True)
class Children:
    """The stored objects that an operation's current state waits for."""

    task: HostTask | None = None
    maintenance: NodeMaintenance | None = None
    check: ClusterCheck | None = None


@dataclass(frozen=True)
class NodeHealth:
    """What is observed of an operation's node and of its host."""

    node: Node | None
    reachable_since: datetime | None
    """Since when the cluster's API has answered with no gap. None while it does not."""
    unhealthy_reason: str = ""
    """What is wrong with the node in its cluster, as a phrase that follows its name."""
    heartbeat: str | None = None
    """When the Node's Lease was last renewed. Empty if it has none that can be read; None if that is not known now."""
    host_blocker: str = ""
    """Why the host can be given no task now, as a phrase that follows the node's name."""
    host_online: bool = True
    host_connected_at: datetime | None = None


@dataclass(frozen=True)
class Controls:
    """What the requester asks of an operation now."""

    attempt: int = 1
    """The requester's hostward.dev/attempt."""
    skipped: bool = False
    retry: bool = False
    """Whether a person has asked for another try since the operation failed."""
    stop_reason: str = ""
    """Why no task may be begun now. A drain is given up."""
    conflict: str = ""
    """Names other work on the node, for which a drain is given up."""
    may_start_task: bool = True
    """While this is False, a drained node stays drained and waits."""
    start_before: datetime | None = None
    first_control_plane: bool = False


@dataclass(frozen=True)
class Observed:
    """All that one transition rests on."""

    job: Job
    progress: Progress
    health: NodeHealth
    now: datetime
    children: Children = field(default_factory=Children)
    controls: Controls = field(default_factory=Controls)

    @property
    def is_overdue(self) -> bool:
        return self.progress.deadline is not None and self.now >= self.progress.deadline

    @property
    def may_retry_now(self) -> bool:
        return self.controls.retry and not (self.controls.stop_reason or self.health.host_blocker)


def advance(observed: Observed) -> Progress:
    """Make at most one transition. The result equals `observed.progress` if the operation has to wait."""
    handler = _HANDLERS.get(observed.progress.state)
    return handler(observed) if handler else observed.progress


def prepare(progress: Progress, now: datetime) -> Progress:
    """Begin the task that runs while the node is still in service, such as a download."""
    return enter(progress, State.PREPARING, now, **_NO_FAILURE)


def start(
    progress: Progress, now: datetime, *, control_plane: bool, wave: int | None = None, checked: bool = False
) -> Progress:
    """Begin the disruption. If it is `checked`, the node is tested before its drain and again after the task."""
    state = State.CHECKING if checked else State.DRAINING
    return enter(
        progress, state, now, started_at=now, ended_at=None, wave=wave, control_plane=control_plane, **_NO_FAILURE
    )


def succeed(progress: Progress, now: datetime) -> Progress:
    """End an operation whose requester has seen the job through."""
    return enter(progress, State.SUCCEEDED, now, ended_at=now, **_NO_FAILURE)


def cancel(progress: Progress, now: datetime, message: str) -> Progress:
    """End an operation that nothing will drive any further. An earlier failure stays its cause."""
    if progress.failed:
        return enter(progress, State.FAILED, now, ended_at=now)
    cause = {"failed_in_attempt": 1, "reason": OperationReason.CANCELLED, "message": shortened(message, _MESSAGE_LIMIT)}
    return enter(progress, State.FAILED, now, ended_at=now, **cause)


def cancel_orphan(progress: Progress, now: datetime, message: str) -> Progress:
    """Cancel an operation from outside its requester, whose attempt is therefore not known."""
    return replace(cancel(progress, now, message), attempt_unknown=True)


def enter(progress: Progress, state: State, now: datetime, **changes: Any) -> Progress:
    """Move to a state, and forget what belonged only to the one before."""
    forgotten = {"heartbeat": None, "healthy_since": None, "next_state": None}
    return replace(progress, state=state, since=now, **forgotten | changes)


def unverified_reason(observed: Observed) -> str:
    """Say what the node has yet to show after its task, as a phrase that follows its name."""
    health = observed.health
    if health.reachable_since is None:
        return "cannot be seen, because the cluster's API does not answer"
    if reason := observed.job.verify(observed.progress, health.node) or health.unhealthy_reason:
        return reason
    return "" if _is_kubelet_alive(observed) else "has not renewed its lease"


def _preparing(observed: Observed) -> Progress:
    task = observed.children.task
    if not (task and task.ended):
        return observed.progress
    if task.succeeded:
        return _go_to(observed, State.PREPARED)
    message = f"{ready_message(task.status.conditions)}\nThe node was not touched."
    failure = _failure(observed, OperationReason.PREPARE_FAILED, message)
    return _go_to(observed, State.FAILED, task=task.name, ended_at=observed.now, **failure)


def _checking(observed: Observed) -> Progress:
    check = observed.children.check
    if reason := _reason_to_put_off(observed):
        return _put_off(observed, reason)
    if not (check and check.has_ended):
        return observed.progress
    # What passed before an earlier try still counts, or a retry would excuse what that try has broken.
    passed = tuple(test for test in NodeTest if test in (*check.passed_tests, *observed.progress.passed_tests))
    return _go_to(observed, State.DRAINING, passed_tests=passed, check_notes=_notes_on_other_tests(check, passed))


def _notes_on_other_tests(check: ClusterCheck, passed: tuple[NodeTest, ...]) -> str:
    tests_by_cause: dict[tuple[str, str], list[str]] = {}
    for result in check.status.results:
        if result.test not in passed:
            heading = "Failed before the upgrade" if result.outcome is Outcome.FAILED else "NotChecked"
            tests_by_cause.setdefault((heading, shortened(result.message, 200)), []).append(result.test)
    lines = (f"{heading}: {', '.join(tests)}. {cause}" for (heading, cause), tests in tests_by_cause.items())
    return "\n".join(lines)[: _MESSAGE_LIMIT // 2]


def _draining(observed: Observed) -> Progress:
    maintenance, health = observed.children.maintenance, observed.health
    if maintenance and maintenance.has_failed and not observed.controls.skipped:
        failure = _failure(observed, OperationReason.DRAIN_FAILED, ready_message(maintenance.status.conditions))
        return _return_node(observed, State.FAILED, **failure)
    if reason := _reason_to_put_off(observed):
        return _put_off(observed, reason)
    if not (maintenance and maintenance.is_drained and health.reachable_since and observed.controls.may_start_task):
        return observed.progress
    if health.host_blocker:
        return _put_off(observed, f"It {health.host_blocker}.")
    return _start_task(observed, observed.progress.try_number)


def _reason_to_put_off(observed: Observed) -> str:
    controls, health = observed.controls, observed.health
    if controls.skipped:
        return "It is skipped."
    if reason := controls.conflict or controls.stop_reason:
        return reason
    return "It has no Node." if health.reachable_since and health.node is None else ""


def _start_task(observed: Observed, try_number: int) -> Progress:
    node, timeout = observed.health.node, observed.job.timeout
    return _go_to(
        observed,
        State.RUNNING,
        try_number=try_number,
        first_control_plane=observed.controls.first_control_plane,
        start_before=observed.controls.start_before,
        deadline=observed.now + parse_duration(timeout) if timeout else None,
        boot_id=node.status.node_info.boot_id if node else observed.progress.boot_id,
        **_NO_FAILURE,
    )


def _running(observed: Observed) -> Progress:
    job, progress, task = observed.job, observed.progress, observed.children.task
    if (task and task.succeeded) or job.is_done_without_task(progress, observed.health.node):
        # A retry that was asked for while the task was late must not repeat a task that has now succeeded.
        failed_in_attempt = observed.controls.attempt if progress.failed else 0
        wanted = task or job.task(progress)
        return _go_to(
            observed, State.VERIFYING, task=wanted.name if wanted else "", failed_in_attempt=failed_in_attempt
        )
    if task and task.failed and job.was_declined(task):
        return _go_to(
            observed,
            State.RECOVERING,
            deadline=observed.now + 2 * GRACE,
            reason=OperationReason.DECLINED,
            message=shortened(task.status.steps[0].output.strip(), _MESSAGE_LIMIT),
            failed_in_attempt=0,
        )
    if task and task.failed:
        return _fail(observed, OperationReason.TASK_FAILED, ready_message(task.status.conditions), task.name)
    is_host_working = observed.health.host_online and task is not None and bool(task.status.steps)
    if observed.controls.skipped and not is_host_working:
        return _return_node(observed, State.SKIPPED)
    if not observed.is_overdue:
        return progress
    last_report = ready_message(task.status.conditions) if task else ""
    return _mark_late(observed, f"Its host has not finished within {job.timeout}. {last_report}".strip())


def _verifying(observed: Observed) -> Progress:
    progress, health = observed.progress, observed.health
    unverified = unverified_reason(observed)
    if not unverified:
        return _verifying_healthy_node(observed)
    if observed.controls.skipped:
        return _return_node(observed, State.SKIPPED)
    if observed.may_retry_now:
        return _start_task(observed, progress.try_number + 1)
    if progress.healthy_since or (progress.heartbeat is None and health.heartbeat is not None):
        return replace(progress, healthy_since=None, heartbeat=health.heartbeat)
    # A worker is not to blame for the API's absence. A control-plane node may be.
    if not observed.is_overdue or not (health.reachable_since or progress.control_plane):
        return progress
    message = f"After {observed.job.timeout} it {unverified}."
    if not (health.reachable_since and health.host_online):
        return _mark_late(observed, message)
    if _has_had_grace(observed):
        return _fail(observed, OperationReason.TIMED_OUT, message, progress.task)
    return progress


def _verifying_healthy_node(observed: Observed) -> Progress:
    """The node has to stay healthy while it is checked, and for the job's settle time."""
    progress, check, now = observed.progress, observed.children.check, observed.now
    healthy_since = progress.healthy_since or now
    is_settled = now - healthy_since >= observed.job.settle_time(progress)
    if progress.passed_tests and not observed.controls.skipped:
        if check and check.has_failed:
            message = f"It fails a test that it passed before. {ready_message(check.status.conditions)}"
            return _fail(observed, OperationReason.CHECK_FAILED, message, progress.task)
        is_settled = is_settled and check is not None and check.has_ended
    if not is_settled:
        return replace(progress, healthy_since=healthy_since)
    remarks = [progress.check_notes]
    if check and check.status.phase is CheckPhase.NOT_CHECKED:
        remarks.append(ready_message(check.status.conditions))
    message = shortened("\n".join(filter(None, remarks)), _MESSAGE_LIMIT)
    reason = OperationReason.NOT_CHECKED if message else ""
    return _return_node(observed, State.SUCCEEDED, failed_in_attempt=0, reason=reason, message=message)


def _has_had_grace(observed: Observed) -> bool:
    """Whether the cluster and the host have both been reachable for long enough to blame the node."""
    times = (observed.health.reachable_since, observed.progress.since, observed.health.host_connected_at)
    timeout = observed.job.timeout
    grace = min(GRACE, parse_duration(timeout)) if timeout else GRACE
    return observed.now - max(filter(None, times)) >= grace


def _rolling_back(observed: Observed) -> Progress:
    task = observed.children.task
    if task and task.ended:
        result = "It has its old binaries." if task.succeeded else shortened(ready_message(task.status.conditions), 400)
        return _go_to(observed, State.RECOVERING, message=f"{observed.progress.message}\n{result}")
    if observed.controls.skipped and not observed.health.host_online:
        return _return_node(observed, State.SKIPPED)
    return observed.progress


def _recovering(observed: Observed) -> Progress:
    progress, health = observed.progress, observed.health
    if observed.controls.skipped:
        return _return_node(observed, State.SKIPPED)
    if observed.job.is_done_without_task(progress, health.node):
        return _go_to(observed, State.VERIFYING)
    if observed.may_retry_now:
        return _start_task(observed, progress.try_number + 1)
    if observed.job.returns_failed_node and _has_recovered(observed):
        return _return_node(observed, State.FAILED if progress.failed else State.PREPARED)
    if progress.heartbeat is None and health.heartbeat is not None:
        return replace(progress, heartbeat=health.heartbeat)
    if observed.is_overdue and health.reachable_since:
        return _mark_late(observed, f"It {health.unhealthy_reason or 'is silent'}.")
    return progress


def _has_recovered(observed: Observed) -> bool:
    """A node that has failed its check stays cordoned until it passes, since pods that came there would not work."""
    health, check = observed.health, observed.children.check
    passes_check = check is not None and check.has_ended and not check.has_failed
    if observed.progress.reason == OperationReason.CHECK_FAILED and not passes_check:
        return False
    return health.reachable_since is not None and not health.unhealthy_reason and _is_kubelet_alive(observed)


def _is_kubelet_alive(observed: Observed) -> bool:
    """Whether the kubelet has reported since the task. A Node stays Ready for most of a minute without it."""
    progress, heartbeat = observed.progress, observed.health.heartbeat
    if progress.state is State.VERIFYING and observed.job.proves_kubelet_alive(progress):
        return True
    if heartbeat == "":
        return observed.now - (progress.since or observed.now) >= GRACE
    return None not in (heartbeat, progress.heartbeat) and heartbeat != progress.heartbeat


def _returning(observed: Observed) -> Progress:
    progress = observed.progress
    if observed.children.maintenance:
        return progress
    next_state = progress.next_state or State.PREPARED
    if next_state is not State.PREPARED:
        return _go_to(observed, next_state, ended_at=observed.now)
    if progress.reason == OperationReason.DECLINED:  # the declined task's name is used up
        return _go_to(observed, next_state, try_number=progress.try_number + 1)
    return _go_to(observed, next_state)


def _failed(observed: Observed) -> Progress:
    if observed.progress.attempt_unknown:
        return replace(observed.progress, attempt_unknown=False, failed_in_attempt=observed.controls.attempt)
    return _start_over(observed) if observed.controls.retry else observed.progress


def _skipped(observed: Observed) -> Progress:
    return observed.progress if observed.controls.skipped else _start_over(observed)


def _start_over(observed: Observed) -> Progress:
    try_number = observed.progress.try_number + 1
    return _go_to(observed, State.PENDING, try_number=try_number, ended_at=None, boot_id=None, **_NO_FAILURE)


def _go_to(observed: Observed, state: State, **changes: Any) -> Progress:
    return enter(observed.progress, state, observed.now, **changes)


def _return_node(observed: Observed, next_state: State, **changes: Any) -> Progress:
    return _go_to(observed, State.RETURNING, next_state=next_state, **changes)


def _put_off(observed: Observed, message: str) -> Progress:
    return _return_node(observed, State.PREPARED, reason=OperationReason.PUT_OFF, message=message)


def _fail(observed: Observed, reason: OperationReason, message: str, task: str) -> Progress:
    state = State.ROLLING_BACK if observed.job.can_roll_back(observed.progress) else State.RECOVERING
    return _go_to(observed, state, task=task, **_failure(observed, reason, message))


def _mark_late(observed: Observed, message: str) -> Progress:
    """Count the operation as failed, and leave it in its state so that it can still go on."""
    if observed.progress.failed:
        return observed.progress
    return replace(observed.progress, **_failure(observed, OperationReason.TIMED_OUT, message))


def _failure(observed: Observed, reason: OperationReason, message: str) -> dict[str, Any]:
    attempt = observed.controls.attempt
    return {"failed_in_attempt": attempt, "reason": reason, "message": shortened(message, _MESSAGE_LIMIT)}


_HANDLERS: dict[State, Callable[[Observed], Progress]] = {
    State.PREPARING: _preparing,
    State.CHECKING: _checking,
    State.DRAINING: _draining,
    State.RUNNING: _running,
    State.VERIFYING: _verifying,
    State.ROLLING_BACK: _rolling_back,
    State.RECOVERING: _recovering,
    State.RETURNING: _returning,
    State.FAILED: _failed,
    State.SKIPPED: _skipped,
}
