"""An uninstall, as a state machine. Pure.

Pending -> Running -> Completed. Either of the first two can become Failed, which is tried again and goes back to where
it came from. It can become Canceled only before it has been Running, which is what `committed` remembers.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from hostward.api.capabilities import MOST_ENTRIES, LogEntry, Progress, Transition, Uninstall, UninstallStatus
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
class Agent:
    """What is known of the cluster's agent."""

    stopped: bool = False
    """It has confirmed that the capability no longer runs."""
    excused: str = ""
    """Why it is not waited for."""
    error: str = ""
    online: bool = False


def advance(record: UninstallStatus | None, asked: Uninstall, agent: Agent, now: datetime) -> UninstallStatus:
    """Up to the point at which things are removed. That must be stored before anything is."""
    assert asked.requested_at is not None
    due = asked.requested_at + parse_duration(asked.initial_delay or "0")
    if record is None or record.requested_at != asked.requested_at or record.state is State.CANCELED:
        record = _begun(asked, due, now, stopped=False)
    elif record.state is State.COMPLETED and asked.delete_stored_data and not record.delete_stored_data:
        record = _begun(asked, due, now, stopped=True)
    if record.committed:
        return record
    record = replace(record, due_at=due, delete_stored_data=asked.delete_stored_data)
    if not record.stopped and (agent.stopped or agent.excused):
        said = "The cluster agent has stopped it." if agent.stopped else f"No agent is waited for: {agent.excused}"
        record = _noted(replace(record, stopped=True), said, now, "info" if agent.stopped else "warning")
    record = replace(record, progress=Progress(current=record.stopped + (now >= due), total=STEPS))
    if record.stopped and now >= due:
        what = "Deleting its stored data." if record.delete_stored_data else "Removing it. Its stored data stays."
        return _moved(_noted(replace(record, committed=True), what, now), State.RUNNING, now)
    if not record.stopped and agent.error:
        return failed(record, f"The cluster agent cannot stop it: {agent.error}", now)
    if record.stopped:
        record = _noted(record, f"Nothing is removed before {due:%F %T %Z}.", now)
    elif not agent.online:
        record = _noted(record, "The cluster agent is offline. This goes on when it is back.", now, "warning")
    return _moved(record, State.PENDING, now)


def unseen(asked: Uninstall, now: datetime) -> UninstallStatus:
    """How one stands that the hub has yet to see."""
    begun = asked.requested_at or now
    return UninstallStatus(
        state=State.PENDING,
        requested_at=begun,
        due_at=begun + parse_duration(asked.initial_delay or "0"),
        progress=Progress(current=0, total=STEPS),
        delete_stored_data=asked.delete_stored_data,
    )


def is_removing(record: UninstallStatus) -> bool:
    return record.committed and record.state is not State.COMPLETED


def completed(record: UninstallStatus, now: datetime, left: str = "") -> UninstallStatus:
    """`left`: why the data is still there, after a forced uninstall."""
    record = replace(record, progress=Progress(current=STEPS, total=STEPS))
    if left:
        record = _noted(record, f"It is uninstalled, but its stored data is left: {left}", now, "warning")
    else:
        data = "is deleted" if record.delete_stored_data else "is kept"
        record = _noted(record, f"It is uninstalled, and its stored data {data}.", now)
    return _moved(record, State.COMPLETED, now)


def failed(record: UninstallStatus, why: str, now: datetime) -> UninstallStatus:
    return _moved(
        _noted(record, f"{shortened(why.rstrip('.'), 500)}. It is tried again.", now, "error"), State.FAILED, now
    )


def withdrawn(record: UninstallStatus | None, now: datetime) -> UninstallStatus | None:
    """No uninstall is asked for any more."""
    if record is None or not NEXT[record.state]:
        return record
    if record.committed:  # the store refuses that, unless the whole resource was put back as it was
        return None
    return _moved(_noted(record, "It was cancelled, and the capability runs again.", now), State.CANCELED, now)


def _begun(asked: Uninstall, due: datetime, now: datetime, *, stopped: bool) -> UninstallStatus:
    assert asked.requested_at is not None
    record = UninstallStatus(
        state=State.PENDING,
        requested_at=asked.requested_at,
        due_at=due,
        progress=Progress(current=0, total=STEPS),
        stopped=stopped,
        transitions=(Transition(timestamp=_whole(now), state=State.PENDING),),
    )
    return _noted(record, "The uninstall has begun. The hub takes no more data from it.", now)


def _noted(
    record: UninstallStatus, message: str, now: datetime, level: Literal["info", "warning", "error"] = "info"
) -> UninstallStatus:
    if record.logs and record.logs[-1].message == message:
        return record
    entry = LogEntry(timestamp=_whole(now), level=level, message=message)
    return replace(record, logs=(*record.logs, entry)[-MOST_ENTRIES:])


def _moved(record: UninstallStatus, state: State, now: datetime) -> UninstallStatus:
    if state is record.state:
        return record
    assert state in NEXT[record.state], (record.state, state)
    transitions = (*record.transitions, Transition(timestamp=_whole(now), state=state))
    return replace(record, state=state, transitions=transitions[-MOST_ENTRIES:])


def _whole(moment: datetime) -> datetime:
    return moment.replace(microsecond=0)
