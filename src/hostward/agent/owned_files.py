"""Files that are wholly Hostward's, and root's."""

import os
import shutil
import stat
from pathlib import Path

from hostward.agent import selinux
from hostward.base.files import naming, sync_directory, write_atomic


def matches(path: Path, text: str, mode: int) -> bool:
    """A file that cannot be read raises, and is never taken for an empty one."""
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
    """Whether there was anything. It needs no free space."""
    if not os.path.lexists(path):
        return False
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
    sync_directory(path.parent)
    return True


def ensure_folder(path: Path) -> bool:
    """Make it a folder that sshd will trust. Whether one that was there had to be changed."""
    if not (there := os.path.lexists(path)):
        path.mkdir()
        selinux.relabel(path)
    found = path.stat()
    if (stat.S_IMODE(found.st_mode), found.st_uid) == (0o755, 0):
        return False
    os.chown(path, 0, 0)
    path.chmod(0o755)
    return there
