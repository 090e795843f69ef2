"""Controls one lab host: its power, its network link, and the commands that run in it."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostward.base.errors import HostwardError
from hostward.base.files import locked_folder
from hostward.lab import network
from hostward.lab.cgroups import Cgroup
from hostward.lab.container import Container
from hostward.lab.processes import Daemon, wait_for
from hostward.lab.record import Folder
from hostward.lab.service import SUPERVISOR_CGROUP, host_cgroup
from hostward.lab.vm.machine import VirtualMachine


@dataclass(frozen=True)
class Host:
    """A lab host, which is a container or a virtual machine."""

    folder: Folder
    name: str

    @property
    def address(self) -> str:
        return self.folder.load().host_address(self.name)

    @property
    def slowness(self) -> int:
        """The factor by which a wait that suits a container must be lengthened for this host."""
        return self._backend.slowness

    @property
    def _backend(self) -> Container | VirtualMachine:
        if self.folder.load().host(self.name).vm:
            return VirtualMachine(self.folder, self.name)
        return Container(self.folder, self.name)

    @property
    def _cgroup(self) -> Cgroup:
        return host_cgroup(self.folder.load(), self.name)

    def is_on(self) -> bool:
        return bool((self._cgroup / SUPERVISOR_CGROUP).pids())

    def current_boot(self) -> int | str | None:
        """Return a value that differs from one boot to the next, or None while no boot is running."""
        return self._backend.current_boot()

    def power_on(self) -> None:
        """Start the host if it is off, and wait until it has booted."""
        started = []
        with locked_folder(self.disk_folder()):
            if not self.is_on():
                self._tear_down()
                command = self._backend.prepare_start()
                cgroup = (self._cgroup / SUPERVISOR_CGROUP).tracking_only
                cgroup.create()
                log = self.folder.log(f"console-{self.name}")
                started.append(Daemon(self.name, command, cgroup, log, Path("/")))
                wait_for(self.is_on, f"{self.name} has not started. See {log}.", *started)
        self.wait_until_booted(*started)

    def power_cut(self) -> None:
        """Kill the host, and wait until its processes are gone. A virtual machine loses what it has not synced."""
        with locked_folder(self.disk_folder()):
            self._tear_down()

    def reboot(self) -> None:
        """Shut the host down cleanly, and wait until it has booted again."""
        self.check_running()
        before = self.current_boot()
        self._backend.begin_reboot()
        self.wait_for_reboot(before)

    def wait_for_reboot(self, before: int | str | None) -> None:
        """Wait until the boot `before`, as `current_boot` gave it, has ended, and the next boot is done."""
        failure = f"{self.name} has not shut down. Cut its power."
        wait_for(lambda: self.current_boot() != before, failure, timeout=200 * self.slowness)
        self.wait_until_booted()

    def set_plugged(self, plugged: bool) -> None:
        """Plug the host in or unplug it, also across reboots. An unplugged host's packets are dropped silently."""
        with self.folder.editing() as record:
            record.host(self.name).plugged = plugged
            network.attach(record, self.name, plugged=plugged)

    def wait_until_booted(self, *watched: Daemon) -> None:
        log = self.folder.log(f"console-{self.name}")
        failure = f"{self.name} has not finished booting. See {log}."
        wait_for(self._backend.has_booted, failure, *watched, timeout=120 * self.slowness)

    def run(
        self, command: Sequence[str], *, terminal: bool = False, **options: Any
    ) -> subprocess.CompletedProcess[Any]:
        """Run a command as the host's root; `options` are those of `subprocess.run`."""
        self.check_running()
        return self._backend.run(command, terminal=terminal, **options)

    def disk_folder(self) -> Path:
        """Return the host's folder, or raise if `lab up` stopped before it had made that."""
        self.folder.load().host(self.name)
        if not self.folder.host(self.name).exists():
            raise HostwardError(f"{self.name} was never finished. Run `hostward lab up` again.")
        return self.folder.host(self.name)

    def check_running(self) -> None:
        """Raise unless the host is on and can run a command."""
        if not self.is_on():
            raise HostwardError(f"{self.name} is off. Start it with `hostward lab power-on`.")
        if not self._backend.takes_commands():
            raise HostwardError(f"{self.name} is between two boots. Try again in a moment.")

    def _tear_down(self) -> None:
        # The supervisor goes first, or it might boot the host again. The link goes next, or the dying host's
        # kernel would close its connections cleanly, which a real power cut does not.
        (self._cgroup / SUPERVISOR_CGROUP).destroy()
        network.remove(self.folder.load().host_link(self.name))
        self._cgroup.destroy()
