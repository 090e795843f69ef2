"""Starts a lab host that is a container, watches it boot, and runs commands in it."""

import contextlib
import os
import secrets
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostward.base.errors import HostwardError
from hostward.lab import container_supervisor
from hostward.lab.cgroups import Cgroup
from hostward.lab.record import Folder
from hostward.lab.service import host_cgroup

_SYSTEMD_REBOOT = signal.SIGRTMIN + 5


@dataclass(frozen=True)
class Container:
    """The backend of a `Host` that systemd-nspawn runs."""

    folder: Folder
    name: str

    slowness = 1
    """The factor by which waits for this host are lengthened."""

    @property
    def _cgroup(self) -> Cgroup:
        return host_cgroup(self.folder.load(), self.name)

    def prepare_start(self) -> list[str]:
        """Return the command that runs the host until it is off."""
        self._cgroup.create()
        self._cgroup.deny_disks()
        private = ["unshare", "--mount", "--propagation=private"]
        return [*private, sys.executable, "-m", container_supervisor.__name__, str(self.folder.path), self.name]

    def current_boot(self) -> int | None:
        """Return the host's PID 1, as this machine numbers it, or None between two boots."""
        depth = len(_namespace_pids("self"))
        for pid in sorted((self._cgroup / "boot").pids()):
            with contextlib.suppress(OSError):
                # Until it has become systemd, PID 1 still sees the machine's files.
                if _namespace_pids(pid)[depth:] == ["1"] and Path(f"/proc/{pid}/comm").read_text() == "systemd\n":
                    return pid
        return None

    def takes_commands(self) -> bool:
        return self.current_boot() is not None

    def has_booted(self) -> bool:
        """Return whether the units that the lab installs have started.

        Other units are ignored, since a test may have broken them on purpose.
        """
        if not (pid := self.current_boot()):
            return False
        units = ["lab-prepare", "containerd", "ssh", "dbus", "systemd-logind"]
        states = _output([*_enter(pid), "systemctl", "is-active", *units]).split()
        if len(states) != len(units) or states[-2] != "active" or "activating" in states:
            return False
        if states[0] == "failed":
            journal = _output([*_enter(pid), "journalctl", "--boot", "--output=cat", "--unit=lab-prepare"])
            raise HostwardError(f"{self.name} booted, but cannot be a node on this machine: {journal[-500:]}")
        queued = _output([*_enter(pid), "systemctl", "list-jobs", "--no-legend", *(f"{u}.service" for u in units)])
        return not queued.strip()

    def begin_reboot(self) -> None:
        (self._cgroup / "boot").signal(_SYSTEMD_REBOOT, only={self._running_init()})

    def run(self, command: Sequence[str], *, terminal: bool, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Have the host's systemd start a command as root.

        A process that merely entered the namespaces would keep this machine's capabilities, and could set its clock.
        """
        init, name = self._running_init(), f"lab-exec-{secrets.token_hex(6)}"
        enter, unit, script = _enter(init), f"{name}.service", f"/run/{name}"
        service = [
            "systemd-run", "--quiet", "--wait", "--collect", "--pipe", *(["--pty"] if terminal else []),
            f"--unit={unit}", "--description=lab exec", "--uid=root", "--working-directory=/root",
            "--property=KillMode=process", "--property=IgnoreSIGPIPE=no", "--",
        ]  # fmt: skip
        # The shell stays as the parent, to give 127 for an unknown command and 128 + N for a signal.
        line = shlex.join(["/bin/sh", "-c", '"$@"; exit', "sh", *map(os.fsdecode, command)])
        # In a file, since systemd 252 garbles a unit's words if it is reloaded before it has started the unit.
        try:
            with open(f"/proc/{init}/root{script}", "xb", opener=lambda path, how: os.open(path, how, 0o600)) as file:
                file.write(os.fsencode(f"rm -f {script}\nexec {line}\n"))
        except OSError as error:
            raise HostwardError(f"Cannot run a command on {self.name}: {script}: {error.strerror}.") from None
        try:
            return subprocess.run([*enter, *service, "/bin/sh", script], **options)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            _output([*enter, "systemctl", "kill", "--signal=KILL", unit])
            raise

    def _running_init(self) -> int:
        if pid := self.current_boot():
            return pid
        raise HostwardError(f"{self.name} has just shut down. Try again in a moment.")


def _enter(pid: int) -> list[str]:
    spaces = ["--mount", "--uts", "--ipc", "--net", "--pid"]
    return ["nsenter", f"--target={pid}", *spaces, "/usr/bin/env", "-i", "PATH=/usr/bin:/bin", "TERM=xterm"]


def _output(command: list[str]) -> str:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30).stdout
    except subprocess.TimeoutExpired:
        return ""


def _namespace_pids(pid: int | str) -> list[str]:
    status = Path(f"/proc/{pid}/status").read_text(errors="replace")
    return next((line.split()[1:] for line in status.splitlines() if line.startswith("NSpid:")), [])
