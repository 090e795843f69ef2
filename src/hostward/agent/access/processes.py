"""What an account has running."""

import contextlib
import os
import re
import signal
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from hostward.agent import programs

_USER_SLICE = re.compile(r"/user-(\d+)\.slice/")
_CONTAINER = re.compile(r"kubepods|/docker[-/]|/libpod-|cri-containerd")
_UID = re.compile(r"^Uid:\t(\d+)\t(\d+)", re.MULTILINE)
_PARENT = re.compile(r"^PPid:\t(\d+)", re.MULTILINE)
_SERVERS = ("sshd", "sshd-session")


@dataclass(frozen=True)
class Process:
    pid: int
    is_login: bool
    is_manager: bool
    """Part of the user's own systemd, which stays for a while after their last login."""


def running_as(uids: Collection[int]) -> dict[int, list[Process]]:
    """With what they started through sudo. A container may use the same number for a user of its own."""
    found: dict[int, list[Process]] = {uid: [] for uid in uids}
    children: defaultdict[int, list[int]] = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*") if uids else ():
        with contextlib.suppress(OSError):
            status, cgroup = ((folder / name).read_text(errors="replace") for name in ("status", "cgroup"))
            if "\nState:\tZ" in status or int(folder.name) == os.getpid() or not (ids := _UID.search(status)):
                continue
            owners = {int(uid) for uid in _USER_SLICE.findall(cgroup)[-1:]}
            if not _CONTAINER.search(cgroup):
                owners |= {int(ids[1]), int(ids[2])}
            name = status.partition("\n")[0].removeprefix("Name:\t")
            for uid in owners & found.keys():
                is_manager = name in ("systemd", "(sd-pam)") and f"/user@{uid}.service/init.scope" in cgroup
                found[uid].append(Process(int(folder.name), name in _SERVERS and int(ids[1]) == uid, is_manager))
            if parent := _PARENT.search(status):
                children[int(parent[1])].append(int(folder.name))
    return {uid: _with_descendants(own, children) for uid, own in found.items()}


def _with_descendants(own: list[Process], children: Mapping[int, list[int]]) -> list[Process]:
    """Where sshd does not use PAM, a login has no slice of its own, and a root shell is known only by its parents."""
    found = {process.pid: process for process in own}
    waiting = list(found)
    while waiting:
        for pid in children.get(waiting.pop(), ()):
            if pid not in found:
                found[pid] = Process(pid, is_login=False, is_manager=False)
                waiting.append(pid)
    return list(found.values())


def end(uid: int) -> list[Process]:
    """Give what is left, which only a process stuck in the kernel should be."""
    if programs.find("loginctl"):
        programs.try_run("loginctl", "terminate-user", str(uid))
    for attempt in range(50):
        if not (left := running_as([uid])[uid]):
            break
        for process in left if attempt >= 5 else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        programs.try_run("sleep", "0.1")
    return left
