"""Works out which paths of the host a container can write to, and keeps notes of them for the clean-up."""

import hashlib
import os
import pwd
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from hostward.agent.mounts import Mount, mount_of
from hostward.base.files import read_or_empty, replacing, write_atomic
from hostward.base.json_text import decode_json
from hostward.wire import examination

_POD_OWNED_PATH = re.compile(r"/pods/[-0-9a-f]{32,36}/|/plugins/kubernetes\.io/|/io\.containerd\.|/overlay-containers/")
"""Matches the paths that the kubelet or the runtime keeps for one pod. They are deleted with the pod."""
_LOCAL_VOLUME = "/volumes/kubernetes.io~local-volume/"


class Volume(NamedTuple):
    """A host path that a pod can write to."""

    path: str
    disk: str = ""
    """The mount point of the path's disk, or "" for the root file system."""


class _OciMount(msgspec.Struct):
    source: str = ""
    options: tuple[str, ...] = ()


class _OciConfig(msgspec.Struct):
    mounts: tuple[_OciMount, ...] = ()


def volumes_of(config: bytes, mounts: Sequence[Mount]) -> Iterator[Volume]:
    """Return the volumes in a container's OCI configuration. Raises ValueError if the file is not whole yet."""
    for each in decode_json(config, type=_OciConfig).mounts:
        options = set(each.options)
        if not each.source.startswith("/") or not options & {"bind", "rbind"} or options & {"ro", "rro"}:
            continue
        source = "/" + os.path.normpath(each.source).lstrip("/")
        volume = _volume_behind_mount(source, mounts) if _POD_OWNED_PATH.search(source) else volume_at(source, mounts)
        if volume:
            yield volume


def volume_at(path: str, mounts: Sequence[Mount]) -> Volume | None:
    """Return the volume at a path, with links resolved, or None if the path cannot hold a team's data on this host."""
    if not _may_hold_data(path, mounts):  # first, so that a dead server is never asked
        return None
    mount = mount_of(path, mounts)
    if not (mount and mount.file_system == "autofs"):
        path = os.path.realpath(path)
    if not _may_hold_data(path, mounts):
        return None
    mount = mount_of(path, mounts)
    if mount and mount.point != "/" and mount.source.startswith("/dev/"):
        return Volume(path, mount.point)
    return Volume(path)


def _may_hold_data(path: str, mounts: Sequence[Mount]) -> bool:
    mount = mount_of(path, mounts)
    return not (examination.is_system_path(path) or (mount and examination.is_network_file_system(mount.file_system)))


def _volume_behind_mount(source: str, mounts: Sequence[Mount]) -> Volume | None:
    """Follow a local volume or a subPath, which the kubelet mounts in the pod's folder, back to where the data is."""
    bound = mount_of(source, mounts)
    if bound is None or bound.point != source:
        return None
    shown = PurePosixPath(bound.root)
    origins = [
        mount
        for mount in mounts
        if mount.device == bound.device
        and shown.is_relative_to(mount.root)
        and not _POD_OWNED_PATH.search(f"{mount.point}/")
    ]
    origins.sort(key=lambda mount: len(mount.root), reverse=True)
    paths = [str(origin.point / shown.relative_to(origin.root)) for origin in origins]
    if any(_POD_OWNED_PATH.search(f"{path}/") or examination.is_system_path(path) for path in paths):
        return None  # each is a name for the same folder
    for path in paths:
        if volume := volume_at(path, mounts):
            return volume
    if _LOCAL_VOLUME in source and bound.source.startswith("/dev/") and bound.root == "/":
        return Volume(bound.source, source)  # a whole device, which only the kubelet has mounted
    return None


class VolumeNotes:
    """The folder that `wire.examination.VOLUME_NOTES` describes. Only a clean-up removes notes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, volume: Volume, since: float) -> bool:
        """Record a volume that pods could write to from the Unix time `since`. Return whether the note is new."""
        path = os.fsencode(volume.path)
        note = self._folder / f"{hashlib.sha256(path).hexdigest()[:32]}.note"
        if note.exists():
            return False
        self._folder.mkdir(mode=0o700, exist_ok=True)
        if not (self._folder / "format").exists():
            write_atomic(self._folder / "format", f"{examination.VOLUME_NOTES_FORMAT}\n")
        with replacing(note) as file:
            file.write(os.fsencode(volume.disk).replace(b"\n", b"?") + b"\n" + path)
            file.flush()
            os.utime(file.fileno(), (since, since))
        return True

    def claim(self) -> str:
        """Return the latest claim under which the volumes may have been written."""
        return read_or_empty(str(self._folder / "claim"))

    def paths(self) -> list[str]:
        """Return the recorded paths, except those inside another recorded path."""
        found = set()
        for note in self._folder.glob("*.note"):
            try:
                path = note.read_bytes().partition(b"\n")[2].decode(errors="replace")
            except FileNotFoundError:
                continue
            except OSError:
                path = ""
            found.add(path if path.startswith("/") else f"the path in the damaged file {note}")
        if not found:
            return []
        parents = found - {*examination.SHARED_FOLDERS, *(account.pw_dir for account in pwd.getpwall())}
        return sorted(path for path in found if parents.isdisjoint(map(str, PurePosixPath(path).parents)))
