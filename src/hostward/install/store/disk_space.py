"""Watches the free space on the disk of the data folder."""

import asyncio
import contextlib
import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from hostward.install.store.program_log import ProgramLog

log = logging.getLogger(__name__)

NEEDED_MIB = 128
"""etcd allocates 64 MB at a time, for its write-ahead log and for the next log file."""
_POLL_SECONDS = 5.0


def free_and_needed(path: Path) -> str:
    return f"{_free_mib(path)} MiB are free, and it should have {NEEDED_MIB}"


def shortage(path: Path) -> str:
    """Return a warning for the operator if the disk is nearly full, and otherwise an empty string."""
    with contextlib.suppress(OSError):
        if _free_mib(path) < NEEDED_MIB:
            return f"The disk of {path} is nearly full: {free_and_needed(path)}. Make room."
    return ""


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(path).free


async def watch(path: Path, logs: Iterable[ProgramLog]) -> None:
    """Warn when the disk is nearly full, and keep retrying to write the output that the logs hold in memory."""
    is_short = False
    while True:
        if is_short:
            with contextlib.suppress(OSError):
                is_short = _free_mib(path) < 2 * NEEDED_MIB  # or a disk on the edge would warn over and over
        elif warning := shortage(path):
            log.warning("%s", warning)
            is_short = True
        for each in logs:
            each.flush()
        await asyncio.sleep(_POLL_SECONDS)


def _free_mib(path: Path) -> int:
    return free_bytes(path) >> 20
