"""Infers an install task's status from the agent's heartbeats. Each step is one run of the install command.

The agent reports no result. It is ACTIVE after a command that exited 0, and also after it gave up asking for one. It is
INACTIVE after a command that failed, and also after a restart. So a report counts only while a run is open.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from hostward.api.tasks import HostTask, StepStatus, TaskPhase, TaskReason
from hostward.hub.features.southbound.decide import Report
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.client import Client

RUN_LIMIT = 3
SEE_LOG = "The agent sends no reason. On the host, see: journalctl -u cluster-agent"


@dataclass(frozen=True)
class InstallProgress:
    """The next status of an install task."""

    phase: TaskPhase
    message: str
    runs: tuple[StepStatus, ...]
    blocked: bool = False


async def save(client: Client, task: HostTask, progress: InstallProgress) -> HostTask:
    """Write the progress into the task's status."""
    phase, runs = progress.phase, progress.runs
    reason = TaskReason.BLOCKED if progress.blocked else phase
    ready = condition("Ready", phase is TaskPhase.SUCCEEDED, reason, progress.message)
    return await save_status(client, task, [ready], phase=phase, steps=runs, step_count=len(runs))


def handed_out(task: HostTask) -> InstallProgress:
    """Open a run, now that the agent has the command. Asking again, as after a lost answer, opens no further run."""
    runs = task.status.steps
    if not _is_open(runs):
        runs = (*runs, StepStatus(number=len(runs) + 1, name="install command", phase=TaskPhase.RUNNING))
    return InstallProgress(
        TaskPhase.RUNNING, f"The agent has the install command, for run {len(runs)} of {RUN_LIMIT}.", runs
    )


def refused(task: HostTask, why: str) -> InstallProgress:
    """Fail the install, because it cannot be made into a command."""
    return InstallProgress(TaskPhase.FAILED, f"Install was refused. {why}", task.status.steps)


def reported(task: HostTask, code: int, *, joined: bool = False) -> InstallProgress | None:
    """Give the progress after a heartbeat with the status `code`, or None if that changes nothing."""
    runs = task.status.steps
    if not _is_open(runs):
        if code != Report.ACTIVE:
            return None
        message = (
            "The agent says ACTIVE, but has not fetched this install, and takes none in that state. "
            "On the host, run: systemctl restart cluster-agent"
        )
        return InstallProgress(TaskPhase.RUNNING if runs else TaskPhase.PENDING, message, runs, blocked=True)
    if code == Report.ACTIVE:
        return InstallProgress(TaskPhase.SUCCEEDED, "Install succeeded.", _closed(runs, TaskPhase.SUCCEEDED))
    if code not in (Report.INACTIVE, Report.ERROR):
        return None
    runs = _closed(runs, TaskPhase.FAILED)
    if joined and len(runs) > 1:  # the second run only looked whether the first had got to its end
        message = "Install failed, or was cut off, after its Node had joined. A retry undoes that node first."
        return InstallProgress(TaskPhase.FAILED, f"{message} {SEE_LOG}", runs)
    if len(runs) >= RUN_LIMIT:
        return InstallProgress(TaskPhase.FAILED, f"Install failed, or was cut off, {len(runs)} times. {SEE_LOG}", runs)
    message = f"Run {len(runs)} of {RUN_LIMIT} of the install failed, or was cut off. {SEE_LOG}"
    return InstallProgress(TaskPhase.RUNNING, message, runs)


def _is_open(runs: tuple[StepStatus, ...]) -> bool:
    return bool(runs) and runs[-1].phase is TaskPhase.RUNNING


def _closed(runs: tuple[StepStatus, ...], phase: TaskPhase) -> tuple[StepStatus, ...]:
    return (*runs[:-1], replace(runs[-1], phase=phase))
