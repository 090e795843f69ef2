"""A minimal wrapper of inotify, for new files in folders."""

import ctypes
import os
from pathlib import Path

_IN_MOVED_TO, _IN_CREATE = 0x80, 0x100


class Inotify:
    """An inotify descriptor. It signals only that something has appeared, and the caller then scans the folders."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def watch(self, folder: Path) -> bool:
        """Watch a folder or, while it is missing, the nearest one above it. Return whether that worked."""
        nearest = next(each for each in (folder, *folder.parents) if each.is_dir())
        return bool(self._libc.inotify_add_watch(self.descriptor, bytes(nearest), _IN_CREATE | _IN_MOVED_TO) >= 0)

    def drain(self) -> None:
        os.read(self.descriptor, 1 << 16)

    def close(self) -> None:
        os.close(self.descriptor)
