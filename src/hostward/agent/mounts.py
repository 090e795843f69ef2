"""Reads the host's mount table. Nothing here touches a mounted file system, so a dead file server cannot block it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class Mount(NamedTuple):
    """One line of /proc/self/mountinfo."""

    device: str
    """The device's major and minor number."""
    root: str
    """The folder within the file system that is mounted."""
    point: str
    file_system: str
    source: str


def read_mounts() -> list[Mount]:
    """Return every mount, in the order made."""
    return parse_mounts(Path("/proc/self/mountinfo").read_bytes())


def parse_mounts(table: bytes) -> list[Mount]:
    mounts = []
    for line in filter(None, table.split(b"\n")):
        fields = line.split(b" ")
        separator = fields.index(b"-", 6)
        mounts.append(Mount(*map(_unescaped, (*fields[2:5], *fields[separator + 1 : separator + 3]))))
    return mounts


def mount_of(path: str, mounts: Sequence[Mount]) -> Mount | None:
    """Return the mount that a path is on."""
    above = [mount for mount in reversed(mounts) if PurePosixPath(path).is_relative_to(mount.point)]
    return max(above, key=lambda mount: len(mount.point), default=None)


def _unescaped(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field))
