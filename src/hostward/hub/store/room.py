"""Free space under the data folder."""

import asyncio
import contextlib
import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from hostward.hub.store.program_log import ProgramLog

log = logging.getLogger(__name__)

NEEDED_MIB = 128
"""etcd takes room 64 MB at a time, for its write-ahead log and for the file that will follow that."""
_LOOK_SECONDS = 5.0


def free_and_needed(path: Path) -> str:
    return f"{_free_mib(path)} MiB are free, and it should have {NEEDED_MIB}"


async def watch(path: Path, logs: Iterable[ProgramLog]) -> None:
    """Warn before the store stops, and write what the logs have had to keep in memory."""
    is_short = False
    while True:
        with contextlib.suppress(OSError):
            free = _free_mib(path)
            if not is_short and free < NEEDED_MIB:
                log.warning("The disk of %s is nearly full: %s. Make room.", path, free_and_needed(path))
            is_short = free < NEEDED_MIB * (2 if is_short else 1)  # or a disk on the edge would warn over and over
        for each in logs:
            each.flush()
        await asyncio.sleep(_LOOK_SECONDS)


def _free_mib(path: Path) -> int:
    return shutil.disk_usage(path).free >> 20
