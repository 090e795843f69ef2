"""Runs the host's own programs, with a time limit and a fixed environment."""

import shutil
import subprocess

from hostward.base.errors import HostwardError

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SECONDS = 60


class ReasonedError(HostwardError):
    """A failure with a machine-readable reason, which the agent reports to the hub."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def find(program: str) -> str | None:
    return shutil.which(program, path=PATH)


def try_run(program: str, *arguments: str, given: str = "") -> subprocess.CompletedProcess[str]:
    """Run a program with `given` as its input, and return the result whatever its exit code."""
    if not (path := find(program)):
        raise ReasonedError("ToolMissing", f"The host has no {program}.")
    # Python's own time limit polls with a sleep, which a false clock can make endless.
    command = ["timeout", "-s", "KILL", str(_SECONDS), path, *arguments]
    environ = {"PATH": PATH, "LC_ALL": "C"}
    return subprocess.run(command, input=given, capture_output=True, text=True, errors="replace", env=environ, cwd="/")


def run(program: str, *arguments: str, reason: str = "Failed") -> str:
    """Run a program and return its output. If it fails, raise with this reason."""
    done = try_run(program, *arguments)
    if done.returncode:
        raise ReasonedError(reason, f"{program} failed: {error_text(done)}")
    return done.stdout


def run_with_input(program: str, arguments: list[str], text: str) -> None:
    """Run a program that reads its commands from standard input."""
    if (done := try_run(program, *arguments, given=text)).returncode:
        raise HostwardError(f"{program} failed: {error_text(done)}")


def error_text(done: subprocess.CompletedProcess[str]) -> str:
    """Return a failed program's message on one line, without its warnings."""
    lines = [line for line in (done.stderr or done.stdout).splitlines() if "warning:" not in line]
    return " ".join(" ".join(lines).split()) or f"exit {done.returncode}"
