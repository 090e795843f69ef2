"""One lab host: its power, its cable, and commands run in it."""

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
from hostward.base.files import locked_folder
from hostward.lab import keeper, network
from hostward.lab.cgroups import Cgroup
from hostward.lab.processes import Daemon, wait_for
from hostward.lab.record import Folder

_SYSTEMD_REBOOT = signal.SIGRTMIN + 5


@dataclass(frozen=True)
class Host:
    folder: Folder
    name: str

    @property
    def address(self) -> str:
        return self.folder.load().host_address(self.name)

    @property
    def _cgroup(self) -> Cgroup:
        return keeper.cgroup_of(self.folder.load(), self.name)

    def is_on(self) -> bool:
        return bool((self._cgroup / "keeper").pids())

    def init_pid(self) -> int | None:
        """The host's PID 1, as this machine numbers it."""
        depth = len(_namespace_pids("self"))
        for pid in sorted((self._cgroup / "boot").pids()):
            with contextlib.suppress(OSError):
                # Until it has become systemd, PID 1 still sees the machine's files.
                if _namespace_pids(pid)[depth:] == ["1"] and Path(f"/proc/{pid}/comm").read_text() == "systemd\n":
                    return pid
        return None

    def power_on(self) -> None:
        """Return when the host has booted."""
        started = []
        with locked_folder(self._disk()):
            if not self.is_on():
                self._remove_remains()
                cgroup = self._cgroup
                cgroup.create()
                cgroup.deny_disks()
                (cgroup / "keeper").light.create()
                private = ["unshare", "--mount", "--propagation=private"]
                command = [*private, sys.executable, "-m", keeper.__name__, str(self.folder.path), self.name]
                log = self.folder.log(f"console-{self.name}")
                started.append(Daemon(self.name, command, (cgroup / "keeper").light, log, Path("/")))
                wait_for(self.is_on, f"{self.name} has not started. See {log}.", *started)
        self.wait_until_booted(*started)

    def power_cut(self) -> None:
        """Stop the host dead, and return when it is gone."""
        with locked_folder(self._disk()):
            self._remove_remains()

    def reboot(self) -> None:
        """Shut down in good order, and return when the host has booted again."""
        before = self._running_init()
        (self._cgroup / "boot").signal(_SYSTEMD_REBOOT, only={before})
        self.wait_for_reboot(before)

    def wait_for_reboot(self, before: int | None) -> None:
        """Wait until the PID 1 `before` has gone, and the next boot is done."""
        wait_for(lambda: self.init_pid() != before, f"{self.name} has not shut down. Cut its power.", timeout=200)
        self.wait_until_booted()

    def set_plugged(self, plugged: bool) -> None:
        """Unplugged, the host's packets are dropped without a word to either side. It stays so over reboots."""
        with self.folder.editing() as record:
            record.host(self.name).plugged = plugged
            network.attach(record, self.name, plugged=plugged)

    def wait_until_booted(self, *watched: Daemon) -> None:
        """Wait for what the lab puts on a host. What was installed later may be broken on purpose."""

        def booted() -> bool:
            if not (pid := self.init_pid()):
                return False
            units = ["lab-prepare", "containerd", "ssh", "dbus", "systemd-logind"]
            states = _output([*_enter(pid), "systemctl", "is-active", *units]).split()
            if len(states) != len(units) or states[-2] != "active" or "activating" in states:
                return False
            if states[0] == "failed":
                said = _output([*_enter(pid), "journalctl", "--boot", "--output=cat", "--unit=lab-prepare"])
                raise HostwardError(f"{self.name} booted, but cannot be a node on this machine: {said[-500:]}")
            queued = _output([*_enter(pid), "systemctl", "list-jobs", "--no-legend", *(f"{u}.service" for u in units)])
            return not queued.strip()

        log = self.folder.log(f"console-{self.name}")
        wait_for(booted, f"{self.name} has not finished booting. See {log}.", *watched)

    def run(
        self, command: Sequence[str], *, terminal: bool = False, **options: Any
    ) -> subprocess.CompletedProcess[Any]:
        """Run a command as the host's root; `options` are those of `subprocess.run`.

        The host's systemd starts it. A process that merely entered the namespaces would keep this machine's
        capabilities, and could set its clock.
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

    def _disk(self) -> Path:
        self.folder.load().host(self.name)
        if not self.folder.host(self.name).exists():
            raise HostwardError(f"{self.name} was never finished. Run `hostward lab up` again.")
        return self.folder.host(self.name)

    def _running_init(self) -> int:
        if pid := self.init_pid():
            return pid
        if self.is_on():
            raise HostwardError(f"{self.name} is between two boots. Try again in a moment.")
        raise HostwardError(f"{self.name} is off. Start it with `hostward lab power-on`.")

    def _remove_remains(self) -> None:
        # The keeper goes first, or it might boot the host again; then the cable, or the dying host's kernel would
        # close its connections politely.
        (self._cgroup / "keeper").destroy()
        network.remove(self.folder.load().cable(self.name))
        self._cgroup.destroy()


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
