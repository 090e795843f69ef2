"""The state machine of an uninstall. This module does no I/O.

Pending -> Running -> Completed. Either of the first two can become Failed, which is tried again and goes back to where
it came from. It can become Canceled only before it has been Running, which is what `committed` remembers.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from hostward.api.capabilities import MAX_ENTRIES, LogEntry, Progress, Transition, Uninstall, UninstallStatus
from hostward.api.capabilities import UninstallState as State
from hostward.base.clock import parse_duration
from hostward.base.text import shortened

STEPS = 3
NEXT: dict[State, tuple[State, ...]] = {
    State.PENDING: (State.RUNNING, State.FAILED, State.CANCELED),
    State.RUNNING: (State.COMPLETED, State.FAILED),
    State.FAILED: (State.PENDING, State.RUNNING, State.COMPLETED, State.CANCELED),
    State.COMPLETED: (),
    State.CANCELED: (),
}


@dataclass(frozen=True)
class AgentState:
    """What is known of the cluster's agent."""

    stopped: bool = False
    """Whether the agent has confirmed that the capability no longer runs."""
    excused: str = ""
    """Why the agent is not waited for, if it is not."""
    error: str = ""
    online: bool = False


def advance(record: UninstallStatus | None, request: Uninstall, agent: AgentState, now: datetime) -> UninstallStatus:
    """Advance an uninstall as far as the point at which it commits. That must be stored before anything is removed."""
    assert request.requested_at is not None
    due = request.requested_at + parse_duration(request.initial_delay or "0")
    if record is None or record.requested_at != request.requested_at or record.state is State.CANCELED:
        record = _new_record(request, due, now, stopped=False)
    elif record.state is State.COMPLETED and request.delete_stored_data and not record.delete_stored_data:
        record = _new_record(request, due, now, stopped=True)
    if record.committed:
        return record
    record = replace(record, due_at=due, delete_stored_data=request.delete_stored_data)
    if not record.stopped and (agent.stopped or agent.excused):
        message = "The cluster agent has stopped it." if agent.stopped else f"No agent is waited for: {agent.excused}"
        record = _with_log(replace(record, stopped=True), message, now, "info" if agent.stopped else "warning")
    record = replace(record, progress=Progress(current=record.stopped + (now >= due), total=STEPS))
    if record.stopped and now >= due:
        what = "Deleting its stored data." if record.delete_stored_data else "Removing it. Its stored data stays."
        return _with_state(_with_log(replace(record, committed=True), what, now), State.RUNNING, now)
    if not record.stopped and agent.error:
        return failed(record, f"The cluster agent cannot stop it: {agent.error}", now)
    if record.stopped:
        record = _with_log(record, f"Nothing is removed before {due:%F %T %Z}.", now)
    elif not agent.online:
        record = _with_log(record, "The cluster agent is offline. This goes on when it is back.", now, "warning")
    return _with_state(record, State.PENDING, now)


def not_yet_observed(request: Uninstall, now: datetime) -> UninstallStatus:
    """Describe an uninstall that the hub's controller has yet to see."""
    begun = request.requested_at or now
    return UninstallStatus(
        state=State.PENDING,
        requested_at=begun,
        due_at=begun + parse_duration(request.initial_delay or "0"),
        progress=Progress(current=0, total=STEPS),
        delete_stored_data=request.delete_stored_data,
    )


def is_removing(record: UninstallStatus) -> bool:
    """Say whether an uninstall has committed and is not complete."""
    return record.committed and record.state is not State.COMPLETED


def completed(record: UninstallStatus, now: datetime, data_error: str = "") -> UninstallStatus:
    """Mark an uninstall as complete. `data_error` says why a forced one has left the stored data."""
    record = replace(record, progress=Progress(current=STEPS, total=STEPS))
    if data_error:
        record = _with_log(record, f"It is uninstalled, but its stored data is left: {data_error}", now, "warning")
    else:
        data = "is deleted" if record.delete_stored_data else "is kept"
        record = _with_log(record, f"It is uninstalled, and its stored data {data}.", now)
    return _with_state(record, State.COMPLETED, now)


def failed(record: UninstallStatus, why: str, now: datetime) -> UninstallStatus:
    """Mark an uninstall as failed, to be tried again."""
    return _with_state(
        _with_log(record, f"{shortened(why.rstrip('.'), 500)}. It is tried again.", now, "error"), State.FAILED, now
    )


def withdrawn(record: UninstallStatus | None, now: datetime) -> UninstallStatus | None:
    """Give the record once no uninstall is asked for any more. One that was under way becomes Canceled."""
    if record is None or not NEXT[record.state]:
        return record
    if record.committed:  # the store refuses that, unless the whole resource was put back as it was
        return None
    return _with_state(_with_log(record, "It was cancelled, and the capability runs again.", now), State.CANCELED, now)


def _new_record(request: Uninstall, due: datetime, now: datetime, *, stopped: bool) -> UninstallStatus:
    assert request.requested_at is not None
    record = UninstallStatus(
        state=State.PENDING,
        requested_at=request.requested_at,
        due_at=due,
        progress=Progress(current=0, total=STEPS),
        stopped=stopped,
        transitions=(Transition(timestamp=_to_seconds(now), state=State.PENDING),),
    )
    return _with_log(record, "The uninstall has begun. The hub takes no more data from it.", now)


def _with_log(
    record: UninstallStatus, message: str, now: datetime, level: Literal["info", "warning", "error"] = "info"
) -> UninstallStatus:
    if record.logs and record.logs[-1].message == message:
        return record
    entry = LogEntry(timestamp=_to_seconds(now), level=level, message=message)
    return replace(record, logs=(*record.logs, entry)[-MAX_ENTRIES:])


def _with_state(record: UninstallStatus, state: State, now: datetime) -> UninstallStatus:
    if state is record.state:
        return record
    assert state in NEXT[record.state], (record.state, state)
    transitions = (*record.transitions, Transition(timestamp=_to_seconds(now), state=state))
    return replace(record, state=state, transitions=transitions[-MAX_ENTRIES:])


def _to_seconds(moment: datetime) -> datetime:
    return moment.replace(microsecond=0)
