"""Starts a lab host that is a virtual machine, watches it boot, and runs commands in it."""

import contextlib
import os
import secrets
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hostward.lab.record import Folder
from hostward.lab.service import host_cgroup
from hostward.lab.vm import ssh, supervisor


@dataclass(frozen=True)
class VirtualMachine:
    """The backend of a `Host` that QEMU runs."""

    folder: Folder
    name: str

    slowness = 8
    """The factor by which waits for this host are lengthened, since its processor is emulated."""

    def prepare_start(self) -> list[str]:
        """Return the command that runs the host until it is off."""
        host_cgroup(self.folder.load(), self.name).tracking_only.create()
        (self.folder.host(self.name) / ssh.CONTROL_SOCKET).unlink(missing_ok=True)  # left by a power cut
        return [sys.executable, "-m", supervisor.__name__, str(self.folder.path), self.name]

    def current_boot(self) -> str | None:
        """Return the kernel's id of the running boot, or None if the host does not answer."""
        return self._script_output("cat /proc/sys/kernel/random/boot_id") or None

    def takes_commands(self) -> bool:
        return (self.folder.host(self.name) / ssh.CONTROL_SOCKET).exists()

    def has_booted(self) -> bool:
        """Return whether the guest answers. It opens the port of `lab exec` as the last step of its boot."""
        return self.current_boot() is not None

    def begin_reboot(self) -> None:
        self._script_output("systemctl reboot --no-block")

    def run(self, command: Sequence[str], *, terminal: bool, **options: Any) -> subprocess.CompletedProcess[Any]:
        """Run a command as root. If the host goes down meanwhile, the exit code is 255."""
        # The shell stays as the parent, to give 127 for an unknown command and 128 + N for a signal. It runs under a
        # name of its own, by which its session is found if the command must be killed.
        shell_name = f"lab-exec-{secrets.token_hex(6)}"
        words = ["exec", "-a", shell_name, "/bin/sh", "-c", '"$@"; exit', "sh", *map(os.fsdecode, command)]
        session = ssh.session(shlex.join(words), terminal=terminal)
        try:
            return subprocess.run(session, cwd=self.folder.host(self.name), **options)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            self._script_output(f'pkill -KILL --session "$(pgrep --oldest --full ^{shell_name})"')
            raise

    def _script_output(self, script: str) -> str:
        """Return what a short script prints, or nothing if the host does not answer."""
        if self.takes_commands():
            with contextlib.suppress(subprocess.TimeoutExpired):
                done = subprocess.run(
                    ssh.session(script), cwd=self.folder.host(self.name), stdin=subprocess.DEVNULL,
                    capture_output=True, text=True, timeout=60,
                )  # fmt: skip
                return done.stdout.strip()
        return ""
