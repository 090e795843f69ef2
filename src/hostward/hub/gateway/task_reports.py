"""From a host's report to a task's status."""

import re

from hostward.api.meta import Condition
from hostward.api.tasks import StepStatus, TaskPhase
from hostward.base.text import CUT, ending, printable, shortened
from hostward.bootstrap import preflight
from hostward.hub.runtime.status import condition
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import OUTPUT_LIMIT, REPORTED_STEPS

_TOTAL_OUTPUT = 4 * OUTPUT_LIMIT
_SHOWN_LINES = 6
_SHOWN_CAUSES = 40
"""Each line of a preflight is a cause, and a refusal names them all."""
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
    """A state from a newer agent is taken as uncertain, never as a success."""
    name = pb.TaskReport.State.Name(state) if state in pb.TaskReport.State.values() else ""
    return TaskPhase.__members__.get(name, TaskPhase.UNCERTAIN)


def steps_of(report: pb.TaskReport) -> tuple[StepStatus, ...]:
    """Where the output is too much for one object, the later steps keep theirs."""
    steps, room = [], _TOTAL_OUTPUT
    for earlier, step in reversed(list(enumerate(_with_wait_shown(report).steps[-REPORTED_STEPS:]))):
        output = _SECRETS.sub("[redacted]", printable(_marked_end(step.output)))
        output = ending(output, room - earlier * len(CUT))  # each earlier step keeps room for its mark
        room -= len(output)
        exit_code = step.exit_code if step.HasField("exit_code") else None
        name = " ".join(printable(step.name[:200]).split())
        steps.append(
            StepStatus(number=step.number, name=name, phase=phase_of(step.state), exit_code=exit_code, output=output)
        )
    return tuple(reversed(steps))


def _with_wait_shown(report: pb.TaskReport) -> pb.TaskReport:
    """Return the report with what the task is waiting for in the name of its last step."""
    if not report.waiting_for:
        return report
    shown = pb.TaskReport(steps=report.steps)
    last = shown.steps[-1] if shown.steps else None
    if last and last.state == pb.TaskReport.RUNNING:
        last.name += f", waiting: {report.waiting_for}"
    else:
        shown.steps.add(number=last.number + 1 if last else 0, name=f"waiting: {report.waiting_for}", state="RUNNING")
    return shown


def _marked_end(output: str) -> str:
    """An agent sends only the end of a step's output, so output that fills the limit has lost its start."""
    if len(output.encode()) < OUTPUT_LIMIT:
        return output
    return CUT + output[-OUTPUT_LIMIT:][len(CUT) :]


def ready(title: str, phase: TaskPhase, step_count: int, steps: tuple[StepStatus, ...]) -> Condition:
    if phase is TaskPhase.SUCCEEDED:
        return condition("Ready", True, phase, f"{title} succeeded.")
    if not steps:
        return condition("Ready", False, phase, f"{title} {_ENDINGS.get(phase, 'is about to begin')}.")
    step = steps[-1]
    place = f"step {step.number} of {step_count} ({step.name})"
    if phase not in _ENDINGS:
        return condition("Ready", False, phase, f"{title} is at {place}.")
    code = "" if step.exit_code is None else f", exit {step.exit_code}"
    lines = [f"  {shortened(line.rstrip(), 400)}" for line in step.output.splitlines() if line.strip()]
    most = _SHOWN_CAUSES if step.name == preflight.STEP else _SHOWN_LINES
    if len(lines) > most:
        lines = [f"  {CUT}", *lines[-most:]]
    headline = f"{title} {_ENDINGS[phase]} at {place}{code}{':' if lines else '.'}"
    return condition("Ready", False, phase, "\n".join([headline, *lines]))
