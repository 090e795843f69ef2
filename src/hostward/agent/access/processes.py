"""Finds and ends an account's processes."""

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
    """One process of an account."""

    pid: int
    is_login: bool
    is_manager: bool
    """Whether it is part of the user's own systemd, which stays for a while after their last login."""


def running_as(uids: Collection[int]) -> dict[int, list[Process]]:
    """Return the processes of each UID, including those that it started through sudo.

    Processes in containers are left out, because a container may use the same UID for a user of its own.
    """
    found: dict[int, list[Process]] = {uid: [] for uid in uids}
    children: defaultdict[int, list[int]] = defaultdict(list)
    if not uids:
        return found
    for folder in Path("/proc").glob("[0-9]*"):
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
    """Add all descendants of these processes.

    Without PAM a login has no systemd slice, so a root shell can be recognised only by its ancestors.
    """
    found = {process.pid: process for process in own}
    waiting = list(found)
    while waiting:
        for pid in children.get(waiting.pop(), ()):
            if pid not in found:
                found[pid] = Process(pid, is_login=False, is_manager=False)
                waiting.append(pid)
    return list(found.values())


def end(uid: int) -> list[Process]:
    """End all of a UID's processes, and return those that survive. Only a process stuck in the kernel should."""
    if programs.find("loginctl"):
        programs.try_run("loginctl", "terminate-user", str(uid))
    for attempt in range(50):
        if not (left := running_as([uid])[uid]):
            break
        if attempt >= 5:  # logind has had half a second to end them gently
            for process in left:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
        programs.try_run("sleep", "0.1")
    return left
