"""Packs files into the tar archives that images and the runtime's downloads are made of, and keeps them in a cache.

Nothing is compressed. All of a lab shares one machine, where moving bytes is cheaper than unpacking them.
"""

import hashlib
import io
import tarfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from hostward.base.files import locked, replacing, sha256_of, write_atomic
from hostward.lab import rootfs

_FORMAT = "1"


@dataclass(frozen=True)
class Layer:
    """A tree of files. Every file belongs to root, is executable by anyone, and has the modification time 0."""

    files: Mapping[str, Path | bytes]
    """For each path in the tree, the file to copy or the content itself."""
    links: Mapping[str, str] = field(default_factory=dict)
    """For each symbolic link, where it leads."""
    folders: Mapping[str, int] = field(default_factory=dict)
    """The mode of each folder that is empty, or whose mode is not 755."""

    def fingerprint(self) -> str:
        """Return a hash that changes with the content, without reading the files."""
        parts = [_FORMAT, repr(sorted(self.links.items())), repr(sorted(self.folders.items()))]
        for name, source in sorted(self.files.items()):
            if isinstance(source, bytes):
                parts.append(f"{name} {hashlib.sha256(source).hexdigest()}")
            else:
                status = source.stat()
                parts.append(f"{name} {source} {status.st_size} {status.st_mtime_ns}")
        return hashlib.sha256("\n".join(parts).encode(errors="surrogateescape")).hexdigest()[:24]

    def write(self, target: BinaryIO | io.BufferedIOBase) -> None:
        """Write the tree as a tar archive. The same tree always gives the same bytes."""
        parents = {str(parent) for name in (*self.files, *self.links) for parent in PurePosixPath(name).parents}
        folders = dict.fromkeys(parents - {"."}, 0o755) | dict(self.folders)
        with tarfile.open(fileobj=target, mode="w") as tar:
            for name, mode in sorted(folders.items()):
                tar.addfile(_entry(name, tarfile.DIRTYPE, mode))
            for name, source in sorted(self.files.items()):
                content = source if isinstance(source, bytes) else source.read_bytes()
                entry = _entry(name, tarfile.REGTYPE)
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
            for name, destination in sorted(self.links.items()):
                entry = _entry(name, tarfile.SYMTYPE)
                entry.linkname = destination
                tar.addfile(entry)


@dataclass(frozen=True)
class Packed:
    """A file in the cache, with its checksum."""

    path: Path
    sha256: str


def pack(layer: Layer, cache: Path | None = None) -> Packed:
    """Return the layer's archive from the cache, and pack it first if it is not there."""
    return cached(f"{layer.fingerprint()}.tar", layer.write, cache)


def cached(name: str, write: Callable[[BinaryIO], None], cache: Path | None = None) -> Packed:
    """Return the file `name` of the cache, and have `write` make it if it is not there.

    Without `cache`, this is the one that all labs share, which needs root.
    """
    cache = cache or rootfs.CACHE / "packed"
    path, checksum = cache / name, cache / f"{name}.sha256"
    if not checksum.exists():
        cache.mkdir(0o755, parents=True, exist_ok=True)
        with locked(cache / f"{name}.lock"):
            if not checksum.exists():
                with replacing(path, 0o644) as file:
                    write(file)
                write_atomic(checksum, sha256_of(path), 0o644)
    return Packed(path, checksum.read_text())


def _entry(name: str, kind: bytes, mode: int = 0o755) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode = kind, mode
    return entry
