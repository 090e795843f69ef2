"""Writes, compares and removes files that belong wholly to Hostward and are owned by root."""

import os
import shutil
import stat
from pathlib import Path

from hostward.agent import selinux
from hostward.base.files import naming, sync_directory, write_atomic


def matches(path: Path, text: str, mode: int) -> bool:
    """Return whether the file has this text and mode, and belongs to root. An unreadable file raises."""
    try:
        found = path.lstat()
    except FileNotFoundError:
        return False
    if (found.st_mode, found.st_uid, found.st_gid) != (stat.S_IFREG | mode, 0, 0):
        return False
    with naming(path):
        return path.read_bytes() == text.encode()


def write(path: Path, text: str, mode: int) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    with naming(path):
        write_atomic(path, text, mode, (0, 0))
    selinux.relabel(path)


def remove(path: Path) -> bool:
    """Remove a file or a folder, and return whether it existed. This works on a full disk."""
    if not os.path.lexists(path):
        return False
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
    sync_directory(path.parent)
    return True


def ensure_folder(path: Path) -> bool:
    """Create a folder with the owner and mode that sshd requires. Return whether an existing one had to be repaired."""
    if not (there := os.path.lexists(path)):
        path.mkdir()
        selinux.relabel(path)
    found = path.stat()
    if (stat.S_IMODE(found.st_mode), found.st_uid) == (0o755, 0):
        return False
    os.chown(path, 0, 0)
    path.chmod(0o755)
    return there
