"""Waits for a newly installed agent to connect or fail, so that the install command can report the result.

A slow host may take minutes to start the agent. So the wait goes by what systemd says of the service, and the time is
only its last limit.
"""

import sys
import time
from dataclasses import dataclass
from pathlib import Path

from hostward.agent import programs
from hostward.agent.status_file import LinkStatus, StatusFile
from hostward.base.errors import HostwardError, PartialError

START_SECONDS = 600
"""How long a running agent may take to say anything."""
DIAL_SECONDS = 30
"""How long the agent may go on failing to reach the hub, after its first failure."""
_QUIET_SECONDS = 10
_RESTARTS = 2
"""The number of restarts that counts as a failure. A single exit may be chance."""


@dataclass(frozen=True)
class Progress:
    """What has been observed since the service was started."""

    seconds: float = 0
    status: LinkStatus | None = None
    seconds_with_status: float = 0
    active_state: str = "activating"
    restarts: int = 0

    @property
    def has_ended(self) -> bool:
        return self.active_state in ("failed", "inactive") or self.restarts >= _RESTARTS


def outcome(progress: Progress, unit: str, hub: str) -> str | None:
    """Return the success message, raise for a failure, or return None to keep waiting."""
    status = progress.status
    if status and status.state == "refused":
        raise HostwardError(status.message)
    if status and status.state in ("pending", "connected"):
        return status.message
    if progress.has_ended:
        raise HostwardError(f"The agent is installed but does not start. See why with: journalctl -u {unit}")
    if not status:
        if progress.seconds < START_SECONDS:
            return None
        raise PartialError(
            f"The agent is installed, and is still starting after {START_SECONDS // 60} minutes. "
            "It goes on by itself. Follow it with: hostward agent status"
        )
    if progress.seconds_with_status < DIAL_SECONDS:
        return None
    if status.state == "unknown":
        raise PartialError(status.message)
    raise PartialError(f"The agent is installed and keeps trying, but has not reached {hub}. {status.message}")


def wait_for_outcome(unit: str, status_file: Path, hub: str) -> str:
    """Poll the agent's status file and systemd until `outcome` decides."""
    began = time.monotonic()
    status: LinkStatus | None = None
    first_status_at: float | None = None
    active_state, restarts_before = _state_of(unit)
    restarts, next_poll, has_printed = restarts_before, 1.0, False
    while True:
        seconds = time.monotonic() - began
        if seconds >= next_poll:  # less often than the file, since each question starts a program
            active_state, restarts = _state_of(unit)
            next_poll = seconds + 1
        status = StatusFile(status_file).read() or status
        if status and first_status_at is None:
            first_status_at = seconds
        with_status = 0 if first_status_at is None else seconds - first_status_at
        progress = Progress(seconds, status, with_status, active_state, restarts - restarts_before)
        if message := outcome(progress, unit, hub):
            return message
        if seconds > _QUIET_SECONDS and not (status or has_printed):
            print("The agent runs, and has not reached the hub yet. A slow host may take minutes.", file=sys.stderr)
            has_printed = True
        time.sleep(0.05)


def _state_of(unit: str) -> tuple[str, int]:
    """Return systemd's ActiveState and NRestarts. On a host too busy to answer, the service counts as starting."""
    answer = programs.try_run("systemctl", "show", "--property=ActiveState,NRestarts", unit).stdout
    properties = dict(line.split("=", 1) for line in answer.splitlines() if "=" in line)
    return properties.get("ActiveState", "activating"), int(properties.get("NRestarts") or 0)
