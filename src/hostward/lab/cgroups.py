"""Creates, inspects and destroys the lab's cgroups, on cgroup v1 and v2.

Each host gets a cgroup tree of its own, and the lab finds its processes by their cgroup. It never stores a process id,
because ids are reused and a cgroup also holds children that the lab did not start itself.
"""

import contextlib
import errno
import os
import shlex
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.lab import device_filter

ROOT = Path("/sys/fs/cgroup")
CONTROLLERS = ("cpu", "cpuset", "io", "memory", "pids")
_REMOVAL_SECONDS = 60


def is_unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def plan(name: str) -> list[str]:
    """Return the path that a new lab's cgroup will have in each hierarchy."""
    if is_unified():
        # Not below our own: on v2 a cgroup that holds processes cannot hand controllers down.
        return [str(ROOT / name)]
    parents = own_v1_cgroups(Path("/proc/self/mountinfo").read_text(), Path("/proc/self/cgroup").read_text())
    return [str(parent / name) for parent in parents]


def own_v1_cgroups(mountinfo: str, membership: str) -> list[Path]:
    """Return a process's cgroup in each mounted v1 hierarchy, with `pids` first.

    The lab's cgroups go below these, so that the lab stays within the limits of the process that started it.
    """
    member = dict(line.split(":", 2)[1:] for line in membership.splitlines())
    found: dict[str, Path] = {}
    for line in mountinfo.splitlines():
        mount, _, filesystem = line.partition(" - ")
        root, point = mount.split()[3:5]
        kind, *_, options = filesystem.split()
        if kind not in ("cgroup", "cgroup2") or Path(point).parent != ROOT:
            continue
        for controllers, path in member.items():
            here = set(controllers.split(",")) <= set(options.split(",")) if kind == "cgroup" else not controllers
            if here:
                below = Path(path).relative_to(root) if Path(path).is_relative_to(root) else Path()
                found[controllers] = point / below
    if "pids" not in found:
        raise HostwardError(f"The lab needs the pids cgroup controller, and it is not mounted below {ROOT}.")
    return [found.pop("pids"), *found.values()]


@dataclass(frozen=True)
class Cgroup:
    """One cgroup, which has a path in each hierarchy."""

    paths: Sequence[Path]

    def __truediv__(self, name: str) -> "Cgroup":
        return Cgroup([path / name for path in self.paths])

    @property
    def tracking_only(self) -> "Cgroup":
        """This cgroup in the first hierarchy only.

        That is enough to find a process again, and moving a process costs milliseconds for each hierarchy.
        """
        return Cgroup(self.paths[:1])

    def create(self) -> None:
        for path in self.paths:
            if path.exists() and not (path / "cpuset.mems").exists():
                continue
            if is_unified():
                _enable_controllers(path.parent)
            path.mkdir(exist_ok=True)
            for name in ("cpuset.cpus", "cpuset.mems"):  # on v1 they start empty, and no process can join
                if not is_unified() and (path / name).exists() and not (path / name).read_text().strip():
                    (path / name).write_text((path.parent / name).read_text())

    def deny_disks(self) -> None:
        """Refuse to open block devices, here and below. Making their nodes stays allowed, since runc asks for it."""
        if is_unified():
            device_filter.deny_block_devices(self.paths[0])
            return
        rules = [path / "devices.deny" for path in self.paths if (path / "devices.deny").exists()]
        if not rules:
            raise HostwardError(f"The lab needs the devices cgroup controller, and it is not mounted below {ROOT}.")
        rules[0].write_text("b *:* rw")

    def wrap(self, command: Sequence[str | Path]) -> list[str]:
        """Return a command that joins this cgroup and then runs `command`. It fails if the cgroup is gone."""
        joins = [f"echo 0 > {shlex.quote(str(path / 'cgroup.procs'))}" for path in self.paths]
        return ["/bin/sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh", *map(str, command)]

    def pids(self) -> set[int]:
        """Return the processes in this cgroup and in those below it."""
        found: set[int] = set()
        for folder, _, _ in os.walk(self.paths[0]):
            with contextlib.suppress(OSError):  # removed while we looked
                found.update(map(int, Path(folder, "cgroup.procs").read_text().split()))
        return found - {0}  # 0 stands for a process outside our PID namespace

    def signal(self, number: int, only: set[int] | None = None) -> None:
        """Send a signal to the members, or to those of `only` that are members.

        A pidfd is opened for each process before its membership is confirmed, so a reused id is never signalled.
        """
        waiting = sorted(self.pids() if only is None else only)
        for start in range(0, len(waiting), 256):
            with contextlib.ExitStack() as stack:
                pinned = {}
                for pid in waiting[start : start + 256]:
                    with contextlib.suppress(ProcessLookupError):
                        pinned[pid] = os.pidfd_open(pid)
                        stack.callback(os.close, pinned[pid])
                for pid in sorted(self.pids() & pinned.keys()):
                    with contextlib.suppress(ProcessLookupError):
                        signal.pidfd_send_signal(pinned[pid], number)

    def destroy(self) -> None:
        """Kill every member, and return when they and the cgroup are gone."""
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while True:
            self.signal(signal.SIGKILL)
            self._thaw()
            if not self.pids() and all(_remove_tree(path) for path in reversed(self.paths)):
                return
            if time.monotonic() > deadline:
                stuck = ", ".join(map(str, sorted(self.pids())[:5])) or "none visible"
                raise HostwardError(f"{self.paths[0]} will not empty (processes: {stuck}). Try again when they end.")
            time.sleep(0.02)

    def _thaw(self) -> None:
        """Thaw frozen processes. On v1 they survive SIGKILL, and runc freezes containers while it changes them."""
        for path in self.paths:
            if (path / "freezer.state").exists():
                for state in path.rglob("freezer.state"):
                    with contextlib.suppress(OSError):
                        state.write_text("THAWED")


def _enable_controllers(parent: Path) -> None:
    control = parent / "cgroup.subtree_control"
    offered, enabled = (parent / "cgroup.controllers").read_text().split(), control.read_text().split()
    if missing := [name for name in CONTROLLERS if name in offered and name not in enabled]:
        try:
            control.write_text(" ".join(f"+{name}" for name in missing))
        except OSError as error:
            raise HostwardError(
                f"Cannot enable the controllers {', '.join(missing)} in {parent}: {error.strerror}. "
                "Run the lab on a machine or in a virtual machine, not in a container."
            ) from None


def _remove_tree(path: Path) -> bool:
    for folder, _, _ in os.walk(path, topdown=False):
        try:
            os.rmdir(folder)
        except OSError as error:
            if error.errno == errno.EBUSY:
                return False
            if error.errno != errno.ENOENT:
                raise
    return True
