"""The undo record: the host's own list of what tasks have changed, from which a clean-up works without the hub.

An entry is written to disk before its change is made, so any entry may describe a change that never happened. The names
of the entry classes are stored on disk as tags.
"""

import os
import shutil
import stat
from pathlib import Path

import msgspec

from hostward.agent import trees
from hostward.agent.state import read_json, write_json
from hostward.base.errors import HostwardError
from hostward.base.files import naming, replacing, sync_directory, write_atomic


class _Entry(msgspec.Struct, frozen=True, tag=True):
    pass


class Created(_Entry, frozen=True):
    """A file that did not exist before."""

    path: str


class Replaced(_Entry, frozen=True):
    """A file that was overwritten. The record keeps the original in `copy`."""

    path: str
    copy: str
    mode: int
    owner: tuple[int, int]
    attributes: dict[str, bytes] = {}
    """Its extended attributes, which hold its ACL and its SELinux label."""


class Appended(_Entry, frozen=True):
    """A file to which the text in `copy` was appended.

    `before` is how often the file already contained that text. Undoing the entry keeps later edits by others.
    """

    path: str
    copy: str
    before: int
    created: bool = False


class MadeFolder(_Entry, frozen=True):
    """A parent folder that had to be created. A clean-up removes it only if it is empty."""

    path: str


class WatchedFolder(_Entry, frozen=True):
    """A folder from which a clean-up removes everything except the paths in `kept`."""

    path: str
    kept: tuple[bytes, ...]
    own_mount: bool


class Script(_Entry, frozen=True):
    """A script that undoes a step, and a script that checks the result."""

    name: str
    run: str
    check: str


Entry = Created | Replaced | Appended | MadeFolder | WatchedFolder | Script


class Record:
    """The undo record's folder, with its entries in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._log = folder / "entries.jsonl"
        self._name_file = folder / "name.json"
        self._load()

    def _load(self) -> None:
        self.entries: list[Entry] = []
        self.name: str | None = None
        self._length = 0
        self.damaged_files: list[Path] = []
        try:
            data = self._log.read_bytes() if self._log.exists() else b""
            whole = data[: data.rfind(b"\n") + 1]  # a line cut off by a crash never had its change made
            self.entries = msgspec.json.Decoder(Entry).decode_lines(whole)
            self._length = len(whole)
        except (ValueError, OSError):
            self.damaged_files.append(self._log)
        try:
            self.name = read_json(self._name_file, str)
        except (HostwardError, OSError):
            self.damaged_files.append(self._name_file)
        self._covered = {_subject(entry) for entry in self.entries}

    def reload_if_damaged(self) -> None:
        """Read a damaged record again, in case a person has repaired it. Call this only between two steps."""
        if self.damaged_files:
            self._load()

    def require_whole(self) -> None:
        """Raise if the record is damaged. Its entries depend on each other, so none can be added or undone then."""
        if self.damaged_files:
            raise HostwardError(
                f"{self.damaged_files[0]} is damaged, so the agent cannot tell what it has done to this host. "
                "Restore the file, or remove it and leave the host to the examination that ends a clean-up."
            )

    def footprint(self) -> list[str]:
        """Describe for a person what a clean-up would remove or restore."""
        if self._log in self.damaged_files:
            return [f"whatever the damaged file {self._log} listed"]
        entries = [entry for entry in self.entries if not isinstance(entry, MadeFolder)]
        return list(dict.fromkeys(filter(None, map(_describe, reversed(entries)))))

    def copy_of(self, entry: Replaced | Appended) -> Path:
        return self._folder / entry.copy

    def note_undone(self, number: int) -> None:
        """Mark an entry as undone, for the retry of a clean-up that fails later."""
        write_atomic(self._folder / f"undone-{number}", b"")

    def was_undone(self, number: int) -> bool:
        return (self._folder / f"undone-{number}").exists()

    def open_as(self, name: str) -> None:
        """Start or continue the record of this name.

        Call this before any change. A record of another name is discarded, and its changes stay on the host for good.
        """
        if self.name in (None, name):
            self.require_whole()
        if name != self.name:
            self.clear()
            write_json(self._name_file, name)
            self.name = name

    def add_script(self, name: str, run: str, check: str) -> None:
        self._add(Script(name, run, check))

    def watch_folder(self, path: Path, only_if_empty: bool) -> None:
        """Record a folder's present contents, so that a clean-up removes only what is added later."""
        path = path.resolve()
        if ("folder", str(path)) not in self._covered and not (only_if_empty and trees.holds_anything(path)):
            self._add(WatchedFolder(str(path), tuple(map(os.fsencode, trees.snapshot(path))), trees.is_own_mount(path)))

    def before_write(self, path: Path, appending: bytes | None = None) -> None:
        """Save what is needed to undo a write to this resolved path, and create its parent folders."""
        for parent in reversed(path.parents):
            if not parent.exists():
                self._add(MadeFolder(str(parent)))
                parent.mkdir()
                parent.chmod(0o755)
        if path.exists() and not path.is_file():
            raise HostwardError(f"{path} is there and is not a regular file.")
        if ("file", str(path)) in self._covered:
            return
        copy = f"copy-{len(self.entries)}"
        if appending is not None:
            write_atomic(self._folder / copy, appending)
            before = path.read_bytes().count(appending) if path.exists() else 0
            self._add(Appended(str(path), copy, before, created=not path.exists()))
        elif not path.exists():
            self._add(Created(str(path)))
        else:
            with path.open("rb") as original, replacing(self._folder / copy) as kept:
                shutil.copyfileobj(original, kept)
            found = path.stat()
            mode, owner = stat.S_IMODE(found.st_mode), (found.st_uid, found.st_gid)
            self._add(Replaced(str(path), copy, mode, owner, _attributes_of(path)))

    def clear(self) -> None:
        self._log.unlink(missing_ok=True)
        sync_directory(self._folder)
        self.entries, self._length, self._covered, self.name = [], 0, set(), None
        self.damaged_files = []
        for copy in self._folder.iterdir():
            copy.unlink()

    def _add(self, entry: Entry) -> None:
        if _subject(entry) in self._covered:
            return
        line = msgspec.json.encode(entry) + b"\n"
        with naming(self._log), open(os.open(self._log, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as log:
            log.truncate(self._length)
            log.seek(self._length)
            log.write(line)
            log.flush()
            os.fsync(log.fileno())
        if not self._length:
            sync_directory(self._folder)
        self._length += len(line)
        self.entries.append(entry)
        self._covered.add(_subject(entry))


def _attributes_of(path: Path) -> dict[str, bytes]:
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError:  # the file system has none
        return {}


def _subject(entry: Entry) -> object:
    """Return what an entry is about. Only the first entry about a subject is kept, since it has the original state."""
    match entry:
        case Created() | Replaced():
            return ("file", entry.path)
        case WatchedFolder():
            return ("folder", entry.path)
    return entry


def _describe(entry: Entry) -> str:
    match entry:
        case Script():
            return entry.name
        case WatchedFolder():
            return f"new files in {entry.path}"
        case Replaced() | Appended():
            return f"changes to {entry.path}"
    return entry.path
