"""Converts a host's report of a task into the task's status, bounded in size and with secrets blanked out."""

import re

from msgspec.structs import replace

from hostward.api.meta import Condition
from hostward.api.tasks import StepStatus, TaskPhase
from hostward.base.text import CUT, ending, printable, shortened
from hostward.hub.gateway.task_types import TaskType
from hostward.hub.runtime.status import condition
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import OUTPUT_LIMIT, REPORTED_STEPS

_TOTAL_OUTPUT = 4 * OUTPUT_LIMIT
_SHOWN_LINES = 6
_SHOWN_FINDINGS = 40
_ENDINGS = {
    TaskPhase.FAILED: "failed",
    TaskPhase.TIMED_OUT: "timed out",
    TaskPhase.UNCERTAIN: "is uncertain",
    TaskPhase.CANCELLED: "was cancelled",
}
# The agent blanks out the secrets that its task held. These are the ones that a step may make by itself.
_SECRETS = re.compile(
    r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b"
    r"|(?<=--certificate-key[ =])[0-9a-f]{64}|(?<=certificate key:\n)[0-9a-f]{64}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)",
    re.DOTALL,
)


def phase_of(state: int) -> TaskPhase:
    """Convert a reported state. One that only a newer agent knows is taken as uncertain, never as a success."""
    name = pb.TaskReport.State.Name(state) if state in pb.TaskReport.State.values() else ""
    return TaskPhase.__members__.get(name, TaskPhase.UNCERTAIN)


def steps_of(report: pb.TaskReport) -> tuple[StepStatus, ...]:
    """Convert a report's steps. Where the output is too much for one object, the later steps keep theirs."""
    steps, room = [], _TOTAL_OUTPUT
    for earlier, step in reversed(list(enumerate(report.steps[-REPORTED_STEPS:]))):
        output = _SECRETS.sub("[redacted]", printable(_marked_end(step.output)))
        output = ending(output, room - earlier * len(CUT))  # each earlier step keeps room for its mark
        room -= len(output)
        status = StepStatus(
            number=step.number,
            name=_one_line(step.name),
            phase=phase_of(step.state),
            exit_code=step.exit_code if step.HasField("exit_code") else None,
            output=output,
        )
        steps.append(status)
    steps.reverse()
    if waiting_for := _one_line(report.waiting_for):
        _add_wait(steps, waiting_for)
    return tuple(steps[-REPORTED_STEPS:])


def _add_wait(steps: list[StepStatus], waiting_for: str) -> None:
    """Put the wait on the step that runs. A wait between two steps gets a step with no name."""
    if steps and steps[-1].phase is TaskPhase.RUNNING:
        steps[-1] = replace(steps[-1], waiting_for=waiting_for)
    else:
        number = steps[-1].number + 1 if steps else 0
        steps.append(StepStatus(number=number, name="", phase=TaskPhase.RUNNING, waiting_for=waiting_for))


def _one_line(text: str) -> str:
    return " ".join(printable(text[:200]).split())


def _marked_end(output: str) -> str:
    """Mark output that has lost its start. An agent sends only the end, so output that fills the limit has."""
    if len(output.encode()) < OUTPUT_LIMIT:
        return output
    return CUT + output[-OUTPUT_LIMIT:][len(CUT) :]


def ready(
    task_type: TaskType, phase: TaskPhase, step_count: int, steps: tuple[StepStatus, ...], attempt: int = 1
) -> Condition:
    """Make a task's Ready condition. After a failure its message ends with the last lines of the step's output."""
    title = task_type.title
    if phase is TaskPhase.SUCCEEDED:
        return condition("Ready", True, phase, f"{title} succeeded.")
    if not steps:
        return condition("Ready", False, phase, f"{title} {_ENDINGS.get(phase, 'is about to begin')}.")
    step = steps[-1]
    place = f"step {step.number} of {step_count} ({step.description})"
    if phase not in _ENDINGS:
        return condition("Ready", False, phase, f"{title} is at {place}.")
    code = "" if step.exit_code is None else f", exit {step.exit_code}"
    lines = [f"  {shortened(line.rstrip(), 400)}" for line in step.output.splitlines() if line.strip()]
    lists_findings = task_type.findings_step is not None and task_type.findings_step(attempt) == step.number
    most = _SHOWN_FINDINGS if lists_findings else _SHOWN_LINES
    if len(lines) > most:
        lines = [f"  {CUT}", *lines[-most:]]
    headline = f"{title} {_ENDINGS[phase]} at {place}{code}{':' if lines else '.'}"
    return condition("Ready", False, phase, "\n".join([headline, *lines]))
