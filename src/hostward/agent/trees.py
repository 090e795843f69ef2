"""Lists and empties folders without following a link or entering a mount, where someone else's data may be."""

import itertools
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from hostward.agent.mounts import read_mounts
from hostward.base.errors import HostwardError

SNAPSHOT_LIMIT = 50_000


def mount_points() -> list[str]:
    """Return every mount point, oldest first. A path with stacked mounts appears several times."""
    return [mount.point for mount in read_mounts()]


def is_own_mount(root: Path) -> bool:
    """Return whether a separate volume is mounted on `root`. A folder that is bound onto itself does not count."""
    return any(
        not (str(root).endswith(mount.root) and root.stat().st_dev == root.parent.stat().st_dev)
        for mount in read_mounts()
        if mount.point == str(root)
    )


def holds_anything(root: Path) -> bool:
    return root.is_dir() and any(child.name != "lost+found" for child in root.iterdir())


def snapshot(root: Path) -> list[str]:
    """Return `root` and every path below it."""
    paths = list(itertools.islice(_walk(str(root), set(mount_points())), SNAPSHOT_LIMIT + 2))
    if len(paths) - 1 > SNAPSHOT_LIMIT:
        raise HostwardError(f"{root} holds more than {SNAPSHOT_LIMIT} files, too many to keep apart from new ones.")
    return paths


def new_mounts(root: Path, kept: Collection[str]) -> list[str]:
    """Return the mount points at or below `root` that are not in `kept`, newest first."""
    return [point for point in reversed(mount_points()) if f"{point}/".startswith(f"{root}/") and point not in kept]


def additions(root: Path, kept: Collection[str]) -> list[str]:
    """Return the paths at or below `root` that are not in `kept`, parents first."""
    return [path for path in _walk(str(root), set(mount_points())) if path not in kept]


def remove(paths: list[str]) -> None:
    """Remove what `additions` gave. A path that is still a mount point fails, with all that it holds untouched."""
    for path in reversed(paths):
        try:
            (os.rmdir if _is_folder(path) else os.unlink)(path)
        except FileNotFoundError:
            continue


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _walk(root: str, mounts: set[str]) -> Iterator[str]:
    waiting = [root] if os.path.lexists(root) else []
    while waiting:
        path = waiting.pop()
        yield path
        if (path == root or path not in mounts) and _is_folder(path):
            waiting.extend(os.path.join(path, name) for name in os.listdir(path))
