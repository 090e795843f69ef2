"""Runs programs in the foreground or the background, and polls for their effects."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from hostward.base.errors import HostwardError
from hostward.lab.cgroups import Cgroup

T = TypeVar("T")
Command = Sequence[str | Path]


def run(
    command: Command, *, inside: Cgroup | None = None, stdin: str = "", timeout: float = 120, what: str = ""
) -> str:
    """Run a program and return its output, or raise if it fails. In the cgroup `inside`, it cannot outlive the lab."""
    what = what or " ".join([Path(command[0]).name, *map(str, command[1:4])])
    line = inside.wrap(command) if inside else list(map(str, command))
    try:
        done = subprocess.run(line, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout)
    except subprocess.TimeoutExpired:
        raise HostwardError(f"`{what}` did not end within {timeout:.0f} s.") from None
    if done.returncode:
        raise HostwardError(
            f"`{what}` failed with exit code {done.returncode}: {last_lines(done.stderr or done.stdout)}"
        )
    return done.stdout


class Daemon:
    """A program in the background, which outlives the command that started it."""

    def __init__(self, name: str, command: Command, inside: Cgroup, log: Path, cwd: Path) -> None:
        self._name, self._log = name, log
        with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644), "wb") as output:
            process = subprocess.Popen(
                inside.wrap(command), stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=cwd,
                start_new_session=True,
            )  # fmt: skip
        self._process = process
        threading.Thread(target=process.wait, daemon=True).start()  # or a long-lived caller collects zombies

    def check(self) -> None:
        """Raise if the program has ended."""
        if self._process.returncode is not None:
            output_end = last_lines(self._log.read_bytes()[-4096:].decode(errors="replace"))
            raise HostwardError(
                f"{self._name} ended with exit code {self._process.returncode}: {output_end} ({self._log})"
            )


def wait_for(check: Callable[[], T | None], failure: str, *watched: Daemon, timeout: float = 120) -> T:
    """Poll until `check` gives something true. Fails at once if one of the `watched` ends."""
    started = time.monotonic()
    while not (result := check()):
        for daemon in watched:
            daemon.check()
        waited = time.monotonic() - started
        if waited > timeout:
            raise HostwardError(f"After {timeout:.0f} s, {failure}")
        time.sleep(min(0.03 + waited / 50, 0.5))
    return result


def last_lines(output: str) -> str:
    """Return the end of a program's output as one short line, for an error message."""
    return " ".join(" ".join(output.strip().splitlines()[-3:]).split())[-500:] or "it said nothing"
