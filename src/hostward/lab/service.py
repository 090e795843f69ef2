"""Runs the lab's long-lived programs on this machine, such as the hub, each in a cgroup of its own."""

import contextlib
import http.client
import signal
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.lab.cgroups import Cgroup
from hostward.lab.processes import Command, Daemon, wait_for
from hostward.lab.record import Folder, Record

SUPERVISOR_CGROUP = "keeper"
"""Holds the process that starts a host. Labs that are already running have a cgroup of this name."""


def lab_cgroup(record: Record) -> Cgroup:
    return Cgroup([Path(path) for path in record.cgroups])


def host_cgroup(record: Record, name: str) -> Cgroup:
    """Return a host's cgroup. Below it are `SUPERVISOR_CGROUP`, and `boot` with the host's own processes."""
    return lab_cgroup(record) / f"host{record.host(name).number}"


def tools_cgroup(record: Record) -> Cgroup:
    """Return the cgroup for short commands, so that `lab down` also finds those of an `up` that was killed."""
    return lab_cgroup(record).tracking_only / "tools"


@dataclass(frozen=True)
class Service:
    """A long-lived program of the lab, known by its name."""

    folder: Folder
    name: str

    @property
    def log(self) -> Path:
        return self.folder.log(self.name)

    @property
    def _cgroup(self) -> Cgroup:
        return lab_cgroup(self.folder.load()).tracking_only / self.name

    def pid(self) -> int | None:
        """Return the program's process id, or None if it is not running.

        The program is the member of the cgroup that leads its session, and whose parent is outside the cgroup.
        """
        members = self._cgroup.pids()
        for pid in sorted(members):
            with contextlib.suppress(OSError):
                _, parent, _, session = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:4]
                if int(parent) not in members and int(session) == pid:
                    return pid
        return None

    def start(self, command: Command, cwd: Path = Path("/")) -> list[Daemon]:
        """Start the program unless it is running. Return what was started, for `wait_for` to watch."""
        if self.pid():
            return []
        self._cgroup.create()
        return [Daemon(self.name, command, self._cgroup, self.log, cwd)]

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Suspend the program for the length of a block. Its children keep running until they fill a pipe to it."""
        program = {pid} if (pid := self.pid()) else set()
        self._cgroup.signal(signal.SIGSTOP, only=program)
        try:
            yield
        finally:
            self._cgroup.signal(signal.SIGCONT, only=program)

    def stop(self, number: int = signal.SIGTERM) -> None:
        """Signal the program alone, and wait until it and all that it started have ended."""
        if pid := self.pid():
            self._cgroup.signal(number, only={pid})
        try:
            wait_for(lambda: not self._cgroup.pids(), f"{self.name} or a child of it has not ended.", timeout=60)
        except HostwardError:
            self._cgroup.destroy()
            raise


def is_http_ok(address: str, port: int, path: str, tls: ssl.SSLContext | None = None) -> bool:
    """Return whether a GET is answered with status 200. The request goes through no proxy."""
    connection = (
        http.client.HTTPSConnection(address, port, timeout=5, context=tls)
        if tls
        else http.client.HTTPConnection(address, port, timeout=5)
    )
    try:
        connection.request("GET", path)
        return connection.getresponse().status == http.HTTPStatus.OK
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def no_proxy_prefix(record: Record) -> list[str]:
    """Return a command prefix that keeps traffic to the lab away from the user's proxy."""
    return ["env", *(f"{name}={record.address},127.0.0.1,localhost" for name in ("no_proxy", "NO_PROXY"))]
