"""A program of the lab that runs on the machine itself, such as the hub."""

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


def lab_cgroup(record: Record) -> Cgroup:
    return Cgroup([Path(path) for path in record.cgroups])


def host_cgroup(record: Record, name: str) -> Cgroup:
    """Give a host's cgroup. It holds `keeper`, with the process that starts the host, and `boot`, with the host."""
    return lab_cgroup(record) / f"host{record.host(name).number}"


def tools_cgroup(record: Record) -> Cgroup:
    """For short commands, so that `lab down` also finds those of an `up` that was killed."""
    return lab_cgroup(record).light / "tools"


@dataclass(frozen=True)
class Service:
    folder: Folder
    name: str

    @property
    def log(self) -> Path:
        return self.folder.log(self.name)

    @property
    def _cgroup(self) -> Cgroup:
        return lab_cgroup(self.folder.load()).light / self.name

    def pid(self) -> int | None:
        """The program itself: the one member whose parent is no member, and which leads the session made for it."""
        members = self._cgroup.pids()
        for pid in sorted(members):
            with contextlib.suppress(OSError):
                _, parent, _, session = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:4]
                if int(parent) not in members and int(session) == pid:
                    return pid
        return None

    def start(self, command: Command, cwd: Path = Path("/")) -> list[Daemon]:
        """Start it unless it runs. Gives what was started, to be watched while it gets ready."""
        if self.pid():
            return []
        self._cgroup.create()
        return [Daemon(self.name, command, self._cgroup, self.log, cwd)]

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Stop the program in its tracks for the block. What it has started goes on, until that fills a pipe to it."""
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
    """Whether a GET gives 200. It goes through no proxy."""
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
    """The start of a command whose traffic to the lab must not go to the user's proxy."""
    return ["env", *(f"{name}={record.address},127.0.0.1,localhost" for name in ("no_proxy", "NO_PROXY"))]
