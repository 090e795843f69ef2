"""Sets aside the agent's damaged files. Each is renamed, and reported to the hub until a person removes it."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic

log = logging.getLogger(__name__)

SUFFIX = ".damaged"

T = TypeVar("T")


def marked(path: Path) -> Path:
    """Return the name that a damaged file gets."""
    return path.with_name(path.name + SUFFIX)


def mark(path: Path) -> None:
    """Rename a damaged file, so that it is not read again and is there for a person to look at."""
    log.error("%s is damaged. It is kept as %s", path, marked(path).name)
    path.replace(marked(path))


def marked_in(*folders: Path) -> list[Path]:
    """Return the damaged files in these folders."""
    return sorted(path for folder in folders for path in folder.glob(f"*{SUFFIX}"))


def read_with_backup(path: Path, read: Callable[[Path], T]) -> T:
    """Read a file without which the agent cannot connect. Keep a copy of it, and put that back if it is damaged.

    A file that is missing is not put back, because that is how a person asks for a new one.
    """
    backup = path.with_name(f"{path.name}.spare")
    try:
        value = read(path)
    except HostwardError as error:
        if not backup.exists():
            raise
        try:
            value = read(backup)
        except HostwardError:
            raise error from None
        with contextlib.suppress(OSError):  # on a full disk the copy serves until there is room
            write_atomic(marked(path), path.read_bytes())
            write_atomic(path, backup.read_bytes())
            log.error("%s was damaged, and is put back from its copy", path)
        return value
    with contextlib.suppress(OSError):
        if not path.exists():
            backup.unlink(missing_ok=True)
        elif not backup.exists() or backup.read_bytes() != path.read_bytes():
            write_atomic(backup, path.read_bytes())
    return value
