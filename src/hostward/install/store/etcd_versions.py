"""Finds the version of an etcd program, and the version that last wrote a member's data."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from hostward.base.errors import HostwardError, InputError, describe
from hostward.install.store import bbolt


class Series(NamedTuple):
    """The first two numbers of a version. All releases of one series read each other's data."""

    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def next(self) -> "Series":
        return Series(self.major, self.minor + 1)


OLDEST = "3.5.16"
"""The oldest etcd that the store runs. As a lone member, some older ones confirm a write before it is on the disk."""

_OLDEST = tuple(int(number) for number in OLDEST.split("."))
_VERSION_SECONDS = 60


def checked_version(etcd: Path) -> Series:
    """Ask an etcd for its version, and refuse one that is too old."""
    try:
        done = subprocess.run(
            [etcd, "--version"], env={}, capture_output=True, text=True, errors="replace", timeout=_VERSION_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HostwardError(f"Cannot run the store's etcd ({describe(error)}).") from None
    found = re.search(r"^etcd Version: ([0-9]+)\.([0-9]+)\.([0-9]+)", done.stdout, re.MULTILINE)
    if not found:
        output = " ".join((done.stderr or done.stdout).split())[:300]
        raise HostwardError(f"{etcd} does not tell its version ({output or f'exit code {done.returncode}'}).")
    major, minor, patch = map(int, found.groups())
    if (major, minor, patch) < _OLDEST:
        raise InputError(
            f"{etcd} is etcd {major}.{minor}.{patch}, and the store needs {OLDEST} or newer: older ones can lose a "
            "write that they have confirmed. Replace it, leave out --bin-dir, or run `hostward fetch` again."
        )
    return Series(major, minor)


def series_of_data(member: Path) -> Series | None:
    """Read the cluster version from a member's database. Return None if there is none, or it cannot be read."""
    stored = bbolt.read_value(member / "snap/db", b"cluster", b"clusterVersion")
    found = re.fullmatch(rb"([0-9]{1,4})\.([0-9]{1,4})\.[0-9]+", stored or b"")
    if not found:
        return None
    series = Series(int(found[1]), int(found[2]))
    return None if series == (3, 0) else series  # a new member may note 3.0 until it has decided
